"""C++ calls, written or not: methods, operators, constructors, `new` and `delete`."""

from abc import ABC

from memshift.facts import Argument, Call, Nodes, Site
from memshift.frontend import kinds, layout_uses
from memshift.frontend.cxx.library_calls import LibraryCall
from memshift.frontend.cxx.lvalues import Lvalues, behind
from memshift.frontend.layout_uses import operator_of, without_conversions
from memshift.frontend.libclang import Cursor, Type
from memshift.frontend.syntax import Node

_IMPLICIT_DEFINITION = (kinds.CONSTRUCTOR, kinds.METHOD)


class Calls(Lvalues, ABC):
    def call(self, node: Node) -> tuple[Nodes, bool]:
        clang, out = self.clang, self.out
        callee, type_ = clang.getCursorReferenced(node.cursor), self.type_of(node)
        if callee.kind not in kinds.CALLABLES:
            return self._indirect(node, type_)
        function = clang.getCursorType(callee)
        result = out.types.of(clang.getResultType(function))
        name, owner, arguments = self._parts(node, callee)
        if name.kind == kinds.MEMBER:
            self.note_namesake(name)
        if name is not node and name.kind == kinds.CALL:  # `f()(x)` refers to `f`
            return self._indirect(node, type_)
        parent = out.scopes.parent(callee)
        if out.scopes.is_standard(callee):
            values = LibraryCall(self, node, callee, owner).lower(arguments)
        elif callee.kind == kinds.CONVERSION and parent and out.scopes.is_lambda(parent):
            self._each([owner] if owner else [])
            values = self._as_function(node, parent)
        elif self._is_memberwise(callee):
            return self._memberwise(node, callee, owner, arguments), False
        elif out.function_name(callee).startswith("__sync_") and arguments:
            values = self._atomic(arguments, type_)
        else:
            passed = self._arguments(function, arguments, not out.scopes.is_ours(callee))
            passed = self._this_argument(node, callee, owner) + passed
            values = self._direct(out.syntax.site(name.cursor), callee, passed, result)
        return values, result == "*" + type_

    def _parts(self, node: Node, callee: Cursor) -> tuple[Node, Node | None, list[Node]]:
        """What names the callee, the object that it is called on, and the arguments."""
        operands = node.operands
        if callee.kind == kinds.CONSTRUCTOR or not operands:
            return node, None, operands
        names = [self._callee_name(operand) for operand in operands]
        # An operator's name stands among its operands, as it does in the text.
        is_operator = self.out.syntax.name(callee).startswith("operator")
        places = (
            index
            for index, name in enumerate(names if is_operator else ())
            if name.kind in (kinds.NAME, kinds.MEMBER)
            and self.clang.getCursorReferenced(name.cursor).declaration == callee.declaration
        )
        place = next(places, 0)
        name, rest = names[place], operands[:place] + operands[place + 1 :]
        if name.kind == kinds.MEMBER:
            return name, next(iter(name.operands), None), rest
        if callee.kind != kinds.FUNCTION and is_operator and self._takes_object(callee) and rest:
            return name, rest[0], rest[1:]
        return name, None, rest

    def _takes_object(self, method: Cursor) -> bool:
        is_call = self.out.syntax.name(method) in ("operator()", "operator[]")
        return is_call or not self.clang.CXXMethod_isStatic(method)

    def _callee_name(self, callee: Node) -> Node:
        name = without_conversions(callee)
        while name.kind == kinds.UNARY and operator_of(self.out, name) in "*&" and name.operands:
            name = without_conversions(name.operands[0])
        return name

    def _this_argument(
        self, node: Node, callee: Cursor, owner: Node | None
    ) -> tuple[Argument, ...]:
        record = self.out.scopes.class_of(callee)
        if record is None:
            self._each([owner] if owner else [])
            return ()
        type_ = "*" + self.out.types.record_name(record)
        if owner is None:
            return (Argument((), type_),)
        is_pointer = self.decayed(owner)[0] == "*"
        return (Argument(self.values(owner) if is_pointer else self.address(owner, type_), type_),)

    def _arguments(
        self, function: Type, nodes: list[Node], is_foreign: bool
    ) -> tuple[Argument, ...]:
        types, found = self.out.types, []
        parameters = types.parameters(function)
        for index, node in enumerate(nodes):
            declared = types.of_parameter(parameters[index]) if index < len(parameters) else ""
            if declared != "*" + self.type_of(node) or declared[1] == "(":
                found.append(self._argument(node))
                continue
            address = self.address(node, declared)
            referent = self.clang.getPointeeType(self.clang.getCanonicalType(parameters[index]))
            read_only = bool(self.clang.isConstQualifiedType(referent))
            if is_foreign and read_only and declared[1] in "*i":
                found.append(Argument(behind(address), declared[1:], self.constant(node)))
            else:
                found.append(Argument(address, declared, None, read_only))
        return tuple(found)

    def _direct(
        self, site: Site, callee: Cursor, arguments: tuple[Argument, ...], type_: str
    ) -> Nodes:
        out, name = self.out, self.out.function_name(callee)
        if not out.evaluated:
            return ()
        if name not in self._signatures:
            self._signatures[name] = out.types.signature(self.clang.getCursorType(callee))
        result, signature = out.temporary(site, type_), self._signatures[name]
        out.facts.append(
            Call(result, name, (), arguments, type_, site, out.function, signature, out.if_null)
        )
        return (result,) if type_[0] in "*i" else ()

    def _indirect(self, node: Node, type_: str) -> tuple[Nodes, bool]:
        out, clang = self.out, self.clang
        if not node.operands:
            return (), False
        callee, *rest = node.operands
        if operator_of(out, callee.bare()) in (".*", "->*"):
            self._each(callee.bare().operands)
            for argument in rest:
                self.library.keep(self.values(argument), self.decayed(argument))
                self.library.mix(node, self.library.contents(clang.getCursorType(argument.cursor)))
            return self.library.supply(node, type_), False
        if self.decayed(callee)[:2] != "*(":
            return self.opaque(node), False
        function = clang.getCanonicalType(clang.getCursorType(callee.cursor))
        function = clang.getPointeeType(function) if function.kind == kinds.POINTER else function
        declared = out.types.of(clang.getResultType(function))
        pointer, arguments = self.values(callee), self._arguments(function, rest, False)
        if not out.evaluated:
            return (), False
        site = out.syntax.site(self._callee_name(callee).cursor)
        result, signature = out.temporary(site, declared), self._signature_behind(callee)
        start = out.syntax.start(node.cursor)
        out.facts.append(
            Call(result, "", pointer, arguments, declared, site, out.function, signature,
                 out.if_null, start)
        )  # fmt: skip
        return (result,) if declared[0] in "*i" else (), declared == "*" + type_

    def _as_function(self, node: Node, closure: Cursor) -> Nodes:
        members = self.out.syntax.children(closure)
        bodies = [m for m in members if self.out.syntax.name(m) == "operator()"]
        if not bodies or bodies[0].kind != kinds.METHOD:
            return self.out.value(node, "opaque", (), self.type_of(node))
        name = self.out.function_name(bodies[0])
        return self.out.value(node, "function", (), self.type_of(node), name)

    def _is_memberwise(self, callee: Cursor) -> bool:
        """A constructor or an assignment that the compiler writes."""
        return callee.kind in _IMPLICIT_DEFINITION and bool(
            self.clang.CXXMethod_isDefaulted(callee)
        )

    def _memberwise(
        self, node: Node, callee: Cursor, owner: Node | None, arguments: list[Node]
    ) -> Nodes:
        out, type_ = self.out, self.type_of(node)
        is_whole = out.evaluated and out.types.has_trailing_array(type_)
        if is_whole and owner and arguments and node.children[0] is owner:
            objects = self._base(owner) + self._base(without_conversions(arguments[0]))
            layout_uses.record_assignment(out, node, type_, objects)
            return ()
        self._each([owner, *arguments] if owner else arguments)
        site = out.syntax.site(node.cursor)
        if arguments and out.evaluated:
            for copied in {self.type_of(argument) for argument in arguments}:
                out.obstacle("copied-object", copied, site, "the whole struct is copied")
        return ()

    def new(self, node: Node) -> Nodes:
        out, type_ = self.out, self.type_of(node)
        site, operands = out.syntax.site(node.cursor), node.operands
        count = self._placement_count(site)
        placement, rest = operands[:count], operands[count:]
        message = "placement `new` builds it" if placement else "`new` allocates it"
        out.obstacle("made-by-new", type_[1:].lstrip("["), site, message)
        if len(placement) == 1 and self.decayed(placement[0])[0] == "*":
            block = out.value(node, "cast", self.values(placement[0]), type_)
        elif type_[:2] == "*{":
            self.library_call(site, "operator new", placement, "void")
            block = out.value(node, "object", (), type_)
        else:
            block = self.library_call(site, "operator new", placement, type_)
        for operand in rest:
            for slot in behind(block) or ("",):
                self.initialize(slot, type_[1:] or "?", operand)
        return block

    def _placement_count(self, site: Site) -> int:
        """libclang does not say which of its children are what."""
        if site.spelled_path not in self.out.tree:
            return 0
        text = self.out.tree[site.spelled_path]
        tokens = text.tokens(site.spelled_offset)
        next((token for token in tokens if token.text == b"new"), None)
        opener = next(tokens, None)
        return len(text.arguments(opener)) if opener and opener.text == b"(" else 0

    def delete(self, node: Node) -> None:
        site = self.out.syntax.site(node.cursor)
        for operand in node.operands:
            type_ = self.decayed(operand)[1:] or "?"
            self.out.obstacle("freed-by-delete", type_, site, "`delete` frees it")
        self.library_call(site, "operator delete", node.operands, "void")

    def library_call(self, site: Site, name: str, nodes: list[Node], type_: str) -> Nodes:
        out, arguments = self.out, tuple(map(self._argument, nodes))
        if not out.evaluated:
            return ()
        result = out.temporary(site, type_)
        out.facts.append(Call(result, name, (), arguments, type_, site, out.function))
        return (result,)
