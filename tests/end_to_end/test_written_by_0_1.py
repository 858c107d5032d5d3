"""What memshift 0.1.0 wrote goes on working. Never generate the stored files again.

It turned `before` into `migrated` and left `journal`. `solver/later.c` came afterwards, and is in
the baseline. `starter.toml` is from its `init`.
"""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import SANITIZED, memshift, run, runtime_flags, snapshot

STORED = Path(__file__).with_name("written_by_0_1")
LATER = ("solver/later.c", "memshift-baseline.json")


@pytest.fixture
def migrated(tmp_path):
    return shutil.copytree(STORED / "migrated", tmp_path / "migrated")


def assert_runs(root):
    compile_flags, link_flags = runtime_flags()
    sources = map(str, root.rglob("*.c"))
    flags = ["-Wall", "-Wextra", "-Werror", *SANITIZED, *compile_flags]
    run(["gcc", *flags, *sources, *link_flags, "-o", "../app"], root)
    done = run(["../app"], root)
    assert done.stdout == "3 ok 2.5 p\n0\n"
    assert "live_blocks=0 " in done.stderr


def test_its_code_runs_with_this_runtime(migrated):
    assert_runs(migrated)


def test_a_second_run_knows_its_markers_and_changes_nothing(migrated):
    (migrated / LATER[0]).unlink()
    before = snapshot(migrated)
    again = memshift(migrated, "apply", "--format", "json")
    assert (again.status, snapshot(migrated)) == (0, before)
    assert {array["name"]: array["status"] for array in json.loads(again.stdout)["arrays"]} == {
        "Wave.data": "converted",
        "label.text": "converted",
        "row.cells": "converted",
        "packet.bytes": "blocked",
    }


def test_its_baseline_excuses_the_old_violation_and_no_new_one(migrated):
    assert memshift(migrated, "check").status == 0
    assert memshift(migrated, "check", "--no-baseline").status == 1
    relapse = '#include <stdlib.h>\n#include "shapes.h"\nvoid drop(Wave *w) { free(w); }\n'
    (migrated / "drop.c").write_text(relapse)
    found = memshift(migrated, "check")
    assert found.status == 1
    assert found.stdout.startswith(b"drop.c:3:")


def test_its_journal_undoes_the_migration(migrated):
    for name in LATER:
        (migrated / name).unlink()
    subprocess.run(["git", "init", "-q", migrated], check=True)
    (migrated / ".git/memshift").mkdir()
    shutil.copy(STORED / "journal", migrated / ".git/memshift/last")
    assert memshift(migrated, "undo").status == 0
    assert snapshot(migrated) == snapshot(STORED / "before")


@pytest.mark.parametrize("config", ["before/memshift.toml", "starter.toml"])
def test_its_configuration_migrates(tmp_path, config):
    root = shutil.copytree(STORED / "before", tmp_path / "project")
    shutil.copy(STORED / config, root / "memshift.toml")
    applied = memshift(root, "apply")
    assert applied.status == 0, applied.text
    assert_runs(root)


def test_its_manifest_migrates(tmp_path):
    done = memshift(tmp_path, "batch", STORED / "batch.toml", "-o", "out")
    assert done.status == 0, done.text
    (repository,) = json.loads((tmp_path / "out/summary.json").read_text())["repositories"]
    assert (repository["name"], repository["status"]) == ("shapes", "changed")
