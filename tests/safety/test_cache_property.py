"""However a project is edited, a run with the cache prints what one without it does."""

import random

import pytest

from app.sample import write
from harness import memshift

HEADER = """\
#include <stdio.h>
#include <stdlib.h>
struct wave { {members} double data[]; };
{macro}
static inline void drop(void *item) { {drop} }
void library_keeps(void *);
"""
UNIT = """\
#include "wave.h"
{top}
double use{number}(int n)
{
    struct wave *w = GET(sizeof *w + n * sizeof(double));
    double first = w->data[0] = n;
    {use}
    {end}
    return first;
}
"""
CHOICES = {
    "members": ["int n;", "long n; char tag;", "int n;\n#ifdef WIDE\nvoid *more;\n#endif\n"],
    "macro": [
        "#define GET malloc",
        "#define GET(size) calloc(1, size)",
        "#ifdef ZEROED\n#define GET(s) calloc(1, s)\n#else\n#define GET(s) malloc(s)\n#endif",
    ],
    "drop": ["free(item);", "\n#ifdef LOUD\nputchar('x');\n#endif\nfree(item);"],
    "top": ["", "/* moves all that follows */", "static struct wave *last;", "#include <none.h>"],
    "use": ["", "", "w->n = n;", "library_keeps(w);", "\n#ifdef OTHER\nw->data[1] = 0;\n#endif"],
    "end": ["free(w);", "drop(w);", "\n#ifdef OTHER\ndrop(w);\n#else\nfree(w);\n#endif"],
}
UNITS = 6
"""Enough for them to share a precompiled prefix, which one edited unit does without."""


def drawn(template, rng, number=0):
    for name, choices in CHOICES.items():
        template = template.replace(f"{{{name}}}", rng.choice(choices) if rng else choices[0])
    return template.replace("{number}", str(number))


def edit_at_random(root, rng):
    number = rng.randrange(UNITS + 1)
    if rng.random() < 0.25:
        write(root, {"wave.h": drawn(HEADER, rng)})
    elif rng.random() < 0.15:
        (root / f"unit{number}.c").unlink(missing_ok=True)
    else:
        write(root, {f"unit{number}.c": drawn(UNIT, rng, number)})


@pytest.mark.parametrize("rules", ["--all-arrays", "--malloc --memory usm"])
@pytest.mark.parametrize("seed", range(2))
def test_the_cache_changes_no_byte(tmp_path, monkeypatch, seed, rules):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    units = {f"unit{number}.c": drawn(UNIT, None, number) for number in range(UNITS)}
    files = {"wave.h": drawn(HEADER, None), "main.c": "int main(void) { return 0; }\n", **units}
    root, rng, seen = write(tmp_path / "project", files), random.Random(f"{seed}{rules}"), set()
    command = ("diff", "--format", "json", "-j1", *rules.split())
    for _ in range(6):
        cached = memshift(root, *command)
        assert cached.status in (0, 1), cached.text
        assert cached.stdout == memshift(root, *command, "--no-cache").stdout
        seen.add(cached.stdout)
        edit_at_random(root, rng)
    assert len(seen) > 2
