"""What a call of a library's function does with pointers, as its rule says."""

from collections.abc import Callable

from memshift.flow.graph import Exit, Graph, Invocation, Operand
from memshift.flow.outside import Outside
from memshift.flow.puns import Puns
from memshift.flow.roles import LIBRARY_BYTE_OPERATIONS
from memshift.flow.solver import Node
from memshift.flow.tokens import Mark
from memshift.ir.types import (
    VOID,
    VOID_POINTER,
    Code,
    Pointer,
    Struct,
    Type,
    is_byte,
    is_untyped,
    target_of,
)
from memshift.project.function_rules import FunctionRule

CallBack = Callable[[Invocation, Node, tuple[Operand, ...], Operand], None]
_RUNTIME = FunctionRule(ignores=tuple(range(8)))


def rule_of(graph: Graph, invocation: Invocation) -> FunctionRule | None:
    """None for a function that is not known."""
    rules, name = graph.program.rules, graph.program.library_name(invocation.callee)
    rule = rules.get(name)
    if rule is None:
        return _RUNTIME if name.startswith("memshift_") else None
    if name in rules.named or rule.calls:
        return rule
    # A glob cannot know what becomes of the arguments that go with a callback.
    has_callback = any(isinstance(target_of(each.type), Code) for each in invocation.arguments)
    return None if has_callback else rule


def is_touched(rule: FunctionRule, index: int) -> bool:
    """Whether the bytes behind an argument are read or written."""
    is_kept = any(keep.argument == index for keep in rule.keeps)
    return not (is_kept or index in rule.ignores or (index in rule.frees and not rule.length))


