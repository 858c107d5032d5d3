"""The array as what follows the header: `(char *)(p + 1)`, or `(char *)p` plus its offset."""

from memshift.core.sites import Site
from memshift.frontend import kinds
from memshift.frontend.lowering import Lowering
from memshift.frontend.syntax import Node
from memshift.ir.declarations import Field
from memshift.ir.layout_uses import PastHeader
from memshift.ir.types import VOID, Pointer, is_byte, target_of

_POSTFIX = (kinds.NAME, kinds.MEMBER, kinds.SUBSCRIPT, kinds.CALL, kinds.PARENTHESES)


def array_named_by(at: Lowering, node: Node) -> tuple[Node, Field] | None:
    """The header and its array, for a sum or a subscript that `->array` can stand for."""
    header, step = map(_past_conversions, node.children)
    if step.kind == kinds.INTEGER:
        if step.constant != 1 or not _is_converted(at, node):
            return None
    elif step.kind in (kinds.SIZE_OF, kinds.UNEXPOSED) and _is_cast_to_bytes(at, node, header):
        header = _past_conversions(header.operands[-1])
    else:
        return None
    record = at.types.record(target_of(at.type_of(header)) or VOID)
    if not (record and record.last_field and at.evaluated) or header.kind not in _POSTFIX:
        return None
    array, site = record.fields[-1], None
    if step.kind == kinds.UNEXPOSED:
        site = _offsetof(at, step, array)
    elif array.offset == record.size:
        is_own = step.children and at.type_of(step.children[0]) is record.type
        is_size = step.kind == kinds.INTEGER or (is_own and step.constant == record.size)
        site = at.site(step) if is_size else None
    if site is None or site.spelled_path not in at.tree or not array.offset:
        return None
    if at.tree[site.spelled_path].token_before(site.spelled_offset).text not in (b"+", b"["):
        return None
    at.out.layout_uses.append(PastHeader(record.type, site))
    return header, array


def _offsetof(at: Lowering, step: Node, array: Field) -> Site | None:
    """Where it starts, if it gives the array's offset."""
    names = [child for child in step.children if child.kind == kinds.FIELD_NAME]
    if len(names) != 1 or step.operands or at.types.field_named_by(names[0]) != array:
        return None
    site = at.site(names[0])
    if site.spelled_path not in at.tree:
        return None
    callee = next(at.tree[site.spelled_path].enclosing_calls(site.spelled_offset), None)
    if callee is None or callee.text != b"offsetof":
        return None
    offset = site.offset if site.in_macro else callee.start
    return Site(site.path, offset, site.spelled_path, callee.start)


def _is_cast_to_bytes(at: Lowering, sum_: Node, cast: Node) -> bool:
    """Of the casts, only C's binds less tightly than `->`."""
    if (sum_.kind, cast.kind) != (kinds.BINARY, kinds.CAST):
        return False
    start, pointee = at.syntax.start(cast.cursor), target_of(at.type_of(cast))
    if start.spelled_path not in at.tree or not (is_byte(pointee) or pointee is VOID):
        return False
    return at.tree[start.spelled_path].token_at(start.spelled_offset).text == b"("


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
