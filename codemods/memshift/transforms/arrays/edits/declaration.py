"""The struct itself: the array becomes a pointer, and its old layout is written down beside it."""

from memshift.core.model import Edit, IncludeRequest
from memshift.core.sites import Site
from memshift.csource.structs import (
    Definition,
    definition_at,
    end_of_declaration,
    marker,
)
from memshift.csource.text import SourceText, Token, words_of
from memshift.ir.declarations import Record
from memshift.transforms.arrays.edits.context import Context
from memshift.transforms.arrays.edits.old_layout import formulas, frozen_copy

FROZEN_SUFFIX = "old_layout"


def rewrite_declaration(context: Context) -> None:
    """Comes last, since it defines what the other parts have asked for."""
    target = context.target
    bounds: dict[Site, bytes] = {}
    for record in target.variants:
        if not record.fields:  # libclang drops them all when one has an unknown type
            message = "none of the struct's fields can be read in one `#if` configuration"
            target.block("unread-code", record.site, message)
            return
        if not record.last_field or record.fields[-1].name != target.array:
            message = f"`{target.array}` is not the last field in every configuration"
            target.block("unsupported-declaration", record.site, message)
            return
        if record.last_field not in bounds:
            bounds[record.last_field] = _rewrite_field(context, record.last_field)
    for site in dict.fromkeys(record.site for record in target.variants):
        variants = [record for record in target.variants if record.site == site]
        definition = None if site.in_macro else definition_at(context.tree, site.path, site.offset)
        if definition is None or variants[0].in_function:
            where = "inside a function" if definition else "by a macro"
            target.block("unsupported-declaration", site, f"the struct is defined {where}")
        elif not target.usage.blockers:
            field = variants[0].last_field
            _add_helpers(context, definition, variants, bounds[field] if field else b"")


def _outermost(context: Context, definition: Definition, site: Site) -> tuple[int, Token]:
    """The start and the semicolon of the file-scope declaration that holds the definition."""
    text = context.tree[site.path]
    for outer in _candidates(context, site):
        if outer.path == site.path and outer.offset < site.offset and not outer.in_macro:
            opener = text.token_at(text.code.find(b"{", outer.offset))
            closer = text.closing(opener) if opener.text == b"{" else None
            end = end_of_declaration(text, closer.end) if closer else None
            if closer and end and opener.start < site.offset < closer.start:
                return outer.offset, end
    return definition.keyword.start, definition.semicolon


def _candidates(context: Context, site: Site) -> list[Site]:
    """The structs that could hold a definition: only one with a field of its type does."""
    index, found, pending = context.target.index, set(), [context.target.type]
    for type_ in pending:
        for record, _, _ in index.holders.get(type_, ()):
            if record.site.path == site.path and record.site < site and record.site not in found:
                found.add(record.site)
                pending.append(record.type)
    return sorted(found)


def _rewrite_field(context: Context, site: Site) -> bytes:
    """Returns the old bound."""
    target, text = context.target, context.tree[site.path]
    name = text.token_at(site.offset)
    opener = text.token_at(name.end)
    closer = text.closing(opener) if opener.text == b"[" else None
    semicolon = end_of_declaration(text, closer.end) if closer else None
    if site.in_macro or not closer or not semicolon or text.directives_in(name.start, closer.end):
        message = f"`{target.array}` is declared by a macro"
        target.block("unsupported-declaration", site, message)
        return b""
    is_nested = text.token_at(closer.end).text == b"["
    pointer = f"(*{context.field})" if is_nested else f"*{context.field}"
    bound = text.code[opener.end : closer.start].strip()
    context.edits += _without_counted_by(context, text, closer.end, semicolon.start)
    context.edits += [
        Edit(site.path, name.start, closer.end, pointer.encode()),
        Edit(site.path, semicolon.end, semicolon.end, b" " + marker(target.array, bound)),
    ]
    return bound


def _without_counted_by(context: Context, text: SourceText, start: int, end: int) -> list[Edit]:
    """Most compilers that know the attribute reject it on a pointer."""
    edits = []
    while (token := text.token_at(start)).start < end:
        opener = text.token_at(token.end)
        closer = text.closing(opener) if token.is_word and opener.text == b"(" else None
        last = (closer or token).end
        bodies = (macro.words for macro in context.tree.macros.reachable_from(token.text))
        words = words_of(text.code[token.start : last]).union(*bodies)
        if closer and any(b"counted_by" in word for word in words):
            edits.append(Edit(text.path, start, last, b""))
        start = last
    return edits


def _add_helpers(
    context: Context, definition: Definition, variants: list[Record], bound: bytes
) -> None:
    site = variants[0].site
    text = context.tree[site.path]
    if context.is_plain:
        offset, lines = f"sizeof({context.spelling})", []
    else:
        offset, lines = (
            context.macro("OLD_OFFSET"),
            _old_layout(context, definition, variants[0], bound),
        )
    arguments = f"{context.spelling}, {context.field}, {offset}, {_placement(context, variants)}"
    lines.append(f"static const memshift_layout {context.layout} =")
    lines.append(f"{context.indent}MEMSHIFT_LAYOUT({arguments});")
    helpers = "".join("\n" + helper for helper in context.helpers.values())
    new = ("\n\n" + "\n".join(lines) + "\n" + helpers).rstrip("\n")
    start, semicolon = _outermost(context, definition, site)
    if context.new_tag:
        end = definition.keyword.end
        context.edits.append(Edit(site.path, end, end, b" " + context.new_tag.encode()))
    place = text.line_end(semicolon.end)
    if text.code[semicolon.end : place].strip():
        place, new = semicolon.end, new + "\n"
    elif text.code[place : text.line_end(text.code.find(b"\n", place) + 1)].strip():
        new += "\n" * (text.code.find(b"\n", place) >= 0)
    context.edits.append(Edit(site.path, place, place, new.encode(errors="surrogateescape")))
    context.includes.append(IncludeRequest(site.path, start))


def _old_layout(
    context: Context, definition: Definition, record: Record, bound: bytes
) -> list[str]:
    values = formulas(context, record, bound.decode())
    lines = ["/* Sizes in the code still count the array as if it followed the header. */"]
    if values is None:
        frozen, array = "struct " + context.function(FROZEN_SUFFIX), context.target.array
        lines.append(frozen_copy(context, context.tree[record.site.path], definition, frozen))
        values = {
            "OLD_OFFSET": f"offsetof({frozen}, {array})",
            "OLD_SIZE": f"sizeof({frozen})",
            "OLD_ARRAY_SIZE": f"sizeof((({frozen} *)0)->{array})",
        }
    values["ROOM"] = f"memshift_inline_room(&{context.layout})"
    return lines + [
        f"#define {context.macros[k]} {v}" for k, v in values.items() if k in context.macros
    ]


def _placement(context: Context, variants: list[Record]) -> str:
    placement = context.placement
    alignment = "MEMSHIFT_PAGE"
    if placement.alignment != "page":
        alignment = str(max(placement.alignment, *(record.alignment for record in variants)))
    flags = {
        "MEMSHIFT_TRACKED": context.tracked,
        "MEMSHIFT_USM": placement.memory == "usm",
        "MEMSHIFT_HEADER_ON_HEAP": context.header_on_heap,
        "MEMSHIFT_PAD_64": placement.size_multiple == 64,
        "MEMSHIFT_MAPPED": placement.mapped,
    }
    return f"{alignment}, {' | '.join(flag for flag, on in flags.items() if on) or 0}"
