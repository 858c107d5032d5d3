import pytest

from app.sample import write
from device.devices import CL2, applied
from harness import memshift

LOCAL, GLOBAL = "CLK_LOCAL_MEM_FENCE", "CLK_GLOBAL_MEM_FENCE"
LEGACY = f"mem_fence({LOCAL});"
UPDATED = f"atomic_work_item_fence({LOCAL}, memory_order_acq_rel, memory_scope_work_group);"
BARRIER = f"barrier({LOCAL});"
ADD = "atomic_fetch_add_explicit(count, 1, memory_order_{}, memory_scope_device);"
DEVICE_FENCE = f"atomic_work_item_fence({GLOBAL}, memory_order_acq_rel, memory_scope_device);"


def opencl(body, before=""):
    head = "kernel void k(global int *p, global atomic_int *count, int n)"
    return {"k.cl": f"{before}\n{head}\n{{\n    p[0] = 1;\n    {body}\n}}\n"}


def cuda(body, name="k.cu", after=""):
    head = "__global__ void k(int *p, volatile int *done, unsigned *count)"
    return {name: f"{head}\n{{\n    p[0] = 1;\n    {body}\n}}\n{after}"}


def replaced(files, old, new):
    return {name: text.replace(old, new) for name, text in files.items()}


def in_c(text, options='"-cl-std=CL2.0"'):
    declaration = "int clBuildProgram(void *, int, void *, const char *, void *, void *);"
    build = f"int build(void *p) {{ return clBuildProgram(p, 0, 0, {options}, 0, 0); }}"
    return {"host.c": f"{declaration}\n{text}\n{build}\n"}


IN_A_STRING = f'const char *source = "kernel void k(void) {{\\n"\n    "  {LEGACY}\\n" "}}";'
REWRITTEN = {
    "in_a_macro": opencl("SYNC();", f"#define SYNC() do {{ {LEGACY} }} while (0)"),
    "in_an_unused_macro": opencl("", f"#define SYNC() do {{ {LEGACY} }} while (0)"),
    "in_an_inactive_branch": opencl(f"\n#ifdef TUNED\n{LEGACY}\n#else\n{LEGACY}\n#endif"),
    "body_of_an_if_before_a_barrier": opencl(f"if (n) {LEGACY}\n    {BARRIER}"),
    "label_before_the_barrier": opencl(f"{LEGACY}\nagain: {BARRIER} if (n--) goto again;"),
    "barrier_with_other_flags": opencl(f"{LEGACY} barrier({GLOBAL});"),
    "in_a_string": in_c(IN_A_STRING),
    "in_a_stringified_argument": in_c(
        f"#define TEXT(...) #__VA_ARGS__\nconst char *s = TEXT(kernel void k(void) {{ {LEGACY} }});"
    ),
    "in_a_raw_string": {"k.cpp": f'const char *s = R"cl(kernel void k(void) {{ {LEGACY} }})cl";'},
    "with_macros_from_the_host": opencl(f"p[WIDTH] = 2; {LEGACY}"),
}


@pytest.mark.parametrize("name", REWRITTEN)
def test_a_legacy_fence_is_updated(tmp_path, name):
    result = applied(tmp_path, REWRITTEN[name], "--fences", *CL2)
    assert result.files == replaced(REWRITTEN[name], LEGACY, UPDATED)
    assert result.status == 0


def test_a_fence_that_a_barrier_covers_goes(tmp_path):
    result = applied(tmp_path, opencl(f"{LEGACY}\n    {BARRIER}"), "--fences", *CL2)
    assert result.files == opencl(BARRIER)


@pytest.mark.parametrize(
    ("options", "is_new"),
    [('"-cl-std=CL2.0"', True), ('"-cl-std=CL1.2"', False), ("0", False), ("unknown()", False)],
)
def test_the_hosts_build_options_are_the_gate(tmp_path, options, is_new):
    files = in_c(f"const char *unknown(void);\n{IN_A_STRING}", options)
    result = applied(tmp_path, files, "--fences")
    assert result.files == (replaced(files, LEGACY, UPDATED) if is_new else files)
    assert ("cl-version" in result.codes) != is_new


@pytest.mark.parametrize(
    ("files", "new"),
    [
        (opencl(BARRIER), f"work_group_barrier({LOCAL});"),
        (cuda("__threadfence();"), "cuda::memory_order_seq_cst, cuda::thread_scope_device);"),
    ],
    ids=["opencl", "cuda"],
)
def test_aliases_change_only_on_request(tmp_path, files, new):
    assert applied(tmp_path, files, "--fences", *CL2).files == files
    [text] = applied(tmp_path, files, "--respell", *CL2).files.values()
    assert new in text


