import pytest

from applying.verify.trial import outcome, shell, state, verify, write
from memshift.applying.verify import build_check
from memshift.core.errors import MemshiftError

SOURCES = {
    "sum.h": "#define EXPECTED 42\nint sum(void);\n",
    "sum.c": """\
#include <stdlib.h>
#include "sum.h"
int sum(void)
{
    int *volatile cell = malloc(sizeof *cell), result;
    *cell = 40 + 2;
    result = *cell;
    free(cell);
    return result;
}
""",
    "main.c": '#include "sum.h"\nint main(void) { return sum() != EXPECTED; }\n',
}
# It lists no header, so make alone would not rebuild after an edit to one.
MAKEFILE = "CC = gcc\napp: main.o sum.o\n\t$(CC) -o $@ main.o sum.o\n"
CMAKE = """\
cmake_minimum_required(VERSION 3.16)
project(sum C)
add_library(sum SHARED sum.c)
add_executable(app main.c)
target_link_libraries(app sum)
target_precompile_headers(app PRIVATE sum.h)
enable_testing()
add_test(NAME app COMMAND app)
"""
AUTOTOOLS = {
    "configure.ac": """\
AC_INIT([sum], [1])
AM_INIT_AUTOMAKE([foreign])
AC_PROG_CC
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
""",
    "Makefile.am": "bin_PROGRAMS = app\napp_SOURCES = main.c sum.c\nTESTS = app\n",
}
RUNTIME = [("sum.c", "free(cell)", "memshift_free(cell)")]
WRONG = [("sum.h", "42", "43")]
LEAKY = [("sum.c", "result = *cell;", "result = *cell; cell = malloc(8);")]
MAKE = {"build": "make", "test": "./app"}


@pytest.fixture
def root(tmp_path):
    return write(tmp_path / "project", SOURCES | {"Makefile": MAKEFILE})


def assert_sorts_changes(root, **commands):
    changes = {"runtime": RUNTIME, "wrong": WRONG, "leaky": LEAKY}
    verdict = verify(root, changes, leaks=True, **commands)
    assert outcome(verdict) == {"runtime": None, "wrong": "test-failed", "leaky": "more-leaks"}
    assert "from 0 to 1" in verdict.failed[1][1].message
    assert "< sum" in verdict.failed[1][1].message
    assert verdict.notes == ()


@pytest.mark.parametrize("built", [False, True])
def test_make(root, built):
    if built:
        shell("make", root)
    assert_sorts_changes(root, **MAKE)


def test_a_cross_compiler_links_its_own_runtime(root):
    commands = {"build": "make CC='aarch64-linux-gnu-gcc -static'", "test": "qemu-aarch64 app"}
    verdict = verify(root, {"runtime": RUNTIME, "wrong": WRONG}, **commands)
    assert outcome(verdict) == {"runtime": None, "wrong": "test-failed"}


def test_absolute_paths_in_the_makefile_and_the_command(root):
    write(root, {"Makefile": f"{root}/app: *.c\n\t/usr/bin/gcc -o $@ {root}/main.c {root}/sum.c\n"})
    assert_sorts_changes(root, build=f"make -C {root}", test=f"{root}/app")


def test_the_compiler_and_flags_in_cc(root, monkeypatch):
    monkeypatch.setenv("CC", "clang-19 -Werror")
    build = "cc -v && $CC --version | grep clang && $CC -c *.c && $CC *.o -o app"
    assert outcome(verify(root, {"runtime": RUNTIME}, build=build, test="./app")) == {
        "runtime": None
    }


def test_cmake_from_scratch(tmp_path):
    root = write(tmp_path / "project", SOURCES | {"CMakeLists.txt": CMAKE})
    commands = {"build": "cmake -B build && cmake --build build", "test": "ctest --test-dir build"}
    assert outcome(verify(root, {"runtime": RUNTIME}, **commands)) == {"runtime": None}


@pytest.mark.parametrize("generator", ["Unix Makefiles", "Ninja"])
def test_cmake_already_built(tmp_path, generator):
    root = write(tmp_path / "my project", SOURCES | {"CMakeLists.txt": CMAKE})
    configure = f"cmake -B build -G '{generator}' -DCMAKE_EXPORT_COMPILE_COMMANDS=ON"
    shell(f"{configure} && cmake --build build", root)
    assert_sorts_changes(root, build="cmake --build build", test="ctest --test-dir build")


def test_a_configured_tree_that_was_copied_does_not_build_its_source(tmp_path):
    first = write(tmp_path / "first", SOURCES | {"CMakeLists.txt": CMAKE})
    shell("cmake -S first -B first/build && cp -a first second", tmp_path)
    before = state(first)
    commands = {"build": "make -C build", "test": "build/app"}
    verdict = verify(tmp_path / "second", {"wrong": WRONG}, **commands)
    assert outcome(verdict) == {"wrong": "test-failed"}
    assert state(first) == before


