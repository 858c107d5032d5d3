"""A later reading is not given the bodies that an earlier one has, and that changes no result."""

import pytest

from app.sample import write
from harness import memshift
from memshift.frontend import blanks, workers
from memshift.frontend.unit import _read_unsettled

PROGRAM = """\
#include <stdlib.h>
#include <string.h>
struct wave { long count; double data[]; };
%s
static struct wave *make(long count)
{
    struct wave *w = malloc(sizeof *w + count * sizeof(double));
    w->count = count;
    return w;
}
static void copy(view to, view from) { memcpy(to, from, 2 * sizeof *to); }
int main(void)
{
    struct wave *w = make(2), *other = make(2);
#ifdef WIDE
    w->data[1] = 1;
#endif
    w->data[0] = 0;
    %s;
    free(other);
    free(w);
    return 0;
}
"""
CASES = {
    "a branch in one body": ("typedef double *view;", "copy(other->data, w->data)"),
    "another type for a name": (
        "#ifdef WIDE\ntypedef struct wave *view;\n#define AT(w) (w)\n"
        "#else\ntypedef double *view;\n#define AT(w) (w)->data\n#endif",
        "copy(AT(other), AT(w))",
    ),
    "another type for a variable": (
        "typedef double *view;\n#ifdef WIDE\nstatic struct wave *spare;\n"
        "#else\nstatic double *spare;\n#endif\n"
        "static void wipe(void *with) { spare = with; memset(spare, 0, 2 * sizeof *spare); }",
        "\n#ifdef WIDE\nwipe(w);\n#endif\n",
    ),
    "a missing header": (
        "#ifdef WIDE\n#include <wide_platform.h>\n#endif\ntypedef double *view;",
        "copy(other->data, w->data)",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_result_is_that_of_whole_readings(tmp_path, monkeypatch, case):
    root = write(tmp_path / "project", {"main.c": PROGRAM % CASES[case]})
    rules = ("--array", "wave.data=samples", "--no-cache", "--format", "json")
    whole, log, read_unit = memshift(root, "diff", *rules), tmp_path / "log", workers.read_unit

    def logged(request, tree):
        if request.settled and _read_unsettled(request, tree):
            log.touch()
        return read_unit(request, tree)

    monkeypatch.setattr(blanks, "_LEAST_BYTES", 0)
    monkeypatch.setattr(workers, "read_unit", logged)
    assert memshift(root, "diff", *rules) == whole
    assert log.exists() == ("another type" not in case)
