import pytest

from applying.verify.trial import shell
from local_memory.pair import BINDINGS, CREATE, KERNEL, A, B, packed, printed, program

RUN = "run(k);\n"
MAKE = "static void make(cl_program p, const char *name, cl_kernel *made)\n"
MAKE += "{ *made = clCreateKernel(p, name, NULL); }\n"
SIZES = "static void sizes(cl_kernel k, size_t n)\n{\n" + A.replace("12", "n") + B + "}\n"
SET = "static void set(cl_kernel k, int i, size_t n, const void *v)\n"
SET += "{ CHECK(clSetKernelArg(k, i, n, v)); }\n"
OTHER = 'cl_kernel other = clCreateKernel(p, "@_2", NULL);\n'
SIZED = "clSetKernelArg(k, 1, n, NULL);\n"
GUARD = 'if (error != CL_SUCCESS) { printf("failed"); return 1; }\n'


def on(kernel, text):
    return text.replace("(k", f"({kernel}")


PACKED = {
    "checked": (CREATE + f"CHECK({A[:-2]});\nCHECK({B[:-2]});\n" + RUN,),
    "guarded": (f"{CREATE}cl_int error = {A}{GUARD}error = {B}{GUARD}{RUN}",),
    "chained": (f"{CREATE}cl_int error = {A}if (!error) error = {B}{RUN}",),
    "output": ('cl_kernel k, o;\nmake(p, "@", &k);\nmake(p, "@_2", &o);\n' + A + B + RUN, MAKE),
    "elements": (
        'cl_kernel ks[2];\nks[0] = clCreateKernel(p, "@", NULL);\n'
        'ks[1] = clCreateKernel(p, "@_2", NULL);\n'
        + on("ks[0]", A + B + RUN)
        + on("ks[1]", A + "if (argc) " + B + RUN),
    ),
    "reused": (CREATE + A + B + RUN + 'k = clCreateKernel(p, "@_2", NULL);\n' + A,),
    "in_a_function": (CREATE + "sizes(k, 12);\n" + RUN + "sizes(k, 20);\n" + RUN, SIZES),
    "others_wrapped": (
        CREATE + OTHER + "set(k, 0, 8, &out);\nset(other, 1, 4, 0);" + A + B + RUN,
        SET,
    ),
    "name_in_a_global": (CREATE.replace('"@"', "name") + A + B + RUN, 'const char *name = "@";'),
    "name_in_an_array": (CREATE.replace('"@"', "name") + A + B + RUN, 'const char name[] = "@";'),
    "size_in_memory": (
        f'{CREATE}size_t n;\nsscanf("12", "%zu", &n);\n{SIZED}cl_int error = {B}{GUARD}{RUN}',
    ),
    "size_from_a_function": (
        CREATE + A.replace("12", "bytes(3)") + B + RUN,
        "static size_t bytes(int n) { return n * sizeof(int); }",
    ),
    "in_each_branch": (
        f"{CREATE}#ifdef WIDE\n{A.replace('12', '24')}{B}#else\n{A}{B}#endif\n{RUN}",
    ),
    "through_a_wrapper": (
        CREATE + OTHER + "set(other, 1, 4, 0);\nset(k, 1, 12, NULL);\nset(k, 2, 16, NULL);\n" + RUN,
        SET,
    ),
    "through_a_macro": (
        CREATE + "int i = 1;\nLOCAL(i++, 12);\nLOCAL(i++, 16);\nif (i != 3) return 1;\n" + RUN,
        "#define LOCAL(i, n) CHECK(clSetKernelArg(k, (i), (n), NULL))",
    ),
    "helper_name_is_a_macro": (CREATE + A.replace("12", "a_size") + B + RUN, "#define a_size 12"),
    "optional": (f"#ifndef NO_GPU\n{CREATE}{A}{B}{RUN}#else\n(void)p, (void)run;\n#endif",),
    "in_a_loop": (f"{CREATE}for (size_t n = 12; n < 20; n += 4) {{\n{SIZED}{B}{RUN}}}",),
}
ALL = CREATE + A + B
RESIZED = CREATE + "size_t n = 12;\n" + SIZED
BLOCKED = {
    "resized_by_a_macro": (ALL + "GROW(20);", "#define GROW(s) clSetKernelArg(k, 1, s, NULL)"),
    "resized_by_a_wrapper": (ALL + "set(k, 1, 20, NULL);", SET),
    "resized_in_a_branch": (ALL + f"#ifdef WIDE\n{A}#endif",),
    "wrapped_in_a_branch": (ALL + "#ifdef WIDE\nset(k, 1, 20, NULL);\n#endif", SET),
    "resized_by_an_alias": (ALL + "cl_kernel *alias = &k;\n" + on("*alias", A),),
    "resized_by_a_callback": (
        ALL + "void (*f)(cl_kernel, int, size_t, const void *) = set;\nf(k, 1, 20, 0);",
        SET,
    ),
    "resized_through_void": (ALL + "void *v = &k;\n" + on("*(cl_kernel *)v", A),),
    "resized_in_a_loop": (ALL + "for (int i = 1; i < argc; i++) clSetKernelArg(k, i, 20, 0);",),
    "function_is_shared": (CREATE + OTHER + "sizes(k, 12);\nsizes(other, 12);", SIZES),
    "initialized_array": (
        CREATE + OTHER + "cl_kernel ks[] = {other, k};\n" + A + B + on("ks[1]", A),
    ),
    "size_changed_by_a_macro": (RESIZED + "HALVE(n);\n" + B, "#define HALVE(x) ((x) /= 2)"),
    "size_named_by_a_macro": (RESIZED + "RESET;\n" + B, "#define RESET n = 4"),
    "size_changed_by_a_call": (
        CREATE + SIZED + "f();\n" + B,
        "size_t n = 12; void f(void) { n = 4; }",
    ),
    "size_changed_by_a_pointer": (CREATE + "size_t n = 12, *q = &n;\n" + SIZED + "*q = 4;\n" + B,),
    "condition_changes": (
        CREATE + A.replace("12", "wide ? 12 : 4") + "f();\n" + B,
        "int wide = 1; void f(void) { memset(&wide, 0, 4); }",
    ),
    "factor_changes": (
        CREATE + A.replace("12", "(size_t)(load * 4)") + "f();\n" + B,
        "double load = 3; void f(void) { load = 1; }",
    ),
    "factor_changes_by_a_pointer": (
        CREATE + A.replace("12", "(size_t)(load[0] * 4)") + "f(load);\n" + B,
        "double load[] = {3}; void f(double *v) { v[0] = 1; }",
    ),
    "string_changes": (
        f'{CREATE}char s[8] = "abc";\n{A.replace("12", "strlen(s) * 4")}strcpy(s, "a");\n{B}',
    ),
    "measured_between": (
        f"{CREATE}{A}cl_ulong n;\n"
        f"clGetKernelWorkGroupInfo(k, 0, CL_KERNEL_LOCAL_MEM_SIZE, 8, &n, 0);\n{B}",
    ),
    "wrapper_counts_successes": (
        CREATE + "set(k, 1, 12);\nset(k, 2, 16);",
        "int done;\nvoid set(cl_kernel k, int i, int n)\n"
        "{ if (clSetKernelArg(k, i, n, NULL) < 0) return; done++; }",
    ),
    "defined_by_a_macro_too": (
        ALL,
        "",
        f"#ifdef ANY\nDEFINE(@, int)\n#else\n{KERNEL % '@'}#endif\n",
    ),
    "copied_as_bytes": (ALL, f"char t[] = {{{', '.join(map(hex, b'copied_as_bytes'))}}};"),
    "size_read_in": (RESIZED + 'sscanf("4", "%zu", &n);\n' + B,),
    "size_from_a_query": (
        RESIZED + "clGetKernelWorkGroupInfo(k, 0, CL_KERNEL_WORK_GROUP_SIZE, 8, &n, 0);\n" + B,
    ),
    "wrapper_adds_up": (
        CREATE + "set(k, 1, 12, NULL);\nset(k, 2, 16, NULL);",
        "size_t total;\n" + SET.replace("{ ", "{ total += n; "),
    ),
    "wrapper_logs": (
        CREATE + "set(k, 1, 12, NULL);\nset(k, 2, 16, NULL);",
        "int loud;\nvoid say(cl_int e) { if (loud) putchar(e); }\n" + SET.replace("CHECK", "say"),
    ),
    "wrapper_result_is_used": (
        CREATE + "set(k, 1, 12);\nreturn set(k, 2, 16);",
        "int set(cl_kernel k, int i, int n) { clSetKernelArg(k, i, n, NULL); return n; }",
    ),
    "macro_adds_up": (
        CREATE + "size_t total = 0;\nLOCAL(1, 12);\nLOCAL(2, 16);",
        "#define LOCAL(i, n) do { clSetKernelArg(k, i, n, NULL); total += n; } while (0)",
    ),
    "status_is_read": (
        CREATE + "int e = -1;\nLOCAL(1, 12);\nif (e) return 1;\nLOCAL(2, 16);",
        "#define LOCAL(i, n) e = clSetKernelArg(k, i, n, NULL)",
    ),
    "each_status_is_kept": (
        CREATE + "set(k, 1, 12);\nset(k, 2, 16);",
        "int e[3];\nvoid set(cl_kernel k, int i, int n) { e[i] = clSetKernelArg(k, i, n, NULL); }",
    ),
    "macro_scales": (
        CREATE + "INTS(1, 3);\nINTS(2, 4);",
        "#define INTS(i, n) clSetKernelArg(k, i, n * 4, NULL)",
    ),
    "size_counts": (CREATE + A.replace("12", "f()") + B, "int n; int f(void) { return n += 12; }"),
    "size_goes_out_of_scope": (CREATE + "{ size_t n = 12;\n" + SIZED + "}\n" + B, "size_t n = 4;"),
    "second_in_a_loop": (RESIZED + "for (int i = 0; i < 2; i++) {\n" + B + RUN + "n = 4; }",),
    "leaves_between": (CREATE + A + "if (argc > 1) return 0;\n" + B,),
    "launched_by_a_helper": (ALL + A + RUN + B,),
    "index_under_a_branch": (
        CREATE
        + "int i = 1;\n#ifdef SKIP\ni++;\n#endif\n"
        + (A + B).replace("1, 12", "i++, 12").replace("2, 16", "i++, 16"),
    ),
    "index_macro_varies": (
        CREATE + A.replace("1, 12", "FIRST, 12") + B.replace("2, 16", "3 - FIRST, 16"),
        "#ifdef SWAP\n#define FIRST 2\n#else\n#define FIRST 1\n#endif",
    ),
    "all_created_at_once": (
        ALL + "cl_kernel ks[2];\nclCreateKernelsInProgram(p, 2, ks, 0);\n" + on("ks[0]", A),
    ),
}
UNCHANGED = {
    "whole_lines": (CREATE + A.replace("12", "1024") + B,),
    "multiples": (CREATE + A.replace("12", "argc * 32 * sizeof(int)") + B.replace("16", "argc"),),
}


