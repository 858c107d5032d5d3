"""`--field`, `--reaching` and `--malloc-type`, with `check` and `init`."""

import tomllib

import pytest

import memshift

USM = ("--memory", "usm")
LIBRARY = {
    "memshift.toml": 'public_headers = ["buf.h"]\n',
    "buf.h": """\
#include <stddef.h>
struct buf { float *v; char *name; };
void *dup_bytes(const void *p, size_t n);
void buf_init(struct buf *b);
void buf_copy(struct buf *to, const struct buf *from);
void buf_drop(struct buf *b);
void any_free(void *p);
""",
    "dup.c": """\
#include <stdlib.h>
#include <string.h>
#include "buf.h"
void *dup_bytes(const void *p, size_t n) { void *q = malloc(n); memcpy(q, p, n); return q; }
void any_free(void *p) { free(p); }
""",
    "buf.c": """\
#include <stdlib.h>
#include "buf.h"
void buf_init(struct buf *b) { b->v = calloc(99, sizeof(float)); b->name = dup_bytes("a", 2); }

/* Copies. */
void buf_copy(struct buf *to, const struct buf *from)
{
    to->v = (float *)dup_bytes(from->v, 99 * sizeof(float));
    to->name = dup_bytes("b", 2);
}
void buf_drop(struct buf *b) { free(b->v); free(b->name); }
""",
}
CALLER = """\
#include <stdio.h>
#include "buf.h"
#include "memshift.h"
int main(void)
{
    struct buf a, b;
    buf_init(&a), buf_copy(&b, &a);
    printf("%d%d", memshift_usm_contains(a.v), memshift_usm_contains(b.v));
    printf("%d", memshift_usm_contains(b.name));
    buf_drop(&a), buf_drop(&b);
}
"""


def changed(name, old, new):
    assert old in LIBRARY[name]
    return LIBRARY | {name: LIBRARY[name].replace(old, new)}


def seen_by_a_caller(library):
    library.write("caller.c", CALLER)
    return library.output("caller.c", "buf.c", "dup.c")


def codes(report):
    return {blocker["code"] for blocker in report["blockers"]}


@pytest.mark.parametrize("rule", [("--field", "buf.v"), ("--malloc-type", "float")])
def test_a_copy_through_a_public_wrapper_moves_too(project, rule):
    library = project(LIBRARY)
    applied = library.run("apply", *rule, *USM)
    assert (applied.status, applied.fields["buf.v"]["shareable"]) == (0, "all")
    assert applied.changes == ["field buf.v"]
    assert library.read("buf.h") == LIBRARY["buf.h"]
    assert "/* Copies. */\nvoid buf_copy" in library.read("buf.c")
    assert library.run("check", *rule, *USM).violations == []
    assert seen_by_a_caller(library) == "110"


def test_a_type_takes_along_what_does_not_show_it(project):
    library = project(changed("buf.c", "    to->v = (float *)", "    *(void **)&to->v = "))
    library.write("buf.c", library.read("buf.c").replace("99 * sizeof(float))", "396)"))
    assert library.run("apply", "--malloc-type", "float", *USM).status == 0
    assert seen_by_a_caller(library) == "110"


@pytest.mark.parametrize(("rule", "status"), [("--field=buf.v", 3), ("--malloc-type=float", 0)])
def test_one_blocked_path_holds_the_others_back(project, rule, status):
    library = project(changed("dup.c", "{ void *q", "{ static int calls; calls++; void *q"))
    applied = library.run("apply", rule, *USM)
    assert (applied.status, applied.files) == (status, [])
    assert codes(applied.fields["buf.v"]) == {"shared-wrapper"}
    assert {"half-moved"} in map(codes, applied.allocations)


def test_a_hook_that_no_build_uses_leaves_the_wrapper_its_twin(project):
    hooked = LIBRARY["dup.c"].replace("void *dup", "#ifndef OWN_DUP\nvoid *dup") + "#endif\n"
    library = project(LIBRARY | {"dup.c": hooked})
    assert codes(library.run("diff", "--field=buf.v", *USM).fields["buf.v"]) >= {"shared-wrapper"}
    library.write("memshift.toml", LIBRARY["memshift.toml"] + 'never_defined = ["OWN_DUP"]\n')
    assert library.run("apply", "--field=buf.v", *USM).status == 0
    assert seen_by_a_caller(library) == "110"


def test_what_a_caller_supplies_blocks(project):
    wrap = "void buf_wrap(struct buf *b, float *v) { b->v = v; }\nvoid buf_drop"
    applied = project(changed("buf.c", "void buf_drop", wrap)).run("apply", "--field=buf.v", *USM)
    assert (applied.status, codes(applied.fields["buf.v"])) == (3, {"outside-memory"})


def test_an_aligned_field_goes_on_to_usm(project):
    library = project(LIBRARY)
    field = library.run("apply", "--field", "buf.v").fields["buf.v"]
    assert (field["aligned"], field["shareable"]) == ("all", "none")
    assert library.run("apply", "--field", "buf.v", *USM).fields["buf.v"]["shareable"] == "all"
    assert seen_by_a_caller(library) == "110"


