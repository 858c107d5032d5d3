"""Faults that other rewriters have shipped. Those of bytes and databases are in test_wave.py."""

import json

import pytest

from applying.verify.trial import write
from end_to_end.waves import migrate
from harness import judge, memshift

ROW = """\
#ifndef ROW_H
#define ROW_H
struct row {{ int n; int v[1]; }};
{more}
#endif
"""
MAIN = """\
// convert: {rules}
#include "probe.h"
#include "row.h"
{top}
int main(void)
{{
{body}
    return 0;
}}
"""
ARRAY = "--array row.v=cells"
RULES = pytest.mark.parametrize("rules", [ARRAY, "--malloc"])
MAKE = "    struct row *r = malloc(sizeof(struct row) + 7 * sizeof(int));\n"
USE = '    r->v[7] = 5;\n    printf("%d\\n", r->v[7]);\n'
FREE = "    free(r);"


def converted(tmp_path, rules, body, top="", header="", also="", files=None):
    """Put a program through the fixture harness, and return the folder with the result."""
    main = also + MAIN.format(rules=rules, top=top, body=body)
    fixture = {"main.c": main, "row.h": ROW.format(more=header), **(files or {})}
    assert judge(write(tmp_path / "fixture", fixture), tmp_path) == "converted"
    return tmp_path / "project"


def test_a_header_with_two_names_is_edited_once(tmp_path):
    first = "static inline int first(struct row *r) { return r->v[0]; }"
    files = {
        "row.h": ROW.format(more=first),
        "main.c": '#include <stdio.h>\n#include <stdlib.h>\n#include "row.h"\n'
        f"int main(void) {{\n{MAKE}{USE}{FREE}\n}}\n",
        "other.c": '#include "alias.h"\nint other(struct row *r) { return first(r); }\n',
    }
    root = write(tmp_path, files)
    (root / "alias.h").symlink_to("row.h")
    migrate(root, *ARRAY.split())
    header = (root / "row.h").read_text()
    assert (root / "alias.h").is_symlink()
    assert (header.count("r->cells[0]"), header.count("memshift:")) == (1, 1)


def test_each_units_edits_to_a_header_are_kept(tmp_path):
    header = (
        "#ifdef READER\nstatic inline int get(struct row *r) { return r->v[1]; }\n"
        "#else\nstatic inline void put(struct row *r) { r->v[2] = 1; }\n#endif"
    )
    reader = '#define READER\n#include "row.h"\nint peek(struct row *r) { return get(r); }\n'
    body = MAKE + "    put(r);\n" + USE + FREE
    root = converted(tmp_path, ARRAY, body, header=header, files={"reader.c": reader})
    assert "r->cells[1]" in (root / "row.h").read_text()
    assert "r->cells[2]" in (root / "row.h").read_text()


@pytest.mark.parametrize("rules", [ARRAY, "--malloc", f"{ARRAY} --malloc"])
def test_the_include_goes_in_once_and_below_feature_macros(tmp_path, rules):
    main = (
        f"// convert: {rules}\n/* A licence. */\n#define _GNU_SOURCE\n#include <stdio.h>\n"
        "#include <stdlib.h>\n#include <string.h>\nstruct row { int n; int v[1]; };\n"
        f"int main(void)\n{{\n{MAKE}{USE}{FREE}\n    free(malloc(3));\n"
        '    return *strchrnul("a", 0);\n}\n'
    )
    assert judge(write(tmp_path, {"main.c": main}) / "main.c", tmp_path) == "converted"
    result = (tmp_path / "project/main.c").read_text()
    assert result.count('#include "memshift.h"') == 1
    assert result.index("memshift.h") > result.index("_GNU_SOURCE")


@RULES
def test_an_if_inside_a_calls_arguments_stays(tmp_path, rules):
    choice = "#ifdef ROOMY\n        99\n#else\n        7\n#endif\n"
    make = f"    struct row *r = malloc(sizeof(struct row) + sizeof(int) *\n{choice}    );\n"
    root = converted(tmp_path, rules, make + USE + FREE, also="// also: -DROOMY\n")
    assert choice in (root / "main.c").read_text()


@RULES
def test_a_call_inside_a_macro_argument(tmp_path, rules):
    top = "#define MUST(x) do { if (!(x)) abort(); } while (0)\n#define LATER(x) x"
    make = "    struct row *r;\n    MUST(r = malloc(sizeof(struct row) + 7 * sizeof(int)));\n"
    root = converted(tmp_path, rules, make + USE + "    LATER(free(r));", top)
    assert top in (root / "main.c").read_text()


@RULES
def test_an_empty_macro_argument(tmp_path, rules):
    top = "#define CELL(sign, r, i) (sign (r)->v[i])\n#define DROP(cast, p) free(cast p)"
    body = MAKE + USE + '    printf("%d %d\\n", CELL(, r, 7), CELL(-, r, 7));\n    DROP(, r);'
    root = converted(tmp_path, rules, body, top)
    assert "CELL(, r, 7)" in (root / "main.c").read_text()


@RULES
def test_nested_edits_on_one_line(tmp_path, rules):
    nested = (
        "    r->v[0] = 7; r = realloc(r, sizeof(struct row) + r->v[r->v[0]] * 9 * sizeof r->v[0]);"
        ' r->v[40] = r->v[r->v[0]]; printf("%d\\n", r->v[40]);'
        " free(realloc(malloc(1), 2)); free(r);"
    )
    root = converted(tmp_path, rules, MAKE + USE + nested)
    [line] = [line for line in (root / "main.c").read_text().splitlines() if "[0] = 7;" in line]
    assert "[40]" in line


@RULES
def test_a_file_list_that_splits_an_allocation_from_its_free(tmp_path, rules):
    head = '#include <stdlib.h>\n#include "row.h"\n'
    files = {
        "row.h": ROW.format(more="struct row *make(void);"),
        "make.c": f"{head}struct row *make(void)\n{{\n{MAKE}    r->v[7] = 0;\n    return r;\n}}\n",
        "main.c": f"{head}int main(void) {{ struct row *r = make(); free(r); return 0; }}\n",
    }
    root = write(tmp_path, files)
    dry = memshift(root, "diff", "row.h", "make.c", *rules.split(), "--format", "json")
    assert {"make.c", "main.c"} <= set(json.loads(dry.stdout)["files"])
    migrate(root, "row.h", "make.c", *rules.split())
    assert " free(r)" not in (root / "main.c").read_text()
