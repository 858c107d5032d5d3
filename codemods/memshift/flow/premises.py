"""Whether a solved graph still holds for a program that has grown, so that it can be extended."""

from collections.abc import Iterator
from dataclasses import replace

from memshift.flow.graph import Graph
from memshift.flow.layouts import Layouts
from memshift.flow.program import Program
from memshift.flow.roles import Allocator
from memshift.flow.summaries import Summaries
from memshift.ir.types import Struct, Type, element_of, structs_in


def still_hold(graph: Graph, summaries: Summaries) -> bool:
    """`summaries` are the grown program's. New bodies only add flows, unless they change these."""
    old, new = graph.program, summaries.program
    if not set(old.bodies).issubset(new.bodies):
        return False
    # To stay exported only adds blockers, which does not pay for a large program's second solve.
    exported = filter(old.is_exported, () if old.is_large else old.functions)
    if not all(map(new.is_exported, exported)):
        return False
    answers = zip(_answers(graph, graph.summaries), _answers(graph, summaries), strict=True)
    if any(before != after for before, after in answers):
        return False
    if graph.stored_measures.relied_on() != graph.stored_measures.carried_to(new).relied_on():
        return False
    # The role of a call through a pointer may be one target's, which cannot be looked up again.
    guessed = (
        e for call, e in graph.allocations.items() if not summaries.allocator_at(e.body, call)
    )
    roles = {each.role for each in guessed if each.role.inner}
    return not roles or roles.issubset(map(summaries.allocator, new.functions))


def has_new_layouts(graph: Graph, program: Program) -> bool:
    """Whether casts, unions and outside code can get at members that they could not before."""
    answers = zip(_layouts(graph, graph.program), _layouts(graph, program), strict=True)
    return any(before != after for before, after in answers)


def _answers(graph: Graph, summaries: Summaries) -> Iterator[object]:
    """To all else that linking has asked of the program as a whole. The cheap ones come first."""
    old, program = graph.program, summaries.program
    yield program.pointer_size, program.broken_structs & old.records.keys()
    yield program.rules.named, summaries.declared_names
    for split in graph.splits.values():
        yield next((each for each in program.records[split.type] if each.last_field), None)
    yield set(filter(Layouts(program).is_buffer, old.records))
    yield from map(program.is_shared_variable, graph.globals)
    named = dict.fromkeys((*old.functions, *old.calls_to, *old.addresses_of))
    for symbol in named:
        is_fallback = symbol not in old.functions and program.library_twin(symbol)
        yield symbol in program.functions and (not is_fallback or summaries.has_role(symbol))
        if (rule := old.rule_for(symbol)) and rule.frees_members:
            yield symbol in program.prototypes
    yield from (_linked(summaries.allocator(symbol)) for symbol in named)
    yield from map(summaries.deallocators, named)
    for calls in old.calls_to.values():
        yield summaries.byte_operation(max(calls, key=lambda pair: len(pair[1].arguments))[1])
    for call, each in graph.allocations.items():
        yield _linked(summaries.allocator_at(each.body, call))


def _linked(role: Allocator | None) -> Allocator | None:
    """Less the calls inside it, to which each further definition adds its own."""
    return role and replace(role, inner=(), fills=())


def _layouts(graph: Graph, program: Program) -> Iterator[object]:
    """A guessed platform resizes many structs, which matters only to those that are split."""
    old, layouts = graph.program, graph.layouts
    exact = {member for type_ in graph.splits for _, member in layouts.members(type_)}
    for type_ in old.records:
        variants = program.records[type_]
        fields = ((f.name, element_of(f.type)) for record in variants for f in record.fields)
        leading = (p for p in fields if isinstance(p[1], Struct) or layouts.can_hold_address(p[1]))
        yield variants if type_ in exact else {(name, _outline(each)) for name, each in leading}
    yield Layouts(program).tagged_unions & old.records.keys()
    yield {each for each in program.named_in_unions if each[0] in old.records}


def _outline(type_: Type) -> object:
    """One unit may know the struct that a member points at, and another only its name."""
    names = frozenset(each.name for each in structs_in(type_))
    return (type(type_), names) if names else type_
