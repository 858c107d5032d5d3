"""The host decides: its versions, macros, lengths, compilers and architectures."""

import pytest

from app.sample import write
from device.devices import CL2, applied, scanned
from fences.test_fences import BARRIER, GLOBAL, LEGACY, LOCAL, UPDATED, cuda, opencl
from harness import memshift

NEW = UPDATED.rstrip(";")
V2 = '"-cl-std=CL2.0"'


def builds(options, before="", name="build"):
    call = f"clBuildProgram(p, 0, 0, {options}, 0, 0);"
    return f"void {name}(void *p, const char *given, int n) {{ {before} {call} }}\n"


def python(line):
    return {
        "run.py": f'import pyopencl as cl\nprogram = cl.Program(c, open("k.cl").read())\n{line}\n'
    }


ELSEWHERE = {"svm.c": builds(V2)}
OLD_SOMEWHERE = {
    "constructor": {"m.cpp": "auto load(C &c, S s) { return cl::Program(c, s, true); }"},
    "constructed_variable": {"m.cpp": "using namespace cl;\nvoid f() { Program p(c, s, true); }"},
    "method": {"m.cpp": "void f(cl::Program &p) { p.build(); }"},
    "method_of_a_global": {
        "m.cpp": '#include "m.h"\nvoid f() { p.build(); }',
        "m.h": "cl::Program p;",
    },
    "loaded_library": {"m.c": builds("NULL").replace("clBuild", "pclBuild")},
    "helper_of_an_sdk": {"m.c": 'int main(void) { sdk_build("k.cl"); }'},
    "any_compiler": {"Makefile": "k.bc: k.cl\n\t$(CC) -c -emit-llvm k.cl\n"},
    "pyopencl": python("program.build()"),
    "pyopencl_parameter": python(f"options = [{V2}]\ndef make(options): program.build(options)"),
    "pyopencl_class": python(f"class Old: o = []\nself.o = {V2}\nprogram.build(self.o)"),
    "rust": {"main.rs": 'use ocl::ProQue;\nfn main() { ProQue::builder().src("k.cl").build(); }'},
    "makefile": {"Makefile": "k.bc: k.cl\n\tclang -cl-std=CL1.2 -c -emit-llvm k.cl\n"},
    "pattern_rule": {"Makefile": "CL = clang\n%.bc: %.cl\n\t$(CL) -c -emit-llvm $<\n"},
    "cmake": {"CMakeLists.txt": "add_custom_command(OUTPUT k.spv\n  COMMAND clspv\n  k.cl)\n"},
    "shell": {"make.sh": 'for f in *.cl; do\n  clang -x cl -c "$f"\ndone\n'},
    "computed_name": {
        "a.c": builds(V2, 'load("k.cl");', "main"),
        "b.c": builds("NULL", 'sprintf(f, "%s.cl", given);', "main"),
    },
    "library_in_a_module": {"m.c": 'void filter(void) { sdk_build("k.cl"); }'},
    "sdk_beside_a_build": {"m.c": builds(V2, 'if (n) sdk_build("k.cl");', "main")},
    "shared_helper": {
        "main.c": builds(V2, 'load("k.cl");', "main"),
        "util.c": builds("NULL", name="helper"),
    },
}
NEW_EVERYWHERE = {
    "pyopencl": python(f"program.build(options=[{V2}])"),
    "pyopencl_variable": python(f'o = [{V2}]\no += ["-w"]\nprogram.build(o)'),
    "makefile": {"Makefile": "F = -cl-std=CL2.0\n%.bc: %.cl\n\tclang $(F) -c $<\n"},
    "pyopencl_member": python(f'self.o = {V2}\nprogram.build(self.o + " -w")'),
    "only_a_prerequisite": {"Makefile": "app: svm.c k.cl\n\tclang $< -o $@\n"} | ELSEWHERE,
    "embedded_by_make": {"Makefile": "k.h: k.cl\n\txxd -i $< >$@\n"} | ELSEWHERE,
    "cached_binary": {
        "c.c": builds("NULL", "P q; q = clCreateProgramWithBinary(c);").replace("(p,", "(q,")
    }
    | ELSEWHERE,
    "helper": {"u.c": builds("given"), "m.c": f"int main() {{ build(0, {V2}, 0); }}"},
    "member": {
        "c.cpp": f"struct C {{ S base; C(S s) : base{{{V2} + s}} {{}}\n{builds('base.c_str()')} }};"
    },
    "copy_of_the_bindings": {"cl2.hpp": builds('""')} | ELSEWHERE,
}