@pytest.fixture(scope="module")
def in_c(tmp_path_factory):
    root = tmp_path_factory.mktemp("hosts")
    cases = PACKED | BLOCKED | UNCHANGED
    return root, packed(root, [program(name, *parts) for name, parts in cases.items()])


@pytest.mark.parametrize("name", PACKED)
def test_a_host_is_followed_and_needs_no_runtime(in_c, name):
    root, reports = in_c
    assert (reports[name]["status"], reports[name]["blockers"]) == ("converted", [])
    assert set(printed(root / name).split()) == {"67"}


@pytest.mark.parametrize("name", BLOCKED)
def test_a_doubt_about_the_host_blocks(in_c, name):
    assert [each["code"] for each in in_c[1][name]["blockers"]] == ["local-caller"]


@pytest.mark.parametrize("name", UNCHANGED)
def test_a_kernel_is_left_where_packing_saves_nothing(in_c, name):
    assert in_c[1][name]["status"] == "unchanged"


def test_the_helper_is_compiled_only_where_its_call_is(in_c):
    shell("cc -Wall -Werror -fsyntax-only -DNO_GPU host.c", in_c[0] / "optional")


def test_a_program_that_creates_it_through_a_library_blocks(tmp_path):
    other = 'void sdk_run(char *, char *);\nint main(void) { sdk_run("k.cl", "k"); }\n'
    assert packed(tmp_path, [program("k", ALL), {"k/other.c": other}])["k"]["status"] == "blocked"


