import pytest

from applying.verify.trial import outcome, state, verify, write, write_database
from memshift.core.errors import MemshiftError

FILES = {
    "include/box.h": "struct box { int old; };\n",
    "src/box.c": (
        '#include <stdlib.h>\n#include "box.h"\n'
        "int get(struct box *b) { return b->old; }\n"
        "void drop(struct box *b) { free(b); }\n"
    ),
}
FIELD = ("include/box.h", "old", "fresh")
RENAME = [FIELD, ("src/box.c", "b->old", "b->fresh")]
RUNTIME = [("src/box.c", "free(b)", "memshift_free(b)")]
COMPILERS = pytest.mark.parametrize("compiler", ["gcc", "clang-19"])


@pytest.fixture
def root(tmp_path):
    return write(tmp_path / "my project", FILES)


def assert_reads_the_copy(root, **options):
    """Either verdict would be the opposite if the compiler saw the original header."""
    verdict = verify(root, {"whole": RENAME}, **options)
    assert (outcome(verdict), verdict.compiled, verdict.notes) == ({"whole": None}, 1, ())
    assert outcome(verify(root, {"half": [FIELD]}, **options)) == {"half": "compile-failed"}


@COMPILERS
def test_a_failing_change_is_named_and_the_other_passes(root, compiler):
    write_database(root, "src/box.c", compiler, "-Iinclude", "-c", "src/box.c")
    verdict = verify(root, {"half": [FIELD], "runtime": RUNTIME})
    assert outcome(verdict) == {"half": "compile-failed", "runtime": None}
    cause = verdict.failed[0][1]
    assert (cause.path, cause.line) == ("src/box.c", 3)
    assert "no member named 'old'" in cause.message
    assert "return b->old;" in cause.message


@COMPILERS
@pytest.mark.parametrize("flags", [[], ["-w", "-Werror"], ["-std=gnu89", "-Wno-int-conversion"]])
@pytest.mark.parametrize("wrong", ["undeclared(b)", "get(&b)", "free(b->old)"])
def test_warnings_that_show_a_wrong_rewrite_fail_it(root, compiler, flags, wrong):
    write_database(root, "src/box.c", compiler, "-Iinclude", *flags, "-c", "src/box.c")
    verdict = verify(root, {"wrong": [("src/box.c", "free(b)", wrong)]})
    assert outcome(verdict) == {"wrong": "new-warning"}


@pytest.mark.parametrize(("flags", "code"), [([], None), (["-Werror"], "compile-failed")])
def test_a_harmless_warning_counts_only_under_werror(root, flags, code):
    write_database(root, "src/box.c", "gcc", "-Iinclude", "-Wall", *flags, "-c", "src/box.c")
    unused = [("src/box.c", "int get", "static void unused(void) {}\nint get")]
    assert outcome(verify(root, {"unused": unused})) == {"unused": code}


@COMPILERS
def test_an_old_warning_may_move_and_change_its_names(root, compiler):
    write(root, {"src/box.c": FILES["src/box.c"] + "void odd(int n) { free(n); }\n"})
    write_database(root, "src/box.c", compiler, "-Iinclude", "-c", "src/box.c")
    moved = [("src/box.c", "free(n)", "memshift_free(n)")]
    assert outcome(verify(root, {"moved": moved})) == {"moved": None}


def test_a_unit_that_failed_before_fails_a_change_only_on_new_errors(root):
    write(root, {"src/box.c": FILES["src/box.c"] + "HANDLE window;\n"})
    verdict = verify(root, {"half": [FIELD], "runtime": RUNTIME})
    assert outcome(verdict) == {"half": "compile-failed", "runtime": None}
    assert "'old'" in verdict.failed[0][1].message
    assert [(note.code, note.path) for note in verdict.notes] == [("did-not-compile", "src/box.c")]
    assert "HANDLE" in verdict.notes[0].message
    assert verdict.compiled == 0


def test_a_warning_that_an_old_error_hid_is_not_new(root):
    write(root, {"src/sample.c": "/* top */\nvoid clear(int *v)\n{\n    *v = NULL;\n}\n"})
    verdict = verify(root, {"include": [("src/sample.c", "/* top */", "#include <stddef.h>")]})
    assert outcome(verdict) == {"include": None}


