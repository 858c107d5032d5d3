import pytest

from arrays.mirrors.library import CFFI, CTYPES, migrate, printed, project

CTYPES_VIEW = "view = np.ctypeslib.as_array(ct.cast(trace.samples, ct.POINTER(ct.c_float)), (4,))"
CFFI_VIEW = "view = np.frombuffer(ffi.buffer(trace.samples, 16), np.float32)"
SHARES = """
print(view.tolist(), trace.samples[0])
view[1] = 10
print(lib.trace_sum(%s))
print(view.ctypes.data %% 128)
"""


@pytest.mark.parametrize("rule", ["Trace.samples", "Trace.samples=values"])
@pytest.mark.parametrize(
    ("script", "old", "new"),
    [
        (CTYPES + CTYPES_VIEW + SHARES % "pointer", "ct.c_float * 1", "ct.POINTER(ct.c_float)"),
        (CFFI + CFFI_VIEW + SHARES % "trace", "samples[]", "*samples"),
    ],
    ids=["ctypes", "cffi"],
)
def test_the_numbers_are_the_same_and_numpy_shares_aligned_memory(tmp_path, rule, script, old, new):
    root = project(tmp_path, {"main.py": script})
    *before, offset = printed(root).splitlines()
    assert (before, offset != "0") == (["[0.5, 1.5, 2.5, 3.5] 0.5", "16.5"], True)
    assert migrate(root, rule) == set()
    assert (root / "main.py").read_text() == script.replace(old, new)
    assert printed(root).splitlines() == [*before, "0"]


FOUR = "(ct.c_float * 4)"
CONVERTED = {
    "addressof": CTYPES + f"print({FOUR}.from_address(addressof(trace.samples))[:])",
    "byref": CTYPES + "print(ct.cast(byref(trace.samples), ct.POINTER(ct.c_float))[3])",
    "offset": CTYPES + f"print({FOUR}.from_address(addressof(trace) + Trace.samples.offset)[:])",
    "offset_of_another_member": CTYPES + "print(Trace.count.offset, trace.samples[0])",
    "as_array": CTYPES + "print(np.ctypeslib.as_array(trace.samples))",
    "through_a_variable_and_a_function": CTYPES
    + "def third(a): return ct.c_float.from_address(addressof(a) + 8).value\n"
    "alias = trace.samples\nprint(third(alias))",
    "fields_set_afterwards": CTYPES.replace("    _fields_ =", "    pass\nTrace._fields_ =")
    + "print(trace.samples[0])",
    "other_names_tied_by_a_prototype": CTYPES.replace("Trace", "Run").replace("samples", "xs")
    + f"print({FOUR}.from_address(addressof(trace.xs))[:])",
    "pointer_not_imported": "from ctypes import CDLL, Structure as S, c_float, c_int, c_void_p\n"
    "class CTrace(S): _fields_ = (('count', c_int), ('samples', 1 * c_float))\n"
    "lib = CDLL('../libtrace.so')\nlib.trace_new.restype = c_void_p\n"
    "print(CTrace.from_address(lib.trace_new(2)).samples[0])",
    "an_unrelated_attribute": CTYPES
    + "class Song: samples = [1, 2]\nprint(len(Song().samples), trace.samples[0])",
    "handle_through_a_queue": CTYPES + "import queue\nq = queue.Queue()\nq.put(pointer)\n"
    "print(lib.trace_sum(q.get()), isinstance(trace, Trace))",
    "cffi_slices_and_arithmetic": CFFI + "print(list(trace.samples[0:3]), (trace.samples + 1)[0])",
}


@pytest.mark.parametrize("name", CONVERTED)
def test_a_use_keeps_its_meaning(tmp_path, name):
    root = project(tmp_path, {"main.py": CONVERTED[name]})
    before = printed(root)
    assert migrate(root, "Trace.samples=values") == set()
    assert printed(root) == before


