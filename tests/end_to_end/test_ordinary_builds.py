"""Builds as people have them: each is migrated, and then built and run for real."""

import json
import shlex

import pytest

from app.sample import FILES, IDENTITY, OUTPUT, commit, edit, write
from applying.verify.trial import shell, state
from harness import memshift, runtime_flags, snapshot
from memshift.core import limits
from memshift.project.compilers import flags_from

NEEDS_FLAG = "#ifndef FROM_BUILD\n#error the build's flags were lost\n#endif\n"
CMAKE = """\
cmake_minimum_required(VERSION 3.16)
project(app C)
add_executable(app main.c wave.c)
target_compile_definitions(app PRIVATE FROM_BUILD)
"""
MESON = """\
project('app', 'c')
executable('app', 'main.c', 'wave.c', c_args: '-DFROM_BUILD'{})
"""


@pytest.fixture
def root(tmp_path):
    return write(tmp_path.resolve() / "project", FILES)


def database(root, command):
    entries = [
        {"directory": str(root), "file": name, "command": command.format(root=root, name=name)}
        for name in ("main.c", "wave.c")
    ]
    write(root, {"compile_commands.json": json.dumps(entries)})


def migrated(root, *arguments, flags=""):
    """The notes' codes."""
    done = memshift(root, "apply", "--array", "wave.data=samples", "--format", "json", *arguments)
    assert done.status == 0, done.text
    report = json.loads(done.stdout)
    assert {"main.c", "wave.c"} < set(report["files"])
    assert report["verification"]["compiled"] >= 1
    shell("rm -f pch/*.gch", root)
    runtime = shlex.join([word for words in runtime_flags() for word in words])
    shell(f"cc -DFROM_BUILD {flags} main.c wave.c {runtime} -o ../app && ../app >../out", root)
    assert (root.parent / "out").read_text() == OUTPUT
    return {note["code"] for note in report["notes"]}


def only_through_the_precompiled_header(root):
    write(root, {"pch/all.h": '#include <stdlib.h>\n#include "../shapes.h"\n' + NEEDS_FLAG})
    edit(root / "wave.c", '#include <stdlib.h>\n#include "shapes.h"\n', "")
    edit(root / "shapes.h", "#include <stddef.h>", "#pragma once\n#include <stddef.h>")


@pytest.mark.parametrize("folder", ["build", "../build"])
@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_cmake_with_a_precompiled_header(root, compiler, folder):
    only_through_the_precompiled_header(root)
    write(root, {"CMakeLists.txt": CMAKE + "target_precompile_headers(app PRIVATE pch/all.h)"})
    shell(f"CC={compiler} cmake -GNinja -B {folder} -DCMAKE_EXPORT_COMPILE_COMMANDS=ON", root)
    shell(f"ninja -C {folder}", root)
    assert migrated(root, "-p", folder, flags="-include pch/all.h") == set()


@pytest.mark.parametrize(("compiler", "suffix"), [("gcc", "gch"), ("clang-19", "pch")])
def test_a_header_precompiled_beside_itself(root, compiler, suffix):
    only_through_the_precompiled_header(root)
    shell(f"{compiler} -DFROM_BUILD pch/all.h -o pch/all.h.{suffix}", root)
    database(root, compiler + " -DFROM_BUILD -include pch/all.h -c {name}")
    assert migrated(root, flags="-include pch/all.h") == set()


def test_a_header_that_the_include_path_has_only_precompiled(root):
    only_through_the_precompiled_header(root)
    shell("mkdir out && gcc -DFROM_BUILD pch/all.h -o out/all.h.gch", root)
    database(root, "gcc -DFROM_BUILD -Iout -include all.h -c {name}")
    assert migrated(root, flags="-include pch/all.h") == set()


@pytest.mark.parametrize(("compiler", "then"), [("gcc", "ninja -C build"), ("clang-19", "true")])
def test_meson_with_a_precompiled_header(root, compiler, then):
    only_through_the_precompiled_header(root)
    write(root, {"meson.build": MESON.format(", c_pch: 'pch/all.h'")})
    shell(f"CC={compiler} meson setup build && {then}", root)
    assert migrated(root, flags="-include pch/all.h") == set()


