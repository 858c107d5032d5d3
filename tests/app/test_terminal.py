"""The review, through a real pseudo-terminal."""

import os
import re

import pexpect
import pytest

from app.sample import COMMAND
from harness import memshift, snapshot

RULES = ["--array", "wave.data=samples", "--array", "label.text"]


def on_terminal(root, *arguments, **variables):
    environment = {k: v for k, v in os.environ.items() if k != "NO_COLOR"} | {"TERM": "xterm"}
    words = [*COMMAND[1:], *arguments]
    return pexpect.spawn(
        COMMAND[0], words, cwd=root, env=environment | variables, encoding="utf-8", timeout=120
    )


def finished(child):
    text = child.read()
    child.close()
    return text


def converted(root):
    return re.findall(r"memshift: was (\w+)", (root / "shapes.h").read_text())


def test_diff_is_a_coloured_review_that_folds_renames(root):
    (root / "more.c").write_text(
        '#include "shapes.h"\ndouble first(struct wave *w) { return w->data[0]; }\n'
    )
    child = on_terminal(root, "diff", *RULES)
    shown = finished(child)
    assert child.exitstatus == 1
    assert "\x1b[" in shown
    plain = re.sub(r"\x1b\[[\d;]*m", "", shown)
    assert "diff --git" not in plain
    assert "allocates the header and the array" in plain
    assert "Not shown: 1 plain rename in 1 file" in plain
    assert "double first" not in plain
    assert memshift(root, "diff", *RULES).stdout.startswith(b"diff --git")


def test_no_color_is_respected(root):
    shown = finished(on_terminal(root, "diff", *RULES, NO_COLOR="1"))
    assert "wave.data" in shown
    assert "\x1b[" not in shown


@pytest.mark.parametrize(
    ("answers", "count"), [("yn", 1), ("ny", 1), ("nn", 0), ("a", 2), ("yd", 1), ("yq", 0)]
)
def test_each_change_is_accepted_or_skipped_whole(root, answers, count):
    child = on_terminal(root, "apply", "--interactive", *RULES)
    accepted = []
    for answer in answers:
        child.expect(r"Apply \w+\.(\w+)\? ")
        accepted += [child.match[1]] * (answer == "y")
        child.sendline(answer)
    finished(child)
    assert child.exitstatus == 0
    assert len(converted(root)) == count
    assert count != 1 or converted(root) == accepted
    assert ("samples" in (root / "main.c").read_text()) == ("data" in converted(root))


def test_an_unknown_answer_gets_help_and_ctrl_c_writes_nothing(root):
    before = snapshot(root)
    child = on_terminal(root, "apply", "-i", *RULES)
    child.expect("Apply ")
    child.sendline("?")
    child.expect("skip this change")
    child.sendline("y")
    child.expect(r"\[2/2\].*Apply ")
    child.sendintr()
    assert "Traceback" not in finished(child)
    assert child.exitstatus == 130
    assert snapshot(root) == before
