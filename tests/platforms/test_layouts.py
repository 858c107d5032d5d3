"""A struct that Windows lays out otherwise, in a project that is built there too."""

from harness import memshift
from platforms.waves import refusal, waves
from platforms.windows import run_in_wine

OPENING = """\
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef _WIN32
#include <io.h>
#endif
"""
NARROWER = """
typedef unsigned long count;
typedef struct { count n; char text[]; } Line;
typedef struct { int n; wchar_t text[1]; } Name;
int main(void) {
    Line *line = calloc(1, sizeof(Line) + 4);
    Name *a = calloc(1, sizeof(Name) + 8), *b = calloc(1, sizeof(Name) + 8);
    memcpy(&line->n, "size", 4);
    memcpy(line->text, "text", 4);
    fwrite(line, sizeof(Line) + 4, 1, stdout);
    a->text[1] = 'w';
    *b = *a;
    printf(" %d %c", (int)offsetof(Line, text), b->text[1]);
    free(line), free(a), free(b);
    return 0;
}
"""
WRITES = """
#include <unistd.h>
typedef struct { int n; char text[]; } Line;
int main(void) {
    Line *line = calloc(1, sizeof(Line) + 4);
    int failed = write(1, line, sizeof(Line) + 4) < 0;
    free(line);
    return failed;
}
"""


def test_narrower_types_keep_their_offsets_and_padding(root):
    waves(root, {"main.c": OPENING + NARROWER})
    done = memshift(root, "apply", "-j1", "--array", "Line.text", "--array", "Name.text")
    assert done.status == 0, done.text
    assert run_in_wine(root, root / "main.c") == "sizetext 4 w"


def test_mingw_has_no_writev(root):
    waves(root, {"main.c": OPENING + WRITES})
    assert "written-whole" in refusal(root, "--array", "Line.text")
