"""`p + 1` and `(char *)p + sizeof *p` name the array, where that starts at the struct's end."""

from memshift.frontend import kinds
from memshift.frontend.lowering import Lowering
from memshift.frontend.syntax import Node
from memshift.ir.declarations import Field
from memshift.ir.layout_uses import PastHeader
from memshift.ir.types import VOID, Pointer, is_byte, target_of

_POSTFIX = (kinds.NAME, kinds.MEMBER, kinds.SUBSCRIPT, kinds.CALL, kinds.PARENTHESES)


def array_named_by(at: Lowering, node: Node) -> tuple[Node, Field] | None:
    """The header and its array, for a sum or a subscript that `->array` can stand for."""
    header, step = node.children[0], node.children[1].bare()
    if step.kind == kinds.SIZE_OF and node.kind == kinds.BINARY:
        cast, moved = header.bare(), target_of(at.type_of(node))
        if cast.kind != kinds.CAST or not (is_byte(moved) or moved is VOID) or not step.children:
            return None
        header, measured = cast.operands[-1], at.type_of(step.children[0])
        if cast is not _past_conversions(node.children[0]) or not _is_c_cast(at, cast):
            return None
    elif step.kind == kinds.INTEGER and step.constant == 1 and _is_converted(at, node):
        measured = target_of(at.type_of(header)) or VOID
    else:
        return None
    header, record = _past_conversions(header), at.types.record(measured)
    if not (record and record.last_field and at.evaluated) or header.kind not in _POSTFIX:
        return None
    array, site = record.fields[-1], at.site(step)
    if target_of(at.type_of(header)) is not measured or array.offset != record.size:
        return None
    if site.spelled_path not in at.tree or (step.kind == kinds.SIZE_OF and not array.offset):
        return None
    text = at.tree[site.spelled_path]
    is_whole = step.constant in (1, record.size) and step is _past_conversions(node.children[1])
    if not is_whole or text.token_before(site.spelled_offset).text not in (b"+", b"["):
        return None
    at.out.layout_uses.append(PastHeader(record.type, site))
    return header, array


def _is_c_cast(at: Lowering, cast: Node) -> bool:
    """Only that binds less tightly than `->`."""
    start = at.syntax.start(cast.cursor)
    path = start.spelled_path
    return path in at.tree and at.tree[path].token_at(start.spelled_offset).text == b"("


def _past_conversions(node: Node) -> Node:
    while node.kind == kinds.UNEXPOSED and len(node.children) == 1:
        node = node.children[0]
    return node


def _is_converted(at: Lowering, node: Node) -> bool:
    """Otherwise it is a pointer to another header."""
    if node.kind == kinds.SUBSCRIPT:
        node = node.user()
        if (node.kind, node.operator) != (kinds.UNARY, "&"):
            return False
    user = node.user()
    is_other = isinstance(at.type_of(user), Pointer) and at.type_of(user) is not at.type_of(node)
    return user.kind in (kinds.CAST, kinds.UNEXPOSED) and is_other
