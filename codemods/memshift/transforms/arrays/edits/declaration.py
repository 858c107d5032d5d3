"""The struct itself: the array becomes a pointer, with its layout and twins beside it."""

import re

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
from memshift.ir.layout_uses import Instance
from memshift.transforms.arrays.aligned_blocks import inherited_alignment
from memshift.transforms.arrays.edits.context import Context
from memshift.transforms.arrays.edits.hoisting import hoist
from memshift.transforms.arrays.edits.macro_homes import (
    add_helpers_to_macro,
    rewrite_field_in_macro,
)
from memshift.transforms.arrays.edits.old_layout import definitions, has_exact_spare, layout_offset
from memshift.transforms.arrays.edits.scopes import inside_scope, layout_definition
from memshift.transforms.arrays.edits.tail import MOST_SPARE

FROZEN_SUFFIX = "old_layout"
"""In the tag of a struct's frozen copy, as memshift 0.1 wrote them."""
_IDIOM = (
    rb"(?:[ \t]*(?:(?:ISO|C99|struct|the|a) +)*(?:flexible array(?: member)?|struct hack)\.?[ \t]*)"
)
_NAMES_THE_IDIOM = re.compile(rb"(?i)[ \t]*(?:/\*%b\*/|//%b(?=[\r\n]))" % (_IDIOM, _IDIOM))
"""A comment that says no more than what the array no longer is."""


def rewrite_declaration(context: Context) -> None:
    """Comes last, since it defines what the other parts have asked for."""
    target = context.target
    fields: dict[Site, None] = {}
    for record in target.variants:
        if not record.fields:  # libclang drops them all when one has an unknown type
            message = "none of the struct's fields can be read in one `#if` configuration"
            target.block("unread-code", record.site, message)
            return
        if not record.last_field or record.fields[-1].name != target.array:
            message = f"`{target.array}` is not the last field in every configuration"
            target.block("unsupported-declaration", record.site, message)
            return
        fields[record.last_field] = None
    for site in fields:
        (rewrite_field_in_macro if site.in_macro else _rewrite_field)(context, site)
    flags = _flags(context)
    for site in dict.fromkeys(record.site for record in target.variants):
        variants = [record for record in target.variants if record.site == site]
        definition = None if site.in_macro else definition_at(context.tree, site.path, site.offset)
        if definition is None and not site.in_macro:
            target.block("unsupported-declaration", site, "a macro spells a part of its definition")
        elif not target.usage.blockers:
            helpers = _helpers(context, site, variants, flags)
            macros = "".join(_old_layout(context, variants))
            new = f"\n\n{macros}{helpers}".rstrip("\n")
            if definition is None:
                add_helpers_to_macro(context, site, macros, helpers)
            elif variants[0].in_function:
                hoist(context, definition, site, new)
            else:
                _add_helpers(context, definition, site, inside_scope(context, definition, new))


def _outermost(context: Context, definition: Definition, site: Site) -> tuple[int, Token]:
    """The start and the semicolon of the file-scope declaration that holds the definition."""
    text = context.tree[site.path]
    for outer in () if context.target.record.is_scoped else _candidates(context, site):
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


def _rewrite_field(context: Context, site: Site) -> None:
    target, text = context.target, context.tree[site.path]
    name = text.token_at(site.offset)
    opener = text.token_at(name.end)
    closer = text.closing(opener) if opener.text == b"[" else None
    semicolon = end_of_declaration(text, closer.end) if closer else None
    if not closer or not semicolon or text.directives_in(name.start, closer.end):
        message = f"`{target.array}` is declared by a macro"
        target.block("unsupported-declaration", site, message)
        return
    is_nested = text.token_at(closer.end).text == b"["
    pointer = f"(*{context.field})" if is_nested else f"*{context.field}"
    start, before = name.start, text.token_before(name.start)
    is_first = b"," not in text.code[text.code.rfind(b";", 0, start) + 1 : start]
    is_next = text.data[before.end : start] == b" " and text.token_at(closer.end) == semicolon
    if context.landmark:
        pointer = f"{context.landmark}, {pointer}"
    elif context.style_at(site.path).star_by_type and is_first and is_next:
        start, pointer = before.end, f"* {context.field}"
    bound = text.code[opener.end : closer.start].strip()
    outdated = _NAMES_THE_IDIOM.match(text.data, semicolon.end)
    end = outdated.end() if outdated else semicolon.end
    context.edits += _without_counted_by(context, text, closer.end, semicolon.start)
    context.edits += [
        Edit(site.path, start, closer.end, pointer.encode()),
        Edit(site.path, semicolon.end, end, b" " + marker(target.array, bound)),
    ]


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


