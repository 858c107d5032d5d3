"""Each way into a field: its verdict, and what a run of the rewritten program sees."""

from collections import defaultdict
from pathlib import Path

import pytest

SOURCE = (Path(__file__).parent / "paths.c").read_text()
MOVED = "copied checked output grown rows channels chosen view rounded either derived by_offset"
MOVED += " wrapped carved_table indexed halo padded relocated outputs"
CARVED = ("view", "carved_table", "halo", "padded", "relocated")
BLOCKED = {
    "stack": "variable-memory",
    "small": "variable-memory",
    "table": "variable-memory",
    "listed": "variable-memory",
    "preset": "variable-memory",
    "literal": "variable-memory",
    "branch": "variable-memory",
    "mapped": "mapped-memory",
    "variadic": "outside-memory",
    "handle": "outside-memory",
    "unread": "unread-code",
    "kept": "kept",
}
REQUEST = ("--field", "*.v", "--memory", "usm")


@pytest.fixture(scope="module")
def moved(shared_project):
    project = shared_project({"paths.c": SOURCE})
    applied = project.run("apply", *REQUEST)
    seen = defaultdict(list)
    for name, is_shared, is_aligned in map(str.split, project.output("paths.c").splitlines()):
        seen[name].append({"shareable": is_shared == "1", "aligned": is_aligned == "1"})
    return project, applied, seen


@pytest.mark.parametrize("name", MOVED.split())
def test_it_moves_on_every_path(moved, name):
    _, applied, seen = moved
    field = applied.fields[f"{name}.v"]
    assert (field["status"], field["shareable"]) == ("converted", "all")
    assert field["aligned"] == ("some" if name in CARVED else "all")
    assert seen[f"{name}.v"]


@pytest.mark.parametrize("name", BLOCKED)
def test_it_is_blocked_whole(moved, name):
    _, applied, _ = moved
    field = applied.fields[f"{name}.v"]
    assert (applied.status, field["status"], field["shareable"]) == (3, "blocked", "none")
    assert {blocker["code"] for blocker in field["blockers"]} == {BLOCKED[name]}


def test_a_run_confirms_each_verdict(moved):
    _, applied, seen = moved
    for name, field in applied.fields.items():
        shared = {each["shareable"] for each in seen[name]}
        assert shared == {"all": {True}, "some": {True, False}, "none": {False}}[field["shareable"]]
        assert field["aligned"] != "all" or all(each["aligned"] for each in seen[name])


def test_nothing_else_moves(moved):
    assert {each["shareable"] for each in moved[2]["name"]} == {False}


def test_trust_lets_a_path_stay_and_the_verdict_says_so(moved):
    _, applied, _ = moved
    field = applied.fields["trusted.v"]
    assert (field["status"], field["shareable"]) == ("converted", "some")
    assert "trusted" in {note["code"] for note in applied.notes}


def test_a_later_scan_agrees_and_a_second_run_changes_nothing(moved):
    project, applied, _ = moved
    scanned = project.run("scan").fields
    for name, field in applied.fields.items():
        assert scanned[name]["shareable"] == field["shareable"], name
    assert project.run("apply", *REQUEST).files == []
