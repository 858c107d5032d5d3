"""examples/gpu, migrated by the real tool: it runs on PoCL, and its checks can fail."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from runtime.toolchain import CLANG, WARNINGS, attempt, run, stats_of

SCRIPT = Path(__file__).resolve().parents[2] / "scripts" / "gpu-example"
PATH_WITH_MEMSHIFT = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
MAKE = ["make", "--silent", f"CFLAGS=-std=c11 -O1 {' '.join(WARNINGS)}"]
CHECKED_WAVE = r"(\d+) samples at (0x[0-9a-f]+): aligned, shared, equal to the CPU's"


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gpu") / "with space"
    run(SCRIPT, "prepare", folder, PATH=PATH_WITH_MEMSHIFT)
    run(*MAKE, "opencl/check", cwd=folder)
    return folder


@pytest.fixture
def example(prepared, tmp_path):
    return shutil.copytree(prepared, tmp_path / "example")


@pytest.fixture(scope="module")
def pocl_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("pocl")


def test_the_script_migrates_and_runs_on_pocl(pocl_cache):
    done = run(SCRIPT, PATH=PATH_WITH_MEMSHIFT, POCL_CACHE_DIR=pocl_cache, MEMSHIFT_STATS=0)
    assert "\n-    double samples[1];\n+    double *samples;" in done.stdout
    before, after = re.findall(r"mean of .*", done.stdout)
    assert before == after
    assert "through the opencl provider" in done.stdout
    waves = re.findall(CHECKED_WAVE, done.stdout)
    assert [int(count) for count, _ in waves] == [1, 17, 1000, 1000003]
    assert all(int(address, 16) % 128 == 0 for _, address in waves)
    assert "warning" not in done.stderr


@pytest.mark.parametrize("provider", ["opencl", "opencl-buffers"])
def test_every_block_is_usm_and_is_freed(prepared, pocl_cache, provider):
    done = run("opencl/check", cwd=prepared, POCL_CACHE_DIR=pocl_cache, MEMSHIFT_PROVIDER=provider)
    stats = stats_of(done)
    assert (stats["provider"], stats["aligned_allocations"]) == (provider, 0)
    assert stats["usm_allocations"] > stats["live_blocks"] == 0


def test_a_kernel_that_misses_the_last_sample_fails(example, pocl_cache):
    kernel = example / "opencl" / "calibrate.cl"
    kernel.write_text(kernel.read_text().replace("i < wave->count", "i < min(wave->count, 999L)"))
    done = attempt("opencl/check", cwd=example, POCL_CACHE_DIR=pocl_cache)
    assert done.returncode == 1
    assert "sample 999 of 1000 is" in done.stderr


def test_the_unmigrated_program_breaks_the_alignment_rule(example, pocl_cache):
    for name in ("wave.h", "wave.c"):
        shutil.copyfile(example / "original" / name, example / "migrated" / name)
    done = attempt(*MAKE, "opencl", cwd=example, POCL_CACHE_DIR=pocl_cache)
    assert done.returncode != 0
    assert re.search(r"the samples start \d+ bytes into a cache line", done.stderr)


@pytest.mark.parametrize("layout", ["original", "migrated"])
def test_the_cuda_source_compiles(prepared, layout):
    done = run(
        *[CLANG, "-x", "cuda", "--cuda-device-only", "--cuda-gpu-arch=sm_80"],
        *["-nocudainc", "-nocudalib", "--cuda-path=no-toolkit", *WARNINGS],
        *["-include", "__clang_cuda_builtin_vars.h", "-D__global__=__attribute__((global))"],
        *[f"-I{layout}", "-Iruntime/include", "-O2", "-S", "-o", "-", "cuda/calibrate.cuh"],
        cwd=prepared,
    )
    assert re.search(r"\.entry \w*calibrate", done.stdout)
    assert "fma.rn.f64" in done.stdout

    # The host's half needs headers that only a whole toolkit has.
    if shutil.which("nvcc"):
        program = {"original": "bench/original", "migrated": "cuda/check"}[layout]
        flags = "NVCCFLAGS=-Werror all-warnings -Xcompiler -Wall,-Wextra,-Werror"
        run(*MAKE, flags, program, cwd=prepared)


def test_prepare_leaves_an_existing_folder_alone(tmp_path):
    done = attempt(SCRIPT, "prepare", tmp_path)
    assert done.returncode == 2
    assert "already exists" in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("arguments", ["metal", "prepare", "opencl cuda"])
def test_bad_usage(arguments):
    done = attempt(SCRIPT, *arguments.split())
    assert done.returncode == 2
    assert done.stderr.startswith("usage:")
