"""A patch is laid out as its file is."""

import pytest

import memshift
from memshift.applying.edits import apply_changes
from memshift.core.model import Change, Edit, IncludeRequest, Margin

SOURCE = """\
#include <stdlib.h>

struct wave {
    int count;
    double samples[];
};

static void *take(size_t size, int tag)
{
    (void)tag;
    return malloc(size);
}

int main(int count, char **names)
{
    struct wave *w = take(sizeof *w + count * sizeof(double), names != NULL);
    w->samples[0] = 1;
    free(w);
}
"""


def rewritten(folder, clang_format=None, line_end="\n"):
    (folder / "src").mkdir(parents=True)
    (folder / "src/main.c").write_text(SOURCE, newline=line_end)
    if clang_format is not None:
        (folder / ".clang-format").write_text(clang_format)
    assert memshift.apply(folder, memshift.Options(arrays="wave.samples", jobs=1)).files
    return (folder / "src/main.c").read_text()


def test_the_files_own_style_is_followed(tmp_path):
    result = rewritten(tmp_path)
    assert "struct wave *wave_take(size_t bytes, int tag)\n{\n    memshift_pending" in result
    assert max(map(len, result.splitlines())) <= 80


def test_a_header_with_no_function_follows_its_source(tmp_path):
    header = """\
#include <stdlib.h>
void *take(size_t size, int tag);
struct wave { int n; float v[]; };
"""
    source = """\
#include "wave.h"
void *take(size_t size, int tag) {
  return tag ? malloc(size) : NULL;
}
int main(void) {
  free((struct wave *)take(sizeof(struct wave) + 8, 1));
}
"""
    (tmp_path / "wave.h").write_text(header)
    (tmp_path / "wave.c").write_text(source)
    memshift.apply(tmp_path, memshift.Options(arrays="wave.v", jobs=1))
    assert "int tag) {\n  memshift_pending" in (tmp_path / "wave.h").read_text()


def test_old_mac_line_ends_get_the_same_patch(tmp_path):
    assert rewritten(tmp_path / "cr", line_end="\r") == rewritten(tmp_path / "lf")
    assert b"\n" not in (tmp_path / "cr/src/main.c").read_bytes()


def test_clang_format_comes_before_the_files_own_style(tmp_path):
    settings = "BasedOnStyle: Chromium\nColumnLimit: 120\n---\nLanguage: Java\nIndentWidth: 7\n"
    result = rewritten(tmp_path, settings)
    assert "double* samples;" in result
    assert "struct wave* wave_take(size_t bytes, int tag) {\n  memshift_pending" in result
    assert "wave_layout = MEMSHIFT_LAYOUT(" in result


def renamed(source, rule="arrays", columns=0):
    start = source.index("get")
    edit, margins = Edit("a.c", start, start + 3, b"T_get"), {"a.c": Margin(columns, 4)}
    change = Change("c", "a.c", 1, (edit,), rule=rule, margins=margins if columns else {})
    return apply_changes({"a.c": source.encode()}, [change])["a.c"].decode()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "p = get(a,\n        b,\n          c);\n",
            "p = T_get(a,\n          b,\n            c);\n",
        ),
        ("p = get(a,\r\n        b);\r\n", "p = T_get(a,\r\n          b);\r\n"),
        ("f(get(a,\n      b),\n  c);\n", "f(T_get(a,\n        b),\n  c);\n"),
        ("\tp = get(a,\n\t        b);\n", "\tp = T_get(a,\n\t          b);\n"),
        ("\tpoint = get(a,\n\t\t    b);\n", "\tpoint = T_get(a,\n\t\t      b);\n"),
        ("#define N   \\\n  get(a)    \\\n  + 1\n", "#define N   \\\n  T_get(a)  \\\n  + 1\n"),
    ],
)
def test_what_was_lined_up_stays_so(before, after):
    assert renamed(before) == after


@pytest.mark.parametrize(
    "source",
    [
        "p = get(a,\n    b);\n",
        "f(a, get(b),\n  c);\n",
        'p = get("a\\\n        b");\n',
        'p = get(R"(a\n        b)");\n',
        "#define N \\\n  get(a) \\\n  + 1\n",
    ],
)
def test_other_white_space_is_left(source):
    assert renamed(source) == source.replace("get", "T_get")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("p = get(a, f(b, c));\n", "p = T_get(a,\n          f(b, c));\n"),
        ("p = get(a, f(b, c));\r\n", "p = T_get(a,\r\n          f(b, c));\r\n"),
        ("pointer = get(size);\n", "pointer = T_get(\n    size);\n"),
        ("p = get(a, f(b, c)) + 1;\n", None),
        ("#define P get(a, b2)\n", None),
        ("// memshift: trust\np = get(a, f(b, c));\n", None),
        ("// clang-format off\np = get(a, f(b, c));\n", None),
    ],
)
def test_only_code_that_is_pushed_over_the_limit_is_broken(before, after):
    assert renamed(before, columns=20) == (after or before.replace("get", "T_get"))


def test_a_macros_twin_keeps_its_value_in_line(tmp_path):
    source = """\
#include <stdlib.h>
#define NEW           malloc
int main(void) {
    double *values = NEW(8 * sizeof(double));
    int *counts = NEW(8 * sizeof(int));
    free(values), free(counts);
}
"""
    (tmp_path / "a.c").write_text(source)
    (tmp_path / ".clang-format").write_text("ColumnLimit: 46\n")
    options = memshift.Options(malloc_types="double", memory="usm", jobs=1)
    assert memshift.apply(tmp_path, options).files
    result = (tmp_path / "a.c").read_text()
    assert "#define NEW_USM       memshift_usm_malloc\n" in result
    assert "NEW_USM(\n        8 * sizeof(double));" in result


def test_a_build_file_is_not_realigned():
    assert renamed("get(a\n    b)\n", rule="vendor") == "T_get(a\n    b)\n"


def test_the_include_is_spaced_as_the_one_above():
    change = Change("c", "a.c", 1, (), (IncludeRequest("a.c", 24),))
    result = apply_changes({"a.c": b"# include\t<a.h>\nint b = f();\n"}, [change])["a.c"]
    assert result.splitlines()[1] == b'# include\t"memshift.h"'


def test_the_include_joins_the_first_group_and_not_a_later_one():
    top, rest = b"#include <a.h>\n", b"int a;\n#if W\n#include <b.h>\n#endif\nint b = f();\n"
    change = Change("c", "a.c", 1, (), (IncludeRequest("a.c", len(top + rest) - 5),))
    result = apply_changes({"a.c": top + rest}, [change])["a.c"]
    assert result == top + b'#include "memshift.h"\n' + rest


@pytest.mark.parametrize(
    ("header", "is_enough"),
    [
        ("#ifndef A_H\n#define A_H\n@int a;\n#endif\n", True),
        ("#if WIDE\n#include <w.h>\n@int a;\n#endif\n", False),
    ],
)
def test_a_source_gets_the_runtime_from_its_header(header, is_enough):
    source = '#include "a.h"\n@int b;\n'
    marked = {"lib/a.h": header, "lib/a.c": source, "other/b.c": source}
    requests = tuple(IncludeRequest(path, text.index("@")) for path, text in marked.items())
    originals = {path: text.replace("@", "").encode() for path, text in marked.items()}
    changed = apply_changes(originals, [Change("c", "lib/a.h", 1, (), requests)])
    assert set(changed) == set(marked) - ({"lib/a.c"} if is_enough else set())
