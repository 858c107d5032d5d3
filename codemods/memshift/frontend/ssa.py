"""Builds one function's blocks and values, with its locals in SSA form.

The method is Braun et al., "Simple and Efficient Construction of Static Single Assignment Form".
"""

from collections.abc import Callable

from memshift.ir.functions import Block
from memshift.ir.layout_uses import LayoutUse
from memshift.ir.ops import NOTHING, Op, Phi, Value
from memshift.ir.types import VOID, Type

Variable = int


class Builder:
    def __init__(self) -> None:
        self.types: list[Type] = [VOID]
        self.constants: dict[Value, int] = {}
        self.ops: list[Op] = []
        self.phis: list[Phi] = []
        self.blocks = [Block([])]
        self.layout_uses: list[LayoutUse] = []
        self.current = 0
        self.variable_types: dict[Variable, Type] = {}
        self._constant_values: dict[tuple[int, Type], Value] = {}
        self._definitions: list[dict[Variable, Value]] = [{}]
        self._open: dict[int, dict[Variable, Value]] = {}
        """Blocks that may gain predecessors, with the phis that wait for them."""
        self._may_change: dict[int, Callable[[Variable], bool]] = {}
        self._unfinished: dict[Value, bool] = {}
        """Phis whose operands are being looked up, and whether a cycle has led back to each."""

    def new(self, type_: Type) -> Value:
        self.types.append(type_)
        return len(self.types) - 1

    def constant(self, number: int, type_: Type) -> Value:
        value = self._constant_values.get((number, type_))
        if value is None:
            value = self._constant_values[number, type_] = self.new(type_)
            self.constants[value] = number
        return value

    def block(
        self, predecessors: list[int], condition: Value = NOTHING, holds: bool | None = None
    ) -> int:
        self.blocks.append(Block(predecessors, condition, holds))
        self._definitions.append({})
        return len(self.blocks) - 1

    def join(self, ends: list[int]) -> None:
        """Go on where these blocks meet. With none, what follows cannot be reached."""
        reached = [end for end in ends if not end or self.is_reached(end)]
        self.current = reached[0] if len(reached) == 1 else self.block(reached or ends[:1])

    def is_reached(self, block: int) -> bool:
        return bool(self.blocks[block].predecessors) or block in self._open

    def open_block(self, may_change: Callable[[Variable], bool] | None = None) -> int:
        """A label, or the head of a loop, which is told what the loop may assign."""
        block = self.block([])
        self._open[block] = {}
        if may_change:
            self._may_change[block] = may_change
        return block

    def jump(self, source: int, target: int) -> None:
        self.blocks[target].predecessors.append(source)

    def go_to(self, label: int) -> None:
        """From the current block, unless that cannot be reached."""
        if not self.current or self.is_reached(self.current):
            self.jump(self.current, label)

    def seal(self, block: int) -> None:
        sources = tuple(self.blocks[block].predecessors)
        for variable, value in self._open.pop(block).items():
            operands = tuple(self._read(variable, source) for source in sources)
            self.phis.append(Phi(value, block, operands, sources))

    def choice(self, type_: Type, values: list[Value], sources: list[int]) -> Value:
        if len(set(values)) == 1:
            return values[0]
        value = self.new(type_)
        self.phis.append(Phi(value, self.current, tuple(values), tuple(sources)))
        return value

    def write(self, variable: Variable, value: Value) -> None:
        self._definitions[self.current][variable] = value

    def read(self, variable: Variable) -> Value:
        return self._read(variable, self.current)

    def _read(self, variable: Variable, block: int) -> Value:
        definitions, passed = self._definitions, []
        while (value := definitions[block].get(variable)) is None:
            sources, may_change = self.blocks[block].predecessors, self._may_change.get(block)
            is_invariant = may_change is not None and not may_change(variable)
            is_straight = len(sources) == 1 and sources[0] < block and block not in self._open
            if is_invariant or is_straight:
                passed.append(block)
                block = sources[0]
            else:
                value = definitions[block][variable] = self._merge(variable, block, sources)
                break
        if value in self._unfinished:
            self._unfinished[value] = True
        for each in passed:
            definitions[each][variable] = value
        return value

    def _merge(self, variable: Variable, block: int, sources: list[int]) -> Value:
        if not sources and block not in self._open:
            return NOTHING
        value = self._definitions[block][variable] = self.new(self.variable_types[variable])
        if block in self._open:
            self._open[block][variable] = value
            return value
        self._unfinished[value] = False
        operands = tuple([self._read(variable, source) for source in sources])
        if not self._unfinished.pop(value) and len(set(operands)) == 1:
            if value == len(self.types) - 1:
                self.types.pop()
            return operands[0]
        self.phis.append(Phi(value, block, operands, tuple(sources)))
        return value
