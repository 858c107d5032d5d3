"""Which uses of a carved tail's regions survive gaps between them."""

import cProfile

import pytest

import memshift
from harness import SANITIZED, run, runtime_flags
from memshift.transforms.shifted.carving import budget

PROGRAM = """\
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
typedef struct @ { int n; double *a, *b, *c; } @;
static void @_carve(@ *m, int n) {
    m->n = n;
    m->a = (double *)(m + 1);
    m->b = m->a + n;
    m->c = m->b + n;
}
static @ *@_new(int n) {
    @ *m = calloc(1, sizeof *m + 3 * n * sizeof(double));
    @_carve(m, n);
    for (int i = 0; i < n; i++) m->a[i] = i, m->b[i] = 10 + i, m->c[i] = 20 + i;
    return m;
}
HELPER
static void @_run(void) {
    @ *m = @_new(3);
    USE
    printf("@ %g %g %g\\n", m->a[2], m->b[1], m->c[0]);
    fprintf(stderr, "@ %d %d\\n", (int)((uintptr_t)m->a % 128), (int)((uintptr_t)m->c % 128));
    free(m);
}
"""
SUM = (
    "static double @_sum(const double *v, int k) { double s = 0; while (k--) s += *v++; return s; }"
)
SAFE = {
    "count_by_its_address": (
        "static void @_add(int *n, double *v) { for (int i = 0; i < *n; i++) v[i]++; }",
        "int n = m->n; @_add(&n, m->a);",
    ),
    "recursive_getter": (
        "static double *@_last(@ *m, int k) { if (k) @_last(m, k - 1); return m->c; }",
        "*@_last(m, 2) = 7;",
    ),
    "as_long_as_a_string": (
        "",
        'const char *s = "ab"; for (int i = 0; s[i]; i++) m->a[i] = s[i];',
    ),
    "wrapped": ("", 'int k = atoi("4") % (2 * m->n); if (k >= m->n) k -= m->n; m->a[k] = 7;'),
    "swapped": (
        "",
        "double *p = m->a, *q = m->b;"
        " for (int k = 0; k < 3; k++) { double *t = p; q[0] = p[m->n - 1]; p = q; q = t; }",
    ),
    "window": ("", 'for (int at = atoi("1"), i = 0; i < 2 && at + i < m->n; i++) m->a[at + i]++;'),
    "tested_by_a_helper": (
        "static int @_has(@ *m, int i) { return i >= 0 && i < m->n; }",
        'int k = atoi("1"); if (@_has(m, k)) m->b[k] = 7;',
    ),
    "clamped_bin": (
        "",
        'int k = (int)atof("9.5"); if (k < 0) k = 0; if (k >= m->n) k = m->n - 1; m->b[k] = 7;',
    ),
    "bisected": (
        "",
        "int low = 0, high = m->n; while (high - low > 1)"
        " { int mid = (low + high) / 2; if (m->b[mid] > 10) high = mid; else low = mid; }"
        " m->a[low] = 7;",
    ),
    "compacted": ("", "for (int i = 0, k = 0; i < m->n; i++) if (m->a[i]) m->b[k++] = m->a[i];"),
    "count_in_a_field": (
        "static struct { int used; } @_stack;"
        "static void @_push(@ *m) { if (@_stack.used != m->n) m->b[@_stack.used++] = 7; }",
        "@_push(m), @_push(m);",
    ),
    "kept_cursor": (
        "static double *@_next;"
        "static void @_put(@ *m) { if (@_next < m->b + m->n) *@_next++ = 7; }",
        "@_next = m->b; @_put(m), @_put(m);",
    ),
    "interleaved": (
        "static void @_mix(@ *m, double *out) {"
        " for (int i = 0; i < 2 * m->n; i++) out[i] = i % 2 ? m->c[i / 2] : m->a[i / 2]; }",
        "double out[6]; @_mix(m, out);",
    ),
    "walk_with_count": ("", "double *p = m->a; for (int i = 0; i < m->n; i++) *p++ += 1;"),
    "view_of_one": (
        "struct @_view { double *at; int count; };",
        "struct @_view v = {m->b, m->n}; v.at[v.count - 1] = 7;",
    ),
    "helper_on_one": (SUM, 'printf("%g\\n", @_sum(m->a, m->n) + @_sum(m->b, 3));'),
    "copy_between": ("", "memcpy(m->a, m->b, m->n * sizeof(double));"),
    "clear_all": ("", "memset(m->a, 0, 3 * m->n * sizeof(double));"),
    "walk_one": ("", "for (double *p = m->b; p < m->b + m->n; p++) *p += 1;"),
    "guarded_halves": (
        "",
        "for (int i = 0; i < 2 * m->n; i++) { if (i < m->n) m->a[i]++; else m->b[i - m->n]++; }",
    ),
    "downwards": ("", "for (int i = m->n - 1; i > 0; i--) m->b[i] = m->b[i - 1];"),
    "set_anew": ("static void @_reset(@ *m) { m->b = m->a + m->n; }", "@_reset(m);"),
    "trusted": ("", 'memset(m->a, 0, (size_t)atoi("8")); // memshift: trust\n'),
}
CROSSING = {
    "rounded_offset": ("", 'm->a[2] = m->c[(int)atof("-1")];'),
    "scaled_step": (
        "static int @_step; static void @_aim(@ *m, int way) { @_step = way * m->n; }",
        "@_aim(m, -1); m->a[2] = m->c[@_step];",
    ),
    "text_into_a_counted_region": (
        "",
        '@ *t = @_new(atoi("1")); strcpy((char *)t->a, "0123456789abcde");'
        " m->a[2] = t->b[0] == 10; free(t);",
    ),
    "rewound": ("static int @_at; static void @_back(void) { @_at--; }", "@_back(); m->c[@_at]++;"),
    "left_neighbours": (
        "",
        "int *left = malloc(sizeof *left); *left = m->n - 4; fflush(0); m->c[*left]++; free(left);",
    ),
    "count_changed_by_a_pointer": (
        "static void @_twice(int *n) { *n *= 2; }",
        "@_twice(&m->n); for (int i = 0; i < m->n; i++) m->a[i]++;",
    ),
    "through_a_base_struct": (
        "struct @_base { int n; double *data; };",
        "((struct @_base *)m)->data[4] = 7;",
    ),
    "in_a_librarys_struct": (
        "#include <sys/uio.h>",
        "struct iovec all = {m->a, 6 * sizeof(double)}; fflush(stdout); (void)!writev(1, &all, 1);",
    ),
    "copied_into_a_larger": (
        "static void @_grow(@ *m) { @ *big = @_new(2 * m->n);"
        " memcpy(big->a, m->a, 3 * m->n * sizeof(double)); m->c[0] = big->a[4]; free(big); }",
        "@_grow(m);",
    ),
    "with_a_larger_count": (
        "static void @_flat(@ *to, @ *m) { for (int i = 0; i < to->n; i++) to->a[i] = m->a[i]; }",
        "@ *big = @_new(6); @_flat(big, m); m->c[0] = big->a[4]; free(big);",
    ),
    "copy_with_another_count": (
        "static void @_all(@ *m) { for (int i = 0; i < m->n; i++) m->a[i]++; }",
        "@ flat = *m; flat.n = 2 * m->n; @_all(&flat);",
    ),
    "negative_lag": (
        "static int @_lag; static void @_set(int lag) { @_lag = lag; }",
        "@_set(-2); m->a[2] = m->c[@_lag];",
    ),
    "index_from_input": ("", 'int k = atoi("8"); if (k >= m->n) k -= m->n; m->a[k] = 7;'),
    "window_from_input": ("", 'for (int i = 0, n = atoi("5"); i < n; i++) m->a[i]++;'),
    "set_apart_from_its_length": (
        "static double *@_y; static int @_dim;"
        "static void @_step(void) { for (int i = 0; i < @_dim; i++) @_y[i]++; }",
        "@_y = m->a, @_dim = 6; @_step();",
    ),
    "changed_after_its_test": (
        "static int @_at; static void @_skip(@ *m) { @_at += m->n; }",
        "if (@_at < m->n) { @_skip(m); m->a[@_at + 1] = 7; }",
    ),
    "table_of_offsets": ("static const int @_near[] = {-1, 0};", "m->a[2] = m->c[@_near[0]];"),
    "recursive": (
        "static void @_fill(double *v, int k) { if (k) *v = 7, @_fill(v + 1, k - 1); }",
        "@_fill(m->a, 5);",
    ),
    "outlined_kernel": (
        "static void @_decay(double *p, int k, double r) { for (int i = 0; i < k; i++)"
        " p[i] = p[i] - r * (1 + r * p[i]) + r * r * (p[i] > 0 ? p[i] : -p[i]) / (2 + r * r); }",
        "@_decay(m->a, 2 * m->n, 0.5);",
    ),
    "printed_into": ("", 'sprintf((char *)m->a, "%40s", "");'),
    "added_if": ("", 'int k = atoi("1"); if (atoi("1")) k += m->n; m->a[k] = 7;'),
    "clamped": (
        "",
        'size_t at = atoi("8"), k = atoi("99"), all = 2 * m->n * sizeof(double);'
        " if (k > all - at) k = all - at; memset((char *)m->a + at, 0, k);",
    ),
    "row_above": (
        "static double @_up(@ *m, int x, int y) { return m->b[(y - 1) * m->n + x]; }",
        'm->c[0] = @_up(m, atoi("1"), atoi("0"));',
    ),
    "strided": (
        "static void @_fill(int k, double *v, int step) { for (; k--; v += step) *v = 7; }",
        '@_fill(2, m->a + atoi("1"), m->n);',
    ),
    "masked_ring": ("", 'm->a[atoi("4") & (2 * m->n - 1)] = 7;'),
    "kept_and_measured": (
        "static double *@_kept;",
        '@_kept = m->b; printf("%d\\n", (int)(@_kept - m->a));',
    ),
    "history": ("", 'for (int i = atoi("1"), k = 0; k < m->n; k++) m->c[0] += m->b[i - k];'),
    "partner": ("", 'for (int i = 0, n = atoi("3"); i < n; i++) m->a[i] += m->a[i + n];'),
    "plane_by_plane": (
        "",
        'double *p = m->a + 1; for (int c = 0, k = atoi("2"); c < k; c++, p += m->n) *p = 7;',
    ),
    "count_from_elsewhere": ("", 'for (int i = 0, n = atoi("3"); i < 2 * n; i++) m->a[i]++;'),
    "length_from_elsewhere": (SUM, 'printf("%g\\n", @_sum(m->a, 2 * atoi("3")));'),
    "from_a_search": ("", "char *at = memchr(m->a, 0, 8); at[m->n * sizeof(double)] = 1;"),
    "unterminated": ("", 'printf("%d\\n", (int)strlen((char *)m->a));'),
    "divided_length": (SUM, 'printf("%g\\n", @_sum(m->a, m->n * 4 / 2));'),
    "accessor_in_a_loop": (
        "static double @_at(@ *m, int i) { return m->a[i]; }"
        'static void @_all(@ *m) { for (int i = 0; i < 2 * m->n; i++) printf("%g", @_at(m, i)); }',
        "@_all(m);",
    ),
    "through_a_pointer": (
        "static void @_last(double *v) { v[5] = 7; }"
        "static void @_apply(void (*f)(double *), double *v) { f(v); }",
        "@_apply(@_last, m->a);",
    ),
    "past_a_string": ("", "char *s = (char *)m->a; s[strlen(s) + 1] = 1;"),
    "joined_strings": ("", "char *s = (char *)m->a; s[strlen(s)] = '=';"),
    "chosen_half": ("", 'm->a[atoi("1") ? m->n : 0] = 7;'),
    "in_chunks": (
        "",
        "char *p = (char *)m->a; for (size_t left = 2 * m->n * sizeof(double), k; left; left -= k)"
        " { k = left < 16 ? left : 16; *p = 0; p += k; }",
    ),
    "two_loops": (
        "",
        "double *p = m->a; for (int i = 0; i < m->n; i++) *p++ = 1;"
        " for (int i = 0; i < m->n; i++) *p++ = 2;",
    ),
    "running_index": (
        "",
        "for (int j = 0, k = 0; j < 2; j++) for (int i = 0; i < m->n; i++) m->a[k++] = 1;",
    ),
    "ring_over_two": (
        "static void @_put(@ *m, int at) { m->a[at % (2 * m->n)] = 7; }",
        '@_put(m, atoi("4"));',
    ),
    "counted_walk": ("", "double *p = m->a; for (int i = 0; i < 2 * m->n; i++) *p++ += 1;"),
    "counted_down": ("", "double *p = m->a; int left = 3 * m->n; while (left--) *p++ += 1;"),
    "view_of_two": (
        "struct @_view { double *at; int count; };",
        "struct @_view v = {m->a, 2 * m->n}; v.at[v.count - 1] = 7;",
    ),
    "helper_on_two": (SUM, 'printf("%g\\n", @_sum(m->a, 2 * m->n));'),
    "constant_count": (SUM, 'printf("%g\\n", @_sum(m->a, 6));'),
    "constant_loop": ("", "for (int i = 0; i < 9; i++) m->a[i] += 1;"),
    "constant_index": ("", "m->a[4] = 7;"),
    "constant_length": ("", "memset(m->b, 0, 32);"),
    "unknown_length": ("", 'memset(m->a, 0, (size_t)atoi("40"));'),
    "next_as_the_end": ("", "for (double *p = m->a; p < m->b; p++) *p += 1;"),
    "stencil": ("", "for (int i = 0; i < m->n; i++) m->c[i] = m->b[i - 1];"),
    "accessor": (
        "static double *@_at(@ *m, int i) { return m->a + i; }",
        "*@_at(m, m->n + 1) = 5;",
    ),
    "written_whole": ("", "fwrite(m->a, sizeof(double), 3 * m->n, stdout);"),
    "compared_whole": ("", 'printf("%d\\n", !memcmp(m->a, m->a, 3 * m->n * sizeof(double)));'),
    "on_the_stack": (
        "",
        "struct { @ m; double room[3]; } s; @_carve(&s.m, 1); s.m.c[0] = 1;",
    ),
    "nearly_two": ("", "for (int i = 0; i < 2 * m->n - 1; i++) m->a[i] += 1;"),
    "header_from_a_region": (
        "static @ *@_of(void *b, int n) { return (@ *)((char *)b - n * 8 - sizeof(@)); }"
        "static void *volatile @_kept;",
        '@_kept = m->b; printf("%d\\n", @_of(@_kept, 3)->n);',
    ),
    "offset_kept": ("", 'printf("%d\\n", (int)((char *)m->c - (char *)m));'),
    "integer_distance": ("", 'printf("%d\\n", (int)((uintptr_t)m->b - (uintptr_t)m->a));'),
}
CASES = SAFE | CROSSING


