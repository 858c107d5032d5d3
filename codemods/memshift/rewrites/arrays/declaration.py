"""The struct itself: the array becomes a pointer, and its old layout is written down beside it."""

import re

from memshift.analysis.arrays.target import round_up
from memshift.facts import Field, Record, Site
from memshift.model import Edit, IncludeRequest
from memshift.rewrites.arrays.context import Context
from memshift.source.structs import (
    Definition,
    definition_at,
    end_of_declaration,
    is_attribute,
    marker,
)
from memshift.source.text import SourceText

FROZEN_SUFFIX = "old_layout"


def rewrite_declaration(context: Context) -> None:
    """Comes last, since it defines what the other parts have asked for."""
    target = context.target
    bounds: dict[Site, bytes] = {}
    for record in target.variants:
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
        elif _is_nested(context, site):
            message = "the struct is defined inside another declaration"
            target.block("unsupported-declaration", site, message)
        elif not target.usage.hazards:
            field = variants[0].last_field
            _add_helpers(context, definition, variants, bounds[field] if field else b"")


def _is_nested(context: Context, site: Site) -> bool:
    for record in context.program.all(Record):
        outer = record.site
        if outer.path == site.path and outer.offset < site.offset and not outer.in_macro:
            text = context.tree[site.path]
            opener = text.token_at(text.code.find(b"{", outer.offset))
            closer = text.closing(opener) if opener.text == b"{" else None
            if closer and opener.start < site.offset < closer.start:
                return True
    return False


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
    context.edits += [
        Edit(site.path, name.start, closer.end, pointer.encode()),
        Edit(site.path, semicolon.end, semicolon.end, b" " + marker(target.array, bound)),
    ]
    return bound


def _add_helpers(
    context: Context, definition: Definition, variants: list[Record], bound: bytes
) -> None:
    site = variants[0].site
    text = context.tree[site.path]
    offset = context.macro("OLD_OFFSET")
    has_directives = text.directives_in(definition.opener.start, definition.closer.start)
    values = None if has_directives else _formulas(context, variants[0], bound.decode())
    lines = ["/* Sizes in the code still count the array as if it followed the header. */"]
    if values is None:
        frozen = "struct " + context.function(FROZEN_SUFFIX)
        lines.append(_frozen_copy(context, text, definition, frozen))
        values = {
            "OLD_OFFSET": f"offsetof({frozen}, {context.target.array})",
            "OLD_SIZE": f"sizeof({frozen})",
            "OLD_ARRAY_SIZE": f"sizeof((({frozen} *)0)->{context.target.array})",
        }
    lines += [f"#define {context.macros[k]} {v}" for k, v in values.items() if k in context.macros]
    arguments = f"{context.spelling}, {context.field}, {offset}, {_placement(context, variants)}"
    lines.append(f"static const memshift_layout {context.layout} =")
    lines.append(f"{context.indent}MEMSHIFT_LAYOUT({arguments});")
    helpers = "".join("\n" + helper for helper in context.helpers.values())
    new = ("\n\n" + "\n".join(lines) + "\n" + helpers).rstrip("\n")
    place = text.line_end(definition.semicolon.end)
    if text.code[definition.semicolon.end : place].strip():
        place, new = definition.semicolon.end, new + "\n"
    elif text.code[place : text.line_end(text.code.find(b"\n", place) + 1)].strip():
        new += "\n" * (text.code.find(b"\n", place) >= 0)
    context.edits.append(Edit(site.path, place, place, new.encode(errors="surrogateescape")))
    context.includes.append(IncludeRequest(site.path, definition.keyword.start))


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


def _can_be_named(field: Field) -> bool:
    return not re.search(r"unnamed|anonymous|[,(]", field.spelling) and field.name.isidentifier()


def _formulas(context: Context, record: Record, bound: str) -> dict[str, str] | None:
    """The old layout in terms of the new one, if the usual rules of layout explain it."""
    *header, array = record.fields
    previous = header[-1] if header else None
    if previous and (previous.bit_field or not previous.name.isidentifier()):
        return None
    widest = max(record.fields, key=lambda f: (f.alignment, _can_be_named(f), f.type[0] == "*"))
    end = previous.offset + previous.size if previous else 0
    if (
        not (_can_be_named(array) and _can_be_named(widest))
        or array.offset != round_up(end, array.alignment)
        or record.alignment != widest.alignment
        or record.size != round_up(array.offset + array.size, widest.alignment)
    ):
        return None
    element = f"sizeof({array.spelling})"
    count = bound if bound.isdigit() else f"({' '.join(bound.split())} + 0)"
    size = "0" if bound in ("", "0") else element if bound == "1" else f"{count} * {element}"
    offset = context.macro("OLD_OFFSET")
    total = offset if size == "0" else f"{offset} + {size}"
    after = f"{context.spelling}, {previous.name}, {array.spelling}" if previous else ""
    return {
        "OLD_OFFSET": f"MEMSHIFT_OFFSET_AFTER({after})" if previous else "((size_t)0)",
        "OLD_SIZE": f"MEMSHIFT_ROUND_UP({total}, MEMSHIFT_ALIGNOF({widest.spelling}))",
        "OLD_ARRAY_SIZE": "((size_t)0)" if size == "0" else f"({size})",
    }


def _frozen_copy(context: Context, text: SourceText, definition: Definition, name: str) -> str:
    def attributes(start: int, end: int) -> bytes:
        found, position = [], start
        while (token := text.token_at(position)).text and token.start < end:
            following = text.token_at(token.end)
            closer = text.closing(following) if following.text == b"(" else None
            position = (closer or token).end
            if is_attribute(context.tree, text, token):
                found.append(b" " + text.data[token.start : position])
        return b"".join(found)

    start, end = definition.opener.start, definition.closer.end
    body, position = [], start
    # A tag that the struct defines along the way may be defined only once.
    for match in re.finditer(rb"\b(?:struct|union|enum)\s+\w+(?=\s*\{)", text.code[start:end]):
        closer = text.closing(text.token_at(start + match.end()))
        if closer and start + match.start() >= position:
            body.append(text.data[position : start + match.end()])
            position = closer.end
    copy = b"".join([*body, text.data[position:end]]).replace(b"\r\n", b"\n")
    keyword, tag = name.encode().split()
    leading = attributes(definition.keyword.end, start)
    trailing = attributes(end, definition.semicolon.start)
    whole = b"%b%b %b %b%b;" % (keyword, leading, tag, copy, trailing)
    return whole.decode(errors="surrogateescape")