def test_scan_judges_the_code_as_it_is_and_diff_as_it_would_be(project):
    library = project(LIBRARY)
    options = memshift.Options(fields="buf.v", memory="usm", jobs=1)
    (today,), (then,) = (
        run(library.folder, options).fields for run in (memshift.scan, memshift.diff)
    )
    assert (today.status, today.shareable, then.shareable) == ("convertible", "none", "all")
    assert [(each.kind, each.name, each.line) for each in today.origins] == [
        ("libc", "calloc", 3),
        ("libc", "dup_bytes", 8),
    ]
    assert today.public


def test_check_keeps_a_field_whole(project):
    config = LIBRARY["memshift.toml"] + 'fields = ["buf.v"]\nmemory = "usm"\n'
    library = project(LIBRARY | {"memshift.toml": config})
    assert [each["line"] for each in library.run("check").violations] == [3, 8]
    assert library.run("apply").status == 0
    head = '#include <stdlib.h>\n#include "buf.h"\n'
    library.write("new.c", head + "void buf_new(struct buf *b) { b->v = malloc(8); }\n")
    checked = library.run("check", "new.c")
    assert (checked.status, [each["code"] for each in checked.violations]) == (
        1,
        ["libc-allocation"],
    )
    assert library.run("check", "--fix", "new.c").status == 0
    assert "memshift_usm_malloc" in library.read("new.c")
    library.write("new.c", head + "void buf_new(struct buf *b) { static float z[9]; b->v = z; }\n")
    checked = library.run("check", "new.c")
    assert (checked.status, [each["code"] for each in checked.violations]) == (
        3,
        ["variable-memory"],
    )


def test_init_proposes_the_fields(project):
    library = project({name: text for name, text in LIBRARY.items() if name != "memshift.toml"})
    assert "proposes 1 field" in library.text("init").text
    config = library.read("memshift.toml")
    assert tomllib.loads(config)["fields"] == []
    assert tomllib.loads(config.replace('# "buf.v"', '"buf.v"'))["fields"] == ["buf.v"]


def test_bad_requests_are_explained(project):
    library = project(LIBRARY)
    for request, message in [
        ("--field=buf->v", "does not name a field"),
        ("--field=buff.v", "Did you mean `buf`"),
        ("--field=buf.w", "has no field `w`"),
        ("--field=v", "no global `v`"),
        ("--reaching=cblas_*", "matches no name"),
    ]:
        outcome = library.text("diff", request)
        assert (outcome.status, message in outcome.text) == (2, True), outcome.text


CARVED = """\
#include <stdlib.h>
struct pair { float *front, *back; };
float *samples;
int main(int n, char **arguments)
{
    struct pair p;
    p.front = calloc(2 * n, sizeof(float));
    p.back = p.front + n;
    samples = calloc(n, sizeof(float));
    free(p.front), free(samples);
    return !arguments;
}
"""


@pytest.mark.parametrize(
    ("placement", "blockers"),
    [((), {"carved-memory"}), ((*USM, "--align=4096"), {"carved-memory"}), (USM, set())],
)
def test_a_carved_region_can_be_shared_but_not_aligned(project, placement, blockers):
    fields = (
        project({"a.c": CARVED})
        .run("diff", "--field=pair.back", "--field=samples", *placement)
        .fields
    )
    assert (codes(fields["pair.back"]), fields["pair.back"]["aligned"]) == (blockers, "none")
    assert (fields["samples"]["kind"], fields["samples"]["aligned"]) == ("global", "all")


DEVICE = """\
#include <stdio.h>
#include <stdlib.h>
#include "memshift.h"
int cudaMalloc(void **, size_t);
int cudaMemcpy(void *, const void *, size_t, int);
int cudaLaunchKernel(const void *, int, int, void **);
struct grid { int n; double *cells; char *title; };
static void see(const void *p) { printf("%d", memshift_usm_contains(p)); }
static void run_kernel(struct grid g) { see(g.cells), see(g.title); }
static void upload(float *to, const float *from) { cudaMemcpy(to, from + 1, 8, 1); }
int main(void)
{
    float *a = calloc(9, 4), *b = calloc(9, 4), *c = calloc(9, 4), *other = calloc(9, 4);
    float *device, sum = 0;
    struct grid g = {1, malloc(8), malloc(8)};
    void *arguments[] = {&c, &sum};
    cudaMalloc((void **)&device, 8);
    upload(device, a), upload(device, b);
    cudaMemcpy(&sum, device, 4, 2);
    cudaLaunchKernel(0, 1, 1, arguments);
    run_kernel(g);
    see(a), see(b), see(c), see(other);
    free(a), free(b), free(c), free(other), free(g.cells), free(g.title);
}
"""


