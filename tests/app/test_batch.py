import json
import os
import signal
import time
from pathlib import Path

import pytest

from app.repositories import batch, manifest, statuses
from app.sample import FILES, commit, edit, started, write
from applying.verify.trial import shell
from harness import memshift, snapshot


def test_folders_and_git_urls_give_patches_and_branches(tmp_path, root):
    cloned = commit(write(tmp_path / "cloned", FILES))
    shell("git tag old && git rm -q main.c", cloned)
    commit(cloned)
    before = snapshot(root), shell("git for-each-ref", cloned)
    entries = [
        {"source": "project"},
        {"source": cloned.as_uri(), "revision": "old", "rules": "--array label.text"},
    ]
    manifest(tmp_path, entries)
    status, report = batch(tmp_path, "--branch", "aligned")
    assert (status, statuses(report)) == (0, {"project": "changed", "cloned": "changed"})
    assert [each["changes"] for each in report["repositories"]] == [2, 1]
    assert (snapshot(root), shell("git for-each-ref", cloned)) == before
    output = tmp_path / "memshift-batch"
    assert shell("git branch --show-current", output / "clones/cloned") == "aligned\n"
    assert "was text[]" in (output / "clones/cloned/shapes.h").read_text()
    shell(f"git apply {output}/patches/project.patch", root)
    assert memshift(root, "diff", "--all-arrays").status == 0
    assert json.loads((output / "summary.json").read_text()) == report
    assert 'href="reviews/cloned.html"' in (output / "summary.html").read_text()


def test_a_crash_or_failing_test_stops_no_other(tmp_path, root):
    entries = [
        {"source": "project", "name": "crashes", "configure": "kill -9 $PPID"},
        {"source": "project", "name": "fails", "test": "cc *.c && ! grep -q memshift shapes.h"},
        {"source": "project"},
    ]
    manifest(tmp_path, entries)
    status, report = batch(tmp_path)
    assert status == 3
    assert statuses(report) == {"crashes": "crashed", "fails": "blocked", "project": "changed"}


def test_a_changed_source_is_done_again(tmp_path, root):
    manifest(tmp_path, [{"source": "project"}])
    batch(tmp_path)
    assert batch(tmp_path)[1]["repositories"][0]["reused"]
    edit(root / "main.c", "return 0", "return  0")
    assert not batch(tmp_path)[1]["repositories"][0]["reused"]


def test_an_interrupted_batch_leaves_no_process_and_resumes(tmp_path, root):
    gate, pid = tmp_path / "gate", tmp_path / "pid"
    waits = f"test -e {gate} || {{ echo $$ > {pid}.new; mv {pid}.new {pid}; sleep 600; }}"
    manifest(
        tmp_path, [{"source": "project"}, {"source": "project", "name": "b", "configure": waits}]
    )
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    run = started(tmp_path, "batch", "batch.toml", "-j1", env=os.environ | {"TMPDIR": str(scratch)})
    while not (pid.exists() and (tmp_path / "memshift-batch/state/project.json").exists()):
        assert run.poll() is None
        time.sleep(0.05)
    run.send_signal(signal.SIGINT)
    assert "Traceback" not in run.communicate()[1]
    assert run.returncode == 130
    state = Path("/proc", pid.read_text().strip(), "stat")
    assert not state.exists() or " Z " in state.read_text()
    assert list(scratch.iterdir()) == []
    gate.touch()
    status, report = batch(tmp_path)
    assert (status, [each["reused"] for each in report["repositories"]]) == (0, [True, False])


def test_a_repository_cannot_choose_a_program_to_run(tmp_path, root):
    mark = tmp_path / "ran"
    script = root / "tool.sh"
    script.write_text(f"#!/bin/sh\ntouch {mark}\n")
    script.chmod(0o755)
    commands = {"main.c": f"{script} -c main.c", "wave.c": f"cc -wrapper {script} -c wave.c"}
    database = [{"directory": str(root), "file": f, "command": c} for f, c in commands.items()]
    config = f'build = "{script}"\ntest = "{script}"\n'
    files = {"compile_commands.json": json.dumps(database), "memshift.toml": config}
    write(root, files | {"Makefile": f"app:\n\t{script}\n\tcc *.c\n"})
    manifest(tmp_path, [{"source": "project", "vendor": "runtime"}])
    assert statuses(batch(tmp_path)[1]) == {"project": "changed"}
    assert not mark.exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[[repository]\n", "line 1"),
        ("", "lists no repository"),
        ('[[repository]]\nsorce = "a"', "`source`"),
        ('[[repository]]\nsource = "a"\nrules = "--mallok"', "--mallok"),
        ('[[repository]]\nsource = "a"\ntimeout = "long"', "timeout"),
        ('[[repository]]\nsource = "a"\n[[repository]]\nsource = "b/a"', "`a` is taken"),
        ('[[repository]]\nsource = "a"\nname = "../up"', "cannot name a file"),
    ],
)
def test_a_bad_manifest_is_refused_before_any_work(tmp_path, text, cause):
    (tmp_path / "batch.toml").write_text(text)
    refused = memshift(tmp_path, "batch", "batch.toml")
    assert refused.status == 2
    assert cause in refused.stderr
    assert not (tmp_path / "memshift-batch").exists()


@pytest.fixture
def superproject(tmp_path):
    """Its struct lives in a submodule's submodule."""
    commit(write(tmp_path / "inner", {name: FILES[name] for name in ("shapes.h", "wave.c")}))
    for name, part, files in (
        ("outer", "inner", {}),
        ("top", "outer", {"main.c": FILES["main.c"]}),
    ):
        (folder := write(tmp_path / name, files)).mkdir(exist_ok=True)
        git = "git -c protocol.file.allow=always submodule -q"
        shell(f"git init -q && {git} add ../{part} && {git} update --init --recursive", folder)
        commit(folder)
    return tmp_path / "top"


def test_the_patch_reaches_into_submodules_and_no_branch_holds_half(tmp_path, superproject):
    manifest(tmp_path, [{"source": "top"}, {"source": "top", "name": "branched", "branch": "b"}])
    _, report = batch(tmp_path)
    assert statuses(report) == {"top": "changed", "branched": "blocked"}
    branched = report["repositories"][1]
    assert ("submodule outer/inner" in branched["message"], branched["clone"]) == (True, None)
    shell(f"git apply {tmp_path}/memshift-batch/patches/top.patch", superproject)
    assert "memshift: was" in (superproject / "outer/inner/shapes.h").read_text()
    assert memshift(superproject, "check", "--all-arrays").status == 0


def test_a_submodule_that_cannot_be_had_is_named(tmp_path, superproject):
    shell("git submodule -q deinit -f outer && rm -rf ../outer", superproject)
    manifest(tmp_path, [{"source": "top"}])
    (result,) = batch(tmp_path)[1]["repositories"]
    assert (result["status"], "submodule outer is missing" in result["message"]) == ("failed", True)


def test_a_linked_worktree_gives_its_own_commit(tmp_path, root):
    shell("git worktree add -q ../linked && git rm -q main.c", commit(root))
    commit(root)
    manifest(tmp_path, [{"source": "linked"}])
    (result,) = batch(tmp_path)[1]["repositories"]
    assert (result["status"], result["files"]) == ("changed", 3)
