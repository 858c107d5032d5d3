"""Which member each item of a list goes to."""

import pytest

from frontend.lowered import function, lower, stores

TYPES = """
struct pair { void *l, *r; };
struct nest { void *first; struct pair in; void *last; };
struct deep { struct nest n; void *after; };
struct row { void *cells[2]; void *end; };
struct mixed { void *p; int numbers[2]; void *q; };
struct named { char name[4]; void *p; };
struct bits { int : 3; void *p; };
struct anonymous { void *p; union { void *u, *v; }; struct { void *s, *t; }; void *q; };
union either { void *one; struct pair two; };
"""
CASES = {
    "struct pair x = {a, b}": "l=a r=b",
    "struct pair x = {.r = a, .l = b}": "r=a l=b",
    "struct nest x = {a, {b}, c}": "first=a in.l=b last=c",
    "struct nest x = {a, b, c, d}": "first=a in.l=b in.r=c last=d",
    "struct nest x = {.in = a, b, c}": "in.l=a in.r=b last=c",
    "struct nest x = {.in.l = a, b, c}": "in.l=a in.r=b last=c",
    "struct nest x = {a, b, .last = c}": "first=a in.l=b last=c",
    "struct deep x = {.n.in.r = a, b, c}": "n.in.r=a n.last=b after=c",
    "struct row x = {a, b, c}": "cells=a cells=b end=c",
    "struct row x = {.cells[0] = a, b, c}": "cells=a cells=b end=c",
    "struct row x = {.cells[1] = a, b}": "cells=a end=b",
    "struct pair x[] = {a, b, c}": "l=a r=b l=c",
    "struct pair x[4] = {[2].r = a, b}": "r=a l=b",
    "struct pair x[4] = {[0 ... 2] = {a, b}, {c}}": "l=a r=b l=c",
    "struct pair x[2][2] = {[1][0].r = a, b, c}": "r=a l=b r=c",
    "struct mixed x[] = {a, {1, 2}, b}": "p=a q=b",
    'struct named x[] = {"abc", a}': "p=a",
    "struct bits x = {a}": "p=a",
    "struct anonymous x = {a, b, c, d}": "p=a <1>.u=b <2>.s=c <2>.t=d",
    "struct anonymous x = {.v = a, b}": "<1>.v=a <2>.s=b",
    "struct anonymous x = {.s = a, b, c}": "<2>.s=a <2>.t=b q=c",
    "union either x = {a}": "one=a",
    "union either x = {.two = {a, b}}": "two.l=a two.r=b",
}


@pytest.mark.parametrize("declaration", CASES)
def test_items_reach_their_members(tmp_path, declaration):
    source = f"{TYPES} void f(void *a, void *b, void *c, void *d) {{ {declaration}; }}"
    found = stores(function(lower(tmp_path, source)))
    pointers = {f"{place[2:]}={value}" for place, value in found if isinstance(value, str)}
    assert pointers == set(CASES[declaration].split())


@pytest.mark.parametrize(
    ("declaration", "item"),
    [
        ("unsigned char t[]", "{n} % 251"),
        ("const char *t[]", '"{n}"'),
        ("struct {{ int a; char *s; void *p; }} t[]", '{{ {n}, .s = "{n}", (void *)0 }}'),
        ("double t[]", "-{n}.5"),
        ("int t[]", "[{n}] = 1"),
        ("int t[][2]", "{{ {n}, 1 }}"),
        ("struct {{ int a; float b; }} t[]", "{{ {n}, 1 }}"),
        ("struct {{ int a; float b; }} t[]", "[{n}] = {{ 2, 1 }}"),
    ],
)
def test_a_table_of_literals_costs_few_operations(tmp_path, declaration, item):
    items = ", ".join(item.format(n=n) for n in range(1000))
    reading = lower(tmp_path, f"{declaration.format()} = {{ {items} }};")
    assert sum(len(each.ops) + len(each.types) for each in reading.functions) < 20


def test_each_member_that_is_given_a_string_shows_it(tmp_path):
    source = 'struct { char *a, *b; } t[] = { {"x", 0}, {"y", 0}, {0, "z"} };'
    (table,) = lower(tmp_path, source).functions
    assert {("t.a", "Text"), ("t.b", "Text")} <= stores(table)


def test_a_function_in_a_table_of_numbers_is_kept(tmp_path):
    source = "struct { int n; int (*f)(void); } t[] = { {1}, {2, any}, {3} };"
    (table,) = lower(tmp_path, source).functions
    assert ("t.f", "any") in stores(table)