@pytest.mark.parametrize("name", OLD_SOMEWHERE)
def test_one_build_as_1x_is_enough_to_keep_the_old_name(tmp_path, name):
    assert scanned(tmp_path, opencl(LEGACY) | ELSEWHERE | OLD_SOMEWHERE[name]) == ["cl-version"]


@pytest.mark.parametrize("name", NEW_EVERYWHERE)
def test_the_version_is_read_from_each_kind_of_build(tmp_path, name):
    assert scanned(tmp_path, opencl(LEGACY) | NEW_EVERYWHERE[name]) == [NEW]


DEFAULT = f"#ifndef SPACE\n#define SPACE {LOCAL}\n#endif"
SPACED = NEW.replace(LOCAL, "SPACE")


@pytest.mark.parametrize(
    ("before", "option", "outcome"),
    [
        (f"#define SPACE {LOCAL}", "", "nothing"),
        (DEFAULT, "", SPACED),
        (DEFAULT.replace("ndef SPACE", "def STAGED"), f"-DSPACE={GLOBAL}", SPACED),
        (DEFAULT, f"-DSPACE={GLOBAL}", SPACED),
        (DEFAULT, "-D SPACE=0", "fence-flags"),
        (DEFAULT, "-DSPACE=%d", "fence-flags"),
        ("", f"-DSPACE={LOCAL}", SPACED),
        (DEFAULT, '-w"; s = "#define SPACE 0\\n', "fence-flags"),
        (DEFAULT, "-Dmem_fence=barrier", "own-fence"),
    ],
)
def test_a_default_gives_way_to_the_host(tmp_path, before, option, outcome):
    files = opencl(f"mem_fence(SPACE); {BARRIER}", before) | {"h.c": builds(f'{V2} " {option}"')}
    assert scanned(tmp_path, files)[0] == outcome


@pytest.mark.parametrize("other", [{"ci.sh": "V=CL1.2 make"}, {"site.mk": "V = CL1.2"}])
def test_a_version_that_a_script_overrides_is_one_of_several(tmp_path, other):
    rule = "k.bc: k.cl\n\tclang -cl-std=$(V) -c $<\n"
    files = {"Makefile": f"V ?= CL2.0\n-include site.mk\n{rule}"} | other
    assert scanned(tmp_path, opencl(BARRIER) | files, "--respell") == ["cl-version"]


def test_a_barrier_whose_flags_are_a_default_covers_nothing(tmp_path):
    assert scanned(tmp_path, opencl(f"{LEGACY} barrier(SPACE);", DEFAULT), *CL2)[0] == NEW


@pytest.mark.parametrize(("other", "is_updated"), [(GLOBAL, True), (LOCAL, False)])
def test_a_sum_of_flags_is_their_union_only_if_they_differ(tmp_path, other, is_updated):
    [outcome] = scanned(tmp_path, opencl(f"mem_fence({LOCAL} + {other});"), *CL2)
    assert (outcome != "fence-flags") == is_updated


def test_the_hosts_macros_reach_the_compiler(tmp_path):
    files = opencl(f"p[WIDTH] = 2; {LEGACY}") | {"h.c": builds('"-DWIDTH=4 -cl-std=CL2.0"')}
    assert applied(tmp_path, files, "--fences").codes == set()


