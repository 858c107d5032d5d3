import json

import pytest

from app.sample import edit, write
from end_to_end.waves import RULES, make_waves
from harness import memshift
from memshift.frontend import cache, workers

WRITES = "fgets((char *)w, sizeof *w + 8, stdin)"


@pytest.fixture
def parsed(monkeypatch, tmp_path):
    """The files that the parser was given."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    paths, answers = [], workers.Workers.answers

    def counted(self, requests):
        paths.extend(request.path for request in requests)
        return answers(self, requests)

    monkeypatch.setattr(workers.Workers, "answers", counted)
    return paths


def diff(root, *arguments):
    outcome = memshift(root, "diff", "--format", "json", *arguments)
    return outcome.status, outcome.stdout


def test_cached_uncached_serial_and_parallel_runs_give_the_same_bytes(tmp_path, parsed):
    root = make_waves(tmp_path / "waves", sites=150)
    expected = diff(root, *RULES, "--no-cache", "-j1")
    assert expected[0] == 1
    assert not (tmp_path / "cache").exists()
    assert diff(root, *RULES, "-j3") == expected
    parsed.clear()
    assert diff(root, *RULES) == expected
    assert parsed == []


def test_only_an_edited_file_is_parsed_again(root, parsed):
    diff(root, "--all-arrays")
    parsed.clear()
    edit(root / "wave.c", "return w;", "return  w;")
    diff(root, "--all-arrays")
    assert set(parsed) == {"wave.c"}


def describe(root, flags):
    command = f"cc -I../first -Ilocal -I../outside {flags} -c"
    entries = [
        {"directory": str(root), "file": name, "command": f"{command} {name}"}
        for name in ("main.c", "wave.c")
    ]
    write(root, {"compile_commands.json": json.dumps(entries)})


SAVING = f"#define USE(w) {WRITES}\n"
# Each makes the program read the object whole, which blocks it.
CHANGES = {
    "header": lambda root: edit(root / "shapes.h", "LEAST = 0", "LEAST = 9"),
    "outside_header": lambda root: write(root.parent, {"outside/lib/use.h": SAVING}),
    "flag": lambda root: describe(root, "-DSAVES"),
    "shadow_in_the_project": lambda root: write(root, {"local/lib/use.h": SAVING}),
    "shadow_outside": lambda root: write(root.parent, {"first/lib/use.h": SAVING}),
    "config": lambda root: write(root, {"memshift.toml": "[functions.look]\nfrees = [0]\n"}),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_is_noticed(root, parsed, name):
    harmless = f"#ifdef SAVES\n{SAVING}#else\n#define USE(w) (void)0\n#endif\n"
    write(root.parent, {"outside/lib/use.h": harmless, "first/lib/other.h": ""})
    write(root, {"memshift.toml": "[functions.look]\nignores = [0]\n"})
    edit(
        root / "shapes.h", "struct wave {", "enum { LEAST = 0 };\nvoid look(void *);\nstruct wave {"
    )
    edit(root / "main.c", "#include <stdio.h>", "#include <stdio.h>\n#include <lib/use.h>")
    edit(root / "main.c", "free(w);", "USE(w); look(w); fgets((char *)w, LEAST, stdin); free(w);")
    describe(root, "")
    assert diff(root, "--array", "wave.data")[0] == 1
    CHANGES[name](root)
    assert diff(root, "--array", "wave.data")[0] == 3


def test_another_version_reads_anew(root, parsed, monkeypatch):
    diff(root, "--all-arrays")
    parsed.clear()
    status = cache._status
    monkeypatch.setattr(cache, "_status", lambda p: (0,) if str(p).endswith(".py") else status(p))
    diff(root, "--all-arrays")
    assert set(parsed) == {"main.c", "wave.c"}


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-99], lambda data: data.replace(b"malloc", b"mallok")],
    ids=["emptied", "cut", "changed"],
)
def test_a_corrupt_cache_is_rebuilt(root, parsed, tmp_path, damage):
    expected = diff(root, "--all-arrays")
    for entry in (tmp_path / "cache/memshift/readings").glob("*/*"):
        entry.write_bytes(damage(entry.read_bytes()))
    assert diff(root, "--all-arrays") == expected
    parsed.clear()
    assert (diff(root, "--all-arrays"), parsed) == (expected, [])


def test_a_cache_that_cannot_be_written_costs_nothing_else(root, parsed, tmp_path):
    (tmp_path / "cache").touch()
    assert diff(root, "--all-arrays") == diff(root, "--all-arrays", "--no-cache")