def output(root):
    cflags, libs = runtime_flags()
    run(["gcc", *SANITIZED, *cflags, "main.c", *libs, "-o", "../program"], root)
    return run([root.parent / "program"], root)


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    """One project holds every case, each with a struct of its own."""
    root = tmp_path_factory.mktemp("gaps") / "project"
    root.mkdir()
    parts = (
        PROGRAM.replace("HELPER", helper).replace("USE", use).replace("@", name)
        for name, (helper, use) in CASES.items()
    )
    calls = "".join(f"{name}_run();" for name in CASES)
    (root / "main.c").write_text("".join(parts) + f"int main(void) {{ {calls} return 0; }}\n")
    before = output(root)
    result = memshift.apply(root, memshift.Options(all_arrays=True, jobs=1))
    return before, output(root), {array.name: array for array in result.arrays}


def test_every_case_prints_what_it_did(converted):
    before, after, _ = converted
    assert after.stdout == before.stdout
    assert "live_blocks=0 " in after.stderr


@pytest.mark.parametrize("name", SAFE)
def test_all_regions_are_aligned(converted, name):
    _, after, arrays = converted
    assert [arrays[f"{name}.{field}"].blockers for field in "abc"] == [(), (), ()]
    assert f"\n{name} 0 0\n" in "\n" + after.stderr


