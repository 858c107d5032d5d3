"""Where a struct cannot be split, its blocker names the shifted layout if that would work."""

from collections.abc import Sequence
from dataclasses import replace

from memshift.core.model import ArrayReport
from memshift.csource.names import Names
from memshift.flow.analysis import Analysis
from memshift.transforms.malloc.heap_flow import HeapFlow
from memshift.transforms.shifted.alignment import check_offset
from memshift.transforms.shifted.objects import ObjectFinder
from memshift.transforms.shifted.selection import Selection
from memshift.transforms.shifted.study import study_all
from memshift.transforms.shifted.subject import Subject

_SHIFTED = "`--layout shifted` would align this array, and leave the struct as it is."


def with_advice(
    analysis: Analysis, selection: Selection, reports: Sequence[ArrayReport], flow: HeapFlow | None
) -> list[ArrayReport]:
    """No more of the project is read for this."""
    blocked = {(each.path, each.line) for each in reports if each.status == "blocked"}
    tree, places = analysis.tree, dict[Subject, tuple[str, int]]()
    for records in selection.program.records.values() if blocked else ():
        record = next((each for each in records if each.last_field and not each.is_union), None)
        site = record and record.last_field
        if record and site and site.path in tree and record.site.path in tree:
            place = site.path, tree[site.path].position(site.offset)[0]
            if place in blocked:
                subject = selection.subject(record.type, record.fields[-1].name)
                check_offset(subject)
                places |= {} if subject.verdicts.blocked else {subject: place}
    if places:  # following the frees takes long, so it comes last
        finder = ObjectFinder(analysis.graph)
        found = {subject: finder.find(subject) for subject in places}
        places = {s: at for s, at in places.items() if found[s].allocations and not found[s].custom}
    if not places:
        return list(reports)
    flow = flow or HeapFlow(analysis, reads_on=False)
    studies = study_all(flow, list(places), (), Names(tree))
    working = {places[each.subject] for each in studies if not each.subject.verdicts.blocked}
    return [_advised(each) if (each.path, each.line) in working else each for each in reports]


def _advised(report: ArrayReport) -> ArrayReport:
    if report.status != "blocked":
        return report
    first = min(report.blockers, key=lambda finding: (-finding.sites, finding))
    sentence, *tables = first.remedy.split("\n")
    advised = replace(first, remedy="\n".join([f"{_SHIFTED} Otherwise: {sentence}", *tables]))
    return replace(report, blockers=tuple(advised if b is first else b for b in report.blockers))
