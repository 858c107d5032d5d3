"""Which sizes can count the array's bytes alone, because the program never sees their totals.

A *path* leads from a `sizeof` or `offsetof` of the struct to the size that a twin is given, through
sums, variables, arguments and results. Along it the size is a linear form with the measure counted
once, so taking the fixed part out at its start takes it out at its end.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from math import inf

from memshift.core.sites import Site
from memshift.flow.bodies import Body
from memshift.flow.linear import CONSTANT
from memshift.flow.program import Program
from memshift.flow.roles import callee_name
from memshift.ir.declarations import Symbol
from memshift.ir.ops import Call, Cast, Math, Op, Phi, Return, Size, Value
from memshift.ir.types import Integer, Type
from memshift.transforms.arrays.edits.hidden_uses import (
    SizeSites,
    has_hidden_calls,
    has_hidden_results,
    has_hidden_use,
)
from memshift.transforms.arrays.edits.sized_calls import SizedCall
from memshift.transforms.arrays.target import Target

Step = tuple[Body, Value, Op]
"""A value, and the operation that takes it on."""
_NARROWEST = 4
_HALF = 1 << 63
"""From here on, a `size_t` constant stands for a negative number."""


@dataclass
class Path:
    call: Call
    steps: dict[Step, float] = field(default_factory=dict)
    """Each with the constant term that its value is left with."""
    starts: dict[Size, Body] = field(default_factory=dict)
    loops: bool = False
    subtracts: bool = False


class _NoPathError(Exception):
    pass


class Tracer:
    def __init__(
        self,
        target: Target,
        twins: Container[Call],
        left_by: Callable[[Size], int | None],
        may_be_zero: bool = False,
    ) -> None:
        """`left_by` gives the bytes that would stand for a measure, or None if it has to stay.

        With `may_be_zero`, a size can also be a plain 0, as in `n ? sizeof(T) + n : 0`.
        """
        self._target, self._twins, self._left_by = target, twins, left_by
        self._may_be_zero = may_be_zero

    def path_to(self, sized: SizedCall, spare: int) -> Path | None:
        """The size may fall short of the fixed part by `spare` bytes."""
        body, call, argument = sized.body, sized.call, sized.argument
        if argument is None:
            return None
        path = Path(call)
        try:
            constant = self._step(path, body, call.arguments[argument], call)
        except _NoPathError:
            return None
        # `sizeof(T) + n - 1` may ask for less than the fixed part.
        return path if -spare <= constant < inf and not (path.loops and path.subtracts) else None

    def _step(self, path: Path, body: Body, value: Value, user: Op) -> float:
        """Returns the constant term that is left without the fixed part."""
        type_ = body.types[value]
        if not isinstance(type_, Integer) or type_.size < _NARROWEST:
            raise _NoPathError
        if (step := (body, value, user)) in path.steps:
            path.loops |= path.steps[step] == inf
            return path.steps[step]
        path.steps[step] = inf  # for a way round a loop
        if (index := body.parameter_index(value)) is not None:
            constant = min(self._arguments(path, body, index), default=-inf)
        else:
            constant = self._constant(path, body, body.definitions.get(value))
        path.steps[step] = constant
        if constant < 0 and type_.size < self._target.pointer_size:
            raise _NoPathError  # it would wrap at the narrower width
        return constant

    def _constant(self, path: Path, body: Body, op: Op | None) -> float:
        match op:
            case Size() if (left := self._left_by(op)) is not None:
                path.starts[op] = body
                return left
            case Cast():
                return self._step(path, body, op.operand, op)
            case Phi():
                ways = [
                    v for v in dict.fromkeys(op.operands) if not self._is_zero(path, body, op, v)
                ]
                return min((self._step(path, body, each, op) for each in ways), default=-inf)
            case Math(operator="+" | "-") if op.left != op.right:
                return self._sum(path, body, op)
            case Call() if self._measures(op) and self._is_private(op):
                return min(self._results(path, op), default=-inf)
        raise _NoPathError

    def _is_zero(self, path: Path, body: Body, merge: Phi, value: Value) -> bool:
        """Whether it is a 0 that gets to the call with nothing added."""
        if not self._may_be_zero or body.constant(value) != 0:
            return False
        users = (op for each in body.copies([merge.value]) for op in body.users.get(each, ()))
        return all(op is path.call or isinstance(op, (Cast, Phi)) for op in users)

    def _sum(self, path: Path, body: Body, op: Math) -> float:
        linear, sign = self._target.bounds.linear(body), 1 if op.operator == "+" else -1
        if sign < 0 and body.constant(op.right) is None:
            raise _NoPathError  # it may take away a part of the fixed part
        for own, other in [(op.left, op.right), (op.right, op.left)][: 1 + (sign > 0)]:
            before = dict(path.steps), dict(path.starts), path.loops, path.subtracts
            try:
                constant = (linear.of(other).get(CONSTANT, 0) + _HALF) % (2 * _HALF) - _HALF
                path.subtracts |= sign * constant < 0
                return self._step(path, body, own, op) + sign * constant
            except _NoPathError:
                path.steps, path.starts, path.loops, path.subtracts = before
        raise _NoPathError

    def _results(self, path: Path, call: Call) -> Iterator[float]:
        for callee in self._target.definitions(call):
            for op in (op for op in callee.function.ops if isinstance(op, Return)):
                yield self._step(path, callee, op.operand, op)

    def _arguments(self, path: Path, callee: Body, index: int) -> Iterator[float]:
        target, function = self._target, callee.function
        for caller, call in target.program.calls_to.get(function.symbol or Symbol(""), ()):
            # Only a prototype converts an argument that is no longer a `size_t`.
            declared = len(call.signature.parameters) if call.signature else 0
            is_converted = index < declared == len(call.arguments) and not target.namesakes(call)
            if call in self._twins or not (is_converted and self._is_private(call)):
                raise _NoPathError
            yield self._step(path, caller, call.arguments[index], call)

    def _measures(self, call: Call) -> bool:
        bodies = _sizes(self._target.program).bodies[self._target.type]
        return not bodies.isdisjoint(self._target.definitions(call))

    def _is_private(self, call: Call) -> bool:
        """Whether the callee has no other calls than those that we know."""
        program, callees = self._target.program, self._target.definitions(call)
        return (
            call.callee is not None
            and not call.callee.is_method
            and not any(each.function.needs_cxx for each in callees)
            and not program.is_exported(call.callee)
            and call.callee not in program.addresses_of
        )


def unobserved(target: Target, paths: Mapping[Call, Path | None]) -> list[Path]:
    """Those that nothing else looks at. What shares a twin or a piece of text goes together."""
    groups: dict[Hashable, set[Call]] = defaultdict(set)
    for call in paths:
        groups[call.site.spelled_path, call.site.spelled_offset].add(call)
        groups[call if target.is_libc(call) else (call.callee, callee_name(call))].add(call)
    kept = {call: path for call, path in paths.items() if path}
    kept = {call: path for call, path in kept.items() if not _may_be_seen(target, path, paths)}
    while True:
        steps = {step for path in kept.values() for step in path.steps}
        values = {(body, value) for body, value, _ in steps}
        starts = {op for path in kept.values() for op in path.starts}
        seen = {spelled(op) for op in _sizes(target.program).ops[target.type] if op not in starts}
        lost = {call for group in groups.values() if not group <= kept.keys() for call in group}
        lost |= {
            call
            for call, path in kept.items()
            if not seen.isdisjoint(map(spelled, path.starts))
            or any(_leaves(target, step, steps, values) for step in path.steps)
            or not values.issuperset(_parameters(target, path))
        }
        if lost.isdisjoint(kept):
            return list(kept.values())
        kept = {call: path for call, path in kept.items() if call not in lost}


def spelled(op: Size) -> tuple[str, int]:
    """The text that all expansions of a measure share."""
    site = op.measure.parts[0] if op.measure.what == "array-offset" else op.measure.site
    return site.spelled_path, site.spelled_offset


def _leaves(target: Target, step: Step, steps: set[Step], values: set[tuple[Body, Value]]) -> bool:
    body, value, user = step
    if isinstance(user, Return) and body.function.symbol:
        calls = target.program.calls_to.get(body.function.symbol, ())
        if any((caller, call.value) not in values for caller, call in calls):
            return True
    return (
        any((body, value, each) not in steps for each in body.users[value])
        or (isinstance(user, Call) and user.arguments.count(value) > 1)
        or any(block.condition == value for block in body.function.blocks)
    )


def _parameters(target: Target, path: Path) -> Iterator[tuple[Body, Value]]:
    """Those that get the size, in each definition that a build may choose."""
    for _, value, user in path.steps:
        if isinstance(user, Call) and user is not path.call:
            yield from target.parameters_given(user, [value])


def _may_be_seen(target: Target, path: Path, paths: Mapping[Call, Path | None]) -> bool:
    for body in {body for body, _, _ in path.steps}:
        own = [op for each, _, op in path.steps if each is body]
        values = {value for each, value, _ in path.steps if each is body}
        own += filter(None, map(body.definitions.get, values))
        function = body.function
        named = zip(function.parameters, function.parameter_names, strict=False)
        parameters = {name.encode() for value, name in named if value in values}
        makers = [op for op in own if op is not path.call]
        users = [op for p in paths.values() if p for each, _, op in p.steps if each is body]
        twins = [op for op in users if isinstance(op, Call)]
        sites = SizeSites(_sites(makers), _sites(users), _sites(twins))
        returns = any(isinstance(op, Return) for op in own)
        if (
            has_hidden_use(target, function, sites, parameters)
            or (returns and has_hidden_results(target, function))
            or ((returns or parameters) and has_hidden_calls(target, function))
        ):
            return True
    return False


def _sites(ops: Sequence[Op]) -> set[Site]:
    return {
        op.measure.site if isinstance(op, Size) else op.site
        for op in ops
        if not isinstance(op, Phi)
    }


class _Sizes:
    def __init__(self, program: Program) -> None:
        self.ops: dict[Type, list[Size]] = defaultdict(list)
        self.bodies: dict[Type, set[Body]] = defaultdict(set)
        for body in program.bodies:
            for op in body.function.ops:
                if isinstance(op, Size):
                    self.ops[op.measure.type].append(op)
                    self.bodies[op.measure.type].add(body)


_sizes = lru_cache(maxsize=1)(_Sizes)
