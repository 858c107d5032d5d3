"""Shifted structs through each command, and over several runs."""

import re

import pytest

from end_to_end.waves import make_waves, migrate, run_waves
from harness import FIXTURES, SANITIZED, Fixture, memshift, run, runtime_flags, snapshot

HEADER = """\
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
typedef struct Row { long n; double cell[]; } Row;
typedef struct Pair { long n; float *left, *right; } Pair;
Row *row_new(long n);
Pair *pair_new(long n);
#define OFFSET(p) (int)((uintptr_t)(p) % 128)
"""
LIBRARY = """\
#include "data.h"
void *xmalloc(size_t size) { void *block = malloc(size); if (!block) abort(); return block; }
Row *row_new(long n) { return calloc(1, sizeof(Row) + n * sizeof(double)); }
Pair *pair_new(long n) {
    Pair *p = xmalloc(sizeof *p + 2 * n * sizeof(float));
    p->n = n;
    p->left = (float *)(p + 1);
    p->right = p->left + n;
    for (long i = 0; i < n; i++) p->left[i] = 1, p->right[i] = 2;
    return p;
}
"""
MAIN = """\
#include "data.h"
int main(void) {
    Row *r = row_new(3);
    Pair *p = pair_new(3);
    printf("%d %d %d\\n", OFFSET(r->cell), OFFSET(p->left), OFFSET(p->right));
    /* later */
    free(r);
    free(p);
    return 0;
}
"""
LATER = """
    Row *other = malloc(sizeof *other + 64);
    Pair *copy = malloc(sizeof *p + 2 * p->n * sizeof(float));
    memcpy(copy, p, sizeof *p + 2 * p->n * sizeof(float));
    copy->left = (float *)(copy + 1);
    copy->right = copy->left + copy->n;
    printf("%d %d %g\\n", OFFSET(other->cell), OFFSET(copy->right), copy->right[2]);
    free(row_new(1));
    free(copy);
    free(other);
"""
SHIFT_ALL = ("-j1", "--all-arrays", "--layout", "shifted")


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "project"
    root.mkdir()
    for name, text in {"data.h": HEADER, "data.c": LIBRARY, "main.c": MAIN}.items():
        (root / name).write_text(text)
    return root


def printed(root):
    cflags, libs = runtime_flags()
    run(["gcc", *SANITIZED, *cflags, "main.c", "data.c", *libs, "-o", "../program"], root)
    done = run([root.parent / "program"], root)
    assert "live_blocks=0 " in done.stderr
    return done.stdout


def test_scan_finds_carved_tails_and_then_knows_what_is_shifted(root):
    assert "convertible: Pair.right" in memshift(root, "scan", "-j1").text
    assert memshift(root, "apply", *SHIFT_ALL).status == 0
    shifted = snapshot(root)
    assert shifted["data.h"] == HEADER.encode()
    assert "3 trailing arrays are already converted" in memshift(root, "scan", "-j1").text
    assert memshift(root, "apply", "-j1", "--all-arrays").status == 0
    assert snapshot(root) == shifted


def test_a_later_region_can_follow_in_another_run(root):
    assert memshift(root, "apply", "-j1", "--array", "Pair.left").status == 0
    assert printed(root).split()[1:] == ["0", "12"]
    assert memshift(root, "apply", "-j1", "--array", "Pair.right").status == 0
    assert printed(root).split()[1:] == ["0", "0"]


def test_check_finds_and_fixes_newer_code(root):
    memshift(root, "apply", *SHIFT_ALL)
    assert memshift(root, "check", "-j1").status == 0
    named = ("--array", "Pair.right", "--array", "Row.cell")
    assert memshift(root, "check", "-j1", *named, "main.c").status == 0
    main = root / "main.c"
    main.write_text(main.read_text().replace("/* later */", LATER))
    found = memshift(root, "check", "-j1")
    assert found.status == 1
    for code in ("unshifted-allocation", "libc-free", "old-copy", "old-layout"):
        assert f": {code}: " in found.text
    memshift(root, "check", "-j1", "--fix")
    assert printed(root) == "0 0 0\n0 0 2\n"
    assert memshift(root, "check", "-j1").status == 0


def test_objects_that_are_in_usm_stay_there(root):
    memshift(root, "apply", "-j1", "--malloc", "--memory", "usm")
    assert memshift(root, "apply", *SHIFT_ALL).status == 0
    assert (root / "data.c").read_text().count("128, MEMSHIFT_USM)") == 2
    assert printed(root) == "0 0 0\n"


def test_a_rename_is_refused(root):
    refused = memshift(root, "diff", "--array", "Row.cell=values", "--layout", "shifted")
    assert refused.status == 2
    assert "`Row.cell` cannot be renamed" in refused.text


