"""Programs around a kernel with two local buffers, of 12 and 16 bytes, which shows an overlap."""

import json

from app.sample import write
from applying.verify.trial import shell
from end_to_end.waves import CHECKOUT
from harness import memshift

HEADER = (CHECKOUT / "tests/local_memory/device.h").read_text()
KERNEL = """\
kernel void %s(global int *out, local int *a, local int *b)
{
    for (int i = 0; i < 3; i++) a[i] = 1 + i;
    for (int i = 0; i < 4; i++) b[i] = 10 + i;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[0] = a[0] + 2 * a[1] + 3 * a[2] + 4 * b[0] + b[3];
}
"""
CREATE = 'cl_kernel k = clCreateKernel(p, "@", NULL);\n'
A, B = "clSetKernelArg(k, 1, 12, NULL);\n", "clSetKernelArg(k, 2, 16, NULL);\n"
BINDINGS = (
    "#define CL_HPP_TARGET_OPENCL_VERSION 120\n#define CL_HPP_MINIMUM_OPENCL_VERSION 120\n"
    "#include <CL/opencl.hpp>\n"
)


def program(name, main, above="", kernel=KERNEL % "@" + KERNEL % "@_2", suffix="c"):
    """Each has a folder of its own, so that one run of memshift takes many. `@` is its name."""
    host = f'#include "device.h"\n{above}\nint main(int argc, char **argv)\n{{\n'
    host += f'cl_program p = build("@.cl");\n{main}\nreturn 0;\n}}\n'
    files = {"device.h": HEADER, f"host.{suffix}": host, f"{name}.cl": kernel}
    return {f"{name}/{path}": text.replace("@", name) for path, text in files.items()}


def packed(root, programs):
    """Each kernel's report, by its name."""
    files = {path: text for each in programs for path, text in each.items()}
    outcome = memshift(write(root, files), "apply", "--pack-local", "--format", "json")
    assert outcome.status in (0, 3), outcome.text
    return {each["name"]: each for each in json.loads(outcome.stdout)["local_memory"]}


def printed(folder):
    compiler = "c++ host.cpp" if (folder / "host.cpp").exists() else "cc host.c"
    return shell(f"{compiler} -lOpenCL -o host && ./host", folder)
