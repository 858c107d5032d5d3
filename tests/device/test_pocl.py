import numpy as np
import pyopencl as cl
import pytest

from device.devices import CL2, applied
from end_to_end.waves import CHECKOUT

VALUES = np.arange(256, dtype=np.int32) % 7


def prefix_sums(source):
    [pocl] = (each for each in cl.get_platforms() if "Portable" in each.name)
    context = cl.Context(pocl.get_devices()[:1])
    queue, result = cl.CommandQueue(context), np.empty_like(VALUES)
    buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=VALUES)
    kernel = cl.Program(context, source).build("-cl-std=CL2.0").prefix_sums
    kernel(queue, VALUES.shape, (64,), buffer, cl.LocalMemory(256))
    cl.enqueue_copy(queue, result, buffer)
    return result.tolist()


@pytest.mark.parametrize("rule", ["--fences", "--respell"])
def test_a_rewritten_kernel_gives_the_same_results(tmp_path, rule):
    source = (CHECKOUT / "fixtures/fences/prefix_sums.cl").read_text()
    rewritten = applied(tmp_path, {"k.cl": source}, rule, *CL2).files["k.cl"]
    assert "mem_fence" not in rewritten
    expected = VALUES.reshape(4, 64).cumsum(axis=1).ravel().tolist()
    assert prefix_sums(rewritten) == prefix_sums(source) == expected
