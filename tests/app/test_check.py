import json
import sys
from pathlib import Path

import jsonschema
import pytest

from app.sample import commit, edit, started, write
from harness import memshift, snapshot

TAKE = "#include <stdlib.h>\nint *take(void) { return malloc(40); }\n"
GIVE = """\
#include <stdlib.h>
int *take(void);
int main(void) { int *p = take(); free(p); return 0; }
"""
USM = ["--malloc", "--memory", "usm"]


@pytest.fixture
def pair(tmp_path):
    return write(tmp_path / "pair", {"take.c": TAKE, "give.c": GIVE, "memshift.toml": ""})


def test_text_names_the_place(pair):
    before = snapshot(pair)
    found = memshift(pair, "check", *USM, "take.c")
    assert found.status == 1
    assert found.stdout.startswith(b"take.c:2:26: libc-allocation: ")
    assert memshift(pair, "check", *USM, "give.c").status == 0
    assert snapshot(pair) == before


def test_json_names_the_place(pair):
    report = json.loads(memshift(pair, "check", *USM, "--format", "json").stdout)
    [violation] = report["violations"]
    assert [violation[key] for key in ("path", "line", "column")] == ["take.c", 2, 26]


def test_github_annotations_escape_names(pair):
    (pair / "take.c").rename(pair / "a,b::c.c")
    lines = memshift(pair, "check", *USM, "--format", "github").stdout.decode().splitlines()
    assert lines[0].startswith("::error file=a%2Cb%3A%3Ac.c,line=2,col=26,title=")


@pytest.mark.parametrize("command", ["check", "scan", "diff"])
def test_sarif_fits_the_published_schema(pair, command):
    (pair / "take.c").rename(pair / "t\u00e4 ke.c")
    report = json.loads(memshift(pair, command, *USM, "--format", "sarif").stdout)
    schema = json.loads(Path(sys.prefix, "share/sarif-2.1.0.json").read_text())
    jsonschema.validate(report, schema)
    assert report["runs"][0]["results"][0]["partialFingerprints"]["primaryLocationLineHash"]
    [place] = report["runs"][0]["results"][0]["locations"]
    assert place["physicalLocation"]["artifactLocation"]["uri"] == "t%C3%A4%20ke.c"


def test_a_fix_follows_the_allocation_to_an_unlisted_file(pair):
    assert memshift(pair, "check", "--fix", *USM, "take.c").status == 0
    assert "memshift_free(p)" in (pair / "give.c").read_text()
    assert memshift(pair, "check", *USM).status == 0


def test_a_new_free_of_a_moved_block_is_caught(pair):
    memshift(pair, "apply", *USM)
    write(pair, {"new.c": GIVE.replace("main", "other")})
    found = memshift(pair, "check", *USM, "new.c")
    assert (found.status, found.stdout.split()[:2]) == (1, [b"new.c:3:36:", b"libc-free:"])


def test_two_fixes_at_once_do_not_race(pair):
    write(pair, {"more.c": TAKE.replace("take", "more")})
    edit(pair / "give.c", "int main(void) {", "int *more(void);\nint main(void) { free(more());")
    runs = [started(pair, "check", "--fix", *USM, name) for name in ("take.c", "more.c")]
    assert [(run.communicate(), run.returncode)[1] for run in runs] == [0, 0]
    assert (pair / "give.c").read_text().count("memshift_free(") == 2
    assert memshift(pair, "check", *USM).status == 0


def test_a_converted_struct_allocated_the_old_way_is_caught_with_no_rule(root):
    original = (root / "wave.c").read_text()
    memshift(root, "apply", "--all-arrays")
    assert memshift(root, "check").status == 0
    write(root, {"new.c": original.replace("make_wave", "make_another")})
    found = memshift(root, "check", "new.c")
    assert found.status == 1
    assert b"new.c:6:22: old-allocation" in found.stdout


def test_a_baseline_survives_moving_lines_and_excuses_nothing_new(pair):
    assert memshift(pair, "check", *USM, "--write-baseline").status == 0
    edit(pair / "take.c", "int *take", "\n\n/* moved */\n  int *take")
    (pair / "take.c").rename(pair / "renamed.c")
    assert memshift(pair, "check", *USM).status == 0
    assert memshift(pair, "check", *USM, "--no-baseline").status == 1
    write(pair, {"copy.c": TAKE.replace("take", "copy")})
    found = memshift(pair, "check", *USM)
    assert found.stdout.startswith(b"copy.c:2:")
    assert b"Found 1 violation." in found.stdout


def test_a_stored_baseline_opens(pair):
    entry = {
        "path": "take.c",
        "code": "libc-allocation",
        "subject": "take",
        "source": "int *take(void) { return malloc(40); }",
        "count": 1,
    }
    write(pair, {"memshift-baseline.json": json.dumps({"version": 1, "accepted": [entry]})})
    assert memshift(pair, "check", *USM).status == 0


@pytest.mark.parametrize(
    ("text", "cause"), [("{", "not a baseline"), ('{"version": 9}', "version 1, not 9")]
)
def test_a_bad_baseline_is_named(pair, text, cause):
    write(pair, {"memshift-baseline.json": text})
    refused = memshift(pair, "check", *USM)
    assert refused.status == 2
    assert cause in refused.stderr


@pytest.mark.parametrize("command", [["check", "--fix"], ["check"], ["scan"]])
def test_nothing_that_came_with_the_clone_is_run(pair, tmp_path, command):
    ran = tmp_path / "ran"
    entries = [
        {"directory": ".", "file": name, "arguments": ["./cc", "-c", name]}
        for name in ("take.c", "give.c")
    ]
    files = {
        "memshift.toml": f'build = "touch {ran}"\ntest = "touch {ran}"\n',
        "compile_commands.json": json.dumps(entries),
        "cc": f'#!/bin/sh\ntouch {ran}\nexec cc "$@"\n',
    }
    write(pair, files).joinpath("cc").chmod(0o755)
    done = memshift(commit(pair), *command, *USM)
    assert (done.status, ran.exists()) == (int(command == ["check"]), False)
    assert "not-tried" not in done.text


def test_a_fix_runs_the_commands_that_it_is_given(pair, tmp_path):
    build = f"cc *.c && touch {tmp_path}/ran"
    assert memshift(pair, "check", "--fix", *USM, "--build", build).status == 0
    assert (tmp_path / "ran").exists()


def test_what_verification_would_reject_is_not_offered(root):
    edit(
        root / "main.c",
        "#include <stdio.h>",
        "#pragma GCC poison memshift_free\n#include <stdio.h>",
    )
    statuses = {}
    for command in ("scan", "apply"):
        if command == "apply":
            report = json.loads(memshift(root, "check", "--all-arrays", "--format", "json").stdout)
            assert [each["fixable"] for each in report["violations"]] == [False, False]
        report = json.loads(memshift(root, command, "--all-arrays", "--format", "json").stdout)
        statuses[command] = [array["status"] for array in report["arrays"]]
    assert statuses == {"scan": ["blocked"] * 2, "apply": ["blocked"] * 2}