@pytest.mark.parametrize("folder", ["build", "../build"])
@pytest.mark.parametrize(
    "configure",
    ["cmake -DCMAKE_UNITY_BUILD=1 -DCMAKE_EXPORT_COMPILE_COMMANDS=1 -B", "meson setup --unity on"],
)
def test_a_unity_build(root, configure, folder):
    edit(root / "shapes.h", "#include <stddef.h>", f"#pragma once\n{NEEDS_FLAG}")
    write(root, {"CMakeLists.txt": CMAKE, "meson.build": MESON.format("")})
    shell(f"{configure} {folder}", root)
    assert migrated(root, "-p", folder) == set()


@pytest.mark.parametrize(
    ("configure", "tool", "folder"),
    [
        ("cmake -DCMAKE_C_FLAGS=-g -B", "make", "{top}/out/build"),
        ("meson setup", "ninja", "../out/build"),
    ],
)
def test_a_build_folder_outside_the_project_is_built_in_a_copy(root, configure, tool, folder):
    write(root, {"CMakeLists.txt": CMAKE, "meson.build": MESON.format("")})
    folder = folder.format(top=root.parent)
    shell(f"{configure} {folder} && {tool} -C {folder}", root)
    before = state(root.parent / "out")
    commands = [
        "--array=wave.data=new_name",
        "--build",
        f"{tool} -C {folder}",
        "--no-leaks",
        "--test",
    ]
    assert memshift(root, "apply", *commands, f"! grep -q new_name {folder}/app").status == 3
    assert memshift(root, "apply", *commands, f"{folder}/app").status == 0
    assert state(root.parent / "out") == before


def test_meson_tests_the_programs_of_the_copy(root):
    check = "test('t', find_program('sh'), args: ['-c', '! grep -q new_name $0', app])"
    write(root, {"meson.build": MESON.format("").replace("executable", "app = executable") + check})
    shell("meson setup build && meson compile -C build", root)
    commands = ["--build", "meson compile -C build", "--test", "meson test -C build", "--no-leaks"]
    refused = memshift(root, "apply", "--array=wave.data=new_name", *commands)
    assert (refused.status, "test-failed" in refused.text) == (3, True), refused.text


def test_a_deleted_response_file_costs_only_its_own_flags(root):
    (root / "include").mkdir()
    (root / "shapes.h").rename(root / "include/shapes.h")
    edit(root / "main.c", "int main", NEEDS_FLAG + "int main")
    database(root, "cc -DFROM_BUILD @{name}.o.rsp -c {name}")
    assert migrated(root, flags="-Iinclude") == {"missing-response-file"}


@pytest.mark.parametrize(
    "command",
    [
        "cc -DFROM_BUILD -I{root}/include -c {name}",
        "cc -I{root}/include -DFROM_BUILD -c {root}/{name}",
        "cc -DFROM_BUILD \"-I{root}/include\" -DQUOTED='a b' -c {name}",
    ],
)
def test_an_apostrophe_in_a_command(tmp_path, command):
    root = write(tmp_path.resolve() / "o'brien", {"include/shapes.h": NEEDS_FLAG, **FILES})
    write(root, {"include/shapes.h": NEEDS_FLAG + FILES["shapes.h"]}).joinpath("shapes.h").unlink()
    database(root, command)
    assert migrated(root, flags="-Iinclude") == set()


def cross_compiler(folder, ran):
    """Its C library has a type that the host's lacks, in a place that only it knows."""
    write(folder, {"libc/board.h": "typedef int board_word;\n"})
    script = f'#!/bin/sh\ntouch {ran}\nexec gcc -isystem {folder}/libc "$@"\n'
    (compiler := write(folder, {"board-elf-gcc": script}) / "board-elf-gcc").chmod(0o755)
    return compiler


