"""CUDA and HIP are read and rewritten like C++."""

import json
import os
import re
import shutil

import pytest

from harness import memshift, run, runtime_flags
from memshift.applying.verify.diagnostics import telling_diagnostics
from project.layout import entry, write, write_database

NVCC = shutil.which("nvcc", path=f"{os.environ['PATH']}:/usr/local/cuda/bin:/opt/cuda-headers/bin")
WAVE = {
    "wave.h": """
#include <stddef.h>
#ifdef __CUDACC__
#define BOTH __host__ __device__
#else
#define BOTH
#endif
typedef struct Wave { int n; float data[1]; } Wave;
static inline BOTH float wave_last(const Wave *w) { return w->data[w->n - 1]; }
#ifdef __cplusplus
extern "C"
#endif
Wave *wave_new(int n);
""",
    "wave.c": """
#include <stdlib.h>
#include "wave.h"
Wave *wave_new(int n) {
    Wave *w = calloc(1, sizeof(Wave) + (n - 1) * sizeof(float));
    w->n = n;
    return w;
}
""",
}
MAIN = """
#include <cuda_runtime.h>
#include <stdio.h>
#include "wave.h"
__constant__ float gain;
__global__ void scale(Wave *w, float *sum);
template <int N> __global__ void fill(Wave *w) { w->data[threadIdx.x] = N; }
__global__ void scale(Wave *w, float *sum) {
    __shared__ float tile[32];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
#if __CUDA_ARCH__ >= 700
    tile[i] = __ldg(&w->data[i]);
#else
    tile[i] = w->data[i];
#endif
    __syncthreads();
    atomicAdd(sum, sqrtf(tile[min(i, w->n)]) * gain + wave_last(w));
}
int main(int argc, char **) {
    Wave *w = wave_new(32);
    w->data[31] = 2;
    if (argc > 1) {
        float *d;
        cudaMalloc(&d, w->n * sizeof(float));
        cudaMemcpy(d, w->data, w->n * sizeof(float), cudaMemcpyHostToDevice);
        fill<3><<<1, 32>>>(w);
        scale<<<dim3(1, 1), (int)w->data[31]>>>(w, d);
    }
    printf("%g %d\\n", wave_last(w), (int)((size_t)w->data % 128));
    free(w);
}
"""


def test_a_struct_of_c_and_cuda_is_converted_and_renamed_and_builds(tmp_path):
    write(tmp_path, {**WAVE, "main.cu": MAIN, "includes.rsp": "-I."})
    flags = "-forward-unknown-to-host-compiler --options-file includes.rsp -arch sm_80 -x cu -dc"
    write_database(
        tmp_path,
        entry(tmp_path, "main.cu", f"{NVCC} {flags} -Xcompiler -Wall main.cu -o main.o"),
        entry(tmp_path, "wave.c", "cc -c wave.c"),
    )
    outcome = memshift(tmp_path, "apply", "-j1", "--array", "Wave.data=samples")
    assert outcome.status == 0, outcome.text
    assert "did-not-compile" not in outcome.text
    assert "->data" not in (tmp_path / "main.cu").read_text()
    compiling, linking = runtime_flags()
    linking = [each for each in linking if each.startswith(("-l", "-L"))]
    run([NVCC, *compiling, "main.cu", "wave.c", *linking, "-o", "main"], tmp_path)
    assert run(["./main"], tmp_path).stdout == "2 0\n"


def blockers(folder, *arguments):
    report = json.loads(memshift(folder, "diff", "-j1", *arguments, "--format", "json").stdout)
    return {each["name"]: {b["code"] for b in each["blockers"]} for each in report["arrays"]}


COPY = "(sizeof(T) + 8)"
HAZARDS = [
    ("", f"cudaMemcpy(d, w, {COPY}, cudaMemcpyHostToDevice)", "written-whole"),
    ("", f"cudaMemcpy(w, d, {COPY}, cudaMemcpyDeviceToHost)", "written-whole"),
    ("", f"cudaHostRegister(w, {COPY}, 0)", "written-whole"),
    ("__device__ char Traw[256];", f"cudaMemcpyToSymbol(Traw, w, {COPY})", "written-whole"),
    ("", "T *m; cudaMallocManaged(&m, 256); m->data[1] = 0", "made-from-buffer"),
    ("", "T *m; cudaMalloc((void **)&m, 256); m->data[1] = 0", ""),
    ("__global__ void Tk(T *w) { w->data[1] = 0; }", "Tk<<<1, 1>>>((T *)d)", ""),
    ("__global__ void Tk(char *p) { p[40] = 1; }", "Tk<<<1, 1>>>((char *)w)", "header-arithmetic"),
    ("__global__ void Tk(int) {}", "Tk<<<1, ((char *)w)[40]>>>(0)", "header-arithmetic"),
    (
        "__global__ void Tk(T *w) { ((char *)w)[40] = 1; }",
        "void *a[] = {&w}; cudaLaunchKernel(Tk, 1, 1, a)",
        "header-arithmetic",
    ),
    (
        "__device__ char *Traw; __global__ void Tk() { Traw[40] = 1; }",
        "cudaMemcpyToSymbol(Traw, &w, sizeof w); Tk<<<1, 1>>>()",
        "",
    ),
    ("__global__ void Tk(T *a, T *b) { *a = *b; }", "Tk<<<1, 1>>>(w, w)", "device-code"),
    (f"__global__ void Tk(T *a) {{ memset(a, 0, {COPY}); }}", "Tk<<<1, 1>>>(w)", "device-code"),
    ("__global__ void Tk() { extern __shared__ char s[]; ((T *)s)->data[1] = 0; }", "", ""),
    ("__global__ void Tk(T *w) { w->data[1] = w->n; }", "Tk<<<1, w->n>>>(w)", None),
]
ONE_STRUCT = """
struct T { int n; float data[1]; };
%s
static void Tuse(float *d) { T *w = (T *)malloc(sizeof(T) + 8); %s; free(w); }
"""


