"""`init --build`."""

import json
import shutil

import pytest

from app.sample import write
from applying.verify.trial import shell
from harness import memshift, snapshot

GCC = shutil.which("gcc")
MAKEFILE = """\
FLAGS = -DWIDE=1 '-DNAME="a b"'
program: main.o wave.o
\t$(CC) -o $@ $^
%.o: %.c
\t$(CC) $(FLAGS) -MM $< >/dev/null
\t$(CC) $(FLAGS) -c $<
"""
CMAKE = """\
cmake_minimum_required(VERSION 3.10)
project(p C)
configure_file(config.h.in config.h)
add_executable(program main.c wave.c)
target_compile_definitions(program PRIVATE WIDE=1)
target_include_directories(program PRIVATE ${CMAKE_BINARY_DIR})
"""


def recorded(root, command, *more):
    done = memshift(root, "init", "-j1", "--build", command, *more)
    assert done.status == 0, done.text
    assert "2 trailing arrays to convert" in done.text
    text = (root / "compile_commands.json").read_text()
    assert "/memshift-" not in text
    entries = json.loads(text)
    assert [entry["file"] for entry in entries] == [str(root / "main.c"), str(root / "wave.c")]
    assert all("-DWIDE=1" in entry["arguments"] for entry in entries)
    return entries


@pytest.mark.parametrize(
    ("first_line", "command"),
    [("", "make -j4"), (f"CC = {GCC}", "make"), ("", f"make CC={GCC}"), ("CC = gcc", "make")],
)
def test_make_is_recorded_and_leaves_nothing_else(root, first_line, command):
    before = snapshot(write(root, {"Makefile": f"{first_line}\n{MAKEFILE}"}))
    assert '-DNAME="a b"' in recorded(root, command)[0]["arguments"]
    assert snapshot(root).keys() - before.keys() == {"compile_commands.json", "memshift.toml"}


def test_a_build_that_is_up_to_date_is_recorded(root):
    shell("make", write(root, {"Makefile": MAKEFILE}))
    recorded(root, "make")


def test_each_source_of_one_command_gets_an_entry(root):
    assert "wave.c" not in recorded(root, "cc -DWIDE=1 main.c wave.c")[0]["arguments"]


def test_cmake_leaves_its_headers_and_no_wrapper(root):
    write(root, {"CMakeLists.txt": CMAKE, "config.h.in": ""})
    recorded(root, "cmake -B build && cmake --build build -j2")
    assert (root / "build/config.h").exists()
    assert "wrappers" not in (root / "build/CMakeCache.txt").read_text()
    recorded(root, "cmake --build build", "--force")  # it now names its compiler by path


def test_the_probes_of_a_configure_script_are_left_out(root):
    probe = "echo 'int main(void) { return 0; }' >conftest.c && $CC conftest.c && rm conftest.c"
    write(root, {"Makefile.in": MAKEFILE})
    recorded(root, f'{probe} && (echo "CC = $CC"; cat Makefile.in) >Makefile && make')


@pytest.mark.parametrize(
    ("command", "cause"),
    [("cc -c main.c && cc -c gone.c", "the build failed"), ("true", "is up to date")],
)
def test_a_useless_build_writes_nothing(root, command, cause):
    before = snapshot(root)
    refused = memshift(root, "init", "--build", command)
    assert (refused.status, snapshot(root)) == (2, before)
    assert cause in refused.stderr


def test_a_database_is_replaced_only_when_forced(root):
    write(root, {"Makefile": MAKEFILE, "other/own.json": "[]"})
    (root / "compile_commands.json").symlink_to("other/own.json")
    assert "--force replaces it" in memshift(root, "init", "--build", "make").stderr
    recorded(root, "make", "--force")
    assert (root / "other/own.json").read_text() == "[]"


@pytest.mark.parametrize(
    ("files", "doubt"),
    [
        ({}, None),
        ({"a.h": "#ifndef A_H\n#define A_H\n#ifdef __cplusplus\n#endif\n#endif\n"}, None),
        ({"Makefile": "CFLAGS = -O2 -DSURE=1\n"}, None),
        ({"Makefile": "a.o: CFLAGS += -fpack-struct\n"}, "`-fpack-struct`"),
        ({"CMakeLists.txt": CMAKE}, "`target_compile_definitions`"),
        ({"a.h": "#ifndef WIDTH\n#define WIDTH 4\n#endif\nint a[WIDTH];\n"}, "tests `WIDTH`"),
        ({"a.h": "#include <fftw3.h>\n"}, "includes fftw3.h"),
        ({"a.h": '#include "b.h"\n', "x/b.h": "", "y/b.h": ""}, "several folders"),
    ],
)
def test_inferred_flags_are_mentioned_where_they_could_matter(root, files, doubt):
    report = memshift(write(root, files), "scan", "-j1").text
    assert (doubt in report) if doubt else ("inferred-flags" not in report)