@pytest.mark.parametrize(
    ("fixture", "array", "is_named"),
    [("file_format.c", "record.values", True), ("callers_free.c", "plan.twiddles", False)],
)
def test_a_blocker_names_the_layout_where_it_would_work(tmp_path, fixture, array, is_named):
    Fixture.read(FIXTURES / "shifted" / fixture).write(tmp_path)
    blocked = memshift(tmp_path, "diff", "-j1", "--array", array)
    assert blocked.status == 3
    assert ("--layout shifted" in blocked.text) == is_named


def test_the_wave_project_takes_a_small_patch(tmp_path):
    root = make_waves(tmp_path)
    checksum, _ = run_waves(root, sanitizers=())
    rules = ("--array", "Wave.wData", "--layout", "shifted", "--profile", "opencl-zero-copy")
    patch = memshift(root, "diff", *rules).stdout.splitlines()
    assert sum(line.startswith((b"+", b"-")) for line in patch) < 20
    migrate(root, *rules)
    result, alignment = run_waves(root)
    assert result == checksum
    assert alignment >= 4096


def test_the_verdict_holds_before_and_after(root):
    def verdicts(*arguments):
        return re.findall(r": (shareable.*): (\w+\.\w+)", memshift(root, *arguments).text)

    everywhere = [
        ("shareable and aligned on every path", name) for name in ("Row.cell", "Pair.left")
    ]
    rules = ("--array", "Row.cell", "--array", "Pair.left", "--layout", "shifted")
    assert verdicts("apply", "-j1", *rules, "--memory", "usm") == everywhere
    later = ("shareable on every path, aligned on no path", "Pair.right")
    assert verdicts("scan", "-j1") == [*everywhere, later]


@pytest.mark.parametrize("place", ["(Row *)(r->cell + 1)", "r + 2", "(Row *)(r->cell + r->n - 2)"])
def test_a_view_or_a_packed_object_is_not_said_to_be_aligned(root, place):
    later = f"Pair view = {{1, second(p->left)}}; Row *next = {place}; next->n = view.n;"
    helper = "static float *second(float *v) { return v + 1; }\nint main"
    (root / "main.c").write_text(MAIN.replace("/* later */", later).replace("int main", helper))
    for command in ("apply", "scan"):
        report = memshift(root, command, *SHIFT_ALL).text
        verdicts = {name: paths for paths, name in re.findall(r"aligned on (.*): (\S+)", report)}
        assert verdicts == {
            "Row.cell": "some paths",
            "Pair.left": "some paths",
            "Pair.right": "every path",
        }


@pytest.mark.parametrize(
    "name", ["declared_pool", "carved_in_many_styles.c", "wrappers_in_usm.c", "shared_macros.c"]
)
def test_check_passes_what_was_just_shifted(tmp_path, name):
    fixture = Fixture.read(FIXTURES / "shifted" / name)
    fixture.write(tmp_path)
    assert memshift(tmp_path, "apply", "-j1", *fixture.expectation[1]).status == 0
    checked = memshift(tmp_path, "check", "-j1")
    assert checked.status == 0, checked.text


def test_an_object_in_a_pool_is_said_to_be_aligned(tmp_path):
    fixture = Fixture.read(FIXTURES / "shifted/declared_pool")
    fixture.write(tmp_path)
    for command in ("apply", "scan"):
        report = memshift(tmp_path, command, "-j1", *fixture.expectation[1]).text
        assert "aligned on every path: item.data" in report


def test_an_object_that_comes_through_an_argument_has_a_verdict(tmp_path):
    (tmp_path / "main.c").write_text(
        "#include <stdlib.h>\nstruct row { long n; double cell[]; };\n"
        "int main(void) { struct row *r; if (posix_memalign((void **)&r, 32, sizeof *r + 80))"
        " return 1; r->cell[0] = 1; free(r); }\n"
    )
    for command in ("apply", "scan"):
        assert "aligned on every path: row.cell" in memshift(tmp_path, command, *SHIFT_ALL).text


def test_a_sentinel_stays_next_to_its_items(tmp_path):
    (tmp_path / "main.c").write_text(
        "#include <stdlib.h>\nstruct heap { int *guard, *items; };\n"
        "int main(int n, char **v) { struct heap *h = calloc(1, sizeof *h + 4 + 4 * n);"
        " h->guard = (int *)(h + 1); h->items = h->guard + 1; return h->items[atoi(*v) - 1]; }\n"
    )
    assert "may reach back from `items`" in memshift(tmp_path, "diff", *SHIFT_ALL).text


def test_a_field_moves_the_blocks_that_no_shift_reaches(root):
    later = "long *raw = calloc(9, 8); view.at = r->cell; view.at = ((Row *)(raw + 1))->cell;"
    text = MAIN.replace("int main", "struct view { double *at; } view;\nint main")
    (root / "main.c").write_text(text.replace("/* later */", later + " free(raw);"))
    report = memshift(root, "diff", *SHIFT_ALL, "--field", "view.at", "--memory", "usm").text
    assert "shareable on every path, aligned on some paths: view.at" in report
