"""Code that names a struct is converted with it, or blocks it."""

import pytest

from harness import memshift, run, runtime_flags, snapshot
from memshift.csource.tree import SourceTree
from memshift.project.load import load_project
from memshift.project.unreadable_mentions import StructNames, unreadable_calls, unreadable_mentions
from project.layout import entry, git_init, write, write_database

HEADER = """\
#pragma once
typedef struct Wave { int n; double data[1]; } Wave;
Wave *wave_new(int n);
"""
MAIN = """\
#include <stdio.h>
#include <stdlib.h>
#include "wave.h"
Wave *wave_new(int n) { return malloc(sizeof(Wave) + (n - 1) * sizeof(double)); }
int main(void) {
    Wave *w = wave_new(4);
    w->data[3] = 6;
    printf("%g %d\\n", w->data[3], (int)((size_t)&w->data[0] % 128));
    free(w);
    return 0;
}
"""
DROP = '#include <stdlib.h>\n#include "wave.h"\nvoid drop(Wave *w) { w->data[0] = 1; free(w); }\n'
RENAME = ("apply", "--array", "Wave.data=samples")


@pytest.fixture
def wave(root):
    return write(root, {"wave.h": HEADER, "main.c": MAIN})


def list_units(root, *files, flags=""):
    write_database(root, *(entry(root, file, f"cc -I. {flags} -c {file}") for file in files))


def convert_and_run(root, *words):
    applied = memshift(root, *RENAME)
    assert applied.status == 0, applied.text
    assert "did-not-compile" not in applied.text
    compile_flags, link_flags = runtime_flags()
    run(["cc", "-I.", *compile_flags, *words, "-x", "none", *link_flags, "-o", "../app"], root)
    done = run(["../app"], root)
    assert done.stdout == "6 0\n"
    assert "live_blocks=0 " in done.stderr


def assert_blocked(root, path, cause):
    before = snapshot(root)
    refused = memshift(root, *RENAME)
    assert (refused.status, snapshot(root)) == (3, before), refused.text
    blockers = [line for line in refused.text.splitlines() if ": unread-code: " in line]
    assert any(path in line and cause in line for line in blockers), refused.text


def assert_drop_is_converted(file):
    assert "w->samples[0] = 1; Wave_free(w);" in file.read_text()


@pytest.mark.parametrize("name", ["EXTRA.CPP", "Extra.Cc", "extra.ixx", "extra.cppm", "DROP.C"])
def test_a_source_with_a_rare_suffix_is_converted(wave, name):
    write(wave, {name: DROP})
    convert_and_run(wave, "main.c", "-x", "c++", name)
    assert_drop_is_converted(wave / name)


def test_a_project_with_dos_names_is_c(root):
    write(root, {"WAVE.H": HEADER, "MAIN.C": MAIN.replace("wave.h", "WAVE.H")})
    convert_and_run(root, "-x", "c", "MAIN.C")


@pytest.mark.parametrize("name", ["body.i", "body.txt", "body", "parts/body.rs"])
@pytest.mark.parametrize("line", ['#include "{}"', '#define BODY "{}"\n#include BODY'])
def test_a_file_is_converted_under_whatever_name_it_is_included(wave, name, line):
    main = MAIN.replace("    free(w);", line.format(name))
    write(wave, {"main.c": main, name: "w->data[0] = 1; free(w);\n"})
    convert_and_run(wave, "main.c")
    assert_drop_is_converted(wave / name)


def test_a_file_with_a_standard_headers_name_is_no_source(root):
    write(root, {"a.cpp": "#include <version>\n#include <map>\n", "VERSION": "1", "doc/map": ""})
    assert list(load_project().sources) == ["a.cpp"]


def test_an_ignored_source_that_includes_the_struct_is_converted(wave):
    git_init(wave)
    copy = {"dist/wave.h": HEADER, "dist/drop.c": DROP}
    write(wave, {".gitignore": "local/\ndist/\n", "local/drop.c": DROP} | copy)
    convert_and_run(wave, "main.c", "local/drop.c")
    assert_drop_is_converted(wave / "local/drop.c")
    assert (wave / "dist/drop.c").read_text() == DROP


@pytest.mark.parametrize("spelling", ["inc\\wave.h", "inc/Wave.H", "WAVE.H", "..\\Inc\\wave.h"])
@pytest.mark.parametrize("is_listed", [False, True])
def test_an_include_that_only_windows_finds_is_followed(root, spelling, is_listed):
    write(root, {"inc/wave.h": HEADER, "main.c": MAIN, "win/a.c": DROP.replace("wave.h", spelling)})
    if is_listed:
        list_units(root, "main.c", "win/a.c", flags="-Iinc")
    convert_and_run(root, "-Iinc", "main.c")
    assert_drop_is_converted(root / "win/a.c")


def test_an_include_that_cannot_be_forwarded_blocks(wave):
    write(wave, {"win/drop.c": DROP.replace("wave.h", "C:/project/Wave.H")})
    assert_blocked(wave, "win/drop.c", "Wave.H")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32"])
def test_a_source_in_a_wide_encoding_blocks(wave, encoding):
    write(wave, {"win.c": DROP.encode(encoding)})
    assert_blocked(wave, "win.c:3:", encoding[:6].upper())


def test_a_project_in_utf16_without_its_mark_is_told_so(root):
    write(root, {"wave.h": HEADER.encode("utf-16-le"), "main.c": MAIN.encode("utf-16-le")})
    assert "unread-file: this file is in UTF-16" in memshift(root, "scan").text


