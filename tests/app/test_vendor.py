"""After one `apply --vendor`, each project builds with its usual command."""

import pytest

from app.sample import FILES, OUTPUT, write
from applying.verify.trial import shell
from harness import memshift, snapshot
from runtime.targets import TARGETS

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
    "make_as_posix_has_it": (
        "Makefile",
        ".POSIX:\nCC = c99\napp: main.o wave.o\n\t$(CC) -o $@ main.o wave.o\n",
        MAKE,
    ),
    "make_with_built_in_rules": (
        "Makefile",
        "app: main.o wave.o\r\n\t$(LINK.o) $^ $(LDLIBS) -o $@\n",
        MAKE,
    ),
}
AUTOMAKE = {
    "configure.ac": "AC_INIT([a], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\n"
    "AC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
    "Makefile.am": "bin_PROGRAMS = app\napp_SOURCES = main.c wave.c",
}
PC_FILLERS = {
    "cmake": ("CMakeLists.txt", "add_library", "configure_file(a.pc.in a.pc)\n"),
    "make": ("Makefile", "\t$(LINK.o)", "\tsed -e s/b/b/ a.pc.in >a.pc\n"),
    "automake": ("configure.ac", "AC_OUTPUT", "AC_CONFIG_FILES([a.pc])\n"),
}


def patched(root, *arguments):
    """With no trial build, for a test that builds the result itself."""
    outcome = memshift(root, "diff", *arguments)
    assert outcome.status in (0, 1), outcome.stderr
    (root.parent / "all.patch").write_bytes(outcome.stdout)
    shell("git apply --allow-empty ../all.patch", root)
    return outcome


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


@pytest.mark.parametrize("name", ["cmake", "make", "automake"])
def test_it_builds_for_windows_too(root, name):
    host = "x86_64-w64-mingw32"
    files, command = {
        "cmake": (
            dict([PROJECTS["cmake"][:2]]),
            f"cmake -B . -DCMAKE_SYSTEM_NAME=Windows -DCMAKE_C_COMPILER={host}-gcc && make",
        ),
        "make": (
            dict([PROJECTS["make_with_built_in_rules"][:2]]),
            f"make CC={host}-gcc AR={host}-ar",
        ),
        "automake": (AUTOMAKE, f"autoreconf -i && ./configure --host={host} && make"),
    }[name]
    write(root, files | {"a.pc.in": "Libs: -la\n"})
    script, anchor, filler = PC_FILLERS[name]
    write(root, {script: files[script].replace(anchor, filler + anchor)})
    patched(root, *VENDOR, "--memory", "usm")
    shell(f"{command} && make a.pc", root)
    assert (root / "a.pc").read_text().split() == ["Libs:", "-la", "Libs.private:"]
    assert TARGETS["mingw"].run(root / "app.exe").stdout == OUTPUT


def test_the_patch_holds_the_runtime_too(root):
    write(root, dict([PROJECTS["make_with_its_own_rules"][:2]]))
    patched(root, *VENDOR)
    assert shell(MAKE, root) == OUTPUT


def test_automake_is_tried_before_configure_exists(root):
    applied = memshift(write(root, AUTOMAKE), "apply", *VENDOR, "--memory", "usm")
    assert "A copy of the result builds with `./configure && make`" in applied.text


def test_another_build_gets_lines_that_work(root):
    applied = memshift(root, "apply", *VENDOR, "--memory", "usm")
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


def vendored(root):
    return {name for name in snapshot(root / "third_party/memshift") if "build/" not in name}


@pytest.mark.parametrize("name", ["cmake", "meson", "make_with_its_own_rules"])
def test_the_source_comes_only_once_it_is_needed(root, name):
    build_file, text, command = PROJECTS[name]
    write(root, {build_file: text})
    patched(root, "--array", "wave.data", *VENDOR[1:])
    assert vendored(root) - {"memshift.cmake", "memshift.mk"} == {"include/memshift.h"}
    patched(root, "--all-arrays", "--memory", "usm")  # the copy keeps up by itself
    assert "src/memshift.c" in vendored(root)
    assert shell(command, root) == OUTPUT


