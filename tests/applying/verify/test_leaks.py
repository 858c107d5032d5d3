"""`--test` compares leaks where it can, and never fails a project for trying."""

import pytest

from applying.verify.trial import outcome, verify, write
from harness import memshift

MAIN = """\
#include <stdlib.h>
struct wave { int n; double data[]; };
int main(void)
{
    struct wave *volatile w = malloc(sizeof *w + 8);
    w->data[0] = 1;
    free(w);
    w = NULL;
    return 0;
}
"""
LEAKY = {"leaky": [("main.c", "free(w);", "")]}
BUILD = "cc main.c -o app"
IS_WATCHED = "grep -q liblsan app"


@pytest.fixture
def root(tmp_path):
    return write(tmp_path / "project", {"main.c": MAIN})


def reasons(verdict):
    return "".join(note.message for note in verdict.notes if note.code == "leaks-not-compared")


def test_a_new_leak_fails_by_default(root):
    verdict = verify(root, LEAKY, build=BUILD, test="./app")
    assert (outcome(verdict), verdict.leaks) == ({"leaky": "more-leaks"}, True)


@pytest.mark.parametrize(
    ("build", "test", "reason"),
    [
        (f"{BUILD} -static", "./app", "linked no program"),
        (f"{BUILD} && ! {IS_WATCHED}", "./app", "does not build"),
        (BUILD, "ulimit -v 1000000 && ./app", "cannot run here"),
        (BUILD, f"! {IS_WATCHED}", "tests of the unchanged project fail"),
        (BUILD, f"grep -q free main.c || ! {IS_WATCHED}", "fails only with LeakSanitizer"),
    ],
)
def test_a_project_that_the_sanitizer_breaks_is_tested_without_it(root, build, test, reason):
    verdict = verify(root, LEAKY, build=build, test=test)
    assert (outcome(verdict), verdict.leaks) == ({"leaky": None}, False)
    assert reason in reasons(verdict)


def test_leaks_that_differ_from_run_to_run_fail_no_change(root, tmp_path):
    write(root, {"main.c": MAIN.replace("free(w);", "")})
    runs = tmp_path / "runs"
    test = f"echo x >> {runs}; for run in $(cat {runs}); do ./app; done"
    verdict = verify(root, {"two": [("main.c", "= 1", "= 2")]}, build=BUILD, test=test)
    assert outcome(verdict) == {"two": None}
    assert "from run to run" in reasons(verdict)


@pytest.mark.parametrize(
    ("flags", "config", "is_compared"),
    [
        ([], "", True),
        (["--memory", "usm"], "", True),
        (["--no-leaks"], "leaks = true", False),
        ([], "leaks = false", False),
        (["--leaks"], "leaks = false", True),
    ],
)
def test_the_flag_goes_before_the_configuration(root, flags, config, is_compared):
    write(root, {"memshift.toml": config})
    applied = memshift(root, "apply", "--all-arrays", "--build", BUILD, "--test", "./app", *flags)
    assert applied.status == 0, applied.text
    assert ("found no new leak" in applied.text) == is_compared
    assert ("with LeakSanitizer" in applied.text) == (is_compared and "--leaks" not in flags)
