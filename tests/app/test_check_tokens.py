"""The hook parses nothing where tokens show that there is nothing to find."""

import pytest

import memshift
from app.sample import write
from memshift.app import api

HEADER = """\
#include <stdlib.h>
#define GRAB(n) malloc(n)
#define TWICE(n) GRAB(2 * (n))
void *get(size_t size);
int put_in(void **place, size_t size);
int run(void);
#define OBTAIN get
#define WITH(function) function(4)
double total(void);
char *old_style(), *parenthesized(size_t size);
"""
LIBRARY = """\
#include "heap.h"
static void *inner(size_t size)
{
    if (size) { return malloc(size); }
    return NULL;
}
void *get(size_t size) { return inner(size); }
int put_in(void **place, size_t size) { *place = malloc(size); return *place != NULL; }
char *old_style(size, unused) size_t size; char *unused; { return malloc(size); }
char *(parenthesized)(size_t size) /* never (for now) a macro; */
{
    return malloc(size);
}
double total(void) { double *all = calloc(2, 8), sum = all[1]; free(all); return sum; }
int run(void)
{
    void *a = get(4), *b;
    put_in(&b, 4);
    free(a);
    free(b);
    return 0;
}
"""
MAIN = '#include "heap.h"\nint main(void) { static void *p; %s; return !p; }\n'
OPTIONS = memshift.Options(malloc=True, memory="usm", jobs=1)


@pytest.mark.parametrize(
    ("statement", "is_parsed"),
    [
        ("run(); /* no malloc */", False),
        ("if (total()) { run(); }", False),
        ("p = malloc(4)", True),
        ("p = OBTAIN(4)", True),
        ("p = WITH(get)", True),
        ("p = old_style((size_t)4, (char *)0)", True),
        ("p = parenthesized(4)", True),
        ("p = TWICE(4)", True),
        ("p = get(4)", True),
        ("put_in(&p, 4)", True),
    ],
)
def test_tokens_give_the_verdict_of_the_analysis(tmp_path, monkeypatch, statement, is_parsed):
    root = write(tmp_path, {"heap.h": HEADER, "heap.c": LIBRARY, "main.c": MAIN % statement})
    monkeypatch.chdir(root)
    plans, plan = [], api._plan
    monkeypatch.setattr(api, "_plan", lambda *a, **k: plans.append(1) or plan(*a, **k))
    quick = memshift.check("main.c", OPTIONS)
    assert bool(plans) == is_parsed
    if not is_parsed:
        monkeypatch.setattr(api, "is_settled_by_tokens", lambda _: False)
        assert quick == memshift.check("main.c", OPTIONS)
    # Such wrappers can have no twin, so their own `malloc` is the violation.
    has_twin = not statement.startswith(("p = old_style", "p = parenthesized"))
    assert bool(quick.violations) == (is_parsed and has_twin)
