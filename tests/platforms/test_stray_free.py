"""On Windows, libc's `free` cannot take a block of the aligned heap."""

from harness import memshift
from platforms.windows import run_in_wine
from project.layout import entry, write, write_database

MAIN = """\
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#ifdef _WIN32
#endif
void adopt(const double *);
int main(void) {
    double *given = malloc(64);
    float *own = malloc(64);
    adopt(given);
    own = realloc(own, 100000);
    printf("%d\\n", (int)((uintptr_t)own % 128));
    free(own);
    return 0;
}
"""
LIBRARY = "#include <stdlib.h>\nvoid adopt(const double *p) { free((void *)p); }\n"


def test_a_block_that_a_library_may_free_stays(root, tmp_path):
    write(root, {"memshift.toml": "", "main.c": MAIN})
    write(tmp_path, {"library.c": LIBRARY})
    assert "library-may-free" in memshift(root, "apply", "--malloc", "-j1").text
    assert "given = malloc(64)" in (root / "main.c").read_text()
    assert run_in_wine(tmp_path, root / "main.c", tmp_path / "library.c") == "0\n"


def test_it_moves_if_the_project_is_never_built_there(root):
    write(root, {"memshift.toml": 'never_defined = ["_WIN32"]\n', "main.c": MAIN})
    done = memshift(root, "diff", "--malloc", "-j1")
    assert b"given = memshift_aligned_malloc(64)" in done.stdout


def test_a_realloc_that_a_library_frees_for_is_not_pulled_along(root, tmp_path):
    code = """
        #include <windows.h>
        #include <stdlib.h>
        void adopt(const double *);
        static void *grow(void *old) { return realloc(old, 4000); }
        static float *make(void) { return malloc(64); }
        int main(void) { free(grow(make())); adopt(grow(NULL)); return 0; }
        """
    write(root, {"memshift.toml": 'malloc = true\nmalloc_functions = ["make"]\n', "main.c": code})
    write(tmp_path, {"library.c": LIBRARY})
    memshift(root, "apply", "-j1")
    assert "aligned_realloc" not in (root / "main.c").read_text()
    assert run_in_wine(tmp_path, root / "main.c", tmp_path / "library.c") == ""


def test_a_database_from_windows_is_a_sign(root):
    write(root, {"memshift.toml": "", "main.c": MAIN.replace("#ifdef _WIN32\n#endif\n", "")})
    write_database(root, entry(root, "main.c", "cl.exe /c main.c"))
    assert "library-may-free" in memshift(root, "diff", "--malloc", "-j1").text