def test_a_unit_that_gets_the_struct_through_a_wide_header_blocks(wave):
    all_h = '#include "wave.h"\n'.encode("utf-32")
    write(wave, {"all.h": all_h, "drop.c": DROP.replace("wave.h", "all.h")})
    assert_blocked(wave, "drop.c", "all.h")


def test_a_wide_file_that_frees_a_result_without_naming_its_type_blocks(wave):
    source = '#include <stdlib.h>\n#include "wave.h"\nvoid once(void) { free(wave_new(3)); }\n'
    write(wave, {"once.c": source.encode("utf-16-le")})
    assert_blocked(wave, "once.c", "UTF-16")


def test_a_shift_jis_comment_hides_no_line(wave):
    comment = "    // 可能\n".encode("cp932")
    assert comment.endswith(b"\\\n")
    write(wave, {"main.c": MAIN.encode().replace(b"    free", comment + b"    free")})
    list_units(wave, "main.c", flags="-finput-charset=cp932")
    convert_and_run(wave, "-finput-charset=cp932", "main.c")
    assert comment + b"    Wave_free(w);" in (wave / "main.c").read_bytes()


def test_a_shift_jis_string_that_hides_its_quote_blocks(wave):
    write(wave, {"drop.c": (DROP + 'const char *word = "可能";\n').encode("cp932")})
    list_units(wave, "main.c", "drop.c", flags="-finput-charset=cp932")
    assert_blocked(wave, "drop.c", "cp932")


@pytest.mark.parametrize("way", ["listed", "linked folder", "linked file"])
def test_a_source_outside_the_project_blocks(wave, way):
    write(wave.parent, {"common-code/drop.c": DROP})
    if way == "listed":
        list_units(wave, "main.c", "../common-code/drop.c")
    elif way == "linked folder":
        (wave / "common").symlink_to("../common-code")
    else:
        (wave / "drop.c").symlink_to("../common-code/drop.c")
    assert_blocked(wave, "drop.c", "outside the project")


@pytest.mark.parametrize(
    ("name", "text", "language"),
    [
        ("scale.metal", '#include "wave.h"\nkernel void f(device Wave *w) {}', "Metal"),
        ("scale.ispc", '#include "wave.h"\nvoid f() { wave_new(1)->data[0] = 1; }', "ISPC"),
        ("View.swift", "let size = MemoryLayout<Wave>.size", "Swift"),
        ("wave.go", '// #include "wave.h"\nimport "C"\nvar w C.struct_Wave', "Go"),
    ],
)
def test_another_language_that_uses_the_struct_blocks(wave, name, text, language):
    write(wave, {name: text})
    assert_blocked(wave, name, language)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('#include "generated.h"', "generated.h"),
        ("#include <generated/all.h>", "generated/all.h"),
        ("#include CHOSEN_BY_THE_BUILD", "CHOSEN_BY_THE_BUILD"),
        ("import waves;", "the module waves"),
        ('typedef struct Wave Wave;\n#include "generated.h"', "generated.h"),
    ],
)
def test_a_unit_that_gets_the_struct_from_a_missing_header_blocks(wave, line, cause):
    write(wave, {"tool.cpp": DROP.replace('#include "wave.h"', line)})
    assert_blocked(wave, "tool.cpp", cause)


def test_files_that_only_share_a_word_do_not_block(wave):
    own = "typedef struct Wave { int data; } Wave;\nint get(Wave *w) { return w->data; }\n"
    handle = "typedef struct Wave Wave;\nWave *keep(Wave *w, Box *b) { b->data = w; return w; }\n"
    files = {
        "View.swift": "let data = load() // for a Wave",
        "pure.go": "type Wave struct { data int }",
        "wide.c": "int data;\n".encode("utf-16"),
        "own.c": own.encode("utf-16"),
        "client.c": "#include <absent/box.h>\n" + handle,
    }
    write(wave, files)
    convert_and_run(wave, "main.c")


def test_calls_in_files_that_are_not_read_are_found(wave):
    write(wave, {"win.c": DROP.encode("utf-32"), "View.swift": "// free\nlet size = 1"})
    (found,) = unreadable_calls(load_project(), ("free", "realloc"))
    assert (found.path, found.line, found.code) == ("win.c", 3, "unread-code")


@pytest.mark.parametrize(
    ("body", "blocks"),
    [
        ("int f(void) { char msg[8]; return sizeof(msg); }", False),
        ("struct msg *f(struct msg *m) { return sizeof(struct msg *) ? m : 0; }", False),
        ("int f(void) { return sizeof(struct msg); }", True),
        ("int f(struct msg *m) { return m->text[0]; }", True),
    ],
)
def test_only_a_use_that_needs_the_definition_is_laid_to_a_missing_header(root, body, blocks):
    header = "struct msg { int n; char text[]; };\n"
    write(root, {"msg.h": header, "a.c": f"#include <mach/mach.h>\n{body}\n"})
    project = load_project()
    struct = StructNames("msg", (), "text", {"msg.h"})
    found = unreadable_mentions(project, SourceTree(root, project.sources), struct)
    assert [finding.path for finding in found] == ["a.c"] * blocks


def test_a_typedef_that_is_spelt_as_its_tag_is_a_mention(root):
    files = {"wave.h": HEADER, "main.c": MAIN, "tool.c": DROP.replace("wave.h", "generated.h")}
    write(root, {name: text.replace("Wave", "wave") for name, text in files.items()})
    refused = memshift(root, "apply", "--array", "wave.data")
    assert refused.status == 3
    assert "tool.c:3:11: unread-code" in refused.text
