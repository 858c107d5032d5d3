"""A temporary that is assigned at once, as in `*p = {}`, is judged with that assignment."""

from memshift.frontend import kinds
from memshift.frontend.lowering import Lowering
from memshift.frontend.syntax import Node

_WRAPPING = (kinds.UNEXPOSED, kinds.CAST, *kinds.NAMED_CASTS)


def is_assigned(at: Lowering, temporary: Node) -> bool:
    node, type_ = temporary, at.types.of_node(temporary)
    while node.parent.kind in _WRAPPING and node.parent is not node:
        node = node.parent
    call = node.parent
    return (
        call.kind == kinds.CALL
        and call.children[-1] is node
        and at.types.of_node(call) is type_
        and at.types.has_trailing_array(type_)
        and at.syntax.name(call.cursor) == "operator="
    )
