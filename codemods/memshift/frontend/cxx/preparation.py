"""Bring a C++ tree as near to C as it goes, and take out the functions that are nested in it."""

from dataclasses import dataclass, field
from itertools import islice

from memshift.core.sites import Site
from memshift.csource.tree import SourceTree
from memshift.frontend import kinds
from memshift.frontend.libclang import Cursor
from memshift.frontend.syntax import Node, Syntax

_LIKE_C = {
    **dict.fromkeys(kinds.NAMED_CASTS, kinds.CAST),
    kinds.PARENTHESIZED_LIST: kinds.INITIALIZER_LIST,
}
_SEPARATE = (*kinds.CALLABLES, *kinds.TEMPLATES)
_HIDDEN_ORDER = {"__range": 1, "__begin": 2}
VARIABLES = (kinds.VARIABLE, kinds.PARAMETER, kinds.OTHER_DECLARATION)


@dataclass
class Prepared:
    nodes: list[Node] = field(default_factory=list)
    """Children first."""
    nested: list[Cursor] = field(default_factory=list)
    """What has to be lowered by itself."""
    captures: dict[Node, list[Node]] = field(default_factory=dict)
    """For each lambda, the names in it that it does not declare."""
    left_out: list[Site] = field(default_factory=list)
    """The statements that start with one which libclang does not show."""


