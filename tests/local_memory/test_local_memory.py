import json

import pytest

from app.sample import write
from applying.verify.trial import shell
from device.devices import applied
from end_to_end.waves import CHECKOUT
from harness import memshift
from local_memory.pair import packed, printed, program

FILES = {path.name: path.read_text() for path in (CHECKOUT / "tests/local_memory/tally").iterdir()}
CREATE = 'cl_kernel kernel = clCreateKernel(program, "tally", NULL);'
MAIN = "/* Prints a checksum"


def variant(*pairs):
    files = dict(FILES)
    for old, new in pairs:
        assert any(old in text for text in files.values()), old
        files = {name: text.replace(old, new) for name, text in files.items()}
    return files


def on_pocl(root):
    """The checksum, and the span of the addresses that the kernel saw."""
    command = "cc -Wall -Wextra -Werror host.c -lOpenCL -o ../host && ../host"
    return tuple(map(int, shell(command, root).split()))


def test_scan_says_what_padding_takes(tmp_path):
    report = json.loads(memshift(write(tmp_path, FILES), "scan", "--format", "json").stdout)
    [kernel] = report["local_memory"]
    assert [each["size"] for each in kernel["buffers"]] == [4, 40, 4, 128, 48]
    assert (kernel["padded_bytes"], kernel["packed_bytes"]) == (560, 224)


PACKED = {
    "plain": variant(),
    "counted_indices": variant(
        ("size_t one = 1,", "cl_uint n = 0;\n    size_t one = 1,"),
        *((f"(kernel, {index},", "(kernel, n++,") for index in range(7)),
    ),
    "index_in_a_variable": variant(
        ("size_t one = 1,", "cl_uint second = 2;\n    size_t one = 1,"),
        ("(kernel, 2,", "(kernel, second,"),
    ),
    "through_a_helper_and_a_member": variant(
        (MAIN, "static struct { cl_kernel tally; } state;\n" + MAIN),
        (
            MAIN,
            "static cl_kernel make(cl_program p, const char *name)\n"
            "{\n    cl_kernel made = clCreateKernel(p, name, NULL);\n"
            "    if (!made) exit(4);\n    return made;\n}\n" + MAIN,
        ),
        (CREATE, 'state.tally = make(program, "tally");'),
        ("(kernel", "(state.tally"),
        (", kernel,", ", state.tally,"),
    ),
    "beside_another_program": FILES
    | {"other.c": FILES["host.c"].replace('"tally"', 'getenv("A")').replace("tally.cl", "b.cl")},
    "in_a_string": {
        "host.c": FILES["host.c"]
        .replace(
            "const char *source = text;",
            "const char *source =\n"
            + "\n".join(f'        "{line}\\n"' for line in FILES["tally.cl"].splitlines())
            + ";",
        )
        .replace('"tally.cl"', '"host.c"')
    },
}


@pytest.mark.parametrize("name", PACKED)
def test_a_packed_kernel_gives_the_same_results_in_224_bytes(tmp_path, name):
    checksum, span = on_pocl(write(tmp_path / "project", PACKED[name]))
    assert span == 560
    result = applied(tmp_path / "project", PACKED[name], "--pack-local")
    assert (result.status, result.codes) == (0, set())
    assert on_pocl(tmp_path / "project") == (checksum, 224)


def test_the_most_aligned_buffer_goes_first(tmp_path):
    files = variant(
        ("kernel void tally", "typedef long wide;\nkernel void tally"),
        ("local int *a", "local char *a"),
        ("local int *c", "local wide *restrict c"),
        ("(kernel, 1, sizeof(cl_int)", "(kernel, 1, 1"),
        ("(kernel, 4, 4,", "(kernel, 4, 8,"),
    )
    checksum, _ = on_pocl(write(tmp_path / "project", files))
    assert "packed into c" in applied(tmp_path / "project", files, "--pack-local").files["tally.cl"]
    assert on_pocl(tmp_path / "project") == (checksum, 8 + 40 + 128 + 48 + 1)


