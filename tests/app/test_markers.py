"""A marker counts in a comment, and nowhere else."""

import pytest

from memshift.csource.structs import converted_arrays
from memshift.csource.text import SourceText
from memshift.csource.tree import SourceTree


@pytest.mark.parametrize("word", ["keep", "trust"])
@pytest.mark.parametrize(
    ("line", "counts"),
    [
        ("f(); // memshift: {}", True),
        ('f("\\"", \'"\'); /* memshift: {} */', True),
        ("f(1'000); /* memshift: {}, it's old */", True),
        ("/* memshift: {} */\nf();", True),
        ('f("memshift: {}");', False),
        ('f("\\" // memshift: {}");', False),
        ('f(R"(" /* memshift: {} */ ")");', False),
    ],
)
def test_on_a_line(word, line, counts):
    data = line.format(word).encode()
    marker = SourceText("a.cc", data).marker_for(word.encode(), data.index(b"f("))
    assert (marker is not None) == counts


def test_a_string_converts_no_struct(tmp_path):
    source = b'struct a { char *b; char c[sizeof "/* memshift: was b[1] */"]; };'
    assert not list(converted_arrays(SourceTree(tmp_path, {"a.c": source})))
