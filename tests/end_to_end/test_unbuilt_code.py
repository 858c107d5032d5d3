"""`never_defined` and `exclude`: the user's word that some code is not built."""

import pytest

from harness import Wrong, memshift, run, runtime_flags, snapshot
from project.layout import write

USM = ("-j1", "--malloc", "--memory", "usm")
VECTOR = """#include <stdlib.h>
void cblas_sscal(int n, float factor, float *x, int stride) { while (n--) x[n * stride] *= factor; }
#include "tuning.h"
struct vector { float *values; } v;
int main(void) {
    v.values = calloc(9, sizeof(float));
#ifdef HAVE_BLAS
    cblas_sscal(9, 2, v.values, 1);
#endif
#if defined(HAVE_VENDOR) && LEVEL > 1 /* takes it over */
    vendor_adopt(v.values);
#elif !defined(HAVE_QUEUE)
    TUNE(v.values);
#else
    queue_adopt(v.values);
#endif
    free(v.values);
}
"""
TUNING = """#ifdef HAVE_TUNER
#define TUNE(p) tuner_adopt(p)
#else
#define TUNE(p) ((p)[0] = 1)
#endif
#ifdef HAVE_HOOKS
#include "hooks.h"
#endif
"""
HOOKS = "extern struct vector { float *values; } v;\nvoid hook(void) { hooks_adopt(v.values); }\n"
WRONG_WITH = ["HAVE_VENDOR", "HAVE_QUEUE", "HAVE_TUNER", "HAVE_HOOKS"]


def builds(folder, *flags):
    compiling, linking = runtime_flags()
    run(["gcc", "-w", "main.c", *flags, *compiling, *linking, "-o", "../main"], folder)
    return run(["../main"], folder).returncode == 0


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_only_the_branches_that_would_be_wrong_become_errors(tmp_path, line_end):
    files = {"main.c": VECTOR, "tuning.h": TUNING, "hooks.h": HOOKS}
    folder = write(tmp_path / "p", {name: t.replace("\n", line_end) for name, t in files.items()})
    assert "blocked" in memshift(folder, "diff", *USM).text
    write(folder, {"memshift.toml": f"never_defined = {['HAVE_BLAS', *WRONG_WITH]}"})
    assert memshift(folder, "apply", *USM).status == 0
    after = snapshot(folder)
    assert b"memshift_usm_calloc" in after["main.c"]
    assert after["main.c"].count(line_end.encode()) == after["main.c"].count(b"\n")
    assert builds(folder, "-DHAVE_BLAS")
    for macro in WRONG_WITH:
        with pytest.raises(Wrong, match="memshift has not migrated this branch"):
            builds(folder, f"-D{macro}", "-DLEVEL=2")
    assert memshift(folder, "apply", *USM).status == 0
    assert snapshot(folder) == after


def test_a_branch_that_would_break_a_converted_struct_becomes_an_error(tmp_path):
    text = """#include <stdlib.h>
#ifdef HAVE_DUMP
#include <dump.h>
#endif
struct wave { int n; float data[1]; };
int main(void) {
    struct wave *w = calloc(1, sizeof *w + 36);
#ifdef HAVE_DUMP
    dump_bytes(w, sizeof *w + 36);
#endif
#ifdef HAVE_CHECKS
    w->data[w->n] = 1;
#endif
    free(w);
}
"""
    config = 'never_defined = ["HAVE_DUMP", "HAVE_CHECKS"]'
    folder = write(tmp_path / "p", {"main.c": text, "memshift.toml": config})
    assert memshift(folder, "apply", "-j1", "--array", "wave.data").status == 0
    assert (folder / "main.c").read_text().count("#error") == 1
    assert builds(folder, "-DHAVE_CHECKS")
    with pytest.raises(Wrong, match="memshift has not migrated this branch"):
        builds(folder, "-DHAVE_DUMP", "-I.", f"-I{write(tmp_path, {'dump.h': ''})}")


MAIN = """#include <stdlib.h>
#include "context.h"
struct context c;
void scale(struct context *x, float *out) { out[0] = 1; }
int main(void) {
    c.gains = malloc(64 * sizeof(float));
    c.wave = malloc(sizeof(struct wave) + 8);
    scale(&c, c.gains);
    free(c.gains);
    free(c.wave);
}
"""
CONTEXT = """struct wave { int n; float data[1]; };
struct context { float *gains; struct wave *wave; };
extern struct context c;
"""


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("fast.h", "#ifdef ODD\nvoid scale(ctx_t *x, real_t *out) { put(out, x->wave); }\n#endif"),
        ("fast.c", '#include "../context.h"\nvoid f(void) { put(LANES, c.gains, (v8)c.wave); }'),
        ("fast.y", '%{\n#include "../context.h"\n%}\n%%\nstart: { put(c.gains, c.wave); };'),
    ],
)
def test_excluding_a_file_that_does_not_parse_lifts_its_blockers(tmp_path, name, text):
    files = {"main.c": MAIN, "context.h": CONTEXT, f"dsp/{name}": f"{text}\n"}
    arguments = ("diff", *USM, "--all-arrays")
    assert ": unread-code: " in memshift(write(tmp_path, files), *arguments).text
    write(tmp_path, {"memshift.toml": 'exclude = ["dsp/"]'})
    outcome = memshift(tmp_path, *arguments).text
    assert "blocked" not in outcome
    assert "c.gains = memshift_usm_malloc" in outcome
