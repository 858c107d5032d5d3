"""A plan's verdicts, as they stand once some of its changes are in."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from memshift.core.catalog import explain
from memshift.core.model import ORIGIN_FINDINGS, Change, FieldPlan, FieldReport, Origin, Paths
from memshift.report.outcome import Failed

_MOST_OF_A_KIND = 16
"""Origins that are listed. A container can lead to all of a program's."""


def settle_fields(
    plans: Sequence[FieldPlan],
    made: Sequence[Change] = (),
    failed: Failed = (),
    written: bool = False,
) -> tuple[FieldReport, ...]:
    """With no change `made`, the verdicts are on the code as it is."""
    done, causes = {change.name for change in made}, {c.name: cause for c, cause in failed}
    reports = []
    for plan in plans:
        needed = dict.fromkeys(move.change for _, move in plan.paths if move)
        now = {m.origin if m and m.change in done else origin for origin, m in plan.paths}
        report = _judged(plan.report, sorted(now))
        if lost := tuple(dict.fromkeys(causes[name] for name in needed if name in causes)):
            report = replace(report, shape=None)
            if report.status:
                report = replace(report, status="blocked", blockers=(*report.blockers, *lost))
        elif written and not done.issuperset(needed):
            report = replace(report, shape=None)
        elif written and report.status == "convertible":
            report = replace(report, status="converted")
        reports.append(report)
    return tuple(reports)


def _judged(report: FieldReport, origins: list[Origin]) -> FieldReport:
    counts: Counter[object] = Counter()
    listed = []
    for origin in origins:
        counts[origin.kind, origin.carved] += 1
        listed += [origin] * (counts[origin.kind, origin.carved] <= _MOST_OF_A_KIND)
    codes = sorted({code for each in origins if (code := ORIGIN_FINDINGS.get(each.kind))})
    return replace(
        report,
        aligned=_paths([each.alignment >= report.alignment for each in origins]),
        shareable=_paths([each.shareable for each in origins]),
        origins=tuple(listed),
        more_origins=len(origins) - len(listed),
        advice=tuple(" ".join(explain(code).remedy.split()) for code in codes),
    )


def _paths(holds: list[bool]) -> Paths:
    return "none" if not any(holds) else "all" if all(holds) else "some"
