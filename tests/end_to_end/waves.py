"""The wave project at a small size, and the checks that its migration must pass."""

import runpy
import shutil
import subprocess
import tempfile
from pathlib import Path

from applying.verify.trial import state
from harness import SANITIZED, memshift, run, runtime_flags, snapshot

CHECKOUT = Path(__file__).resolve().parents[2]
RULES = ["--array", "Wave.wData=wDataPtr", "--profile", "opencl-zero-copy"]
_write_project = runpy.run_path(str(CHECKOUT / "scripts/make_wave_project.py"))["write_project"]


def make_waves(root, seed=1, sites=25):
    _write_project(root, sites, seed)
    return root


def run_waves(root, *flags, sanitizers=SANITIZED):
    """The checksum and the data's alignment."""
    cflags, libs = runtime_flags()
    # Nothing calls the utility files, which are there to give the project its bulk.
    sources = [path for path in root.glob("src/*.c") if not path.stem.endswith("_util")]
    with tempfile.TemporaryDirectory() as scratch:
        app = Path(scratch, "app")
        command = ["gcc", *sanitizers, "-Iinclude", *flags, *cflags, *sources, "-o", app]
        run([*command, *libs, "-lm"], root)
        done = run([app], scratch)
    assert "live_blocks=0 " in done.stderr
    printed = dict(line.split() for line in done.stdout.splitlines())
    return printed["checksum"], int(printed["alignment"])


def migrate(root, *arguments):
    """Apply the rules, and check that `git apply` makes the same of the output of `diff`."""
    before = state(root)
    dry = memshift(root, "diff", *arguments)
    assert dry.status == 1, dry.stderr
    assert state(root) == before
    with tempfile.TemporaryDirectory() as scratch:
        patched = shutil.copytree(root, Path(scratch, "patched"), symlinks=True)
        subprocess.run(["git", "apply"], cwd=patched, input=dry.stdout, check=True)
        applied = memshift(root, "apply", *arguments)
        assert applied.status == 0, applied.text
        assert "did-not-compile" not in applied.text
        assert snapshot(root) == snapshot(patched)
    after = state(root)
    again = memshift(root, "apply", *arguments)
    assert again.status == 0, again.text
    assert state(root) == after
    return applied
