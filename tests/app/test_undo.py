import itertools
import os

import pytest

from app.sample import commit, edit
from harness import memshift, snapshot
from memshift.applying.edits import write_files


@pytest.mark.parametrize("in_git", [False, True])
def test_undo_restores_the_last_apply_once(root, in_git):
    if in_git:
        commit(root)
    assert memshift(root, "apply", "--array", "label.text").status == 0
    before = snapshot(root)
    assert memshift(root, "apply", "--array", "wave.data").status == 0
    assert snapshot(root) != before
    assert "Restored 3 files" in memshift(root, "undo").text
    assert snapshot(root) == before
    assert "Nothing to undo" in memshift(root, "undo").text
    assert snapshot(root) == before


def test_undo_refuses_after_an_edit(root):
    memshift(root, "apply", "--all-arrays")
    edit(root / "main.c", "return 0;", "return 1;")
    edited = snapshot(root)
    refused = memshift(root, "undo")
    assert refused.status == 2
    assert "main.c has been edited" in refused.stderr
    assert snapshot(root) == edited


def test_undo_takes_the_vendored_runtime_away(root):
    (root / "Makefile").write_text("app: main.o wave.o\n\t$(CC) -o $@ $^\n")
    before = snapshot(root)
    assert memshift(root, "apply", "--all-arrays", "--vendor", "third_party/memshift").status == 0
    assert memshift(root, "undo").status == 0
    assert snapshot(root) == before
    assert not (root / "third_party").exists()


@pytest.mark.parametrize("call", ["replace", "rmdir"])
def test_the_next_undo_finishes_a_killed_one(root, call):
    before = snapshot(root)
    changes = {"main.c": b"", "wave.c": b"", "new/deep.c": b""}
    for step in itertools.count():
        write_files(root, {name: before[name] for name in ("main.c", "wave.c")}, changes)
        was_killed = killed_undo(root, call, step)
        assert memshift(root, "undo").status == 0
        assert snapshot(root) == before
        assert not (root / "new").exists()
        if not was_killed:
            break
    assert step > 0


def killed_undo(root, call, step):
    if child := os.fork():
        return os.waitpid(child, 0)[1] != 0
    real, steps = getattr(os, call), itertools.count()
    setattr(os, call, lambda *given: os._exit(9) if next(steps) == step else real(*given))
    try:
        memshift(root, "undo")
    finally:
        os._exit(0)
