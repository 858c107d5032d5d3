"""The verdict on a trailing array that is converted."""

import pytest

from memshift.transforms.malloc.fields import sources

CLOSURES = """\
#include <stdint.h>
#include <stdlib.h>
struct cell { struct cell *next; int value; };
struct closure { int n; struct cell *cells[]; };
static uintptr_t boxed[1];
int main(void)
{
    struct closure *c = malloc(sizeof *c + sizeof(struct cell *));
    c->cells[0] = calloc(1, sizeof(struct cell));
    boxed[0] = (uintptr_t)c;
    c = (struct closure *)boxed[0];
    int failed = (uintptr_t)c->cells % 128 != 0;
    free(c->cells[0]);
    free(c);
    return failed;
}
"""


@pytest.mark.parametrize("budget", [1, 200])
def test_an_array_of_pointers_to_objects_is_judged_by_itself(project, monkeypatch, budget):
    monkeypatch.setattr(sources, "_MOST_IN_A_SURVEY", budget)
    made = project({"main.c": CLOSURES})
    assert made.run("apply", "--array", "closure.cells").fields["closure.cells"]["aligned"] == "all"
    assert made.output("main.c") == ""
    assert made.run("scan").fields["closure.cells"]["aligned"] == "all"