KERNEL = f"kernel void k(void) {{ {LEGACY} {LEGACY} }}"
CREATE = "clCreateProgramWithSource(0, 1, &source, &n, 0);"


def host_with(lines):
    declaration = "int clCreateProgramWithSource();"
    return {"h.c": f'{declaration}\nconst char *source = "{KERNEL}";\nvoid f(void) {{ {lines} }}\n'}


def test_a_written_length_follows_the_string(tmp_path):
    files = host_with(f"unsigned long n = {len(KERNEL)}; {CREATE}")
    text = applied(tmp_path, files, "--fences", *CL2).files["h.c"]
    assert text.count(UPDATED) == 2
    assert "n = 0 /* up to the NUL */;" in text


@pytest.mark.parametrize(
    ("lines", "outcome"),
    [
        (f"long n = strlen(source); {CREATE}", NEW),
        (f"long n = {len(KERNEL)}; {CREATE} hash(source, n);", "kernel-fragment"),
        (f"long n = 40 + {len(KERNEL) - 40}; {CREATE}", "kernel-fragment"),
        (f"make(source, {len(KERNEL)});", "kernel-fragment"),
    ],
)
def test_a_length_that_cannot_follow_blocks(tmp_path, lines, outcome):
    assert scanned(tmp_path, host_with(lines), *CL2) == [outcome] * 2


COPY = 'snprintf(b, sizeof b, "#define N 4\\n%s", {});'
COPIES = {
    "macro": f'#define TEXT "{KERNEL}"\nvoid f() {{ char b[@]; {COPY.format("TEXT")} }}',
    "stringified": f"#define S(x) #x\nchar *s = S({KERNEL});\n"
    f"void f() {{ char b[@]; {COPY.format('s')} }}",
    "helper": f'void g(char *t) {{ char b[@]; {COPY.format("t")} }}\nvoid f() {{ g("{KERNEL}"); }}',
    "heap": f'char *s = "{KERNEL}";\nvoid f() {{ char *b = malloc(@); strcpy(b, s); }}',
    "algorithm": f'char *s = "{KERNEL}";\nvoid f() {{ char b[@]; copy_n(s, strlen(s), b); }}',
    "loop": f'char *s = "{KERNEL}";\nvoid f() {{ char b[@]; for (; s[i]; i++) b[i] = s[i]; }}',
    "initializer": f'#define TEXT "{KERNEL}"\nchar b[@] = TEXT;',
}


@pytest.mark.parametrize("name", COPIES)
@pytest.mark.parametrize(("room", "outcome"), [("128", "kernel-fragment"), ("4096", NEW)])
def test_a_string_has_to_fit_the_hosts_buffer(tmp_path, name, room, outcome):
    assert scanned(tmp_path, {"h.c": COPIES[name].replace("@", room)}, *CL2) == [outcome] * 2


def test_an_included_string_has_to_fit_too(tmp_path):
    host = f'char *s =\n#include "k.cl"\n;\nvoid f() {{ char b[128]; {COPY.format("s")} }}'
    files = {"k.cl": f'R"({KERNEL})"\n', "h.cpp": host}
    assert scanned(tmp_path, files, *CL2) == ["kernel-fragment"] * 2


def test_a_buffer_that_is_measured_grows_with_the_string(tmp_path):
    files = host_with("char *b = malloc(strlen(source) + 1); strcpy(b, source);")
    assert scanned(tmp_path, files, *CL2) == [NEW] * 2


def test_a_string_is_built_by_each_file_that_links_to_it(tmp_path):
    files = {
        "a.c": f'char *source = "{KERNEL}";\n' + builds(V2, "use(source);"),
        "b.c": "extern char *source;\n" + builds("0", 'use(source, "b.cl");', "main"),
    }
    assert "__OPENCL_C_VERSION__" in memshift(write(tmp_path, files), "diff", "--fences").text


