import pytest

from app.sample import commit, edit
from harness import memshift, snapshot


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
