"""Work grows with the input, and not with its square. It is counted in calls, never timed."""

import cProfile
import subprocess
import sys

import memshift

STRUCT = """\
struct s{0} {{ int n; double d{0}[]; }};
void f{0}(int n) {{ struct s{0} *p = malloc(sizeof *p + n * 8); p->d{0}[0] = 1; free(p); }}
"""
PRELUDE = "#include <stdlib.h>\n"


def calls(root, count):
    root.mkdir()
    (root / "a.c").write_text(PRELUDE + "".join(map(STRUCT.format, range(count))))
    with cProfile.Profile() as profile:
        result = memshift.diff(root, memshift.Options(all_arrays=True, jobs=1, cache=False))
    assert len(result.changes) == count
    return sum(entry.callcount for entry in profile.getstats())


def test_four_times_the_structs_take_at_most_five_times_the_calls(tmp_path):
    calls(tmp_path / "imports", 1)
    assert calls(tmp_path / "many", 240) < 5 * calls(tmp_path / "few", 60)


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