SECOND = "error |= clSetKernelArg(kernel, 2, tens, NULL);"
LAUNCH = "clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL);"
BLOCKED = {
    "name_at_run_time": variant(('"tally", NULL', 'getenv("NAME"), NULL')),
    "never_created": variant(('"tally", NULL', '"other", NULL')),
    "variable_reused": variant((SECOND, SECOND + 'kernel = clCreateKernel(program, "b", 0);')),
    "given_to_a_library": variant((SECOND, SECOND + "tune(kernel);")),
    "conditional": variant((SECOND, "if (scale) " + SECOND)),
    "one_set_again": variant(("clReleaseKernel(kernel);", SECOND)),
    "launched_between": variant((SECOND, SECOND + LAUNCH)),
    "size_changes": variant((SECOND, SECOND + "tens = 4;")),
    "size_has_an_effect": variant(("2, tens,", "2, tens++,")),
    "index_at_run_time": variant(("(kernel, 2,", "(kernel, rand(),")),
    "called_by_a_kernel": variant(("- first;\n}", "- first;\n}\nkernel void b() { tally(); }")),
    "python_caller": FILES | {"run.py": "program.tally(queue, (1,), (1,))\n"},
    "python_runs_all": FILES
    | {"run.py": 'build("scan.cl").all_kernels()\n', "scan.cl": '#include "tally.cl"\n'},
    "type_from_the_host": variant(("local int *a", "local REAL *a")),
}


@pytest.mark.parametrize("name", BLOCKED)
def test_a_doubt_blocks_the_kernel_with_its_callers(tmp_path, name):
    result = applied(tmp_path, BLOCKED[name], "--pack-local")
    assert result.files == BLOCKED[name]
    assert result.codes == {"local-type" if "type" in name else "local-caller"}


def test_a_type_that_the_host_replaces_blocks(tmp_path):
    files = variant((CREATE, CREATE + 'if (strstr(text, "int")) return 1;'))
    assert applied(tmp_path, files, "--pack-local").codes == {"kernel-fragment"}


ENQUEUES = """\
kernel void parent(global double *out, uint n)
{
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1),
        ^(local void *small, local void *large) {
            local short *s = small;
            local double *d = (local double *)large;
            out[0] = d[0] + s[0];
        }, 6u, %s);
}
"""


@pytest.mark.parametrize(
    ("size", "offset", "total"),
    [("16u", "16", 22), ("n * 8", "((n * 8) + 1) / 2 * 2", None)],
)
def test_an_enqueued_block_is_packed_and_compiles(tmp_path, size, offset, total):
    result = applied(tmp_path, {"k.cl": ENQUEUES % size}, "--pack-local")
    assert "^(local void *large) {" in result.files["k.cl"]
    assert f"local void *small = (local char *)large + {offset};" in result.files["k.cl"]
    [block] = result.report["local_memory"]
    assert ([b["alignment"] for b in block["buffers"]], block["packed_bytes"]) == ([2, 8], total)
    shell("clang-19 -cl-std=CL2.0 -target spir64 -Werror -emit-llvm -S -o - k.cl", tmp_path)


PARENT = """\
kernel void @(global int *out)
{
    uint n = 3 + (uint)get_global_id(0);
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(1),
        ^(local void *small, local void *large) {
            local short *s = small;
            local int4 *v = large;
            for (int i = 0; i < 3; i++) s[i] = 1 + i, v[i] = 10 * (i + 1);
            barrier(CLK_LOCAL_MEM_FENCE);
            out[0] = s[0] + s[2] + v[0].x + v[2].w;
        }, 6u, n * 16);
}
"""
ON_DEVICE = """\
cl_context context;
cl_device_id device;
clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof context, &context, NULL);
clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof device, &device, NULL);
cl_queue_properties properties[] = {CL_QUEUE_PROPERTIES,
    CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0};
clCreateCommandQueueWithProperties(context, device, properties, NULL);
run(clCreateKernel(p, "@", NULL));
"""


def test_a_packed_block_runs_on_intels_runtime(tmp_path, monkeypatch):
    monkeypatch.setenv("OCL_ICD_VENDORS", "/opt/intel-opencl/etc/OpenCL/vendors")
    files = program("parent", ON_DEVICE, kernel=PARENT)
    header = files["parent/device.h"].replace("VERSION 120", "VERSION 200")
    files["parent/device.h"] = header.replace(
        "0, NULL, NULL, NULL, NULL", '0, 0, "-cl-std=CL2.0", 0, 0'
    )
    assert packed(tmp_path, [files])["parent"]["status"] == "converted"
    assert "^(local void *large) {" in (tmp_path / "parent/parent.cl").read_text()
    assert printed(tmp_path / "parent") == "44\n"


def test_a_size_that_the_child_would_work_out_anew_blocks(tmp_path):
    files = {"k.cl": ENQUEUES % "(uint)get_local_size(0)"}
    result = applied(tmp_path, files, "--pack-local")
    assert (result.files, result.codes) == (files, {"local-caller"})
