"""Code that is written after a conversion, in the old way: `check` finds it, and fixes it."""

import re
import shutil
from pathlib import Path

import pytest

import memshift
from app.sample import edit, write
from harness import SANITIZED, run, runtime_flags
from harness import memshift as command

HEADER = """\
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define DISPOSE(p) (free(p), (p) = NULL)
typedef struct Wave { int n; double data[1]; } Wave;
struct plot { Wave *wave; void *user; };
void *xmalloc(size_t size);
void xfree(void *block);
Wave *make(int n);
void drop(Wave *w);
"""
LIBRARY = """\
#include "wave.h"
void *xmalloc(size_t size) { void *p = malloc(size); if (!p) abort(); return p; }
void xfree(void *block) { free(block); }
Wave *make(int n) {
    Wave *w = ALLOCATE(sizeof(Wave) + (n - 1) * sizeof(double));
    for (w->n = 0; w->n < n; w->n++) w->data[w->n] = n + w->n;
    return w;
}
void drop(Wave *w) { FREE; }
"""
MAIN = """\
#include "wave.h"
void later(Wave *a, Wave *b, struct plot *p);
int main(void) {
    Wave *a = make(8), *b = make(9);
    struct plot plot = {0};
    later(a, b, &plot);
    printf("%d %g %g %d %g %g\\n", a->n, a->data[0], a->data[7], b->n, b->data[0], b->data[7]);
    drop(a);
    drop(b);
    return 0;
}
"""
LATER = '#include "wave.h"\nvoid later(Wave *a, Wave *b, struct plot *p) {\n%s\n}\n'
STYLES = {
    "plain": ("malloc", "free(w)", "separate"),
    "wrapped": ("xmalloc", "xfree(w)", "separate"),
    "tracked": ("malloc", "struct plot p; p.user = w; free(p.user)", "separate"),
    "inline": ("malloc", "free(w)", "inline"),
}
SIZE = "sizeof(Wave) + 7 * sizeof(double)"
USE = 'w->data[7] = 2; printf("%g\\n", w->data[7]);'


@pytest.fixture(scope="module")
def projects(tmp_path_factory):
    """For each style, a folder with the project `before` its conversion and `after`."""
    folders = {}
    for style, (allocate, free, layout) in STYLES.items():
        folder = folders[style] = tmp_path_factory.mktemp(style)
        library = LIBRARY.replace("ALLOCATE", allocate).replace("FREE", free)
        config = f'layout = "{layout}"\njobs = 1\n'
        files = {"wave.h": HEADER, "wave.c": library, "main.c": MAIN, "memshift.toml": config}
        for name in ("before", "after"):
            write(folder / name, {**files, "later.c": LATER % ""})
        assert memshift.apply(folder / "after", memshift.Options(arrays="Wave.data")).files
    return folders


@pytest.fixture
def edited(projects, tmp_path):
    def edited(lines, style="plain", state="after"):
        root = shutil.copytree(projects[style] / state, tmp_path / state)
        return write(root, {"later.c": LATER % "\n".join(lines)})

    return edited


def output(root):
    sources = [path.name for path in root.glob("*.c")]
    run(["gcc", *SANITIZED, *sources, *runtime_flags()[0], *runtime_flags()[1]], root)
    return run(["./a.out"], root).stdout


def found(result):
    return {(v.finding.line - 3, v.finding.code, v.fixable) for v in result.violations}


FIXABLE = {
    f"memcpy(b, a, {SIZE});": "old-copy",
    "size_t size = 6 * sizeof(double) + sizeof *a; memset(a, 0, size);": "old-copy",
    f'printf("%d\\n", !memcmp(a, b, {SIZE}));': "old-copy",
    "if (a) *a = *b;": "old-copy",
    "memmove(b, a, sizeof *b); *b = (Wave){.n = 3};": "old-copy",
    f"{{ Wave *w = malloc({SIZE}); {USE} free(w); }}": "old-allocation",
    f"Wave *w = calloc(1, sizeof *w); w = realloc(w, {SIZE}); {USE} drop(w);": "old-allocation",
}


