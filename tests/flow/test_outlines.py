"""A function that only does arithmetic is lowered when it matters, and that changes no result."""

import pytest

from app.sample import write
from harness import memshift
from memshift.flow.coverage.gathering import Gatherer
from memshift.frontend import outlines

KERNEL = """\
#include <math.h>
#include <stdlib.h>
%s
double smooth(double *x, int n, double seed)
{
    double total = seed;
    for (int i = 1; i < n; i++) total += sqrt(x[i]) * 0.5 + x[i] * x[i] - fabs(x[i] + seed);
    for (int i = 1; i < n; i++) total -= x[i] > 2 ? x[i] * seed : total / (x[i] + 1);
    %s
    return total;
}
"""
MAIN = """\
#include <stdlib.h>
struct wave { double scale; double data[]; };
double smooth(double *x, int n, double seed);
union box { double number; void *pointer; };
int main(int argc, char **argv)
{
    struct wave *w = malloc(sizeof *w + 4 * sizeof(double));
    double *other = malloc(4 * sizeof *other);
    union box box = {.pointer = argv};
    w->data[0] = w->scale = argc;
    %s;
    free(other);
    return box.number > 0;
}
"""
ON_OTHER = "smooth(other, 4, 0); free(w)"
CASES = {
    "given another buffer": ("", "total += x[-1];", ON_OTHER, False),
    "steps back from the array": ("", "total += x[-1];", "smooth(w->data, 4, 0); free(w)", True),
    "runs on from a member": ("", "", "smooth(&w->scale, 4, 0); free(w)", True),
    "hands on a boxed address": (
        "",
        "",
        "box.pointer = w; box.number = smooth(other, 0, box.number); free(box.pointer)",
        True,
    ),
}
NO_OUTLINE = {
    "a free": ("", "free(x);"),
    "a free in another build": ("", "\n#ifdef OWNS\nfree(x);\n#endif"),
    "a macro": ("#define DONE(p)", "DONE(x);"),
    "a global": ("double *last;", "last = x;"),
    "a static local": ("", "static double *last; last = x;"),
    "a call of the project's": ("double twice(double);", "total = twice(total);"),
    "a global behind a comma": ("double *last;", "n++, last = x;"),
    "a global that a local hides": ("double *last;", "{ double *last = x; } last = x;"),
    "a function of libm's name": ("double fmin(double, double);", "total = fmin(1, seed);"),
    "a local prototype": ("", "void keep(double *); keep(x);"),
    "a pointer's address": ("", "double **place = &x;"),
    "an error elsewhere": ("unknown_t other;", ""),
    "another view": ("", "total += ((char *)x)[0];"),
}


def run(tmp_path, monkeypatch, above, inside, use):
    """The result, whether there was an outline, and whether it was filled in."""
    root = write(tmp_path, {"main.c": MAIN % use, "smooth.c": KERNEL % (above, inside)})
    seen, fill_in = [], Gatherer.fill_in

    def watched(gatherer, reached):
        before = len(gatherer.ledger.outlines)
        fill_in(gatherer, reached)
        seen.append((before, before - len(gatherer.ledger.outlines)))

    monkeypatch.setattr(Gatherer, "fill_in", watched)
    rules = (
        "--array",
        "wave.data",
        "--malloc",
        "--memory",
        "usm",
        "--no-cache",
        "--format",
        "json",
    )
    result = memshift(root, "diff", *rules)
    return result, any(had for had, _ in seen), any(filled for _, filled in seen)


@pytest.mark.parametrize("case", CASES)
def test_an_outline_gives_what_the_body_does(tmp_path, monkeypatch, case):
    *program, is_needed = CASES[case]
    result, *outlined = run(tmp_path, monkeypatch, *program)
    assert outlined == [True, is_needed]
    monkeypatch.setattr(outlines, "_LEAST_BYTES", 10**9)
    assert run(tmp_path, monkeypatch, *program) == (result, False, False)


@pytest.mark.parametrize("case", NO_OUTLINE)
def test_anything_but_arithmetic_is_lowered_at_once(tmp_path, monkeypatch, case):
    assert not run(tmp_path, monkeypatch, *NO_OUTLINE[case], ON_OTHER)[1]
