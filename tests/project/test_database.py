import os
import shutil
import subprocess

import pytest

from memshift.core.errors import MemshiftError
from memshift.project.flags import parse_flags
from memshift.project.load import load_project
from memshift.project.options import Options
from project.layout import MAIN, codes, compiler_errors, entry, unit_for, write, write_database

FILES = {"src/a.c": "#include <wave.h>\n" + MAIN, "include/wave.h": ""}


def only_unit(options=None):
    (unit,) = load_project([], options).units
    return unit


def load_command(root, command):
    write(root, FILES)
    write_database(root, entry(root, "src/a.c", command))
    return only_unit()


@pytest.mark.parametrize(
    "folder", [".", "build", "builddir", "cmake-build-debug", "build/release", "out/build/x64"]
)
def test_the_database_is_found_in_the_usual_folders(root, folder):
    write(root, FILES)
    up = os.path.relpath(".", folder)
    command = f"cc -I{up}/include -c {up}/src/a.c"
    write_database(root / folder, entry(root / folder, f"{up}/src/a.c", command))
    project = load_project()
    unit = unit_for(project, "src/a.c")
    assert (unit.listed, project.notes, compiler_errors(unit)) == (True, (), "")
    assert f"-I{root}/include" in parse_flags(unit)


@pytest.mark.parametrize("given", ["../elsewhere", "../elsewhere/compile_commands.json"])
def test_the_option_wins_over_the_config_which_wins_over_the_search(root, given):
    write(root, FILES | {"memshift.toml": 'database = "chosen"'})
    for folder in (root, root / "chosen", root.parent / "elsewhere"):
        write_database(folder, entry(root, "src/a.c", ["cc", f"-D{folder.name}", "src/a.c"]))
    assert "-Dchosen" in only_unit().arguments
    assert "-Delsewhere" in only_unit(Options(database=given)).arguments


def test_a_relative_directory_starts_at_the_database(root):
    write(root, FILES)
    write_database(root / "build", entry("..", "src/a.c", "cc -Iinclude -c src/a.c"))
    assert only_unit().directory == str(root)


def test_a_command_is_split_as_a_shell_would(root):
    unit = load_command(root, r"""cc "-Imy headers" -DNAME=\"a\ b\" '-DQ="x"' -c src/a.c""")
    assert unit.arguments == ("cc", "-Imy headers", '-DNAME="a b"', '-DQ="x"', "-c", "src/a.c")


def test_only_ascii_blanks_separate_words(root):
    assert "-Ia\xa0b" in load_command(root, "cc -Ia\xa0b -c src/a.c").arguments


@pytest.mark.parametrize(
    ("launcher", "compiler"),
    [
        ("ccache gcc", "gcc"),
        ("/usr/bin/sccache /usr/bin/clang", "/usr/bin/clang"),
        ("env -u LANG A=1 ccache distcc gcc", "gcc"),
        ("CCACHE_DIR=/x/cache ccache gcc", "gcc"),
        ("distcc", "cc"),
        ("/bin/sh ./libtool --tag=CC --mode=compile ccache gcc", "gcc"),
    ],
)
def test_launchers_are_dropped(root, launcher, compiler):
    assert load_command(root, f"{launcher} -c src/a.c").arguments == (compiler, "-c", "src/a.c")


def test_response_files_are_expanded_at_any_depth(root):
    write(root, {"outer.rsp": '-DA\r\n@inner.rsp "-DB=x y"', "inner.rsp": "-Iinclude"})
    unit = load_command(root, "cc @outer.rsp -c src/a.c")
    assert unit.arguments == ("cc", "-DA", "-Iinclude", "-DB=x y", "-c", "src/a.c")


def test_commands_that_differ_only_in_their_output_are_one_unit(root):
    write(root, FILES)
    flags = ("-o a.o", "-MD -MF a.d -o b.o", "-DWIDE -o c.o")
    write_database(root, *(entry(root, "src/a.c", f"cc {f} -c src/a.c") for f in flags))
    assert ["-DWIDE" in unit.arguments for unit in load_project().units] == [False, True]


def test_entries_that_are_not_this_projects_c_are_passed_over(root):
    write(root, FILES | {"start.S": "", "../far.c": MAIN})
    others = [entry(root, name, f"cc -c {name}") for name in ("start.S", "gone.c", "../far.c")]
    inner = entry(root, "src/a.c", "clang -cc1 src/a.c")
    write_database(root, *others, inner, entry(root, "src/a.c", "cc -c src/a.c"))
    assert only_unit().arguments == ("cc", "-c", "src/a.c")


@pytest.mark.parametrize(
    ("command", "language"),
    [("gcc", "c"), ("g++-12", "c++"), ("cc -x c++", "c++"), ("c++ -xc", "c"), ("icc -xHost", "c")],
)
def test_the_language_follows_the_command(root, command, language):
    assert load_command(root, f"{command} -c src/a.c").language == language