@pytest.mark.parametrize(
    ("style", "more"),
    [
        ("plain", "p->user = make(2); free(p->user);"),
        ("plain", "void (*dispose)(void *) = free; dispose(make(2));"),
        ("plain", "p->wave = make(2); DISPOSE(p->wave);"),
        ("wrapped", f"{{ Wave *w = xmalloc({SIZE}); {USE} xfree(w); }}"),
        ("tracked", "p->user = make(2); free(p->user);"),
        ("inline", f"{{ Wave *w = malloc({SIZE}); {USE} drop(w); }}"),
    ],
)
def test_the_fixed_program_does_what_the_old_layout_would(edited, style, more):
    cases = {**FIXABLE, more: "old-allocation"}
    lines = [line for line in cases if style != "inline" or "realloc" not in line]
    root = edited(lines, style)
    assert found(memshift.check(root)) == {(at, cases[line], True) for at, line in enumerate(lines)}
    assert not memshift.check(root, fix=True).violations
    assert not memshift.check(root).violations
    assert output(root) == output(edited(lines, style, "before"))


@pytest.mark.parametrize("style", ["plain", "wrapped"])
def test_a_fix_is_what_the_conversion_would_have_written(edited, style):
    size = "sizeof(Wave) + (a->n - 1) * sizeof(double)"
    lines = [
        f"Wave *w = {STYLES[style][0]}({size}), *z = calloc(1, {size});",
        f"memcpy(w, a, {size}); memset(b, 0, offsetof(Wave, data) + 8);",
        f"z = realloc(z, {SIZE}); *z = *w; free(z); {STYLES[style][1]};",
    ]
    fixed, converted = edited(lines, style), edited(lines, style, "before")
    assert not memshift.check(fixed, fix=True).violations
    assert memshift.apply(converted, memshift.Options(arrays="Wave.data")).files
    for name in ("wave.h", "later.c"):
        one, other = (set((root / name).read_text().splitlines()) for root in (fixed, converted))
        assert one == other
    assert not memshift.check(converted).violations


def test_a_fixed_wipe_stops_short_of_the_old_padding(tmp_path):
    source = """\
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
struct tag { long id; char kind; char text[1]; };
int main(void) {
    struct tag *a = malloc(sizeof *a + 20);
    strcpy(a->text, "abcdefghijklm");
    /* later */
    puts(a->text + 2);
    free(a);
}
"""
    write(tmp_path, {"a.c": source})
    assert memshift.apply(tmp_path, memshift.Options(arrays="tag.text")).files
    edit(tmp_path / "a.c", "/* later */", "memset(a, 0, offsetof(struct tag, text) + 2);")
    assert memshift.check(tmp_path, fix=True).fixed == 1
    assert output(tmp_path) == "cdefghijklm\n"


def test_what_has_no_fix_is_reported_and_left(edited):
    cases = {
        f"fwrite(a, {SIZE}, 1, stdout);": "old-layout",
        "fread(b, sizeof *b, 1, stdin);": "old-layout",
        "memcpy(&a->data, b->data, 8 * sizeof(double));": "old-layout",
        "((double *)(a + 1))[0] = 1;": "old-layout",
        "{ static double room[32]; Wave *w = (Wave *)room; w->data[3] = 1; }": "old-layout",
        "{ Wave w; w.data[0] = 1; }": "old-layout",
        "{ union { Wave w; char room[99]; } u; u.w.data[2] = 1; }": "old-layout",
        "{ Wave *w = malloc(2 * sizeof(Wave) + 80); free(w); }": "old-allocation",
        "b->n = sizeof a->data / sizeof a->data[0];": "old-layout",
        "memset(a, 0, p ? sizeof *a : 64);": "old-copy",
    }
    root = edited(cases)
    result = memshift.check(root, fix=True)
    assert found(result) == {(at, code, False) for at, code in enumerate(cases.values())}
    assert not result.fixed


