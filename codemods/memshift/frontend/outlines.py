"""Functions that only compute with floating-point numbers, whose bodies can wait.

One frees nothing, keeps nothing and calls nothing of the project's, so only what it is given can
make it matter. `flow/outlines.py` says when that is.
"""

from functools import cache

from memshift.csource.text import words_of
from memshift.frontend import flatten, kinds
from memshift.frontend.lowering import Lowering
from memshift.frontend.syntax import Node
from memshift.ir.types import (
    VOID,
    Array,
    Code,
    Floating,
    Integer,
    Pointer,
    Type,
    element_of,
    target_of,
)

_LEAST_NODES = 60
"""A smaller one saves less than a second parse would cost."""
_WIDTH = flatten.ROW.size // 8
_DECLARING = frozenset((kinds.PARAMETER, kinds.VARIABLE))
_PLAIN = _DECLARING | {
    *(kinds.BLOCK, kinds.IF, kinds.SWITCH, kinds.CASE, kinds.DEFAULT, kinds.WHILE, kinds.DO),
    *(kinds.FOR, kinds.CONTINUE, kinds.BREAK, kinds.RETURN, kinds.DECLARATION_STATEMENT),
    *(kinds.TYPE_NAME, kinds.UNEXPOSED, kinds.NAME, kinds.CALL, kinds.INTEGER, kinds.FLOATING),
    *(kinds.UNARY, kinds.SUBSCRIPT, kinds.BINARY, kinds.COMPOUND_ASSIGNMENT, kinds.CONDITIONAL),
    kinds.CAST,
}
# Each can mean more than the tree shows, in this configuration or another.
_DOUBTFUL_WORDS = frozenset((b"assert", b"extern", b"static"))


def outline_of(lowering: Lowering, rows: bytes, path: str, end: int) -> list[Node] | None:
    """The function's nodes with nothing in its body, if it is such a function."""
    table = memoryview(rows).cast("q")[:-_WIDTH]
    kind_of, type_of, named = (table[column::_WIDTH] for column in (0, 2, 3))
    if len(kind_of) < _LEAST_NODES or not _PLAIN.issuperset(kind_of):
        return None

    def node(index: int) -> Node:
        return Node(flatten.ROW.unpack_from(rows, index * flatten.ROW.size), [], index)

    body, root = node(len(kind_of) - 1), node(len(kind_of))
    signature = lowering.type_of(root)
    if not isinstance(signature, Code) or not _is_result(signature.result):
        return None
    indices = range(len(kind_of))
    for (kind, _), index in dict(zip(zip(kind_of, type_of), indices)).items():  # noqa: B905
        type_ = lowering.type_of(node(index)) if kind not in kinds.STATEMENTS else VOID
        if not _is_numeric(type_) or (kind == kinds.CAST and isinstance(type_, Pointer)):
            return None
        if kind in _DECLARING and isinstance(target_of(type_) or type_, Code):
            return None
    mentions = dict(zip(zip(kind_of, named), indices))  # noqa: B905
    own = {key for kind, key in mentions if kind in _DECLARING}
    for (kind, key), index in mentions.items():
        if kind == kinds.NAME and key not in own and not _is_maths(lowering, node(index)):
            return None
    start = lowering.site(body)
    text = lowering.tree[path].code[start.offset : end]
    words = words_of(text)
    is_written = start.path == path and not start.in_macro and b"#" not in text
    if not is_written or words & _DOUBTFUL_WORDS or any(map(lowering.tree.macros.named, words)):
        return None
    body.index, body.parent, root.index, root.children = 0, root, 1, [body]
    return [body, root]


def _is_result(type_: Type) -> bool:
    """An integer could be a size, or an address."""
    return type_ is VOID or isinstance(type_, Floating)


@cache
def _is_numeric(type_: Type) -> bool:
    if isinstance(type_, Pointer):
        return isinstance(type_.target, (Floating, Code)) and _is_numeric(type_.target)
    if isinstance(type_, Code):
        return all(isinstance(each, Floating) for each in (type_.result, *type_.parameters))
    if isinstance(type_, Array):
        return isinstance(element_of(type_), Floating)
    return type_ is VOID or isinstance(type_, (Integer, Floating))


def _is_maths(lowering: Lowering, name: Node) -> bool:
    declared = lowering.named(name)
    return declared.kind == kinds.FUNCTION and declared.site.path not in lowering.tree
