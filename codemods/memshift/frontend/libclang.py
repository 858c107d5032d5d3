"""The few libclang calls that we make, bound directly.

`clang.cindex` finds the library and its builtin headers. Its cursor objects cost ten times what
the calls beneath them do, so the calls are declared here with plain structures.
"""

from ctypes import (
    CDLL,
    CFUNCTYPE,
    POINTER,
    Structure,
    c_char_p,
    c_int,
    c_longlong,
    c_size_t,
    c_uint,
    c_ulong,
    c_void_p,
)
from functools import cache
from typing import Any

from clang.cindex import Config

from memshift.core.errors import MemshiftError


class Cursor(Structure):
    _fields_ = (
        ("kind", c_int),
        ("extra", c_int),
        ("declaration", c_size_t),
        ("statement", c_size_t),
        ("unit", c_size_t),
    )


class Type(Structure):
    _fields_ = (("kind", c_int), ("identity", c_size_t), ("unit", c_size_t))


class Location(Structure):
    _fields_ = (("manager", c_size_t), ("options", c_size_t), ("raw", c_uint))


class Range(Structure):
    _fields_ = (("manager", c_size_t), ("options", c_size_t), ("begin", c_uint), ("end", c_uint))


class RangeList(Structure):
    _fields_ = (("count", c_uint), ("ranges", POINTER(Range)))


class String(Structure):
    _fields_ = (("data", c_void_p), ("flags", c_uint))


class UnsavedFile(Structure):
    _fields_ = (("name", c_char_p), ("contents", c_char_p), ("length", c_ulong))


CursorVisitor = CFUNCTYPE(c_int, Cursor, Cursor, c_void_p)
FieldVisitor = CFUNCTYPE(c_int, Cursor, c_void_p)
InclusionVisitor = CFUNCTYPE(None, c_void_p, c_void_p, c_uint, c_void_p)
CONTINUE = 1

