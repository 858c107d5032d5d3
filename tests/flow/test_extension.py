"""Text that is read after a solve extends the graph, unless it changes what linking assumed."""

import pytest

from app.sample import write
from harness import memshift
from memshift.flow import analysis, linker, program

PROGRAM = """\
#include <stdlib.h>
struct wave { int n; double data[]; };
void library_keeps(void *);
static void *last;
static void drop(void *item) { %s }
static size_t room(int n) { void *seen = last; (void)seen; return n * sizeof(double); }
%s
int main(void)
{
    void (*finish)(void *) = drop;
    struct wave *w = malloc(sizeof *w + room(4));
    w->data[3] = 1;
    last = w;
    finish(w);
}
"""
IN_BRANCH = "\n#ifdef OTHER\n%s\n#endif\n"
CASES = {
    "a free": (IN_BRANCH % "free(item);" + "last = 0;", "", 1),
    "an escape": (IN_BRANCH % "library_keeps(item);" + "*(int *)item = 0;", "", 1),
    "a new function": ("last = 0;", IN_BRANCH % "void flush(void) { free(last); }", 1),
    "a newly exported function": (
        "last = 0;",
        "void reset(void) { free(last); }"
        + IN_BRANCH % '#include "api.h"\nvoid *peek(void) { return last; }',
        1,
    ),
    "a union's other member": (
        "union slot s; s.any = item; (void)s.any;" + IN_BRANCH % "free(s.text); (void)item;",
        "",
        2,
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_an_extended_graph_gives_what_a_new_one_does(tmp_path, monkeypatch, case):
    body, more, expected = CASES[case]
    source = "union slot { void *any; char *text; };\n" + PROGRAM % (body, more)
    root, solves = write(tmp_path, {"main.c": source, "api.h": "void reset(void);\n"}), []

    def counted(*arguments):
        solves.append(1)
        return linker.Linker(*arguments)

    monkeypatch.setattr(analysis, "Linker", counted)
    extended = memshift(root, "diff", "--array", "wave.data", "--format", "json")
    assert len(solves) == expected
    monkeypatch.setattr(linker, "still_hold", lambda *_: False)
    solves.clear()
    assert memshift(root, "diff", "--array", "wave.data", "--format", "json") == extended
    assert len(solves) > 1


WRAPPED = """\
#include <stdlib.h>
struct wave { int n; double data[]; };
#ifdef ZEROED
#define GET(size) calloc(size, 1)
#define DROP(block) keep(block)
#else
#define GET(size) malloc(size)
#define DROP(block) free(block)
#endif
void keep(void *);
static void *get(size_t size) { return GET(size); }
int main(void)
{
    struct wave *w = get(sizeof *w + 8);
    char *name = get(8);
    w->data[0] = 1;
    DROP(name);
    free(w);
}
"""


def test_a_large_program_is_read_ahead_and_solved_once(tmp_path, monkeypatch):
    root, solves = write(tmp_path, {"main.c": WRAPPED}), []
    command = ("scan", "--malloc", "--memory", "usm", "--format", "json")
    expected = memshift(root, *command)
    monkeypatch.setattr(program, "LARGE", 0)
    monkeypatch.setattr(linker, "still_hold", lambda *_: solves.append(1))
    assert memshift(root, *command) == expected
    assert b"keep" in expected.stdout
    assert not solves
