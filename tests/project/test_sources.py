import os

import pytest

from memshift.project.load import load_project
from project.layout import MAIN, codes, entry, git_init, write, write_database


def unit_paths():
    return [unit.path for unit in load_project().units]


def test_sources_keep_their_bytes(root):
    odd = b"\xef\xbb\xbf/* caf\xe9 */\r\n\tint x;"
    write(root, {"a.c": odd, "a.h": b"", "notes.txt": "x"})
    assert load_project().sources == {"a.c": odd, "a.h": b""}


def test_a_file_name_need_not_be_utf8(root):
    name = os.fsdecode(b"caf\xe9.c")
    write(root, {name: MAIN})
    assert unit_paths() == [name]


def test_grammars_and_templates_are_sources_but_not_units(root):
    names = ["a.c", "b.cpp", "config.h.in", "kernel.cl", "parser.y", "table.inc"]
    write(root, dict.fromkeys(names, ""))
    project = load_project()
    assert list(project.sources) == names
    assert [(u.path, u.language) for u in project.units] == [("a.c", "c"), ("b.cpp", "c++")]


def test_a_symlinked_file_has_one_name(root):
    write(root, {"real/wave.h": "", "src/a.c": '#include "wave.h"\n'})
    (root / "src/wave.h").symlink_to("../real/wave.h")
    (root / "alias").symlink_to("real")
    assert list(load_project().sources) == ["real/wave.h", "src/a.c"]


def test_links_that_dangle_loop_or_lead_outside_are_no_sources(root):
    write(root.parent, {"outside/far.h": ""})
    write(root, {"a.c": MAIN})
    links = {"gone.h": "nowhere.h", "self.h": "self.h", "loop": ".", "far.h": "../outside/far.h"}
    for name, target in (links | {"far": "../outside"}).items():
        (root / name).symlink_to(target)
    assert list(load_project().sources) == ["a.c"]


def test_a_pipe_with_a_sources_name_is_not_opened(root):
    write(root, {"a.c": MAIN})
    os.mkfifo(root / "pipe.c")
    assert unit_paths() == ["a.c"]


def test_environments_and_build_probes_are_not_the_projects(root):
    foreign = ["env/pyvenv.cfg", "env/x.c", "node_modules/y.c", "build/CMakeFiles/id.c"]
    write(root, dict.fromkeys(["a.c", *foreign], ""))
    assert unit_paths() == ["a.c"]


def test_ignored_files_count_only_where_the_build_uses_them(root):
    git_init(root)
    files = {
        ".gitignore": "build/\nscratch/\nparser.c\n",
        "a.c": '#include "config.h"\n',
        "parser.y": "",
        "parser.c": "",
        "build/config.h": "",
        "build/generated.c": "",
        "scratch/old.c": "",
        "scratch/old.h": "",
    }
    write(root, files)
    write_database(root / "build", entry(root / "build", "generated.c", "cc -c generated.c"))
    assert set(load_project().sources) == set(files) - {
        ".gitignore",
        "scratch/old.c",
        "scratch/old.h",
    }
    assert "scratch/old.c" in load_project(["scratch"]).sources


def test_a_fragment_is_no_unit(root):
    write(root, {"a.c": '#define T int\n#include "sort.c"\n', "sort.c": "#include <stddef.h>\n"})
    assert unit_paths() == ["a.c"]


@pytest.mark.parametrize(
    "build", [{"Makefile": "OBJECTS = a.o b.o\n"}, {"CMakeLists.txt": "add_library(x a.c b.c)"}]
)
def test_an_amalgamation_does_not_hide_files_that_are_also_built_alone(root, build):
    parts = dict.fromkeys(("a.c", "b.c"), "#include <stddef.h>\n")
    write(root, {"all.c": '#include "a.c"\n#include "b.c"\n'} | parts | build)
    assert unit_paths() == ["a.c", "all.c", "b.c"]


def test_an_unreadable_folder_gets_a_note(root, monkeypatch):
    write(root, {"a.c": MAIN, "locked/b.c": MAIN})
    # Permissions do not stop the superuser, who may be running the tests.
    monkeypatch.setattr(os, "access", lambda path, mode: os.path.basename(path) != "locked")
    project = load_project()
    assert list(project.sources) == ["a.c"]
    assert ("unreadable-folder", "locked") in [(note.code, note.path) for note in project.notes]


def test_an_empty_project_gets_one_note(root):
    assert codes(load_project()) == ["no-sources"]
