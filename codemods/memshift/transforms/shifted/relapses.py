"""Newer code that treats a shifted struct the old way, and the edits that settle it."""

from collections.abc import Iterator
from dataclasses import replace

from memshift.core.sites import Site
from memshift.csource.names import Names
from memshift.csource.style import margins_of
from memshift.flow.analysis import Analysis
from memshift.transforms.arrays.relapses.rule import Relapsed
from memshift.transforms.diagnostics import Diagnostic
from memshift.transforms.shifted.deallocators import UNSHIFT
from memshift.transforms.shifted.rule import ShiftRule
from memshift.transforms.shifted.study import Study, study_all

_FIX = "Run `memshift check --fix`."


def find_shifted_relapses(analysis: Analysis) -> Iterator[Relapsed]:
    tree = analysis.tree
    rule = ShiftRule(analysis, names := Names(tree), survey=False)
    if not rule.has_markers:
        return
    flow = rule.read_for(rule.selection.earlier())
    for study in study_all(flow, rule.selection.earlier(), (), names):
        subject = study.subject
        blockers = [*subject.verdicts.blockers, *(study.later.blockers if subject.had_gaps else ())]
        blockers = [each for each in blockers if each.code != "kept"]
        is_fixable = not subject.verdicts.blocked
        diagnostics = dict.fromkeys(_fixable(study), is_fixable) | dict.fromkeys(blockers, False)
        diagnostics = {
            each: is_fixed
            for each, is_fixed in diagnostics.items()
            if not tree[each.site.path].kept(each.site.offset)
        }
        if diagnostics:
            field = subject.fields[0]
            home, name = subject.site_of(field), f"{subject.name}.{field}"
            fix = rule.change_of(study)
            margins = margins_of(tree.root, {edit.path for edit in fix.edits})
            fix = replace(fix, name=f"new uses of {name}", margins=margins)
            line, _ = tree[home.path].position(home.offset)
            yield Relapsed(name, home.path, line, diagnostics, fix)


def _fixable(study: Study) -> Iterator[Diagnostic]:
    name = study.subject.name
    for route in study.routes:
        message = f"this `{name}` is not shifted, so its array is not aligned"
        yield Diagnostic("unshifted-allocation", route.allocation.call.site, message, _FIX)
    edits = [*study.frees.followed.edits]
    edits += (each for each in study.rewrite.whole.edits if UNSHIFT.encode() + b"(" in each.text)
    for edit in edits:
        message = f"this is given a shifted `{name}`, which is not the start of its block"
        yield Diagnostic("libc-free", Site.at(edit.path, edit.start), message, _FIX)
    for _, store, _, _ in study.gaps.regions:
        message = f"this puts a region of `{name}` where it was before there were gaps"
        yield Diagnostic("old-layout", store.site, message, _FIX)
    for _, call, _ in study.gaps.spanning:
        message = f"this length leaves out the gaps between the regions of `{name}`"
        yield Diagnostic("old-copy", call.site, message, _FIX)