@pytest.mark.parametrize(
    "line",
    [
        "memcpy(b->data, a->data, 8 * sizeof *a->data); fwrite(a->data, 8, a->n, stdout);",
        "memcpy(b, a, offsetof(Wave, data)); fwrite(a, offsetof(Wave, data), 1, stdout);",
        "Wave **all = malloc(8 * sizeof(Wave *)); free(all); free(p);",
        "Wave view = *a; p->wave = b; b->n = view.data[0];",
        "Wave t = *a; *a = *b; *b = t;",
        "double *kept = a->data; memset(a, 0, sizeof *a); a->data = kept;",
        "Wave key; memset(&key, 0, sizeof key); key.n = 1; a->n = key.n;",
        "double room[4]; Wave w = {4, room}; w.data[1] = 2;",
        "Wave *w = malloc(sizeof *w); w->data = malloc(80); free(w->data); free(w);",
        "fwrite(a, sizeof *a, 1, stdout); // memshift: trust",
    ],
)
def test_the_new_way_passes(edited, line):
    assert not memshift.check(edited([line])).violations


def test_a_size_that_counts_the_pointer_as_an_element_is_not_fixed(edited):
    root = edited(["drop(malloc(sizeof *a - sizeof a->data + 80));"])
    assert found(memshift.check(root)) == {(0, "old-allocation", False), (0, "old-layout", False)}


def test_a_copy_there_and_back_is_no_swap(edited):
    root = edited([f"memcpy(b, a, {SIZE});", "*a = *b;"])
    assert found(memshift.check(root)) == {(0, "old-copy", True), (1, "old-copy", True)}


def test_a_fixed_allocation_has_the_room_that_converted_code_copies(tmp_path):
    source = """\
#include <stdlib.h>
#include <string.h>
struct tag { long id; char kind; char text[1]; };
void copy(struct tag *to, struct tag *from) { memcpy(to, from, sizeof *to + 20); }
int main(void) {
    struct tag *a = calloc(1, sizeof *a + 20);
    /* later */
    free(a);
    return 0;
}
"""
    write(tmp_path, {"a.c": source})
    assert memshift.apply(tmp_path, memshift.Options(arrays="tag.text")).files
    later = "struct tag *b = calloc(1, sizeof *b + 20); copy(b, a); free(b);"
    edit(tmp_path / "a.c", "/* later */", later)
    assert memshift.check(tmp_path, fix=True).fixed == 2
    assert output(tmp_path) == ""


@pytest.mark.parametrize(("size", "passes"), [("0", True), ("80", False)])
def test_a_resize_that_is_only_asked_to_free_passes(edited, size, passes):
    root = edited([f"resize(make(2), {size});"], "tracked")
    resize = "if (n) return realloc(p, n); memshift_free(p); return 0;"
    edit(
        root / "later.c",
        "void later",
        f"void *resize(void *p, size_t n) {{ {resize} }}\nvoid later",
    )
    assert (not memshift.check(root).violations) == passes


def test_a_member_after_the_pointer_is_the_headers(edited):
    root = edited(["memset(a->name, 0, sizeof a->name);", "memset(b, 0, sizeof *b);"])
    edit(root / "wave.h", "was data[1] */", "was data[1] */ char name[40];")
    assert {line for line, _, _ in found(memshift.check(root))} == {1}


def test_only_the_paths_given_are_checked(edited):
    root = edited(["free(p->wave);"])
    assert not memshift.check(root / "main.c").violations
    [array] = memshift.scan(root).arrays
    assert [(each.code, each.path) for each in array.blockers] == [("old-allocation", "later.c")]


def test_the_fix_wins_over_moving_the_same_malloc(edited):
    root = edited([f"Wave *w = malloc({SIZE}); {USE} free(w);"])
    options = memshift.Options(malloc=True, memory="usm")
    assert not memshift.check(root, options, fix=True).violations
    assert output(root).startswith("2\n")


def test_a_fix_that_needs_more_of_a_vendored_runtime_brings_it(edited):
    root = edited([], state="before")
    write(root, {"Makefile": "program: main.o wave.o later.o\n\t$(CC) -o $@ $^ $(LDLIBS)\n"})
    assert memshift.apply(root, memshift.Options(arrays="Wave.data", vendor="runtime")).files
    assert not (root / "runtime/memshift.c").exists()
    write(root, {"later.c": LATER % "p->user = make(2); free(p->user);"})
    assert memshift.check(root, fix=True).fixed == 1
    run(["make"], root)
    assert re.search(r"\blive_blocks=0 ", run(["./program"], root).stderr)