def _helpers(context: Context, site: Site, variants: list[Record], flags: str) -> str:
    offset = layout_offset(context, variants)
    arguments = f"{context.spelling}, {context.field}, {offset}, {_alignment(context, variants)}"
    layout = layout_definition(context, site, f"MEMSHIFT_LAYOUT({arguments}, {flags})")
    helpers = sorted(context.helpers.values(), key=_is_function)
    return layout + "".join("\n" * _is_function(each) + each for each in helpers)


def _add_helpers(context: Context, definition: Definition, site: Site, new: str) -> None:
    text = context.tree[site.path]
    start, semicolon = _outermost(context, definition, site)
    if context.new_tag:
        end = definition.keyword.end
        context.edits.append(Edit(site.path, end, end, b" " + context.new_tag.encode()))
    if context.target.is_out_of_line:
        semicolon = text.token_before(definition.closer.start)
        if directive := text.directive_at(semicolon.start):
            semicolon = Token(b"", directive.end)
    place = text.line_end(semicolon.end)
    if text.code[semicolon.end : place].strip():
        place, new = semicolon.end, new + "\n"
    elif (
        text.code[place : text.line_end(text.code.find(b"\n", place) + 1)].strip()
        and not context.target.is_out_of_line
    ):
        new += "\n" * (text.code.find(b"\n", place) >= 0)
    context.edits.append(Edit(site.path, place, place, new.encode(errors="surrogateescape")))
    context.includes.append(IncludeRequest(site.path, start))


def _is_function(helper: str) -> bool:
    return "{" in helper


def _old_layout(context: Context, variants: list[Record]) -> list[str]:
    if not context.macros:
        return []
    comment = "/* As if the array still followed the header. */"
    return [context.style_at(variants[0].site.path).lines(comment, *definitions(context, variants))]


def _alignment(context: Context, variants: list[Record]) -> str:
    wanted = context.placement.alignment
    if wanted == "page":
        return "MEMSHIFT_PAGE"
    inherited = inherited_alignment(context.target)
    return str(max(wanted, inherited, *(record.alignment for record in variants)))


def _compares_rear_padding(context: Context) -> bool:
    """A later member could hide there. The runtime clears it, but not in a local variable."""
    target = context.target
    variables = context.program.layout_uses(Instance, target.type)
    has_locals = target.index.embedders(target.type) or not all(v.is_static for v in variables)
    is_padded = any(record.alignment > target.pointer_size for record in target.variants)
    return context.compares and is_padded and not has_locals


def _flags(context: Context) -> str:
    placement, tail = context.placement, context.tail
    has_spare, spare = context.has_spare and tail.has_spare, tail.spare
    if context.has_spare and has_exact_spare(context):
        terms = (context.macro("OLD_SIZE"), context.macro("OLD_OFFSET"), tail.elements)
        has_spare, spare = True, " - ".join(filter(None, terms))
    if has_spare and tail.most_spare >= MOST_SPARE:
        message = "the array's bound is large, and differs between `#if` configurations"
        context.target.block("unsupported-declaration", context.target.record.last_field, message)
    flags = {
        "MEMSHIFT_TRACKED": context.tracked,
        "MEMSHIFT_USM": placement.memory == "usm",
        "MEMSHIFT_HEADER_ON_HEAP": context.header_on_heap,
        "MEMSHIFT_PAD_64": placement.size_multiple == 64,
        "MEMSHIFT_MAPPED": placement.mapped,
        "MEMSHIFT_EXACT_OFFSET": context.compares,
        "MEMSHIFT_HAS_REAR": _compares_rear_padding(context),
        f"MEMSHIFT_SPARE({spare})": has_spare,
    }
    return " | ".join(flag for flag, on in flags.items() if on) or "0"
