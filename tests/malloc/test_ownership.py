"""What outside code can reach stays with libc, unless the project frees it itself."""

import pytest

USM = ("--memory", "usm")
HEADER = """\
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
struct box { char *text; struct box *next; };
struct base { int kind; };
void lib_read(const void *); void lib_handle(uintptr_t); void lib_data(void *);
void lib_box(const struct box *); void lib_base(struct base *); void lib_ask(void (*)(char **));
"""
MAKE = "static char *make(void) { return malloc(8); }\n"
BOX = "static struct box box;\nstatic void drop(void) { free(box.text); }\n"


def program(body, before=""):
    return {
        "api.h": HEADER,
        "a.c": f'#include "api.h"\n{MAKE}{before}int main(void) {{ {body} }}\n',
    }


def library(code, declarations):
    return {"api.h": HEADER + declarations, "a.c": f'#include "api.h"\n{MAKE}{code}\n'}


MAY_BE_FREED_BY_A_LIBRARY = {
    "const": program("lib_read(make());"),
    "const, freed if refused": program("char *p = make(); if (*p) lib_read(p); else free(p);"),
    "const, then forgotten": program("box.text = make(); give(); drop();", BOX + (
        "static void give(void) { lib_read(box.text); box.text = 0; }\n")),
    "integer": program("lib_handle((uintptr_t)make());"),
    "member behind void": program("struct box b = {make()}; lib_data(&b);"),
    "member behind const": program("struct box b = {make()}; lib_box(&b);"),
    "member of a member": program("struct box b = {make()}, a = {0, &b}; lib_box(&a);"),
    "callback's output": program("lib_ask(ask);", "static void ask(char **o) { *o = make(); }\n"),
}  # fmt: skip
FREED_BY_CALLERS = {
    "variable": library("char *error; void fail(void) { error = make(); }", "extern char *error;"),
    "variable that is only replaced": library(
        "char *error; void fail(void) { free(error); error = make(); }", "extern char *error;"),
    "field that is freed only on failure": library(
        "int fill(struct box *b) { b->text = make(); if (b->next) free(b->text); return 0; }", ""),
    "free for another type": library(
        "char *name(void) { return make(); } void release(void *p) { free(p); }", ""),
    "free for one of two producers": library(
        "void *one(void) { return make(); } void *two(void) { return calloc(1, 8); }\n"
        "void release(void *p) { free(p); }", ""),
    "popped": library(
        "static char *items[9]; static int count; void push(void) { items[count++] = make(); }\n"
        "char *pop(void) { return items[--count]; } void clear(void) { free(items[0]); }", ""),
}  # fmt: skip
MOVES = {
    "const, from a field": program("box.text = make(); lib_read(box.text); drop();", BOX),
    "const, put in a field": program("char *p = make(); box.text = p; lib_read(p); drop();", BOX),
    "integer, then freed": program("char *p = make(); lib_handle((uintptr_t)p); free(p);"),
    "member that is freed": program("box.text = make(); lib_data(&box); drop();", BOX),
    "member of a private struct": program(
        "struct own o = {make()}; lib_data(&o);", "struct own { char *text; };\n"),
    "variable that is freed": library(
        "char *error; void fail(void) { error = make(); } void clear(void) { free(error); }",
        "extern char *error;"),
    "one producer": library(
        "char *name(void) { return make(); } void release(char *p) { free(p); }", ""),
    "getter": library(
        "static char *text; char *name(void) { if (!text) text = make(); return text; }", ""),
}  # fmt: skip


@pytest.mark.parametrize("files", MAY_BE_FREED_BY_A_LIBRARY.values(), ids=MAY_BE_FREED_BY_A_LIBRARY)
def test_what_a_library_can_reach_stays_only_if_its_free_would_crash(scan, files):
    assert scan(files, *USM)["make"] == {"library-may-free"}
    assert scan(files)["make"] == set()


def test_on_windows_a_free_would_crash_on_the_aligned_heap_too(scan):
    files = program("lib_read(make());", "#ifdef _MSC_VER\n#endif\n")
    assert scan(files)["make"] == {"library-may-free"}
    assert scan({"memshift.toml": 'never_defined = ["_WIN32"]'})["make"] == set()


def test_only_a_library_that_is_known_to_resize_holds_the_aligned_heap_back(scan):
    assert scan(program("lib_data(make());"))["make"] == set()
    assert scan(library("char *name(void) { return make(); }", ""))["make"] == set()
    body = "char *line = make(); size_t size = 8; getline(&line, &size, stdin);"
    assert scan(program(body, "#include <stdio.h>\n"))["make"] == {"library-frees"}


@pytest.mark.parametrize("files", FREED_BY_CALLERS.values(), ids=FREED_BY_CALLERS)
def test_what_callers_may_free_stays(scan, files):
    assert scan(files, *USM)["make"] == {"caller-frees"}


@pytest.mark.parametrize("files", MOVES.values(), ids=MOVES)
def test_what_the_project_frees_itself_moves(scan, files):
    assert scan(files, *USM)["make"] == set()


def test_untyped_handles_share_a_free_that_knows_their_struct(scan):
    code = (
        "void *one(void) { return calloc(1, sizeof(struct base)); }\n"
        "void *two(void) { return malloc(sizeof(struct base)); }\n"
        "void end(void *handle) { struct base *base = handle; free(base); }"
    )
    sites = scan(library(code, ""), *USM)
    assert (sites["one"], sites["two"]) == (set(), set())


def test_a_block_that_only_shares_a_void_pointer_with_one_that_escapes_moves(scan):
    before = (
        "struct wave { double rate; }; static void *state;\n"
        "static void base(void) { state = calloc(1, sizeof(struct base)); lib_base(state); }\n"
        "static void wave(void) { state = calloc(1, sizeof(struct wave)); }\n"
    )
    sites = scan(program("base(); wave(); free(state);", before), *USM)
    assert (sites["base"], sites["wave"]) == ({"library-may-free"}, set())


def test_a_buffer_that_a_callback_borrows_does_not_come_back_through_every_entry(scan):
    code = (
        "static char *kept; void start(void) { kept = make(); } void end(void) { free(kept); }\n"
        "void show(void (*print)(const void *)) { print(kept); }\n"
        "void pass(const void *theirs) { lib_data((void *)theirs); }"
    )
    assert scan(library(code, ""), *USM)["make"] == set()
