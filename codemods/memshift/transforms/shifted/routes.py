"""How each allocation comes to give a shifted object."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from memshift.core.sites import Site
from memshift.flow.bodies import Body
from memshift.flow.graph import Frame, Graph
from memshift.flow.roles import callee_name
from memshift.flow.tokens import Allocation, Mark, Target
from memshift.ir.ops import Call, Member, Store
from memshift.ir.types import Integer, Pointer, Type, is_untyped, target_of
from memshift.project.placement import SMALLEST_PAGE, least_bytes
from memshift.transforms.malloc.decisions import Decisions
from memshift.transforms.malloc.family import Chain, FamilyUse
from memshift.transforms.malloc.requests import WrapperCall
from memshift.transforms.shifted.objects import Objects, is_shifted, sized_arguments
from memshift.transforms.shifted.subject import MALLOC_ALIGNMENT, Subject

_RELEASING = re.compile(r"(?i)free|release|dealloc|dispose|recycle|put")
_OWN_ALLOCATOR = "Give the struct's objects an allocating function of their own, around `malloc`."


def twin_of(use: FamilyUse) -> str:
    """What the runtime calls a function of libc's, less its prefix."""
    return "memalign" if use.name == "aligned_alloc" else use.name


class Renamed(NamedTuple):
    """A call of libc's, which calls the struct's own function."""

    allocation: Allocation
    use: FamilyUse


class Copied(NamedTuple):
    """A wrapper's call, which calls a copy of the wrapper that takes a shift."""

    allocation: Allocation
    call: WrapperCall


class Enlarged(NamedTuple):
    """Any other allocator is asked for more, and the object is placed in its block."""

    allocation: Allocation


Route = Renamed | Copied | Enlarged


