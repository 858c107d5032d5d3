"""C++ calls: functions, methods, operators, constructors, `new` and `delete`."""

from abc import ABC

from memshift.frontend import kinds, layout_uses, libclang
from memshift.frontend.cxx.library_calls import LibraryCall
from memshift.frontend.cxx.objects import Objects
from memshift.frontend.cxx.references import THROUGH_MEMBER_POINTER
from memshift.frontend.cxx.symbols import of_type
from memshift.frontend.libclang import Cursor
from memshift.frontend.lowering import Place
from memshift.frontend.syntax import Node
from memshift.ir.declarations import Symbol
from memshift.ir.layout_uses import Constructed
from memshift.ir.ops import NOTHING, Call, Value
from memshift.ir.types import (
    UNKNOWN,
    VOID,
    VOID_POINTER,
    Code,
    Integer,
    Pointer,
    Struct,
    Type,
    as_value,
    element_of,
    is_byte,
    pointer_to,
    target_of,
)

NEW, DELETE = Symbol("operator new"), Symbol("operator delete")
_DELETES = Symbol("memshift_deletes")
"""Only marks the place. As one of the runtime's, it does nothing with its argument."""
_LAUNCHES = ("cudaConfigureCall", "__cudaPushCallConfiguration")


class Calls(Objects, ABC):
    borrowers: set[str]

    def result_of(self, call: Node) -> tuple[Value, bool]:
        clang, type_ = self.clang, self.type_of(call)
        callee = clang.getCursorReferenced(call.cursor)
        if callee.kind == kinds.CONSTRUCTOR:
            address = self.temporary(type_, self.site(call))
            self.construct(address, call, callee)
            self.destroy(address, type_, call)
            return address, False
        self._configure_launch(call)
        if callee.kind not in kinds.CALLABLES or not call.operands:
            return self._indirect(call)
        name, owner, arguments = self._parts(call, callee)
        if name.kind == kinds.CALL:  # `f()(x)` refers to `f`
            return self._indirect(call)
        if name.kind == kinds.MEMBER:
            self.note_member_name(name)
        this, parent = self._this_argument(call, callee, owner), self.scopes.parent(callee)
        if self.scopes.is_standard(callee):
            value = LibraryCall(self, call, callee, self.borrowers).lower(this, arguments)
        elif callee.kind == kinds.CONVERSION and self.scopes.is_lambda(parent) and parent:
            value = self.as_function(self.types.struct(parent), self.type_of(call), call)
        elif self.classes.is_memberwise(callee):
            return self._memberwise(call, callee, this, arguments)
        elif self.syntax.name(callee).startswith("__sync_") and arguments:
            value = self.atomic(call, arguments)
        else:
            value = self._direct(name, callee, this, arguments)
        return self._returned(value, clang.getResultType(clang.getCursorType(callee)), call)

    def _configure_launch(self, call: Node) -> None:
        """Evaluates what stands in `<<<...>>>`, which leaves a plain call of the kernel."""
        for second in (each for each in call.operands[1:2] if each.kind == kinds.CALL):
            if self.syntax.name(second.cursor) in _LAUNCHES:
                for argument in second.operands[1:]:
                    self.value(argument)
                call.children.remove(second)

    def _returned(self, value: Value, written: libclang.Type, call: Node) -> tuple[Value, bool]:
        is_reference = self.types.is_reference(written)
        if not is_reference:
            self.destroy(value, self.type_of(call), call)
        return value, is_reference

    def construct(self, address: Value, call: Node, constructor: Cursor) -> None:
        type_, arguments = element_of(self.type_of(call)), call.operands
        if self.scopes.is_standard(constructor):
            LibraryCall(self, call, constructor, self.borrowers).lower(address, arguments)
        elif self._is_inherited(constructor, type_):
            written = [self.clang.getCursorType(each.cursor) for each in arguments]
            for argument in arguments:
                self.hand_over(self.value(argument), argument)
            self.give(address, type_, call)
            self.mix(self.reach.of(*written), call)
        elif not self.classes.is_memberwise(constructor):
            self._direct(call, constructor, address, arguments)
        elif arguments:
            self.unsupported("copied-object", type_, call, "the whole struct is copied")
            self.copy(address, self.value(arguments[0]), type_, call, by_method=True)
        elif class_ := self.classes.of(type_):
            self.construct_parts(class_, address, call)

    def _is_inherited(self, constructor: Cursor, type_: Type) -> bool:
        """By `using Base::Base`, which gives it the base's name."""
        class_ = self.classes.of(type_)
        if class_ is None or not class_.bases or self.classes.is_memberwise(constructor):
            return False
        return self.syntax.name(constructor).partition("<")[0] != class_.type.name

    def _parts(self, call: Node, callee: Cursor) -> tuple[Node, Node | None, list[Node]]:
        """What names the callee, the object that it is called on, and the arguments."""
        operands = call.operands
        names = [self.callee_name(operand) for operand in operands]
        # An operator's name stands among its operands, as it does in the text.
        is_operator = self.syntax.name(callee).startswith("operator")
        first = self.clang.getCanonicalCursor(callee).declaration
        places = (
            index
            for index, name in enumerate(names if is_operator else ())
            if name.kind in (kinds.NAME, kinds.MEMBER) and name.declaration == first
        )
        place = next(places, 0)
        name, rest = names[place], operands[:place] + operands[place + 1 :]
        if name.kind == kinds.MEMBER:
            return name, next(iter(name.operands), None), rest
        if callee.kind != kinds.FUNCTION and is_operator and self._takes_object(callee) and rest:
            return name, rest[0], rest[1:]
        return name, None, rest

    def _takes_object(self, method: Cursor) -> bool:
        is_call = self.syntax.name(method) in ("operator()", "operator[]")
        return is_call or not self.clang.CXXMethod_isStatic(method)

    def _this_argument(self, call: Node, callee: Cursor, owner: Node | None) -> Value:
        value, class_ = self.value(owner) if owner else NOTHING, self.scopes.class_of(callee)
        if class_ is None:
            return NOTHING
        pointer = pointer_to(self.types.of_cursor(class_))
        return self.converted(value if owner else self.this_value(call), pointer, call)

    def _arguments(
        self, function: libclang.Type, nodes: list[Node], callee: Cursor | None = None
    ) -> tuple[list[Value], list[int]]:
        """And which of them point at const."""
        clang, parameters = self.clang, self.types.parameters(function)
        values, read_only = [], []
        for index, node in enumerate(nodes):
            written = clang.getCanonicalType(parameters[index]) if parameters[index:] else None
            if callee and node.kind == kinds.UNEXPOSED and not node.children:
                values.append(self.default_argument(callee, index, node))
            elif written and written.kind in kinds.REFERENCES:
                values.append(self.address(node))
                if clang.isConstQualifiedType(clang.getPointeeType(written)):
                    read_only.append(index)
            else:
                values.append(self.value(node))  # a struct is a temporary already
                if isinstance(self.type_of(node), Pointer) and self.types.points_at_const(node):
                    read_only.append(index)
        return values, read_only

    def default_place(self, function: Cursor, index: int, node: Node) -> Place:
        parameter = self.clang.Cursor_getArgument(function, index)
        type_ = as_value(self.types.of_parameter(self.clang.getCursorType(parameter)))
        symbol = self.symbol(function)
        symbol = symbol._replace(
            scope=f"{symbol.scope}::default", overload=f"{symbol.overload}.{index}"
        )
        return self.global_place(symbol, type_, node)

    def default_argument(self, function: Cursor, index: int, node: Node) -> Value:
        if not self.scopes.is_ours(function) or index >= self.clang.Cursor_getNumArguments(
            function
        ):
            return NOTHING
        return self.read(self.default_place(function, index, node), node)

    def _direct(self, name: Node, callee: Cursor, this: Value, nodes: list[Node]) -> Value:
        out, function = self.out, self.clang.getCursorType(callee)
        arguments, read_only = self._arguments(function, nodes, callee)
        if self.scopes.class_of(callee):
            arguments, read_only = [this, *arguments], [index + 1 for index in read_only]
            read_only = [0] * bool(self.clang.CXXMethod_isConst(callee)) + read_only
        symbol, is_function = self.symbol(callee), callee.kind == kinds.FUNCTION
        if not self.scopes.is_ours(callee):
            arguments += [each for node in nodes for each in self._callbacks_of(node)]
        result = self.types.of(self.clang.getResultType(function))
        value = NOTHING if result is VOID else out.new(as_value(result))
        if symbol.name.removesuffix("[]") == NEW.name and not self.scopes.is_ours(callee):
            return self.storage(NEW.name, result, name)
        signature = self.types.signature(name) if is_function else None
        self.emit(
            Call(value, out.current, symbol, NOTHING, tuple(arguments), self.site(name), signature,
                 tuple(read_only))
        )  # fmt: skip
        if is_function and self.evaluated and self.never_returns(name):
            out.join([])
        return value

    def _callbacks_of(self, argument: Node) -> list[Value]:
        """Another library's template may call a function object that it is given."""
        called = self.classes.call_operators(self.type_of(argument))
        return [self.function_address(each, argument) for each in called]

    def _indirect(self, call: Node) -> tuple[Value, bool]:
        clang, out, type_ = self.clang, self.out, self.type_of(call)
        if not call.operands:
            return NOTHING, False
        callee, *rest = call.operands
        if callee.bare().operator in THROUGH_MEMBER_POINTER:
            return self._through_member_pointer(call, callee.bare(), rest)
        if not isinstance(target_of(as_value(self.type_of(callee))), Code):
            is_destructor = type_ is VOID and not rest and callee.kind == kinds.MEMBER
            if is_destructor and self.type_of(callee.children[0]) is not UNKNOWN:
                self.value(callee.children[0])  # of a scalar, which does nothing
                return NOTHING, False
            return self.opaque(call), False
        function = clang.getCanonicalType(clang.getCursorType(callee.cursor))
        function = clang.getPointeeType(function) if function.kind in kinds.POINTERS else function
        pointer, (arguments, read_only) = self.value(callee), self._arguments(function, rest)
        name, written = self.callee_name(callee), clang.getResultType(function)
        through = self.named(name).name if name.kind in (kinds.NAME, kinds.MEMBER) else ""
        value = NOTHING if type_ is VOID else out.new(as_value(self.types.of(written)))
        self.emit(
            Call(value, out.current, None, pointer, tuple(arguments), self.site(name),
                 self.types.signature(callee), tuple(read_only), self.syntax.start(call.cursor),
                 through)
        )  # fmt: skip
        return self._returned(value, written, call)

    def _through_member_pointer(
        self, call: Node, bound: Node, arguments: list[Node]
    ) -> tuple[Value, bool]:
        clang, (owner, pointer) = self.clang, bound.operands
        self.give_object(owner)
        self.value(pointer)
        method = clang.getPointeeType(clang.getCanonicalType(clang.getCursorType(pointer.cursor)))
        for value, node in zip(self._arguments(method, arguments)[0], arguments, strict=True):
            self.keep(value, node)
            self.look_behind(value, node)
        written = clang.getResultType(method)
        return self.supply_as(written, call), self.types.is_reference(written)

    def _memberwise(
        self, call: Node, callee: Cursor, this: Value, arguments: list[Node]
    ) -> tuple[Value, bool]:
        """An assignment, a comparison or a destructor that the compiler writes."""
        type_, values = target_of(self.out.types[this]) or UNKNOWN, list(map(self.value, arguments))
        if callee.kind == kinds.DESTRUCTOR:
            self.destroy(this, type_, call)
            return NOTHING, False
        if self.syntax.name(callee) != "operator=":
            self.unsupported("copied-object", type_, call, "the whole struct is compared")
            for each in (this, *values):
                self.give(each, type_, call)
            return self.supply(self.type_of(call), call), False
        if len(call.operands) == 3:
            layout_uses.note_assignment(self, call, type_)
        else:
            self.unsupported("copied-object", type_, call, "the whole struct is copied")
        self.copy(this, values[0], type_, call, by_method=True)
        return this, True

    def borrow(self, name: str, values: list[Value], node: Node) -> None:
        if texts := [each for each in values if is_byte(target_of(self.out.types[each]))]:
            self.borrowers.add(name)
            self.emit_call(Symbol(name), texts, VOID, node)

    def new(self, node: Node) -> Value:
        pointer, operands = self.type_of(node), node.operands
        type_, count = target_of(pointer) or UNKNOWN, self._placement_count(node)
        placement, rest = list(map(self.value, operands[:count])), operands[count:]
        message = "placement `new` builds it" if placement else "`new` allocates it"
        is_placed = len(placement) == 1 and isinstance(self.type_of(operands[0]), Pointer)
        if is_placed and isinstance(type_, Struct) and self.types.has_trailing_array(type_):
            is_untyped = self.type_of(operands[0].bare()) is VOID_POINTER
            self.out.layout_uses.append(Constructed(type_, self.site(node), is_untyped))
        else:
            self.unsupported("made-by-new", type_, node, message)
        if is_placed:
            block = self.converted(placement[0], pointer, node)
        elif isinstance(type_, (Struct, Pointer)):
            block = self.temporary(type_, self.site(node))
        else:
            block = self.storage(NEW.name, pointer, node)
        for operand in rest:
            given = self.type_of(operand)
            if isinstance(given, Integer) and not isinstance(type_, Integer):
                self.value(operand)  # an array's length
            else:
                self.initialize(
                    Place(given if element_of(given) is type_ else type_, block), operand
                )
        self.destroy(block, type_, node)
        return block

    def _placement_count(self, node: Node) -> int:
        """libclang does not say which of its children are what."""
        site = self.site(node)
        if site.spelled_path not in self.tree:
            return 0
        text = self.tree[site.spelled_path]
        tokens = text.tokens(site.spelled_offset)
        next((token for token in tokens if token.text == b"new"), None)
        opener = next(tokens, None)
        return len(text.arguments(opener)) if opener and opener.text == b"(" else 0

    def delete(self, node: Node) -> Value:
        for operand in node.operands:
            type_, value = target_of(self.type_of(operand)) or UNKNOWN, self.value(operand)
            self.unsupported("freed-by-delete", type_, node, "`delete` frees it")
            self.destroy(value, type_, node)
            if not isinstance(type_, Pointer) and not self.classes.is_standard(type_):
                self.emit_call(DELETE, [value], VOID, node)
            else:
                self.emit_call(_DELETES, [value], VOID, node)
        return NOTHING

    def own_heap(self, node: Node) -> Place:
        """What the project's own `operator new` returns, and its `operator delete` is given."""
        return self.global_place(of_type("operator new", VOID), VOID_POINTER, node)