USE, INSTANCE, DOUBT = "mirror-use", "mirror-instance", "doubtful-mirror"
BLOCKED = {
    "sizeof_the_struct": (USE, CTYPES + "print(sizeof(Trace))"),
    "sizeof_the_array": (USE, CTYPES + "print(sizeof(trace.samples))"),
    "offset_alone": (USE, CTYPES + "print(Trace.samples.offset)"),
    "len": (USE, CTYPES + "print(len(trace.samples))"),
    "iteration": (USE, CTYPES + "alias = trace.samples\nprint([each for each in alias])"),
    "iteration_of_an_unknown": (USE, CTYPES + "def show(t):\n    for each in t.samples: pass"),
    "returned": (USE, CTYPES + "def samples(): return trace.samples"),
    "slice": (USE, CTYPES + "print(trace.samples[:])"),
    "as_array_with_a_shape": (USE, CTYPES + "np.ctypeslib.as_array(trace.samples, shape=(4,))"),
    "array_as_a_buffer": (USE, CTYPES + "ct.c_float.from_buffer(trace.samples)"),
    "header_as_bytes": (USE, CTYPES + "ct.string_at(pointer, 20)"),
    "constant_offset": (USE, CTYPES + f"{FOUR}.from_address(addressof(trace) + 4)"),
    "cast_of_the_header": (USE, CTYPES + "ct.cast(pointer, ct.POINTER(ct.c_float))[1]"),
    "packed_in_python_only": (USE, CTYPES.replace("    _fields_", "    _pack_ = 1\n    _fields_")),
    "dtype": (USE, CTYPES + "np.dtype(Trace)"),
    "dtype_of_a_member": (USE, CTYPES + "np.zeros(2, dtype=[('first', type(trace))])"),
    "dtype_from_the_fields": (USE, CTYPES + "np.dtype(Trace._fields_)"),
    "as_array_of_the_struct": (USE, CTYPES + "np.ctypeslib.as_array(pointer, (1,))"),
    "packed_bytes": (INSTANCE, CTYPES + "import struct\nlib.trace_sum(struct.pack('if', 1, 2))"),
    "bytes_from_a_file": (
        INSTANCE,
        CTYPES + "hold(pointer)\nlib.trace_sum(ct.c_char_p(open('t', 'rb').read()[4:]))",
    ),
    "numpy_memory": (INSTANCE, CTYPES + "lib.trace_sum(ct.c_void_p(np.zeros(4).ctypes.data))"),
    "cast_of_bytes": (INSTANCE, CFFI + "ffi.cast('Trace *', np.zeros(4).ctypes.data)"),
    "from_buffer": (INSTANCE, CTYPES + "Trace.from_buffer(bytearray(20))"),
    "constructor": (INSTANCE, CTYPES + "lib.trace_sum(byref(Trace()))"),
    "cast_of_a_buffer": (INSTANCE, CTYPES + "ct.cast(ct.c_buffer(20), ct.POINTER(Trace))"),
    "libc_free": (INSTANCE, CTYPES + "libc.free(pointer)"),
    "embedded": (INSTANCE, CTYPES + "class Two(ct.Structure): _fields_ = [('first', Trace)]"),
    "ffi_new": (INSTANCE, CFFI + "ffi.new('Trace *', [2, [1, 2]])"),
    "ffi_gc": (INSTANCE, CFFI + "ffi.gc(trace, libc.free)"),
    "ffi_sizeof": (USE, CFFI + "ffi.sizeof('Trace')"),
    "ffi_offsetof": (USE, CFFI + "ffi.offsetof('Trace', 'samples')"),
    "ffi_addressof": (USE, CFFI + "ffi.addressof(trace, 'samples')"),
    "another_layout": (DOUBT, CTYPES.replace("ct.c_int", "ct.c_double")),
    "another_name": (DOUBT, CTYPES.partition("lib,")[0].replace("Trace", "Run")),
    "cdef_from_a_file": (DOUBT, "import cffi\ncffi.FFI().cdef(open('trace.h').read())"),
    "does_not_parse": ("unread-python", CTYPES + "print 'old'"),
}


