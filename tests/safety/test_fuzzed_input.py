"""Damaged files give a result or a clear error, and never a fault in memshift."""

import json
import os
import random
import re

import pytest

from app.sample import FILES
from app.test_vendor import PROJECTS
from arrays.mirrors.library import C_FILES, CFFI, CTYPES
from end_to_end.waves import CHECKOUT
from fences.test_fences import LEFT, REWRITTEN
from harness import memshift
from local_memory.test_local_memory import ENQUEUES
from local_memory.test_local_memory import FILES as LOCAL
from memshift.app.batch.manifest import Steps, read_manifest
from memshift.core.errors import MemshiftError

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "25"))
ODD = [*"(){}[]<>\"'\\#$@%*&,;:=\n\r\t\0\ufeff\u00e9", "#if", "#endif", "/*", "-1", "9" * 30]


def example(page):
    return re.search(r"```toml\n(.*?)```", (CHECKOUT / "docs" / page).read_text(), re.S)[1]


def damaged(text, chance):
    pieces = re.findall(r"\w+|.", text, re.S)
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(pieces) + 1)
        new = chance.choice([[], [chance.choice(ODD)], chance.sample(pieces or ODD, 1)])
        pieces[at : at + chance.choice([0, 1, 1, 5])] = new
    return "".join(pieces)


COMMAND = 'ccache cc -I. -DA="b c" @flags.rsp -include shapes.h -c main.c -o main.o'
DATABASE = json.dumps([{"directory": ".", "file": "main.c", "command": COMMAND}])
ARRAYS, DEVICE = ["--all-arrays"], ["--respell", "--pack-local", "--cl-std", "CL2.0"]
VENDOR = [*ARRAYS, "--vendor", "runtime"]
INSTALLS = {
    "CMakeLists.txt": "set(H shapes.h)\ninstall(FILES ${H}.x DESTINATION include)\n",
    "meson.build": "install_headers(files('a.h'), subdir: 'x')\n",
    "Makefile": "\nH := $(wildcard *.x)\ninstall:\n\tcp $(H:.x=.y) $(DESTDIR)/include\n",
}
BUILDS = {name: text + INSTALLS[name] for name, text, _ in PROJECTS.values()}
KERNELS = [*REWRITTEN.values(), *(files for _, files in LEFT.values())]
CASES = {
    "config": (
        FILES,
        [{"memshift.toml": example(p)} for p in ("configuration.md", "fences.md")],
        ARRAYS,
    ),
    "database": (FILES, [{"compile_commands.json": DATABASE, "flags.rsp": "-I 'a b' -DX"}], ARRAYS),
    "build_files": (FILES, [{name: text} for name, text in BUILDS.items()], VENDOR),
    "c": ({}, [FILES], [*ARRAYS, "--malloc"]),
    "fences": ({}, KERNELS, DEVICE),
    "local_memory": ({}, [LOCAL, {"k.cl": ENQUEUES % "n * 8"}], DEVICE),
    "python": (C_FILES, [{"a.py": CTYPES}, {"a.py": CFFI}], ARRAYS),
}


@pytest.mark.parametrize("name", CASES)
def test_a_damaged_project(tmp_path, name):
    sound, choices, rules = CASES[name]
    for seed in range(ROUNDS):
        chance, root = random.Random(seed), tmp_path / str(seed)
        files = dict(chance.choice(choices))
        victim = chance.choice(sorted(files))
        files[victim] = damaged(files[victim], chance)
        root.mkdir()
        for path, text in (sound | files).items():
            (root / path).write_bytes(text.encode())
        outcome = memshift(root, "diff", *rules)
        assert outcome.status in (0, 1, 2, 3), f"seed {seed}\n{outcome.stderr}\n{files[victim]}"


def test_a_damaged_manifest(tmp_path):
    path, refused = tmp_path / "batch.toml", 0
    for seed in range(ROUNDS * 20):
        path.write_bytes(damaged(example("batch.md"), random.Random(seed)).encode())
        try:
            assert read_manifest(path, Steps(), None)
        except MemshiftError:
            refused += 1
    assert 0 < refused < ROUNDS * 20


def test_a_manifest_from_a_windows_editor(tmp_path):
    (tmp_path / "b.toml").write_text(example("batch.md"), "utf-8-sig", newline="\r\n")
    names = [each.name for each in read_manifest(tmp_path / "b.toml", Steps(), None)]
    assert names == ["solver", "waves"]
