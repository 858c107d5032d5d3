"""`// memshift: trust` vouches for what memshift cannot prove, and for nothing else."""

import pytest

import memshift
from harness import judge

PROGRAM = """\
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
struct key {
    int used;
    char id[8];%s
    char text[];
};
int main(int argc, char **argv) {
    size_t length = strlen(argv[argc - 1]) ? strtoul("3", NULL, 10) : 0;
    struct key *key = calloc(1, sizeof *key + 16);
    strcpy(key->text, "payload");
%s
    printf("%%d %%s\\n", key->id[2], key->text);
    free(key);
    return 0;
}
"""
FIRST_LINE, MEMBER_LINE = 13, 6
COPY = '    memcpy(key->id, "abcdefgh", length);'
CLEAR = "    memset(key->id, 1, length);"
TRUST = " // memshift: trust"


def verdict(root, body, on_member="", line_end="\n"):
    """The blockers and the trusted sites."""
    (root / "main.c").write_text(PROGRAM % (on_member, body), newline=line_end)
    result = memshift.diff(root, memshift.Options(arrays=["key.text"], jobs=1))
    blockers = [(each.code, each.line) for each in result.arrays[0].blockers]
    assert bool(result.patch) != bool(blockers)
    return blockers, [note.line for note in result.notes if note.code == "trusted"]


def test_a_marker_covers_one_line_where_lines_end_in_cr(tmp_path):
    found = verdict(tmp_path, f"{COPY}{TRUST}\n{CLEAR}", line_end="\r")
    assert found[0] == [("member-overrun", FIRST_LINE + 1)]


def test_an_unproved_length_blocks(tmp_path):
    assert verdict(tmp_path, COPY) == ([("member-overrun", FIRST_LINE)], [])


@pytest.mark.parametrize(
    "body", [COPY + TRUST, f"{COPY} /* memshift: trust */", f"{TRUST}\n{COPY}"]
)
def test_a_marker_on_the_line_or_alone_above_it_waives_and_is_listed(tmp_path, body):
    assert verdict(tmp_path, body) == ([], [FIRST_LINE])


def test_a_marker_does_not_reach_the_next_line(tmp_path):
    blockers, _ = verdict(tmp_path, f"{COPY}{TRUST}\n{CLEAR}")
    assert blockers == [("member-overrun", FIRST_LINE + 1)]


def test_a_marker_on_a_member_covers_every_pointer_into_it(tmp_path):
    assert verdict(tmp_path, f"{COPY}\n{CLEAR}", on_member=TRUST) == ([], [MEMBER_LINE])


def test_a_marker_that_waives_nothing_is_not_listed(tmp_path):
    assert verdict(tmp_path, f"    key->id[2] = (char)length;{TRUST}") == ([], [])


def test_the_words_in_a_string_are_no_marker(tmp_path):
    body = '    memcpy(key->id, "memshift: trust", length);'
    assert verdict(tmp_path, body) == ([("member-overrun", FIRST_LINE)], [])


def test_a_certain_blocker_stays(tmp_path):
    blockers, trusted = verdict(tmp_path, f"    struct key *next = key + 1; (void)next;{TRUST}")
    assert ("header-arithmetic", FIRST_LINE) in blockers
    assert trusted == []


def test_what_is_trusted_runs(tmp_path):
    directives = "// convert: --array key.text\n// finding: trusted\n"
    (tmp_path / "main.c").write_text(directives + PROGRAM % ("", COPY + TRUST))
    assert judge(tmp_path / "main.c", tmp_path) == "converted"


def test_a_marker_on_a_member_covers_a_cursor_that_steps_back(tmp_path):
    body = "    char *at = key->id; if (argc) at += length; at -= (unsigned)argc; at[length] = 1;"
    assert verdict(tmp_path, body)[0]
    assert verdict(tmp_path, body, on_member=TRUST) == ([], [MEMBER_LINE])


@pytest.mark.parametrize(
    ("body", "is_waived"), [(CLEAR, True), ("    memset(&key->used, 1, length);", False)]
)
def test_a_marker_on_the_struct_covers_its_member_arrays_only(tmp_path, body, is_waived):
    program = PROGRAM.replace("struct key {", "struct key {" + TRUST)
    (tmp_path / "main.c").write_text(program % ("", body))
    result = memshift.diff(tmp_path, memshift.Options(arrays=["key.text"], jobs=1))
    assert bool(result.patch) == is_waived


@pytest.mark.parametrize(("argument", "is_waived"), [("key->id", True), ("(char *)key", False)])
def test_a_marker_on_a_member_covers_it_in_code_with_errors(tmp_path, argument, is_waived):
    body = f"    fill({argument}, length);"
    helper = (
        "static void fill(char *at, size_t length) {\n#ifdef _WIN32\n"
        "    read_bytes(at + 1, (DWORD) length);\n#else\n    (void)at, (void)length;\n#endif\n}\n"
    )
    program = PROGRAM.replace("int main", helper + "int main")
    (tmp_path / "main.c").write_text(program % (TRUST, body))
    result = memshift.diff(tmp_path, memshift.Options(arrays=["key.text"], jobs=1))
    assert bool(result.patch) == is_waived
