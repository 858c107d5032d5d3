"""Which allocations the user asked for: by path, function, element type, or where they go."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from memshift.core.model import Placement
from memshift.core.sites import Site
from memshift.csource.tree import SourceTree
from memshift.flow.graph import Graph
from memshift.ir.ops import Cast, Load, Local, Store, Value
from memshift.ir.types import Floating, Struct, Type, target_of
from memshift.project.model import Project
from memshift.transforms.diagnostics import Diagnostic
from memshift.transforms.malloc.family import Chain, Family, FamilyUse, Step

_FLOATS: dict[Type | None, str] = {
    Floating(4): "float",
    Floating(8): "double",
    Floating(16): "long double",
}


@dataclass(eq=False)
class WrapperCall:
    """One token that calls a wrapper, with all that it allocates in any configuration."""

    step: Step
    routes: dict[tuple[Step, ...], FamilyUse] = field(default_factory=dict)
    """From this call down to each that gets the memory."""
    blocks: int = 0
    resized: int = 0

    @property
    def site(self) -> Site:
        return self.step.call.site

    @property
    def wrapper(self) -> str:
        return next(iter(self.routes))[1].body.function.name


@dataclass
class Wishes:
    """What the fields that hold some allocations make of them, by the token of each."""

    wanted: dict[Site, Placement] = field(default_factory=dict)
    held: dict[Site, Diagnostic] = field(default_factory=dict)
    """These have to stay."""


class Requests:
    def __init__(
        self, project: Project, tree: SourceTree, graph: Graph, family: Family, wishes: Wishes
    ) -> None:
        self._wanted = wishes.wanted
        self._project, self._tree, self._graph = project, tree, graph
        settings = project.settings
        layers = (settings.command_line, settings.config, *settings.config.paths.values())
        self._types = {name for layer in layers for name in layer.malloc_types or ()}
        self._functions = {glob for layer in layers for glob in layer.malloc_functions or ()}
        self._placements: dict[tuple[str, str, frozenset[str]], Placement | None] = {}
        self._calls: dict[Site, WrapperCall] = {}
        for chain in (chain for use in family.uses for chain in use.chains):
            for index, step in enumerate(chain.steps[:-1]):
                call = self._calls.setdefault(step.call.site, WrapperCall(step))
                call.routes[chain.steps[index:]] = chain.use
                call.blocks |= chain.blocks
                call.resized |= chain.resized
        self._add_other_definitions(family)

    def _add_other_definitions(self, family: Family) -> None:
        """Another configuration's wrapper may have been read without the functions that call it."""
        summaries, uncalled = self._graph.summaries, defaultdict(list)
        for chain in (chain for use in family.uses for chain in use.chains):
            body, call = chain.steps[0]
            symbol = body.function.symbol
            role = summaries.allocator(symbol) if symbol and symbol.path else None
            if role and call in role.inner and symbol not in self._graph.program.calls_to:
                uncalled[body.function.name].append((role.shape, chain))
        for each in self._calls.values() if uncalled else ():
            own = summaries.allocator_at(*each.step)
            for shape, chain in uncalled.get(each.wrapper, ()):
                path = chain.steps[0].body.function.site.path
                if own and own.shape == shape and path in self._tree.included_by(each.site.path):
                    each.routes[each.step, *chain.steps] = chain.use
                    each.blocks |= chain.blocks

    def _placement(self, path: str, function: str, types: Iterable[str]) -> Placement | None:
        key, project = (path, function, frozenset(types)), self._project
        if key not in self._placements:
            is_in_scope = path in self._tree and project.in_scope(path)
            self._placements[key] = project.settings.for_allocation(*key) if is_in_scope else None
        return self._placements[key]

    def may_be_asked_for(self, path: str) -> bool:
        """For an allocation whose function and type are not known."""
        return any(self._placement(path, each, self._types) for each in ("", *self._functions))

    def placement_of(self, use: FamilyUse) -> Placement | None:
        wanted = self._wanted.get(use.site)
        return wanted or self._placement(use.site.path, use.function, self._element_types_of(use))

    def _element_types_of(self, use: FamilyUse) -> set[str]:
        steps = {chain.steps[-1] for chain in use.chains} if self._types else ()
        return {name for step in steps for name in self._element_types(step, use)}

    def outermost_calls(self, use: FamilyUse) -> list[WrapperCall]:
        sites = (chain.steps[0].call.site for chain in use.chains if chain.steps[1:])
        return [self._calls[site] for site in dict.fromkeys(sites)]

    def wrapper_calls(self, use: FamilyUse) -> dict[WrapperCall, Placement | None]:
        """The calls of the wrappers around a use, outward until one is asked for."""
        return dict(self._first_asked(chain) for chain in use.chains if chain.steps[1:])

    def _first_asked(self, chain: Chain) -> tuple[WrapperCall, Placement | None]:
        for step in reversed(chain.steps[:-1]):
            types = self._element_types(step, chain.use) if self._types else ()
            site, function = step.call.site, step.body.function.name
            if placement := self._wanted.get(site) or self._placement(site.path, function, types):
                return self._calls[site], placement
        return self._calls[chain.steps[0].call.site], None

    def later_placements(self, use: FamilyUse) -> set[Placement | None]:
        """For a block that starts as `void *`: one for each type that it takes on far from here."""
        if not self._types or self._element_types_of(use):
            return set()
        views = (names for names, blocks in self._views if blocks & use.blocks)
        return {self._placement(use.site.path, use.function, names) for names in views}

    @cached_property
    def _views(self) -> list[tuple[set[str], int]]:
        blocks: dict[Type, int] = defaultdict(int)
        names: dict[Type, set[str]] = defaultdict(set)
        for view in self._graph.views:
            blocks[view.target] |= self._graph.solver[view.source.node]
            names[view.target].update(view.op.names if isinstance(view.op, Cast) else ())
        return [(names[type_] | _names_of(type_), bits) for type_, bits in blocks.items()]

    def _element_types(self, step: Step, use: FamilyUse) -> set[str]:
        """What the result is converted to point at; failing that, what its size measures."""
        if use.name in ("strdup", "strndup"):
            return {"char"}
        body, call = step
        role, names = self._graph.summaries.allocator_at(body, call), set()
        stores = role.stores if role else None
        starts = [call.value]
        if stores is not None:
            output = body.plain(call.arguments[stores])
            names |= _names_of(target_of(target_of(body.types[output]) or body.types[output]))
            starts = _loads_of(step, output)
        copies = _copies_through_locals(step, starts)
        ops = map(body.definitions.get, copies)
        casts = [op for op in ops if isinstance(op, Cast) and op.names]
        names.update(name for op in casts for name in op.names)
        # The IR knows a float only by its size, which `float complex` shares with `double`.
        named = {target_of(body.types[op.value]) for op in casts} & _FLOATS.keys()
        for type_ in {target_of(body.types[value]) for value in copies} - named:
            names |= _names_of(type_)
        names -= {"void", ""}
        if names and stores is None:
            return names
        for measure in self._graph.sizes.terms(body, call.arguments, into_callers=False).measures:
            if measure.what == "size":
                names |= _names_of(measure.type) | self._measured_text(measure.site)
        return names

    def _measured_text(self, site: Site) -> set[str]:
        text = self._tree.texts.get(site.spelled_path)
        opener = text.token_at(text.token_at(site.spelled_offset).end) if text else None
        closer = text.closing(opener) if text and opener and opener.text == b"(" else None
        if not (text and opener and closer):
            return set()
        return {text.code[opener.end : closer.start].decode(errors="replace")}


def _names_of(type_: Type | None) -> set[str]:
    return {type_.name if isinstance(type_, Struct) else _FLOATS.get(type_, "")} - {""}


def _loads_of(step: Step, address: Value) -> list[Value]:
    users = step.body.users.get(address, ())
    return [op.value for op in users if isinstance(op, Load) and not op.field]


def _copies_through_locals(step: Step, starts: list[Value]) -> set[Value]:
    body = step.body
    copies = body.copies(filter(None, starts))
    for op in [op for value in copies for op in body.users.get(value, ())]:
        is_variable = isinstance(op, Store) and isinstance(body.definitions.get(op.base), Local)
        if is_variable and isinstance(op, Store) and not op.field:
            copies |= body.copies(_loads_of(step, op.base))
    return copies
