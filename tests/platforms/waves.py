"""One struct with a portable allocator, around which each test puts another platform's code."""

import os
import shutil

from harness import memshift, snapshot
from project.layout import write

HEADER = """\
#include <stddef.h>
#ifdef __cplusplus
extern "C" {
#endif
typedef struct Wave { int n; char name[8]; double wData[1]; } Wave;
Wave *wave_new(int n);
#ifdef __cplusplus
}
#endif
"""
MAIN = """\
#include <stdlib.h>
#include "wave.h"
Wave *wave_new(int n) { return malloc(sizeof(Wave) + (n - 1) * sizeof(double)); }
int main(void) { Wave *w = wave_new(2); w->wData[1] = 0; free(w); return 0; }
"""
RENAME = ("--array", "Wave.wData=samples")


def waves(root, files):
    return write(root, {"memshift.toml": "", "wave.h": HEADER, "main.c": MAIN, **files})


def added_lines(root, *arguments):
    done = memshift(root, "diff", "-j1", *(arguments or RENAME))
    assert done.status == 1, done.text
    lines = done.stdout.decode().splitlines()
    return "\n".join(line[1:] for line in lines if line.startswith("+"))


def refusal(root, *arguments):
    before = snapshot(root)
    done = memshift(root, "apply", "-j1", *(arguments or RENAME))
    assert done.status == 3, done.text
    assert snapshot(root) == before
    return done.text


def hide_cross_compilers(tmp_path, monkeypatch):
    folder = tmp_path / "only the host's tools"
    folder.mkdir()
    for name in ("cc", "c++", "as", "ld", "git"):
        os.symlink(shutil.which(name), folder / name)
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setattr("memshift.applying.verify.cross.find_spec", lambda name: None)