def test_a_missing_header_is_a_note(root):
    write(root, {"src/win.c": "#include <windows.h>\n"})
    verdict = verify(root, {"whole": RENAME})
    assert (outcome(verdict), verdict.compiled) == ({"whole": None}, 1)
    assert "windows.h" in verdict.notes[0].message


def test_a_failure_with_no_diagnostic_quotes_the_output(root):
    bad = [("src/box.c", "free(b);", '__asm__("no_such_instruction");')]
    verdict = verify(root, {"bad": bad})
    assert outcome(verdict) == {"bad": "compile-failed"}
    assert "no_such_instruction" in verdict.failed[0][1].message


def test_a_missing_compiler_is_an_error(root):
    write_database(root, "src/box.c", "vax-gcc", "-Iinclude", "-c", "src/box.c")
    with pytest.raises(MemshiftError, match="the compiler `vax-gcc` was not found"):
        verify(root, {"whole": RENAME})


def test_output_flags_write_nothing_into_the_project(root):
    outputs = ["-MD", "-MF", root / "box.d", "-o", root / "box.o", f"-Wp,-MMD,{root}/wp.d"]
    outputs += ["-save-temps", "--coverage", f"-fopt-info-all={root}/opt.txt", "-Wa,-al=box.lst"]
    source = root / "src/box.c"
    write_database(root, str(source), "gcc", f"-I{root}/include", *outputs, "-c", source)
    assert_reads_the_copy(root)


def test_a_build_folder_outside_the_project(root, tmp_path):
    build = write(tmp_path / "build", {"config.h": "#define CONFIGURED 1\n"})
    source = "../my project/src/box.c"
    flags = ["-I../my project/include", "-include", "config.h", "-MD", "-Wa,-al=box.lst"]
    write_database(build, source, "gcc", *flags, "-c", source)
    before = state(build)
    assert_reads_the_copy(root, database=build)
    assert state(build) == before


def test_a_database_that_names_the_project_through_a_link(root, tmp_path):
    link = tmp_path / "link"
    link.symlink_to(root)
    source = f"{link}/src/box.c"
    write_database(root, source, "gcc", f"-I{link}/include", "-c", source, directory=link)
    assert_reads_the_copy(root)


@pytest.mark.parametrize("target", ["include", "include/box.h"])
def test_an_absolute_link_inside_the_project(root, target):
    link = root / target.replace("include", "public")
    link.parent.mkdir(exist_ok=True)
    link.symlink_to(root / target)
    write_database(root, "src/box.c", "gcc", "-Ipublic", "-c", "src/box.c")
    assert_reads_the_copy(root)


def test_a_generated_header_that_includes_by_absolute_path(root):
    write(root, {"build/box.h": f'#include "{root}/include/box.h"\n'})
    write_database(root, "src/box.c", "gcc", "-Ibuild", "-c", "src/box.c")
    assert_reads_the_copy(root)


def test_includes_that_leave_the_project(tmp_path):
    source = FILES["src/box.c"].replace('"box.h"', '"lib/include/box.h"\n#include "../../up.h"')
    root = write(tmp_path / "lib", FILES | {"src/box.c": source})
    write(tmp_path, {"up.h": "enum { UP };\n"})
    write_database(root, "src/box.c", "gcc", "-I..", "-c", "src/box.c")
    assert_reads_the_copy(root)


def test_a_stale_precompiled_header_is_not_used(root):
    write(root, {"include/box.pch": "stale"})
    header = root / "include/box.h"
    flags = ["-include-pch", root / "include/box.pch", "-include", header]
    write(root, {"src/box.c": FILES["src/box.c"].replace('#include "box.h"', "")})
    passed_on = [word for flag in flags for word in ("-Xclang", flag)]
    write_database(root, "src/box.c", "clang-19", *passed_on, "-c", "src/box.c")
    assert_reads_the_copy(root)


def test_a_command_that_also_links_and_colours(root):
    flags = ["-Iinclude", "-Werror", "-fcolor-diagnostics", "-o", "app", "-lm", "-Wl,-O1"]
    write_database(root, "src/box.c", "clang-19", "src/box.c", "other.o", *flags)
    assert_reads_the_copy(root)