@pytest.mark.parametrize("name", BLOCKED)
def test_a_use_that_would_change_blocks(tmp_path, name):
    code, script = BLOCKED[name]
    assert migrate(project(tmp_path, {"main.py": script})) == {code}


def test_characters_read_as_bytes_block(tmp_path):
    root = project(tmp_path, {"main.py": CTYPES.replace("c_float * 1", "c_char * 1")})
    for name in ("trace.h", "trace.c"):
        (root / name).write_text((root / name).read_text().replace("float samples", "char samples"))
    with (root / "main.py").open("a") as script:
        script.write("print(trace.samples[0])")
    assert migrate(root) == {USE}


def test_uses_in_other_modules_follow_and_odd_bytes_stay(tmp_path):
    user = "# coding: latin-1\r\nimport ctypes\r\nfrom pkg.c import trace\r\n"
    user += "\u00e9 = ctypes.addressof(\ttrace.samples )  # caf\u00e9\r\n"
    user += "print(ctypes.c_float.from_address(\u00e9 + 4))"
    root = project(tmp_path, {"pkg/__init__.py": "", "pkg/c.py": CTYPES})
    (root / "main.py").write_bytes(user.encode("latin-1"))
    before = printed(root)
    assert migrate(root) == set()
    assert (root / "main.py").read_bytes() == user.replace("es )", "es.contents )").encode(
        "latin-1"
    )
    assert printed(root) == before


COMPILED = """\
import cffi
ffi = cffi.FFI()
ffi.cdef("typedef struct { float samples[...]; ...; } Trace; Trace *trace_new(int);")
lib = ffi.verify(SOURCE, tmpdir="../built", extra_objects=["../libtrace.so"], **OPTIONS)
trace = lib.trace_new(4)
print(trace.samples[0])
"""


def test_a_compiled_cffi_module_follows_a_rename(tmp_path):
    root = project(tmp_path, {"main.py": COMPILED})
    assert migrate(root, "Trace.samples=values") == set()
    expected = COMPILED.replace("samples[...]", "*values").replace("samples", "values")
    assert (root / "main.py").read_text() == expected


def test_a_rename_that_cannot_be_shown_to_follow_blocks(tmp_path):
    root = project(tmp_path, {"main.py": COMPILED + "def first(t): return t.samples[0]\n"})
    assert migrate(root, "Trace.samples=values") == {"mirror-rename"}
    assert migrate(root) == set()


@pytest.mark.parametrize(("key", "is_edited"), [("mirrors", True), ("not_mirrors", False)])
def test_the_config_settles_a_doubt(tmp_path, key, is_edited):
    config = f'[structs.Trace]\n{key} = ["main.py:Run"]\n'
    root = project(tmp_path, {"main.py": BLOCKED["another_name"][1], "memshift.toml": config})
    assert migrate(root) == set()
    assert ("POINTER" in (root / "main.py").read_text()) == is_edited


OTHERS = {
    "t.pxd": 'cdef extern from "trace.h":\n    ctypedef struct Trace:\n        float samples[1]\n',
    "t.i": '%module t\n%include "trace.h"\n',
    "t.rs": "#[repr(C)]\n#[derive(Copy)]\npub struct Trace { count: i32, samples: [f32; 1] }\n",
    "t.f90": "type, bind(C) :: trace_t\n  real(c_float) :: samples(1)\nend type\n",
}


@pytest.mark.parametrize("name", OTHERS)
def test_another_language_blocks_until_it_is_waived(tmp_path, name):
    root = project(tmp_path, {name: OTHERS[name]})
    assert migrate(root) == {"other-mirror"}
    (root / "memshift.toml").write_text(f'waive_mirrors = ["{name}"]\n')
    assert migrate(root) == set()


def test_opaque_handles_and_unrelated_broken_files_block_nothing(tmp_path):
    files = {
        "t.rs": "#[repr(C)] pub struct Trace { _private: [u8; 0] }\n",
        "t.pxd": "cdef struct Trace:\n    pass\n",
        "old.py": "import ctypes\nprint 'samples'\n",
    }
    assert migrate(project(tmp_path, files)) == set()
