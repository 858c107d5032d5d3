"""The fixture harness must notice each kind of wrong result, so a stand-in tool makes them."""

import pytest

import harness
from applying.verify.trial import write
from harness import Outcome, Wrong, find_fixtures, judge

PROGRAM = """\
#include "probe.h"
int main(void)
{
    char *p = malloc(8);
    strcpy(p, "seven");
    probe(p);
    puts(p);
    free(p);
    return 0;
}
"""
CONVERTED = (
    PROGRAM.replace("int main", '#include "memshift.h"\nint main')
    .replace("malloc(8)", "memshift_usm_alloc(8, 128)")
    .replace("free(p)", "memshift_free(p)")
)
CONVERT = "// convert: --malloc --memory usm\n"
BLOCKED = "a.c:1: blocked: row.v\na.c:2:1: written-whole: it is saved\n"


@pytest.fixture
def judged(tmp_path, monkeypatch):
    def judge_with(directives, *results, status=0, report=""):
        remaining = list(results)

        def tool(folder, *arguments):
            assert "//" not in (folder / "a.c").read_text()
            if remaining:
                write(folder, {"a.c": remaining.pop(0)})
            return Outcome(status, report.encode(), "")

        monkeypatch.setattr(harness, "memshift", tool)
        return judge(write(tmp_path, {"a.c": directives + PROGRAM}) / "a.c", tmp_path)

    return judge_with


def test_a_right_conversion_passes(judged):
    assert judged(CONVERT + "// has: usm_alloc\n// lacks: malloc\n", CONVERTED) == "converted"


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("seven", "six", "printed"),
        ("(8, 128)", "(4, 128)", "AddressSanitizer"),
        ("probe(p)", "probe(p + 1)", "not 128-byte aligned"),
        ("memshift_free(p)", "static char *volatile kept; kept = p; (void)kept", "still live"),
        ("puts(p);", "int unused; puts(p);", "new warning from gcc"),
        ("puts(p);", "p = p; puts(p);", "new warning from clang"),
        ("memshift_usm_alloc(8, 128)", "aligned_alloc(128, 128)", "no allocation from the usm"),
        ("puts(p);", "\n#ifndef OTHER\nputs(p);\n#endif\n", "printed ''"),
    ],
)
def test_a_wrong_conversion_fails(judged, old, new, complaint):
    with pytest.raises(Wrong, match=complaint):
        judged(CONVERT + "// also: -DOTHER\n", CONVERTED.replace(old, new))


@pytest.mark.parametrize(
    ("directives", "results", "complaint"),
    [
        (CONVERT, [], "not converted"),
        (CONVERT, [CONVERTED, CONVERTED + "\n"], "second run"),
        (CONVERT + "// lacks: memshift_free\n", [CONVERTED], "lacks"),
        (CONVERT + "// finding: escapes\n", [CONVERTED], "no finding"),
        ("// unchanged: --malloc\n", [CONVERTED], "stay untouched"),
        ("// blocked: --array row.v\n", [], "exited 0"),
        ("// blocked: --all-arrays\n", [], "nothing was reported"),
        ("", [], "exactly one"),
    ],
)
def test_directives_are_enforced(judged, directives, results, complaint):
    with pytest.raises(Wrong, match=complaint):
        judged(directives, *results)


def test_a_blocked_fixture_with_its_finding(judged):
    directives = "// blocked: --array row.v\n// finding: written-whole\n"
    assert judged(directives, status=3, report=BLOCKED) == "blocked"


def test_a_folder_with_one_expectation_is_one_fixture(tmp_path):
    write(tmp_path, {"one.c": CONVERT, "two/a.c": CONVERT, "two/b.c": ""})
    assert find_fixtures(tmp_path) == [tmp_path / "one.c", tmp_path / "two"]
