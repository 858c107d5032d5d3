"""From a struct to its edits or its blockers, over one solved graph."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from memshift.core.sites import Site
from memshift.csource.expansion_edits import Respelled
from memshift.csource.names import Names
from memshift.flow.coverage.needs import Need
from memshift.flow.tokens import Allocation
from memshift.transforms.diagnostics import Diagnostic
from memshift.transforms.malloc.decisions import Decisions
from memshift.transforms.malloc.family import blocks_in, union
from memshift.transforms.malloc.heap_flow import HeapFlow
from memshift.transforms.malloc.pieces import Piece
from memshift.transforms.malloc.requests import Wishes
from memshift.transforms.registration import registrations
from memshift.transforms.rule import Claim
from memshift.transforms.shifted import alignment
from memshift.transforms.shifted.carving.slots import Slots
from memshift.transforms.shifted.change import ChangeWriter, Rewrite
from memshift.transforms.shifted.frees import Frees, find_frees, is_foreign
from memshift.transforms.shifted.gaps import Gaps, plan_gaps
from memshift.transforms.shifted.objects import ObjectFinder, Objects, constant_size
from memshift.transforms.shifted.routes import Copied, Renamed, Route, Routes
from memshift.transforms.shifted.subject import MALLOC_ALIGNMENT, Subject, Verdicts
from memshift.transforms.shifted.vector_loads import check_vector_loads
from memshift.transforms.shifted.wrappers import WrapperCopies


@dataclass(eq=False)
class Study:
    subject: Subject
    objects: Objects
    routes: list[Route]
    later: Verdicts
    """On the regions that take a gap. The first can be aligned without them."""
    frees: Frees = field(default_factory=Frees)
    gaps: Gaps = field(default_factory=Gaps)
    rewrite: Rewrite = field(default_factory=lambda: Rewrite(Piece(), Respelled()))

    @property
    def is_open_ended(self) -> bool:
        """Whether the array is more than its bound says."""
        record = self.subject.record
        sizes = map(constant_size, self.objects.allocations)
        is_larger = any(size is None or size > record.size for size in sizes)
        is_flexible = bool(self.subject.array) and record.bound is None
        return is_flexible or is_larger or bool(self.objects.custom)


def needs_of(subject: Subject) -> Iterator[Need]:
    """An allocation names the struct or measures a pointer to it, and a region is named."""
    home = subject.record.site.path
    for word in subject.words:
        yield Need(word.encode(errors="surrogateescape"), "layout", home)
    for name in subject.carving.fields if subject.carving else ():
        yield Need(name.encode(errors="surrogateescape"), "object", home, form="member")


def study_all(
    flow: HeapFlow, subjects: Sequence[Subject], claims: Sequence[Claim], names: Names
) -> list[Study]:
    decisions = Decisions(flow, Wishes())
    finder, router, studies = ObjectFinder(flow.graph), Routes(decisions), []
    for subject in subjects:
        objects = finder.find(subject)
        _keep_heap(subject, router, objects.allocations)
        alignment.check_offset(subject)
        routes = list(router.choose(subject, objects))
        studies.append(Study(subject, objects, routes, Verdicts(flow.tree, subject.name)))
    every = [route for study in studies for route in study.routes]
    copied = (route.allocation for route in every if isinstance(route, Copied))
    copies = WrapperCopies(decisions, names, {c for a in copied for c in (a.call, *a.role.inner)})
    slots = Slots(flow.graph)
    taken = {site for claim in claims for site in claim.own_sites}
    renamed = {route.use.site: route.use for route in every if isinstance(route, Renamed)}
    for study in studies:
        subject, allocations = study.subject, study.objects.allocations
        blocks = union(each.start for each in allocations)
        _check_objects(study, flow)
        for each, bits in registrations(flow.graph) if subject.placement.memory == "usm" else ():
            if blocks_in(flow.graph, bits) & blocks:
                subject.verdicts.block(each.code, each.site, each.message)
        if subject.verdicts.blocked and not subject.markers:
            continue  # the rest may be its consequences
        had = max(map(router.promised, allocations), default=MALLOC_ALIGNMENT)
        alignment.check_reliance(subject, flow.graph, blocks, had)
        check_vector_loads(subject, flow.graph, blocks, had)
        # Another struct's realloc will be the runtime's, unless that struct turns out blocked.
        apart = {site for site, use in renamed.items() if not flow.reaching.get(use, 0) & blocks}
        own = {route.allocation.call.site for route in study.routes if isinstance(route, Renamed)}
        study.frees = find_frees(subject, decisions, allocations, taken | apart | own, names)
        _check_frees(study, flow, router, claims)
        if any(map(subject.is_later, subject.fields if subject.had_gaps else subject.requests)):
            gaps = plan_gaps(subject, study.objects, flow, slots, study.later)
            study.gaps = gaps if subject.had_gaps or not study.later.blocked else Gaps()
        if not subject.verdicts.blocked:
            writer = ChangeWriter(subject, flow, copies, names)
            study.rewrite = writer.write(study.routes, study.frees, study.gaps)
    return studies


def _keep_heap(subject: Subject, router: Routes, allocations: list[Allocation]) -> None:
    """Objects that `--malloc` has moved to the USM heap stay there."""
    heaps = (use.heap for each in allocations for use in router.uses_of(each))
    if "usm" in heaps and subject.placement.sits_on_libc and not subject.markers:
        subject.placement = replace(subject.placement, memory="usm")


def _check_objects(study: Study, flow: HeapFlow) -> None:
    subject, objects, tree = study.subject, study.objects, flow.tree
    verdicts, others = subject.verdicts, {s: w for s, w in objects.others.items() if s.path in tree}
    if not objects.allocations and not objects.custom and not subject.markers:
        message = "nothing in the project allocates it"
        message += "" if subject.array else " with room behind it"
        verdicts.block("never-allocated", subject.record.site, message)
    for site, what in others.items():
        message = f"{what} is not shifted, so this `{subject.name}` is left unaligned"
        verdicts.notes.append(Diagnostic("unaligned-object", site, message))
    for store, name in subject.carving.strays if subject.carving else ():
        message = f"`{subject.name}.{name}` is pointed elsewhere here, which need not be aligned"
        verdicts.notes.append(Diagnostic("unaligned-object", store.site, message))
    for unread in (each for each in flow.analysis.unread(needs_of(subject)) if not each.dead):
        text, word = tree[unread.path], unread.need.word.decode(errors="replace")
        site = Site.at(unread.path, unread.offset)
        diagnostic = Diagnostic("unread-code", site, f"`{word}` is used here, and {unread.reason}")
        measuring = (call.text for call in text.enclosing_calls(unread.offset))
        if any(name.endswith((b"sizeof", b"offsetof")) for name in measuring):
            verdicts.doubt(diagnostic)


def _check_frees(study: Study, flow: HeapFlow, router: Routes, claims: Sequence[Claim]) -> None:
    subject, frees = study.subject, study.frees
    foreign = [each for each in study.objects.allocations if is_foreign(flow.graph, each)]
    if foreign and not (frees.functions or frees.calls or subject.verdicts.blocked):
        message = "it reaches no declared deallocator, which would have to find its block"
        subject.verdicts.block(
            "custom-allocator", foreign[0].call.site, message, router.advice(subject, [])
        )
    blocks = union(each.start for each in study.objects.allocations)
    for site in (use.site for use, held in flow.reaching.items() if held & blocks):
        for claim in claims:
            is_copied = (site.path, site.offset) in claim.macros.redirected
            if is_copied and site not in claim.following_sites:
                message = f"this use of a macro is rewritten for {claim.change.name}"
            elif claim.layout == "inline" and site in claim.own_sites:
                message = f"this call is rewritten for {claim.change.name}, and stays with libc"
            else:
                continue
            subject.verdicts.block("conflicting-change", site, message)
