"""Where the runtime's header goes, and what is said of an edit that a macro prints."""

from harness import memshift

INCLUDE = '#include "memshift.h"\n'


def rewritten(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text)
    outcome = memshift(folder, "apply", "-j1", "--malloc", "--memory", "usm")
    assert outcome.status == 0, outcome.text
    return {name: (folder / name).read_text() for name in files}, outcome.text


def test_it_stays_out_of_a_branch_with_no_includes(tmp_path):
    source = (
        "#include <stdlib.h>\n\nint size = 8;\n\n"
        "#ifdef CHECKED\n#include <assert.h>\n#define DROP(p) assert(p)\n"
        "#else\n#define DROP free\n#endif\n"
        "int main(void) { DROP(malloc(size)); }\n"
    )
    files, _ = rewritten(tmp_path, {"main.c": source})
    assert files["main.c"].startswith("#include <stdlib.h>\n" + INCLUDE)
    assert files["main.c"].count(INCLUDE) == 1


def test_a_file_with_no_includes_gets_it_from_its_includer(tmp_path):
    main = '#include <stdlib.h>\n#include "part.c"\nint main(void) { work(); }\n'
    part = "static void work(void) { free(malloc(8)); }\n"
    files, _ = rewritten(tmp_path, {"main.c": main, "part.c": part})
    assert INCLUDE + '#include "part.c"' in files["main.c"]
    assert files["part.c"] == "static void work(void) { memshift_free(memshift_usm_malloc(8)); }\n"


def test_an_edit_that_a_macro_prints_is_noted(tmp_path):
    source = (
        "#include <stdio.h>\n#include <stdlib.h>\n#define TRACE(e) (puts(#e), e)\n"
        "int main(void) { free(TRACE(malloc(8))); }\n"
    )
    _, report = rewritten(tmp_path, {"main.c": source})
    assert "note: stringified: `TRACE` makes a string" in report


def test_continued_arguments_stay_in_line(tmp_path):
    call = "    p = realloc(p,\n                8);\n"
    source = f"#include <stdlib.h>\nint main(void) {{\n    void *p = 0;\n{call}    free(p);\n}}\n"
    files, _ = rewritten(tmp_path, {"main.c": source})
    assert f"    p = memshift_usm_realloc(p,\n{' ' * 29}8);\n" in files["main.c"]
