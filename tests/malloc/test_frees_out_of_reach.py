"""Frees and calls in files that cannot be parsed, cannot be edited, or are generated."""

import pytest

from harness import memshift

USM = ("--memory", "usm")
MAIN = """\
#include <stdlib.h>
char *text;
void release(void);
static void make(void) { text = malloc(8); }
static void local(void) { free(malloc(8)); }
int main(void) { make(); local(); release(); }
"""
RELEASE = "#include <stdlib.h>\nextern char *text;\nvoid release(void) { free(text); }\n"
BANNER = "/* Generated from release.spec. Do not edit. */\n"


def test_a_free_in_a_file_that_cannot_be_read_keeps_what_the_file_names(scan):
    sites = scan({"main.c": MAIN, "release.c": RELEASE.encode("utf-32")}, *USM)
    assert (sites["make"], sites["local"]) == ({"unread-code"}, set())


def test_a_generated_free_keeps_only_what_libc_could_not_free(scan):
    files = {"main.c": MAIN, "release.c": BANNER + RELEASE, "release.spec": ""}
    sites = scan(files, *USM)
    assert (sites["make"], sites["local"]) == ({"generated-file"}, set())
    assert scan(files)["make"] == set()


def test_a_generated_free_may_go_back_to_libc_together_with_its_allocation(scan):
    assert scan({"main.c": BANNER + MAIN + RELEASE}, *USM)["make"] == set()


def test_a_generated_free_changes_in_the_grammar_too(scan, tmp_path):
    grammar = "%{\n#include <stdlib.h>\n%}\n%%\nline: 'a' { free($1); };\n"
    parser = RELEASE.replace("void release", '#line 5 "words.y"\nvoid release')
    assert scan({"main.c": MAIN, "words.c": parser, "words.y": grammar}, *USM)["make"] == set()
    assert memshift(tmp_path, "apply", "-j1", "--malloc-function", "make", *USM).status == 0
    assert "memshift_free($1)" in (tmp_path / "words.y").read_text()
    assert "memshift_free(text)" in (tmp_path / "words.c").read_text()


def test_a_kept_free_keeps_what_may_come_back_to_it(scan):
    code = (
        "#include <stdio.h>\n#include <stdlib.h>\n"
        'static void make(char *h) { sprintf(h, "%p", malloc(8)); }\n'
        'static void drop(char *h) { void *p; sscanf(h, "%p", &p);\n'
        "    free(p); // memshift: keep\n}\n"
        "int main(void) { char h[32]; make(h); drop(h); }\n"
    )
    assert scan({"main.c": code}, *USM)["make"] == {"kept"}


HEADER = """\
struct image { char *title; };
extern struct image shown;
void window_take(char *), pass_title(char *), pass_image(struct image *), *xmalloc(unsigned long);
"""
HELPERS = """\
#include <stdlib.h>
#include "image.h"
struct image shown;
void pass_title(char *title) { window_take(title); }
void pass_image(struct image *image) { window_take(image->title); }
void *xmalloc(unsigned long size) { return malloc(size); }
int main(int count, char **words) {
    static struct image none;
    shown.title = calloc(1, 8);
    pass_title(*words), pass_image(&none), free(xmalloc(8));
}
"""


@pytest.mark.parametrize(
    ("call", "function"),
    [
        ("pass_title(shown.title)", "main"),
        ("pass_image(&shown)", "main"),
        ("window_take((char *)xmalloc(8))", "xmalloc"),
    ],
)
def test_unread_code_may_call_the_projects_functions(scan, call, function):
    files = {"image.h": HEADER, "main.c": HELPERS}
    assert scan(files, *USM)[function] == set()
    viewer = f'%{{\n#include "image.h"\nvoid show() {{ {call}; }}\n%}}\n'
    assert scan(files | {"viewer.y": viewer}, *USM)[function]
