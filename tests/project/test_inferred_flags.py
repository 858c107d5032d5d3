import pytest

from memshift.core.errors import MemshiftError
from memshift.project.load import load_project
from project.layout import MAIN, codes, compiler_errors, unit_for, write

WRONG = "#error the wrong header\n"
LAYOUTS = {
    "include folder": {"src/a.c": '#include "wave.h"\n', "include/wave.h": ""},
    "prefixed name": {"src/a.c": "#include <lib/wave.h>\n", "my include/lib/wave.h": ""},
    "from the root": {"src/a.c": '#include "src/wave.h"\n', "src/wave.h": ""},
    "through a header": {"src/a.c": '#include "b.h"\n', "x/b.h": "#include <c.h>\n", "y/c.h": ""},
    "bom and crlf": {"src/a.c": b'\xef\xbb\xbf #  include "b.h"\r\n', "x/b.h": ""},
    "nearest namesake": {"src/a.c": "#include <u.h>\n", "src/x/u.h": "", "lib/u.h": WRONG},
    "another platform": {"src/a.c": "#include <u.h>\n", "win32/u.h": WRONG, "x/y/u.h": ""},
    "system namesake": {
        "src/a.c": '#include <string.h>\n#include "b.h"\n',
        "util/string.h": WRONG,
        "util/b.h": "",
    },
    "generated config": {
        "src/a.c": '#ifndef HAVE_CONFIG_H\n#error\n#endif\n#include "config.h"\n',
        "src/config.h.in": WRONG,
        "build/src/config.h": "",
        "src/bundled/config.h": WRONG,
        "src/bundled/b.c": "",
    },
}


def flags_for(path):
    arguments = unit_for(load_project(), path).arguments
    return " ".join(arguments[1 : arguments.index("-c")])


@pytest.mark.parametrize("files", LAYOUTS.values(), ids=LAYOUTS)
def test_the_inferred_command_compiles(root, files):
    write(root, files)
    project = load_project()
    assert compiler_errors(unit_for(project, "src/a.c")) == ""
    assert set(codes(project)) <= {"inferred-flags"}


def test_a_header_is_found_through_a_symlinked_folder(root):
    write(root, {"a.c": "#include <lib/wave.h>\n", "src/wave.h": "", "include/README": ""})
    (root / "include/lib").symlink_to("../src")
    assert flags_for("a.c") == "-Iinclude"


def test_a_source_named_like_an_option_compiles(root):
    write(root, {"-x.c": MAIN})
    assert compiler_errors(unit_for(load_project(), "-x.c")) == ""


def test_a_bundled_librarys_header_does_not_stand_in_for_an_ungenerated_one(root):
    includer = '#include "config.h"\n'
    files = {"src/a.c": includer, "src/config.h.in": "", "src/zip/z.c": includer}
    write(root, files | {"src/zip/config.h": ""})
    assert flags_for("src/a.c") == ""
    note = load_project().notes[-1]
    assert (note.code, note.path) == ("ungenerated-header", "src/config.h.in")


@pytest.mark.parametrize(
    ("makefile", "flags"),
    [
        ("CFLAGS = -O2 -Wall -std=c99 -DA -Iinc -Igone", "-std=c99 -DA -Iinc"),
        ("X = -DA\r\nCFLAGS := $(X) \\\r\n  -DB # -DC\r\nCFLAGS += -DD\r\n", "-DA -DB -DD"),
        ("CFLAGS = -DA\nifdef WIN\nCFLAGS += -DWIN\nendif", "-DA"),
        ("CFLAGS = -DV=$(shell git describe) `pkg-config --cflags x` -DA", "-DA"),
        ('DEFS = -DN=\\"a\\ b\\"\nAM_CPPFLAGS = -I$(top_srcdir)/inc', '-DN="a b" -Iinc'),
        ("include flags.mk\n-include gone.mk", "-DINCLUDED"),
        ("A = $(B)\nB = $(A) $(A)\nCFLAGS = -DA $(A)", "-DA"),
        ("CFLAGS = -DA='open", ""),
    ],
)
def test_the_makefile_gives_the_flags_that_it_always_passes(root, makefile, flags):
    write(root, {"a.c": MAIN, "inc/x": "", "Makefile": makefile, "flags.mk": "CFLAGS=-DINCLUDED"})
    assert flags_for("a.c") == flags


def test_each_source_takes_the_nearest_makefile_with_flags(root):
    makefiles = {"Makefile": "CFLAGS=-DTOP", "lib/Makefile": "CFLAGS=-I../inc", "t/Makefile": ""}
    write(root, makefiles | {"lib/x/a.c": "", "t/b.c": "", "inc/x": ""})
    assert (flags_for("lib/x/a.c"), flags_for("t/b.c")) == ("-Iinc", "-DTOP")


def test_the_config_has_the_last_word_on_macros(root):
    config = 'include_dirs = ["sdk"]\ndefines = ["N=2"]'
    write(root, {"a.c": "", "sdk/x": "", "Makefile": "CFLAGS=-DN=1", "memshift.toml": config})
    assert flags_for("a.c") == f"-DN=1 -I{root}/sdk -DN=2"


def test_the_compiler_comes_from_the_environment(root, monkeypatch):
    write(root, {"a.c": MAIN})
    monkeypatch.setenv("CC", "ccache clang -m32")
    assert unit_for(load_project(), "a.c").arguments[:2] == ("clang", "-m32")
    monkeypatch.setenv("CC", "'clang")
    with pytest.raises(MemshiftError, match=r"\$CC"):
        load_project()


def test_the_list_of_a_foreach_is_not_included(root):
    makefile = "ALL = a.o b.o c.o\ninclude $(foreach f,$(ALL),$(dir $f)$f.d)\n"
    write(root, {"Makefile": makefile, "a.c": "", "b.o": "CFLAGS = -DFROM_AN_OBJECT\n"})
    assert "-DFROM_AN_OBJECT" not in unit_for(load_project(), "a.c").arguments
