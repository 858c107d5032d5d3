"""The most that can get to a free, even by ways that the graph does not show."""

from collections import defaultdict
from functools import cache, cached_property

from memshift.flow.analysis import Analysis
from memshift.flow.bodies import Body
from memshift.flow.coverage.needs import Need
from memshift.flow.graph import Frame, View
from memshift.flow.tokens import Carved, Typed
from memshift.ir.declarations import Field
from memshift.ir.ops import Call, Cast, Load, Member, Store, Value
from memshift.ir.types import VOID, Floating, Integer, Struct, Type, element_of, is_byte, target_of
from memshift.transforms.malloc.block_types import BlockTypes
from memshift.transforms.malloc.family import FamilyUse, union
from memshift.transforms.malloc.meanings import FAMILY
from memshift.transforms.malloc.slots import Slots
from memshift.transforms.malloc.strays import Strays

_ANY = -1
_SEEN_THROUGH = ("memset", "memcpy", "memmove")


class FreeBounds:
    def __init__(self, analysis: Analysis, slots: Slots, types: BlockTypes, strays: Strays) -> None:
        self._analysis, self._graph = analysis, analysis.graph
        self._slots, self._types, self._strays = slots, types, strays
        self._as_struct, self._is_sealed = cache(self._find_as_struct), cache(self._find_if_sealed)

    def at(self, use: FamilyUse) -> int:
        calls = [each for each in use.invocations if each.is_written and each.call.arguments]
        if use.is_address or use.site.in_macro or not calls or len(calls) < len(use.invocations):
            return _ANY
        given = ((each.frame, each.call.arguments[0]) for each in calls)
        return union(self._by_type(f.body, v) & self._by_field(f, v) for f, v in given)

    def _by_type(self, body: Body, value: Value) -> int:
        op = body.definitions.get(value)
        type_ = target_of(body.types[op.operand]) if isinstance(op, Cast) else None
        return self._as_struct(type_) if isinstance(type_, Struct) else _ANY

    def _find_as_struct(self, struct: Struct) -> int:
        """Numbers are taken for a struct of such numbers, as a pair of floats is, or by a cast."""
        kinds = {type(leaf.type) for leaf in self._graph.layouts.leaves(struct)}
        cast_from = {type(target_of(view.source.type)) for view in self._views.get(struct, ())}
        unlike = (
            blocks
            for kind, blocks in self._numbers.items()
            if kinds - {kind} and kind not in cast_from
        )
        return self._types.seen_as(struct) & ~union(unlike)

    def _is_private(self, struct: Struct, member: str) -> bool:
        """Whether all the text that can name it, or the member, has been read."""
        analysis = self._analysis
        if struct.path not in analysis.tree or struct.path in analysis.project.public_headers:
            return False
        words = {struct.name, member, *self._typedefs.get(struct, ())} - {""}
        encoded = (word.encode(errors="surrogateescape") for word in words)
        needs = {Need(word, "maybe-object", struct.path) for word in encoded}
        return all(each.dead for each in analysis.unread(needs))

    @cached_property
    def _views(self) -> dict[Type, list[View]]:
        found = defaultdict(list)
        for view in self._graph.views:
            found[view.target].append(view)
        return found

    @cached_property
    def _numbers(self) -> dict[type[Type], int]:
        """The blocks that are only converted to integers or to floats, and measure no struct."""
        found: dict[type[Type], int] = defaultdict(int)
        for each in self._graph.allocations.values():
            kinds = {type(type_) for type_ in each.types - {VOID}}
            is_mixed = any(map(is_byte, each.types)) or any(
                isinstance(type_, Struct) for type_ in each.terms.types
            )
            if kinds in ({Integer}, {Floating}) and not is_mixed:
                found[kinds.pop()] |= each.start
        return found

    def _by_field(self, frame: Frame, value: Value) -> int:
        """A field that only ever gets new blocks holds no others."""
        blocks, slots = 0, self._slots
        for op in map(frame.body.definitions.get, frame.body.sources(value)):
            if not (isinstance(op, Load) and op.field and self._is_sealed(op.field)):
                return _ANY
            if any(each.op.field != op.field for each in slots.stores.get(slots.of(frame, op), ())):
                return _ANY  # through a cast, or a prefix that it shares
            blocks |= slots.in_any_instance(frame, op)
        return blocks

    def _find_if_sealed(self, field: Field) -> bool:
        owner = field.owner
        if field.in_union or owner in self._strays.copied_into:
            return False
        if owner in self._punned or owner in self._overwritten:
            return False
        return all(
            isinstance(op, Store) and self._is_new(body, op.source, field)
            for body, op in self._writers.get(field, ())
        ) and self._is_private(owner, field.name)

    def _is_new(self, body: Body, value: Value, field: Field) -> bool:
        """Or it is what the field held already."""
        for op in map(body.definitions.get, body.sources(value)):
            allocation = self._graph.allocations.get(op) if isinstance(op, Call) else None
            if allocation is None:
                is_new = isinstance(op, Load) and op.field == field
            elif (old := allocation.role.resizes) is not None:
                resized = map(body.definitions.get, body.sources(allocation.call.arguments[old]))
                is_new = all(isinstance(each, Load) and each.field == field for each in resized)
            else:
                is_new = not allocation.role.keeps
            if not is_new:
                return False
        return True

    @cached_property
    def _writers(self) -> dict[Field, list[tuple[Body, Store | Member]]]:
        """With whatever takes a field's address."""
        found = defaultdict(list)
        for body in self._graph.program.bodies:
            for op in body.function.ops:
                if isinstance(op, (Store, Member)) and op.field:
                    found[op.field].append((body, op))
        return found

    @cached_property
    def _punned(self) -> set[Type | None]:
        """The structs whose members may be stored to as those of another type."""
        graph, found = self._graph, set[Type | None]()
        for target, bits in {(view.target, graph.solver[view.source.node]) for view in graph.views}:
            typed = (each for each in graph.tokens.among(bits, Typed) if isinstance(each, Typed))
            if others := {each.type for each in typed} - {target}:
                found |= {target, *others}
        return found

    @cached_property
    def _overwritten(self) -> set[Type]:
        """The types that a library or a store of bytes can fill, and all that they lead to."""
        graph, program, bits, found = self._graph, self._graph.program, 0, list[Type]()
        for each in graph.invocations:
            name = program.library_name(each.callee)
            if each.callee in program.functions or name in FAMILY or name in _SEEN_THROUGH:
                continue
            for index, argument in enumerate(each.arguments):
                if not (each.is_written and index in each.call.read_only):
                    bits |= graph.solver[argument.node]
                    found.append(argument.type)
            if each.is_written:
                body = each.frame.body
                found += (body.types[body.plain(v)] for v in each.call.arguments)
        for frame in graph.frames:
            for op in frame.body.function.ops:
                if isinstance(op, Store) and op.base and not op.field and is_byte(op.type):
                    bits |= graph.solver[frame.base + op.base]
        tokens = graph.tokens.among(bits, Typed, Carved)
        found += (each.type for each in tokens if isinstance(each, (Typed, Carved)))
        seen: set[Type] = set()
        while found:
            if (type_ := program.resolve(element_of(found.pop()))) not in seen:
                seen.add(type_)
                record = program.record(type_)
                found += [field.type for field in record.fields] if record else ()
                found += filter(None, [target_of(type_)])
        return seen

    @cached_property
    def _typedefs(self) -> dict[Type, list[str]]:
        program, found = self._graph.program, defaultdict(list)
        for name in (each for each in program.names if each.kind == "typedef"):
            found[program.resolve(name.type)].append(name.word)
        return found
