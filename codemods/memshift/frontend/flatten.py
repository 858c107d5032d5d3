"""Loads flatten.c, which is compiled on first use. It walks a tree 30 times as fast as ctypes."""

from ctypes import CDLL, byref, c_size_t, c_uint64, c_void_p, cast, string_at
from functools import cache
from hashlib import blake2b
from pathlib import Path
from struct import Struct

from memshift.core.errors import MemshiftError
from memshift.core.native import LIBRARY_SUFFIX, build_library
from memshift.core.toolchain import cache_folder
from memshift.frontend.libclang import Cursor, library

ROW = Struct("10q32s")
Row = tuple[int, int, int, int, int, int, int, int, int, int, bytes]
"""As `Row` in flatten.c."""
NO_VALUE = -(1 << 63)

_SOURCE = Path(__file__).with_suffix(".c")
_CALLS = """
    visitChildren getCursorType getCanonicalType getUnqualifiedType getArrayElementType
    Type_getSizeOf isConstQualifiedType getTypeSpelling getCursorReferenced getCanonicalCursor
    getCursorSpelling getCursorLinkage isCursorDefinition Cursor_getOffsetOfField
    getCursorBinaryOperatorKind getCursorUnaryOperatorKind getCursorLocation getCursorExtent
    getRangeStart getRangeEnd getFileLocation getSpellingLocation getExpansionLocation getFileName
    getCString disposeString Cursor_Evaluate EvalResult_getKind EvalResult_getAsLongLong
    EvalResult_dispose
"""


@cache
def walker() -> CDLL:
    folder = cache_folder("walker-" + blake2b(_SOURCE.read_bytes(), digest_size=8).hexdigest())
    built = folder / f"flatten{LIBRARY_SUFFIX}"
    try:
        if not built.exists():
            build_library(_SOURCE, built)
        loaded = CDLL(str(built))
    except OSError as error:
        raise MemshiftError(f"cannot build the parser's helper in {folder}: {error}") from error
    loaded.flatten.restype = loaded.list_children.restype = c_void_p
    return loaded


def start_unit(is_cxx: bool) -> None:
    """In C++ every implicit conversion stays in the tree."""
    calls = [cast(getattr(library(), name), c_void_p) for name in _CALLS.split()]
    walker().start_unit((c_void_p * len(calls))(*calls), is_cxx)


def list_children(cursor: Cursor) -> bytes:
    length = c_size_t()
    rows = walker().list_children(byref(cursor), byref(length))
    return string_at(rows, length.value * ROW.size) if length.value else b""


def flatten(cursor: Cursor) -> tuple[bytes, int]:
    """The tree's rows, children first, and a digest of what they mean."""
    length, digest = c_size_t(), c_uint64()
    rows = walker().flatten(byref(cursor), byref(length), byref(digest))
    return string_at(rows, length.value * ROW.size), digest.value
