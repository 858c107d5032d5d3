"""`--malloc` and `--fences` with Python beside the C."""

import subprocess
import sys

import pytest

from arrays.mirrors.library import CTYPES, printed, project
from device.devices import CL2, applied
from fences.test_fences import LEGACY, UPDATED
from harness import memshift

NAME = '#include <string.h>\nchar *trace_name(void) { return strdup("t"); }\n'
NAME += "#include <stdlib.h>\nvoid name_free(char *name) { free(name); }\n"


def test_a_block_that_python_frees_stays_with_libc(tmp_path):
    frees = "lib.trace_name.restype = ct.c_void_p\nlibc.free(ct.c_void_p(lib.trace_name()))\n"
    root = project(tmp_path, {"name.c": NAME, "main.py": CTYPES + frees + "print(trace.count)"})
    outcome = memshift(root, "apply", "--malloc", "--memory", "usm")
    assert "python-frees: Python frees it with libc, at main.py:18" in outcome.text
    assert "return strdup(" in (root / "name.c").read_text()
    assert "memshift_usm_malloc" in (root / "trace.c").read_text()
    assert printed(root) == "4\n"


PYOPENCL = f"""\
import numpy as np
import pyopencl as cl

SOURCE = r\'\'\'
    kernel void reverse(global int *values, local int *shared) {{
        shared[get_local_id(0)] = values[get_global_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        {LEGACY}
        values[get_global_id(0)] = shared[7 - get_local_id(0)];
    }}\'\'\'
context = cl.create_some_context(interactive=False)
queue, values = cl.CommandQueue(context), np.arange(8, dtype=np.int32)
buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
program = cl.Program(context, SOURCE).build(options=["-cl-std=CL2.0"])
program.reverse(queue, (8,), (8,), buffer, cl.LocalMemory(32))
cl.enqueue_copy(queue, values, buffer)
print(values)
"""


def test_a_pyopencl_program_gives_the_same_result(tmp_path):
    result = applied(tmp_path, {"main.py": PYOPENCL}, "--fences")
    assert result.files["main.py"] == PYOPENCL.replace(LEGACY, UPDATED)
    for script in (PYOPENCL, result.files["main.py"]):
        assert subprocess.check_output([sys.executable, "-c", script]) == b"[7 6 5 4 3 2 1 0]\n"


def test_its_build_options_are_the_gate(tmp_path):
    files = {"main.py": PYOPENCL.replace('options=["-cl-std=CL2.0"]', "")}
    result = applied(tmp_path, files, "--fences")
    assert (result.files, result.codes) == (files, {"cl-version"})


HEAD = "kernel void k(global int *p)"
REWRITTEN = {
    "joined": f"source = ('{HEAD} {{\\n'\n          \"  {LEGACY}\\n\" '}}')\n",
    "f_string": f'source = f"{HEAD} {{{{ p[{{index}}] = 1; {LEGACY} }}}}"\n',
    "percent": f'source = "{HEAD} {{ {LEGACY} p[%d] = 1; }}" % index\n',
}


@pytest.mark.parametrize("name", REWRITTEN)
def test_quotes_and_formatting_are_kept(tmp_path, name):
    result = applied(tmp_path, {"k.py": REWRITTEN[name]}, "--fences", *CL2)
    assert result.files["k.py"] == REWRITTEN[name].replace(LEGACY, UPDATED)


def test_flags_that_python_fills_in_are_reported(tmp_path):
    files = {"k.py": f'source = f"{HEAD} {{{{ mem_fence({{flags}}); }}}}"\n'}
    result = applied(tmp_path, files, "--fences", *CL2)
    assert (result.files, result.codes) == (files, {"fence-flags"})


def test_a_cuda_kernel_is_narrowed(tmp_path):
    kernel = "__global__ void k(int *p) {\n *p = 1; %s // memshift: scope(device)\n}"
    script = f'import cupy\nk = cupy.RawKernel(r"""extern "C" {kernel}""", "k")\n'
    result = applied(tmp_path, {"k.py": script % "__threadfence_system();"}, "--fences")
    assert result.files["k.py"] == script % "__threadfence();"


def test_libcst_is_loaded_only_when_python_can_matter(tmp_path):
    root = project(tmp_path, {"a.py": "samples = 1\n", "b.py": "import ctypes\nctypes.c_int()\n"})
    options = "memshift.Options(all_arrays=True, malloc=True, fences=True)"
    script = f"import memshift, sys; memshift.diff('.', {options}); print('libcst' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=root) == b"False\n"
    (root / "c.py").write_text(CTYPES)
    assert subprocess.check_output([sys.executable, "-c", script], cwd=root) == b"True\n"
