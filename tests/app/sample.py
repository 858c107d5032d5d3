"""A small real project, and ways to run the installed command on it."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from applying.verify.trial import shell

COMMAND = [sys.executable, "-m", "memshift"]
IDENTITY = "-c user.name=Test -c user.email=test@example.invalid"
OUTPUT = "3 b\n"
FILES = {
    "shapes.h": """\
#include <stddef.h>
struct wave { int n; double data[]; };
struct label { int length; char text[]; };
struct wave *make_wave(int n);
""",
    "wave.c": """\
#include <stdlib.h>
#include "shapes.h"

struct wave *make_wave(int n)
{
    struct wave *w = malloc(sizeof *w + n * sizeof(double));
    for (w->n = 0; w->n < n; w->n++) w->data[w->n] = w->n;
    return w;
}
""",
    "main.c": """\
#include <stdio.h>
#include <stdlib.h>
#include "shapes.h"

int main(void)
{
    struct wave *w = make_wave(4);
    struct label *l = malloc(sizeof *l + 2);
    l->text[1] = 'b';
    printf("%g %c\\n", w->data[3], l->text[1]);
    free(l);
    free(w);
    return 0;
}
""",
}


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def commit(root):
    shell(f"git init -q && git add . && git {IDENTITY} commit -qm Start", root)
    return root


def edit(file, old, new):
    text = file.read_text()
    assert old in text
    file.write_text(text.replace(old, new))


def started(root, *arguments, **options):
    return subprocess.Popen(
        [*COMMAND, *map(str, arguments)],
        cwd=root,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def processes_marked(mark):
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.fsencode(mark) in (process / "environ").read_bytes():
                found[process.name] = (process / "cmdline").read_bytes()
    return found
