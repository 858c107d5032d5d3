"""A call of the standard library: which arguments it keeps, which it reads, and which it owns."""

from memshift.facts import Argument, Call, Nodes, stored_type
from memshift.frontend import kinds
from memshift.frontend.cxx.library import OWNERS, Contents, is_own_deleter
from memshift.frontend.cxx.lvalues import Lvalues, behind
from memshift.frontend.libclang import Cursor, Type
from memshift.frontend.syntax import Node

_GIVE_BACK = frozenset(
    {
        *("move", "forward", "move_if_noexcept", "as_const", "addressof", "launder"),
        *("assume_aligned", "to_address", "min", "max", "clamp"),
    }
)
_ASSIGN_TO_ARGUMENTS = ("swap", "exchange", "tie", "ref", "compare_exchange", "align", "out_ptr")
_MAKERS = ("make_unique", "make_shared", "allocate_shared")
_OWNER_CALLS = ("std::unique_ptr", "std::shared_ptr")


class LibraryCall:
    def __init__(self, lowering: Lvalues, node: Node, callee: Cursor, owner: Node | None) -> None:
        self._lowering, self._library, self._out = lowering, lowering.library, lowering.out
        self._clang, self._types = lowering.clang, lowering.out.types
        self._node, self._callee, self._object = node, callee, owner
        self._name = self._out.syntax.name(callee)
        self._site = self._out.syntax.site(node.cursor)
        self._type = self._clang.getCursorType(callee)
        self._parameters = self._types.parameters(self._type)
        parent = self._out.scopes.parent(callee)
        self._class = parent if parent and parent.kind in kinds.CLASSES else None
        self._kept = Contents()
        if self._class:
            self._kept = self._library.contents(self._clang.getCursorType(self._class))

    def lower(self, arguments: list[Node]) -> Nodes:
        """A reference comes back as a pointer."""
        result = self._types.of(self._clang.getResultType(self._type))
        pairs = list(zip(self._parameters, arguments, strict=False))
        if self._class is None and self._name in _GIVE_BACK:
            declared = [(self._types.of(parameter), node) for parameter, node in pairs]
            if all(type_ == result for type_, _ in declared):
                return sum((self._lowering.passed_as(*pair) for pair in declared), ())
        if self._name == "bit_cast" and arguments and result[0] in "*i":
            return self._out.value(self._node, "cast", self._lowering.values(arguments[0]), result)
        if self._object:
            self._lowering.values(self._object)
        given = Contents()
        given.add(self._kept)
        for parameter in self._parameters:
            given.add(self._library.contents(parameter))
        if self._class and self._out.syntax.name(self._class) in OWNERS:
            self._adopt(arguments)
        elif self._name.startswith(_MAKERS):
            self._check_made()
        elif self._name.startswith("emplace") and arguments:
            self._check_emplaced(self._lowering.decayed(arguments[-1]))
        read = [self._argument(parameter, node) for parameter, node in pairs]
        read += [self._read(node, self._lowering.values(node)) for node in arguments[len(pairs) :]]
        values = self._result(result, tuple(read), given)
        given.add(self._library.contents(self._clang.getResultType(self._type)))
        self._library.mix(self._node, given)
        return values

    def _read(self, node: Node, values: Nodes) -> Argument:
        type_ = self._lowering.decayed(node)
        read_only = type_[0] == "*" and self._types.points_at_const(node.cursor)
        return Argument(values, type_, self._lowering.constant(node), read_only)

    def _argument(self, parameter: Type, node: Node) -> Argument:
        """Its nodes, if the library may read through it. Iterators are always passed by value."""
        lowering, library, type_ = self._lowering, self._library, self._lowering.decayed(node)
        written = lowering.type_of(node)
        by_reference = self._clang.getCanonicalType(parameter).kind in kinds.REFERENCES
        if by_reference and self._name.startswith(_ASSIGN_TO_ARGUMENTS) and written[0] in "*i":
            library.share(lowering.slots(node), type_)
            return Argument((), type_)
        values = lowering.values(node)
        if written[0] == "{":
            message = f"`std::{self._name}` is given the whole struct, and may copy it"
            self._out.obstacle("copied-object", written, self._site, message)
        elif type_[:2] == "*(":
            library.calls_through(node, values)
        elif type_[:2] == "**":
            library.share(behind(values), type_[1:])
        is_kept = (by_reference and written[0] != "[") or type_ in self._kept.pointers
        if is_kept:
            library.keep(values, type_)
        is_printed = self._name == "operator<<" and type_ == "*void"
        # A string can be made from bytes that came by reference, as in `emplace_back`.
        is_read = type_ == "*i1" or not (is_kept or is_printed or type_[:2] == "*(")
        return self._read(node, values if is_read else ())

    def _result(self, type_: str, arguments: tuple[Argument, ...], given: Contents) -> Nodes:
        out = self._out
        kind = self._clang.getCanonicalType(self._clang.getResultType(self._type)).kind
        values = self._library.supply(self._node, type_)
        was_kept = type_ in given.pointers and type_[:2] in ("*{", "*v", "*(")
        is_slot = type_[0] == "*" and bool(self._library.slot(type_[1:]))
        is_own = type_[0] == "*" and type_[:2] != "*{" and not was_kept
        is_own &= not (is_slot and kind in kinds.REFERENCES)
        inside = tuple(n for a in arguments if a.type == type_ and type_[0] == "*" for n in a.nodes)
        if inside:
            values += out.value(self._node, "shift", inside, type_, "+")
        if out.evaluated and (is_own or any(a.nodes and a.type[0] == "*" for a in arguments)):
            name = out.function_name(self._callee)
            self._library.borrowers.add(name)
            result = self._emit(name, arguments, type_ if is_own else "void")
            values += (result,) if is_own else ()
        return values

    def _emit(self, name: str, arguments: tuple[Argument, ...], type_: str) -> str:
        out = self._out
        result = out.temporary(self._site, type_)
        out.facts.append(Call(result, name, (), arguments, type_, self._site, out.function))
        return result

    def _check_made(self) -> None:
        for made in list(self._types.arguments(self._callee))[:1]:
            message = f"`std::{self._name}` allocates it"
            self._out.obstacle(
                "smart-pointer", stored_type(self._types.of(made)), self._site, message
            )

    def _check_emplaced(self, type_: str) -> None:
        if type_ in self._kept.shared:
            message = "`std::shared_ptr` owns a header, with no deleter of the project's own"
            self._out.obstacle("smart-pointer", type_[1:], self._site, message)

    def _adopt(self, arguments: list[Node]) -> None:
        """A smart pointer may take a header only if the project's own code will free it."""
        assert self._class
        type_ = self._lowering.decayed(arguments[0]) if arguments else "?"
        if type_[0] != "*":
            return
        is_unique = self._out.syntax.name(self._class) == "unique_ptr"
        if is_unique:
            deleters = list(self._types.arguments(self._class))[1:2]
        else:
            deleters = [self._clang.getCursorType(node.cursor) for node in arguments[1:2]]
        values = self._lowering.values(arguments[0])
        self._library.keep(values, type_)
        if values and not any(is_own_deleter(self._out, each) for each in deleters):
            name = _OWNER_CALLS[not is_unique]
            message = f"`{name}` owns a header, with no deleter of the project's own"
            if not is_unique:  # whose type says as much
                self._out.obstacle("smart-pointer", type_[1:], self._site, message)
            if not any(self._types.of(each).lstrip("*")[0] == "(" for each in deleters):
                self._emit(name, (Argument(values, type_),), "void")
