"""Which text is parsed, how often, and what is said of the text that does not parse."""

import json
from itertools import chain

import pytest

from app.sample import write
from harness import memshift, run, runtime_flags
from memshift.frontend import workers

FILTER = "#include <stdlib.h>\nstruct filter { int n; float taps[]; };\n"
MAIN = """\
struct gain { float level; };
int main(void)
{
    struct filter *f = ZEROED(struct filter, sizeof *f + 8 * sizeof(float));
    struct gain *g = ZEROED(struct gain, sizeof *g);
    f->taps[7] = g->level;
    %s
    free(f);
    free(g);
}
"""
ZEROED = "#define ZEROED(type, size) calloc(1, size)\n"


@pytest.fixture
def parsed(monkeypatch):
    """The files that the parser was given."""
    paths, answers = [], workers.Workers.answers

    def counted(self, requests):
        paths.extend(request.path for request in requests)
        return answers(self, requests)

    monkeypatch.setattr(workers.Workers, "answers", counted)
    return paths


def blockers(root):
    outcome = memshift(root, "diff", "--array", "filter.taps", "--format", "json", "--no-cache")
    [array] = json.loads(outcome.stdout)["arrays"]
    return [(each["code"], each["message"]) for each in array["blockers"]]


def list_units(root, *commands):
    entries = [{"directory": str(root), "file": c.split()[-1], "command": c} for c in commands]
    write(root, {"compile_commands.json": json.dumps(entries)})


def test_a_definition_for_cxx_in_a_c_file_gets_its_twin(tmp_path):
    cxx = "#define ZEROED(type, size) static_cast<type *>(calloc(1, size))\n"
    macros = f"#ifdef __cplusplus\n{cxx}#else\n{ZEROED}#endif\n"
    root = write(tmp_path / "project", {"main.c": FILTER + macros + MAIN % ""})
    assert memshift(root, "apply", "--array", "filter.taps").status == 0
    for language in ("c", "c++"):
        build = ["g++", "-fsanitize=address", "-x", language, "main.c", "-x", "none"]
        assert run([*build, *chain(*runtime_flags()), "-o", "../app"], root).returncode == 0
        assert run(["../app"], root).returncode == 0


def test_a_definition_that_does_not_parse_is_named_with_the_error(tmp_path):
    broken = "#define ZEROED(type, size) arena_calloc(the_arena, size)\n"
    macros = f"#ifdef ARENA\n{broken}#else\n{ZEROED}#endif\n"
    [(code, message)] = blockers(write(tmp_path, {"main.c": FILTER + macros + MAIN % ""}))
    assert code == "unread-code"
    assert "`ZEROED` as main.c:4 defines it: use of undeclared identifier 'the_arena'" in message


def test_a_parse_error_is_reported_as_that(tmp_path):
    maker = "struct filter *make(int n) { return malloc(sizeof(struct filter) + n * 4); }\n"
    user = "int main(void) { struct filter *f = make(LENGTH); f->taps[0] = 1; free(f); }\n"
    found = blockers(write(tmp_path, {"main.c": FILTER + maker + user}))
    assert {code for code, _ in found} == {"unread-code"}
    assert all("use of undeclared identifier 'LENGTH'" in message for _, message in found)


def test_conditions_that_go_together_take_one_parse(tmp_path, parsed):
    branches = "".join(f"\n#ifdef WITH_{n}\nf->taps[{n}] = 1;\n#endif\n" for n in range(6))
    assert blockers(write(tmp_path, {"main.c": FILTER + ZEROED + MAIN % branches})) == []
    assert parsed == ["main.c"] * 2


def test_a_branch_that_does_not_parse_hides_nothing_in_another(tmp_path):
    broken = "\n#ifdef BROKEN\nif (f) { unknown_type x; {\n#endif\n"
    hazard = "#ifdef SAVES\nfgets((char *)f, 36, stdin);\n#endif\n"
    text = "#include <stdio.h>\n" + FILTER + ZEROED + MAIN % (broken + hazard)
    assert any("fgets" in message for _, message in blockers(write(tmp_path, {"main.c": text})))


def test_a_definition_that_only_looks_through_a_pointer_is_not_parsed(tmp_path, parsed):
    macros = "#ifdef CHECKED\n#define CHECK(c) if (!(c)) abort()\n#else\n#define CHECK(c)\n#endif\n"
    text = FILTER + ZEROED + macros + MAIN % "CHECK(f != NULL && f->n == 0);"
    assert blockers(write(tmp_path, {"main.c": text})) == []
    assert parsed == ["main.c"]


def test_flags_that_the_parser_ignores_take_no_parse(tmp_path, parsed):
    write(tmp_path, {"main.c": FILTER + ZEROED + MAIN % ""})
    list_units(tmp_path, "cc -Wall -o one.o -c main.c", "cc -g -o other.o -c main.c")
    assert blockers(tmp_path) == []
    assert parsed == ["main.c"]


@pytest.mark.parametrize(
    ("text", "parses"),
    [
        ("#if defined(SHARED) && defined(STATIC)\n#error both\n#endif\n", 1),
        ("#ifdef OTHER_PLATFORM\n#ifdef SHARED\nint exported;\n#endif\n#endif\n", 1),
        ("#ifdef SHARED\nint exported;\n#endif\n", 2),
    ],
)
def test_a_unit_is_parsed_again_only_for_a_macro_that_counts(tmp_path, parsed, text, parses):
    write(tmp_path, {"main.c": text + FILTER + ZEROED + MAIN % ""})
    list_units(tmp_path, "cc -c main.c", "cc -DSHARED -Dlib_EXPORTS -fPIC -c main.c")
    assert blockers(tmp_path) == []
    assert parsed == ["main.c"] * parses


def test_a_file_that_a_listed_unit_includes_is_not_read_again(tmp_path, parsed):
    write(tmp_path, {"all.c": '#include "main.c"\n', "main.c": FILTER + ZEROED + MAIN % ""})
    list_units(tmp_path, "cc -c all.c")
    assert blockers(tmp_path) == []
    assert parsed == ["all.c"]


def test_a_unit_that_another_includes_with_macros_of_its_own_is_read_there_too(tmp_path):
    declared = "void release(void *);\n"
    files = {
        "main.c": FILTER + ZEROED + MAIN % "",
        "test.c": f'#include <stdlib.h>\n{declared}#define free release\n#include "main.c"\n',
    }
    list_units(write(tmp_path, files), "cc -c main.c", "cc -c test.c")
    assert any("release" in message for _, message in blockers(tmp_path))


def test_a_pasted_name_in_inactive_code_is_read(tmp_path):
    maker = "struct filter *filter_new(void) { return calloc(1, sizeof(struct filter) + 32); }\n"
    macro = "#define METHOD(name) filter_##name\nvoid keep(void *);\n"
    user = "int main(void) {\n#ifdef KEEPS\nkeep(METHOD(new)());\n#endif\n}\n"
    found = blockers(write(tmp_path, {"main.c": FILTER + maker + macro + user}))
    assert any("keep" in message for _, message in found)