class Libraries:
    def __init__(self, graph: Graph, puns: Puns, outside: Outside, call_back: CallBack) -> None:
        self._graph, self._puns, self._outside, self._call_back = graph, puns, outside, call_back
        self._slots: dict[str | Type, Node] = {}

    def _slot(self, name: str | Type) -> Operand:
        if name not in self._slots:
            self._slots[name] = self._graph.solver.new()
        return Operand(self._slots[name], VOID_POINTER)

    def link_unknown(self, invocation: Invocation, name: str, is_callback: bool = False) -> None:
        frame, call = invocation.frame, invocation.call
        cause = Exit(
            invocation.result,
            "callback" if is_callback else "argument",
            name,
            call.site,
            frame,
            call,
        )
        for argument in invocation.arguments:
            self._outside.leave(cause._replace(value=argument))
        self._outside.enter(invocation.result, cause)

    def link(self, invocation: Invocation, rule: FunctionRule) -> None:
        graph, site, result = self._graph, invocation.call.site, invocation.result
        given = dict(enumerate(invocation.arguments))
        name = graph.program.library_name(invocation.callee)

        def behind(index: int | None) -> Operand | None:
            pointer = given.get(-1 if index is None else index)
            stored = target_of(pointer.type) if pointer else None
            if pointer is None or stored is None:
                return None
            stored = stored if graph.layouts.can_hold_address(stored) else VOID_POINTER
            return Operand(graph.memory.cell(pointer.node, None, stored), stored)

        def assign(source: Operand | None, target: Operand | None) -> None:
            if source and target:
                graph.assign(source, target, site)

        def point_into(source: Operand | None, target: Operand | None) -> None:
            if source and target:
                inner = Operand(graph.solver.new(), source.type)
                graph.memory.unify(source.node, inner.node)
                # A copy returns its end, which its length lets be the end of the fixed part.
                past = graph.transfers.shift(None, 1, None, False)
                graph.flow(source.node, inner.node, past if rule.copies else graph.transfers.within)
                assign(inner, target)

        if rule is _RUNTIME:
            for argument in (each for each in given.values() if each.type is VOID_POINTER):
                assign(argument, result)
            return
        assign(given.get(-1 if rule.returns is None else rule.returns), result)
        assign(behind(rule.returns_through), result)
        point_into(given.get(-1 if rule.returns_into is None else rule.returns_into), result)
        if rule.points:
            point_into(given.get(rule.points[1]), behind(rule.points[0]))
        if rule.copies and max(rule.copies) in given and rule.copies[0] != rule.copies[1]:
            self._copy(invocation, *rule.copies)
        for keep in rule.keeps:
            assign(given.get(keep.argument), self._slot(keep.slot))
        for give in rule.gives:
            assign(self._slot(give.slot), result if give.through is None else behind(give.through))
        for callback in (each for each in rule.calls if each.argument in given):
            nothing = Operand(graph.solver.new(), VOID)
            passed = tuple(
                given.get(each, nothing)
                if isinstance(each, int)
                else self._slot(each)
                if each
                else nothing
                for each in callback.passes
            )
            returned = self._slot(callback.result) if callback.result else nothing
            self._call_back(invocation, given[callback.argument].node, passed, returned)
        freed = Exit(result, "freed", name, site, invocation.frame, invocation.call)
        graph.exits += [freed._replace(value=given[i]) for i in rule.frees if i in given]
        for cell in filter(None, map(behind, rule.frees_through)):
            graph.exits.append(freed._replace(value=cell, through="*"))
            graph.seed(cell.node, Mark.UNTRACKED)
        for argument in (given[index] for index in rule.frees_members if index in given):
            graph.memory.unify(argument.node, graph.memory.wild)
            self._outside.expose(target_of(argument.type) or VOID, freed)
        for argument in (given[index] for index in rule.follows if index in given):
            self._outside.leave(freed._replace(value=argument, way="lent"))
        if rule.follows and isinstance(result.type, Pointer):
            self._outside.enter(result, freed._replace(way="lent"))
        self._link_unsaid(invocation, rule, name)

    def _copy(self, invocation: Invocation, to: int, source: int) -> None:
        graph, call, body = self._graph, invocation.call, invocation.frame.body
        sides = invocation.arguments[to], invocation.arguments[source]
        graph.memory.unify(sides[0].node, sides[1].node)
        types = [target_of(side.type) for side in sides]
        if invocation.is_written:
            types = [target_of(body.types[body.plain(call.arguments[i])]) for i in (to, source)]
        if types[0] and types[1] and not any(map(is_untyped, types)):
            self._puns.copy_between(sides[0].node, types[0], types[1], call.site)
            return
        for side in sides:
            self._puns.watch_copy(side.node, call.site)

    def _link_unsaid(self, invocation: Invocation, rule: FunctionRule, name: str) -> None:
        """What any described function may do, by the types of its arguments and result."""
        graph, result, call = self._graph, invocation.result, invocation.call
        is_modelled = bool(rule.copies or rule.calls or rule.keeps or rule.gives or rule.points)
        for index, (node, type_) in enumerate(invocation.arguments):
            target = target_of(type_)
            if index in rule.follows:
                continue
            if target is None:
                if "printf" in name and graph.layouts.can_hold_address(type_):
                    graph.flow(node, graph.out_of_sight)
                continue
            writes = not (invocation.is_written and index in call.read_only)
            if isinstance(target, Code) and not rule.calls:
                cause = Exit(
                    Operand(node, type_), "callback", name, call.site, invocation.frame, call
                )
                self._outside.leave(cause)
            elif isinstance(target, Struct) and target.path not in graph.program.paths:
                graph.memory.unify(node, self._slot(target).node)
            elif is_modelled or name in LIBRARY_BYTE_OPERATIONS or rule.returns is not None:
                continue
            elif "printf" in name or not is_touched(rule, index):
                if not is_byte(target):
                    graph.flow(node, graph.out_of_sight)
                if "printf" not in name and target is VOID:
                    self._puns.watch_bytes(node, reads=False, writes=writes)
            elif isinstance(target, Pointer) and writes:
                cell = graph.memory.cell(node, None, target)
                graph.seed(cell, Mark.UNTRACKED)
                graph.memory.unify(cell, graph.memory.wild)
                if target is VOID_POINTER:
                    graph.seed(cell, Mark.OUTSIDE)
                elif target.target in graph.splits and not name.startswith("std::"):
                    # It may make one, as `cudaMalloc` does. An algorithm only moves what it gets.
                    made = Operand(graph.solver.new(), VOID_POINTER)
                    graph.seed(made.node, Mark.BUFFER)
                    graph.assign(made, Operand(cell, target), call.site)
            elif is_untyped(target) or rule.vectors:
                self._puns.watch_bytes(node, reads=True, writes=writes)
        target = target_of(result.type)
        is_given = (rule.returns, rule.returns_into, rule.returns_through) != (None,) * 3
        if target is None or is_given or any(give.through is None for give in rule.gives):
            return
        graph.seed(result.node, Mark.UNTRACKED)
        if isinstance(target, Struct):
            graph.memory.unify(result.node, self._slot(target).node)
        elif target is VOID:
            graph.seed(result.node, Mark.BUFFER)
        if target is VOID or isinstance(target, Code):
            graph.seed(result.node, Mark.OUTSIDE)
