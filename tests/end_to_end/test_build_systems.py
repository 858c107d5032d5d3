"""The demo project through `--build`, `--test` and `--leaks`, and then built for real."""

import shlex
import shutil

import pytest

from applying.verify.trial import shell, write
from end_to_end.waves import CHECKOUT, RULES
from harness import memshift, runtime_flags, snapshot

CMAKE = {
    "CMakeLists.txt": """\
cmake_minimum_required(VERSION 3.16)
project(spectrum C)
add_library(wave SHARED wave.c record.c)
add_executable(spectrum main.c)
target_link_libraries(spectrum wave m)
enable_testing()
add_test(NAME spectrum COMMAND spectrum)
"""
}
AUTOTOOLS = {
    "configure.ac": """\
AC_INIT([spectrum], [1])
AM_INIT_AUTOMAKE([foreign])
LT_INIT([disable-static])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
""",
    "Makefile.am": """\
lib_LTLIBRARIES = libwave.la
libwave_la_SOURCES = wave.c record.c
bin_PROGRAMS = spectrum
spectrum_SOURCES = main.c
spectrum_LDADD = libwave.la -lm
TESTS = spectrum
""",
}
ALIGNED = "strongest frequency: 5\ndata starts 0 bytes past a 4096-byte boundary\n"
BUILDS = {
    "make": (
        {},
        "make",
        ["--build", "make", "--test", "make check"],
        "make CPPFLAGS={cflags} LDLIBS={libs} >&2 && ./spectrum",
    ),
    "cmake": (
        CMAKE,
        "cmake -B build -DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
        ["--build", "cmake --build build", "--test", "ctest --test-dir build"],
        "cmake -B build -DCMAKE_C_FLAGS={cflags} -DCMAKE_C_STANDARD_LIBRARIES={libs} >&2"
        " && cmake --build build >&2 && build/spectrum",
    ),
    "autotools": (
        AUTOTOOLS,
        "autoreconf -i && ./configure",
        ["--build", "make", "--test", "make check"],
        "make CPPFLAGS={cflags} LIBS={libs} >&2 && ./spectrum",
    ),
}


@pytest.fixture
def root(tmp_path):
    return shutil.copytree(CHECKOUT / "examples/demo", tmp_path / "demo")


@pytest.mark.parametrize("system", BUILDS)
def test_a_configured_project(root, system):
    files, configure, commands, rebuild = BUILDS[system]
    shell(configure, write(root, files))
    before = snapshot(root)
    applied = memshift(root, "apply", *RULES, *commands, "--leaks")
    assert applied.status == 0, applied.text
    assert "found no new leak" in applied.text
    changed = {name for name, text in snapshot(root).items() if text != before.get(name)}
    assert changed == {"wave.h", "wave.c", "main.c", "record.c"}
    cflags, libs = (shlex.quote(shlex.join(flags)) for flags in runtime_flags())
    assert shell(rebuild.format(cflags=cflags, libs=libs), root) == ALIGNED


TWO_STRUCTS = """\
#include <stdlib.h>
struct good { int n; int v[1]; };
struct pinned { int n; int v[1]; };
int main(void)
{
    struct good *g = malloc(sizeof(struct good) + 3 * sizeof(int));
    struct pinned *p = malloc(sizeof(struct pinned) + 3 * sizeof(int));
    g->v[3] = p->v[3] = 0;
    free(g);
    free(p);
    return 0;
}
"""


def test_a_change_that_fails_is_left_out_and_the_other_goes_in(tmp_path):
    root = write(tmp_path, {"main.c": TWO_STRUCTS})
    # The build generates code that no analysis of the tree could have seen.
    build = "echo 'int first(struct pinned *p) { return *p->v; }' | cat main.c - >all.c; cc all.c"
    rules = ["--array", "good.v=cells", "--array", "pinned.v=cells"]
    applied = memshift(root, "apply", *rules, "--build", build, "--test", "./a.out")
    assert applied.status == 3, applied.text
    assert "build-failed" in applied.text
    assert "no member named" in applied.text
    assert "g->cells[3] = p->v[3] = 0;" in (root / "main.c").read_text()
    assert "struct pinned { int n; int v[1]; };" in (root / "main.c").read_text()
    assert list(snapshot(root)) == ["main.c"]
