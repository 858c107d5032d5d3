"""A one-file project whose plans the tests write, so that only the command is under test."""

from dataclasses import dataclass

import pytest

from memshift.app import api
from memshift.app.cli.main import main
from memshift.core.model import Change, Edit, Plan

SOURCE = b"/* caf\xe9 */\r\nint first = 1;\r\nint second = 2;"


@dataclass
class Run:
    status: int
    out: str
    err: str


class Planner:
    def __init__(self):
        self.arrays = ()
        self.allocations = ()
        self.replacements = {}
        """For each change's name: old text and new text."""
        self.calls = []

    def __call__(self, project, survey):
        self.calls.append((project, survey))
        text = project.sources["a.c"]
        changes = []
        for name, (old, new) in self.replacements.items():
            start = text.index(old)
            edit = Edit("a.c", start, start + len(old), new)
            line = text.count(b"\n", 0, start) + 1
            rule = "malloc" if project.settings.malloc else "arrays"
            changes.append(Change(name, "a.c", line, (edit,), units=project.units, rule=rule))
        return Plan(self.arrays, tuple(changes), (), {"a.c": text}, self.allocations)


@pytest.fixture
def source(tmp_path, monkeypatch):
    path = tmp_path.resolve() / "my project" / "a.c"
    path.parent.mkdir()
    path.write_bytes(SOURCE)
    monkeypatch.chdir(path.parent)
    monkeypatch.delenv("CC", raising=False)
    return path


@pytest.fixture
def planner(source, monkeypatch):
    planner = Planner()
    monkeypatch.setattr(api, "_plan", planner)
    return planner


@pytest.fixture
def memshift(capfdbinary):
    def run(*arguments):
        try:
            status = main(arguments)
        except SystemExit as stop:
            status = stop.code
        streams = capfdbinary.readouterr()
        return Run(status, *(stream.decode(errors="surrogateescape") for stream in streams))

    return run
