"""The most that can get to a free, even by ways that the graph does not show."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property

from memshift.csource.text import words_of
from memshift.flow.analysis import Analysis
from memshift.flow.bodies import Body
from memshift.flow.coverage.needs import Need
from memshift.flow.graph import Frame, View
from memshift.flow.tokens import Carved, Typed
from memshift.ir.declarations import Field, Symbol
from memshift.ir.ops import Call, Cast, Load, Member, Store, Value
from memshift.ir.types import (
    VOID,
    Floating,
    Integer,
    Pointer,
    Struct,
    Type,
    element_of,
    is_byte,
    structs_in,
    target_of,
)
from memshift.transforms.malloc.block_types import BlockTypes
from memshift.transforms.malloc.family import FamilyUse, union
from memshift.transforms.malloc.meanings import FAMILY
from memshift.transforms.malloc.slots import Slots
from memshift.transforms.malloc.strays import Strays

_ANY = -1
_RETURNS_SOMETHING = re.compile(rb"\breturn\b(?![\s(]*(?:NULL|nullptr|0)[\s)]*;)|#\s*include")
_SEEN_THROUGH = ("memset", "memcpy", "memmove")


class FreeBounds:
    def __init__(self, analysis: Analysis, slots: Slots, types: BlockTypes, strays: Strays) -> None:
        self._analysis, self._graph = analysis, analysis.graph
        self._slots, self._types, self._strays = slots, types, strays
        self._as_struct, self._is_sealed = cache(self._find_as_struct), cache(self._find_if_sealed)
        self._is_whole, self._is_known = cache(self._find_if_whole), cache(self._find_if_known)
        self._gives_null = cache(self._find_if_null)

    def at(self, use: FamilyUse) -> int:
        calls = [each for each in use.invocations if each.is_written and each.call.arguments]
        if use.is_address or use.site.in_macro or not calls or len(calls) < len(use.invocations):
            return _ANY
        given = ((each.frame, each.call.arguments[0]) for each in calls)
        return union(self._by_type(f.body, v) & self._by_field(f, v) for f, v in given)

    def _by_type(self, body: Body, value: Value) -> int:
        op = body.definitions.get(value)
        type_ = target_of(body.types[op.operand]) if isinstance(op, Cast) else None
        return self._as_struct(type_) | self._strays.lost if isinstance(type_, Struct) else _ANY

    def _find_as_struct(self, struct: Struct) -> int:
        """An opaque handle may stand for any block, and so may the link of a free list. Numbers
        are taken for a struct of such numbers, as a pair of floats is, or by a cast."""
        leaves = self._graph.layouts.leaves(struct)
        related, views = self._types.seen_as(struct), self._views.get(struct, ())
        is_only_made = struct not in self._overwritten and all(map(self._is_of_new_block, views))
        if not (leaves and is_only_made and self._is_private(struct)):
            return _ANY if not leaves or target_of(leaves[0].type) is struct else related
        kinds = {type(leaf.type) for leaf in leaves}
        return related & ~union(bits for kind, bits in self._scalars.items() if kinds - {kind})

    def _is_of_new_block(self, view: View) -> bool:
        if not (view.frame and view.op and isinstance(view.op, Cast)):
            return False
        body = view.frame.body
        made = map(body.definitions.get, body.sources(view.op.operand))
        return all(
            op in self._graph.allocations or (isinstance(op, Call) and self._gives_null(op.callee))
            for op in made
        )

    def _find_if_null(self, callee: Symbol | None) -> bool:
        """As in `return report_error("...");`. By its text, since a branch may not be read."""
        tree = self._analysis.tree
        if callee is None or not (bodies := self._graph.program.functions.get(callee)):
            return False
        for function in (body.function for body in bodies):
            if function.site.in_macro or function.site.path not in tree:
                return False
            code = tree[function.site.path].code[slice(*function.span)]
            macros = (each for word in words_of(code) for each in tree.macros.reachable_from(word))
            texts = (code, *(tree[each.path].code[each.body : each.end] for each in macros))
            if any(map(_RETURNS_SOMETHING.search, texts)):
                return False
        return self._are_read([_definition_of(callee)])

    def _is_private(self, struct: Struct, member: str = "") -> bool:
        """Whether all the text that can get at it, or at what embeds it, has been read."""
        analysis, structs = self._analysis, [struct]
        if struct.path not in analysis.tree or struct.path in analysis.project.public_headers:
            return False
        for each in structs:
            structs += self._embedders.get(each, set()).difference(structs)
        if not self._beside_unread_code.isdisjoint(structs):
            return False
        names = (name for each in structs for name in (each.name, *self._names.get(each, ())))
        words = {member, *names} - {""}
        return self._are_read(Need(_word(word), "maybe-object", struct.path) for word in words)

    def _are_read(self, needs: Iterable[Need]) -> bool:
        return all(each.dead for each in self._analysis.unread(set(needs)))

    def _find_if_whole(self, body: Body) -> bool:
        """Whether every branch in it has been read."""
        analysis, function = self._analysis, body.function
        if function.problem or (path := function.site.path) not in analysis.tree:
            return not function.problem
        text = analysis.tree[path]
        starts = (text.token_at(each.end + 1).start for each in text.directives_in(*function.span))
        return all(
            analysis.is_read(path, at) or any(b.dead for b in analysis.tree.branches_at(path, at))
            for at in starts
            if not text.directive_at(at)
        )

    @cached_property
    def _beside_unread_code(self) -> set[Type]:
        """The types that a function has at hand, if a part of it has not been read."""
        partial = (body for body in self._graph.program.bodies if not self._is_whole(body))
        return {each for body in partial for type_ in set(body.types) for each in structs_in(type_)}

    @cached_property
    def _embedders(self) -> dict[Type, set[Struct]]:
        found = defaultdict(set)
        for outer, records in self._graph.program.records.items():
            for field in (field for record in records for field in record.fields):
                found[element_of(field.type)].add(outer)
        return found

    @cached_property
    def _views(self) -> dict[Type, list[View]]:
        found = defaultdict(list)
        for view in self._graph.views:
            found[view.target].append(view)
        return found

    @cached_property
    def _scalars(self) -> dict[type[Type], int]:
        """The blocks that are only converted to one kind of scalar, and measure no struct."""
        found: dict[type[Type], int] = defaultdict(int)
        for each in self._graph.allocations.values():
            kinds = {type(type_) for type_ in each.types - {VOID}}
            is_mixed = any(map(is_byte, each.types)) or any(
                isinstance(type_, Struct) for type_ in each.terms.types
            )
            if kinds in ({Integer}, {Floating}, {Pointer}) and not is_mixed:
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
            elif not all(
                self._is_known(c.callee) for c in (allocation.call, *allocation.role.inner)
            ):
                is_new = False
            elif (old := allocation.role.resizes) is not None:
                resized = map(body.definitions.get, body.sources(allocation.call.arguments[old]))
                is_new = all(isinstance(each, Load) and each.field == field for each in resized)
            else:
                is_new = not allocation.role.keeps
            if not is_new:
                return False
        return True

    def _find_if_known(self, callee: Symbol | None) -> bool:
        """Unread code may set a hook, or give a wrapper another source."""
        if callee is None or not (bodies := self._graph.program.functions.get(callee)):
            return callee is not None
        return all(map(self._is_whole, bodies)) and self._are_read([_definition_of(callee)])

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
    def _names(self) -> dict[Struct, list[str]]:
        """The typedefs and variables that lead to each struct."""
        program = self._graph.program
        found: dict[Struct, list[str]] = defaultdict(list)
        for name in program.names:
            for struct in structs_in(program.resolve(name.type)):
                found[struct].append(name.word)
        return found


def _definition_of(function: Symbol) -> Need:
    return Need(_word(function.name), "maybe-object", function.path, form="definition")


def _word(name: str) -> bytes:
    return name.encode(errors="surrogateescape")
