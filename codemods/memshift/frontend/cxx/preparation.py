"""Bring a C++ tree as near to C as it goes, and take out the functions that are nested in it."""

from memshift.frontend import kinds
from memshift.frontend.cxx.recorder import CxxRecorder
from memshift.frontend.syntax import Node

_LIKE_C = {
    **dict.fromkeys(kinds.NAMED_CASTS, kinds.CAST),
    **dict.fromkeys(kinds.KEYWORD_LITERALS, kinds.INTEGER),
    kinds.PARENTHESIZED_LIST: kinds.INITIALIZER_LIST,
}
_SEPARATE = (*kinds.CALLABLES, *kinds.TEMPLATES)


def prepare(out: CxxRecorder, top: Node) -> list[Node]:
    """Returns what has to be lowered by itself."""
    nested: list[Node] = []
    for node in top.walk():
        node.kind = _LIKE_C.get(node.kind, node.kind)
        if node.kind == kinds.MEMBER and not node.operands:
            _add_this(out, node)
        elif node.kind == kinds.LAMBDA:
            nested += _split_lambda(out, node)
        elif node.kind == kinds.RANGE_FOR:
            _drop_repeated_range(out, node)
        if separate := [child for child in node.children if child.kind in _SEPARATE]:
            nested += separate
            node.children = [child for child in node.children if child.kind not in _SEPARATE]
    return nested


def _add_this(out: CxxRecorder, member: Node) -> None:
    declaration = out.clang.getCursorReferenced(member.cursor)
    owner = out.scopes.parent(declaration) if declaration.kind != kinds.VARIABLE else None
    if owner:
        this = Node(member.cursor, member)
        this.kind, this.type = kinds.THIS, "*" + out.types.record_name(owner)
        member.children.append(this)


def _split_lambda(out: CxxRecorder, node: Node) -> list[Node]:
    """Leaves in it what runs when it is made: the captures."""
    clang, syntax = out.clang, out.syntax
    start = syntax.site(node.cursor)
    captures = []
    for inner in node.walk():
        if inner.kind not in (kinds.NAME, kinds.CAPTURE):
            continue
        declaration = clang.getCursorReferenced(inner.cursor)
        site = syntax.site(declaration)
        if inner.kind == kinds.CAPTURE and site == syntax.site(inner.cursor):
            out.captured.add(declaration.declaration)
            if inner.parent is node:
                captures.append(syntax.tree(declaration))
        elif site.path != start.path or site.offset <= start.offset:
            out.captured.add(declaration.declaration)
    copies = [child for child in node.operands if child.kind == kinds.CALL]
    node.children = [*captures, *copies]
    closure = clang.getTypeDeclaration(clang.getCursorType(node.cursor))
    members = syntax.children(closure) if closure.kind in kinds.CLASSES else []
    return [syntax.tree(member) for member in members if syntax.name(member) == "operator()"]


def _drop_repeated_range(out: CxxRecorder, loop: Node) -> None:
    """Outside a template, the loop variable's initializer leads to the range anyway."""
    operands = loop.operands
    variable = next((c for c in reversed(loop.children) if c.kind in kinds.DECLARATIONS), None)
    if variable and variable.operands and operands and out.types.of_node(operands[0]) != "?":
        for node in operands[0].walk():
            if node.kind == kinds.LAMBDA:
                return
        loop.children.remove(operands[0])