_PLACE = (Location, c_void_p, c_void_p, c_void_p, c_void_p)
_PARSE = (c_void_p, c_char_p, c_void_p, c_int, c_void_p, c_uint, c_uint, c_void_p)
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "createIndex": (c_void_p, c_int, c_int),
    "parseTranslationUnit2": (c_int, *_PARSE),
    "saveTranslationUnit": (c_int, c_void_p, c_char_p, c_uint),
    "getTranslationUnitTargetInfo": (c_void_p, c_void_p),
    "TargetInfo_getPointerWidth": (c_int, c_void_p),
    "TargetInfo_dispose": (None, c_void_p),
    "getCanonicalCursor": (Cursor, Cursor),
    "getCursorPrettyPrinted": (String, Cursor, c_void_p),
    "disposeTranslationUnit": (None, c_void_p),
    "getTranslationUnitCursor": (Cursor, c_void_p),
    "getNumDiagnostics": (c_uint, c_void_p),
    "getDiagnostic": (c_void_p, c_void_p, c_uint),
    "getDiagnosticSeverity": (c_int, c_void_p),
    "getDiagnosticLocation": (Location, c_void_p),
    "getDiagnosticSpelling": (String, c_void_p),
    "getInclusions": (None, c_void_p, InclusionVisitor, c_void_p),
    "getAllSkippedRanges": (POINTER(RangeList), c_void_p),
    "disposeSourceRangeList": (None, POINTER(RangeList)),
    "getCString": (c_char_p, String),
    "disposeString": (None, String),
    "getFileName": (String, c_void_p),
    "getFileLocation": (None, *_PLACE),
    "getSpellingLocation": (None, *_PLACE),
    "getExpansionLocation": (None, *_PLACE),
    "getRangeStart": (Location, Range),
    "getRangeEnd": (Location, Range),
    "visitChildren": (c_uint, Cursor, CursorVisitor, c_void_p),
    "getCursorLocation": (Location, Cursor),
    "getCursorExtent": (Range, Cursor),
    "getCursorSpelling": (String, Cursor),
    "getCursorType": (Type, Cursor),
    "getCursorResultType": (Type, Cursor),
    "Cursor_getSpellingNameRange": (Range, Cursor, c_uint, c_uint),
    "Cursor_getObjCPropertyGetterName": (String, Cursor),
    "Cursor_getObjCPropertySetterName": (String, Cursor),
    "Cursor_isVariadic": (c_uint, Cursor),
    "getCursorReferenced": (Cursor, Cursor),
    "getCursorDefinition": (Cursor, Cursor),
    "getCursorSemanticParent": (Cursor, Cursor),
    "getCursorUSR": (String, Cursor),
    "getSpecializedCursorTemplate": (Cursor, Cursor),
    "getOverriddenCursors": (None, Cursor, c_void_p, c_void_p),
    "disposeOverriddenCursors": (None, c_void_p),
    "getNumOverloadedDecls": (c_uint, Cursor),
    "getOverloadedDecl": (Cursor, Cursor, c_uint),
    "CXXMethod_isConst": (c_uint, Cursor),
    "CXXMethod_isStatic": (c_uint, Cursor),
    "CXXMethod_isDefaulted": (c_uint, Cursor),
    "isPODType": (c_uint, Type),
    "Type_getNumTemplateArguments": (c_int, Type),
    "Type_getTemplateArgumentAsType": (Type, Type, c_uint),
    "Cursor_getNumTemplateArguments": (c_int, Cursor),
    "Cursor_getTemplateArgumentType": (Type, Cursor, c_uint),
    "getCursorLinkage": (c_int, Cursor),
    "getCursorBinaryOperatorKind": (c_int, Cursor),
    "getCursorUnaryOperatorKind": (c_int, Cursor),
    "isCursorDefinition": (c_uint, Cursor),
    "Cursor_hasAttrs": (c_uint, Cursor),
    "isInvalidDeclaration": (c_uint, Cursor),
    "Cursor_isAnonymous": (c_uint, Cursor),
    "Cursor_isBitField": (c_uint, Cursor),
    "Cursor_getOffsetOfField": (c_longlong, Cursor),
    "Cursor_getNumArguments": (c_int, Cursor),
    "Cursor_getArgument": (Cursor, Cursor, c_uint),
    "Cursor_getVarDeclInitializer": (Cursor, Cursor),
    "Cursor_hasVarDeclGlobalStorage": (c_int, Cursor),
    "Cursor_hasVarDeclExternalStorage": (c_int, Cursor),
    "Cursor_Evaluate": (c_void_p, Cursor),
    "EvalResult_getKind": (c_int, c_void_p),
    "EvalResult_getAsLongLong": (c_longlong, c_void_p),
    "EvalResult_dispose": (None, c_void_p),
    "getCanonicalType": (Type, Type),
    "getUnqualifiedType": (Type, Type),
    "getPointeeType": (Type, Type),
    "getArrayElementType": (Type, Type),
    "getArraySize": (c_longlong, Type),
    "getResultType": (Type, Type),
    "getNumArgTypes": (c_int, Type),
    "getArgType": (Type, Type, c_uint),
    "isFunctionTypeVariadic": (c_uint, Type),
    "isConstQualifiedType": (c_uint, Type),
    "getTypeDeclaration": (Cursor, Type),
    "getTypeSpelling": (String, Type),
    "Type_getValueType": (Type, Type),
    "Type_getSizeOf": (c_longlong, Type),
    "Type_getAlignOf": (c_longlong, Type),
    "Type_visitFields": (c_uint, Type, FieldVisitor, c_void_p),
}


class Library:
    """Each call is an attribute, named without its `clang_` prefix."""

    def __init__(self, path: str) -> None:
        try:
            library = CDLL(path)
            for name, (result, *parameters) in _SIGNATURES.items():
                function = getattr(library, "clang_" + name)
                function.restype, function.argtypes = result, parameters
                setattr(self, name, function)
        except (OSError, AttributeError) as error:
            raise MemshiftError(f"cannot use {path} as libclang 19 or later: {error}") from error

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name)

    def text(self, string: String) -> str:
        data: bytes = self.getCString(string) or b""
        self.disposeString(string)
        return data.decode(errors="surrogateescape")


@cache
def library() -> Library:
    return Library(library_path())


def library_path() -> str:
    return str(Config().get_filename())


def builtin_headers() -> str:
    return str(Config.resource_dir)
