"""A struct that only lies over memory from elsewhere is still listed."""

from harness import memshift

PROGRAM = """struct table { int n; long readers[1]; };
long reader(struct table *t, int i) { return t->readers[%s]; }
"""


def test_a_variable_index_shows_that_the_array_goes_on(tmp_path):
    (tmp_path / "a.c").write_text(PROGRAM % "i")
    assert "blocked: table.readers" in memshift(tmp_path, "scan", "-j1").text
    (tmp_path / "a.c").write_text(PROGRAM % "0")
    assert "No trailing array found" in memshift(tmp_path, "scan", "-j1").text


def test_the_offset_of_a_variable_element_shows_it_too(tmp_path):
    (tmp_path / "a.c").write_text(
        "#include <stddef.h>\n#include <stdlib.h>\nstruct vec { int n; short buf[4]; };\n"
        "int main(int n, char **words)\n"
        "{ struct vec *v = malloc(offsetof(struct vec, buf[n])); v->buf[0] = 1; free(v); }\n"
    )
    assert "convertible: vec.buf" in memshift(tmp_path, "scan", "-j1").text
