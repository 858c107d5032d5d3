"""Exit status 2 means that nothing was written."""

import os
import subprocess

import pytest

from app.sample import COMMAND
from harness import snapshot


def run(root, *arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.run([*COMMAND, *arguments], cwd=root, text=True, **options)


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("apply --all-arrays", 74),
        ("check --all-arrays --write-baseline", 74),
        ("init", 74),
        ("diff --all-arrays", 2),
    ],
)
def test_a_report_that_cannot_be_printed(root, command, status):
    before = snapshot(root)
    with open("/dev/full", "w") as full:
        done = run(root, *command.split(), stdout=full)
    assert done.returncode == status
    assert "No space left" in done.stderr
    assert (snapshot(root) == before) == (status == 2)


def test_a_full_stderr_stops_nothing(root):
    with open("/dev/full", "w") as full:
        assert run(root, "apply", "--all-arrays", stderr=full).returncode == 0
    assert "memshift: was" in (root / "shapes.h").read_text()


def test_an_ascii_locale_reads_any_file_name(root):
    (root / "main.c").rename(root / "mäin.c")
    (root / "memshift.toml").write_text('exclude = ["ü.c"]\n')
    ascii_only = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    done = run(root, "apply", "--all-arrays", env=os.environ | ascii_only)
    assert done.returncode == 0, done.stderr
    assert "    free(w);" not in (root / "mäin.c").read_text()
