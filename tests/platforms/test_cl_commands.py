"""Compile databases of cl.exe and clang-cl, and those that were written on Windows."""

import pytest

from harness import memshift
from memshift.project.cl_command import as_gcc_prints, from_cl, split_as_windows, to_cl
from memshift.project.flags import parse_flags
from memshift.project.load import load_project
from platforms.waves import HEADER, MAIN, RENAME
from project.layout import entry, unit_for, write, write_database

CL = "C:\\PROGRA~1\\MSVC\\bin\\cl.exe"
LIBC = "/imsvc /usr/include /imsvc /usr/include/x86_64-linux-gnu"
ENTRIES = {
    "as written on Windows": (
        "C:/work/proj/build",
        "C:\\work\\proj\\src\\a.c",
        f"{CL} /nologo -DSIZE=2 -Ic:\\work\\proj\\INC /MD /Foa.obj /FS -c C:\\work\\proj\\src\\a.c",
    ),
    "local paths": (
        "{root}/build",
        "{root}/src/a.c",
        'cl.exe /D SIZE#2 "/I{root}/inc" /Zp4 /std:c11 /Fo: a.obj /c "{root}/src/a.c" /link /DLL',
    ),
    "a response file": (
        "{root}/build",
        "../src/a.c",
        "sccache.exe cl @..\\flags.rsp /c ..\\src\\a.c",
    ),
    "clang-cl": (
        "{root}/build",
        "{root}/src/a.c",
        f'clang-cl-19 /DSIZE=2 "-I{{root}}/inc" {LIBC} /W3 /Foa.obj -c -- "{{root}}/src/a.c"',
    ),
    "MinGW on Windows": (
        "D:\\proj\\build",
        "..\\src\\a.c",
        "C:\\msys64\\bin\\gcc.exe -DSIZE=2 -ID:\\proj\\inc -o a.obj -c ..\\src\\a.c",
    ),
    "a cross compiler": ("{root}", "src/a.c", "x86_64-w64-mingw32-gcc -DSIZE=2 -Iinc -c src/a.c"),
}


def with_entry(root, name):
    files = {"memshift.toml": "", "inc/wave.h": HEADER, "src/a.c": MAIN.replace("(2)", "(SIZE)")}
    write(root, {**files, "flags.rsp": "/DSIZE=2\r\n/I..\\inc\r\n".encode("utf-16")})
    write_database(root / "build", entry(*(each.format(root=root) for each in ENTRIES[name])))
    return root


@pytest.mark.parametrize("name", ENTRIES)
def test_its_flags_are_read_and_the_result_compiles(root, name):
    done = memshift(with_entry(root, name), "diff", "--verify", "-j1", *RENAME)
    assert done.status == 1, done.text
    assert "Verified in a copy: compiled 1 unit" in done.text
    assert "-compile" not in done.text
    assert "inferred-flags" not in done.text


def test_packing_and_standard_reach_the_parser(root):
    unit = unit_for(load_project([with_entry(root, "local paths")]), "src/a.c")
    assert unit.platform == "windows"
    assert {"-fpack-struct=4", "-std=gnu11", "-DSIZE=2"} <= set(parse_flags(unit))
    assert "-DLL" not in parse_flags(unit)


def test_clang_cl_rejects_a_change_that_does_not_compile(root):
    with_entry(root, "clang-cl")
    write(root, {"src/a.c": MAIN})
    write_database(
        root / "build", entry(root, "src/a.c", f"clang-cl-19 /Iinc {LIBC} /Dsamples=1 /c src/a.c")
    )
    done = memshift(root, "apply", "-j1", *RENAME)
    assert done.status == 3, done.text
    assert "inc/wave.h:" in done.text
    assert "compile-failed: clang-cl-19" in done.text


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (r'cl /I"C:\Program Files\x" a\b.c', ["cl", r"/IC:\Program Files\x", r"a\b.c"]),
        (r'/DNAME=\"wave\" /I"dir\\" it\'s', ['/DNAME="wave"', "/Idir\\", r"it\'s"]),
        (r"/I\\server\share", [r"/I\\server\share"]),
    ],
)
def test_words_are_split_as_on_windows(command, words):
    assert split_as_windows(command) == words


def test_options_go_back_to_cl_as_they_came():
    words = ["/DA=1", "/Iinc", "/FIpch.h", "/Zp2", "/J", "/std:c++17", "/EHsc", "/permissive-"]
    gnu = list(from_cl([*words, "/TP", "/Yupch.h", "/Fdx.pdb", "a.c"]))
    assert list(to_cl([*gnu, "-Wall", "-c", "/a.c", "-o", "b.o"])) == [
        *words,
        "/c",
        "/Tp/a.c",
        "/Fob.o",
    ]


def test_cls_messages_are_read():
    said = "a.c\nsrc\\a.c(3): warning C4013: 'f' undefined\nb.h(7,2): fatal error C1083: no file"
    assert as_gcc_prints(said).splitlines()[1:] == [
        "src\\a.c:3:1: warning: 'f' undefined [-Wimplicit-function-declaration]",
        "b.h:7:2: fatal error: no file",
    ]