def test_what_needs_header_and_array_in_one_piece_blocks(tmp_path):
    parts = (
        re.sub(r"\bT(?=\b|k|raw|use)", f"S{index}", ONE_STRUCT % hazard[:2])
        for index, hazard in enumerate(HAZARDS)
    )
    calls = "".join(f"S{index}use((float *)device);" for index in range(len(HAZARDS)))
    main = f"int main() {{ void *device; cudaMalloc(&device, 256); {calls} }}"
    found = blockers(write(tmp_path, {"main.cu": "".join(parts) + main}), "--all-arrays")
    for index, (*_, code) in enumerate(HAZARDS):
        codes = found[f"S{index}.data"]
        assert bool(codes) is (code is not None), HAZARDS[index]
        assert not code or code in codes, HAZARDS[index]


HIP = """
#include <hip/hip_runtime.h>
#include <algorithm>
struct Grid { float *cells; };
__global__ void step(Grid g) {
    float *scratch = (float *)malloc(16);
    scratch[0] = g.cells[hipThreadIdx_x];
    free(scratch);
}
int main() {
    Grid g = {(float *)malloc(64)};
    hipLaunchKernelGGL(step, dim3(1), dim3(16), 0, 0, g);
    hipDeviceSynchronize();
    free(g.cells);
}
"""


@pytest.mark.parametrize("name", ["main.hip", "main.cpp"])
def test_the_hosts_blocks_move_and_the_devices_stay_with_no_sdk(tmp_path, name):
    outcome = memshift(write(tmp_path, {name: HIP}), "apply", "-j1", "--malloc", "--memory", "usm")
    assert "device-code" in outcome.text
    assert "did-not-compile" not in outcome.text
    expected = HIP.replace("malloc(64)", "memshift_usm_malloc(64)").replace(
        "free(g", "memshift_free(g"
    )
    assert (tmp_path / name).read_text().replace(
        '#include "memshift.h"\n', ""
    ).split() == expected.split()


def test_a_library_that_is_not_installed_blocks_only_what_it_is_given(tmp_path):
    kernel = "__global__ void Tk(T *w) { drawState s; %s; }"
    uses = {"Free": "w->data[1] = draw_uniform(&s)", "Given": "draw_into(&s, w)"}
    parts = (
        re.sub(r"\bT(?=\b|k|use)", name, ONE_STRUCT % (kernel % use, "Tk<<<1, 1>>>(w)"))
        for name, use in uses.items()
    )
    text = "#include <draw.h>\n" + "".join(parts) + "int main() { Freeuse(0); Givenuse(0); }"
    found = blockers(write(tmp_path, {"main.cu": text}), "--all-arrays")
    assert found == {"Free.data": set(), "Given.data": {"unread-code"}}


def test_reaching_can_name_a_kernel(tmp_path):
    text = """
namespace gpu { template <class T> __global__ void twice(T *x) { x[threadIdx.x] *= 2; } }
int main() {
    float *x = (float *)malloc(64), *other = (float *)malloc(8);
    gpu::twice<<<1, 16>>>(x);
    free(x), free(other);
}
"""
    write(tmp_path, {"main.cu": text})
    patch = memshift(tmp_path, "diff", "-j1", "--reaching", "twice", "--memory", "usm").text
    assert "*x = (float *)memshift_usm_malloc(64), *other = (float *)malloc(8);" in patch
    assert "memshift_free(x), free(other);" in patch


def test_verification_reads_the_errors_of_nvcc():
    (error,) = telling_diagnostics('k.cu(3): error: class "Wave" has no member "data"\n')
    assert (error.path, error.line, error.is_error) == ("k.cu", 3, True)
