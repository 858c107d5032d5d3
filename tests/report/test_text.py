import io
from dataclasses import replace
from pathlib import Path

import pytest

from memshift.core.model import Finding
from memshift.report.result import Failure, Result, Verification
from memshift.report.terminal import Style, printable
from memshift.report.text import render_text
from report.samples import MOVED, PAGE, STAYS, WAVE, WRITTEN


def text(command, **fields):
    return render_text(Result(**{"root": Path("/p")} | fields), command, Style())


def test_a_scan_reads_like_a_compilers_output():
    note = Finding("", 0, "inferred-flags", "flags are inferred", "")
    assert text("scan", arrays=(WAVE, PAGE), notes=(note,)).splitlines() == [
        "memshift: note: inferred-flags: flags are inferred",
        "wave.h:1: convertible: Wave.data (2,500 accesses, 1 allocation, 2 frees)",
        "page.h:4: blocked: Page.bytes",
        "src/save.c:40:3: written-whole: it is written",
        "    remedy: Write each part.",
        "",
        "1 of 2 trailing arrays can be converted, 1 blocked.",
        "To learn more about a finding, run `memshift explain written-whole`.",
    ]


def test_an_empty_run_says_so():
    assert text("scan") == "No trailing array found.\n"
    assert text("apply") == "Nothing to change.\n"


def test_blockers_are_ranked_by_their_sites():
    wide = replace(WRITTEN, path="z.c", sites=12)
    report = text("scan", arrays=(replace(PAGE, blockers=(WRITTEN, wide)),))
    assert report.index("it is written (12 sites)") < report.index("src/save.c")


def test_allocations_that_share_a_cause_name_it_once():
    sites = (MOVED, STAYS, replace(STAYS, line=9))
    report = text("diff", allocations=sites)
    assert report.count("getline may resize it") == 1
    assert "1 of 3 allocation sites can be converted, 2 blocked." in report
    assert "malloc in load" not in report
    assert "a.c:1: convertible: malloc in load" in text("scan", allocations=sites)


def test_the_summary_claims_only_what_was_verified():
    def summary(verification):
        return text("diff", files=("a.c",), verification=verification)

    assert "Not compiled" in summary(None)
    assert "compiled 1 unit. No test was run" in summary(Verification(compiled=1))
    full = Verification(compiled=2, build="make", test="make check", leaks=True)
    assert "built with `make`, tested with `make check`, found no new leak.\n" in summary(full)


@pytest.mark.parametrize(
    ("alignment", "cost"), [(128, False), (4096, "4,096 bytes"), ("page", "one page")]
)
def test_a_large_alignment_states_its_cost(alignment, cost):
    report = text("apply", files=("a.c",), alignment=alignment)
    assert f"takes at least {cost}" in report if cost else "takes at least" not in report


def test_a_failure_shows_the_compilers_message_once():
    cause = replace(WRITTEN, message="cc failed:\r\na.c:1: error: no\n\tx = 1;\n")
    failures = (Failure(change="Page.bytes", finding=cause),)
    for arrays in ((), (replace(PAGE, blockers=(cause,)),)):
        report = text("apply", arrays=arrays, failures=failures)
        assert report.count("cc failed:\n    a.c:1: error: no\n            x = 1;\n") == 1
        assert "Left out after failing verification: Page.bytes.\nNothing was changed." in report


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("caf\xe9 \u6ce2.c", "caf\xe9 \u6ce2.c"),
        ("a\x1b[2Jb", r"a\x1b[2Jb"),
        ("a\nb\r", r"a\nb\r"),
        ("caf\udce9", r"caf\xe9"),
        ("a\u202eb\x9b", r"a\u202eb\x9b"),
    ],
)
def test_what_cannot_be_shown_is_escaped(given, shown):
    assert printable(given) == shown


@pytest.mark.parametrize("command", ["scan", "diff", "apply"])
def test_no_field_lets_a_users_text_steer_the_terminal(command):
    odd = "x\x1b[2J\r\x07\udce9\nforged"
    finding = Finding(odd, 1, "code", odd, odd)
    report = text(
        command,
        root=Path(odd),
        arrays=(replace(PAGE, name=odd, path=odd, blockers=(finding,)),),
        allocations=(replace(STAYS, path=odd, function=odd, allocator=odd),),
        notes=(finding,),
        failures=(Failure(change=odd, finding=finding),),
        files=(odd,),
        verification=Verification(compiled=1, build=odd, test=odd),
    )
    assert all(line.isprintable() and not line.startswith("forged") for line in report.split("\n"))


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_colour_is_for_terminals_that_want_it(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("TERM", "xterm")
    assert Style.of(Terminal()).paint("x", "red") == "\x1b[1;31mx\x1b[0m"
    assert Style.of(io.StringIO()).paint("x", "red") == "x"
    monkeypatch.setenv("NO_COLOR", "1")
    assert Style.of(Terminal()).paint("x", "red") == "x"
