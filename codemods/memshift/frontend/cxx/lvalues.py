"""C++ references and the expressions that designate an object, as pointers and what they reach."""

from abc import abstractmethod

from memshift.facts import Access, Nodes, Site
from memshift.frontend import kinds
from memshift.frontend.cxx.library import Library
from memshift.frontend.cxx.recorder import CxxRecorder
from memshift.frontend.declarations import Declarations
from memshift.frontend.layout_uses import operator_of
from memshift.frontend.syntax import Node

_VARIABLES = (kinds.VARIABLE, kinds.PARAMETER, kinds.OTHER_DECLARATION)
_CONVERSIONS = (kinds.UNEXPOSED, kinds.CAST)
_STORED = (kinds.SUBSCRIPT, kinds.STRING, kinds.COMPOUND_LITERAL)
_THROUGH_MEMBER_POINTER = (".*", "->*")


def behind(pointers: Nodes) -> Nodes:
    return tuple("*" + pointer for pointer in pointers)


class Lvalues(Declarations):
    out: CxxRecorder

    def __init__(self, out: CxxRecorder) -> None:
        super().__init__(out)
        self.library = Library(out)
        self._hidden: set[int] = set()

    @abstractmethod
    def call(self, node: Node) -> tuple[Nodes, bool]:
        """The result, and whether that is a reference."""

    @abstractmethod
    def hidden_variable(self, node: Node) -> None: ...

    def passed_as(self, declared: str, node: Node) -> Nodes:
        """Only a reference can take a `T` where a `*T` is declared."""
        if declared == "*" + self.type_of(node) and node.kind != kinds.INTEGER:
            return self.address(node, declared)
        return self.values(node)

    def values(self, node: Node) -> Nodes:
        kind, type_ = node.kind, self.type_of(node)
        if kind == kinds.CALL:
            result, is_reference = self.call(node)
            return self._loaded(result, type_) if is_reference else result
        if kind in _CONVERSIONS and node.operands and type_ not in ("void", "?"):
            source = self.type_of(node.operands[-1])
            if source[0] == "{" and source != type_:
                return self._loaded(self.address(node, "*" + type_), type_)
        if kind == kinds.BINARY and operator_of(self.out, node) in _THROUGH_MEMBER_POINTER:
            return self._loaded(self.address(node, "*" + type_), type_)
        if kind == kinds.NAME and self.clang.getCursorReferenced(node.cursor).kind == kinds.FIELD:
            return ()
        return super().values(node)

    def _loaded(self, address: Nodes, type_: str) -> Nodes:
        return behind(address) if type_[0] in "*i" else address if type_[0] in "[(" else ()

    def slots(self, node: Node) -> Nodes:
        node = node.bare()
        if node.kind in (kinds.NAME, kinds.MEMBER):
            slots, is_reference = self._named(node)
            return behind(slots) if is_reference else slots
        if self._is_stored(node):
            return super().slots(node)
        if node.kind == kinds.UNEXPOSED and self._is_transparent(node):
            return self.slots(node.operands[0])
        return behind(self.address(node, "*" + self.type_of(node)))

    def _is_stored(self, node: Node) -> bool:
        is_unary = node.kind == kinds.UNARY
        return node.kind in _STORED or (is_unary and operator_of(self.out, node) == "*")

    def _is_transparent(self, node: Node) -> bool:
        """It adds `const`, or loads a value only to put it in a temporary."""
        operands = node.operands
        return len(operands) == 1 and self.type_of(operands[0]) == self.type_of(node)

    def _named(self, node: Node) -> tuple[Nodes, bool]:
        """The slot that a name stands for, and whether that holds a reference."""
        out, type_ = self.out, self.type_of(node)
        declaration = self.clang.getCursorReferenced(node.cursor)
        is_reference = out.types.of_cursor(declaration) == "*" + type_
        if node.kind == kinds.MEMBER and declaration.kind == kinds.FIELD:
            slots = super().slots(node)
            if out.scopes.is_standard(declaration):
                return self.library.slot("*" + type_ if is_reference else type_), is_reference
            return slots, is_reference
        if node.kind == kinds.MEMBER:
            self._other_member(node, is_known=declaration.kind in kinds.DECLARATIONS)
        if declaration.kind not in _VARIABLES:
            return (), False
        if declaration.declaration not in self._hidden:
            self._hidden.add(declaration.declaration)
            if out.syntax.name(declaration).startswith(("__begin", "__range")):
                self.hidden_variable(out.syntax.tree(declaration))
        return (out.variable(declaration),), is_reference

    def _other_member(self, node: Node, is_known: bool) -> None:
        """No field, or none yet in a template. A rename has to know that its name stands here."""
        self._each(node.operands)
        if is_known:
            self.note_namesake(node)
        elif self.out.watched:
            self._note_dependent(node)

    def note_namesake(self, member: Node) -> None:
        out = self.out
        if out.watched and (name := out.syntax.name(member.cursor)) in out.watched:
            out.facts.append(Access("", name, out.syntax.site(member.cursor), "element"))

    def _note_dependent(self, member: Node) -> None:
        """libclang gives it no name, and the place of its base."""
        out, end = self.out, self.out.syntax.end(member.cursor)
        if end.path in out.tree and not end.in_macro:
            token = out.tree[end.path].token_before(end.offset)
            if (name := token.text.decode(errors="replace")) in out.watched:
                site = Site(end.path, token.start, end.path, token.start)
                out.facts.append(Access("?", name, site, "element"))

    def address(self, node: Node, type_: str) -> Nodes:
        node, out = node.bare(), self.out
        if node.kind in (kinds.NAME, kinds.MEMBER):
            return self._named_address(node, type_)
        if self._is_stored(node):
            return super().address(node, type_)
        operator, operands = operator_of(out, node), node.operands
        if node.kind in _CONVERSIONS and operands and self._designates(node):
            return self._converted_address(node, type_)
        if node.kind == kinds.CONDITIONAL and len(operands) == 3:
            self.condition(operands[0])
            return self.address(operands[1], type_) + self.address(operands[2], type_)
        if operator == "," and len(operands) == 2:
            self.values(operands[0])
            return self.address(operands[1], type_)
        if operator in _THROUGH_MEMBER_POINTER:
            self._each(operands)
            slot = "".join(self.library.slot(self.type_of(node)))
            return out.value(node, "object", (), type_, slot)
        if node.kind == kinds.CALL:
            values, is_reference = self.call(node)
            if is_reference:
                return values
        else:
            values = self.values(node)
        if (operator.endswith("=") or operator in ("++", "--")) and self._is_plain(operands[0]):
            return self.address(operands[0], type_)
        temporary = out.temporary(out.syntax.site(node.cursor), self.type_of(node))
        out.flow(values, (temporary,))
        return out.value(node, "object", (), type_, temporary)

    def _is_plain(self, node: Node) -> bool:
        return node.bare().kind in (kinds.NAME, kinds.MEMBER) or self._is_stored(node.bare())

    def _designates(self, conversion: Node) -> bool:
        """Whether it gives another view of an object, and not a new value."""
        operand = conversion.operands[-1]
        source, target = self.type_of(operand), self.type_of(conversion)
        if source == target or source[0] == "{":
            return True
        # A cast to a reference is the only one whose operand is not loaded first.
        return conversion.kind == kinds.CAST and self._is_plain(operand)

    def _converted_address(self, node: Node, type_: str) -> Nodes:
        operand = node.operands[-1]
        source = self.type_of(operand)
        if source == self.type_of(node):
            return self.address(operand, type_)
        return self.out.value(node, "cast", self.address(operand, "*" + source), type_)

    def _named_address(self, node: Node, type_: str) -> Nodes:
        out = self.out
        declaration = self.clang.getCursorReferenced(node.cursor)
        if declaration.kind in kinds.CALLABLES:
            self._each(node.operands)
            if out.scopes.class_of(declaration):
                self.library.may_call(node, declaration)
            return out.value(node, "function", (), type_, out.function_name(declaration))
        if declaration.kind == kinds.FIELD and node.kind == kinds.NAME:
            self._member_pointer(node)
            return ()
        is_reference = out.types.of_cursor(declaration) == "*" + self.type_of(node)
        is_field = declaration.kind == kinds.FIELD and not out.scopes.is_standard(declaration)
        if is_field and not is_reference:
            return super().address(node, type_)
        slots, is_reference = self._named(node)
        return slots if is_reference else out.value(node, "object", (), type_, "".join(slots))

    def _member_pointer(self, name: Node) -> None:
        """`&T::field`. What goes through one is not followed, so all of one type share a slot."""
        out = self.out
        declaration = self.clang.getCursorReferenced(name.cursor)
        field, word, record, trailing = out.field(declaration)
        if trailing or word in out.watched:
            out.facts.append(Access(record, word, out.syntax.site(name.cursor), "other"))
        self.library.share((field,), out.types.of_cursor(declaration))

    def _bit_offset(self, base: Node, field: str) -> int:
        if base.kind != kinds.THIS or base.parent is None:
            return super()._bit_offset(base, field)
        declaration = self.clang.getCursorReferenced(base.parent.cursor)
        return int(self.clang.Cursor_getOffsetOfField(declaration))
