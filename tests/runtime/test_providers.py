"""Each provider against its real driver where one runs without a GPU, and else against a fake."""

import platform
import re
from pathlib import Path

import pytest

from memshift.core.resources import RUNTIME_DIR
from runtime.toolchain import C_TESTS, CLANG, attempt, cases_of, run, stats_of

CONSTANTS = RUNTIME_DIR / "src" / "providers" / "driver_constants.h"
OPENCL_VENDORS = {
    "pocl": "/etc/OpenCL/vendors/pocl.icd",
    "intel": "/opt/intel-opencl/etc/OpenCL/vendors",
}
HIP_PLATFORM = "-D__HIP_PLATFORM_AMD__"


@pytest.fixture(scope="module")
def fakes(tmp_path_factory, cuda_include):
    folder = tmp_path_factory.mktemp("fake-drivers")
    names = {"cuda": "libcuda.so.1", "hip": "libamdhip64.so.7", "opencl": "libOpenCL.so.1"}
    for driver, name in names.items():
        flags = ["-shared", "-fPIC", cuda_include, HIP_PLATFORM]
        run("gcc", *flags, C_TESTS / "providers" / f"fake_{driver}.c", "-o", folder / name)
    return folder


@pytest.fixture
def with_fakes(c_program, fakes):
    def with_fakes(provider, case, runner=run, build="plain", **settings):
        program = c_program("providers/configured", build)
        return runner(program, case, MEMSHIFT_PROVIDER=provider, LD_LIBRARY_PATH=fakes, **settings)

    return with_fakes


@pytest.mark.parametrize(
    ("prefix", "header"),
    [("CU", "cuda.h"), ("CL_", "CL/cl_ext.h"), ("hip", "hip/hip_runtime_api.h")],
)
def test_constants_match_the_real_headers(prefix, header, cuda_include, tmp_path):
    names = re.findall(rf"OUR_({prefix}\w+)", CONSTANTS.read_text())
    assert names
    lines = [f"#include <{header}>", f'#include "{CONSTANTS}"']
    lines += [f'_Static_assert((long)OUR_{name} == (long){name}, "{name}");' for name in names]
    (tmp_path / "constants.c").write_text("\n".join(lines))
    run("gcc", "-fsyntax-only", cuda_include, HIP_PLATFORM, tmp_path / "constants.c")


@pytest.mark.parametrize(
    ("driver", "provider", "case"),
    [
        (driver, provider, case)
        for driver, provider in [
            ("pocl", "opencl"),
            ("pocl", "opencl-buffers"),
            ("intel", "opencl"),
            ("intel", "opencl-usm"),
        ]
        for case in cases_of("providers/opencl")
        if (provider, case) != ("opencl-buffers", "kernel_follows_stored_pointers")
    ],
)
def test_opencl_on_the_cpu(c_program, tmp_path_factory, driver, provider, case):
    done = run(
        c_program("providers/opencl", "plain", "-lOpenCL"),
        case,
        MEMSHIFT_PROVIDER=provider,
        OCL_ICD_VENDORS=OPENCL_VENDORS[driver],
        POCL_CACHE_DIR=tmp_path_factory.getbasetemp() / "pocl",
    )
    assert (stats_of(done)["provider"], stats_of(done)["live_blocks"]) == (provider, 0)


COARSE, FINE, ATOMICS = 1, 1 | 2, 1 | 2 | 8


@pytest.mark.parametrize(
    ("svm", "usm", "provider", "calls"),
    [
        ((ATOMICS, ATOMICS), 1, "opencl", ["clSVMAlloc with atomics"]),
        ((ATOMICS, FINE), 1, "opencl", ["clSVMAlloc"]),
        ((FINE, COARSE), 1, "opencl-usm", ["clHostMemAllocINTEL"]),
        ((COARSE, COARSE), 0, "opencl-buffers", []),
    ],
)
def test_opencl_takes_the_best_that_all_devices_have(with_fakes, svm, usm, provider, calls):
    done = with_fakes("", "any_opencl_context", FAKE_SVM_0=svm[0], FAKE_SVM_1=svm[1], FAKE_USM=usm)
    assert done.stdout.splitlines() == [*calls, "allocated"]
    assert stats_of(done)["provider"] == provider


def test_buffers_are_right_on_a_device_that_copies(with_fakes):
    calls = with_fakes("", "any_opencl_kernel").stdout.split()
    assert calls == ["clEnqueueUnmapMemObject", "clReleaseMemObject"] * 2


@pytest.mark.parametrize("case", cases_of("providers/openmp"))
def test_openmp_on_the_host_offload_target(c_program, case):
    flags = ["-fopenmp", f"-fopenmp-targets={platform.machine()}-pc-linux-gnu"]
    library = Path(run(CLANG, "-print-file-name=libomptarget.so").stdout.strip())
    program = c_program("providers/openmp", "clang", *flags, f"-Wl,-rpath,{library.parent}")
    assert stats_of(run(program, case, OMP_TARGET_OFFLOAD="mandatory"))["live_blocks"] == 0


@pytest.mark.parametrize(
    ("provider", "cause"),
    [
        ("hip", "HIP finds no device"),
        ("cuda-host", "libcuda.so.1|cuInit failed"),
        ("cuda-managed", "libcuda.so.1|cuInit failed"),
        ("openmp", "does not link LLVM's libomptarget"),
        ("opencl", "memshift_use_opencl"),
        ("custom", "memshift_use_custom"),
        ("cdua", "the providers are auto, host, cuda-host"),
    ],
)
def test_a_missing_provider_is_an_error_not_a_fallback(c_program, provider, cause):
    program = c_program("providers/configured", "plain")
    hidden = {"CUDA_VISIBLE_DEVICES": "-1", "HIP_VISIBLE_DEVICES": "-1"}
    done = attempt(program, "one_chunk", MEMSHIFT_PROVIDER=provider, **hidden)
    assert done.returncode != 0
    assert re.search(f'memshift: cannot use the provider "{provider}": .*({cause})', done.stderr)
    assert "allocated" not in done.stdout


