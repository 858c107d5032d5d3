import json
import subprocess
from dataclasses import replace

import pytest

from memshift.core.model import AllocationReport, ArrayReport, Placement
from memshift.project.settings import ArrayRequest
from report.samples import PAGE, STAYS

FIRST = ArrayReport("A.first", "a.c", 2, "convertible")
SECOND = ArrayReport("B.second", "a.c", 3, "convertible")
GOOD = {"A.first": (b"= 1", b"= 10")}
BROKEN = {"B.second": (b"= 2", b"= undeclared_name")}


@pytest.fixture
def changes(planner):
    planner.arrays, planner.replacements = (FIRST,), GOOD
    return planner


@pytest.mark.parametrize(
    ("arrays", "replacements", "statuses"),
    [
        ((), {}, (0, 0, 0)),
        ((replace(FIRST, status="converted", named=True),), {}, (0, 0, 0)),
        ((FIRST,), GOOD, (0, 1, 0)),
        ((PAGE,), {}, (0, 0, 0)),
        ((FIRST, PAGE), GOOD, (0, 1, 0)),
        ((replace(PAGE, named=True),), {}, (0, 3, 3)),
        ((FIRST, replace(PAGE, named=True)), GOOD, (0, 3, 3)),
    ],
    ids=["nothing", "second run", "change", "blocked", "both", "named blocked", "3 wins over 1"],
)
def test_exit_status(memshift, planner, source, arrays, replacements, statuses):
    planner.arrays, planner.replacements = arrays, replacements
    runs = [memshift(command, "--all-arrays") for command in ("scan", "diff", "apply")]
    assert tuple(run.status for run in runs) == statuses
    assert (b"= 10" in source.read_bytes()) == bool(replacements)
    assert [survey for _, survey in planner.calls] == [True, False, False]


def test_an_allocation_that_stays_is_no_failure(memshift, planner):
    planner.allocations = (STAYS,)
    run = memshift("apply", "--malloc")
    assert run.status == 0
    assert "getline may resize it" in run.out


def test_diff_prints_only_a_patch_that_git_applies(memshift, changes, source):
    before = source.read_bytes()
    run = memshift("diff", "--all-arrays")
    assert source.read_bytes() == before
    assert "Would change 1 file" in run.err
    assert "Would change" not in run.out
    subprocess.run(["git", "apply"], input=run.out.encode(errors="surrogateescape"), check=True)
    assert source.read_bytes() == before.replace(b"= 1", b"= 10")


def test_apply_reports_on_stdout_and_leaves_nothing_else_behind(memshift, changes, source):
    before = source.read_bytes()
    run = memshift("apply", "--all-arrays")
    assert "a.c:2: converted: A.first" in run.out
    assert "Verified in a copy: compiled 1 unit" in run.out
    assert source.read_bytes() == before.replace(b"= 1", b"= 10")
    assert list(source.parent.iterdir()) == [source]


def test_a_change_that_fails_to_compile_is_left_out(memshift, planner, source):
    planner.arrays, planner.replacements = (FIRST, SECOND), GOOD | BROKEN
    before = source.read_bytes()
    run = memshift("apply", "--all-arrays", "--format", "json")
    report = json.loads(run.out)
    assert run.status == 3
    assert [array["status"] for array in report["arrays"]] == ["converted", "blocked"]
    assert (report["changes"], report["failures"][0]["change"]) == (["A.first"], "B.second")
    assert "undeclared_name" in report["arrays"][1]["blockers"][0]["message"]
    assert source.read_bytes() == before.replace(b"= 1", b"= 10")


def test_allocation_sites_share_the_fate_of_their_change(memshift, planner):
    planner.allocations = tuple(
        AllocationReport("a.c", line, "", "malloc", "convertible") for line in (2, 3)
    )
    planner.replacements = {"malloc one": GOOD["A.first"], "malloc two": BROKEN["B.second"]}
    report = json.loads(memshift("apply", "--malloc", "--format=json").out)
    assert [site["status"] for site in report["allocations"]] == ["converted", "blocked"]


