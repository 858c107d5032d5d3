import pytest

from local_memory.pair import CREATE, A, B, packed, printed, program

KERNEL = """\
%s
kernel void @(global int *out, local int *a, local int *b)
{
    a[0] = a[2] = 1;
    %s
    barrier(CLK_LOCAL_MEM_FENCE);
    out[0] = a[0] + a[2] + b[1];
}
"""
FILL = "void fill(local void *p) { *(local int4 *)p = 5; }"
ALIGNED = "#define A(n) __attribute__((aligned(n)))\ntypedef struct A(16) { int x; } S;"
VIEWS = {
    "cast": (16, "", "local int4 *v = (local int4 *)b; v[0] = 5;"),
    "in_place": (16, "", "((local int4 *)b)[0] = 5;"),
    "of_an_element": (8, "", "*(local int2 *)&b[0] = 5;"),
    "of_a_sum": (8, "", "*(local int2 *)(b + 0) = 5;"),
    "of_a_copy": (16, "", "local int *p, *q; p = q = b; *(local int4 *)p = 5;"),
    "of_a_choice": (16, "", "*(local int4 *)(out ? b : 0) = 5;"),
    "of_an_integer": (16, "", "size_t at = (size_t)b; *(local int4 *)at = 5;"),
    "in_a_helper": (16, FILL, "fill(b);"),
    "of_a_result": (16, "local int *id(local int *p) { return p; }", "*(local int4 *)id(b) = 5;"),
    "in_a_macro": (16, "#define V(p) ((local int4 *)(p))", "V(b)[0] = 5;"),
    "named_by_a_macro": (16, "#define V ((local int4 *)b)", "V[0] = 5;"),
    "of_a_macro": (8, "#define AT(i) b[i]", "*(local int2 *)&AT(0) = 5;"),
    "struct": (8, "typedef struct { long x; } S;", "((local S *)b)->x = -1;"),
    "pointer_typedef": (128, "typedef local int4 *V;", "*(V)b = 5;"),
    "union": (128, "", "union { local int *i; local int4 *v; } u; u.i = b; *u.v = 5;"),
    "initializer": (128, "", "local int *all[] = {b}; *(local int4 *)all[0] = 5;"),
    "compound_literal": (128, "typedef struct { local int *p, *q; } T;", "T t; t = (T){b, 0};"),
    "unseen_helper": (128, "void fill(local int *p);", "fill(b);"),
    "pasted": (128, "#define V(x) ((local int4 *)x##2)", "local int *b2 = b; V(b)[0] = 5;"),
    "included": (128, 'void f(local int *p) {\n#if 0\n#include "f.cl"\n#endif\n}', "f(b);"),
    "attribute_in_a_macro": (128, ALIGNED, "((local S *)b)->x = 1;"),
    "declared_by_a_macro": (128, "#define ROW local int *p = b", "ROW; *(local int4 *)p = 5;"),
    "cast_by_a_macro": (128, "#define WIDE (local int4 *)", "*WIDE b = 5;"),
    "elements_only": (4, "#define AT(i) b[i]", "AT(1) = 3 & a[0]; *out = AT(1) + *(b + 1);"),
    "built_ins": (4, "", "vstore2((int2)2, 0, b); out[0] = atomic_add(&b[1], 1);"),
}


@pytest.fixture(scope="module")
def viewed(tmp_path_factory):
    root, main = tmp_path_factory.mktemp("views"), CREATE + A + B + "run(k);"
    programs = [program(f"k_{name}", main, "", KERNEL % row[1:]) for name, row in VIEWS.items()]
    return root, packed(root, programs)


@pytest.mark.parametrize("name", VIEWS)
def test_a_buffer_keeps_the_alignment_of_each_view(viewed, name):
    buffers = viewed[1][f"k_{name}"]["buffers"]
    assert [each["alignment"] for each in buffers] == [4, VIEWS[name][0]]


def test_the_driver_is_asked_for_that_alignment(viewed):
    folder = viewed[0] / "k_in_a_helper"
    assert "uint a_offset, local uint4 *b_aligned" in (folder / "k_in_a_helper.cl").read_text()
    assert printed(folder) == "7\n"