@pytest.mark.parametrize("place", ["../tools", ".tools"])
def test_a_cross_compiler_brings_its_own_headers(root, tmp_path, place):
    edit(
        root / "shapes.h", "struct wave { int n;", "#include <board.h>\nstruct wave { board_word n;"
    )
    commit(write(root, {".gitignore": ".tools\n"}))
    database(root, f"{cross_compiler(root / place, tmp_path / 'ran')} -c {{name}}")
    assert migrated(root, flags=f"-I{place}/libc") == set()


def test_a_cross_compiler_that_came_with_the_clone_is_not_asked(root, tmp_path):
    database(root, f"{cross_compiler(tmp_path / 'tools', tmp_path / 'ran')} -c {{name}}")
    write(root, {"memshift.toml": ""})
    commit(tmp_path)
    assert memshift(root, "scan").status == 0
    assert memshift(root, "diff", "--all-arrays").status == 1
    assert not (tmp_path / "ran").exists()


def test_a_mac_compiler_shows_where_its_sdk_is():
    tools = "/Library/Developer/CommandLineTools"
    sdk = f"{tools}/SDKs/MacOSX.sdk"
    listed = f"""Target: arm64-apple-darwin24.0.0
#include "..." search starts here:
#include <...> search starts here:
 {sdk}/usr/include/c++/v1
 {tools}/usr/lib/clang/16/include
 {sdk}/usr/include
 {sdk}/System/Library/Frameworks (framework directory)
End of search list.
"""
    assert list(flags_from(listed)) == [
        "-nostdlibinc",
        *("-isystem", f"{sdk}/usr/include/c++/v1"),
        *("-idirafter", f"{sdk}/usr/include"),
        *("-iframework", f"{sdk}/System/Library/Frameworks"),
    ]


def test_a_real_cross_compiler(root):
    edit(
        root / "shapes.h",
        "struct wave {",
        "#include <asm/hwcap.h>\nstruct wave { char caps[HWCAP_SVE];",
    )
    database(root, "aarch64-linux-gnu-gcc -c {name}")
    done = memshift(root, "apply", "--array", "wave.data")
    assert (done.status, "compiled 2 units" in done.text) == (0, True), done.text


@pytest.mark.parametrize("place", ["../other", "trees/other"])
def test_each_worktree_is_a_project_of_its_own(root, place):
    shell(f"git {IDENTITY} worktree add -q {place}", commit(root))
    other = (root / place).resolve()
    before = snapshot(other)
    migrated(other, "--build", "git describe --always --dirty && cc *.c")
    shell("git diff --quiet", root)
    assert memshift(other, "undo").status == 0
    migrated(root)
    assert snapshot(other) == before


def test_a_worktree_of_another_repository_is_the_projects_code(root, tmp_path):
    library = commit(write(tmp_path / "library", {"more.c": FILES["wave.c"].replace("make_", "")}))
    shell(f"git worktree add -q {commit(root)}/library", library)
    assert b"library/more.c" in memshift(root, "diff", "--array", "wave.data").stdout


@pytest.mark.parametrize("is_included", [False, True])
def test_exclude_lifts_the_size_limit(root, monkeypatch, is_included):
    monkeypatch.setattr(limits, "FILE_BYTES", 2000)
    write(root, {"table.c": "const int table[] = {\n" + "1, 2, 3,\n" * 1000 + "};\n"})
    if is_included:
        edit(root / "main.c", "int main", '#include "table.c"\nint main')
    assert "`exclude`" in memshift(root, "scan").stderr
    write(root, {"memshift.toml": 'exclude = ["table.c"]\n'})
    assert migrated(root) == {"unread-file"}


def test_too_large_a_file_still_blocks_what_it_names(root, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 2000)
    user = '#include "shapes.h"\ndouble first(struct wave *w) { return w->data[0]; }\n'
    write(root, {"big.c": "\n" * 3000 + user, "memshift.toml": 'exclude = ["big.c"]\n'})
    assert memshift(root, "diff", "--array", "wave.data").status == 3