def test_a_program_that_also_runs_it_through_a_library_blocks(tmp_path):
    main = f'{ALL}void sdk_run(const char *);\nsdk_run("@");'
    assert packed(tmp_path, [program("k", main)])["k"]["status"] == "blocked"


def test_a_program_with_no_kernels_of_its_own_may_run_any(tmp_path):
    main = CREATE.replace('"@"', "argv[2]") + A + B
    other = program("k", main)["k/host.c"].replace('"k.cl"', "argv[1]")
    assert packed(tmp_path, [program("k", ALL), {"k/any.c": other}])["k"]["status"] == "blocked"


def test_what_the_cxx_library_does_to_a_name_or_a_size_is_seen(tmp_path):
    make = "#include <string>\ncl_kernel make(cl_program p, const std::string &name)\n"
    make += "{ return clCreateKernel(p, name.c_str(), NULL); }"
    main = f'const std::string stem = "@";\ncl_kernel k = make(p, stem + "_2");\n{A}{B}'
    swapped = f"{CREATE}int n = 12, m = 4;\n{SIZED}std::swap(n, m);\n{B}"
    programs = (
        program(name, text, make, suffix="cpp") for name, text in (("k", main), ("s", swapped))
    )
    assert {each["status"] for each in packed(tmp_path, programs).values()} == {"blocked"}


