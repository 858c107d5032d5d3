import os
import re
import shlex
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from memshift.core.catalog import explanations
from memshift.project.placement import profiles

MANUAL = Path(__file__).parents[3] / "docs/commands.md"
PROGRAM = """#include "memshift.h"
int main(void) { memshift_free(0); return 0; }
"""


def test_no_command_prints_the_help_and_fails(memshift):
    run = memshift()
    assert (run.status, run.out) == (2, "")
    assert "usage: memshift" in run.err


def test_version(memshift):
    assert memshift("--version").out == f"memshift {version('memshift')}\n"


@pytest.mark.parametrize("command", ["scan", "diff", "apply", "runtime"])
def test_the_manual_names_every_option(memshift, command):
    options = set(re.findall(r"--[a-z-]+", memshift(command, "--help").out)) - {"--help"}
    assert options
    assert options - set(re.findall(r"--[a-z-]+", MANUAL.read_text())) == set()


def test_the_help_names_every_profile(memshift):
    text = "".join(memshift("apply", "--help").out.split())
    assert [name for name in profiles() if name not in text] == []


def test_explain_lists_every_code_and_explains_each(memshift):
    listed = [line.split()[0] for line in memshift("explain").out.splitlines()]
    assert listed == list(explanations())
    for code in listed:
        run = memshift("explain", code)
        assert (run.status, run.out.partition(":")[0]) == (0, code)
        assert "\nRemedy\n" in run.out


def test_runtime_flags_build_a_program_together_and_apart(memshift, tmp_path):
    both = shlex.split(memshift("runtime", "--cflags", "--libs").out)
    apart = [shlex.split(memshift("runtime", option).out) for option in ("--cflags", "--libs")]
    assert both == apart[0] + apart[1]
    (tmp_path / "a.c").write_text(PROGRAM)
    subprocess.run(["cc", "a.c", *both], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "a.out"]).returncode == 0


def test_runtime_exports_its_sources(memshift, tmp_path):
    assert memshift("runtime", "--export", str(tmp_path / "third party")).status == 0
    assert (tmp_path / "third party/include/memshift.h").is_file()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("runtime", "needs --cflags, --libs or --export"),
        ("runtime --libs --export out", "not an export"),
        ("runtime --export a.c/out", "cannot export the runtime"),
        ("runtime --libs extra", "unrecognized arguments: extra"),
        ("explain zzz", "`memshift explain` lists them all"),
    ],
)
def test_bad_usage_names_its_cause(memshift, source, arguments, cause):
    run = memshift(*arguments.split())
    assert (run.status, run.out) == (2, "")
    assert cause in run.err


def run_module(*arguments, **options):
    command = [sys.executable, "-m", "memshift", *arguments]
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, **options)


def test_a_closed_pipe_ends_the_run_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    done = run_module("explain", stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, "")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_an_error():
    with open("/dev/full", "w") as full:
        done = run_module("explain", stdout=full)
    assert done.returncode == 2
    assert done.stderr == "memshift: error: [Errno 28] No space left on device\n"


def test_loading_a_project_does_not_wait_for_the_slow_libraries(source):
    script = """if True:
        import sys, memshift.app.cli.main, memshift.app.cli.rewrite_commands, memshift.app.api
        from memshift.project.load import load_project
        load_project()
        print(sorted({"clang", "pathspec", "memshift.applying.verify"} & set(sys.modules)))"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
