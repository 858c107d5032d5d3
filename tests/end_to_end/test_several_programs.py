"""Asking for one program leaves the others alone."""

import re

import pytest

from harness import memshift, run, runtime_flags
from project.layout import write

USM = ("-j1", "--malloc", "--memory", "usm")
HEADER = """#include <stdlib.h>
struct sim { double *grid; };
struct wave { int n; float data[1]; };
struct sim setup(void);
void finish(struct sim s, struct wave *w);
"""
SETUP = """#include "sim.h"
struct sim setup(void) {
    struct sim s = {calloc(100, sizeof(double))};
    return s;
}
void finish(struct sim s, struct wave *w) {
#ifdef WITH_NUMA
    struct numa_set *set = 0; numa_size_t bytes = set->size + s.grid[0];
#endif
    free(s.grid);
    free(w);
}
"""
MAIN = """#include "sim.h"
%s
int main(void) { struct sim s = setup(); %s finish(s, malloc(sizeof(struct wave) + 8)); }
"""
SHARING = ("void note(void *p);", "note(s.grid);")


def edited(outcome):
    return set(re.findall(r"^\+\+\+ b/(\S+)", outcome.text, re.MULTILINE))


@pytest.mark.parametrize("shares", [False, True], ids=["alone", "with a library"])
def test_a_sibling_neither_changes_nor_blocks(tmp_path, shares):
    files = {"common/note.c": "void *noted;\nvoid note(void *p) { noted = p; }\n"}
    for folder in ("cpu", "other"):
        files |= {
            f"{folder}/sim.h": HEADER,
            f"{folder}/setup.c": SETUP,
            f"{folder}/main.c": MAIN % (SHARING if shares else ("", "")),
            f"{folder}/Makefile": "sim: main.o setup.o\n\t$(CC) -o $@ $^ -lnote\n",
        }
    files["other/setup.c"] = SETUP.replace("free(w);", "adopt(s.grid, w);")
    outcome = memshift(write(tmp_path, files), "diff", "cpu", *USM, "--array", "wave.data")
    assert "blocked" not in outcome.text
    assert edited(outcome) == {"cpu/sim.h", "cpu/setup.c", "cpu/main.c"}


def test_a_cuda_copy_of_the_program_is_not_edited(tmp_path):
    upload = "void up(sim s, double *d) { cudaMemcpy(d, s.grid, 800, cudaMemcpyHostToDevice); }\n"
    files = {"cpu/sim.h": HEADER, "cpu/setup.c": SETUP, "cpu/main.c": MAIN % ("", "")}
    files |= {"gpu/sim.h": HEADER, "gpu/setup.cu": SETUP + upload, "gpu/main.cu": MAIN % ("", "")}
    files |= {"gpu/Makefile": "sim: main.o setup.o\n", "cpu/Makefile": "sim: main.o setup.o\n"}
    outcome = memshift(write(tmp_path, files), "diff", "cpu", *USM)
    assert edited(outcome) == {"cpu/setup.c", "cpu/main.c"}


def test_a_shared_wrapper_moves_with_the_frees_of_every_program(tmp_path):
    main = '#include "util.h"\nvoid %s_done(double *p);\nint main(void) { %s_done(make(9)); }\n'
    done = "#include <stdlib.h>\nvoid %s_done(double *p) { free(p); }\n"
    files = {
        "util.h": "double *make(int n);\n",
        "util.c": "#include <stdlib.h>\ndouble *make(int n) { return calloc(n, 8); }\n",
        "Makefile": "a: a.o a_done.o util.o\nb: b.o b_done.o util.o\n",
    }
    for name in "ab":
        files |= {f"{name}.c": main % (name, name), f"{name}_done.c": done % name}
    assert memshift(write(tmp_path, files), "apply", "util.c", *USM).status == 0
    compiling, linking = runtime_flags()
    for name in "ab":
        sources = [f"{name}.c", f"{name}_done.c", "util.c"]
        run(["gcc", "-fsanitize=address", *sources, *compiling, *linking, "-o", name], tmp_path)
        assert "usm_allocations=1" in run([f"./{name}"], tmp_path).stderr


LIBRARY = """#include <string.h>
#include "names.h"
char *name_of(int id) { return strdup(id ? "one" : "none"); }
"""
DRIVER = '#include <stdlib.h>\n#include "names.h"\nint main(void) { free(name_of(1)); }\n'


@pytest.mark.parametrize(
    ("files", "is_library"),
    [
        ({"names.c": f"{LIBRARY}#ifdef NAMES_MAIN\n{DRIVER}#endif\n"}, True),
        ({"tests/names.c": DRIVER}, True),
        ({"names_test.c": DRIVER}, True),
        ({"names.c": f"{LIBRARY}#ifndef NO_MAIN\n{DRIVER}#endif\n"}, False),
        ({"tool.c": DRIVER, "test.c": DRIVER}, False),
    ],
)
def test_a_self_test_does_not_make_a_library_a_program(tmp_path, files, is_library):
    write(tmp_path, {"names.h": "char *name_of(int id);\n", "names.c": LIBRARY, **files})
    assert (": caller-frees: " in memshift(tmp_path, "diff", *USM).text) is is_library
