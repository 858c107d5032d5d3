"""The words whose every mention must have been read, for what is found of a struct to hold."""

from collections.abc import Iterator

from memshift.core.sites import Site
from memshift.flow.analysis import Analysis
from memshift.flow.bodies import Body
from memshift.flow.coverage.needs import Need, Needs, Weight, needs_for
from memshift.flow.graph import Graph
from memshift.flow.origins import way_back
from memshift.flow.program import Program
from memshift.flow.tokens import Fixed
from memshift.ir.layout_uses import Measure
from memshift.ir.ops import Member, Shift, Value
from memshift.ir.types import Type, structs_in
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.variation import is_conditional


def declared_needs(target: Target) -> Iterator[Need]:
    """Every expression of the struct's type goes back to one of these names."""
    index, type_, home = target.index, target.type, target.record.site.path
    yield Need(target.array.encode(), "layout", home)
    if target.is_ruled_out:
        return
    if target.record.tag:
        yield Need(target.record.tag.encode(), "layout", home)
    for name in index.names.get(type_, ()):
        yield Need(name.word.encode(), "layout" if name.kind == "typedef" else "object", name.path)
    for symbol, path in index.functions.get(type_, ()):
        if symbol.name.isidentifier():
            yield Need(symbol.name.encode(), "object", path)
    for record, field, _ in index.holders.get(type_, ()):
        if field.isidentifier() and record.site.path in target.tree:
            yield Need(field.encode(), "object", record.site.path, form="member")
        # An initializer list can fill a field without naming it, but not without its struct.
        if record.type.name.isidentifier() and record.site.path in target.tree:
            yield Need(record.type.name.encode(), "hint", record.site.path, form="initializer")


def missing_definitions(program: Program) -> set[Need]:
    """A function that the project declares may be defined in a branch that was not built."""
    return {
        Need(symbol.name.encode(), "hint", form="definition")
        for symbol in program.calls_to
        if symbol in program.prototypes and symbol not in program.functions
        if symbol.name.isidentifier() and not program.rule_for(symbol)
    }


def _add_wrappers(target: Target, needs: Needs) -> None:
    """With other macros, a wrapper may look at a size that it now only hands on."""
    usage, tree = target.usage, target.tree
    calls = [call for call, each in usage.allocations.items() if not each.role.observes]
    calls += usage.whole_object
    summaries, seen = target.graph.summaries, set[Body]()
    for call in calls:
        if call.callee and (summaries.allocator(call.callee) or summaries.byte_operation(call)):
            for body in set(target.definitions(call)) - seen:
                seen.add(body)
                calls += body.calls
    for function in (body.function for body in seen if body.function.site.path in tree):
        path = function.site.path
        tokens = list(tree[path].tokens(*function.span))
        needs.sites.update(Site.at(path, t.start) for t in tokens if tree.macros.named(t.text))
        if any(token.text == b"assert" for token in tokens):
            names = filter(None, function.parameter_names)
            needs.words.update(Need(name.encode(), "layout", path, function.span) for name in names)


def _taken_for_objects(target: Target) -> Iterator[tuple[Body, Value]]:
    """The pointers that twins are given as objects, whatever their type."""
    usage = target.usage
    for body, call, operation in usage.whole_object.values():
        yield from ((body, call.arguments[index]) for index in operation.objects)
    for span in usage.spanning.values():
        op = span.body.definitions.get(span.body.plain(span.address))
        yield span.body, op.base if isinstance(op, (Member, Shift)) else span.address
    for call, each in usage.allocations.items():
        places = (each.role.resizes, each.role.copies)
        yield from ((each.body, call.arguments[index]) for index in places if index is not None)


def _other_sources(target: Target) -> Iterator[Need]:
    """In another branch, a call or a `return` may supply something that is no object."""
    graph = target.graph
    ways = (
        way_back(graph, frame, value, lambda type_: type_ is target.pointer)
        for body, value in _taken_for_objects(target)
        for frame in graph.frames_of.get(body, ())
    )
    for body, value in {(frame.body, value) for way in ways for frame, value in way}:
        function, symbol = body.function, body.function.symbol
        if symbol and symbol.name.isidentifier() and body.parameter_index(value) is not None:
            yield Need(symbol.name.encode(), "object", symbol.path)
        if value in body.returned and not (symbol and graph.summaries.allocator(symbol)):
            yield Need(b"return", "hint", function.site.path, function.span)


def _optional_functions(analysis: Analysis, program: Program) -> set[Site]:
    """The uses of macros that name a function in some configuration, and may be null in this."""
    tree = analysis.tree
    functions = {b"free", *(symbol.name.encode() for symbol in program.functions)}
    names = {
        macro.name
        for path in tree.texts
        for macro in tree.macros.in_file(path)
        if macro.parameters is None and len(macro.words) == 1 and macro.words <= functions
        if is_conditional(tree, path, macro.start)
    }
    return {
        Site.at(path, offset)
        for name in names
        for path, offset in analysis.mentions.find(name)
        if tree[path].token_at(tree[path].token_at(offset).end).text != b"("
    }


def flow_needs(graph: Graph, targets: list[Target]) -> dict[Target, Needs]:
    """The names that hold an object, whatever their type."""

    def weight_of(target: Target, holder: Type) -> Weight:
        return "object" if target.type in structs_in(holder) else "maybe-object"

    fixed = graph.tokens.mask(Fixed)
    found = needs_for(
        graph, {t: graph.tokens.of_split(t.split) & fixed for t in targets}, weight_of
    )
    functions = _optional_functions(targets[0].analysis, graph.program) if targets else set()
    named = graph.stored_measures.names
    measures_kept = {
        Need(name.encode(), "hint", path) for name, path in named if name.isidentifier()
    }
    for target, needs in found.items():
        usage = target.usage
        calls = (*usage.allocations, *usage.typed_frees, *usage.whole_object, *usage.spanning)
        needs.sites.update(free.site for free in usage.untyped_frees)
        needs.sites.update(call.site for call in calls)
        # Another definition of a macro may give a size that does not count the struct.
        measures = graph.program.layout_uses(Measure, target.type)
        needs.sites.update(each.site for each in measures if each.site.in_macro)
        _add_wrappers(target, needs)
        needs.sites.update(functions)
        needs.words.update(declared_needs(target), _other_sources(target), measures_kept)
        for holder in {each.holder for each in usage.roomy}:
            names = [holder.name, *(f.name for f in graph.program.records[holder][0].fields)]
            needs.words.update(
                Need(n.encode(), "layout", holder.path) for n in names if n.isidentifier()
            )
    return found