@pytest.mark.parametrize(
    ("options", "status"), [((), 1), (("--verify",), 3), (("--test=true",), 3)]
)
def test_diff_verifies_only_when_asked(memshift, planner, options, status):
    planner.arrays, planner.replacements = (SECOND,), BROKEN
    run = memshift("diff", "--all-arrays", *options)
    assert (run.status, bool(run.out)) == (status, status == 1)


def test_json_is_all_that_diff_prints(memshift, changes):
    run = memshift("diff", "--all-arrays", "--format", "json", "--profile", "opencl-zero-copy")
    report = json.loads(run.out)
    assert (run.status, run.err, report["alignment"]) == (1, "", 4096)
    assert "+int first = 10;\r\n" in report["patch"]
    assert report["notes"] == []


def test_options_reach_the_planner_wherever_the_paths_stand(memshift, planner, source):
    (source.parent / "sub").mkdir()
    options = "a.c --array A.x=y sub --array B.z --align 0x200 --memory usm -j3 --break-abi"
    assert memshift("diff", *options.split()).status == 0
    ((project, _),) = planner.calls
    chosen = project.settings.for_struct("a.c", ["A"])
    assert project.scope == ("a.c", "sub")
    assert project.settings.arrays == (ArrayRequest("A", "x", "y"), ArrayRequest("B", "z"))
    assert (chosen.placement, chosen.break_abi) == (Placement("usm", 512), True)
    assert project.settings.jobs == 3


def test_the_config_can_supply_the_rules(memshift, changes, source):
    (source.parent / "memshift.toml").write_text('arrays = ["A.first"]')
    assert memshift("diff").status == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "no rule was given"),
        ("--all-arrays --align 100", "power of two"),
        ("--all-arrays --align big", "power of two"),
        ("--all-arrays --profile meta", "Did you mean `metal`"),
        ("--all-arrays --leaks", "--leaks needs --test"),
        ("--all-arrays -j 0", "at least 1"),
        ("--all-arrays -p build", "no compile_commands.json at build"),
        ("--all-arrays nowhere", "nowhere: no such file"),
        ("--array Wave", "STRUCT.FIELD"),
        ("--all", "unrecognized arguments: --all"),
        ("--all-arrays --format xml", "invalid choice"),
        ("--all-arrays no\x1b[2Jwhere", r"no\x1b[2Jwhere: no such file"),
        ("--all-arrays --\x1b[2J", r"--\x1b[2J"),
    ],
)
def test_bad_usage_names_its_cause_and_writes_nothing(memshift, changes, source, arguments, cause):
    before = source.read_bytes()
    run = memshift("apply", *arguments.split())
    assert (run.status, run.out, source.read_bytes()) == (2, "", before)
    assert cause in run.err


def test_a_read_only_file_stops_apply_but_not_diff(memshift, changes, source):
    source.chmod(0o444)
    run = memshift("apply", "--all-arrays")
    assert (run.status, b"= 10" in source.read_bytes()) == (2, False)
    assert "a.c is read-only" in run.err
    assert memshift("diff", "--all-arrays").status == 1


def test_a_missing_compiler_is_named(memshift, changes, source, monkeypatch):
    monkeypatch.setenv("CC", "no-such-cc")
    run = memshift("apply", "--all-arrays")
    assert (run.status, b"= 10" in source.read_bytes()) == (2, False)
    assert "no-such-cc" in run.err


@pytest.mark.parametrize(
    ("fault", "status", "words"),
    [(KeyboardInterrupt, 130, "interrupted"), (KeyError, 70, "internal error")],
)
def test_a_run_that_is_cut_short_does_not_look_like_a_result(
    memshift, source, monkeypatch, fault, status, words
):
    def fail(project, survey):
        raise fault

    monkeypatch.setattr("memshift.app.api._plan", fail)
    run = memshift("diff", "--all-arrays")
    assert (run.status, run.out) == (status, "")
    assert words in run.err