def test_autotools_before_and_after_configure(tmp_path):
    root = write(tmp_path / "project", SOURCES | AUTOTOOLS)
    shell("autoreconf -i", root)
    verdict = verify(root, {"runtime": RUNTIME}, build="./configure && make", test="make check")
    assert outcome(verdict) == {"runtime": None}
    shell(f"mkdir out && cd out && {root}/configure CC=/usr/bin/gcc && make", root)
    assert_sorts_changes(root, build="make -C out", test="make -C out check")


def test_a_change_that_does_not_link(root):
    undefined = [("sum.c", "free(cell);", "{ void missing(void); missing(); }")]
    verdict = verify(root, {"undefined": undefined}, build="make")
    assert outcome(verdict) == {"undefined": "build-failed"}
    assert "undefined reference to `missing'" in verdict.failed[0][1].message


def test_a_crash_fails_under_leaks_too(root):
    crash = [("sum.c", "free(cell);", "free(cell); cell = 0; *cell = 1;")]
    assert outcome(verify(root, {"crash": crash}, leaks=True, **MAKE)) == {"crash": "test-failed"}


def test_an_error_from_the_projects_own_sanitizer_fails_under_leaks(root):
    late = [("sum.c", "return result;", "return result + !*cell - !*cell + (*cell = 0);")]
    commands = {"build": "make CC='gcc -fsanitize=address'", "test": "./app"}
    verdict = verify(root, {"late": late}, leaks=True, **commands)
    assert "heap-use-after-free" in verdict.failed[0][1].message


def test_an_old_leak_fails_no_change(root):
    write(root, {"sum.c": SOURCES["sum.c"].replace(*LEAKY[0][1:])})
    assert outcome(verify(root, {"runtime": RUNTIME}, leaks=True, **MAKE)) == {"runtime": None}


def test_a_test_that_hangs_is_stopped(root, monkeypatch):
    monkeypatch.setattr(build_check, "PATIENCE_SECONDS", 1)
    verdict = verify(root, {"loop": [("sum.c", "free(cell);", "for (;;) {}")]}, **MAKE)
    assert outcome(verdict) == {"loop": "test-failed"}
    assert "was stopped" in verdict.failed[0][1].message


def test_only_tests_that_passed_before_count(root):
    test = "echo 'FAIL: old'; ./app || echo 'FAIL: app'; exit 2"
    verdict = verify(root, {"runtime": RUNTIME, "wrong": WRONG}, build="make", test=test)
    assert outcome(verdict) == {"runtime": None, "wrong": "test-failed"}
    assert [(note.code, note.message[-3:]) for note in verdict.notes] == [("failed-before", "old")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"build": "make nothing"}, "(?s)build command fails .* unchanged .*No rule to make"),
        ({"build": "make", "test": "./missing"}, "(?s)test command fails .*status 127"),
        ({"test": "true"}, "compiled nothing"),
        ({"build": "gcc -static *.c -o app", "test": "./app", "leaks": True}, "linked no program"),
    ],
)
def test_commands_that_can_judge_nothing_are_an_error(root, options, message):
    with pytest.raises(MemshiftError, match=message):
        verify(root, {"runtime": RUNTIME}, **options)


def test_a_build_that_skips_the_changed_code_is_noted(root):
    verdict = verify(root, {"runtime": RUNTIME}, build="echo 'int x;' > x.c && cc -c x.c")
    assert [note.code for note in verdict.notes] == ["not-built"]


def test_a_configured_folder_outside_the_project_is_never_used(root, tmp_path):
    outside = write(tmp_path / "out", {"config.status": "", "Makefile": f"a:\n\ttouch {root}/a\n"})
    (root / "build").symlink_to(outside)
    before = state(outside)
    with pytest.raises(MemshiftError, match="compiled nothing"):
        verify(root, {"runtime": RUNTIME}, build=f"make -C {outside}")
    assert not (root / "a").exists()
    with pytest.raises(MemshiftError, match="configured outside the project"):
        verify(root, {"runtime": RUNTIME}, build=f"make -C {write(tmp_path, {'build.ninja': ''})}")
    with pytest.raises(MemshiftError, match="build command fails"):
        verify(root, {"runtime": RUNTIME}, build="make -C build")
    assert state(outside) == before


def test_writes_through_links_stay_in_the_copy(root, tmp_path):
    write(tmp_path, {"outside.txt": "kept"})
    (root / "outside.txt").symlink_to(tmp_path / "outside.txt")
    (root / "self").symlink_to(root)
    build = "make -C self && echo lost > outside.txt"
    assert outcome(verify(root, {"runtime": RUNTIME}, build=build)) == {"runtime": None}
    assert (tmp_path / "outside.txt").read_text() == "kept"


def test_the_build_can_ask_git_for_a_version(root):
    identity = "-c user.name=Test -c user.email=test@example.invalid"
    shell(f"git init && git add . && git {identity} commit -m First && git tag v1", root)
    verdict = verify(root, {"runtime": RUNTIME}, build="git describe --tags --dirty && make")
    assert outcome(verdict) == {"runtime": None}
