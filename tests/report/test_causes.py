import json
from dataclasses import replace
from pathlib import Path

from memshift.report.json_report import render_json
from memshift.report.result import Result
from memshift.report.terminal import Style
from memshift.report.text import render_text
from report.samples import GROWN, PAGE, STAYS, WAVE, WRITTEN

POOLED = replace(WRITTEN, path="pool.c", code="custom-allocator", message="it comes from `get`")
RESULT = Result(
    root=Path("/p"),
    arrays=(
        replace(PAGE, accesses=5, blockers=(WRITTEN, replace(POOLED, line=90))),
        replace(WAVE, status="blocked", blockers=(POOLED,)),
    ),
    allocations=(STAYS, replace(STAYS, line=9)),
)


def test_a_cause_is_ranked_by_all_the_sites_that_wait_for_it():
    ranked = [(cause.finding, cause.blocked_sites) for cause in RESULT.causes]
    assert ranked == [(POOLED, 2508), (WRITTEN, 5), (GROWN, 2)]
    assert RESULT.causes[0].arrays == ("Page.bytes", "Wave.data")
    assert RESULT.causes[0].only_blocker_of == ("Wave.data",)
    assert RESULT.causes[2].allocations == 2


def test_text_and_json_give_the_same_ranking():
    assert render_text(RESULT, "scan", Style()).split("\n\n")[1].splitlines() == [
        "Root causes, by the sites that each blocks:",
        "  2,508  pool.c:40:3: custom-allocator: it comes from `get`",
        "         blocks Page.bytes, Wave.data (the only blocker found for Wave.data)",
        "      5  src/save.c:40:3: written-whole: it is written",
        "         blocks Page.bytes",
        "      2  src/in.c:7:1: outside-free: getline may resize it",
        "         blocks 2 allocation sites",
    ]
    causes = json.loads(render_json(RESULT, "scan"))["causes"]
    assert [cause["blocked_sites"] for cause in causes] == [2508, 5, 2]


def test_a_long_ranking_is_cut_and_says_so():
    blockers = tuple(replace(WRITTEN, message=f"cause {number}") for number in range(13))
    result = Result(root=Path("/p"), arrays=(replace(PAGE, blockers=blockers),))
    assert "and 3 more, which `--format json` lists" in render_text(result, "scan", Style())


def test_apply_counts_its_own_work_apart_from_an_earlier_runs():
    done = replace(WAVE, status="converted")
    result = Result(root=Path("/p"), arrays=(done, replace(done, already_converted=True), PAGE))
    tally = "1 of 3 trailing arrays converted, 1 already converted, 1 blocked."
    assert tally in render_text(result, "apply", Style())
