"""Joins each call to its callees, and solves for where every pointer goes."""

import sys
from collections import Counter, defaultdict
from collections.abc import Mapping, Set
from functools import partial

from memshift.core import limits
from memshift.flow.allocations import allocation_at, measure_anew, watch_claims
from memshift.flow.bodies import Body
from memshift.flow.graph import Exit, Frame, Graph, Invocation, Operand
from memshift.flow.libraries import Libraries, rule_of
from memshift.flow.linked_prefixes import LinkedPrefixes
from memshift.flow.operations import Operations
from memshift.flow.outside import Outside
from memshift.flow.premises import has_new_layouts, still_hold
from memshift.flow.program import LARGE, Program
from memshift.flow.puns import Puns
from memshift.flow.roles import Allocator
from memshift.flow.rooms import claim_room
from memshift.flow.solver import Node
from memshift.flow.summaries import Summaries
from memshift.flow.tenants import find_tenants
from memshift.flow.tokens import Allocation, Mark, Target
from memshift.flow.varargs import Varargs
from memshift.ir.declarations import Symbol
from memshift.ir.ops import Call, Store
from memshift.ir.types import VOID, VOID_POINTER, Pointer, Struct, Type, as_value, target_of

_DEEPEST_COPY = 12
_MOST_COPIED = 6_000
"""Operations, in all the copies of one function. Fewer in a large program, or they outgrow it."""
_INDIRECT_CALL = 150
"""What a call through a pointer adds to that, since each copy is linked to each target."""
_Entry = tuple[Invocation, bool, Allocation | None]


def solve(program: Program, split_types: Mapping[Struct, Set[str]] = {}) -> Graph:
    return Linker(program, split_types, reads_prefixes=True).graph


