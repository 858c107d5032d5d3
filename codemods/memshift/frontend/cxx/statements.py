"""C++ variables, initializers and statements."""

from abc import ABC

from memshift.facts import Nodes, stored_type
from memshift.frontend import kinds
from memshift.frontend.cxx.calls import Calls
from memshift.frontend.cxx.lvalues import behind
from memshift.frontend.cxx.preparation import prepare
from memshift.frontend.cxx.recorder import CxxRecorder
from memshift.frontend.syntax import Node

_THROWN = "k:thrown"


class Statements(Calls, ABC):
    def __init__(self, out: CxxRecorder) -> None:
        super().__init__(out)
        self.this: tuple[str, str] | None = None
        """Its node and type."""
        self.result = "void"

    def values(self, node: Node) -> Nodes:
        out = self.out
        match node.kind:
            case kinds.THIS:
                this, type_ = self.this or ("", "")
                if type_ == self.type_of(node) or not this:
                    return (this,) if this else ()
                return out.value(node, "cast", (this,), self.type_of(node))
            case kinds.NEW:
                return self.new(node)
            case kinds.DELETE:
                self.delete(node)
            case kinds.THROW:
                thrown = [each for each in node.operands if self.decayed(each)[0] == "*"]
                self._each([each for each in node.operands if each not in thrown])
                out.flow(self._each(thrown), (out.typed(_THROWN, "*void"),))
            case kinds.LAMBDA:
                for child in node.children:
                    self.statement(child)
            case kinds.INITIALIZER_LIST if self.type_of(node)[0] in "[{":
                self._temporary_list(node, self.type_of(node))
            case _:
                return super().values(node)
        return ()

    def _temporary_list(self, node: Node, type_: str) -> None:
        """An array here is what a `std::initializer_list` points at."""
        site = self.out.syntax.site(node.cursor)
        self.out.obstacle("copied-object", stored_type(type_), site, "a temporary is made")
        slots = self.library.slot(stored_type(type_)) or (self.out.temporary(site, type_),)
        self.initialize(slots[0], type_, node)

    def statement(self, node: Node) -> Nodes:
        out = self.out
        if node.kind == kinds.RETURN:
            for value in node.operands:
                out.flow(self.passed_as(self.result, value), ("r:" + out.function,))
        elif node.kind == kinds.OTHER_DECLARATION and node.operands:
            self._bindings(node)
        elif node.kind == kinds.CATCH:
            for child in node.children:
                if child.kind == kinds.VARIABLE:
                    self._caught(child)
                self.statement(child)
        else:
            return super().statement(node)
        return ()

    def _caught(self, variable: Node) -> None:
        type_, slot = self.type_of(variable), self.out.variable(variable.cursor)
        if type_ == "*void":
            self.out.flow((self.out.typed(_THROWN, "*void"),), (slot,))

    def hidden_variable(self, node: Node) -> None:
        """One that a range-based `for` declares."""
        prepare(self.out, node)
        self._variable(node)

    def _variable(self, node: Node) -> None:
        super()._variable(node)
        held = self.library.contents(self.clang.getCursorType(node.cursor)).pointers
        self.note_container(node, held - {self.type_of(node)})

    def note_container(self, variable: Node, held: set[str]) -> None:
        """A local that holds headers is followed into inactive code, as one that is a header."""
        kind, _, rest = self.out.variable(variable.cursor).partition(":")
        name, _, rest = rest.partition(":")
        for index, type_ in enumerate(sorted(held) if kind in "ls" else ()):
            if self.out.types.may_have_array(type_[1:]):
                self.out.typed(f"{kind}:{name}:{index}+{rest}", type_)

    def _bindings(self, node: Node) -> None:
        """`auto [a, b] = whole;`"""
        out, whole = self.out, node.operands[-1]
        type_ = self.type_of(whole)
        names = [child for child in node.children if child.kind == kinds.OTHER_DECLARATION]
        site = out.syntax.site(node.cursor)
        out.obstacle("copied-object", type_, site, "a structured binding takes it apart")
        elements, record = self.slots(whole), out.types.record(type_)
        fields = record.fields if record else ()
        for index, name in enumerate(names):
            bound, slot = self.type_of(name), (out.variable(name.cursor),)
            if type_[0] == "[":
                parts = elements
            elif len(fields) == len(names):
                parts = (self._slot_of(fields[index], type_),)
            else:
                parts = self.library.slot(bound)
            if bound[0] in "*i":
                out.flow(parts, slot)
                out.flow(slot, parts)

    def initialize(self, slot: str, type_: str, node: Node) -> None:
        out, own = self.out, self.type_of(node)
        is_list = node.kind == kinds.INITIALIZER_LIST
        if type_ == "*" + own and not is_list:
            out.flow(self.passed_as(type_, node), (slot,))
            return
        stored = stored_type(type_) or "?"
        definition = out.types.definition(stored)
        is_plain = (type_[0] == "[" or self._is_c_aggregate(stored)) if is_list else own == stored
        if definition is None or is_plain:
            super().initialize(slot, type_, node)
        else:
            self._construct(stored, node)

    def _is_c_aggregate(self, type_: str) -> bool:
        definition = self.out.types.definition(type_)
        if definition is None or self.out.scopes.is_standard(definition):
            return False
        contents = self.library.contents(self.clang.getCursorType(definition))
        return not contents.constructors and not self.out.types.bases(definition)

    def _construct(self, type_: str, node: Node) -> None:
        """libclang shows a braced list as written, without the constructors that it calls."""
        definition = self.out.types.definition(type_)
        assert definition
        contents = self.library.contents(self.clang.getCursorType(definition))
        pending = [node]
        while pending:
            leaf = pending.pop()
            if leaf.kind == kinds.INITIALIZER_LIST or self._is_designated(leaf):
                pending += leaf.operands
                continue
            values, own = self.values(leaf), self.decayed(leaf)
            for record in (type_, *self.out.types.bases(definition)):
                self._scatter(values, own, record)
            if own[0] == "*" and contents.pointers:
                self.library.keep(values, own)
                self.library.keep(values, "*void" if "*void" in contents.pointers else own)
                self.library.share(behind(values), own[1:] if own[1:2] == "*" else "?")
        self.library.mix(node, contents)
