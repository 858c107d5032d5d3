import os
import signal
import time

import pytest

from app.sample import processes_marked, started, write
from harness import memshift, snapshot


@pytest.mark.parametrize("stage", ["parsing", "compiling", "testing"])
def test_ctrl_c_leaves_no_process_and_no_copy(root, tmp_path, stage):
    scratch, arguments, variables = tmp_path / "scratch", ["--all-arrays", "--no-cache"], {}
    scratch.mkdir()
    if stage == "parsing":
        os.mkfifo(tmp_path / "never")
        write(root, {"stuck.c": f'#include "{tmp_path}/never"\n'})
    elif stage == "compiling":
        script = '#!/bin/sh\ncase "$*" in *unit.o*) sleep 600;; esac\nexec cc "$@"\n'
        (write(tmp_path, {"slowcc": script}) / "slowcc").chmod(0o755)
        variables["CC"] = str(tmp_path / "slowcc")
    else:
        arguments += ["--test", "cc *.c; sleep 600"]
    before = snapshot(root)
    run = started(root, "apply", *arguments, env=os.environ | variables | {"TMPDIR": str(scratch)})

    def is_waiting():
        commands = list(processes_marked(scratch).values())
        if stage == "parsing":
            return sum(b"--all-arrays" in each for each in commands) > 1
        return any(each.startswith(b"sleep") for each in commands)

    while not is_waiting():
        assert run.poll() is None, run.communicate()
        time.sleep(0.05)
    run.send_signal(signal.SIGINT)
    assert "Traceback" not in run.communicate(timeout=60)[1]
    assert run.returncode == 130
    assert (processes_marked(scratch), list(scratch.iterdir())) == ({}, [])
    assert snapshot(root) == before


@pytest.mark.parametrize("name", ["wave.c", "untouched.c", "new.c"])
def test_a_file_edited_during_verification_stops_the_write(root, tmp_path, name):
    before = snapshot(write(root, {"untouched.c": ""}))
    (tmp_path / "link").symlink_to(root)
    edits = f"cc *.c && echo > {tmp_path}/li''nk/{name}"
    refused = memshift(root, "apply", "--all-arrays", "--test", edits)
    assert refused.status == 2
    assert "nothing was written" in refused.stderr
    assert snapshot(root) == before | {name: b"\n"}


def test_a_second_run_waits_for_the_first(root, tmp_path):
    gate = tmp_path / "gate"
    waits = f"cc *.c; until test -e {gate}; do sleep 0.05; done"
    first = started(root, "apply", "--array", "wave.data", "--test", waits)
    assert "compiling" in first.stderr.readline()
    second = started(root, "apply", "--array", "label.text")
    said = second.stderr.readline()
    gate.touch()
    assert [(run.communicate(), run.returncode)[1] for run in (first, second)] == [0, 0]
    assert "waiting for another run" in said
    assert (root / "shapes.h").read_text().count("memshift: was") == 2
