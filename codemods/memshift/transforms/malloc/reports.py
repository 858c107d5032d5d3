"""What becomes of each allocation site, and what is worth knowing besides."""

from collections.abc import Iterator, Mapping

from memshift.analysis.allocators.family import RELEASES
from memshift.analysis.allocators.requests import named_functions, named_types, placement_at
from memshift.analysis.allocators.study import Allocation, Study
from memshift.analysis.arrays.target import Hazard
from memshift.core.model import AllocationReport, Edit, Finding, Status
from memshift.facts import Site, plain_name
from memshift.transforms.arrays.rule import findings
from memshift.transforms.malloc.unread_edits import spellings_for


def allocation_reports(
    study: Study,
    allocations: list[Allocation],
    movers: list[Allocation],
    layouts: Mapping[Edit, list[Allocation]],
) -> list[AllocationReport]:
    headers = {each: group for group in layouts.values() for each in group}
    moving = {mover.site for mover in movers}
    reports: dict[tuple[Site, str], AllocationReport] = {}
    for allocation in allocations:
        use, request, site = allocation.use, allocation.request, allocation.site
        if use.heap == "object" and allocation not in headers:
            continue
        hazards = [h for each in headers.get(allocation, [allocation]) for h in each.trail.hazards]
        status: Status = "convertible" if site in moving else "blocked"
        if use.heap not in ("libc", "object"):
            status = "converted"
        name = plain_name(request.inner[0].function) if request else use.name
        function = request.call.function if request else use.function
        blockers = findings(study.scene.tree, hazards) if status == "blocked" else ()
        reports[site, name] = _report(study, site, plain_name(function), name, status, blockers)
    return sorted((*reports.values(), *_unread_sites(study)), key=lambda r: (r.path, r.line))


def _report(
    study: Study, site: Site, function: str, name: str, status: Status, why: tuple[Finding, ...]
) -> AllocationReport:
    line, _ = study.scene.tree[site.path].position(site.offset)
    return AllocationReport(site.path, line, function, name, status, why)


def _unread_sites(study: Study) -> Iterator[AllocationReport]:
    """Their function and type are not known, so no narrowing but by path can rule them out."""
    scene = study.scene
    functions, types = {"", *named_functions(scene)}, named_types(scene)
    for name, site, message in study.unread.allocations():
        if any(placement_at(scene, site, function, types) for function in functions):
            why = findings(scene.tree, [Hazard("unread-code", site, message)])
            yield _report(study, site, "", name, "blocked", why)


def notes(study: Study, movers: list[Allocation]) -> list[Finding]:
    tree, hazards = study.scene.tree, []
    for site in dict.fromkeys(site for mover in movers for site in mover.unread):
        message = (
            "a moved block may reach code that could not be read, and is followed by its name alone"
        )
        hazards.append(Hazard("followed-by-name", site, message))
    for spelling in dict.fromkeys(each for mover in movers for each in spellings_for(study, mover)):
        if not spelling.in_macro:
            message = (
                "this frees in code that could not be read, and is rewritten by its name alone"
            )
            hazards.append(Hazard("followed-by-name", spelling.site, message))
    for path, text in tree.texts.items() if movers else ():
        for word in (name.encode() for name in sorted(RELEASES) if name.encode() in text.data):
            for offset in text.occurrences(word):
                is_call = text.token_at(offset + len(word)).text == b"("
                if is_call and study.unread.is_dead(path, offset):
                    message = "a free is left as it is here: it is disabled by `#if 0`"
                    hazards.append(
                        Hazard("disabled-code", Site(path, offset, path, offset), message)
                    )
    return list(findings(tree, hazards))
