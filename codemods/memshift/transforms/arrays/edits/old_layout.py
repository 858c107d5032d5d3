"""The old layout in terms of the new one, for numbers that the program can observe.

The formulas name no member, so they follow whatever is later added, removed or moved.
"""

import re
from collections.abc import Iterator
from functools import reduce

from memshift.core.sites import Site
from memshift.csource.branches import conditions
from memshift.csource.structs import definition_at
from memshift.csource.text import words_of
from memshift.flow.layouts import round_up
from memshift.ir.declarations import Field, Record
from memshift.ir.types import Pointer, element_of
from memshift.transforms.arrays.edits.context import Context
from memshift.transforms.arrays.edits.tail import bound_of, bytes_of, can_be_named
from memshift.transforms.arrays.variation import (
    may_be_rebound,
    may_vary,
    tail_may_vary,
    type_varies,
)

_PLAIN_MEMBER = re.compile(rb"\s*([\w\s]+?)\s+\w+\s*(?:[\[,:][^{}(]*)?")
_OWN = re.compile(r"offsetof\(([^,]*), \w+\)|->\w+|\bMEMSHIFT_\w+|\w+_(?:OLD|ALIGNMENT)_\w+|size_t")
"""What a formula holds besides the project's names. The group is a struct's."""
_WORD = re.compile(r"(unsigned )?long|s?size_t|ptrdiff_t|u?intptr_t")
_ALIGNMENTS = [1 << bits for bits in range(16)]


def place_landmark(context: Context) -> None:
    """Where the pointer's offset does not show the array's, a member stays in the array's place."""
    target = context.target
    variants = [record for record in target.variants if record.last_field and record.fields]
    if not context.needs_old_offset or not any(_hides_offset(context, r) for r in variants):
        return
    context.landmark = context.names.fresh(f"{target.array}_start")
    growth = max(_growth(context, record) for record in variants)
    target.new_size += growth
    names = {name.encode() for name in (context.name, target.record.tag, *target.typedefs) if name}
    for path, data in target.analysis.project.companions.items() if growth else ():
        if target.array.encode() in data and not names.isdisjoint(words_of(data)):
            message = f"keeping its old size takes one more member, which {path} would not know"
            target.block("unsupported-use", target.record.last_field, message)


def may_have_spare(context: Context) -> bool:
    """Whether the struct ends in padding, perhaps only in a configuration that was not read."""
    return context.tail.has_spare or may_vary(context.target, context.target.record)


def spare_may_vary(context: Context) -> bool:
    tail = context.tail
    is_uneven = tail.has_hidden_bound or tail.least_spare != tail.most_spare
    return is_uneven or tail_may_vary(context.target)


def has_exact_spare(context: Context) -> bool:
    """A program that sees the old size can work the padding out, and count on it."""
    return "OLD_SIZE" in context.macros and (context.counts_spare or may_have_spare(context))


def _end_of_members(record: Record) -> int:
    """Of a bit-field, the earliest that the array's offset allows."""
    *members, array = record.fields
    if members and members[-1].bit_field:
        return array.offset - min(array.alignment, record.alignment) + 1
    return members[-1].offset + members[-1].size if members else 0


def _array_alignment(record: Record) -> int:
    """With what packing and attributes do to it."""
    array, end = record.fields[-1], _end_of_members(record)
    choices = (min(array.alignment, record.alignment), *_ALIGNMENTS)
    return next((each for each in choices if round_up(end, each) == array.offset), 1)


def _hides_offset(context: Context, record: Record) -> bool:
    array, pointer = record.fields[-1], context.target.pointer_size
    if isinstance(element_of(array.type), Pointer):
        return False
    if _array_alignment(record) >= pointer:
        return type_varies(context.target, array)
    return bool(array.offset % pointer) or context.compares or may_vary(context.target, record)


def _growth(context: Context, record: Record) -> int:
    """How far the landmark moves the pointer, at most."""
    array, pointer = record.fields[-1], context.target.pointer_size
    end = round_up(array.offset + record.element_size, pointer)
    is_packed = any(field.alignment > record.alignment for field in record.fields)
    return max(end - round_up(_end_of_members(record), pointer), pointer * is_packed)


def _array_size(context: Context, record: Record) -> str:
    # Compilers warn about a bare `sizeof(T[3]) / sizeof a[0]`.
    bound, element = bound_of(context.target, record), context.tail.element_size
    size = bytes_of(bound, element)
    return f"({'1 * ' * (bound == '1')}{size})" if size else "((size_t)0)"


def layout_offset(context: Context, variants: list[Record]) -> str:
    """What the runtime takes off a total to get the array's bytes."""
    if not context.has_totals:
        return f"sizeof({context.spelling})"
    is_named = not context.macros.keys().isdisjoint(("OLD_OFFSET", "OLD_SIZE"))
    return context.macro("OLD_OFFSET") if is_named else _offset(context, variants)


def definitions(context: Context, variants: list[Record]) -> list[str]:
    """The lines that define the macros in use, for the configurations of one definition."""
    lines: list[str] = []
    offset = context.macro("OLD_OFFSET") if "OLD_SIZE" in context.macros else ""
    size = bytes_of(bound_of(context.target, variants[0]), context.tail.element_size)
    values = {"OLD_OFFSET": _offset(context, variants)}
    if len({bound_of(context.target, record) for record in variants}) == 1:
        values["OLD_ARRAY_SIZE"] = _array_size(context, variants[0])
    elif offset or "OLD_ARRAY_SIZE" in context.macros:
        size = context.macro("OLD_ARRAY_SIZE")
        for record in {record.last_field: record for record in variants}.values():
            condition = _condition(context, record.site, record.last_field or record.site)
            lines += [
                f"#if {condition}",
                f"#define {size} {_array_size(context, record)}",
                "#endif",
            ]
    if offset:
        total = f"{offset} + {size}" if size else offset
        values["OLD_SIZE"] = f"MEMSHIFT_ROUND_UP({total}, {_alignment(context, variants, lines)})"
    values["ROOM"] = f"memshift_inline_room(&{context.layout})"
    for key, value in values.items():
        if key in context.macros:
            lines += _define(context, key, value)
    return lines


