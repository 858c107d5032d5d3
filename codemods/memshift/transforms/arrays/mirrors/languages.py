"""Declarations of a struct in the languages that memshift names, and does not edit."""

import posixpath
import re
from collections.abc import Iterator

from memshift.transforms.arrays.mirrors.c_struct import CStruct
from memshift.transforms.arrays.mirrors.report import MirrorReport

# Each finds a name and the members. An opaque handle has none, and so does not match.
_CYTHON = re.compile(
    rb"(?m)^(?P<indent>[ \t]*)(?:\w+ +)*struct +(?P<name>\w+)(?: +\"[^\"\n]*\")? *:[^\n]*\n"
    rb"(?P<members>(?:(?P=indent)[ \t]+[^\n]*\n?|[ \t\r]*\n)*)"
)
_RUST = re.compile(
    rb"\#\[repr\([^)\]]*\bC\b[^\]]*\][^{};]*?"
    rb"\bstruct\s+(?P<name>\w+)[^{;]*\{(?P<members>[^}]*)\}"
)
_FORTRAN = re.compile(
    rb"(?ims)^[ \t]*type\b[^\n]*bind\s*\(\s*c\s*\)[^\n]*::\s*(?P<name>\w+)"
    rb"(?P<members>.*?)end\s*type"
)
_IN_C = re.compile(rb"\bstruct\s*(?P<name>\w*)\s*\{(?P<members>[^}]*)\}\s*(?P<typedef>\w*)")
_NO_MEMBERS = re.compile(rb"\s*(?:pass|(?:pub\s+)?_\w*\s*:\s*\[\s*\w+\s*;\s*0\s*\]\s*,?)?\s*")
_LANGUAGES = {
    **dict.fromkeys((".pyx", ".pxd", ".pxi"), ("Cython", _CYTHON)),
    **dict.fromkeys((".i", ".swg"), ("SWIG", _IN_C)),
    ".cdef": ("cffi", _IN_C),
    ".rs": ("Rust", _RUST),
}


def check_other_languages(struct: CStruct, report: MirrorReport) -> None:
    for path, data in report.sources.items():
        suffix = posixpath.splitext(path)[1].lower()
        if suffix not in (".py", ".pyw"):
            language, pattern = _LANGUAGES.get(suffix, ("Fortran", _FORTRAN))
            places = [*_declarations(struct, path, data, pattern)]
            places += _wrapped_header(struct, path, data) if language == "SWIG" else ()
            for offset in places[:1]:
                message = f"{language} code declares `{struct.name}` too, with the old layout"
                report.block("other-mirror", path, offset, message)


def _declarations(
    struct: CStruct, path: str, data: bytes, pattern: re.Pattern[bytes]
) -> Iterator[int]:
    for found in pattern.finditer(data):
        given = (found["name"], found.groupdict().get("typedef"))
        names = [name.decode(errors="replace") for name in given if name]
        if _NO_MEMBERS.fullmatch(found["members"]):
            continue
        if not any(struct.options.rules_out(path, name) for name in names) and any(
            struct.is_named_like(name) or struct.options.names(path, name) for name in names
        ):
            yield found.start("name")


def _wrapped_header(struct: CStruct, path: str, data: bytes) -> Iterator[int]:
    header = posixpath.basename(struct.record.site.path).encode(errors="surrogateescape")
    pattern = rb"%%include\s*[\"<](?:[^\">\n]*/)?%b[\">]" % re.escape(header)
    if not struct.options.rules_out(path, ""):
        yield from (found.start() for found in re.finditer(pattern, data))