HOST_POLLS = """\
void run(int *p, volatile int *done, unsigned *count)
{
    k<<<1, 1>>>(p, done, count);
    while (!*done) {}
}
"""
MERGE = f"{DEVICE_FENCE} // memshift: merge\n    "
LEFT = {
    "own_function": ("own-fence", opencl(LEGACY, "void mem_fence(int flags) {}")),
    "flags_of_zero": ("fence-flags", opencl(f"mem_fence(n ? {LOCAL} : 0);")),
    "name_alone": ("fence-not-called", opencl(f"FENCE({LOCAL});", "#define FENCE mem_fence")),
    "fallback": ("fence-fallback", opencl(f"\n#if __OPENCL_VERSION__ < 200\n{LEGACY}\n#endif")),
    "hand_off": ("fence-hand-off", opencl(f"write_mem_fence({GLOBAL}); atomic_xchg(p + 1, 1);")),
    "fragment": ("kernel-fragment", in_c(f'const char *line = "{LEGACY}";')),
    "fixed_buffer": ("kernel-fragment", in_c(IN_A_STRING.replace("*source", "source[60]"))),
    "relaxed_atomic": ("merge-refused", opencl(MERGE + ADD.format("relaxed"))),
    "fewer_threads": ("merge-refused", opencl(f"{MERGE}if (!n) {ADD.format('acq_rel')}")),
    "later_relaxed_store": (
        "merge-refused",
        opencl(
            MERGE
            + ADD.format("acq_rel")
            + "atomic_store_explicit(count + 1, 1, memory_order_relaxed, memory_scope_device);"
        ),
    ),
    "system_fence": ("system-fence", cuda("__threadfence_system();")),
    "polled_flag": ("host-polls-flag", cuda("__threadfence(); *done = 1;", after=HOST_POLLS)),
    "narrowing_a_polled_flag": (
        "host-polls-flag",
        cuda("__threadfence_system(); // memshift: scope(device)\n*done = 1;", after=HOST_POLLS),
    ),
}


@pytest.mark.parametrize("name", LEFT)
def test_it_stays_and_is_reported(tmp_path, name):
    code, files = LEFT[name]
    result = applied(tmp_path, files, "--fences", *CL2)
    assert (result.files, result.codes) == (files, {code})
    assert result.status == (3 if "memshift:" in str(files) else 0)
    assert memshift(tmp_path, "explain", code).status == 0


def test_merge_drops_the_fence_and_its_marker(tmp_path):
    result = applied(tmp_path, opencl(MERGE + ADD.format("acq_rel")), "--fences", *CL2)
    assert result.files == opencl(ADD.format("acq_rel"))


@pytest.mark.parametrize("name", ["k.cu", "k.hip"])
def test_a_fence_in_a_template_is_narrowed(tmp_path, name):
    template = "template <class T> __device__ void send(T *p) {\n  *p = 1;\n  %s\n}\n"
    files = {name: template % "__threadfence_system(); // memshift: scope(device)"}
    result = applied(tmp_path, files, "--fences")
    assert result.files == replaced(files, "_system", "")


def test_widening_takes_the_flag_along(tmp_path):
    files = cuda("__threadfence(); // memshift: scope(system)\n    atomicExch(count, 1);")
    text = applied(tmp_path, files, "--fences").files["k.cu"]
    assert "__threadfence_system();" in text
    assert "atomicExch_system(count, 1);" in text


def test_the_config_asserts_for_a_function_and_usm_gets_a_warning(tmp_path):
    files = cuda("__threadfence_system();") | {
        "memshift.toml": '[kernels.k]\nscope = "device"\n',
        "main.c": "#include <stdlib.h>\nint main(void) { free(malloc(8)); }\n",
    }
    result = applied(tmp_path, files, "--fences", "--malloc", "--memory", "usm")
    assert "__threadfence();" in result.files["k.cu"]
    assert result.codes == {"narrowed-with-usm"}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("__threadfence_system(); // memshift: scope(devise)", "is misspelt"),
        ("__threadfence_system(); // memshfit: merge", "is misspelt"),
        ("p[1] = 2; // memshift: scope(device)", "matches no fence"),
    ],
)
def test_a_bad_marker_is_an_error(tmp_path, body, cause):
    refused = memshift(write(tmp_path, cuda(body)), "apply", "--fences")
    assert refused.status == 2
    assert "k.cu:4:" in refused.stderr
    assert cause in refused.stderr


def test_a_change_that_does_not_compile_is_left_out(tmp_path):
    files = opencl(f"{LEGACY}\n    {{ float *memory_order_acq_rel = 0; {LEGACY} }}")
    result = applied(tmp_path, files, "--fences", *CL2)
    assert (result.status, result.codes) == (3, {"compile-failed"})
    assert result.files["k.cl"] == files["k.cl"].replace(LEGACY, UPDATED, 1)


def test_without_a_compiler_it_is_written_only_on_request(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    files = opencl(LEGACY)
    refused = applied(tmp_path, files, "--fences", *CL2)
    assert (refused.status, refused.files, refused.codes) == (3, files, {"unverified"})
    allowed = applied(tmp_path, files, "--fences", "--allow-unverified", *CL2)
    assert (allowed.files, allowed.codes) == (opencl(UPDATED), {"unverified"})