@pytest.mark.parametrize("name", CROSSING)
def test_only_the_first_is_aligned(converted, name):
    _, after, arrays = converted
    assert arrays[f"{name}.a"].status == "converted"
    assert {blocker.code for blocker in arrays[f"{name}.c"].blockers} == {"shared-region"}
    assert f"\n{name} 0 48\n" in "\n" + after.stderr


def test_a_marker_on_a_field_vouches_for_the_indices_into_it(tmp_path):
    use = 'm->a[atoi("2")] = m->b[atoi("2")];'
    text = PROGRAM.replace("HELPER", "").replace("USE", use).replace("@", "grid")
    text += "int main(void) { grid_run(); }\n"

    def blockers(fields):
        (tmp_path / "main.c").write_text(text.replace("double *a, *b, *c;", fields))
        result = memshift.scan(tmp_path, memshift.Options(all_arrays=True, jobs=1))
        return [each.message for each in result.arrays[-1].blockers]

    assert blockers("\ndouble *a; // memshift: trust\ndouble *b, *c;") == [
        "this may reach back from `b`"
    ]
    assert blockers("\ndouble *a, *b; // memshift: trust\ndouble *c;") == []


@pytest.mark.parametrize("is_built", [True, False])
def test_an_allocation_that_was_not_read_gets_no_gaps(tmp_path, is_built):
    other = "#ifdef NUMA\n#include <missing.h>\nm = node_get(NODE_LOCAL, 4096);\n#endif\n"
    text = PROGRAM.replace("HELPER", "").replace("USE", "")
    text = text.replace("    @_carve(m, n);", other + "@_carve(m, n);").replace("@", "grid")
    (tmp_path / "main.c").write_text(text + "int main(void) { grid_run(); }\n")
    (tmp_path / "memshift.toml").write_text("" if is_built else 'never_defined = ["NUMA"]')
    last = memshift.apply(tmp_path, memshift.Options(all_arrays=True, jobs=1)).arrays[-1]
    assert last.status == ("blocked" if is_built else "converted")
    assert ("#ifdef NUMA\n#error" in (tmp_path / "main.c").read_text()) != is_built


def fanned_out(root, depth):
    """Each helper calls the next one twice, so that the calls to follow double with each."""
    helpers = f"static void @_h{depth}(double *v) {{ v[0]++; }}"
    for level in reversed(range(depth)):
        helpers += f"static void @_h{level}(double *v) {{ @_h{level + 1}(v), @_h{level + 1}(v); }}"
    text = PROGRAM.replace("HELPER", helpers).replace("USE", "@_h0(m->a);" * 16)
    (root / "main.c").write_text(text.replace("@", "grid") + "int main(void) { grid_run(); }\n")
    with cProfile.Profile() as profile:
        last = memshift.scan(root, memshift.Options(jobs=1, cache=False)).arrays[-1]
    return last.blockers, sum(entry.callcount for entry in profile.getstats())


def test_a_proof_that_grows_gives_up_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(budget, "IN_A_SURVEY", 8000)
    assert not fanned_out(tmp_path, 1)[0]
    (blocker,), calls = fanned_out(tmp_path, 9)
    assert (blocker.code, "--array" in blocker.remedy) == ("shared-region", True)
    assert fanned_out(tmp_path, 11)[1] < 1.5 * calls
