"""Every case of the C test programs that need no driver, in each build that suits it."""

import pytest

from runtime.toolchain import cases_of, run, stats_of

PROGRAMS = {
    "objects": ["plain", "asan"],
    "wrappers": ["plain", "asan"],
    "malloc_family": ["plain", "asan"],
    "shipped_faults": ["plain", "asan"],
    "misuse": ["plain", "asan"],
    "random_operations": ["plain", "asan"],
    "custom_provider": ["plain", "asan"],
    "threads": ["plain", "asan", "tsan", "tsan-user"],
    "poison": ["asan-user"],
}
# The sanitizers' own allocators can deadlock in the child of a busy process.
NOT_RUN = {("fork_under_load", build) for build in ("asan", "tsan-user")}


@pytest.mark.parametrize(
    ("name", "build", "case"),
    [
        (name, build, case)
        for name, builds in PROGRAMS.items()
        for build in builds
        for case in cases_of(name)
        if (case, build) not in NOT_RUN
    ],
)
def test_case_passes_and_leaves_no_block(c_program, name, build, case):
    assert stats_of(run(c_program(name, build), case))["live_blocks"] == 0


@pytest.mark.parametrize("case", cases_of("pages"))
def test_pages(c_program, case):
    run(c_program("pages", "plain"), case)


@pytest.mark.parametrize("name", ["shipped_faults", "random_operations"])
def test_without_statistics(c_program, name):
    """With them off, the aligned heap keeps no record of most blocks."""
    for case in cases_of(name):
        assert run(c_program(name, "plain"), case, MEMSHIFT_STATS="").stderr == ""