WRAPPED = """\
struct Stage {
    cl::Kernel k;
    Stage(const cl::Program &program) : k(program, "@_2") {}
    void size(int n)
    {
        cl::LocalSpaceArg second = cl::Local(16);
        k.setArg(2, second);
        this->k.setArg(0, cl::Buffer(out, true));
        k.setArg(1, cl::Local(n * sizeof(int)));
    }
};
static void shrink(std::vector<int> &items) { items.resize(1); }
static cl::Kernel make(const cl::Program &program, const std::string &name)
{
    return cl::Kernel(program, name.c_str());
}
"""
THROUGH_BINDINGS = """\
cl::Program program(p);
cl::Kernel k = make(program, "@");
k.setArg(1, cl::Local(12));
k.setArg(2, 16, nullptr);
run(k());
Stage stage(program);
stage.size(3);
run(stage.k());

cl::Kernel copied(program, "copied"), copy;
copied.setArg(1, cl::Local(12));
copied.setArg(2, cl::Local(16));
copy = copied;
copy.setArg(1, cl::Local(20));

cl::Kernel shrunk(program, "shrunk");
std::vector<int> items(3);
shrunk.setArg(1, cl::Local(items.size() * 4));
shrink(items);
shrunk.setArg(2, cl::Local(16));

cl::Kernel called(program, "called");
called.setArg(1, cl::Local(12));
called.setArg(2, cl::Local(16));
cl::KernelFunctor<cl::Buffer, cl::LocalSpaceArg, cl::LocalSpaceArg> functor(program, "called");
cl::CommandQueue commands(queue, true);
functor(cl::EnqueueArgs(commands, 1), cl::Buffer(out, true), cl::Local(12), cl::Local(16));
"""


def test_the_cxx_bindings_are_followed(tmp_path):
    kernels = "".join(KERNEL % name for name in ("@", "@_2", "copied", "shrunk", "called"))
    reports = packed(tmp_path, [program("k", THROUGH_BINDINGS, BINDINGS + WRAPPED, kernels, "cpp")])
    assert [each["status"] for each in reports.values()] == ["converted"] * 2 + ["blocked"] * 3
    assert printed(tmp_path / "k") == "67\n67\n"


def test_a_kernel_that_the_cxx_library_may_swap_is_any_kernel(tmp_path):
    main = 'cl::Program program(p);\ncl::Kernel k(program, "@"), other(program, "@_2");\n'
    main += "k.setArg(1, cl::Local(4));\nk.setArg(2, cl::Local(16));\nstd::swap(k, other);\n"
    main += "other.setArg(1, cl::Local(12));"
    assert (
        packed(tmp_path, [program("k", main, BINDINGS, suffix="cpp")])["k"]["status"] == "blocked"
    )
