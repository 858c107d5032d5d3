import pytest
from hypothesis import given
from hypothesis import strategies as st

from memshift.applying.edits import apply_changes
from memshift.core.model import Change, Edit, IncludeRequest
from memshift.core.overlaps import conflicts


def change(*edits, name="change", includes=()):
    requests = tuple(IncludeRequest("a.c", offset) for offset in includes)
    return Change(name, "a.c", 1, tuple(Edit("a.c", *edit) for edit in edits), requests)


def applied(source, *changes):
    return apply_changes({"a.c": source}, changes)["a.c"]


def test_a_header_edit_made_by_two_changes_counts_once():
    assert applied(b"a b", change((0, 1, b"x"), (3, 3, b"!")), change((3, 3, b"!"))) == b"x b!"


def test_no_header_edit_is_lost_to_another_change():
    assert applied(b"a b", change((2, 3, b"right")), change((0, 1, b"left"))) == b"left right"


def test_nested_edits_on_one_line():
    outer = change((0, 4, b"release"), (15, 15, b" /* 1 */"))
    inner = change((5, 11, b"allocate"), (13, 13, b", 128"))
    assert applied(b"free(malloc(n));", outer, inner) == b"release(allocate(n, 128)) /* 1 */;"


def test_insertions_keep_their_order_and_precede_a_replacement():
    first = change((1, 2, b"B"), (1, 1, b"z"), (1, 1, b"y"))
    assert applied(b"abc", first, change((2, 2, b"-"), (1, 1, b"x"))) == b"azyxB-c"


def test_an_if_inside_the_arguments_survives():
    source = b"malloc(\n#if A\n1\n#else\n2\n#endif\n);"
    result = applied(source, change((0, 6, b"get"), (len(source) - 2, len(source) - 2, b", 8")))
    assert result == b"get(\n#if A\n1\n#else\n2\n#endif\n, 8);"


def test_an_empty_macro_argument_can_be_filled():
    assert applied(b"M(,b)", change((2, 2, b"a"))) == b"M(a,b)"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1", "shift_jis"])
def test_text_before_an_edit_keeps_its_bytes(encoding):
    comment = ("/* 表ソ */ " if encoding == "shift_jis" else "/* é± */ ").encode(encoding)
    edit = (len(comment), len(comment) + 3, b"new")
    assert applied(comment + b"old", change(edit)) == comment + b"new"


@pytest.mark.parametrize(
    ("source", "offset", "expected"),
    [
        pytest.param(b"a\r\nb\r\n", 0, b"x\r\na\r\nb\r\n", id="crlf"),
        pytest.param(b"a\r\nb\r\n", 6, b"a\r\nb\r\nx\r\n", id="crlf-at-the-end"),
        pytest.param(b"a\rb\r", 2, b"a\rx\rb\r", id="lone-cr"),
        pytest.param(b"a\nb\r\nc\n", 2, b"a\nx\r\nb\r\nc\n", id="mixed"),
        pytest.param(b"a\r\nb", 4, b"a\r\nbx\r\n", id="no-final-newline"),
        pytest.param(b"a", 0, b"x\na", id="no-line-end-at-all"),
    ],
)
def test_new_lines_end_like_the_line_edited(source, offset, expected):
    assert applied(source, change((offset, offset, b"x\n"))) == expected


def test_text_copied_from_a_crlf_file_is_not_converted_again():
    assert applied(b"a\r\n", change((0, 1, b"x\r\ny\nz"))) == b"x\r\ny\r\nz\r\n"


def test_files_that_end_up_the_same_are_left_out():
    assert apply_changes({"a.c": b"a", "b.c": b"b"}, [change((0, 1, b"a"))]) == {}


@pytest.mark.parametrize("other", [(2, 4, b"y"), (2, 2, b"y"), (1, 3, b"y"), (0, 5, b"y")])
def test_an_overlap_names_both_changes(other):
    first, second = change((1, 3, b"x"), name="One.a"), change(other, name="Two.b")
    assert conflicts(first, second)
    with pytest.raises(ValueError, match=r"overlap at a\.c:1: (?=.*One\.a)(?=.*Two\.b)"):
        applied(b"abcde", first, second)


@pytest.mark.parametrize("other", [(1, 3, b"x"), (1, 1, b"y"), (3, 3, b"y"), (3, 4, b"y")])
def test_shared_and_touching_edits_do_not_conflict(other):
    assert not conflicts(change((1, 3, b"x")), change(other))


def test_edits_in_different_files_do_not_conflict():
    assert not conflicts(change((0, 2, b"x")), Change("b", "b.c", 1, (Edit("b.c", 0, 2, b"y"),)))


def test_an_edit_past_the_end_is_refused():
    with pytest.raises(ValueError, match=r"outside a\.c"):
        applied(b"ab", change((1, 3, b"x")))


def test_the_include_precedes_text_inserted_at_its_offset():
    twin = change((15, 15, b"int twin;\n"), includes=[15])
    expected = b'#include <a.h>\n#include "memshift.h"\nint twin;\nint x;\n'
    assert applied(b"#include <a.h>\nint x;\n", twin) == expected


def test_the_include_is_added_once_for_many_changes_and_follows_earlier_edits():
    source = b"int a;\n#include <a.h>\nint b, c;\n"
    first = change((4, 5, b"a_much_longer_name_than_before"), includes=[26])
    expected = b'int a_much_longer_name_than_before;\n#include <a.h>\n#include "memshift.h"\n'
    assert applied(source, first, change(includes=[29])) == expected + b"int b, c;\n"


@given(st.lists(st.tuples(st.binary(min_size=1), st.binary(), st.binary()), min_size=1), st.data())
def test_every_byte_outside_an_edit_stays(pieces, data):
    source, expected, changes = b"", b"", []
    for kept, old, new in pieces:
        new = new.replace(b"\n", b"")
        changes.append(change((len(source + kept), len(source + kept + old), new)))
        source, expected = source + kept + old, expected + kept + new
    result = apply_changes({"a.c": source}, data.draw(st.permutations(changes)))
    assert result.get("a.c", source) == expected
