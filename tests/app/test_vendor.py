"""After one `apply --vendor`, each project builds with its usual command."""

import pytest

from app.sample import OUTPUT, write
from applying.verify.trial import shell
from harness import memshift, snapshot

VENDOR = ["--all-arrays", "--vendor", "third_party/memshift"]
CMAKE = "cmake -B build >&2 && cmake --build build >&2 && build/app"
MESON = "meson setup build >&2 && meson compile -C build >&2 && build/app"
MAKE = "make -j2 >&2 && ./app"
PROJECTS = {
    "cmake": (
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.16)\nproject(app C) # ours\n"
        "add_library(waves SHARED wave.c)\nadd_executable(app main.c)\n"
        "target_link_libraries(app PRIVATE waves)\n",
        CMAKE,
    ),
    "meson": (
        "meson.build",
        "project('app', 'c')\nm = meson.get_compiler('c').find_library('m')\n"
        "waves = static_library('waves', 'wave.c', dependencies: m)\n"
        "executable('app',\n  'main.c',\n  link_with: waves,\n)\n",
        MESON,
    ),
    "make_with_its_own_rules": (
        "Makefile",
        "CFLAGS = -std=c99\napp: main.o wave.o\n\tgcc -o $@ $^\n"
        "%.o: %.c\n\tgcc $(CFLAGS) -c $< \\\n\t  -o $@",
        MAKE,
    ),
    "make_with_built_in_rules": (
        "Makefile",
        "app: main.o wave.o\r\n\t$(LINK.o) $^ $(LDLIBS) -o $@\n",
        MAKE,
    ),
}


@pytest.mark.parametrize("name", PROJECTS)
def test_the_usual_command_builds_it(root, name):
    build_file, text, command = PROJECTS[name]
    write(root, {build_file: text})
    applied = memshift(root, "apply", *VENDOR)
    assert applied.status == 0, applied.text
    assert "wiring-not-tried" not in applied.text
    after = snapshot(root)
    assert b"memshift: was" in after["shapes.h"]
    assert memshift(root, "apply", *VENDOR).status == 0
    assert snapshot(root) == after
    assert shell(command, root) == OUTPUT


def test_the_patch_holds_the_runtime_too(root):
    write(root, dict([PROJECTS["make_with_its_own_rules"][:2]]))
    (root.parent / "all.patch").write_bytes(memshift(root, "diff", *VENDOR).stdout)
    assert shell(f"git apply ../all.patch && {MAKE}", root) == OUTPUT


def test_another_build_gets_lines_that_work(root):
    applied = memshift(root, "apply", *VENDOR)
    source, flag = "third_party/memshift/src/memshift.c", "-Ithird_party/memshift/include"
    assert source in applied.text
    assert flag in applied.text
    assert shell(f"cc {flag} *.c {source} -pthread -ldl && ./a.out", root) == OUTPUT


def test_wiring_that_fails_leaves_everything_out(root):
    write(root, {"Makefile": "app: main.c\n\tsh build.sh\n", "build.sh": "cc *.c -o app\n"})
    before = snapshot(root)
    applied = memshift(root, "apply", *VENDOR)
    assert applied.status == 3
    assert "wiring-failed" in applied.text
    assert snapshot(root) == before


@pytest.mark.parametrize("folder", ["../outside", ".", "a b", "taken"])
def test_a_bad_folder_is_refused(root, folder):
    before = snapshot(write(root, {"taken/notes.txt": "mine"}))
    refused = memshift(root, "apply", "--all-arrays", "--vendor", folder)
    assert refused.status == 2
    assert "--vendor" in refused.stderr
    assert snapshot(root) == before
