import functools
import os
from pathlib import Path

import pytest

from memshift.applying import runtime_build
from runtime.toolchain import ASAN, C_TESTS, CLANG, INCLUDE, LIBRARY_SOURCE, WARNINGS, run

# Per build: the compiler, and whether the library gets its flags too. Users link it without.
BUILDS = {
    "plain": (["gcc"], False),
    "asan": (["gcc", *ASAN], True),
    "ubsan": (["gcc", "-fsanitize=undefined", "-fno-sanitize-recover=all"], True),
    "tsan": ([CLANG, "-fsanitize=thread"], True),
    "asan-user": (["gcc", *ASAN], False),
    "tsan-user": ([CLANG, "-fsanitize=thread"], False),
    "clang": ([CLANG], False),
}


@pytest.fixture(scope="session")
def runtime_flags():
    return runtime_build.compile_flags() + runtime_build.link_flags()


@pytest.fixture(scope="session")
def cuda_include():
    roots = [Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")), Path("/opt/cuda-headers")]
    headers = [header for root in roots for header in root.glob("targets/*/include/cuda.h")]
    assert headers, "no cuda.h: run scripts/install-runtime-deps, or set CUDA_HOME"
    return f"-I{headers[0].parent}"


@pytest.fixture(scope="session")
def c_program(tmp_path_factory, runtime_flags):
    """Builds runtime/tests/NAME.c, once for each build."""
    folder = tmp_path_factory.mktemp("c-tests")
    common = ["-std=c11", "-O1", "-g", "-pthread", INCLUDE, *WARNINGS]

    @functools.cache
    def library(build):
        compiler, is_instrumented = BUILDS[build]
        if not is_instrumented:
            return runtime_flags
        run(*compiler, *common, "-c", LIBRARY_SOURCE, "-o", folder / f"{build}.o")
        return [folder / f"{build}.o"]

    @functools.cache
    def program(name, build, *flags):
        output = tmp_path_factory.mktemp("program") / "program"
        run(
            *BUILDS[build][0], *common, C_TESTS / f"{name}.c", *library(build), *flags, "-o", output
        )
        return output

    return program