@pytest.mark.parametrize(
    "room", ["enum { N = 128 };", "constexpr int N = 128;", "#ifndef N\n#define N 128\n#endif"]
)
def test_a_buffers_size_may_have_a_name(tmp_path, room):
    host = f'{room}\nvoid f(char *b) {{ read(open("k.cl"), b, N - 1); }}'
    assert scanned(tmp_path, opencl(LEGACY) | {"h.cpp": host}, *CL2) == ["kernel-fragment"]


def test_a_file_has_to_fit_a_helpers_buffer(tmp_path):
    files = {
        "h.c": 'void f(void) { slurp("k.cl"); }',
        "u.c": 'char b[128];\nvoid slurp(char *name) { fread(b, 1, n, fopen(name, "r")); }',
    }
    assert scanned(tmp_path, opencl(LEGACY) | files, *CL2) == ["kernel-fragment"]


@pytest.mark.parametrize(("room", "outcome"), [(128, "kernel-fragment"), (4096, NEW)])
def test_a_file_has_to_fit_the_hosts_buffer(tmp_path, room, outcome):
    host = f'void f(void) {{ char b[{room}]; fread(b, 1, sizeof b, fopen("k.cl", "r")); }}'
    assert scanned(tmp_path, opencl(LEGACY) | {"h.c": host}, *CL2) == [outcome]


NVRTC = {"host.cpp": "void load(const char *text) { nvrtcCreateProgram(&p, text, 0, 0, 0, 0); }"}
NO_HEADER = {
    "nvrtc": NVRTC,
    "cupy": {"run.py": 'import cupy\ncupy.RawModule(code=open("k.cu").read())\n'},
    "old_gpu": {"Makefile": "NVCCFLAGS = -gencode arch=compute_52,code=sm_52 -arch=sm_80\n"},
    "old_gpu_in_cmake": {"CMakeLists.txt": 'set(CMAKE_CUDA_ARCHITECTURES "75;50")\n'},
    "old_gpu_in_a_variable": {"Makefile": "SM ?= 52\nk: k.cu\n\tnvcc -arch=sm_$(SM) k.cu\n"},
    "old_gpu_in_setup": {"setup.py": 'setup(extra_compile_args={"nvcc": ["-arch=sm_52"]})\n'},
    "every_gpu": {"CMakeLists.txt": "set(CMAKE_CUDA_ARCHITECTURES all-major)\n"},
    "default_of_an_old_toolkit": {"Makefile": "k: k.cu\n\t/opt/cuda-12.2/bin/nvcc k.cu\n"},
    "hip": {"Makefile": "k: k.cu\n\thipcc k.cu\n"},
}


@pytest.mark.parametrize("name", NO_HEADER)
def test_no_header_is_added_that_a_build_lacks(tmp_path, name):
    files = cuda("__threadfence();") | NO_HEADER[name]
    assert scanned(tmp_path, files, "--respell") == ["gpu-build"]


def test_a_fence_is_narrowed_where_it_cannot_be_respelt(tmp_path):
    files = cuda("__threadfence_system(); // memshift: scope(device)") | NVRTC
    assert scanned(tmp_path, files, "--respell") == ["__threadfence()"]


def test_a_header_that_other_compilers_read_hides_the_include_from_them(tmp_path):
    header = "#ifdef __CUDACC__\n__device__ void f() { __threadfence(); }\n#endif\n"
    diff = memshift(write(tmp_path, {"f.cuh": header}), "diff", "--respell").text
    assert "+#include <cuda/atomic>\n+#endif\n" in diff


def test_a_header_that_makes_it_cuda_keeps_opencls_names(tmp_path):
    shim = {"cl.cuh": "#define kernel __global__\n#define mem_fence(f) __threadfence_block()\n"}
    assert scanned(tmp_path, opencl(LEGACY) | shim, *CL2)[-1] == "own-fence"