def test_all_that_reaches_a_call_moves(project):
    host = project({"a.c": DEVICE})
    applied = host.run("apply", "--reaching=cuda*", "--reaching=run_kernel", *USM)
    assert {name: each["shareable"] for name, each in applied.fields.items()} == {
        "argument 2 of cudaMemcpy": "all",
        "argument 4 of cudaLaunchKernel": "all",
        "grid.cells": "all",
    }
    host.write(
        "stubs.c",
        "".join(f"int cuda{n}() {{ return 0; }}\n" for n in ("Malloc", "Memcpy", "LaunchKernel")),
    )
    assert host.output("a.c", "stubs.c") == "101110"


def test_a_stack_array_that_reaches_a_call_blocks_it(project):
    source = DEVICE.replace("upload(device, b);", "upload(device, (float[4]){0});")
    applied = project({"a.c": source}).run("apply", "--reaching=cudaMemcpy", *USM)
    assert (applied.status, applied.files) == (3, [])


def test_what_a_kernel_is_launched_with_moves(project):
    source = """\
#include <stdlib.h>
__global__ void scale(float *v) { v[threadIdx.x] *= 2; }
int main()
{
    float *v = (float *)malloc(64), *other = (float *)malloc(64);
    scale<<<1, 16>>>(v);
    free(v), free(other);
}
"""
    patch = project({"a.cu": source}).run("diff", "--reaching=scale", *USM).patch
    assert "*v = (float *)memshift_usm_malloc(64), *other = (float *)malloc(64)" in patch


def test_the_rows_of_a_carved_table_are_not_called_aligned(project):
    source = """\
#include <stdlib.h>
struct matrix { double **row, *cell; };
int main(int n, char **arguments)
{
    struct matrix *m = malloc(sizeof *m + n * sizeof(double *) + n * n * sizeof(double));
    m->row = (double **)(m + 1);
    m->cell = (double *)(m->row + n);
    for (int i = 0; i < n; i++) m->row[i] = m->cell + i * n;
    free(m);
    return !arguments;
}
"""
    matrices = project({"a.c": source})
    for report in (matrices.run("apply", "--all-arrays", *USM), matrices.run("scan")):
        verdicts = {name: (f["shareable"], f["aligned"]) for name, f in report.fields.items()}
        assert verdicts == {"matrix.row": ("all", "some"), "matrix.cell": ("all", "all")}


def test_a_call_that_was_not_read_blocks(project):
    files = {"a.c": DEVICE, "b.y": "%%\nall: { cudaMemcpy($1, $2, 8, 1); };\n"}
    fields = project(files).run("diff", "--reaching=cudaMemcpy", *USM).fields
    assert codes(fields["a call of cudaMemcpy"]) == {"unread-code"}


def test_mapped_weights_are_named_with_what_to_do(project):
    source = """\
#include <sys/mman.h>
typedef struct { float *first, *second; } Weights;
static void map(int fd, float **data) { *data = mmap(0, 4096, PROT_READ, MAP_PRIVATE, fd, 0); }
int main(int fd, char **arguments)
{
    Weights w;
    float *data;
    map(fd, &data);
    w.first = data + 7, w.second = w.first + 99;
    return w.second[0] > 0 && arguments;
}
"""
    text = project({"a.c": source}).text("scan").text
    assert (
        "on no path: Weights.second\n    from a mapped file (`mmap`) plus an offset at a.c:3"
        in text
    )
    assert "remedy: Replace the mapping" in text


WAVE = """\
#include <stdlib.h>
struct wave { int n; double data[1]; };
struct window { double *at; };
int main(int n, char **arguments)
{
    struct wave *w = malloc(sizeof *w + n * sizeof(double));
    struct window view = {w->data};
    view.at[0] = 1;
    free(w);
    return !arguments;
}
"""


def test_a_trailing_array_is_judged_before_and_after_and_drawn(project):
    waves = project({"a.c": WAVE})
    before = waves.run("scan").fields["wave.data"]
    assert (before["kind"], before["aligned"]) == ("trailing-array", "none")
    applied = waves.run("apply", "--array=wave.data", "--field=window.at", *USM, "--html=r.html")
    for report in (applied, waves.run("scan")):
        verdicts = {(each["shareable"], each["aligned"]) for each in report.fields.values()}
        assert (len(report.fields), verdicts) == (2, {("all", "all")})
    page = waves.read("r.html")
    assert "double, at 8" in page and "double, aligned to 128" in page


def test_a_blocked_array_has_its_verdict_too(project):
    source = WAVE.replace("    free(w);", "    view.at = w[1].data;\n    free(w);")
    applied = project({"a.c": source}).run("apply", "--array=wave.data")
    assert (applied.status, applied.fields["wave.data"]["aligned"]) == (3, "none")


def test_a_field_that_callers_set_too_holds_nothing_back(project):
    wrap = "void buf_wrap(struct buf *b, float *v) { b->v = v; }\nvoid buf_drop"
    counting = LIBRARY["dup.c"].replace("{ void *q", "{ static int calls; calls++; void *q")
    library = project(changed("buf.c", "void buf_drop", wrap) | {"dup.c": counting})
    applied = library.run("apply", "--malloc-type=float", *USM)
    assert (applied.status, applied.fields["buf.v"]["shareable"]) == (0, "some")
    assert seen_by_a_caller(library) == "100"
