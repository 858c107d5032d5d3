"""Code that is written after a conversion, in the old way."""

import pytest

import memshift

HEADER = """\
#include <stdlib.h>
typedef struct Wave { int n; double data[1]; } Wave;
struct plot { Wave *wave; };
void *xmalloc(size_t size);
"""
MAIN = """\
#include "wave.h"
int main(void) {
    Wave *w = malloc(sizeof(Wave) + 9 * sizeof(double));
    w->data[9] = 1;
    free(w);
    return 0;
}
"""
WRAPPERS = """\
#include <stdlib.h>
static void *get(size_t size) { return malloc(size); }
void *xmalloc(size_t size) { void *p = get(size); if (!p) abort(); return p; }
"""


def relapses(root, body, layout="separate", path="new.c"):
    for name, text in {"wave.h": HEADER, "main.c": MAIN, "util.c": WRAPPERS}.items():
        (root / name).write_text(text)
    (root / "memshift.toml").write_text(f'arrays = ["Wave.data"]\nlayout = "{layout}"\n')
    assert memshift.apply(root).files
    (root / "new.c").write_text(f'#include "wave.h"\nvoid f(struct plot *p) {{\n{body}\n}}\n')
    result = memshift.scan(root / path) if path != "new.c" else memshift.diff(root / path)
    return [(b.code, b.path, b.line) for array in result.arrays for b in array.blockers]


@pytest.mark.parametrize(
    "body",
    [
        "Wave *w = malloc(sizeof(Wave) + 80); p->wave = w;",
        "p->wave = calloc(1, sizeof *p->wave + 80);",
        "p->wave = realloc(p->wave, 800);",
        "p->wave = xmalloc(96);",
        "free(p->wave);",
    ],
)
def test_the_old_way_is_reported(tmp_path, body):
    assert relapses(tmp_path, body) == [("old-allocation", "new.c", 3)]


@pytest.mark.parametrize(
    ("body", "layout"),
    [
        ("p->wave = Wave_alloc(80); Wave_free(p->wave);", "separate"),
        ("Wave **all = malloc(8 * sizeof(Wave *)); free(all); free(p);", "separate"),
        ("free(p->wave);", "inline"),
    ],
)
def test_the_new_way_is_not(tmp_path, body, layout):
    assert relapses(tmp_path, body, layout) == []


def test_only_the_paths_given_are_checked(tmp_path):
    assert relapses(tmp_path, "free(p->wave);", path="main.c") == []