class Routes:
    def __init__(self, decisions: Decisions) -> None:
        self._decisions, self._graph = decisions, decisions.flow.graph
        self._program = self._graph.program

    @cached_property
    def _chains(self) -> dict[Allocation, list[Chain]]:
        found = defaultdict(list)
        for chain in (chain for use in self._decisions.flow.family.uses for chain in use.chains):
            found[chain.allocation].append(chain)
        return found

    @cached_property
    def _at_site(self) -> dict[Site, list[Allocation]]:
        found = defaultdict(list)
        for call, allocation in self._graph.allocations.items():
            found[call.site].append(allocation)
        return found

    def uses_of(self, allocation: Allocation) -> list[FamilyUse]:
        return [chain.use for chain in self._chains.get(allocation, ())]

    def choose(self, subject: Subject, objects: Objects) -> Iterator[Route]:
        """For the allocations that are not shifted yet. One that has no route blocks."""
        for call, body in objects.custom.items():
            self._block_custom(subject, body, call)
        for allocation in (each for each in objects.allocations if not is_shifted(each)):
            site = allocation.call.site
            if not set(self._at_site[site]) <= set(objects.allocations):
                message = f"one `{callee_name(allocation.call)}` here serves other things too"
                subject.verdicts.block("shared-allocation", site, message)
                continue
            route = self._exact_route(allocation)
            if not isinstance(route, str):
                yield route
            elif self._can_enlarge(subject, allocation, route):
                yield Enlarged(allocation)

    def _exact_route(self, allocation: Allocation) -> Renamed | Copied | str:
        """Or else why the runtime cannot supply the block."""
        call, uses, name = allocation.call, self.uses_of(allocation), callee_name(allocation.call)
        if allocation.role.declared or not uses:
            return f"its memory comes from `{name}`, which is an allocator of its own"
        if not call.callee:
            return f"its memory comes from the pointer `{name}`"
        if direct := next((use for use in uses if use.site == call.site), None):
            return Renamed(allocation, direct)
        calls = self._decisions.requests.outermost_calls(uses[0])
        wrapper = next((each for each in calls if each.site == call.site), None)
        covered = {step.call for route in wrapper.routes for step in route} if wrapper else set()
        if wrapper and (obstacle := self._decisions.twins.obstacle(wrapper)):
            return obstacle.message
        if not wrapper or not covered.issuperset(allocation.role.inner):
            return f"`{name}` may get its memory from another allocator than libc's"
        functions = (step.body.function for route in wrapper.routes for step in route[1:])
        for function in functions:
            text, signature = self._decisions.flow.tree[function.site.path], function.signature
            end = text.end_of_calls(function.site.offset)
            if not signature or signature.variadic or text.token_at(end).text != b"{":
                return f"`{function.name}` has no plain list of parameters, so it cannot be copied"
        return Copied(allocation, wrapper)

    def _can_enlarge(self, subject: Subject, allocation: Allocation, why_not_exact: str) -> bool:
        site, verdicts = allocation.call.site, subject.verdicts
        if not subject.placement.sits_on_libc:
            message = f"the object cannot be on the heap that was asked for: {why_not_exact}"
            verdicts.block("not-on-heap", site, message, _OWN_ALLOCATOR)
        elif problem := self._problem(subject, allocation):
            message = f"the object cannot start further into its block: {problem}"
            message += f"; and {why_not_exact}" * (not allocation.role.declared)
            verdicts.block("unshiftable-allocator", site, message)
        elif self._has_unknown_target(allocation):
            self._block_custom(subject, allocation.body, allocation.call)
        else:
            return True
        return False

    def _problem(self, subject: Subject, allocation: Allocation) -> str:
        body, call, role = allocation.body, allocation.call, allocation.role
        name, sizes = f"`{callee_name(call)}`", [call.arguments[index] for index in role.size]
        if holder := holder_among(self._graph, [call, *role.inner]):
            return holder
        if role.resizes is not None and body.sources(call.arguments[role.resizes]):
            return f"{name} resizes the block, and would not move the object within it"
        if self.promised(allocation) > least_bytes(subject.placement.alignment):
            return f"{name} may be asked for a stricter alignment than the array would have"
        if role.stores is not None:
            return f"{name} hands the block back through a parameter"
        if role.copies is not None or role.terminates:
            return f"{name} fills the block from its start"
        if role.observes and not role.declared:
            return f"{name} counts or tests the size, and cannot be copied"
        if len(sizes) > 1 and 1 not in map(body.constant, sizes):
            return f"{name} takes a count and a size, and neither is 1"
        types = (b.types[b.function.parameters[i]] for b in self._bodies(call) for i in role.size)
        if any(isinstance(t, Integer) and t.size < self._program.pointer_size for t in types):
            return f"{name} takes a size that is narrower than `size_t`"
        return ""

    def promised(self, allocation: Allocation) -> int:
        """The alignment that the code may count on. One that is no constant may be a page."""
        body, call, role = allocation.body, allocation.call, allocation.role
        steps = [step for chain in self._chains.get(allocation, ()) for step in chain.steps[-1:]]
        wanted: list[int | None] = [MALLOC_ALIGNMENT]
        for owner, each in steps:
            inner = self._graph.summaries.allocator_at(owner, each)
            if inner and inner.alignment is not None:
                wanted.append(owner.constant(each.arguments[inner.alignment]))
        if role.declared and re.search(r"(?i)align|^_mm_|^mkl_", callee_name(call)):
            others = (value for index, value in enumerate(call.arguments) if index not in role.size)
            wanted += [body.constant(v) for v in others if isinstance(body.types[v], Integer)]
        return max(each or SMALLEST_PAGE for each in wanted)

    def _bodies(self, call: Call) -> list[Body]:
        return self._program.functions.get(call.callee, []) if call.callee else []

    def _has_unknown_target(self, allocation: Allocation) -> bool:
        """The role of a call through a pointer is a guess, until its targets bear it out."""
        graph, calls = self._graph, {allocation.call, *allocation.role.inner}
        frames = [*graph.frames_of[allocation.body], *self._frames.get(allocation, ())]
        for frame in frames:
            for call in (each for each in frame.body.calls if each in calls and not each.callee):
                if call.pointer_name in graph.summaries.declared_names:
                    continue
                bits = graph.solver[frame.base + call.pointer]
                targets = (t for t in graph.tokens.among(bits, Target) if isinstance(t, Target))
                roles = [graph.summaries.allocator(target.symbol) for target in targets]
                if bits & graph.tokens.known(Mark.OUTSIDE) or not all(
                    role and not role.keeps and not role.observes for role in roles
                ):
                    return True
        return bool(allocation.role.prefixed)  # which only some runs take for an allocator

    @cached_property
    def _frames(self) -> dict[Allocation | None, list[Frame]]:
        found = defaultdict(list)
        for frame in self._graph.frames:
            found[frame.allocation].append(frame)
        return found

    def _block_custom(self, subject: Subject, body: Body, call: Call) -> None:
        name = callee_name(call)
        if holder := holder_among(self._graph, [call]):
            message = f"the object cannot start further into its block: {holder}"
            subject.verdicts.block("unshiftable-allocator", call.site, message)
            return
        sizes = sized_arguments(self._graph, subject.type, body, call) or [0]
        tables = [f"[allocators.{name}]", f"size = {sizes[-1]}"]
        message = f"its memory comes from `{name}`, which is more than a wrapper"
        subject.verdicts.block("custom-allocator", call.site, message, self.advice(subject, tables))

    @cached_property
    def _releases(self) -> dict[Type, list[tuple[Body, Call, int]]]:
        """By the type that it had, each untyped argument of a call that is named like a free."""
        found = defaultdict(list)
        for body in self._program.bodies:
            for call in (each for each in body.calls if _RELEASING.search(callee_name(each))):
                for index, value in enumerate(call.arguments):
                    if is_untyped(target_of(body.types[value])):
                        found[body.types[body.plain(value)]].append((body, call, index))
        return found

    def advice(self, subject: Subject, tables: list[str]) -> str:
        """The deallocators are a guess: calls that are given an object, and look like a free."""
        frees: dict[str, list[str]] = {}
        for body, call, index in self._releases.get(Pointer(subject.type), ()):
            if not self._graph.summaries.deallocator_at(call, index):
                sizes = sized_arguments(self._graph, subject.type, body, call)
                keys = [f"block = {index}", *(f"size = {each}" for each in sizes[:1])]
                frees[f"[deallocators.{callee_name(call)}]"] = keys
        lines = [*tables, *(line for head, keys in frees.items() for line in (head, *keys))]
        opening = "Add this to memshift.toml" if lines else ""
        if not frees:
            opening = "Name the function that frees it under [deallocators]"
            opening += ", and add this" if lines else ""
        asserts = (
            "each allocator returns a new block of that size, and that every block ends in one of "
            "the deallocators"
        )
        return "\n".join([f"{opening}. It asserts that {asserts}.", *lines])


def holder_among(graph: Graph, calls: list[Call]) -> str:
    """What an allocator does with its block's start, which only the object's start would suit."""
    functions = graph.program.functions
    for body in (body for call in calls if call.callee for body in functions.get(call.callee, ())):
        block = body.copies(source for each in body.returned for source in body.sources(each))
        users = [op for value in block for op in body.users.get(value, ())]
        stores = [op for op in users if isinstance(op, Store) and op.field]
        written = [op.field for op in stores if op.base in block and op.field]
        written += [op.field for op in users if isinstance(op, Member)]
        kept = [op.field for op in stores if op.source in block and op.field]
        deeds = [f"sets its member `{each.name}`" for each in written[:1]]
        deeds += [f"keeps its address in `{each.name}`" for each in kept[:1]]
        if deeds:
            return f"`{body.function.name}` {' and '.join(deeds)} before it returns the block"
    return ""
