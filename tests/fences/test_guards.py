"""One text that compiles as every version of OpenCL C, and on devices without the wide scopes."""

import subprocess

import pytest

from app.sample import write
from device.devices import applied, scanned
from fences.test_fences import BARRIER, GLOBAL, LEGACY, LOCAL, UPDATED, opencl
from fences.test_hosts import NEW, V2, builds, python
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
    "set_elsewhere": {"h.c": f"char o[99]; void on(void) {{ strcat(o, {V2}); }}" + builds("o")},
    "table_of_structs": {"h.c": builds("t[n].o", f'Job t[] = {{{{"a", {V2}}}, {{"b", ""}}}};')},
    "member": {"h.c": builds("g.o", f'Job g = {{{V2}}}; if (n) g.o = "";')},
    "lent": {"h.c": builds("o", f"char *o = {V2}; adapt(&o);")},
    "picked": {"h.c": builds(f'pick(n, {V2}, "")')},
    "extern": {
        "h.c": f"char *o = {V2};" + builds("o"),
        "probe.c": 'extern char *o;\nvoid probe(void) { o = ""; }',
    },
    "overridden": {
        "h.c": builds("o", f'char o[99]; sprintf(o, {V2} " %s", given);')
        + 'int main(void) { build(load("k.cl"), "-cl-std=CL1.2", 0); }'
    },
    "python_table": python(f'o = {{"AMD": {V2}}}\nprogram.build(o.get(vendor, ""))'),
    "python_pop": python(f"o = [{V2}]\nif old: o.pop()\nprogram.build(o)"),
    "element": {"h.c": builds("o[n]", f'char *o[2]; o[0] = ""; o[1] = {V2};')},
    "skipped": {"h.c": builds("o", f'char *o = ""; if (n) goto go; o = {V2}; go:')},
    "python_attribute": python(f"self.o = [{V2}]\nother.o = []\nprogram.build(self.o)"),
    "python_lent": python(f"def fit(x): x.clear()\no = [{V2}]\nfit(o)\nprogram.build(o)"),
    "one_target": {"Makefile": "F = -cl-std=CL2.0\nb: F =\na b: k.cl\n\tclang $(F) -c $<\n"},
    "cmake": {
        "CMakeLists.txt": "add_custom_command(COMMAND clang $<$<BOOL:A>:-cl-std=CL2.0> k.cl)"
    },
    "returned": {"h.c": f'char *o(int n) {{ return n ? {V2} : ""; }}' + builds("o(n)")},
    "constructor": {
        "h.cpp": f'struct R {{ S o; R(int n) : o(n ? {V2} : "") {{}} {builds("o")} }};'
    },
    "member_of_a_header": {
        "r.h": f"struct R {{ S o = {V2}; }};",
        "r.cpp": '#include "r.h"\n' + builds("o.c_str()"),
        "m.cpp": '#include "r.h"\nvoid f(R &r) { r.o = ""; }',
    },
    "read_in": {"h.c": builds("o", f"char o[99] = {V2}; fgets(o, 99, f);")},
    "alias": {"h.c": builds("o", f"char o[99] = {V2}, *q = o; if (n) *q = 0;")},
    "reference": {"h.cpp": builds("o.c_str()", f"S o = {V2}; auto &q = o; q.clear();")},
    "redefined": {
        "h.c": f'#define O {V2}\n#if OLD\n#undef O\n#define O ""\n#endif\n' + builds("O")
    },
    "two_loaders": {"a.c": builds(V2, 'load("k.cl");'), "b.c": builds("0", 'load("k.cl");', "b")},
}


@pytest.mark.parametrize("name", CHOOSERS)
def test_a_host_that_builds_it_both_ways_gets_the_guard_unasked(tmp_path, name):
    patch = memshift(write(tmp_path, opencl(LEGACY) | CHOOSERS[name]), "diff", "--fences").text
    assert GUARD in patch.replace("\n+", "\n")


def test_the_guard_starts_a_line_after_the_text_that_comes_first(tmp_path):
    files = {"k.cl": f"{BODY}\n", "a.cl": "typedef int T;", "h.c": 'char *f[] = {"a.cl", "k.cl"};'}
    after = applied(tmp_path, files, "--fences", *ANY).files
    assert_each_version_has_its_fence(after["a.cl"] + after["k.cl"])


