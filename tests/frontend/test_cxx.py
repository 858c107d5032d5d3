"""What is particular to lowering C++. fixtures/cxx follows pointers through whole programs."""

import pytest

from frontend.lowered import arguments, calls, function, lower, of_kind, read, stores
from memshift.ir import ops
from memshift.ir.declarations import Symbol
from memshift.ir.layout_uses import FieldUse
from memshift.ir.types import UNKNOWN


def lower_cxx(folder, source):
    return lower(folder, source, "-std=c++20", language="c++")


def test_what_c_can_call_has_the_symbol_that_c_gives_it(tmp_path):
    source = 'extern "C" { void f() {} } static void g() {} void h(int) {} void h(long) {}'
    f, g, first, second = (each.symbol for each in lower_cxx(tmp_path, source).functions)
    assert (f, g) == (Symbol("f"), Symbol("g", "unit"))
    assert first != second
    assert (first.name, first.scope) == (second.name, second.scope)


def test_each_instantiation_is_a_function_of_its_own(tmp_path):
    reading = lower_cxx(tmp_path, "template <int> void g() {} void f() { g<1>(); g<2>(); }")
    made = [each for each in reading.functions if each.name == "g"]
    assert len({each.digest for each in made}) == 2
    assert {call.callee for call in calls(function(reading), "g")} == {g.symbol for g in made}
    assert reading.instantiated >= set(reading.patterns) != set()


def test_a_dependent_member_is_recorded_by_name(tmp_path):
    reading = lower_cxx(tmp_path, "template <class T> int g(T *t) { return t->data[0]; }")
    (pattern,) = reading.patterns.values()
    uses = [use for use in pattern.layout_uses if isinstance(use, FieldUse)]
    assert [(use.owner, use.field) for use in uses] == [(UNKNOWN, "data")]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("if (x = 1; any()) sink(x);", [{1}]),
        ("if (long y = 2) sink(y); else sink(x);", [{2}, {0}]),
        ("if (long y = 2; long z = y) sink(z);", [{2}]),
        ("while (long y = x) { sink(y); x = 1; }", [{0, 1}]),
        ("for (x = 1; long y = x; x = 2) sink(y);", [{1, 2}]),
        ("switch (long y = 1; any()) { case 0: sink(y); }", [{1}]),
        (
            "int all[2]; for (long y = 3; int each : all) { sink(y); sink(x); x = 1; }",
            [{3}, {0, 1}],
        ),
        ("if (any()) { x = 1; throw 0; } sink(x);", [{0}]),
        ("try { x = 1; any(); x = 2; } catch (...) { sink(x); }", [{"[x]"}]),
        ("long &other = x; other = 1; sink(x);", [{"[x]"}]),
        ("const long &other = x; x = 1; sink(other);", [{"[x]"}]),
    ],
)
def test_reaching_values(tmp_path, body, expected):
    f = function(lower_cxx(tmp_path, f"void f() {{ long x = 0; {body} }}"))
    assert arguments(f, "sink") == expected


@pytest.mark.parametrize("head", ["switch (sink(1); any())", "for (sink(1); int each : all)"])
def test_a_statement_that_libclang_hides_is_a_problem(tmp_path, head):
    reading = read(tmp_path, f"int all[2]; void f() {{ {head} {{}} }}", "-x", "c++", "-std=c++20")
    assert "move it" in function(reading).problem


def test_constructors_and_destructors_are_given_the_object(tmp_path):
    source = """struct In { In(); ~In(); }; struct Out { int n; In in; };
    void f(Out *old) { Out local; delete old; }"""
    f = function(lower_cxx(tmp_path, source))
    assert arguments(f, "In") == [{"local.in"}]
    assert arguments(f, "~In") == [{"local.in"}, {"old.in"}]


def test_a_list_fills_the_bases_first(tmp_path):
    source = "struct A { void *a; }; struct B : A { void *b; }; int p, q; void f() { B x{&p, &q}; }"
    assert stores(function(lower_cxx(tmp_path, source))) == {("x.a", "p"), ("x.b", "q")}


def test_a_template_may_derive_from_itself(tmp_path):
    source = """template <int N> struct Level : Level<N - 1> {};
    template <> struct Level<0> { ~Level(); };
    void f() { Level<1> one; Level<2> two; }"""
    f = function(lower_cxx(tmp_path, source))
    assert {"one", "two"} == set().union(*arguments(f, "~Level"))
    assert of_kind(f, ops.Opaque) == []