def test_what_the_first_release_wrote_is_guarded(tmp_path):
    migrated = Path(__file__).parent.parent / "end_to_end/written_by_0_1/migrated"
    root = shutil.copytree(migrated, tmp_path / "project")
    write(root, {"memshift.toml": ""})
    assert not memshift.check(root).violations
    clear = "void clear(Wave *w, int n) { memset(w, 0, sizeof *w + (n - 1) * sizeof(double)); }"
    write(root, {"new.c": f'#include <string.h>\n#include "shapes.h"\n{clear}\n'})
    assert memshift.check(root, fix=True).fixed == 1
    assert "(&Wave_layout, w, 0, WAVE_OLD_SIZE + (n - 1) *" in (root / "new.c").read_text()


@pytest.mark.parametrize(
    "name",
    ["sentinel_in_a_ring", "loaded_as_a_header_and_the_rest", "collector_counts_a_small_object"],
)
def test_what_a_conversion_wrote_or_left_is_no_relapse(tmp_path, name):
    fixtures = Path(__file__).parents[2] / "fixtures"
    text = (fixtures / f"arrays/{name}.c").read_text()
    write(tmp_path, {"main.c": text, "probe.h": (fixtures / "probe.h").read_text()})
    assert command(tmp_path, "apply", "--all-arrays").status == 0
    assert "memshift: was" in (tmp_path / "main.c").read_text()
    assert command(tmp_path, "check", "--all-arrays").status == 0


COUNTED = """\
#include <stdio.h>
#include <stdlib.h>
struct text { int n; char s[]; };
struct row { long n; double v[1]; };
static size_t live;
static void *take(size_t size) { live += size; return malloc(size); }
static void give(void *block, size_t size) { live -= size; free(block); }
int main(void) {
    struct text *t = take(sizeof *t + 3);
    struct row *r = take(sizeof *r + sizeof(double));
    /* later */
    give(t, sizeof *t + 3), give(r, sizeof *r + sizeof(double));
    printf("%zu\\n", live);
}
"""


def test_a_fix_calls_the_twins_that_structs_share_and_keeps_the_count(tmp_path):
    later = """struct row *q = take(sizeof *q + 4 * sizeof(double));
    printf("%g %zu\\n", q->v[4] = 2, live);
    give(q, sizeof *q + 4 * sizeof(double));"""
    write(tmp_path, {"a.c": COUNTED})
    assert memshift.apply(tmp_path, memshift.Options(all_arrays=True)).files
    assert not memshift.check(tmp_path).violations
    edit(tmp_path / "a.c", "/* later */", later)
    assert memshift.check(tmp_path, fix=True).fixed == 2
    assert "give_object(&row_layout, q, " in (tmp_path / "a.c").read_text()
    assert output(tmp_path) == f"2 {7 + 24 + 48}\n0\n"


def test_an_old_size_is_rounded_for_a_wider_member(tmp_path):
    source = """\
#include <stdio.h>
#include <stdlib.h>
struct text { int n; char s[]; };
int main(void) {
    struct text *t = malloc(sizeof *t + 3);
    printf("%zu\\n", sizeof *t);
    free(t);
}
"""
    write(tmp_path, {"a.c": source})
    assert memshift.apply(tmp_path, memshift.Options(arrays="text.s")).files
    assert not memshift.check(tmp_path).violations
    edit(tmp_path / "a.c", "int n;", "double weight; int n;")
    assert memshift.check(tmp_path, fix=True).fixed == 1
    assert output(tmp_path) == "16\n"


def test_a_member_that_memcmp_would_take_for_padding_is_reported(tmp_path):
    source = """\
#include <stdlib.h>
#include <string.h>
struct tile { _Alignas(16) long row; long column; long cells[]; };
int main(void) {
    struct tile key = {0}, *t = calloc(1, sizeof *t + 4);
    int order = memcmp(&key, t, sizeof key);
    free(t);
    return order;
}
"""
    write(tmp_path, {"a.c": source})
    assert memshift.apply(tmp_path, memshift.Options(arrays="tile.cells")).files
    assert not memshift.check(tmp_path).violations
    edit(tmp_path / "a.c", "was cells[] */", "was cells[] */ int owner;")
    [violation] = memshift.check(tmp_path).violations
    assert "`owner` for padding" in violation.finding.message