@pytest.mark.parametrize(("end", "outcome"), [("", "kernel-fragment"), (" + '\\n'", NEW)])
def test_no_guard_goes_where_the_host_drops_line_breaks(tmp_path, end, outcome):
    host = f'S load() {{ ifstream f("k.cl"); S s, l; while (getline(f, l)) s += l{end}; }}'
    assert scanned(tmp_path, opencl(LEGACY) | {"h.cpp": host}, *ANY) == [outcome]


LOSERS = {
    "sed": {"Makefile": "%.inc: %.cl\n\tsed 's/.*/\"&\"/' $< >$@\n"},
    "cmake": {"CMakeLists.txt": 'file(READ k.cl S)\nstring(REPLACE "\\n" " " S "${S}")\n'},
    "stripped": python('text = " ".join(line.strip() for line in lines)'),
    "few_lines": {"h.c": 'void f() { F f = fopen("k.cl"); while (n < 8) fgets(l[n++], 999, f); }'},
    "patched": python('text = text.replace("mem_fence(", "barrier(")'),
}


@pytest.mark.parametrize("name", LOSERS)
def test_text_that_the_host_would_garble_stays(tmp_path, name):
    assert scanned(tmp_path, opencl(LEGACY) | LOSERS[name], *ANY)[0] == "kernel-fragment"


def test_cxx_for_opencl_keeps_the_new_call(tmp_path):
    make = "".join(f"{v}: k.cl\n\tclang -cl-std={v} -c k.cl\n" for v in ("CL1.2", "CLC++"))
    text = applied(tmp_path, {"k.cl": f"{BODY}\n", "Makefile": make}, "--fences").files["k.cl"]
    assert "mem_fence" not in compiled(text, "CLC++")


def test_an_alias_is_not_worth_a_guard(tmp_path):
    assert scanned(tmp_path, opencl(BARRIER), "--respell", *ANY) == ["cl-version"]


def scope_of_fence(source, *features):
    listing = compiled(source, "CL3.0", "--target=nvptx64", *(f"-D{each}" for each in features))
    [call] = (line for line in listing.splitlines() if "call" in line and "item_fence" in line)
    return {"1": "group", "2": "device", "3": "system"}[call.partition(") #")[0][-1]]


def test_a_device_without_an_optional_scope_gets_the_widest_that_it_has(tmp_path):
    flag = "atomic_store_explicit(count, 1, memory_order_relaxed, memory_scope_work_group);"
    files = opencl(f"mem_fence({GLOBAL}); // memshift: scope(system)\n    {flag}")
    text = applied(tmp_path, files, "--fences", "--cl-std", "CL3.0").files["k.cl"]
    device, system = "__opencl_c_atomic_scope_device", "__opencl_c_atomic_scope_all_devices"
    assert text.count("#if") == 1
    assert scope_of_fence(text) == "group"
    assert scope_of_fence(text, device) == "device"
    assert scope_of_fence(text, device, system) == "system"


def test_a_scope_is_guarded_where_the_version_is_unknown(tmp_path):
    fence = f"atomic_work_item_fence({GLOBAL}, memory_order_release, %s)"
    files = opencl(fence % "memory_scope_work_group" + "; // memshift: scope(device)")
    assert scanned(tmp_path, files) == [fence % "MEMSHIFT_DEVICE_OR_GROUP_SCOPE"]


def test_a_legacy_atomic_never_falls_back_to_one_work_group(tmp_path):
    files = opencl("atomic_inc(p); // memshift: scope(device)")
    assert scanned(tmp_path, files, "--cl-std", "CL3.0") == ["fence-scope"]


def test_narrowing_needs_no_guard(tmp_path):
    fence = f"atomic_work_item_fence({GLOBAL}, memory_order_release, memory_scope_%s)"
    files = opencl(fence % "all_devices" + "; // memshift: scope(device)")
    assert scanned(tmp_path, files, "--cl-std", "CL3.0") == [fence % "device"]
