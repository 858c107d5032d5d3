"""`scan` as a plan, and what a summary says, with the real planner."""

import json
import subprocess
from dataclasses import astuple

import pytest

import memshift
from harness import memshift as run
from harness import runtime_flags

PROGRAM = """\
#include <stdio.h>
#include <stdlib.h>
typedef struct wave {
    int count;
    double data[1];
} Wave;
typedef struct wave Signal;
static size_t asked;
static void *take(size_t size) { return malloc(size); }
int main(void)
{
    Wave *w = take(sizeof(Wave) + 3 * sizeof(double));
    w->data[0] = w->data[3] = 1;
    free(w);
    return (int)asked;
}
"""


@pytest.fixture
def root(tmp_path):
    (tmp_path / "main.c").write_text(PROGRAM)
    return tmp_path


def scanned(root, **options):
    (array,) = memshift.scan(root, memshift.Options(jobs=1, **options)).arrays
    return array


def test_a_scan_lists_each_site(root):
    places = [(site.line, site.kind) for site in scanned(root).sites]
    assert places == [(12, "allocation"), (13, "access"), (13, "access"), (14, "free")]
    assert "    allocated at main.c:12\n    freed at main.c:14\n" in run(root, "scan", "-j1").text


@pytest.mark.parametrize(
    ("options", "cost"),
    [
        ({}, (128, "separate", 136, False)),
        ({"align": "page"}, ("page", "separate", 4104, False)),
        ({"layout": "inline", "align": 64}, (64, "inline", 88, False)),
    ],
)
def test_the_cost_follows_the_placement(root, options, cost):
    assert astuple(scanned(root, **options).cost) == cost


def test_an_allocator_that_counts_pays_for_the_array_twice(root):
    (root / "memshift.toml").write_text("[allocators.take]\nsize = 0\ncounts = true\n")
    assert "and the array's size again" in run(root, "scan", "-j1").text


@pytest.mark.parametrize("profile", ["gpu-cache-line", "opencl-zero-copy"])
def test_the_inline_cost_is_what_the_program_asks_for(root, profile):
    options = {"layout": "inline", "profile": profile}
    cost = scanned(root, **options).cost
    assert memshift.apply(root, memshift.Options(all_arrays=True, jobs=1, **options)).changes
    source = root / "main.c"
    source.write_text(source.read_text().replace("{ return m", '{ printf("%zu", size); return m'))
    compiling, linking = runtime_flags()
    subprocess.run(["gcc", *compiling, source, *linking, "-o", root / "app"], check=True)
    assert int(subprocess.check_output(root / "app")) == 16 + 3 * 8 + cost.bytes_per_object


def test_a_second_apply_says_that_the_work_was_done_before(root):
    assert "main.c:5: converted: Wave.data" in run(root, "apply", "-j1", "--all-arrays").text
    again = run(root, "apply", "-j1", "--array", "Wave.data")
    assert again.status == 0
    assert ": already converted: Wave.data\n" in again.text
    assert "1 trailing array is already converted.\n" in again.text
    assert again.text.endswith("1 aligned.\nNothing to change.\n")


def test_the_summary_finds_a_structs_table_under_any_of_its_names(root):
    (root / "memshift.toml").write_text("[structs.Signal]\nalign = 8192\n")
    report = json.loads(run(root, "diff", "-j1", "--array", "wave.data", "--format=json").stdout)
    assert report["alignment"] == report["arrays"][0]["cost"]["alignment"] == 8192


LOST_TYPE = """\
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
enum { COUNT = 200000 };
struct s { long n; char t[]; };
static void *all[COUNT];
int main(int argc, char **argv) {
    for (int i = 0; i < COUNT; i++) {
        struct s *p = malloc(sizeof *p + 32);
        p->t[0] = 1;
        all[i] = i == argc - 5 ? malloc(1) : (void *)p;
    }
    long size, resident = 0;
    if (fscanf(fopen("/proc/self/statm", "r"), "%ld %ld", &size, &resident) != 2) return 1;
    printf("%ld\\n", resident * sysconf(_SC_PAGESIZE) / COUNT);
    for (int i = 0; i < COUNT; i++) free(all[i]);
}
"""


def test_the_cost_counts_the_owner_table(tmp_path):
    def measured():
        command = ["gcc", "a.c", *runtime_flags()[0], *runtime_flags()[1]]
        subprocess.run(command, cwd=tmp_path, check=True)
        return int(subprocess.check_output(tmp_path / "a.out"))

    (tmp_path / "a.c").write_text(LOST_TYPE)
    before = measured()
    [array] = memshift.scan(tmp_path).arrays
    assert memshift.apply(tmp_path, memshift.Options(all_arrays=True)).files
    assert 0.6 < (measured() - before) / array.cost.bytes_per_object < 1.4
