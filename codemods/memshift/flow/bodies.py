"""One function's definitions, uses and control flow, worked out when they are first wanted."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from functools import cached_property

from memshift.ir.functions import Function
from memshift.ir.ops import (
    Call,
    Cast,
    Compare,
    Math,
    Member,
    Op,
    Phi,
    Return,
    Size,
    Value,
    operands_of,
)
from memshift.ir.types import Struct, Type

_FOLDS: dict[str, Callable[[int, int], int | None]] = {
    "+": lambda a, b: a + b,
    "-": lambda a, b: a - b,
    "*": lambda a, b: a * b,
    "/": lambda a, b: a // b if a >= 0 < b else None,
    "%": lambda a, b: a % b if a >= 0 < b else None,
    "<<": lambda a, b: a << b if 0 <= b < 64 else None,
    ">>": lambda a, b: a >> b if 0 <= b < 64 else None,
    "&": lambda a, b: a & b,
    "|": lambda a, b: a | b,
    "^": lambda a, b: a ^ b,
}


def fold(operator: str, left: int | None, right: int | None) -> int | None:
    return None if left is None or right is None else _FOLDS[operator](left, right)


def same_address(op: Op | None) -> tuple[Value, ...]:
    """The values that an operation hands on, perhaps under another type."""
    match op:
        case Cast():
            return (op.operand,)
        case Phi():
            return op.operands
        case Member(field=field) if not field.offset and isinstance(field.type, Struct):
            return (op.base,)
    return ()


class Body:
    def __init__(self, function: Function, types: list[Type]) -> None:
        self.function = function
        self.types = types
        """As the function's, with incomplete structs completed."""
        self._constants: dict[Value, int | None] = dict(function.constants)

    @cached_property
    def definitions(self) -> dict[Value, Op]:
        return {op.value: op for op in self.function.ops if op.value}

    @cached_property
    def users(self) -> dict[Value, list[Op]]:
        users: dict[Value, list[Op]] = defaultdict(list)
        for op in self.function.ops:
            for value in set(operands_of(op)):
                users[value].append(op)
        users.pop(0, None)
        return dict(users)

    def users_of(self, values: Iterable[Value]) -> list[Op]:
        """Each once, in a stable order."""
        users = self.users
        return list(dict.fromkeys(op for value in sorted(values) for op in users.get(value, ())))

    @cached_property
    def calls(self) -> list[Call]:
        return [op for op in self.function.ops if isinstance(op, Call)]

    @cached_property
    def maths(self) -> list[Math]:
        return [op for op in self.function.ops if isinstance(op, Math)]

    @cached_property
    def returned(self) -> list[Value]:
        return [op.operand for op in self.function.ops if isinstance(op, Return) and op.operand]

    def parameter_index(self, value: Value) -> int | None:
        parameters = self.function.parameters
        return parameters.index(value) if value in parameters else None

    def constant(self, value: Value) -> int | None:
        if value not in self._constants:
            self._constants[value] = None
            self._constants[value] = self._fold(self.definitions.get(value))
        return self._constants[value]

    def _fold(self, op: Op | None) -> int | None:
        match op:
            case Size():
                return op.bytes
            case Cast():
                return self.constant(op.operand)
            case Math():
                right = self.constant(op.right)
                return None if right is None else fold(op.operator, self.constant(op.left), right)
        return None

    def plain(self, value: Value) -> Value:
        """The value behind casts, and behind phis that have no choice."""
        for _ in self.types:
            op = self.definitions.get(value)
            inner = {*same_address(op)} - {value} if isinstance(op, (Cast, Phi)) else set()
            if len(inner) != 1:
                break
            value = inner.pop()
        return value

    def sources(self, value: Value, stop: Callable[[Value], bool] = lambda _: False) -> list[Value]:
        """Where a value comes from, behind casts and phis. Null is left out."""
        found, seen, pending = [], {value}, [value]
        for each in pending:
            inner = () if stop(each) else same_address(self.definitions.get(each))
            if not inner and each and self.function.constants.get(each) != 0:
                found.append(each)
            pending += (fresh := [v for v in dict.fromkeys(inner) if v not in seen])
            seen.update(fresh)
        return found

    def copies(self, values: Iterable[Value]) -> set[Value]:
        """These, and all that they are cast or merged into."""
        found = set(values)
        pending = list(found)
        for value in pending:
            for op in self.users.get(value, ()):
                if op.value not in found and same_address(op):
                    found.add(op.value)
                    pending.append(op.value)
        return found

    @cached_property
    def successors(self) -> list[list[int]]:
        successors: list[list[int]] = [[] for _ in self.function.blocks]
        for index, block in enumerate(self.function.blocks):
            for source in block.predecessors:
                successors[source].append(index)
        return successors

    def reachable(self, start: int, stop: Callable[[int], bool]) -> set[int]:
        """The blocks that can follow one, without entering those at which to stop."""
        found, pending = {start}, [start]
        for block in pending:
            fresh = [b for b in self.successors[block] if b not in found and not stop(b)]
            found.update(fresh)
            pending += fresh
        return found

    @cached_property
    def _dominators(self) -> dict[int, int]:
        """Each reachable block's immediate dominator, after Cooper, Harvey and Kennedy."""
        order, seen, stack = [], {0}, [(0, iter(self.successors[0]))]
        while stack:
            following = next((b for b in stack[-1][1] if b not in seen), None)
            if following is None:
                order.append(stack.pop()[0])
            else:
                seen.add(following)
                stack.append((following, iter(self.successors[following])))
        rank, above, changed = {b: i for i, b in enumerate(order)}, {0: 0}, True
        while changed:
            changed = False
            for block in reversed(order[:-1]):
                best, *others = (b for b in self.function.blocks[block].predecessors if b in above)
                for other in others:
                    while other != best:
                        if rank[other] < rank[best]:
                            other = above[other]
                        else:
                            best = above[best]
                changed |= above.get(block) != best
                above[block] = best
        return above

    def dominators(self, block: int) -> Iterator[int]:
        """From the block itself up to the entry."""
        yield block
        while block := self._dominators.get(block, 0):
            yield block

    def guards(self, block: int) -> Iterator[tuple[Value, bool | None]]:
        """The conditions that were tested on every way to a block, with how each came out."""
        for each in map(self.function.blocks.__getitem__, self.dominators(block)):
            if each.condition:
                yield each.condition, each.holds

    @cached_property
    def lowest_labels(self) -> dict[int, tuple[Value, int]]:
        """For each block that only the cases of one `switch` run into: its value, and the least."""
        found: dict[int, tuple[Value, int]] = {}
        for index, block in enumerate(self.function.blocks):
            ways = [found[each] for each in block.predecessors if each in found]
            if block.label is not None and block.condition:
                found[index] = block.condition, block.label
            elif len(ways) == len(block.predecessors) and len({value for value, _ in ways}) == 1:
                found[index] = min(ways)
        return found

    def null_test(self, condition: Value, holds: bool | None) -> tuple[Value, bool] | None:
        """The value that a guard compares with zero, and whether it is zero."""
        op = self.definitions.get(condition)
        if holds is None:
            return None
        if not isinstance(op, Compare):
            return condition, not holds
        for value, other in ((op.left, op.right), (op.right, op.left)):
            if op.operator in ("==", "!=") and self.constant(other) == 0:
                return value, holds == (op.operator == "==")
        return None

    def finds_null(self, block: int, values: Container[Value]) -> bool:
        """Whether the way into this very block shows that one of the values is null."""
        entry = self.function.blocks[block]
        test = self.null_test(entry.condition, entry.holds)
        return test is not None and test[1] and test[0] in values

    def runs_if_null(self, op: Op, values: Container[Value]) -> bool:
        return any(self.finds_null(block, values) for block in self.dominators(op.block))
