"""Which files the build, or two definitions of one function, keep apart."""

import pytest

from memshift.csource.tree import SourceTree
from memshift.project.load import load_project
from memshift.project.programs import Programs
from project.layout import write

SOURCES = {
    "a.c": "void a_work(void);\nint main(void) { a_work(); }\n",
    "a_work.c": '#include "a_work.h"\nvoid a_work(void) {}\n',
    "a_work.h": "",
    "b.c": "void b_work(void);\nint main(void) { b_work(); }\n",
    "b_work.c": "void\nb_work(void)\n{\n}\n",
    "common.c": "void common(void) {}\n",
}
BUILDS = {
    "CMakeLists.txt": """
        set(A a.c a_work.c)
        add_library(common common.c)
        add_executable(a ${A})
        add_executable(b b.c)
        target_sources(b PRIVATE b_work.c)
    """,
    "meson.build": """
        common = static_library('common', 'common.c')
        a = files('a.c', 'a_work.c')
        executable('a', a, link_with: common)
        executable('b', ['b.c', 'b_work.c'], link_with: common)
    """,
    "Makefile.am": """
bin_PROGRAMS = a b-tool
noinst_LIBRARIES = libcommon.a
libcommon_a_SOURCES = common.c
a_SOURCES = a.c a_work.c
b_tool_SOURCES = b.c b_work.c
""",
    "Makefile": """
A = a.c a_work.c
all: a b
libcommon.a: common.o
\tar rc $@ $^
a: $(patsubst %.c,obj/%.o,$(A)) libcommon.a
b: b.o
\t$(CC) -o $@ b.o b_work.o -lcommon
a.o b.o: a_work.h
""",
}


def programs_of(root, files, *scope):
    write(root, files)
    project = load_project(scope)
    return Programs(project, SourceTree(root, project.sources))


@pytest.mark.parametrize("build", BUILDS)
def test_each_build_system_separates_its_executables_and_not_its_library(root, build):
    programs = programs_of(root, {**SOURCES, build: BUILDS[build]})
    assert programs.are_apart("a_work.c", "b_work.c")
    assert programs.are_apart("a_work.h", "b.c")
    assert not programs.are_apart("a_work.c", "a.c")
    assert not programs.are_apart("common.c", "b_work.c")


def test_without_a_build_only_the_mains_are_apart(root):
    programs = programs_of(root, SOURCES)
    assert programs.are_apart("a.c", "b.c")
    assert not programs.are_apart("a_work.c", "b_work.c")
    assert not programs.are_apart("a_work.c", "b.c")


@pytest.mark.parametrize(
    ("build", "more"),
    [
        ("CMakeLists.txt", "file(GLOB ALL *_work.c)\nadd_library(all SHARED ${ALL})"),
        ("CMakeLists.txt", "our_plugin(p a_work.c)"),
        ("CMakeLists.txt", "aux_source_directory(. ALL)"),
        ("CMakeLists.txt", "target_sources(b PRIVATE a_work.c)"),
        ("CMakeLists.txt", "target_compile_definitions(a PRIVATE main=a_main)"),
        ("meson.build", "shared_module('p', a)"),
        ("Makefile.am", "LDADD = a_work.o"),
        ("Makefile", "plugin: a.o a_work.o\n\t$(CC) -shared -o $@ $^"),
        ("Makefile", "libcommon.a: $(shell cat objects)"),
        ("Makefile", "%: %.o a_work.o"),
    ],
)
def test_a_source_that_may_be_linked_in_another_way_is_not_apart(root, build, more):
    programs = programs_of(root, {**SOURCES, build: f"{BUILDS[build].rstrip(' ')}{more}\n"})
    assert not programs.are_apart("a_work.c", "b_work.c")


def test_a_program_has_what_it_calls_whatever_the_build_seems_to_say(root):
    calling = {"b_work.c": "void b_work(void) { a_work(); }\n"}
    programs = programs_of(root, {**SOURCES, **calling, "Makefile": BUILDS["Makefile"]})
    assert not programs.are_apart("a_work.c", "b.c")


def test_a_variable_with_the_name_of_a_function_is_no_call(root):
    naming = {"b_work.c": "void b_work(void) { int a_work = 0; }\n"}
    programs = programs_of(root, {**SOURCES, **naming, "Makefile": BUILDS["Makefile"]})
    assert programs.are_apart("a_work.c", "b.c")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("void a_work(void) {}", True),
        ("static void\na_work(void) {}", False),
        ("__attribute__((weak))\nvoid a_work(void) {}", False),
        ("#ifdef ALONE\nvoid a_work(void) {}\n#endif", False),
        ('void a_work(void) { dlopen("p", 0); }', False),
    ],
)
def test_two_definitions_of_one_function_make_rivals(root, text, expected):
    programs = programs_of(root, {**SOURCES, "b_work.c": text + "\n"})
    assert programs.are_rivals("a_work.c", "b_work.c") is expected


@pytest.mark.parametrize(
    ("text", "is_needed"),
    [("", False), ('#include "a_work.h"\n', True), ("void f(void) { common(); }\n", True)],
)
def test_a_path_leaves_out_only_the_programs_that_share_nothing(root, text, is_needed):
    files = {**SOURCES, "b_work.c": text, "Makefile": BUILDS["Makefile"]}
    project = programs_of(root, files, "a.c").needed_for_scope()
    others = {"b.c", "b_work.c"} if is_needed else set()
    assert {unit.path for unit in project.units} == {"a.c", "a_work.c", "common.c", *others}


def test_a_function_that_a_programs_header_defines_is_its_own(root):
    own = {"b_work.c": '#include "b.h"\nvoid b_work(void) { a_work(); }\n'}
    own["b.h"] = "#ifndef B_H\n#define B_H\nvoid a_work(void) {}\n#endif\n"
    programs = programs_of(root, {**SOURCES, **own, "Makefile": BUILDS["Makefile"]})
    assert programs.are_apart("a_work.c", "b.c")


@pytest.mark.parametrize(("text", "is_kept"), [("", False), ('char *k = "b/step.cl";\n', True)])
def test_another_programs_kernel_is_left_out_unless_it_is_named(root, text, is_kept):
    main = "int main(void) {}\n"
    files = {"a/main.c": text + main, "b/main.c": main, "b/step.cl": ""}
    assert ("b/step.cl" in programs_of(root, files, "a").needed_for_scope().sources) is is_kept


def test_a_program_that_shares_only_a_variable_is_kept(root):
    main = "int main(void) {}\n"
    files = {"a/main.c": main, "b/main.c": "extern int *table;\n" + main, "lib.c": "int *table;\n"}
    assert "b/main.c" in programs_of(root, files, "a").needed_for_scope().sources


@pytest.mark.parametrize(
    ("text", "expected"), [("", True), ("void f(void) { common(); }\n", False)]
)
def test_a_program_that_names_nothing_else_gets_no_other_blocks(root, text, expected):
    programs = programs_of(root, {**SOURCES, "tool.c": text + "int main(void) {}\n"})
    assert programs.is_stranger("common.c", "tool.c") is expected
