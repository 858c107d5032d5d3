"""The command shows how far it has got, and the library does not."""

import io
import re
import sys
import time
from contextlib import chdir

import pytest

import memshift
from memshift.app.cli import meter
from memshift.app.cli.main import main
from memshift.flow.solver import Solver
from memshift.frontend.pool import Readers


class Screen(io.StringIO):
    def __init__(self, is_terminal):
        super().__init__()
        self.isatty = lambda: is_terminal


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    for name in ("QUIET_SECONDS", "BAR_SECONDS", "LINE_SECONDS"):
        monkeypatch.setattr(meter, name, 0.01)


def held_until_shown(monkeypatch, owner, name, pattern):
    """The method keeps its thread busy, as a long solve does, until the screen shows this."""
    real = getattr(owner, name)

    def slow(*arguments):
        deadline = time.monotonic() + 60
        while not re.search(pattern, sys.stderr.getvalue()):
            assert time.monotonic() < deadline, sys.stderr.getvalue()
        return real(*arguments)

    monkeypatch.setattr(owner, name, slow)


def shown(monkeypatch, root, is_terminal):
    monkeypatch.setattr(sys, "stderr", screen := Screen(is_terminal))
    held_until_shown(monkeypatch, Readers, "_take", r"parsing 0/2")
    held_until_shown(monkeypatch, Solver, "step", r"solving \(")
    with chdir(root):
        assert main(["scan", "--no-cache"]) == 0
    return screen.getvalue()


def test_a_pipe_gets_whole_lines(root, monkeypatch, capsys):
    lines = shown(monkeypatch, root, False)
    assert re.search(r"^memshift: parsing 0/2 \(0:\d\d\)$", lines, re.MULTILINE)
    assert re.fullmatch(r"(memshift: [^\r\n]+\n)+", lines)
    assert "solving" not in capsys.readouterr().out


def test_a_terminal_gets_a_bar_that_leaves_nothing_behind(root, monkeypatch):
    drawn = shown(monkeypatch, root, True)
    assert re.search(r"\r\[-+\] parsing 0/2 ", drawn)
    remaining = []
    for row in drawn.split("\n"):
        visible = ""
        for stroke in row.split("\r"):
            visible = stroke + visible[len(stroke) :]
        remaining.append(visible.rstrip())
    assert remaining == ["memshift: compiling 2 units in a copy", ""]


def test_the_library_is_silent(root, capfd):
    assert memshift.apply(root, memshift.Options(all_arrays=True)).files
    assert capfd.readouterr() == ("", "")
