"""Whether a function frees its block on every way out, so that nobody else can have freed it."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

from memshift.csource.tree import SourceTree
from memshift.flow.bodies import Body, same_address
from memshift.flow.graph import Graph
from memshift.ir.declarations import Symbol
from memshift.ir.ops import Call, Compare, Load, Op, Phi, Return, Store, Value, operands_of

_CRASHES = frozenset((
    "abort", "trap", "unreachable", "__assert_fail", "__assert_rtn", "__assert", "_wassert",
))  # fmt: skip
_EXITS = frozenset(("exit", "_exit", "_Exit", "quick_exit"))
_JUMPS = frozenset((
    "longjmp", "_longjmp", "siglongjmp", "pthread_exit", "thrd_exit", "err", "errx",
    "verr", "verrx",
))  # fmt: skip
_MOST_STATES = 4000


class _State(NamedTuple):
    block: int
    aliases: frozenset[Value]
    """The values that hold the block on this path."""
    is_shared: bool
    """Something else may have hold of it by now."""


class Scopes:
    def __init__(self, graph: Graph, tree: SourceTree) -> None:
        self._graph, self._tree = graph, tree
        self._ops: dict[Body, dict[int, list[Op]]] = {}
        self._asked = self._scoped = 0
        self.is_scoped = cache(self._is_scoped)

    def among(self, blocks: int) -> int:
        """Those of these blocks that their own function always frees."""
        for allocation in self._graph.tokens.allocations(blocks & ~self._asked):
            if not allocation.role.keeps and self.is_scoped(allocation.body, allocation.call):
                self._scoped |= allocation.start
        self._asked |= blocks
        return blocks & self._scoped

    def _is_scoped(self, body: Body, call: Call) -> bool:
        """Whether a function always frees the result of a call."""
        # An exception is a way out that no block shows.
        if not call.value or not call.site.path.endswith(".c"):
            return False
        copies = body.copies([call.value])
        users = dict.fromkeys(op for value in copies for op in body.users.get(value, ()))
        calls = [op for op in users if isinstance(op, Call)]
        frees = [op for op in calls if self._frees(op, copies)]
        if not frees or self._is_conditional(call, frees):
            return False
        if any(self._may_be_dead_end(body, op, copies, frees) for op in calls):
            return False
        return self._is_always_freed(body, call)

    def _is_conditional(self, call: Call, frees: list[Call]) -> bool:
        """Another configuration, which nothing else made us read, might skip the free."""
        offsets = [each.site.offset for each in (call, *frees)]
        return bool(self._tree[call.site.path].directives_in(min(offsets), max(offsets)))

    def _frees(self, call: Call, values: set[Value] | frozenset[Value]) -> bool:
        held = (index for index, value in enumerate(call.arguments) if value in values)
        roles = (self._graph.summaries.deallocator_at(call, index) for index in held)
        return any(role and role.always for role in roles)

    def _may_be_dead_end(
        self, body: Body, call: Call, copies: set[Value], frees: list[Call]
    ) -> bool:
        """`if (failed) raise(text); free(text);` looks the same whether `raise` returns or not."""
        given = {index for index, value in enumerate(call.arguments) if value in copies}
        is_known = call in frees or self._graph.program.rule_for(call.callee)
        if call.value or is_known or given <= set(call.read_only):
            return False
        blocks, freeing = body.function.blocks, {each.block for each in frees}
        before = set(body.dominators(body.definitions[min(copies)].block))
        for arm in body.dominators(call.block):
            entry = blocks[arm]
            if arm in before or (call.block in freeing - before and arm == call.block):
                return False
            test = body.null_test(entry.condition, entry.holds)
            if entry.condition and not (test and test[0] in copies):
                fork = entry.predecessors[0]
                after = body.reachable(call.block, {fork}.__contains__)
                others = (each for each in body.successors[fork] if each != arm)
                skipping = set().union(*(body.reachable(b, {fork}.__contains__) for b in others))
                return not (after & skipping).isdisjoint(freeing)
        return False

    def _is_always_freed(self, body: Body, call: Call) -> bool:
        ops = self._ops_of(body)
        first = _State(call.block, frozenset((call.value,)), False)
        pending, seen = [(first, ops[call.block].index(call) + 1)], set()
        for state, start in pending:
            aliases, is_shared = set(state.aliases), state.is_shared
            for op in ops[state.block][start:]:
                if isinstance(op, Call) and self._ends_well(op, aliases):
                    break
                is_shared |= _shares(op, aliases)
                if op is call or isinstance(op, Return):
                    if is_shared:
                        return False
                    break
                if is_shared and isinstance(op, Call) and self._may_leave(op):
                    return False
                if not isinstance(op, Phi):
                    is_alias = not aliases.isdisjoint(same_address(op))
                    (aliases.add if is_alias else aliases.discard)(op.value)
            else:
                if is_shared and not body.successors[state.block]:
                    return False
                here = _State(state.block, frozenset(aliases), is_shared)
                fresh = [each for each in self._following(body, here) if each not in seen]
                seen.update(fresh)
                pending += [(each, 0) for each in fresh]
            if len(seen) > _MOST_STATES:
                return False
        return True

    def _following(self, body: Body, state: _State) -> Iterator[_State]:
        for block in body.successors[state.block]:
            if body.finds_null(block, state.aliases):
                continue
            aliases = set(state.aliases)
            for op in self._ops_of(body)[block]:
                if isinstance(op, Phi):
                    pairs = zip(op.operands, op.sources, strict=True)
                    holds = any(v in state.aliases and b == state.block for v, b in pairs)
                    (aliases.add if holds else aliases.discard)(op.value)
            yield _State(block, frozenset(aliases), state.is_shared)

    def _ends_well(self, call: Call, aliases: set[Value]) -> bool:
        name = self._graph.program.library_name(call.callee)
        return self._frees(call, aliases) or name in _CRASHES

    def _may_leave(self, call: Call) -> bool:
        name = self._graph.program.library_name(call.callee)
        return name in _EXITS or name in _JUMPS or call.callee in self._leaving

    @cached_property
    def _leaving(self) -> set[Symbol | None]:
        """The project's functions that may exit or jump, other than for want of memory."""
        program, ends = self._graph.program, _EXITS | _JUMPS
        pending = [symbol for symbol in program.calls_to if program.library_name(symbol) in ends]
        found: set[Symbol | None] = set(pending)
        for callee in pending:
            for body, _ in program.calls_to.get(callee, ()):
                symbol = body.function.symbol
                if symbol and symbol not in found and not self._graph.summaries.allocator(symbol):
                    found.add(symbol)
                    pending.append(symbol)
        return found

    def _ops_of(self, body: Body) -> dict[int, list[Op]]:
        if body not in self._ops:
            by_block = self._ops[body] = defaultdict(list)
            for op in body.function.ops:
                by_block[op.block].append(op)
        return self._ops[body]


def _shares(op: Op, aliases: set[Value]) -> bool:
    if isinstance(op, Store):
        return op.source in aliases
    is_private = isinstance(op, (Load, Compare)) or bool(same_address(op))
    return not is_private and not aliases.isdisjoint(operands_of(op))
