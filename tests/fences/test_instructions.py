"""What narrowing and merging do to the instructions, by clang and by nvcc."""

import subprocess

from app.sample import write
from device.devices import applied
from end_to_end.waves import CHECKOUT
from harness import memshift

REDUCTION = (CHECKOUT / "fixtures/fences/reduction.hip").read_text()


def for_gfx90a(source):
    flags = ["-x", "hip", "--cuda-device-only", "--offload-arch=gfx90a", "-nogpuinc", "-nogpulib"]
    flags += ["-D__global__=__attribute__((global))", "-O2", "-S", "-o", "-", "-"]
    return subprocess.check_output(["clang-19", *flags], input=source, text=True)


def test_narrowing_removes_the_system_cache_operations(tmp_path):
    result = applied(tmp_path, {"k.hip": REDUCTION}, "--fences", "--show-instructions", "gfx90a")
    for instruction in ("buffer_wbl2", "buffer_invl2"):
        assert instruction in for_gfx90a(REDUCTION)
        assert instruction not in for_gfx90a(result.files["k.hip"])
    shown = result.report["fences"][0]["instructions"]
    assert shown["before"].count("buffer_invl2") > shown["after"].count("buffer_invl2")


def test_merging_leaves_an_atomic_with_device_scope(tmp_path):
    source = REDUCTION.replace("// memshift: scope(device)", "// memshift: merge", 1)
    merged = applied(tmp_path, {"k.hip": source}, "--fences").files["k.hip"]
    assert "amdgcn_fence" not in merged
    assert '__ATOMIC_SEQ_CST, "agent");' in merged
    assert "global_atomic_inc" in for_gfx90a(merged)
    assert "buffer_wbl2" not in for_gfx90a(merged)


def test_ptx_stands_beside_the_change(tmp_path):
    body = "*p = 1;\n__threadfence_system(); // memshift: scope(device)\n"
    write(tmp_path, {"k.cu": f"__global__ void k(int *p) {{\n{body}}}\n"})
    shown = memshift(tmp_path, "diff", "--fences", "--show-instructions", "sm_80").stderr
    assert ["membar.sys", "|", "membar.gl"] in [line.split() for line in shown.splitlines()]
