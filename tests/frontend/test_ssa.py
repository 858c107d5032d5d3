"""Which assignments reach a use."""

import random
import subprocess

import pytest

from frontend.lowered import arguments, function, lower, of_kind, stores
from memshift.ir import ops

REACHING = {
    "straight": ("x = 1; x = 2; sink(x);", [{2}]),
    "if": ("if (any()) x = 1; sink(x);", [{0, 1}]),
    "early return": ("if (any()) { x = 1; return; } sink(x);", [{0}]),
    "no return": ("if (any()) { x = 1; __builtin_trap(); } sink(x);", [{0}]),
    "short circuit": ("if (any() && (x = 1, any())) sink(x); else sink(x);", [{1}, {0, 1}]),
    "while": ("while (any()) { sink(x); x = 1; } sink(x);", [{0, 1}, {0, 1}]),
    "invariant": ("while (any()) sink(x); x = 1;", [{0}]),
    "do": ("do { x = 1; } while (any()); sink(x);", [{1}]),
    "do once": ("do { if (any()) break; x = 1; } while (0); sink(x);", [{0, 1}]),
    "endless": ("for (;;) { x = 1; if (any()) break; x = 2; } sink(x);", [{1}]),
    "for step only": ("for (;; x = 1) sink(x);", [{0, 1}]),
    "for start only": ("for (x = 1;;) sink(x);", [{1}]),
    "continue": ("for (; any(); sink(x)) { x = 1; if (any()) continue; x = 2; }", [{1, 2}]),
    "goto back": ("again: sink(x); x = 1; if (any()) goto again;", [{0, 1}]),
    "goto over": ("goto end; x = 1; end: sink(x);", [{0}]),
    "goto into a loop": (
        "if (any()) { x = 1; goto in; } while (any()) { sink(x); in:; }",
        [{0, 1}],
    ),
    "computed goto": ("void *to = &&a; x = 1; goto *to; x = 2; a: sink(x);", [{1}]),
    "computed goto back": ("a: sink(x); x = 1; void *to = &&a; if (any()) goto *to;", [{0, 1}]),
    "asm goto": ('x = 1; __asm__ goto("" :::: a); x = 2; a: sink(x);', [{1, 2}]),
    "local labels": (
        "{ __label__ a; x = 1; goto a; a: sink(x); } { __label__ a; x = 2; goto a; a: sink(x); }",
        [{1}, {2}],
    ),
    "switch": (
        "switch (any()) { case 1: x = 1; case 2: sink(x); x = 2; break; case 3: x = 3; } sink(x);",
        [{0, 1}, {0, 2, 3}],
    ),
    "default": ("switch (any()) { case 1: x = 1; break; default: x = 2; } sink(x);", [{1, 2}]),
    "continue in a switch": (
        "while (any()) { sink(x); switch (any()) { case 1: x = 1; continue; } x = 2; }",
        [{0, 1, 2}],
    ),
    "Duff's device": (
        "switch (any()) { case 0: x = 1; do { sink(x); case 1:; } while (any()); }",
        [{0, 1}],
    ),
    "statement expression": ("sink(({ x = 1; any() ? x : 2; }));", [{1, 2}]),
    "sizeof evaluates nothing": ("(void)sizeof(x = 1); sink(x);", [{0}]),
    "assembly": ('__asm__("" : "=r"(x)); sink(x);', [{"[x]"}]),
}


@pytest.mark.parametrize("language", ["c", "c++"])
@pytest.mark.parametrize("case", REACHING)
def test_reaching_values(tmp_path, case, language):
    body, expected = REACHING[case]
    f = function(lower(tmp_path, f"void f(void) {{ long x = 0; {body} }}", language=language))
    assert arguments(f, "sink") == expected


def test_setjmp_puts_what_changes_in_memory(tmp_path):
    source = """#include <setjmp.h>
    jmp_buf back;
    void f(void) { volatile long x = 0; long y = 5; if (setjmp(back)) sink(x), sink(y); x = 1; }"""
    f = function(lower(tmp_path, source))
    assert arguments(f, "sink") == [{"[x]"}, {5}]
    assert stores(f) == {("x", 0), ("x", 1)}