class Linker:
    def __init__(
        self, program: Program, split_types: Mapping[Struct, Set[str]], reads_prefixes: bool
    ) -> None:
        """`split_types` are the structs whose fixed part and array are to be followed apart.

        Each comes with the members that the user vouches for.
        """
        sys.setrecursionlimit(max(sys.getrecursionlimit(), limits.NESTING))
        self._reads_prefixes = reads_prefixes and bool(split_types)
        graph = self.graph = Graph(program, split_types, self._reads_prefixes)
        for type_, members in split_types.items():
            graph.splits[type_].vouched = members
        for owner, tenants in find_tenants(program, graph.splits).items():
            graph.splits[owner].tenants = tenants
        self._puns = Puns(graph)
        self._outside = Outside(graph, self._hand_out)
        self._varargs, self._prefixes = Varargs(graph), LinkedPrefixes(graph)
        self._operations = Operations(graph, self._puns, self._outside, self._varargs)
        self._libraries = Libraries(graph, self._puns, self._outside, self._call_back)
        self._shared: dict[Body, Frame] = {}
        self._copied: Counter[Body] = Counter()
        self._most_copied = _MOST_COPIED * LARGE // max(program.size, LARGE)
        self._handed_out: dict[Symbol, list[bool]] = defaultdict(list)
        """For each function that outside code can call: by its name, by its address, or both."""
        self._entries: dict[Symbol, list[_Entry]] = defaultdict(list)
        """The calls of each function, for another definition of it that is read later."""
        self._linked = self._watched = 0
        self._add(program.bodies)

    @property
    def _program(self) -> Program:
        return self.graph.program

    @property
    def _summaries(self) -> Summaries:
        return self.graph.summaries

    def extend(self, program: Program) -> bool:
        """Takes in the bodies that a program has gained, unless it has to be solved anew."""
        summaries = Summaries(program, self._reads_prefixes)
        if not still_hold(self.graph, summaries):
            return False
        tenants, splits = find_tenants(program, self.graph.splits), self.graph.splits
        has_moved_in = any(each != splits[owner].tenants for owner, each in tenants.items())
        is_laid_out_anew = has_moved_in or has_new_layouts(self.graph, program)
        earlier, is_partial = self._program, self.graph.transfers.is_partial
        whole_types = [
            each for each in earlier.records if is_laid_out_anew and not is_partial(each)
        ]
        self.graph.move_to(summaries)
        if is_laid_out_anew:
            self._lay_out_anew(tenants)
            if any(map(is_partial, whole_types)):
                return False
        self._link_declared(earlier)
        self._link_fallbacks(earlier)
        if not measure_anew(self.graph):
            return False
        bodies = [body for body in program.bodies if body not in self.graph.frames_of]
        for body in bodies:
            if symbol := body.function.symbol:
                for is_exported in self._handed_out[symbol]:
                    self._open(body, is_exported)
                for invocation, is_copied, allocation in self._entries[symbol]:
                    self._enter(invocation, body, is_copied, allocation)
        self._add(bodies)
        return True

    def _link_declared(self, earlier: Program) -> None:
        """An unknown function that has gained a prototype may know the structs that it is given."""
        for invocation in self.graph.invocations:
            callee = invocation.callee
            if callee and callee in self._program.prototypes and callee not in earlier.prototypes:
                has_role = self._summaries.has_role(callee)
                if not (has_role or earlier.rule_for(callee) or callee in earlier.functions):
                    self._libraries.link_unknown(invocation, callee.name)

    def _link_fallbacks(self, earlier: Program) -> None:
        """Those that have only now turned out to be a library's function and the project's too."""
        program, invocations = self._program, self.graph.invocations
        for index, each in enumerate(invocations):
            if each.callee and each.callee not in earlier.functions:
                twin = program.library_twin(each.callee)
                invocations[index] = each._replace(callee=twin) if twin else each
        for symbol in earlier.functions:
            if (twin := program.library_twin(symbol)) and not earlier.library_twin(symbol):
                for invocation, _, allocation in self._entries[symbol]:
                    if not (allocation or self._summaries.deallocators(symbol)):
                        self._invoke(invocation._replace(callee=twin))

    def _lay_out_anew(self, tenants: Mapping[Type, Set[Type]]) -> None:
        """What the old layouts let flow stays, which can only add blockers."""
        graph = self.graph
        for owner, each in tenants.items():
            graph.splits[owner].tenants = each
        graph.layouts.forget()
        for split in graph.splits.values():
            split.lay_out()
        graph.solver.transfer_again(graph.transfers.forget_layouts())
        self._puns.lay_out_anew()
        self._outside.lay_out_anew()

    def _add(self, bodies: list[Body]) -> None:
        program, new = self._program, set(bodies)
        for body in program.bodies:  # a header that is read later may export an earlier one
            symbol = body.function.symbol
            if symbol and program.is_exported(symbol):
                self._hand_out(symbol, is_exported=True)
            elif body in new and not (symbol and self._is_copied(symbol)):
                self._shared_frame(body)
        self._settle()
        # A function that nothing calls still has to be right.
        for is_called in (False, True):
            for body in bodies:
                is_framed = body in self.graph.frames_of
                if not is_framed and is_called == (body.function.symbol in program.calls_to):
                    self._shared_frame(body)
                    self._link_frames()
        self._settle()

    def _link_frames(self) -> None:
        frames = self.graph.frames
        while self._linked < len(frames):
            self._linked += 1
            frame = frames[self._linked - 1]
            for call in self._operations.link(frame):
                self._link_call(frame, call)

    def _settle(self) -> None:
        graph, has_news = self.graph, True
        while has_news:
            self._link_frames()
            self._puns.settle()
            self._outside.settle()
            self._prefixes.settle()
            for view in graph.views[self._watched :]:
                self._puns.watch_view(view)
                watch_claims(graph, view)
            self._watched = len(graph.views)
            has_news = graph.solver.step()

    def _is_copied(self, function: Symbol) -> bool:
        role, frees = self._summaries.allocator(function), self._summaries.deallocators(function)
        if role:
            return not role.declared
        if frees:
            return not frees[0].declared
        return self.graph.containers.is_copied(function)

    def _shared_frame(self, body: Body) -> Frame:
        if body not in self._shared:
            frame = self._shared[body] = self.graph.add_frame(body)
            role = self._summaries.allocator(body.function.symbol) if body.function.symbol else None
            if role and role.declared:
                self.graph.barriers.update(frame.base + value for value in _block_values(body))
        return self._shared[body]

    def _hand_out(self, function: Symbol, is_exported: bool) -> None:
        if is_exported not in self._handed_out[function]:
            self._handed_out[function].append(is_exported)
            for body in self._program.functions.get(function, ()):
                self._open(body, is_exported)

    def _open(self, body: Body, is_exported: bool) -> None:
        """To calls from outside."""
        frame, function = self._shared_frame(body), body.function
        frame.callers.append(None)
        result = Operand(frame.result, as_value(self._program.resolve(function.result)))
        exit_ = Exit(result, "callback", function.name, function.site, frame)
        exit_ = exit_._replace(way="result") if is_exported else exit_
        for value in function.parameters:
            self._outside.enter(self.graph.operand(frame, value), exit_)
        self._outside.leave(exit_)

    def _link_call(self, frame: Frame, call: Call) -> None:
        graph = self.graph
        arguments = tuple([graph.operand(frame, value) for value in call.arguments])
        invocation = Invocation(
            frame, call, call.callee, arguments, graph.operand(frame, call.value)
        )
        if call.callee:
            self._invoke(invocation)
            return
        role = self._summaries.allocator_at(frame.body, call)
        frees = (self._summaries.deallocator_at(call, i) for i in range(len(arguments)))
        if (role and role.declared and call.pointer_name) or any(frees):
            graph.invocations.append(invocation)
            if role:
                self._allocate(invocation, role)
        else:
            graph.solver.watch(frame.base + call.pointer, partial(self._reaches, invocation))

    def _call_back(
        self, given: Invocation, pointer: Node, arguments: tuple[Operand, ...], result: Operand
    ) -> None:
        invocation = Invocation(given.frame, given.call, None, arguments, result, is_written=False)
        self.graph.solver.watch(pointer, partial(self._reaches, invocation))

    def _reaches(self, invocation: Invocation, bits: int) -> None:
        tokens = self.graph.tokens
        if bits & tokens[Mark.OUTSIDE]:
            name = invocation.call.pointer_name
            self._libraries.link_unknown(invocation, name, is_callback=True)
        for token in reversed(tokens.among(bits, Target)):
            assert isinstance(token, Target)
            bodies = self._program.functions.get(token.symbol, ())
            fits = all(
                len(each.function.parameters) <= len(invocation.arguments) for each in bodies
            )
            if fits or not invocation.is_written:  # a rule lists only the arguments that matter
                self._invoke(invocation._replace(callee=token.symbol, address=token.site))

    def _invoke(self, invocation: Invocation) -> None:
        graph, callee, call = self.graph, invocation.callee, invocation.call
        assert callee
        bodies, role = self._program.functions.get(callee, ()), self._summaries.allocator(callee)
        role = role if role and invocation.is_written and role.takes(call) else None
        frees = self._summaries.deallocators(callee)
        is_filler = bool(bodies) and self._summaries.byte_operation(call) is not None
        if role or frees or is_filler or not bodies:
            graph.invocations.append(invocation)
        allocation = self._allocate(invocation, role) if role else None
        is_copied = bool(bodies) and self._is_copied(callee) and bool(call.callee or role or frees)
        self._entries[callee].append((invocation, is_copied or is_filler, allocation))
        for body in bodies:
            self._enter(invocation, body, is_copied or is_filler, allocation)
        if not (role or frees or is_filler) and (twin := self._program.library_twin(callee)):
            self._invoke(invocation._replace(callee=twin))
        if bodies or (role and role.size) or frees:
            return
        if invocation.is_written and claim_room(graph, invocation.frame, call):
            return
        if rule := rule_of(graph, invocation):
            self._libraries.link(
                invocation._replace(result=Operand(0, VOID)) if role else invocation, rule
            )
        elif not role:
            name = callee.overload if callee.is_method else callee.name
            self._libraries.link_unknown(invocation, name)

    def _allocate(self, invocation: Invocation, role: Allocator) -> Allocation:
        graph, frame, call = self.graph, invocation.frame, invocation.call
        allocation = frame.allocation
        if allocation is None or call not in allocation.role.inner:
            guessed = None if call.callee else self._summaries.allocator_at(frame.body, call)
            allocation = allocation_at(graph, frame.body, call, guessed or role)
        if invocation.callee in self._program.functions and not role.declared:
            return allocation
        block = Operand(graph.solver.new(), VOID_POINTER)
        graph.flow(allocation.node, block.node)
        if role.resizes is not None:
            old = invocation.arguments[role.resizes]
            graph.assign(old, block, call.site)
        target = invocation.result
        if role.stores is not None:
            pointer = invocation.arguments[role.stores]
            stored = (
                target_of(pointer.type) if isinstance(target_of(pointer.type), Pointer) else None
            )
            target = Operand(
                graph.memory.cell(pointer.node, None, stored or VOID_POINTER),
                stored or VOID_POINTER,
            )
        graph.assign(block, target, call.site)
        return allocation

    def _may_copy(self, caller: Frame, body: Body) -> bool:
        """A wrapper needs a copy. Any other function gains by one, until they get too many."""
        depth, symbol = len(list(caller.ancestry())), body.function.symbol
        if depth >= _DEEPEST_COPY or _is_within(caller, body):
            return False
        if symbol and self._summaries.has_role(symbol):
            return True
        is_indirect = any(not call.callee for call in body.calls)
        self._copied[body] += len(body.function.ops) + is_indirect * _INDIRECT_CALL
        return self._copied[body] <= self._most_copied or caller.allocation is not None

    def _enter(
        self, invocation: Invocation, body: Body, is_copied: bool, allocation: Allocation | None
    ) -> None:
        graph, caller, call = self.graph, invocation.frame, invocation.call
        if not self._program.can_call(caller.body, body):
            return
        if is_copied and self._may_copy(caller, body):
            frame = self.graph.add_frame(body)
            frame.parent, frame.allocation = (caller, call), allocation
        else:
            frame = self._shared_frame(body)
        frame.callers.append((caller, call) if invocation.is_written else None)
        if invocation.is_written:
            caller.callees.setdefault(call, []).append(frame)
        assert invocation.callee
        role, parameters = self._summaries.allocator(invocation.callee), body.function.parameters
        vouched = {
            each.argument
            for each in self._summaries.deallocators(invocation.callee)
            if each.declared
        }
        is_declared = role is not None and role.declared
        vouched |= {role.resizes} if role and is_declared and role.resizes is not None else set()
        constants = caller.body.function.constants
        for index, argument in enumerate(invocation.arguments):
            if argument.node == caller.base or argument.node - caller.base in constants:
                continue
            if index >= len(parameters):
                self._varargs.give(body, argument)
            elif index in vouched:
                graph.flow(
                    argument.node, frame.base + parameters[index], graph.transfers.blocks_only
                )
            else:
                graph.assign(argument, graph.operand(frame, parameters[index]), call.site)
        result = Operand(frame.result, as_value(self._program.resolve(body.function.result)))
        if not (is_declared and allocation):
            graph.assign(result, invocation.result, call.site)
            return
        graph.flow(result.node, invocation.result.node, graph.transfers.blocks_only)
        if graph.splits:
            self._prefixes.note(body, allocation)
        # It may keep its blocks in a list, from which a collector frees them.
        if _keeps_blocks(body):
            for value in _block_values(body):
                graph.solver.flow(allocation.node, frame.base + value, graph.transfers.weak)
            graph.memory.unify(result.node, invocation.result.node)


def _keeps_blocks(body: Body) -> bool:
    values = _block_values(body)
    users = (op for value in values for op in body.users.get(value, ()))
    return any(
        isinstance(op, Call) or (isinstance(op, Store) and op.source in values) for op in users
    )


def _block_values(body: Body) -> set[int]:
    """The values that hold what a function returns."""
    sources = (source for value in body.returned for source in body.sources(value))
    return body.copies(sources)


def _is_within(frame: Frame, body: Body) -> bool:
    while frame.body is not body and frame.parent:
        frame = frame.parent[0]
    return frame.body is body
