"""How far a library gets from the addresses that it is given."""

import re
from collections.abc import Iterator
from math import prod

from memshift.flow.libraries import is_touched
from memshift.flow.roles import callee_name
from memshift.ir.ops import Call, Value
from memshift.ir.types import CHAR, Integer, Pointer, is_byte, is_untyped, target_of
from memshift.project.function_rules import FunctionRule
from memshift.transforms.shifted.carving.addresses import LOST
from memshift.transforms.shifted.carving.polynomials import ONE, ZERO, Polynomial, constant
from memshift.transforms.shifted.carving.runs import Demand, Runs
from memshift.transforms.shifted.carving.values import OBJECT

_STRING_COPIES = ("strcpy", "stpcpy")
_TEXT_EDITS = ("strtok", "strtok_r", "basename", "dirname")
"""They write only inside the string that they are given."""
_IN_STEP = re.compile(
    r"std::(\w+_)?(copy|copy_if|move|transform|equal|mismatch|inner_product|swap_ranges|partial_sum"
    r"|adjacent_difference|transform_reduce|(in|ex)clusive_scan)"
)
"""The algorithms that go as far from each further address as they do in their range."""
_VECTOR = re.compile(r"_mm(256|512)?_(?:load|store|stream|lddqu)[ur]?_\w+|v(?:ld|st)1q?_[fsu]\d+")