@pytest.mark.parametrize(
    ("provider", "allocation", "release"),
    [
        ("cuda-host", "cuMemHostRegister_v2 3", "cuMemHostUnregister 0"),
        ("cuda-managed", "cuMemAllocManaged 1", "cuMemFree_v2 0"),
        ("hip", "hipMallocManaged 1", "hipFree 0"),
    ],
)
def test_driver_calls(with_fakes, provider, allocation, release):
    assert with_fakes(provider, "one_chunk").stdout == f"{allocation}\nallocated\n{release}\n"
    calls = with_fakes(provider, "random_operations").stdout.splitlines()
    assert calls.count(allocation) == calls.count(release) == len(calls) / 2 > 1


@pytest.mark.parametrize(
    ("provider", "function"),
    [("cuda-host", "cuMemHostRegister_v2"), ("cuda-managed", "cuMemAllocManaged")],
)
def test_a_refusal_by_the_driver_is_enomem(with_fakes, provider, function):
    done = with_fakes(provider, "one_chunk", FAKE_FAILS=function)
    assert done.stdout.splitlines()[1:] == ["Cannot allocate memory"]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [({}, "cuda-host"), ({"FAKE_FAILS": "cuInit"}, "host"), ({"FAKE_LACKS": 91}, "host")],
    ids=["device", "no-device", "no-host-pointers"],
)
def test_the_default_takes_cuda_host_where_a_device_answers(with_fakes, settings, expected):
    assert with_fakes("", "print_provider", **settings).stdout == f"{expected}\n"


@pytest.mark.parametrize(("provider", "attribute"), [("cuda-host", 91), ("cuda-managed", 83)])
def test_an_unfit_device_is_refused(with_fakes, provider, attribute):
    done = with_fakes(provider, "one_chunk", attempt, FAKE_LACKS=attribute)
    assert done.returncode != 0
    assert "the device cannot use" in done.stderr


def test_managed_memory_without_concurrent_access_warns(with_fakes):
    assert "while a kernel runs" in with_fakes("cuda-managed", "one_chunk", FAKE_LACKS=89).stderr


@pytest.mark.parametrize("case", ["call_overrides_environment", "aligned_heap_only"])
def test_an_unused_setting_starts_no_driver(with_fakes, case):
    done = with_fakes("cuda-host", case, FAKE_FAILS="cuInit")
    assert stats_of(done)["provider"] == "host"


@pytest.mark.parametrize("provider", ["cuda-host", "cuda-managed"])
@pytest.mark.parametrize(
    "case",
    [
        "handler_older_than_the_driver",
        "handler_younger_than_the_driver",
        "exit_from_another_thread",
    ],
)
def test_no_driver_call_after_exit_begins(with_fakes, provider, case):
    done = with_fakes(provider, case)
    assert len(done.stdout.splitlines()) == 1
    assert stats_of(done)["live_blocks"] == 0


def test_the_end_of_the_main_thread_is_not_exit(with_fakes):
    assert stats_of(with_fakes("cuda-host", "main_thread_ends_early"))["provider"] == "cuda-host"


def test_a_forked_child_leaves_the_driver_alone_and_says_so(with_fakes):
    assert "does not survive fork" in with_fakes("cuda-host", "child_of_a_fork").stderr


@pytest.mark.parametrize("provider", ["cuda-host", "cuda-managed"])
@pytest.mark.parametrize("counting", ["0", "1"])
def test_a_forked_child_gets_memory_that_it_can_touch(with_fakes, provider, counting):
    with_fakes(provider, "child_gets_no_block_of_its_parents", MEMSHIFT_STATS=counting)


@pytest.mark.parametrize("provider", ["cuda-host", "cuda-managed"])
def test_a_free_in_a_stream_callback_calls_no_driver(with_fakes, provider):
    assert "refused" not in with_fakes(provider, "callback_frees").stdout


@pytest.mark.parametrize("provider", ["auto", "cuda-host", "cuda-managed"])
@pytest.mark.parametrize("case", ["callback_allocates", "callback_allocates_first"])
def test_an_allocation_in_a_stream_callback_works_and_warns(with_fakes, provider, case):
    done = with_fakes(provider, case)
    assert "cannot grow inside a stream's callback" in done.stderr
    assert stats_of(done)["live_blocks"] == 0


@pytest.mark.parametrize("build", ["asan", "tsan"])
def test_threads_may_race_to_open_the_provider(with_fakes, build):
    stats = stats_of(with_fakes("cuda-managed", "threads_race_to_be_first", build=build))
    assert (stats["provider"], stats["usm_allocations"]) == ("cuda-managed", 8)


def test_a_static_program_loads_no_driver(c_program, fakes):
    program = c_program("providers/configured", "plain", "-static")
    automatic = run(program, "print_provider", MEMSHIFT_PROVIDER="", LD_LIBRARY_PATH=fakes)
    named = attempt(program, "print_provider", MEMSHIFT_PROVIDER="cuda-host", LD_LIBRARY_PATH=fakes)
    assert automatic.stdout == "host\n"
    assert "-static cannot load a driver" in named.stderr
