"""Text that is read after a solve extends the graph, unless it changes what linking assumed."""

import pytest

from app.sample import write
from harness import memshift
from memshift.flow import analysis, linker

PROGRAM = """\
#include <stdlib.h>
struct wave { count n; double data[]; };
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
        1,
    ),
    "a member that a cast leads to": (
        "struct one o = {0}; fill(&o, item); empty((struct two *)&o);",
        "",
        1,
    ),
    "a member that a void pointer leads to": (
        "struct one o = {0}; void *any = &o; fill(&o, item); empty(any);",
        "",
        1,
    ),
    "a member that is copied": (
        "struct one o = {0}; struct two t; fill(&o, item); memcpy(&t, &o, sizeof t); empty(&t);",
        "",
        1,
    ),
    "a member that outside code sees": (
        "struct one o = {0}; fill(&o, item); library_reads(&o);",
        "",
        1,
    ),
    "a fallback for libc": (
        "fwrite(item, 1, 12, stdout);" + IN_BRANCH % "free(item);",
        IN_BRANCH % "size_t fwrite(const void *p, size_t s, size_t n, FILE *f) { return n; }",
        1,
    ),
    "another size for a block": (
        "free(item);",
        "void keep(size_t n) { void **own = malloc(n); *own = last; }"
        + IN_BRANCH % "void more(void) { keep(sizeof(struct one)); free(last); }",
        1,
    ),
    "a prototype for an unknown function": (
        "struct one o = {0}; fill(&o, item); library_takes(&o);",
        IN_BRANCH % "int library_takes(); void flush(void) { free(last); }",
        1,
    ),
    "another layout of the struct": (
        "((char *)item)[6] = 0;" + IN_BRANCH % "free(item);",
        "",
        1,
    ),
    "a union that becomes a buffer": (
        "union { void *any;"
        + IN_BRANCH % "char bytes[64];"
        + "} room; room.any = item;"
        + IN_BRANCH % "free(room.any);",
        "",
        2,
    ),
}
TYPES = f"""\
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
struct one {{ int tag; {IN_BRANCH % "void *kept;"} }};
struct two {{ int kind; {IN_BRANCH % "void *held;"} }};
#ifdef OTHER
typedef int count;
#else
typedef long count;
#endif
union slot {{ void *any; char *text; }};
void library_reads(struct one *);
"""
HELPERS = f"""\
#include "types.h"
static void fill(struct one *o, void *item) {{ {IN_BRANCH % "o->kept = item;"} }}
static void empty(struct two *t) {{ {IN_BRANCH % "memset(t->held, 0, 64);"} }}
"""


@pytest.mark.parametrize("case", CASES)
def test_an_extended_graph_gives_what_a_new_one_does(tmp_path, monkeypatch, case):
    body, more, expected = CASES[case]
    files = {"main.c": HELPERS + PROGRAM % (body, more), "api.h": "void reset(void);\n"}
    root, solves = write(tmp_path, files | {"types.h": TYPES}), []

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
#ifdef STRICT
#define GET(size) (char *)malloc(size)
#else
#define GET(size) malloc(size)
#endif
static void *get(size_t size) { return GET(size); }
int main(void)
{
    struct wave *w = get(sizeof *w + 8);
    w->data[0] = 1;
    free(w);
}
"""


def test_a_wrappers_other_definition_extends_the_graph(tmp_path, monkeypatch):
    root, held, still_hold = write(tmp_path, {"main.c": WRAPPED}), [], linker.still_hold
    command = ("diff", "--array", "wave.data", "--format", "json")
    monkeypatch.setattr(linker, "still_hold", lambda *a: held.append(still_hold(*a)) or held[-1])
    extended = memshift(root, *command)
    assert held == [True]
    monkeypatch.setattr(linker, "still_hold", lambda *_: False)
    assert memshift(root, *command) == extended