def test_a_symlinked_source_is_listed_under_its_real_name(root):
    write(root, {"real/a.c": '#include "local.h"\n', "src/local.h": ""})
    (root / "src/a.c").symlink_to("../real/a.c")
    write_database(root, entry(root, "src/a.c", "cc -c src/a.c"))
    unit = only_unit()
    assert unit.path == "real/a.c"
    assert parse_flags(unit)[2:4] == ("-iquote", f"{root}/src")


@pytest.mark.parametrize("old_copy_remains", [False, True])
def test_a_moved_project_reads_the_old_paths_as_its_own(root, old_copy_remains):
    old = root.parent / "old"
    write(root, FILES)
    if old_copy_remains:
        write(old, FILES)
    command = ["cc", f"-I{old}/include", f"-I{old}er", "-c", f"{old}/src/a.c"]
    write_database(root / "build", entry(old / "build", old / "src/a.c", command))
    project = load_project()
    unit = unit_for(project, "src/a.c")
    assert unit.arguments == ("cc", f"-I{root}/include", f"-I{old}er", "-c", f"{root}/src/a.c")
    assert (unit.directory, codes(project)) == (f"{root}/build", ["moved-database"])


def test_a_database_written_through_a_symlink_has_not_moved(root):
    link = root.parent / "link"
    link.symlink_to(write(root, FILES))
    write_database(root, entry(link, "src/a.c", "cc -Iinclude -c src/a.c"))
    project = load_project()
    assert (unit_for(project, "src/a.c").directory, project.notes) == (str(root), ())


def test_a_command_survives_the_loss_of_its_build_folder(root):
    write(root, FILES)
    write_database(root, entry(root / "gone", "../src/a.c", "cc -I../include -c ../src/a.c"))
    assert compiler_errors(only_unit()) == ""


def test_an_unlisted_source_borrows_from_its_nearest_neighbour(root):
    write(root, FILES | {"tools/t.c": MAIN, "src/extra.c": FILES["src/a.c"]})
    write_database(
        root,
        entry(root, "tools/t.c", "cc -DTOOL -c tools/t.c"),
        entry(root, "src/a.c", "cc -DLIBRARY -Iinclude -MD -MF a.d -o a.o -c src/a.c"),
    )
    project = load_project()
    unit = unit_for(project, "src/extra.c")
    assert unit.arguments[:4] == ("cc", "-DLIBRARY", "-Iinclude", "-c")
    assert (unit.listed, compiler_errors(unit), codes(project)) == (False, "", ["unlisted-source"])


def test_an_empty_database_falls_back_to_inferred_flags(root):
    write_database(write(root, FILES))
    assert codes(load_project()) == ["inferred-flags"]


def test_a_bom_and_bytes_that_are_not_utf8_are_read(root):
    text = b'\xef\xbb\xbf[{"directory": ".", "file": "\xe9.c", "command": "cc -c \xe9.c"}]\r\n'
    write(root, {os.fsdecode(b"\xe9.c"): MAIN, "compile_commands.json": text})
    unit = only_unit()
    assert (os.fsencode(unit.path), unit.listed) == (b"\xe9.c", True)


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs cmake")
def test_what_cmake_writes_compiles(root):
    lists = """cmake_minimum_required(VERSION 3.13)
        project(p C)
        add_executable(a src/a.c)
        target_include_directories(a PRIVATE include)
        target_compile_definitions(a PRIVATE "NAME=\\"a b\\"")"""
    write(root, FILES | {"CMakeLists.txt": lists})
    configure = ["cmake", "-B", "build", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
    subprocess.run(configure, check=True, capture_output=True)
    unit = only_unit()
    assert {'-DNAME="a b"', f"-I{root}/include"} <= set(parse_flags(unit))
    assert compiler_errors(unit) == ""


def with_command(command):
    return f'[{{"directory": ".", "file": "src/a.c", "command": "{command}"}}]'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", r"json:1:1: not valid JSON"),
        ('[\n{"directory": ".",}]', r"json:2:\d+: not valid JSON"),
        ("[]".encode("utf-16"), "not valid JSON in UTF-8"),
        ("{}", "not a compile database: Expected `array`"),
        ('[{"directory": "."}]', "missing required field `file`"),
        ('[{"directory": ".", "file": "src/a.c"}]', "needs `command` or `arguments`"),
        ('[{"directory": ".", "file": "a.c", "arguments": "cc"}]', r"\[0\].arguments"),
        (with_command('cc \\"open'), r"src/a.c: No closing quotation"),
        (with_command("cc @src"), r"cannot read response file .*src"),
        (with_command("cc @loop.rsp"), r"loop.rsp includes itself"),
        (with_command("cc -I\\u0000"), "NUL character"),
    ],
)
def test_a_broken_database_is_named_with_its_cause(root, text, message):
    write(root, FILES | {"compile_commands.json": text, "loop.rsp": "@loop.rsp"})
    with pytest.raises(MemshiftError, match=f"compile_commands.*{message}"):
        load_project()


def test_a_database_that_was_asked_for_must_exist(root):
    with pytest.raises(MemshiftError, match=r"no compile_commands\.json at build"):
        load_project([], Options(database="build"))
