"""The border between the project and code that memshift cannot see."""

from collections.abc import Callable, Hashable, Iterable

from memshift.flow.graph import Exit, Graph, Operand
from memshift.flow.layouts import Leaf
from memshift.flow.program import Program
from memshift.flow.solver import Node
from memshift.flow.tokens import Mark, Target, Typed
from memshift.ir.declarations import Symbol
from memshift.ir.types import Code, Floating, Pointer, Struct, Type, is_byte, is_untyped, target_of


class Outside:
    """What leaves as one type may come back as that type, or as anything at a free."""

    def __init__(self, graph: Graph, hand_out: Callable[[Symbol, bool], None]) -> None:
        self._graph, self._hand_out = graph, hand_out
        self._held: dict[Type, Node] = {}
        self._exposed: set[tuple[Type, str]] = set()
        self._returning: dict[Type, Node] = {}
        self._shared: list[tuple[Node, Type, Exit, tuple[Leaf, ...]]] = []

    def _holder(self, type_: Type) -> Node:
        if type_ not in self._held:
            graph = self._graph
            node = self._held[type_] = graph.solver.new()
            graph.memory.unify(node, graph.memory.wild)
            graph.flow(node, graph.out_of_sight)
        return self._held[type_]

    def _untyped_way_back(self, type_: Type) -> Node:
        if type_ not in self._returning:
            node = self._returning[type_] = self._graph.solver.new()
            self._graph.solver.flow(self._holder(type_), node, self._without_plain_blocks)
        return self._returning[type_]

    def _without_plain_blocks(self, bits: int) -> int:
        """Or else each buffer that is lent once would arrive at every `void *` from outside.

        Such a block is out of sight, and comes back as `Mark.UNTRACKED`.
        """
        tokens = self._graph.tokens
        return self._graph.transfers.weak(bits) & ~(tokens.heap ^ tokens.claimed)

    def settle(self) -> None:
        """A block may turn out to be an object after it has left."""
        solver = self._graph.solver
        for type_, node in self._returning.items():
            solver.seed(node, self._without_plain_blocks(solver[self._held[type_]]))

    def leave(self, exit_: Exit) -> None:
        graph, (node, type_) = self._graph, exit_.value
        if not graph.layouts.can_hold_address(type_):
            return
        if isinstance(type_, Floating):
            graph.flow(node, graph.out_of_sight)  # a box, which only its maker can open
            return
        graph.exits.append(exit_)
        graph.copy(node, self._holder(type_), type_)
        target = target_of(type_)
        if target is not None and not is_untyped(target) and not isinstance(target, Code):
            self.expose(target, exit_)
        elif target is not None:
            graph.solver.watch(node, lambda bits: self._left_untyped(exit_, bits))

    def _left_untyped(self, exit_: Exit, bits: int) -> None:
        for token in self._graph.tokens.among(bits, Target, Typed):
            if isinstance(token, Target):
                self._hand_out(token.symbol, exit_.way == "result")
            elif isinstance(token, Typed) and (
                exit_.way == "lent" or self._is_known(token.type, None)
            ):
                self.expose(token.type, exit_)

    def enter(self, value: Operand, cause: Exit) -> None:
        """`cause` says how outside code comes to supply it."""
        graph, (node, type_) = self._graph, value
        if not graph.layouts.can_hold_address(type_):
            return
        target = target_of(type_)
        graph.seed(node, Mark.UNTRACKED)
        if target is None:
            return
        graph.memory.unify(node, graph.memory.wild)
        is_vague = is_untyped(target)
        graph.flow(self._untyped_way_back(type_) if is_vague else self._holder(type_), node)
        if is_byte(target):
            graph.seed(node, Mark.BUFFER)
        elif (
            is_vague
            or not isinstance(target, (Struct, Pointer))
            # Code that does not know a base's layout can only hand back what it was given.
            or (graph.transfers.is_partial(target) and self._is_known(target, cause))
        ):
            graph.seed(node, Mark.OUTSIDE)
        if not is_vague and not isinstance(target, Code):
            self.expose(target, cause)

    def _is_known(self, type_: Type, cause: Exit | None) -> bool:
        """Whether outside code knows its layout. A function that is given the type does."""
        program = self._graph.program
        if not isinstance(type_, Struct):
            return True
        if cause is not None and cause.way == "lent" and cause.through is None:
            return True
        is_told = cause is not None and cause.way in ("argument", "freed")
        is_told = is_told and program.is_header(type_.path) and not is_undeclared(program, cause)
        return bool(type_.path) and (is_told or program.is_public(type_.path))

    def expose(self, type_: Type, cause: Exit) -> None:
        """Outside code can read and write the pointers in an object of this type."""
        graph = self._graph
        if (type_, cause.way) in self._exposed or not self._is_known(type_, cause):
            return
        self._exposed.add((type_, cause.way))
        self.share(graph.memory.wild, type_, cause)

    def share(self, address: Node, type_: Type, cause: Exit) -> None:
        leaves = self._graph.layouts.leaves(type_)
        self._shared.append((address, type_, cause, leaves))
        self._share_leaves(address, cause, leaves)

    def lay_out_anew(self) -> None:
        shared, self._shared = self._shared, []
        for address, type_, cause, before in shared:
            known, leaves = set(map(_cell_key, before)), self._graph.layouts.leaves(type_)
            self._shared.append((address, type_, cause, leaves))
            self._share_leaves(address, cause, [e for e in leaves if _cell_key(e) not in known])

    def _share_leaves(self, address: Node, cause: Exit, leaves: Iterable[Leaf]) -> None:
        graph = self._graph
        for leaf in leaves:
            if graph.layouts.can_hold_address(leaf.type):
                cell = Operand(graph.memory.cell_of(address, leaf), leaf.type)
                inner = cause._replace(value=cell, through=leaf.path[-1] if leaf.path else "*")
                self.leave(inner)
                self.enter(cell, inner)


def _cell_key(leaf: Leaf) -> Hashable:
    """The same wherever a configuration puts it."""
    return leaf.type, *((field.owner, field.name) for field in leaf.path)


def is_undeclared(program: Program, exit_: Exit | None) -> bool:
    """Whether it calls a function of a missing header, which cannot name the project's structs."""
    if exit_ is None or exit_.frame is None or exit_.call is None or exit_.call.callee is None:
        return False
    body, call, value = exit_.frame.body, exit_.call, exit_.value.node - exit_.frame.base
    if call.callee in program.prototypes:
        return False
    # C lets such a call pass. If its caller has only a handle, the callee is taken to have no more.
    is_implicit = call.signature is not None and not call.signature.parameters
    is_handle = value in call.arguments and body.function.types[value] is not body.types[value]
    return bool(body.function.problem) or (is_implicit and is_handle)
