import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memshift.applying.edits import apply_edits, make_patch
from memshift.applying.edits.line_diff import line_diff
from memshift.core.line_index import split_lines
from memshift.core.model import Edit


def replacing(originals, rewritten):
    return {path: [Edit(path, 0, len(originals[path]), new)] for path, new in rewritten.items()}


def git_applied(root, originals, rewritten):
    for path, contents in originals.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(contents)
    patch = make_patch(root, originals, replacing(originals, rewritten))
    subprocess.run(["git", "apply", "--whitespace=nowarn"], input=patch, cwd=root, check=True)
    return {path: (root / path).read_bytes() for path in rewritten}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        pytest.param(b"a\r\nb\r\nc\r\n", b"a\r\nx\r\ny\r\nc\r\n", id="crlf"),
        pytest.param(b"a\rb\rc\r", b"a\rx\rc\r", id="lone-cr"),
        pytest.param(b"/* \xe9\x85 */\n\x0c\nb\n", b"/* \xe9\x85 */\n\x0c\nx\n", id="latin-1"),
        pytest.param(b"\xef\xbb\xbfa\n", b"\xef\xbb\xbfx\na\n", id="bom"),
        pytest.param(b"a\nb", b"a\nx", id="no-final-newline-edited"),
        pytest.param(b"a\nb", b"x\nb", id="no-final-newline-in-context"),
        pytest.param(b"a\nb", b"a\nb\nc", id="no-final-newline-extended"),
        pytest.param(b"-- a\n", b"++ b\n", id="lines-like-headers"),
        pytest.param(b"", b"a\n", id="empty"),
    ],
)
def test_git_takes_odd_contents(tmp_path, old, new):
    assert git_applied(tmp_path, {"a.c": old}, {"a.c": new}) == {"a.c": new}


@pytest.mark.parametrize("name", ["my dir/a b.c", 'q"uo\\te.c', "größe 1.c", "t\tb.c", "\udce9.c"])
def test_git_takes_odd_names(tmp_path, name):
    assert git_applied(tmp_path, {name: b"a\n"}, {name: b"b\n"}) == {name: b"b\n"}


@pytest.mark.parametrize("folder", [".", "src", "a", "my libs/é"])
def test_git_takes_it_anywhere_in_a_work_tree(tmp_path, folder):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    rewritten = {"src/a.c": b"b\n"}
    assert git_applied(tmp_path / folder, {"src/a.c": b"a\n"}, rewritten) == rewritten


def test_an_executable_file_stays_executable(tmp_path):
    (tmp_path / "a.c").touch(0o755)
    git_applied(tmp_path, {"a.c": b"a\n"}, {"a.c": b"b\n"})
    assert (tmp_path / "a.c").stat().st_mode & 0o100


def test_unchanged_files_give_no_patch(tmp_path):
    assert make_patch(tmp_path, {"a.c": b"a\n"}, {"a.c": [Edit("a.c", 0, 1, b"a")]}) == b""


def test_an_insertion_and_a_deletion_do_not_mark_the_lines_between(tmp_path):
    body = b"".join(b"line %d\n" % (k % 7) for k in range(100))
    edits = [Edit("a.c", 0, 0, b"new\n"), Edit("a.c", len(body), len(body) + 5, b"")]
    patch = make_patch(tmp_path, {"a.c": body + b"gone\n"}, {"a.c": edits})
    assert [line for line in patch.splitlines()[3:] if line[:1] in b"+-"] == [b"+new", b"-gone"]


def test_an_inserted_function_is_one_block():
    edits = [Edit("a.c", 2, 2, b"\n#define A"), Edit("a.c", 4, 4, b"int twin;\n\n")]
    assert line_diff(b"};\n\nint x;\n", edits).blocks == [(1, 1, 1, 4)]


lines = st.lists(st.sampled_from([b"a\n", b"b\n", b"c\r\n", b"}\n", b"\n", b"d"]), max_size=30)


@given(lines, st.data())
def test_blocks_turn_the_old_lines_into_the_new(old, data):
    source = b"".join(old)
    offsets = sorted(data.draw(st.lists(st.integers(0, len(source)), max_size=12)))
    spans = zip(offsets[::2], offsets[1::2], strict=False)
    edits = [Edit("a.c", *span, b"".join(data.draw(lines)[:4])) for span in spans]
    expected = apply_edits({"a.c": source}, {"a.c": edits}).get("a.c", source)
    result, new, blocks = line_diff(source, edits)
    assert result == split_lines(source)
    for block in reversed(blocks):
        result[block.old_start : block.old_end] = new[block.new_start : block.new_end]
    assert result == new == split_lines(expected)


@given(st.lists(st.tuples(lines, lines), min_size=5, max_size=10))
def test_git_takes_any_patch(tmp_path_factory, pairs):
    originals = {f"{k}.c": b"".join(old) for k, (old, _) in enumerate(pairs)} | {"z.c": b"a"}
    rewritten = {f"{k}.c": b"".join(new) for k, (_, new) in enumerate(pairs)} | {"z.c": b"b"}
    assert git_applied(tmp_path_factory.mktemp("patch"), originals, rewritten) == rewritten
