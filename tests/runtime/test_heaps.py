"""Every case of the C test programs that need no driver, in each build that suits it."""

import pytest

from runtime.toolchain import cases_of, run, stats_of

# Statistics, like ASan, turn the heaps' fast paths off, so each program runs without them too.
COUNTED = {
    "objects": ["plain", "asan"],
    "wrappers": ["plain", "asan"],
    "unfinished": ["plain", "asan", "tsan"],
    "coroutines": ["plain"],
    "added_members": ["asan"],
    "inline_objects": ["asan"],
    "shifted_objects": ["plain", "asan"],
    "malloc_family": ["plain", "asan"],
    "shipped_faults": ["plain", "asan"],
    "misuse": ["asan"],
    "random_operations": ["asan"],
    "custom_provider": ["asan"],
    "threads": ["asan", "tsan"],
    "poison": ["asan-user"],
}
UNCOUNTED = {
    "objects": ["plain"],
    "wrappers": ["plain"],
    "unfinished": ["plain"],
    "malloc_family": ["plain"],
    "shipped_faults": ["plain"],
    "misuse": ["plain", "ubsan"],
    "random_operations": ["plain", "ubsan"],
    "custom_provider": ["plain"],
    "threads": ["plain", "tsan", "tsan-user"],
    "pages": ["plain"],
    "local_memory": ["ubsan"],
}


def each_case(programs):
    runs = [
        (name, build, case)
        for name, builds in programs.items()
        for build in builds
        for case in cases_of(name)
        # gcc's ASan does not guard its own allocator's locks across a fork.
        if (case, build) != ("fork_under_load", "asan")
    ]
    return pytest.mark.parametrize(("name", "build", "case"), runs)


@each_case(COUNTED)
def test_case_leaves_no_block(c_program, name, build, case):
    assert stats_of(run(c_program(name, build), case))["live_blocks"] == 0


@each_case(UNCOUNTED)
def test_case_passes_in_silence(c_program, name, build, case):
    assert run(c_program(name, build), case, MEMSHIFT_STATS="").stderr == ""
