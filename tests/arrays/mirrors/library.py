"""A real shared library, with Python that reads it."""

import json
import shlex
import subprocess
import sys

from app.sample import write
from applying.verify.trial import shell
from end_to_end.waves import CHECKOUT
from harness import memshift, runtime_flags, snapshot

C_FILES = {
    path.name: path.read_text() for path in (CHECKOUT / "tests/arrays/mirrors/trace").iterdir()
}
CTYPES = """\
import ctypes as ct
from ctypes import addressof, byref, sizeof

import numpy as np


class Trace(ct.Structure):
    _fields_ = [("count", ct.c_int),   # how many
                ("samples", ct.c_float * 1)]


lib, libc = ct.CDLL("../libtrace.so"), ct.CDLL(None)
lib.trace_new.restype = ct.POINTER(Trace)
lib.trace_sum.restype = ct.c_float
pointer = lib.trace_new(4)
trace = pointer.contents
"""
CFFI = """\
import cffi
import numpy as np

DECLARATIONS = \'\'\'
    typedef struct { int count; /* how many */ float samples[]; } Trace;
    Trace *trace_new(int);
    float trace_sum(Trace *);
    void free(void *);
\'\'\'
ffi = cffi.FFI()
ffi.cdef(DECLARATIONS)
lib, libc = ffi.dlopen("../libtrace.so"), ffi.dlopen(None)
trace = lib.trace_new(4)
"""


def project(tmp_path, files):
    return write(tmp_path / "project", C_FILES | files)


def printed(root, script="main.py"):
    flags = shlex.join(flag for some in runtime_flags() for flag in some)
    shell(f"cc -shared -fPIC *.c {flags} -o ../libtrace.so", root)
    return subprocess.check_output([sys.executable, "-B", script], cwd=root, text=True)


def migrate(root, rule="Trace.samples"):
    """The codes of what blocks it. A second run has to change nothing."""
    before = snapshot(root)
    outcome = memshift(root, "apply", "--array", rule, "--format", "json")
    assert outcome.status in (0, 3), outcome.text
    after = snapshot(root)
    assert (after == before) == (outcome.status == 3)
    assert memshift(root, "apply", "--array", rule).status == outcome.status
    assert snapshot(root) == after
    return {
        each["code"] for array in json.loads(outcome.stdout)["arrays"] for each in array["blockers"]
    }
