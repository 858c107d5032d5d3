"""A branch whose header is missing is followed by its tokens."""

import pytest

from harness import memshift

PROGRAM = """\
#include <stdio.h>
#include <stdlib.h>
struct job {{ char *name; char *words[2]; }};
#ifdef HAVE_POOL
#include <missing_pool.h>
{helpers}
static void done(struct job *j) {{ pool_id id = 0; {statements} }}
#else
static void done(struct job *j) {{ free(j->name); }}
#endif
int main(void) {{ struct job j; j.words[0] = j.name = malloc(8); done(&j); }}
"""
SUBMIT = "static void submit(pool_id id, char *s) { pool_item i = { id, s }; pool_add(&i); }"
FETCH = "static void fetch(pool_id id, struct job *j, char **out) { *out = j->name; }"
STEAL = "static char *steal(struct job *j) { char *s = j->name; j->name = NULL; return s; }"
RELAY = "static char *relay(struct job *j) { return steal(j); }"
GETTER = "static char *name_of(pool_id id, struct job *j) { return id ? NULL : j->name; }"


def codes(scan, helpers, statements):
    program = PROGRAM.format(helpers=helpers, statements=statements)
    return scan({"main.c": program}, "--memory", "usm")["main"]


@pytest.mark.parametrize(
    ("helpers", "statements"),
    [
        ("", "pool_take(POOL_NOW, j->name);"),
        ("", "pool_take(POOL_NOW, j->words[id]);"),
        ("", "pool_swap(POOL_NOW, &j->name);"),
        ("", "pool_item *slot = pool_slot(); slot->text = j->name;"),
        ("", "pool_add(&(pool_item){ .text = j->name, .id = id });"),
        ("#define give pool_take", "give(id, j->name);"),
        ("", "void (*take)(pool_id, void *) = pool_take; (*take)(id, j->name);"),
        ("static pool_item pending;", "pending.text = j->name;"),
        (FETCH, "char *s; fetch(POOL_NOW, j, &s); pool_take(POOL_NOW, s);"),
        (STEAL, "pool_item i; i.text = steal(j); pool_add(&i);"),
        (f"{STEAL}\n{RELAY}", "pool_item i; i.text = relay(j); pool_add(&i);"),
        (SUBMIT, "submit(id, j->name);"),
        (GETTER, "pool_take(POOL_NOW, name_of(0, j));"),
    ],
)
def test_a_block_that_the_library_gets_stays(scan, helpers, statements):
    assert "unread-code" in codes(scan, helpers, statements)


@pytest.mark.parametrize(
    "statements",
    [
        'printf("%d %s", POOL_NOW, j->name); free(j->name);',
        "pool_count(POOL_NOW, j->name[0], j->name != NULL); free(j->name);",
        "cblas_scopy(POOL_NOW, j->name); free(j->name);",
    ],
)
def test_a_block_that_is_only_looked_at_moves(scan, statements):
    assert codes(scan, "", statements) == set()


def test_another_name_for_a_described_function_does_not_return_the_block(scan):
    text = """#include <stdlib.h>
#define plan_of fftwf_plan_r2r_1d
float *samples;
int main(void) {
    samples = malloc(64);
#ifdef WITH_FFTW
    struct absent *fft = 0;
    fft->plan = plan_of(16, samples, samples, KIND, 0);
#endif
    free(samples);
}
"""
    assert scan({"main.c": text}, "--memory", "usm")["main"] == set()


def test_a_copy_that_is_never_built_is_closed(tmp_path):
    (tmp_path / "memshift.toml").write_text('never_defined = ["SEND"]')
    (tmp_path / "main.c").write_text(
        "#include <stdlib.h>\nvoid adopt(char *);\nstatic struct job { char *text; } made, sent;\n"
        "int main(void) { made.text = malloc(9);\n#ifdef SEND\nsent = made;\n#endif\n"
        "adopt(sent.text); }\n"
    )
    assert "+#error" in memshift(tmp_path, "diff", "-j1", "--malloc", "--memory", "usm").text
