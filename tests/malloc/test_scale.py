"""The rule's work grows with the sites, and not with their square."""

import sys

from memshift.app.planner import plan_project
from memshift.project.load import load_project
from memshift.project.options import Options
from memshift.transforms.malloc.rule import MOST_CHANGES

PRELUDE = """\
#include <stdlib.h>
void take(void *);
void *xm(size_t n) { void *p = malloc(n); if (!p) abort(); return p; }
void *kept[9], *given[9];
int main(void) { return 0; }
"""
BODY = (
    "float *a = xm(n); kept[n] = malloc(n); given[n] = calloc(1, n);"
    "free(a); free(kept[0]); take(given[0]);"
)


def planned(folder, functions):
    """The plan, and how many of the rule's lines ran to make it."""
    folder.mkdir()
    bodies = (f"void f{i}(int n) {{ {BODY} }}\n" for i in range(functions))
    (folder / "a.c").write_text(PRELUDE + "".join(bodies))
    project, lines = load_project([folder], Options(malloc=True, memory="usm", jobs=1)), 0

    def count(frame, event, argument):
        nonlocal lines
        lines += 1
        return count

    before = sys.gettrace()
    sys.settrace(
        lambda frame, *_: count if "malloc" in frame.f_globals.get("__name__", "") else None
    )
    try:
        return plan_project(project), lines
    finally:
        sys.settrace(before)


def test_four_times_the_sites_take_about_four_times_the_work(tmp_path):
    small, small_work = planned(tmp_path / "small", 2 * MOST_CHANGES)
    large, large_work = planned(tmp_path / "large", 8 * MOST_CHANGES)
    statuses = [site.status for site in large.allocations]
    assert statuses.count("convertible") == statuses.count("blocked") + 1 == 8 * MOST_CHANGES + 1

    def size(plan):
        edits = sum(len(change.edits) for change in plan.changes)
        return edits + sum(b.sites for site in plan.allocations for b in site.blockers)

    assert size(large) < 4.5 * size(small)
    assert large_work < 4.5 * small_work
