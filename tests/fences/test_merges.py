"""`merge` weakens no order and no scope, and neither it nor a hand-off is hidden by a helper."""

import subprocess

import pytest

from device.devices import CL2, applied, scanned
from fences.test_fences import ADD, DEVICE_FENCE, GLOBAL, MERGE, cuda, opencl

ORDERED = ADD.format("acq_rel")
STORE = "atomic_store_explicit({}, 1, memory_order_relaxed, memory_scope_device);"
ANNOUNCE = f"void announce(global atomic_int *f) {{ {STORE.format('f')} }}"
ARRIVE = f"void arrive(global atomic_int *count) {{\n{MERGE}{ORDERED} }}"
MARKED = "__threadfence(); // memshift: merge\n    "
PTX_MARKED = 'asm volatile("%s" ::: "memory"); // memshift: merge\n    '


def in_cuda(body, before=""):
    return {name: f"{before}\n{text}" for name, text in cuda(body).items()}


LINKED = {"a.cu": f"__device__ void arrive(unsigned *n) {{\n{MARKED}atomicAdd(n, 1); }}"}
REFUSED = {
    "seq_cst_fence": opencl(MERGE.replace("acq_rel", "seq_cst") + ORDERED),
    "hidden_order": opencl(MERGE.replace("memory_order_acq_rel", "n") + ORDERED),
    "wider_fence": opencl(MERGE.replace("scope_device", "scope_all_svm_devices") + ORDERED),
    "store_in_a_helper": opencl(f"{MERGE}{ORDERED} announce(count + 1);", ANNOUNCE),
    "store_in_a_macro": opencl(f"{MERGE}{ORDERED} GO;", f"#define GO {STORE.format('count + 1')}"),
    "store_in_the_caller": opencl(f"arrive(count); {STORE.format('count + 1')}", ARRIVE),
    "store_in_the_next_round": opencl(
        f"while (n--) {{ {STORE.format('count + 1')}\n{MERGE}{ORDERED} }}"
    ),
    "helper_without_a_body": opencl(f"{MERGE}{ORDERED} announce();", "void announce(void);"),
    "unknown_function": opencl(f"{MERGE}{ORDERED} announce(p);"),
    "macro_of_the_host": opencl(f"{MERGE}{ORDERED} ANNOUNCE;"),
    "weaker_fence_between": opencl(
        f"{MERGE}{ORDERED} mem_fence({GLOBAL}); announce(count + 1);", ANNOUNCE
    ),
    "conditional_fence_between": opencl(
        f"{MERGE}{ORDERED} if (n) {{ {DEVICE_FENCE} }} announce(count + 1);", ANNOUNCE
    ),
    "computed_flag": cuda(f"{MARKED}atomicAdd(count, 1); *done = p[1];"),
    "moved_pointer": cuda(f"{MARKED}atomicAdd(count, 1); count++; atomicExch(count, 1);"),
    "alias": cuda(f"{MARKED}atomicAdd(count, 1); auto flag = done; *flag = 1;"),
    "cast": cuda(f"{MARKED}atomicAdd(count, 1); *reinterpret_cast<volatile int *>(p) = 1;"),
    "typedef": in_cuda(
        f"{MARKED}atomicAdd(count, 1); *(Flag)p = 1;", "using Flag = volatile int *;"
    ),
    "member": in_cuda(
        f"while (!s->go) {{}}\n{MARKED}atomicAdd(count, 1);", "struct S { volatile int go; } *s;"
    ),
    "atomic_member": cuda(f"{MARKED}atomicAdd(count, 1); slots->ready.store(1, relaxed);"),
    "spin_in_a_helper": in_cuda(
        f"await(done);\n{MARKED}atomicAdd(count, 1);",
        "void await(volatile int *f) { while (!*f); }",
    ),
    "store_in_ptx": cuda(
        f'{MARKED}atomicAdd(count, 1); asm("st.relaxed.gpu.u32 [%0], 1;" :: "l"(p));'
    ),
    "store_buffering": cuda(f"*done = 1;\n{MARKED}atomicAdd(count, 1); if (done[1]) p[1] = 2;"),
    "shared_counter": cuda(f"__shared__ int mine;\n{MARKED}atomicAdd(&mine, 1);"),
    "ptx_that_does_more": cuda(PTX_MARKED % "membar.gl; bar.sync 0;" + "atomicAdd(count, 1);"),
    "condition_in_a_macro": in_cuda(
        f"{MARKED}LEADER n = atomicAdd(count, 1);", "#define LEADER if (!threadIdx.x)"
    ),
    "asserted_atomic": cuda(f"{MARKED}assert(atomicAdd(count, 1) < 8);"),
    "order_in_a_macro": opencl(
        MERGE.replace("memory_order_acq_rel", "RELEASE") + ORDERED,
        "#define RELEASE memory_order_seq_cst",
    ),
    "floating_flag": in_cuda(
        f"{MARKED}atomicAdd(count, 1); *flag = READY;", "__device__ volatile float *flag;"
    ),
    "floating_spin": in_cuda(
        f"do {{ v = *flag; }} while (!v);\n{MARKED}atomicAdd(count, 1);",
        "__device__ volatile float *flag;",
    ),
    "unseen_method": cuda(f"{MARKED}atomicAdd(count, 1); gate.release();"),
    "caller_in_another_file": LINKED | cuda("arrive(count); *done = 1;"),
    "local_by_a_macro": opencl(
        f"NEAR atomic_int *count = 0;\n{MERGE}{ORDERED}", "#define NEAR local"
    ),
    "shared_in_the_caller": LINKED | cuda("__shared__ unsigned s; arrive(&s);"),
    "shared_by_an_alias": cuda(f"__shared__ int s[2]; int *q = s + 1;\n{MARKED}atomicAdd(q, 1);"),
    "reference": cuda(f"{MARKED}atomicAdd(count, 1); auto &f = *done; f = 1;"),
    "reference_parameter": in_cuda(
        f"{MARKED}atomicAdd(count, 1); set(*done);", "template <class T> void set(T &x) { x = 1; }"
    ),
    "macro_parameter": in_cuda(f"{MARKED}atomicAdd(count, 1); SET(*done);", "#define SET(x) x = 1"),
    "read_once": in_cuda(
        f"while (!READ(p[3])) {{}}\n{MARKED}atomicAdd(count, 1);",
        "#define READ(x) (*(volatile typeof(x) *)&(x))",
    ),
    "destructor": in_cuda(
        f"Held h{{p}};\n{MARKED}atomicAdd(count, 1);",
        "struct Held { int *l; ~Held() { atomicExch(l, 0); } };",
    ),
    "operator": in_cuda(
        f"Flag f{{p}};\n{MARKED}atomicAdd(count, 1); f = 1;",
        "struct Flag { int *l; void operator=(int v) { atomicExch(l, v); } };",
    ),
    "load_in_an_argument": cuda(f"while (!atomicAdd(p, 0)) {{}}\n{MARKED}atomicAdd(p, p[5]);"),
    "return_before_the_next_fence": in_cuda(
        "last(count); *done = 1;",
        f"void last(unsigned *n) {{\n{MARKED}if (atomicAdd(n, 1)) return; __threadfence(); }}",
    ),
    "next_fence_in_another_case": cuda(
        f"{MARKED}atomicAdd(count, 1);switch (*p) {{ case 0: __threadfence(); case 1: *done = 1; }}"
    ),
    "next_fence_is_narrowed": cuda(
        MARKED.replace("()", "_system()") + "atomicAdd(count, 1);\n"
        "__threadfence_system(); // memshift: scope(device)\n*done = 1;"
    ),
    "next_fence_is_merged": cuda(
        "*done = 1;\n" + f"{MARKED}atomicAdd(count, 1);\n" * 2 + "if (done[1]) *p = 2;"
    ),
    "alias_of_a_member": in_cuda(
        f"{MARKED}atomicAdd(count, 1); auto f = s->go; *f = 1;",
        "struct S { volatile int *go; } *s;",
    ),
    "volatile_result": in_cuda(
        f"{MARKED}atomicAdd(count, 1); *flag(p) = 1;", "volatile int *flag(int *p) { return p; }"
    ),
    "lambda": cuda(f"auto end = [&] {{ *done = 1; }};\n{MARKED}atomicAdd(count, 1); end();"),
    "loop_in_a_macro": cuda(f"EACH(i, 8) {{ atomicOr(p, 1);\n{MARKED}atomicAdd(count, 1); }}"),
    "loop_in_an_if": cuda(f"if (p) for (;;) {{ atomicOr(p, 1);\n{MARKED}atomicAdd(count, 1); }}"),
    "result_is_stored": LINKED | cuda("*done = arrive(count);"),
    "member_to_a_library": in_cuda(
        f"{MARKED}atomicAdd(count, 1); put(s.flag);", "struct S { int *flag; } s;"
    ),
    "alias_of_a_row": in_cuda(
        f"{MARKED}atomicAdd(count, 1); auto f = flags[1]; *f = 1;", "volatile int *flags[2];"
    ),
    "fewer_threads": cuda(f"{MARKED}if (threadIdx.x == 0) atomicInc(count, 8);"),
}
MERGED = {
    "caller_in_another_file": LINKED | cuda("arrive(count);"),
    "plain_helpers": opencl(
        f"{MERGE}{ORDERED} p[1] = twice(min(n, 2));", "int twice(int n) { return 2 * n; }"
    ),
    "store_before_the_call": opencl(f"{STORE.format('count + 1')} arrive(count);", ARRIVE),
    "fence_between": opencl(f"{MERGE}{ORDERED} {DEVICE_FENCE} announce(count + 1);", ANNOUNCE),
    "reduction": in_cuda(
        f"sums[0] = 1;\n{MARKED}if (atomicInc(count, 8) == 7) {{ p[1] = sums[1]; *count = 0; }}",
        "__device__ volatile float *sums;",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_merge_that_could_weaken_is_refused(tmp_path, name):
    assert scanned(tmp_path, REFUSED[name], *CL2)[0] == "merge-refused"


@pytest.mark.parametrize("name", MERGED)
def test_ordinary_code_around_it_does_not_stop_a_merge(tmp_path, name):
    assert scanned(tmp_path, MERGED[name], *CL2)[0] == "nothing"


def test_cudas_atomics_take_the_fences_order_and_scope(tmp_path):
    body = f"{MARKED}atomicAdd(p + 1, 1);\n}}\n__global__ void two(unsigned *count) {{\n"
    body += PTX_MARKED % "fence.acq_rel.sys;" + "count[1] = atomicInc(count, 8);"
    applied(tmp_path, cuda(body), "--fences")
    subprocess.check_call(["nvcc", "-arch=sm_80", "-cubin", "--keep", "k.cu"], cwd=tmp_path)
    lines = map(str.strip, (tmp_path / "k.ptx").read_text().splitlines())
    ordering = [line.split()[0] for line in lines if line.startswith(("atom", "fence", "membar"))]
    assert ordering == ["fence.sc.gpu;", "atom.add.acquire.gpu.s32", "atom.acq_rel.sys.inc.u32"]


def test_hips_increment_keeps_its_wrap(tmp_path):
    result = applied(tmp_path, cuda(f"{MARKED}atomicInc(count, 8);", "k.hip"), "--fences")
    ordered = '__builtin_amdgcn_atomic_inc32(count, 8, __ATOMIC_SEQ_CST, "agent");'
    assert result.files == cuda(ordered, "k.hip")


HAND_OFFS = {
    "macro": ("#define V volatile", "V global int *f", "*f = 1;"),
    "typedef": ("typedef volatile global int *Flag;", "Flag f", "f[0] = 1;"),
    "typedef_of_a_macro": ("#define V volatile\ntypedef V int Flag;", "global Flag *f", "*f = 1;"),
    "member": ("typedef struct { volatile int on; } S;", "global S *s", "s[1].on = 1;"),
    "cast": ("typedef volatile int Flag;", "global int *f", "*(global Flag *)f = 1;"),
    "unseen_helper": ("void post(global int *);", "global int *f", "post(f);"),
}
NO_HAND_OFFS = {
    "local": ("#define V volatile", "V local int *f", "*f = 1;"),
    "local_member": ("typedef struct { volatile int on; } S;", "local S *s", "s->on = 1;"),
    "builtins": ("", "global float *f", "vstore2(sin(vload2(0, f)), 1, f);"),
}


@pytest.mark.parametrize("name", HAND_OFFS | NO_HAND_OFFS)
def test_a_hand_off_is_seen_through_types(tmp_path, name):
    before, parameter, after = (HAND_OFFS | NO_HAND_OFFS)[name]
    files = {"k.cl": f"{before}\nkernel void k({parameter}) {{ mem_fence({GLOBAL}); {after} }}\n"}
    assert (scanned(tmp_path, files, *CL2) == ["fence-hand-off"]) == (name in HAND_OFFS)