class Preparation:
    def __init__(self, syntax: Syntax, tree: SourceTree) -> None:
        self._syntax, self._clang, self._tree = syntax, syntax.clang, tree

    def prepare(self, top: Node) -> Prepared:
        found, pending = Prepared(), [top]
        while pending:
            node = pending.pop()
            node.kind = _LIKE_C.get(node.kind, node.kind)
            if node.kind == kinds.LAMBDA:
                self._split_lambda(node, found)
            elif node.kind == kinds.BLOCK_LITERAL:
                found.nested += [block.cursor for block in node.children[-1:]]
            elif node.kind == kinds.RANGE_FOR:
                self._show_range(node, self._hidden_variables(node, found))
            elif node.kind == kinds.SWITCH:
                node.children[:0] = self._hidden_variables(node, found)
            elif node.kind in (kinds.IF, kinds.WHILE, kinds.FOR):
                self._group_condition(node)
            elif node.kind == kinds.NAME and node.operands and self._is_substituted(node):
                node.kind = kinds.PARENTHESES
                node.children = node.operands[-1:]
            if separate := [child for child in node.children if child.kind in _SEPARATE]:
                found.nested += [child.cursor for child in separate]
                node.children = [child for child in node.children if child.kind not in _SEPARATE]
            for child in node.children:
                child.parent = node
            found.nodes.append(node)
            pending += node.children
        found.nodes.reverse()
        for index, node in enumerate(found.nodes):
            node.index = index
        return found

    def _is_substituted(self, name: Node) -> bool:
        """A template's parameter that is a value, with its argument as a child."""
        kind = self._clang.getCursorReferenced(name.cursor).kind
        return kind == kinds.VALUE_PARAMETER or kind not in kinds.DECLARATIONS

    def _split_lambda(self, node: Node, found: Prepared) -> None:
        """Leaves in it what runs when it is made: the initializers of its captures."""
        clang, syntax = self._clang, self._syntax
        inside = list(node.walk())
        own = {each.declaration for each in inside if each.kind in VARIABLES}
        names = (each for each in inside if each.kind in (kinds.NAME, kinds.CAPTURE))
        found.captures[node] = list(
            {each.declaration: each for each in names if each.declaration not in own}.values()
        )
        captures = [child for child in node.children if child.kind == kinds.CAPTURE]
        declarations = [clang.getCursorReferenced(each.cursor) for each in captures]
        initialized = [
            syntax.tree(declaration)
            for declaration, capture in zip(declarations, captures, strict=True)
            if syntax.site(declaration) == syntax.site(capture.cursor)
        ]
        node.children = initialized
        closure = clang.getTypeDeclaration(clang.getCursorType(node.cursor))
        members = syntax.children(closure) if closure.kind in kinds.CLASSES else []
        found.nested += [member for member in members if syntax.name(member) == "operator()"]

    def _hidden_variables(self, statement: Node, found: Prepared) -> list[Node]:
        """libclang leaves out what the head of a `switch` or of a range's `for` starts with."""
        clang, syntax = self._clang, self._syntax
        start, end = syntax.site_of(statement), syntax.start(statement.children[-1].cursor)
        has_statement = self._has_semicolon(start)
        if statement.kind == kinds.SWITCH and not has_statement:
            return []
        seen = {each.declaration for each in statement.walk() if each.kind in VARIABLES}
        pending, hidden = list(statement.children), list[Node]()
        for tree in pending:
            for name in tree.walk():
                if name.kind != kinds.NAME or name.declaration in seen:
                    continue
                seen.add(name.declaration)
                declaration = clang.getCursorReferenced(name.cursor)
                site = syntax.site(declaration)
                in_head = site.path == start.path and start.offset <= site.offset <= end.offset
                is_hidden = syntax.name(declaration).startswith(tuple(_HIDDEN_ORDER))
                if declaration.kind == kinds.VARIABLE and in_head and (is_hidden or has_statement):
                    pending.append(syntax.tree(declaration))
                    hidden.append(pending[-1])
        order = {each: _HIDDEN_ORDER.get(syntax.name(each.cursor)[:7], 0) for each in hidden}
        if has_statement and all(order.values()):
            found.left_out.append(start)
        return sorted(hidden, key=lambda each: (order[each], syntax.site_of(each)))

    def _has_semicolon(self, keyword: Site) -> bool:
        if keyword.spelled_path not in self._tree:
            return False
        depth = 0
        for token in islice(
            self._tree[keyword.spelled_path].tokens(keyword.spelled_offset), 1, None
        ):
            depth += (token.text in (b"(", b"{")) - (token.text in (b")", b"}"))
            if depth == 0 or (depth == 1 and token.text == b";"):
                return bool(depth)
        return False

    def _show_range(self, loop: Node, hidden: list[Node]) -> None:
        *head, body = loop.children
        variables = [each for each in head if each.kind in VARIABLES]
        has_range = any(self._syntax.name(each.cursor).startswith("__range") for each in hidden)
        ranges = [] if has_range else [each for each in head if each not in variables]
        loop.children = [*hidden, *ranges, _group(loop, [*variables, body])]

    def _group_condition(self, node: Node) -> None:
        """A condition becomes a block if something is declared or done before it."""
        children = node.children
        declared = [i for i, child in enumerate(children[:-1]) if child.kind in VARIABLES]
        if declared:
            first, last = declared[0], declared[0] + 1
            if node.kind == kinds.IF and self._is_statement(children[last], children[first]):
                children[first], children[last] = children[last], children[first]
                last += 1
        else:
            first, last = 0, int(node.kind == kinds.IF and self._has_statement_first(children))
        if last:
            children[first : last + 1] = [_group(node, children[first : last + 1])]

    def _is_statement(self, one: Node, variable: Node) -> bool:
        """An `if` lists its variable first, then its statement if any, then the variable's test."""
        return all(each.declaration != variable.declaration for each in one.walk())

    def _has_statement_first(self, children: list[Node]) -> bool:
        if len(children) != 3 or children[1].kind not in kinds.EXPRESSIONS:
            return len(children) > 3
        if children[0].kind not in kinds.EXPRESSIONS:
            return True
        second = self._syntax.start(children[1].cursor)
        if second.spelled_path not in self._tree or second.in_macro:
            return False
        return self._tree[second.path].token_before(second.offset).text == b";"


def _group(around: Node, children: list[Node]) -> Node:
    block = Node(around.row, children, 0)
    block.kind = kinds.BLOCK
    return block
