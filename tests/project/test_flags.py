import pytest
from clang.cindex import Index

from memshift.core.model import Unit
from memshift.project.flags import parse_flags
from project.layout import write

GCC_ONLY = "-fconserve-stack -fno-var-tracking-assignments -mindirect-branch=thunk -Wlogical-op"


def flags_of(command, directory="/p/build", language="c"):
    flags = parse_flags(Unit("a.c", str(directory), tuple(command.split()), language))
    assert flags[:2] == ("-x", language)
    return " ".join(flags[2:])


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cc -c a.c -o a.o", ""),
        ("cc -DA -D B=1 -UC", "-DA -DB=1 -UC"),
        ("cc -I../inc -I gen -I/abs", "-I/p/inc -I/p/build/gen -I/abs"),
        ("cc -isystem sys -iquote../q", "-isystem /p/build/sys -iquote /p/q"),
        ("cc --sysroot=../sdk", "--sysroot /p/sdk"),
        ("cc -include on_the_path.h", "-include on_the_path.h"),
        ("cc -Wp,-DA,-MD,a.d -Xpreprocessor -DB", "-DA -DB"),
        ("cc -Werror -Wall -MD -MF a.d -MT a.o -g --param x=1", ""),
        (f"gcc {GCC_ONLY}", ""),
        ("cc -m32 -fshort-enums -fpack-struct=2 -O2", "-m32 -fshort-enums -fpack-struct=2 -O2"),
        ("/opt/bin/arm-none-eabi-gcc -mthumb", "--target=arm-none-eabi -mthumb"),
        ("clang -arch arm64 -arch x86_64", "-arch arm64"),
    ],
)
def test_only_what_bears_on_parsing_is_kept(command, expected):
    assert flags_of(command) == f"{expected} -std=gnu17".strip()


@pytest.mark.parametrize(
    ("flags", "language", "standard"),
    [
        ("-std=c99 -std=gnu11", "c", "gnu11"),
        ("-ansi", "c", "c89"),
        ("-std=c++20", "c", "gnu17"),
        ("-std=c++20", "c++", "c++20"),
        ("", "c++", "gnu++17"),
    ],
)
def test_the_last_standard_for_the_language_wins(flags, language, standard):
    assert flags_of(f"cc {flags}", language=language) == f"-std={standard}"


def test_libclang_accepts_what_is_kept_of_a_gcc_command(root):
    write(root, {"a.c": "int a[FORCED + GIVEN];", "forced.h": "#define FORCED 1\n"})
    command = f"gcc {GCC_ONLY} -Werror -MD -O2 -fPIC -include forced.h -DGIVEN=1 -c a.c"
    flags = parse_flags(Unit("a.c", str(root), tuple(command.split())))
    assert [d.spelling for d in Index.create().parse("a.c", flags).diagnostics] == []
    assert sorted(path.name for path in root.iterdir()) == ["a.c", "forced.h"]