@pytest.mark.parametrize(
    ("code", "is_enough"),
    [
        ("memshift_free(memshift_aligned_realloc(0, 1));", True),
        ("#ifndef PUT\n#define PUT memshift_free\n#endif\nPUT(0); /* memshift_usm_malloc */", True),
        ("#define PUT memshift_free\nreturn hook == PUT;", False),
        ("memshift_realloc(memshift_aligned_memalign(4096, 1), 2);", False),
        ("memshift_realloc(memshift_aligned_memalign(16, 1), 2);", True),
        ("memshift_object_begin(0, 0, 0, 0, 0);", False),
        ("return MEMSHIFT_TRACKED;", False),
    ],
)
def test_the_header_stands_alone_only_where_nothing_needs_state(tmp_path, code, is_enough):
    text = f'#include "memshift.h"\nvoid (*hook)(void *);\nint main(void) {{\n{code}\n}}\n'
    assert memshift(write(tmp_path, {"a.c": text}), "apply", *VENDOR[1:]).status == 0
    source = set() if is_enough else {"src/memshift.c"}
    assert vendored(tmp_path) == {"include/memshift.h", *source}


def test_a_build_that_refuses_static_functions_gets_the_source(tmp_path):
    text = (
        "#include <stdlib.h>\ninline void work(void) { free(malloc(1)); }\n"
        "int main(void) { return 0; }\n"
    )
    write(tmp_path, {"app.c": text, "Makefile": "CFLAGS = -Werror\napp: app.c\n"})
    assert memshift(tmp_path, "apply", "--malloc", *VENDOR[1:]).status == 0
    assert "src/memshift.c" in vendored(tmp_path)


def test_a_program_that_did_not_change_keeps_its_makefile(tmp_path):
    rule = "app: {}\n\tcc $^ -o $@\n"
    files = {f"b/{name}": text for name, text in FILES.items()} | {
        "a/main.c": '#include "shapes.h"\nint main(void) { return 0; }\n',
        "a/shapes.h": "",
        "a/Makefile": rule.format("main.c"),
        "b/Makefile": rule.format("main.c wave.c"),
        "c/Makefile": rule.format("../b/main.c ../b/wave.c"),
    }
    applied = memshift(write(tmp_path, files), "apply", *VENDOR)
    assert "`make -C b && make -C c`" in applied.text
    assert (tmp_path / "a/Makefile").read_text() == files["a/Makefile"]
    assert shell("make -sC c >&2 && c/app", tmp_path) == OUTPUT


def test_a_copy_from_0_1_keeps_its_paths_and_its_source(root):
    """That version's copy was in parts, and a build could add it as a CMake project."""
    old = dict.fromkeys(["include/memshift.h", "CMakeLists.txt"], "")
    old |= {"src/memshift.c": '#include "api.c"\n#include "usm/heap.c"\n', "src/ours.c": ""}
    old |= {"src/api.c": "int api;\n", "src/usm/heap.c": "int heap;\n"}
    write(root / "third_party/memshift", old)
    text = PROJECTS["cmake"][1].replace(
        "# ours", "\nadd_subdirectory(third_party/memshift)\nlink_libraries(memshift::memshift)"
    )
    patched(write(root, {"CMakeLists.txt": text}), *VENDOR)
    assert set(snapshot(root / "third_party/memshift/src")) == {"memshift.c", "ours.c"}
    assert (root / "CMakeLists.txt").read_text() == text
    assert shell(CMAKE, root) == OUTPUT


def test_undo_restores_the_deleted_parts_of_a_copy_from_0_1(tmp_path):
    old = {"include/memshift.h": "", "src/memshift.c": '#include "usm/heap.c"\n'}
    write(tmp_path / "runtime", old | {"src/usm/heap.c": "int heap;\n"})
    before = snapshot(write(tmp_path, {"a.c": '#include "memshift.h"\n'}))
    assert memshift(tmp_path, "apply", "--vendor", "runtime").status == 0
    assert not (tmp_path / "runtime/src/usm").exists()
    assert memshift(tmp_path, "undo").status == 0
    assert snapshot(tmp_path) == before


def test_a_copy_does_not_stand_in_for_a_rule(tmp_path):
    write(tmp_path, {"a.c": '#include "memshift.h"\n'})
    assert memshift(tmp_path, "apply", "--vendor", "runtime").status == 0
    refused = memshift(tmp_path, "apply")
    assert refused.status == 2
    assert "no rule was given" in refused.stderr


def test_a_dependencys_copy_is_not_taken_for_the_projects(root):
    write(root, {"dep/a.c": '#include "memshift.h"\n', "dep/Makefile": "a.o: a.c\n"})
    patched(root, "--vendor", "dep/memshift")
    assert b"a/dep/" not in memshift(root, "diff", "--all-arrays", "--memory", "usm").stdout
