"""One text that compiles as every version of OpenCL C, and on devices without the wide scopes."""

import subprocess

import pytest

from app.sample import write
from device.devices import applied, scanned
from fences.test_fences import BARRIER, GLOBAL, LEGACY, LOCAL, UPDATED, opencl
from fences.test_hosts import V2, builds, python
from harness import memshift

ANY = ["--cl-std", "any"]
GUARD = """\
#if __OPENCL_C_VERSION__ < 200
#define atomic_work_item_fence(flags, order, scope) mem_fence(flags)
#endif
"""
BODY = f"kernel void k(global int *p) {{ p[0] = 1; {LEGACY} read_mem_fence({LOCAL}); }}"


def compiled(source, version, *flags):
    command = ["clang-19", "-x", "cl", f"-cl-std={version}", "--target=spir64", "-Werror", *flags]
    return subprocess.check_output(
        [*command, "-S", "-emit-llvm", "-o-", "-"], input=source, text=True
    )


def assert_each_version_has_its_fence(source):
    assert "_Z9mem_fence" in compiled(source, "CL1.2")
    for version in ("CL2.0", "CL3.0"):
        assert "mem_fence" not in compiled(source, version)


def test_one_guard_serves_a_file_and_the_fences_that_come_later(tmp_path):
    text = applied(tmp_path, {"k.cl": f"// Sums.\n\n{BODY}\n"}, "--fences", *ANY).files["k.cl"]
    assert text.startswith(f"// Sums.\n\n{GUARD}\nkernel")
    assert_each_version_has_its_fence(text)
    later = applied(tmp_path, {"k.cl": f"{text}void f(void) {{ {LEGACY} }}\n"}, "--fences", *ANY)
    assert later.files["k.cl"] == f"{text}void f(void) {{ {UPDATED} }}\n"
    assert later.codes == set()


@pytest.mark.parametrize(
    "value", [f'"{BODY}"', f"TEXT(\n{BODY}\n)"], ids=["literal", "stringified"]
)
def test_the_guard_goes_into_a_string(tmp_path, value):
    host = "#define TEXT(s) #s\nint puts(const char *);\n"
    host += f"const char *source =\n    {value};\nint main(void) {{ puts(source); }}\n"
    applied(tmp_path, {"h.c": host}, "--fences", *ANY)
    subprocess.check_call(["cc", "-Werror", "h.c", "-o", "h"], cwd=tmp_path)
    assert_each_version_has_its_fence(subprocess.check_output([tmp_path / "h"], text=True))


def test_each_string_of_a_template_gets_its_own(tmp_path):
    files = {"k.cl": "".join(f'const char *{name} = "\n{BODY}\n";\n' for name in "ab")}
    strings = applied(tmp_path, files, "--fences", *ANY).files["k.cl"].split('"')[1::2]
    assert [GUARD in string for string in strings] == [True, True]


def test_a_macro_that_reaches_into_another_string_stays(tmp_path):
    first = f"TEXT(\n#define SYNC {LEGACY}\nkernel void a(void) {{ SYNC }})"
    host = f"#define TEXT(s) #s\nchar *a = {first}, *b = TEXT(kernel void b(void) {{ SYNC }});\n"
    assert scanned(tmp_path, {"h.c": host}, *ANY) == ["kernel-fragment"]


CHOOSERS = {
    "conditional": {"h.c": builds(f'n ? {V2} : ""')},
    "computed": {"h.c": builds("o", 'char o[99]; sprintf(o, "-cl-std=CL%d.0", n);')},
    "replaced": {"h.c": builds("o", f'char *o = {V2}; if (n) o = "";')},
    "cleared": {"h.cpp": builds("o.c_str()", f"S o = {V2}; if (n) o.clear();")},
    "table": {"h.c": builds("o[n]", f'char *o[] = {{"", {V2}}};')},
    "conditional_variable": {"h.c": builds("n ? o : 0", f"char *o = {V2};")},
    "appended_at_times": {"h.c": builds("o", f"char o[99], *v = {V2}; if (n) strcat(o, v);")},
    "make": {"Makefile": "ifdef NEW\nF = -cl-std=CL2.0\nendif\nk.bc: k.cl\n\tclang $(F) -c $<\n"},
    "python": python(f"o = []\nif new: o = [{V2}]\nprogram.build(o)"),
    "two_loaders": {"a.c": builds(V2, 'load("k.cl");'), "b.c": builds("0", 'load("k.cl");', "b")},
}


@pytest.mark.parametrize("name", CHOOSERS)
def test_a_host_that_builds_it_both_ways_gets_the_guard_unasked(tmp_path, name):
    patch = memshift(write(tmp_path, opencl(LEGACY) | CHOOSERS[name]), "diff", "--fences").text
    assert GUARD in patch.replace("\n+", "\n")


def test_an_alias_is_not_worth_a_guard(tmp_path):
    assert scanned(tmp_path, opencl(BARRIER), "--respell", *ANY) == ["cl-version"]


def scope_of_fence(source, *features):
    listing = compiled(source, "CL3.0", "--target=nvptx64", *(f"-D{each}" for each in features))
    [call] = (line for line in listing.splitlines() if "call" in line and "item_fence" in line)
    return {"1": "group", "2": "device", "3": "system"}[call.partition(") #")[0][-1]]


def test_a_device_without_an_optional_scope_gets_the_widest_that_it_has(tmp_path):
    files = opencl(f"mem_fence({GLOBAL}); // memshift: scope(system)\n    atomic_xchg(p + 1, 1);")
    text = applied(tmp_path, files, "--fences", "--cl-std", "CL3.0").files["k.cl"]
    device, system = "__opencl_c_atomic_scope_device", "__opencl_c_atomic_scope_all_devices"
    assert text.count("#if") == 1
    assert scope_of_fence(text) == "group"
    assert scope_of_fence(text, device) == "device"
    assert scope_of_fence(text, device, system) == "system"


def test_narrowing_needs_no_guard(tmp_path):
    fence = f"atomic_work_item_fence({GLOBAL}, memory_order_release, memory_scope_%s)"
    files = opencl(fence % "all_devices" + "; // memshift: scope(device)")
    assert scanned(tmp_path, files, "--cl-std", "CL3.0") == [fence % "device"]