class Calls:
    """Of one call. One of the project's functions is followed apart."""

    def __init__(self, runs: Runs, call: Call) -> None:
        self._runs, self._call, self._name = runs, call, callee_name(call)
        self._frame, self._body, self._scope = runs.frame, runs.frame.body, runs.frame.scope
        self._graph = self._scope.slots.graph

    def demands(self) -> Iterator[Demand]:
        body, call, summaries = self._body, self._call, self._graph.summaries
        callees, rule = (
            self._scope.slots.callees(body, call),
            self._graph.program.rule_for(call.callee),
        )
        for index, value in enumerate(() if self._name.startswith("memshift_") else call.arguments):
            if not (self._runs.roots(value) and isinstance(body.types[value], Pointer)):
                continue
            if callees:  # what no parameter names is taken to be printed
                is_named = all(index < len(each.function.parameters) for each in callees)
                yield from () if is_named else self._text(value, is_written=False)
            elif rule and not self._is_kept(rule, index):
                yield from self._borrowed(rule, index) if is_touched(rule, index) else ()
            elif not summaries.deallocator_at(call, index):
                yield from self._runs.refused(value, f"`{self._name}` may do anything with {{}}")

    def _is_kept(self, rule: FunctionRule, index: int) -> bool:
        points = rule.points and rule.points[1] == index and self._call.arguments[rule.points[0]]
        is_called_with = not rule.length and any(index in each.passes for each in rule.calls)
        is_pointed_at = bool(points and self._body.constant(points) != 0)
        return is_pointed_at or is_called_with or any(each.argument == index for each in rule.keeps)

    def _run(self, value: Value, length: Polynomial | None, is_typed: bool) -> Iterator[Demand]:
        return self._runs.run(self._body.plain(value), length, f"`{self._name}`", is_typed)

    def _borrowed(self, rule: FunctionRule, index: int) -> Iterator[Demand]:
        call, name, value = self._call, self._name, self._call.arguments[index]
        is_bounded = rule.length and (not rule.bounds or index in rule.bounds)
        if is_bounded and max(rule.length) < len(call.arguments):
            is_text = name.startswith("strn") and index in call.read_only
            if not is_text or any(each.goal is None for each in self._text(value, False)):
                factors = (self._frame.number(call.arguments[each], call) for each in rule.length)
                yield from self._run(value, prod(factors, start=ONE), is_typed=bool(rule.calls))
            else:
                yield from self._text(value, is_written=False)
        elif name.startswith("std::") and self._takes_range():
            yield from self._in_range(index)
        elif vector := _VECTOR.fullmatch(name):
            yield from self._run(value, constant(int(vector[1] or 128) // 8), is_typed=True)
        elif target_of(self._body.types[value]) is CHAR:
            parameters = len(call.signature.parameters) if call.signature else 0
            is_written = index not in call.read_only and (index < parameters or "scanf" in name)
            yield from self._text(value, is_written and name not in _TEXT_EDITS)
        elif "printf" not in name or is_byte(target_of(self._body.types[value])):
            yield from self._counted(rule, value)

    def _takes_range(self) -> bool:
        types = [self._body.types[each] for each in self._call.arguments[:2]]
        return len(types) == 2 and types[0] is types[1] and isinstance(types[0], Pointer)

    def _in_range(self, index: int) -> Iterator[Demand]:
        """C++'s algorithms take its two ends first."""
        frame, (first, last, *_), value = (
            self._frame,
            self._call.arguments,
            self._call.arguments[index],
        )
        if index > 1 and not _IN_STEP.fullmatch(self._name):
            yield from self._runs.refused(value, f"`{self._name}` may go any way from {{}}")
        elif not frame.are_comparable(first, last):
            yield from self._runs.refused(
                value, f"`{self._name}` is given a range that leaves {{}}"
            )
        elif index != 1:
            distance = frame.number(last) - frame.number(first)
            count = self._scope.symbols.apply("/", distance, self._runs.element(first))
            yield from self._run(value, count * self._runs.element(value), is_typed=True)

    def _counted(self, rule: FunctionRule, value: Value) -> Iterator[Demand]:
        """A library gets no further than the product of the counts and strides that it is given."""
        body, is_whole = self._body, self._runs.is_whole(value)
        given = (each for each in self._call.arguments if isinstance(body.types[each], Integer))
        numbers = filter(None, map(self._frame.number, given))
        counts = [-each if (each.number or 0) < 0 else each for each in numbers]
        is_single = not rule.vectors and self._name in self._graph.program.rules.named
        is_single &= not self._name.startswith("std::")
        size = ONE if is_whole else self._runs.element(value)
        if is_single and not is_untyped(target_of(body.types[value])):
            yield from self._run(value, self._runs.element(value), is_typed=True)
        elif counts or not is_whole:
            yield from self._run(value, prod(counts, start=size) if counts else None, is_typed=True)

    def _text(self, value: Value, is_written: bool) -> Iterator[Demand]:
        extents, call = self._scope.extents, self._call
        if self._runs.is_whole(value) or not is_byte(target_of(self._body.types[value])):
            return
        if is_written:
            is_copy = self._name in _STRING_COPIES
            length = self._frame.text_length(call.arguments[1]) + ONE if is_copy else None
            yield from self._run(value, length, is_typed=False)
            return
        yield from self._run(value, ONE, is_typed=False)
        for root in self._runs.roots(value):
            if extents.room(root.name) and extents.spare_bytes(root.name) <= 0:
                message = f"the string in {self._runs.name(root)} is not shown to end there"
                yield Demand(None, root, message + ", and is read here")

    def spans_all(self) -> int | None:
        """For a fill or a copy that can simply take the gaps in: which argument is its length."""
        call, frame, extents = self._call, self._frame, self._scope.extents
        operation = self._graph.summaries.byte_operation(call)
        if not operation or operation.name == "memcmp" or frame.called:
            return None
        length, layouts = frame.number(call.arguments[operation.length], call), set()
        for value in (call.arguments[index] for index in operation.objects):
            roots = self._runs.roots(value)
            if len(roots) != 1 or (root := roots[0]).name == LOST or root.name in extents.later:
                return None
            start = frame.shaped(extents.starts[root.name], root) + frame.number(value)
            early = frame.shaped(extents.ends[OBJECT], root) - start
            totals = {frame.shaped(each, root) for each in extents.totals}
            if start + length not in totals or not (early.grows or early == ZERO):
                return None
            layouts.add((start, *(frame.shaped(each, root) for each in extents.regions.values())))
        return operation.length if len(layouts) == 1 else None
