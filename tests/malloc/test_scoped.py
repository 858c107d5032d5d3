"""A block that a library is given moves only if its own function frees it on every way out."""

import json

import pytest

from harness import memshift

PRELUDE = """\
#include <setjmp.h>
#include <stdlib.h>
#include <library_macros.h>
#define TRY(call) do { if (!(call)) return 0; } while (0)
#define MUST(call) do { if (!(call)) exit(1); } while (0)
#define FORGET(p) ((p) = 0)
#define LEND(p) lend(p)
#define FORGET_V v = 0
int lend(float *); int other(void); void give(float *); void show(const float *);
static void check(int failed) { if (failed) exit(1); }
jmp_buf recovery;
"""
LIBRARY_MACROS = "#define LIB_CLEAR(p) ((p) = 0)\n#define LIB_RETURN_NONE return 0\n"
NEW = "float *v = malloc(8);"

MOVES = {
    "straight": f"{NEW} lend(v); free(v);",
    "cast": "float *v; v = (float *)malloc(8); lend(v); free((void *)v);",
    "null_return": f"{NEW} if (v == NULL) return 1; lend(v); free(v);",
    "tested_in_place": "float *v; if (!(v = malloc(8))) return 1; lend(v); free(v);",
    "freed_on_error": f"{NEW} if (lend(v)) {{ free(v); return 1; }} free(v);",
    "loop": f"{NEW} while (lend(v)) {{ if (other()) break; v[0] = 1; }} free(v);",
    "each_round": f"while (other()) {{ {NEW} lend(v); free(v); }}",
    "goto_the_free": f"{NEW} if (lend(v)) goto out; other(); out: free(v);",
    "early_goto": f"{NEW} if (!v) goto fail; lend(v); free(v); return 0; fail: free(v);",
    "through_a_macro": f"{NEW} LEND(v); free(v);",
    "guarded": f"{NEW} lend(v); if (v) free(v);",
    "guarded_in_braces": f"{NEW} lend(v); if (v != NULL) {{ free(v); }}",
    "aborts_on_failure": f"{NEW} if (lend(v)) abort(); free(v);",
    "given_each_round": f"{NEW} while (n--) give(v); free(v);",
    "given_if_set": f"{NEW} if (v) give(v); free(v);",
    "given_and_freed": f"{NEW} if (n) {{ give(v); free(v); return 0; }} free(v);",
    "shown_sometimes": f"{NEW} if (n) show(v); free(v);",
    "second_name_freed": f"{NEW} float *w = v; lend(v); v = 0; free(w);",
}
STAYS = {
    "exits_on_failure": f"{NEW} if (lend(v)) exit(1); MUST(lend(v)); free(v);",
    "helper_exits": f"{NEW} check(lend(v)); free(v);",
    "may_not_return": f"{NEW} if (n) give(v); free(v);",
    "never_freed": f"{NEW} lend(v);",
    "freed_if_refused": f"{NEW} if (!lend(v)) free(v);",
    "freed_in_a_branch": f"{NEW} if (!lend(v)) {{ free(v); }}",
    "freed_in_else": f"{NEW} if (other()) lend(v); else free(v);",
    "guarded_in_else": f"{NEW} if (other()) lend(v); else if (v) {{ free(v); }}",
    "returns_if_taken": f"{NEW} if (lend(v)) return 0; free(v);",
    "returns_the_call": f"{NEW} if (other()) return lend(v); free(v);",
    "cleared": f"{NEW} if (lend(v)) v = NULL; free(v);",
    "cleared_in_parentheses": f"{NEW} lend(v); (v) = NULL; free(v);",
    "cleared_by_address": "float *v, **at = &v; v = malloc(8); lend(v); *at = 0; free(v);",
    "cleared_by_macro": f"{NEW} lend(v); FORGET(v); free(v);",
    "cleared_by_name": f"{NEW} lend(v); FORGET_V; free(v);",
    "cleared_by_library": f"{NEW} lend(v); LIB_CLEAR(v); free(v);",
    "macro_returns": f"{NEW} TRY(lend(v)); free(v);",
    "library_returns": f"{NEW} if (lend(v)) LIB_RETURN_NONE; free(v);",
    "goto_past": f"{NEW} if (lend(v)) goto out; free(v); out:",
    "goto_a_taker": f"{NEW} if (other()) goto give; free(v); return 0; give: lend(v);",
    "continues": f"while (other()) {{ {NEW} if (lend(v)) continue; free(v); }}",
    "breaks": f"while (other()) {{ {NEW} if (lend(v)) break; free(v); }}",
    "switch_continues": f"for (;;) {{ {NEW} switch (lend(v)) {{ case 1: continue; }} free(v); }}",
    "next_case": f"{NEW} lend(v); switch (n) {{ case 0: free(v); case 1: return 1; }} free(v);",
    "next_round": f"{NEW} while (other()) {{ if (other()) return 0; lend(v); }} free(v);",
    "only_the_last": "float *v; while ((v = malloc(8)) && lend(v)) {} free(v);",
    "bare_loop": "float *v = 0; for (; n; n--) if ((v = malloc(8))) { lend(v); } free(v);",
    "lent_at_once": "float *v; if (lend(v = malloc(8))) return 0; free(v);",
    "second_name": "float *v, *w; w = v = malloc(8); if (lend(w)) return 0; free(v);",
    "static": "static float *v; v = malloc(8); lend(v); other(); free(v);",
    "jumps": f"{NEW} if (lend(v)) longjmp(recovery, 1); free(v);",
    "exits": f"{NEW} if (lend(v)) exit(other()); free(v);",
    "configured": f"{NEW} lend(v);\n#ifndef TAKES\nfree(v);\n#endif\n",
}


@pytest.fixture(scope="module")
def statuses(tmp_path_factory):
    project, library = tmp_path_factory.mktemp("project"), tmp_path_factory.mktemp("library")
    (library / "library_macros.h").write_text(LIBRARY_MACROS)
    cases = (MOVES | STAYS).items()
    functions = (f"int case_{name}(int n)\n{{\n{body} return n;\n}}\n" for name, body in cases)
    (project / "cases.c").write_text(PRELUDE + "".join(functions))
    command = {"directory": str(project), "file": "cases.c", "command": f"cc -I{library} cases.c"}
    (project / "compile_commands.json").write_text(json.dumps([command]))
    found = {}
    for heap in ("aligned", "usm"):
        outcome = memshift(project, "scan", "-j1", "--malloc", "--memory", heap, "--format", "json")
        for site in json.loads(outcome.stdout)["allocations"]:
            found.setdefault(site["function"], []).append(site["status"])
    return found


@pytest.mark.parametrize("name", MOVES)
def test_moves(statuses, name):
    assert statuses[f"case_{name}"] == ["convertible", "convertible"]


@pytest.mark.parametrize("name", STAYS)
def test_moves_only_to_the_aligned_heap(statuses, name):
    assert statuses[f"case_{name}"] == ["convertible", "blocked"]