def _define(context: Context, key: str, value: str) -> list[str]:
    """A macro's words mean what they do where it is used, and an enumerator's where it stands."""
    name = context.macros[key]
    if key == "ROOM" or not may_be_rebound(context.target, _OWN.sub(r" \1 ", value)):
        return [f"#define {name} {value}"]
    constant = context.macro(key + "_VALUE")
    qualified = (context.target.record.scope or "") + constant
    return [f"enum {{ {constant} = {value} }};", f"#define {name} ((size_t){qualified})"]


def _condition(context: Context, struct: Site, inside: Site) -> str:
    """Under which a place in a struct's definition is compiled. Empty if it always is."""
    tree = context.tree
    around = tree.branches_at(struct.path, struct.offset)
    own = (each for each in tree.branches_at(inside.path, inside.offset) if each not in around)
    return b" && ".join(conditions(own)).decode(errors="surrogateescape")


def _offset(context: Context, variants: list[Record]) -> str:
    array = variants[0].fields[-1]
    offset = f"offsetof({context.spelling}, {context.landmark or context.field})"
    alignment = max(map(_array_alignment, variants))
    if alignment > max(record.fields[-1].alignment for record in variants):
        return f"MEMSHIFT_ROUND_UP({offset}, {alignment})"
    if context.landmark or alignment < 8 or not _may_be_wider_than_pointer(array):
        return offset
    return f"MEMSHIFT_ROUND_UP({offset}, {_alignment_of(array)})"


def _may_be_wider_than_pointer(field: Field) -> bool:
    """In its alignment, on any platform."""
    return not (isinstance(element_of(field.type), Pointer) or _WORD.fullmatch(field.spelling))


def _alignment_of(field: Field) -> str:
    return f"MEMSHIFT_ALIGNOF({field.spelling})" if can_be_named(field) else str(field.alignment)


def _alignment(context: Context, variants: list[Record], lines: list[str]) -> str:
    """The struct's own, before it had the pointer. What that takes to define joins `lines`."""
    record = variants[0]
    if any(each.alignment != max(f.alignment for f in each.fields) for each in variants):
        if len({each.alignment for each in variants}) > 1:
            _give_up(context, record)
        return str(record.alignment)  # packed, or aligned by an attribute
    optional = list(_optional_members(context, record))
    names = {name for _, words, _ in optional for name in words}
    *members, array = record.fields
    members = [field for field in members if field.name.encode() not in names]
    varying = [field for field in members if type_varies(context.target, field)]
    steady = [field for field in members if field not in varying]
    choices = [array] * (not (steady and type_varies(context.target, array))) + steady
    widest = max(choices, key=lambda field: (field.alignment, can_be_named(field)))
    terms = list(map(_alignment_of, (widest, *varying)))
    if any(field.alignment >= context.target.pointer_size for field in steady):
        # Then the pointer has not raised it.
        is_wide = array.alignment >= 8 and _may_be_wider_than_pointer(array)
        terms = [f"MEMSHIFT_ALIGNOF({context.spelling})", *[_alignment_of(array)] * is_wide]
        optional = [each for each in optional if array.name.encode() in each[1]]
    terms += [_alignment_of(array)] * type_varies(context.target, array)
    for condition, _, type_ in optional:
        if not type_:
            _give_up(context, record)
        elif type_ != array.spelling and f"MEMSHIFT_ALIGNOF({type_})" not in terms:
            terms.append(name := context.macro(f"ALIGNMENT_{len(terms)}"))
            lines += [f"#if {condition}", f"#define {name} MEMSHIFT_ALIGNOF({type_})"]
            lines += ["#else", f"#define {name} 1", "#endif"]
    return reduce(lambda a, b: f"MEMSHIFT_LARGER({a}, {b})", dict.fromkeys(terms))


def _optional_members(context: Context, record: Record) -> Iterator[tuple[str, set[bytes], str]]:
    """Each declaration under an `#if`, which need not have been parsed: its condition, its words,
    and a type that is aligned as it is, if the text shows one.
    """
    site, text = record.site, context.tree[record.site.path]
    definition = definition_at(context.tree, site.path, site.offset)
    start, end = (definition.opener.end, definition.closer.start) if definition else (0, 0)
    directives = text.directives_in(start, end)
    stops = [*(each.start for each in directives[1:]), end]
    for directive, stop in zip(directives, stops, strict=False):
        condition = _condition(context, site, Site.at(site.path, directive.end))
        for declaration in text.code[directive.end : stop].split(b";") if condition else ():
            plain = _PLAIN_MEMBER.fullmatch(declaration)
            type_ = b"void *" if b"*" in declaration.partition(b"[")[0] else plain and plain[1]
            if declaration.strip() and condition != "(0)":
                yield condition, words_of(declaration), " ".join((type_ or b"").decode().split())


def _give_up(context: Context, record: Record) -> None:
    message = (
        "its old size is used, and its alignment depends on `#if` in a way that has no formula"
    )
    context.target.block("unsupported-use", record.last_field, message)
