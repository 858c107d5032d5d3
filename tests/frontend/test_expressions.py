"""Expressions whose meaning libclang's tree does not spell out."""

import pytest

from frontend.lowered import arguments, function, lower, of_kind, stores
from memshift.ir import ops


def test_anonymous_members_are_on_the_way_to_a_field(tmp_path):
    source = """struct s { int n; union { long x; struct { int pad; void *p; }; }; };
    void f(struct s *s, void *a) { s->p = a; use(s->p); }"""
    f = function(lower(tmp_path, source))
    assert stores(f) == {("s.<1>.<1>.p", "a")}
    assert arguments(f, "use") == [{"[s.<1>.<1>.p]"}]


@pytest.mark.parametrize("target", ["x86_64-linux-gnu", "i386-linux-gnu", "aarch64-linux-gnu"])
def test_va_arg_is_told_from_a_conversion_of_the_list(tmp_path, target):
    source = """#include <stdarg.h>
    void f(int n, va_list *other, ...) {
        va_list list;
        va_start(list, other);
        use(va_arg(list, int *));
        use(va_arg(list, char *));
        use(va_arg(*other, int *));
        use(&list);
    }"""
    f = function(lower(tmp_path, source, f"--target={target}"))
    assert arguments(f, "use") == [{"VarArg"}] * 3 + [{"list"}]


@pytest.mark.parametrize(
    "statement",
    [
        "__atomic_store_n(&cell, a, __ATOMIC_RELEASE)",
        "__atomic_exchange_n(&cell, a, __ATOMIC_SEQ_CST)",
        "int *old = 0; __atomic_compare_exchange_n(&cell, &old, a, 0, 5, 5)",
        "__sync_bool_compare_and_swap(&cell, 0, a)",
        "__sync_lock_test_and_set(&cell, a)",
        "atomic_store(&atomic, a)",
        "int *old = 0; atomic_compare_exchange_weak(&atomic, &old, a)",
        "atomic = a",
    ],
)
def test_an_atomic_operation_stores(tmp_path, statement):
    source = f"""#include <stdatomic.h>
    int *cell; int *_Atomic atomic; void f(int *a) {{ {statement}; }}"""
    name = "cell" if "cell" in statement else "atomic"
    assert (name, "a") in stores(function(lower(tmp_path, source)))


def test_an_atomic_operation_loads_and_adds(tmp_path):
    source = """#include <stdatomic.h>
    int *_Atomic cell; void f(void) { use(atomic_load(&cell)); use(atomic_fetch_add(&cell, 2)); }"""
    f = function(lower(tmp_path, source))
    assert arguments(f, "use") == [{"[cell]"}, {"[cell]"}]
    assert stores(f) == {("cell", "Shift")}


def test_a_pointer_as_a_truth_value_is_no_narrowed_address(tmp_path):
    f = function(lower(tmp_path, "void f(int *p) { _Bool is = p; sink(is); }"))
    assert arguments(f, "sink") == [{"Compare"}]


def test_gnu_conditional_evaluates_its_first_operand_once(tmp_path):
    f = function(lower(tmp_path, "int *g(void); void f(int *p) { use(g() ?: p); }"))
    assert arguments(f, "use") == [{"g()", "p"}]
    assert len(of_kind(f, ops.Call)) == 2


def test_a_cleanup_function_is_given_the_variable(tmp_path):
    source = """void drop(void **);
    void f(void *a) { void *p __attribute__((cleanup(drop))) = a; }"""
    f = function(lower(tmp_path, source))
    assert arguments(f, "drop") == [{"p"}]
    assert stores(f) == {("p", "a")}


def test_an_old_style_definition_has_its_parameters_in_order(tmp_path):
    f = function(lower(tmp_path, "void f(a, b) char *b; long a; { use(b); }", "-std=c89"))
    assert f.parameter_names == ("a", "b")
    assert arguments(f, "use") == [{"b"}]


def test_a_struct_that_nothing_uses_is_still_described(tmp_path):
    reading = lower(tmp_path, "typedef struct { struct in { int n; char d[1]; } *p; } out;")
    assert {each.type.name: each.bound for each in reading.records} == {"in": 1, "out": None}
