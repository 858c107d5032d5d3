"""Work grows with the input, and not with its square. It is counted in calls, never timed."""

import cProfile
import subprocess
import sys

import pytest

import memshift

STRUCT = """\
struct s{0} {{ int n; double d{0}[]; }};
void f{0}(int n) {{ struct s{0} *p = malloc(sizeof *p + n * 8); p->d{0}[0] = 1; free(p); }}
"""
SITE = """\
void f{0}(int n) {{ float *a = xm(n); char *b = malloc(n); g[{0} % 9] = b; free(a); free(g[0]); }}
"""
PRELUDE = """\
#include <stdlib.h>
void *xm(size_t n) { void *p = malloc(n); if (!p) abort(); return p; }
void *g[9];
int main(void) { return 0; }
"""


def calls(root, template, count, rule):
    root.mkdir()
    (root / "a.c").write_text(PRELUDE + "".join(map(template.format, range(count))))
    with cProfile.Profile() as profile:
        result = memshift.diff(root, memshift.Options(jobs=1, cache=False, **{rule: True}))
    assert sum(line.startswith(b"-void f") for line in result.patch.splitlines()) == count
    return sum(entry.callcount for entry in profile.getstats())


@pytest.mark.parametrize(
    ("template", "rule", "count"),
    [(STRUCT, "all_arrays", 60), (SITE, "malloc", 150)],
    ids=["structs", "sites"],
)
def test_four_times_the_changes_take_at_most_five_times_the_calls(tmp_path, template, rule, count):
    calls(tmp_path / "imports", template, 1, rule)
    few, many = (calls(tmp_path / str(n), template, n, rule) for n in (count, 4 * count))
    assert many < 5 * few


def test_a_table_of_data_takes_little_memory(tmp_path):
    rows = ("0x5a, " * 12 + "\n") * 42_000
    table = f"unsigned char table[] = {{\n{rows}}};\n"
    (tmp_path / "a.c").write_text(PRELUDE + table + STRUCT.format(0))
    # Through a small parent, since a child's peak starts at that of the process that forked it.
    peak = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", peak, sys.executable, "-m", "memshift", "scan", "-j1"]
    output = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert "convertible" in output
    assert int(output.split()[-1]) < 300 * 1024
