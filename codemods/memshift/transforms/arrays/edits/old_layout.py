"""The old layout, written down in C: as formulas where those hold, else as a frozen copy."""

import re

from memshift.csource.structs import Definition, definition_at, is_attribute
from memshift.csource.text import SourceText, words_of
from memshift.flow.layouts import round_up
from memshift.ir.declarations import Field, Record
from memshift.ir.types import Array, Pointer
from memshift.transforms.arrays.edits.context import Context

_TYPE_WORDS = words_of(b"signed unsigned int long short const volatile restrict struct bool")


def has_rows(array: Field) -> bool:
    return isinstance(array.type, Array) and isinstance(array.type.element, Array)


def element_spelling(context: Context) -> str:
    """As the source writes it, macros and all, where it is written in one piece."""
    record = context.target.record
    site = record.last_field or record.site
    text = context.tree[site.path]
    start = max(text.code.rfind(mark, 0, site.offset) for mark in (b";", b"{", b"}")) + 1
    written = b" ".join(text.code[start : site.offset].split())
    array = record.fields[-1]
    is_whole = re.fullmatch(rb"\w[\w *]*", written) and text.code[start - 1] != ord("}")
    return written.decode() if is_whole and not has_rows(array) else array.spelling


def _may_vary(context: Context, record: Record) -> bool:
    """Whether another configuration could give a field another type, or add or drop one."""
    tree, site = context.tree, record.site
    definition = definition_at(tree, site.path, site.offset)
    text = tree[site.path]
    if definition is None or text.directives_in(definition.opener.start, definition.closer.start):
        return True
    body = text.code[definition.opener.end : definition.closer.start]
    while (flat := re.sub(rb"\{[^{}]*\}|\[[^][]*\]|:\s*\d+", b" ", body)) != body:
        body = flat
    known = words_of(" ".join(f"{f.name} {f.spelling}" for f in record.fields).encode())
    by_value = (field.spelling for field in record.fields if not isinstance(field.type, Pointer))
    names = words_of(" ".join(by_value).encode()) - _TYPE_WORDS - {b"char", b"float", b"double"}
    return bool(words_of(body) - known - _TYPE_WORDS) or any(
        _is_conditional_typedef(context, name) for name in names
    )


def _is_conditional_typedef(context: Context, name: bytes) -> bool:
    tree = context.tree
    pattern = re.compile(rb"typedef\s([^;{}]*)\b%b\s*;" % re.escape(name))
    return any(
        not all(map(tree.is_guard, tree.branches_at(path, match.start())))
        or any(map(tree.macros.named, words_of(match[1])))
        for path in tree.included_by(context.target.record.site.path)
        if name in tree[path].data
        for match in pattern.finditer(tree[path].code)
    )


def _can_be_named(field: Field) -> bool:
    return not re.search(r"unnamed|anonymous|[,(]", field.spelling) and field.name.isidentifier()


def formulas(context: Context, record: Record, bound: str) -> dict[str, str] | None:
    """The old layout in terms of the new one, if the usual rules of layout explain it."""
    *header, array = record.fields
    previous = header[-1] if header else None
    if previous and (previous.bit_field or not previous.name.isidentifier()):
        return None
    if _may_vary(context, record):
        return None
    widest = max(
        record.fields, key=lambda f: (f.alignment, _can_be_named(f), isinstance(f.type, Pointer))
    )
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
    # Compilers warn about a bare `sizeof(T[3]) / sizeof a[0]`.
    is_single = bound == "1" and not has_rows(array)
    size = "0" if bound in ("", "0") else element if is_single else f"{count} * {element}"
    offset = context.macros.get("OLD_OFFSET", "")
    total = offset if size == "0" else f"{offset} + {size}"
    after = f"{context.spelling}, {previous.name}, {array.spelling}" if previous else ""
    return {
        "OLD_OFFSET": f"MEMSHIFT_OFFSET_AFTER({after})" if previous else "((size_t)0)",
        "OLD_SIZE": f"MEMSHIFT_ROUND_UP({total}, MEMSHIFT_ALIGNOF({widest.spelling}))",
        "OLD_ARRAY_SIZE": "((size_t)0)" if size == "0" else f"({size})",
    }


def frozen_copy(context: Context, text: SourceText, definition: Definition, name: str) -> str:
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
    for match in re.finditer(
        rb"\b(?:(?:struct|union|enum)\s+\w+|enum)(?=\s*\{)", text.code[start:end]
    ):
        closer = text.closing(text.token_at(start + match.end()))
        if closer and start + match.start() >= position:
            named = b"int" if match[0] == b"enum" else match[0]
            body.append(text.data[position : start + match.start()] + named)
            position = closer.end
    copy = b"".join([*body, text.data[position:end]]).replace(b"\r\n", b"\n")
    keyword, tag = name.encode().split()
    leading = attributes(definition.keyword.end, start)
    trailing = attributes(end, definition.semicolon.start)
    whole = b"%b%b %b %b%b;" % (keyword, leading, tag, copy, trailing)
    return whole.decode(errors="surrogateescape")
