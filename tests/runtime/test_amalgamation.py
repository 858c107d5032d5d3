"""The one header and the one source file that a project gets."""

import pytest

from memshift.applying import amalgamation
from runtime.toolchain import ASAN, C_TESTS, CLANG, WARNINGS, attempt, run, stats_of

SOURCES = C_TESTS / "linking"
STANDALONE = SOURCES / "standalone.c"


@pytest.fixture
def header_only(tmp_path):
    (tmp_path / "memshift.h").write_bytes(amalgamation.standalone_header())
    return f"-I{tmp_path}"


def exports(library):
    return {n for n in run("nm", "-Dj", "--defined-only", library).stdout.split() if "shift" in n}


@pytest.mark.parametrize(
    "command",
    [
        ["gcc", "-std=c89", *ASAN],
        ["gcc", "-std=c17", "-O2", "-static"],
        ["g++", "-std=c++98", "-xc++"],
        [CLANG, "-std=c89"],
        [CLANG, "--driver-mode=g++", "-std=c++20", "-xc++"],
    ],
    ids=" ".join,
)
def test_the_header_alone_is_enough(header_only, tmp_path, command):
    strict = [*WARNINGS, "-Wconversion", "-Wcast-qual", "-Wundef", "-Wredundant-decls"]
    run(*command, *strict, header_only, STANDALONE, "-o", tmp_path / "program")
    assert run(tmp_path / "program").stderr == ""
    assert "needs memshift.c" in attempt(tmp_path / "program", "tracked").stderr


def test_a_file_that_calls_nothing_gains_no_code(header_only, tmp_path):
    (tmp_path / "empty.c").write_text('#include "memshift.h"\n')
    run("gcc", "-O0", "-c", "empty.c", cwd=tmp_path)
    assert run("nm", tmp_path / "empty.o").stdout == ""


def test_a_linked_runtime_takes_over(header_only, runtime_flags, tmp_path):
    run("gcc", header_only, STANDALONE, *runtime_flags, "-o", tmp_path / "program")
    stats = stats_of(run(tmp_path / "program", "tracked"))
    assert stats["live_blocks"] == 0
    assert stats["aligned_allocations"] > 10


def test_a_header_only_library_frees_a_programs_usm_block(header_only, runtime_flags, tmp_path):
    source = (SOURCES / "plugin.c").read_text().replace("_usm_", "_aligned_")
    (tmp_path / "plugin.c").write_text(source)
    plugin = tmp_path / "plugin.so"
    run("gcc", "-shared", "-fPIC", "-Wl,-z,defs", tmp_path / "plugin.c", "-o", plugin)
    run("gcc", SOURCES / "plugin_user.c", plugin, *runtime_flags, "-o", tmp_path / "program")
    stats = stats_of(run(tmp_path / "program"))
    assert [stats[k] for k in ("live_blocks", "aligned_allocations", "usm_allocations")] == [
        0,
        1,
        1,
    ]
    assert exports(plugin) == set()


def test_a_shared_library_exports_only_the_heap(runtime_flags, tmp_path):
    run("gcc", "-shared", "-fPIC", SOURCES / "plugin.c", *runtime_flags, "-o", tmp_path / "a.so")
    assert exports(tmp_path / "a.so") == {"memshift_heap_v1"}


def test_the_source_may_be_linked_twice_and_exports_what_is_marked(tmp_path):
    header = amalgamation.linked_header({"memshift_free"})
    for name, text in {"include/memshift.h": header, "src/a.c": amalgamation.source_file()}.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_bytes(text)
    run("gcc", "-std=c11", *WARNINGS, "-fPIC", "-c", "src/a.c", cwd=tmp_path)
    common = ["gcc", "-Iinclude", "-pthread", "a.o", "a.o"]
    run(*common, "-shared", "-fPIC", SOURCES / "plugin.c", "-ldl", "-o", "a.so", cwd=tmp_path)
    run(*common, SOURCES / "plugin_user.c", tmp_path / "a.so", "-ldl", cwd=tmp_path)
    assert exports(tmp_path / "a.so") == {"memshift_heap_v1", "memshift_free"}
    stats = stats_of(run(tmp_path / "a.out"))
    assert (stats["live_blocks"], stats["usm_allocations"]) == (0, 2)