def test_a_call_that_a_script_replaces_stays(tmp_path):
    files = opencl(LEGACY) | {"Makefile": "old.txt: k.cl\n\tsed s/mem_fence/barrier/ $< >$@\n"}
    assert scanned(tmp_path, files, *CL2) == ["kernel-fragment"]


def test_an_atomic_whose_type_a_branch_chooses_stays(tmp_path):
    body = "\n#if A\nglobal int *q;\n#else\nglobal uint *q;\n#endif\n"
    files = opencl(body + "atomic_min(q, 1); // memshift: scope(device)")
    assert scanned(tmp_path, files, *CL2) == ["fence-scope"]


def test_an_atomic_keeps_the_type_that_its_operand_is_cast_to(tmp_path):
    files = opencl("atomic_max(&((global uint *)p)[1], 2); // memshift: scope(device)")
    assert "global atomic_uint *" in scanned(tmp_path, files, *CL2)[0]


MERGED = "__threadfence(); // memshift: merge\n    atomicAdd(count, 1);"
WIDENED = "__threadfence(); // memshift: scope(system)\n    atomicInc(count, 1);"
BOTH = "#ifdef AMD\n#include <hip/hip_runtime.h>\n#else\n#include <cuda_runtime.h>\n#endif\n"
NO_ATOMIC = {
    "old_gpu": cuda(WIDENED) | {"Makefile": "k: k.cu\n\tnvcc -arch=sm_52 k.cu\n"},
    "hip": cuda(WIDENED, "k.hip"),
    "clang": cuda(MERGED) | {"Makefile": "k: k.cu\n\tclang++ --cuda-gpu-arch=sm_80 k.cu\n"},
    "old_toolkit": cuda(MERGED) | {"CMakeLists.txt": "find_package(CUDAToolkit 11.4)\n"},
    "gcc": {
        "k.c": "void f(int *n) { __atomic_fetch_add(n, 1, 4); /* memshift: scope(device) */ }",
        "Makefile": "k.o: k.c\n",
    },
    "both_vendors": cuda(MERGED, after=BOTH),
}


@pytest.mark.parametrize("name", NO_ATOMIC)
def test_no_atomic_is_written_that_a_build_lacks(tmp_path, name):
    assert scanned(tmp_path, NO_ATOMIC[name])[0] == "gpu-build"


def test_no_ptx_goes_into_a_format(tmp_path):
    files = cuda(MERGED.replace("Add", "Inc"), after="int n = %(n)d;") | NO_HEADER["cupy"]
    assert scanned(tmp_path, files)[0] == "kernel-fragment"


def test_the_projects_own_namespace_does_not_hide_the_librarys(tmp_path):
    files = cuda("__threadfence();", after="namespace mine::cuda {}")
    assert scanned(tmp_path, files, "--respell")[0].count("::cuda::") == 3


def test_a_file_with_host_code_is_not_taken_for_nvrtcs(tmp_path):
    files = cuda("__threadfence();", after="void run() { k<<<1, 1>>>(0, 0, 0); }") | NVRTC
    assert scanned(tmp_path, files, "--respell")[0].startswith("cuda::atomic_thread_fence")


@pytest.mark.parametrize(
    ("build", "test", "compiler"),
    [
        (NVRTC, "defined __CUDACC_RTC__", "NVRTC"),
        (
            {"Makefile": "k: k.cu\n\tnvcc -arch=sm_86 -DX=3 -std=c++14 k.cu\n"},
            "__CUDA_ARCH__ + X == 863 && __cplusplus < 201700",
            "sm_86",
        ),
    ],
)
def test_it_is_verified_as_the_project_compiles_it(tmp_path, build, test, compiler):
    trap = f"\n#if {test}\nint __threadfence = 0;\n#endif\n"
    files = cuda(trap + "__threadfence_system(); // memshift: scope(device)") | build
    outcome = memshift(write(tmp_path, files), "apply", "--fences")
    assert outcome.status == 3
    assert f"{compiler}: " in outcome.text
