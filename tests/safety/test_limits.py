"""Each runs in a process of its own, under a cap on memory and time."""

import json
import os
import resource

import pytest

from app.sample import edit, processes_marked, started, write
from harness import memshift
from memshift.core import limits

USES_WAVE = '#include "shapes.h"\ndouble first(struct wave *w) { return w->data[0]; }\n'


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (90, 90))


def diff(root, **variables):
    """Each array's blockers and the notes, as messages."""
    rules = ["--array", "wave.data=samples", "--array", "label.text", "--format", "json"]
    run = started(root, "diff", *rules, preexec_fn=capped, env=os.environ | variables)
    output, errors = run.communicate(timeout=300)
    assert run.returncode in (1, 3), errors
    report = json.loads(output)
    blockers = {a["name"]: " ".join(b["message"] for b in a["blockers"]) for a in report["arrays"]}
    failed = {n["path"]: n["message"] for n in report["notes"] if n["code"] == "parser-failed"}
    return blockers, failed, report["patch"]


def long_sum(terms):
    return "int deep(struct wave *w) { return w->n" + " + w->n" * terms + "; }\n"


DOUBLINGS = "".join(f"#define M{n + 1} M{n}, M{n}\n" for n in range(40))
TOO_MUCH = {
    "crash": ("#pragma clang __debug crash\n", "crashed"),
    "macro_expansion": (f"#define M0 1\n{DOUBLINGS}int many[] = {{M40}};\n", "its macros"),
    "nesting_past_our_limit": (long_sum(27_000), "nested too deeply"),
    "nesting_past_the_parser": (long_sum(60_000), "its nesting"),
}


@pytest.mark.parametrize("name", TOO_MUCH)
def test_past_a_limit_one_unit_is_lost_and_blocks_what_it_bears_on(root, name):
    text, cause = TOO_MUCH[name]
    blockers, failed, _ = diff(write(root, {"bad.c": USES_WAVE + text}))
    assert list(failed) == ["bad.c"]
    assert cause in failed["bad.c"]
    assert cause in blockers["wave.data"]
    assert blockers["label.text"] == ""


def test_a_hang_costs_one_unit(root, tmp_path):
    os.mkfifo(tmp_path / "never")
    write(root, {"bad.c": f'{USES_WAVE}#include "{tmp_path}/never"\n'})
    blockers, failed, _ = diff(root, MEMSHIFT_PARSE_SECONDS="4")
    assert failed == {"bad.c": "the parser took over 4 seconds"}
    assert (bool(blockers["wave.data"]), blockers["label.text"]) == (True, "")


def test_a_parser_caps_its_own_memory(root, tmp_path):
    """The other tests run under a lower cap, which would hide a missing one."""
    gate = tmp_path / "gate"
    os.mkfifo(gate)
    write(root, {"slow.c": f'{USES_WAVE}#include "{gate}"\n'})
    run = started(root, "scan", "--no-cache", env=os.environ | {"MARK": str(gate)})
    with gate.open("w"):  # opens once a parser is reading it
        parsers = [int(pid) for pid in processes_marked(gate) if int(pid) != run.pid]
        caps = [resource.prlimit(pid, resource.RLIMIT_AS)[0] for pid in parsers]
        gate.unlink()
    run.communicate(timeout=60)
    assert any(limits.PARSER_BYTES < cap < 2 * limits.PARSER_BYTES for cap in caps), caps


def test_too_many_configurations_block(root):
    branches = (
        f"#if PICK == {n}\nint f{n}(struct wave *w) {{ return w->data[0]; }}\n#endif\n"
        for n in range(1, limits.CONFIGURATIONS + 20)
    )
    blockers, _, _ = diff(write(root, {"many.c": USES_WAVE + "".join(branches)}))
    assert "more than 256 `#if` configurations" in blockers["wave.data"]


def test_too_large_a_file_is_refused(root):
    (root / "huge.c").touch()
    os.truncate(root / "huge.c", limits.FILE_BYTES + 1)
    refused = memshift(root, "scan")
    assert refused.status == 2
    assert "huge.c is larger than 64 MiB" in refused.stderr


def test_a_chain_of_5000_branches_works(root):
    chain = " else ".join(f"if (n == {n}) w->data[0] = {n};" for n in range(5000))
    edit(root / "wave.c", "    return w;", f"    {chain}\n    return w;")
    blockers, _, patch = diff(root)
    assert set(blockers.values()) == {""}
    assert patch.count("w->samples[0]") == 5000


def test_a_source_of_9_megabytes_works(root):
    body = "    if (a > b) a = a * 3 + b; else b = b * 5 - a; /* keeps both in range */\n" * 30
    text = "".join(f"int f{n}(int a, int b)\n{{\n{body}    return a;\n}}\n" for n in range(4000))
    assert len(text) > 9_000_000
    blockers, _, patch = diff(write(root, {"all.c": text + USES_WAVE}))
    assert set(blockers.values()) == {""}
    assert "return w->samples[0];" in patch