@pytest.mark.parametrize("flag", ["-fopenmp", "-fopenmp=libomp", "-fopenmp-simd"])
def test_the_statement_under_an_openmp_directive_is_read(tmp_path, flag):
    source = """void f(void) {
    #pragma omp parallel for simd
        for (int i = 0; i < 9; i++) sink(1);
    #pragma omp simd
        for (int i = 0; i < 9; i++) sink(2);
    #ifdef _OPENMP
        sink(3);
    #endif
    }"""
    expected = [{1}, {2}] if flag == "-fopenmp-simd" else [{1}, {2}, {3}]
    assert arguments(function(lower(tmp_path, source, flag)), "sink") == expected


def test_a_long_switch_needs_operations_in_proportion(tmp_path):
    names = [f"v{index}" for index in range(20)]
    cases = "".join(f"case {n}: v{n % 20} = v{n % 7} + {n}; break;\n" for n in range(2000))
    source = f"void f(void) {{ long {', '.join(names)}; for (;;) switch (any()) {{ {cases} }} }}"
    f = function(lower(tmp_path, source))
    assert len(of_kind(f, ops.Math)) == 2000
    assert len(of_kind(f, ops.Phi)) <= 2 * len(names)


class Program:
    """Random control flow. Each `sink` is numbered by its place in the text."""

    def __init__(self, seed):
        self.random, self.numbers, self.sinks = random.Random(seed), 0, 0
        self.labels = ["a", "b"]
        self.text = self.block(4, False) + "".join(f"{label}:;" for label in self.labels)

    def block(self, depth, in_loop):
        return "".join(self.statement(depth, in_loop) for _ in range(self.random.randint(1, 3)))

    def statement(self, depth, in_loop):
        choose, name = self.random.choice, self.random.choice("xy")
        simple = ["set", "set", "copy", "sink", "sink", "goto", "label"] + ["leave"] * in_loop
        match choose(simple + ["if", "while", "do", "switch"] * 2 * bool(depth)):
            case "set":
                self.numbers += 1
                return f"{name} = {self.numbers};"
            case "copy":
                return choose(["x = y;", "y = x;"])
            case "sink":
                self.sinks += 1
                return f"at = {self.sinks - 1}; sink({name});"
            case "goto":
                return f"if (any()) goto {choose('ab')};"
            case "label":
                return f"{self.labels.pop()}:;" if self.labels else ";"
            case "leave":
                return f"if (any()) {choose(['break', 'continue'])};"
            case "while":
                return f"while (any()) {{ {self.block(depth - 1, True)} }}"
            case "do":
                return f"do {{ {self.block(depth - 1, True)} }} while (any());"
            case kind:
                first, second = (self.block(depth - 1, in_loop) for _ in range(2))
                if kind == "if":
                    return f"if (any()) {{ {first} }} else {{ {second} }}"
                return f"switch (any() + any()) {{ case 0: {first} case 1: {second} }}"


def test_every_value_that_a_run_shows_is_predicted(tmp_path):
    count = 60
    source = "int at;\n" + "".join(
        f"void f{seed}(void) {{ long x = 0, y = 0; {Program(seed).text} }}\n"
        for seed in range(count)
    )
    reading = lower(tmp_path, source)
    runs = "".join(f"for (of = {n}, i = 0; i < 200; i++) f{n}();" for n in range(count))
    driver = f"""#include <stdio.h>
    #include <stdlib.h>
    static int of, i;
    int any(void) {{ return rand() % 5 < 2; }}
    void sink(long value);
    {source}
    void sink(long value) {{ printf("%d %d %ld\\n", of, at, value); }}
    int main(void) {{ {runs} }}"""
    subprocess.run(["cc", "-xc", "-", "-o", tmp_path / "run"], input=driver, text=True, check=True)
    lines = set(subprocess.check_output(tmp_path / "run", text=True).splitlines())
    predicted = [arguments(function(reading, f"f{seed}"), "sink") for seed in range(count)]
    assert len(lines) > 500
    for seed, place, value in (map(int, line.split()) for line in lines):
        assert value in predicted[seed][place], Program(seed).text
