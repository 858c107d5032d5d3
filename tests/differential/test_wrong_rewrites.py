"""The tester is shown rewrites that are wrong on purpose, and has to notice each."""

import pytest

from differential import trial
from differential.fixture import read_recipes, save_fixture
from differential.recipe import Recipe
from differential.shrink import shrink
from harness import judge
from memshift import Result

# A correct rewrite of the plainest program. It is not memshift's, whose wording may change.
BY_HAND = """
#include "memshift.h"
static const memshift_layout layout = MEMSHIFT_LAYOUT(struct vec, data, sizeof(int), 128, 0);
static struct vec *vec_new(size_t n)
{
    struct vec *p = malloc(sizeof *p);
    if (!p) return NULL;
    p->data = memshift_aligned_malloc(n * sizeof(int));
    if (!p->data) { free(p); return NULL; }
    return p;
}
#define malloc(size) vec_new(n)
#define free(p) memshift_object_free(&layout, p)
"""


def by_hand(right="", wrong=""):
    assert right in BY_HAND

    def rewrite(folder, options):
        path = folder / "single.c"
        helpers = BY_HAND.replace(right, wrong)
        path.write_text(path.read_text().replace("data[];\n};", "*data;\n};" + helpers))
        return Result(root=folder, changes=tuple(options["arrays"]), patch=b"by hand")

    return rewrite


def verdict_on(toolchain, line, rewrite):
    (verdict,) = trial.Tester(toolchain, rewrite).judge([Recipe.parse(line)])
    return verdict


def test_a_right_rewrite_passes_with_each_allocation_failing(toolchain):
    verdict = verdict_on(toolchain, "length=3", by_hand())
    assert verdict.complaint is None
    assert verdict.runs > 3


@pytest.mark.parametrize(
    ("kind", "right", "wrong"),
    [
        ("leak", "memshift_object_free(&layout, p)", "free(p)"),
        ("crash", "n * sizeof(int)", "n * sizeof(int) - 1"),
        ("misaligned", "memshift_aligned_malloc", "malloc"),
        ("leak-on-failure", "free(p); return", "return"),
        ("crash-on-failure", "if (!p) return NULL;", ""),
        ("new-path-on-failure", "free(p); return NULL;", "exit(7);"),
        ("does-not-compile", '#include "memshift.h"', ""),
    ],
)
def test_a_wrong_rewrite_is_caught(toolchain, kind, right, wrong):
    assert verdict_on(toolchain, "length=3", by_hand(right, wrong)).fault.kind == kind


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("step.sizeof_in_statistics", "output"),
        ("hazard.copied_to_bytes", "output"),
        ("placement.usm", "wrong-heap"),
    ],
)
def test_a_rewrite_that_overlooks_something_is_caught(toolchain, line, kind):
    assert verdict_on(toolchain, line, by_hand()).fault.kind == kind


def test_only_a_program_with_a_hazard_may_be_refused(toolchain):
    def refuse(folder, options):
        return Result(root=folder)

    recipes = [Recipe.parse("step.clone"), Recipe.parse("hazard.negative_index")]
    ordinary, hazardous = trial.Tester(toolchain, refuse).judge(recipes)
    assert ordinary.complaint.kind == "refused-silently"
    assert hazardous.complaint is None


def test_a_fault_among_many_programs_shrinks_to_a_fixture(toolchain, tmp_path):
    def forget_to_zero(folder, options):
        path = folder / "single.c"
        path.write_text(path.read_text().replace("calloc(1, ", "malloc("))
        return trial.rewrite_with_memshift(folder, options)

    tester = trial.Tester(toolchain, forget_to_zero)
    guilty = Recipe.parse("element.double allocator.calloc length=16 step.clone")
    verdicts = tester.judge([Recipe.parse("step.resize"), guilty])
    assert [bool(verdict.fault) for verdict in verdicts] == [False, True]

    recipes, complaint = shrink(tester, verdicts[1])
    assert recipes == [Recipe.parse("allocator.calloc")]
    fixture = save_fixture(tmp_path, recipes, complaint)
    assert read_recipes(fixture) == recipes
    assert judge(fixture, tmp_path / "scratch") == "converted"
