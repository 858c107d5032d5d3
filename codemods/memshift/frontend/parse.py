"""Run the parser, and read what it says about files, skipped text and errors."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_void_p
from functools import cache
from itertools import pairwise
from pathlib import Path

from memshift.core.resources import RULES_DIR, RUNTIME_INCLUDE_DIR
from memshift.core.sites import Span
from memshift.frontend.libclang import InclusionVisitor, UnsavedFile, builtin_headers, library
from memshift.frontend.syntax import Syntax
from memshift.ir.functions import Problem

_PREPROCESSING_RECORD, _INCOMPLETE, _FOR_SERIALIZATION, _KEEP_GOING = 0x1, 0x2, 0x10, 0x200
_ERROR = 3
_LANGUAGES = ("c", "c++", "objective-c", "objective-c++")
PRECOMPILED = "-memshift-prefix"
"""Ends the stem of each header that we write to precompile."""
# Old C is full of what clang now calls errors by default, and none of it changes the tree.
_LENIENT = ("-w", "-Wno-everything", "-ferror-limit=0", "-fno-spell-checking")
_GPU_HEADERS = str(RULES_DIR / "headers/cuda")


def _for_gpu_code(flags: Sequence[str]) -> tuple[str, ...]:
    """Device code gets our stand-ins in any case, since the headers of an SDK need its compiler."""
    if "cuda" not in flags:
        return (*flags, "-idirafter", _GPU_HEADERS)
    return (
        *("-I", _GPU_HEADERS, "-include", "memshift_gpu_device.h", *flags),
        *("--cuda-host-only", "-nocudainc", "-nocudalib"),
        # Without clang's wrappers of the standard headers.
        *("-nobuiltininc", "-idirafter", os.path.join(builtin_headers(), "include")),
    )


@cache
def _index() -> int:
    # A crash should end the process: what libclang recovers from is in no state to go on.
    os.environ["LIBCLANG_DISABLE_CRASH_RECOVERY"] = "1"
    return int(library().createIndex(1, 0))  # 1: visits leave out a precompiled header


def _for_parser(flags: Sequence[str]) -> Iterator[str]:
    """The driver would swap a forced header for the precompiled one beside it."""
    for before, flag in pairwise(("", *flags)):
        yield from ("-Xclang", flag) if "-include" in (before, flag) else (_without_openmp(flag),)


def _without_openmp(flag: str) -> str:
    """libclang hides the statement under an OpenMP directive. Without it, that is plain code."""
    if flag == "-fopenmp-simd":
        return "-fno-openmp-simd"
    return "-D_OPENMP=201511" if flag.partition("=")[0] == "-fopenmp" else flag


@contextmanager
def parsed(
    path: Path, flags: Sequence[str], contents: Mapping[Path, bytes], options: int = 0
) -> Iterator[c_void_p | None]:
    """The translation unit, or None if the parser would not start."""
    clang = library()
    ours = ("-resource-dir", builtin_headers(), "-idirafter", str(RUNTIME_INCLUDE_DIR))
    flags = _for_gpu_code([*_for_parser(flags)])
    words = [os.fsencode(word) for word in (*flags, *_LENIENT, *ours)]
    files = [UnsavedFile(os.fsencode(name), data, len(data)) for name, data in contents.items()]
    unit = c_void_p()
    failed = clang.parseTranslationUnit2(
        _index(),
        os.fsencode(path),
        (c_char_p * len(words))(*words),
        len(words),
        (UnsavedFile * len(files))(*files),
        len(files),
        options or _PREPROCESSING_RECORD | _KEEP_GOING,
        byref(unit),
    )
    try:
        yield None if failed else unit
    finally:
        if unit:
            clang.disposeTranslationUnit(unit)


def precompile(source: str, flags: Sequence[str], output: str) -> bool:
    as_header = [word + "-header" if word in _LANGUAGES else word for word in flags]
    with parsed(Path(source), as_header, {}, _INCOMPLETE | _FOR_SERIALIZATION) as unit:
        return unit is not None and not library().saveTranslationUnit(unit, os.fsencode(output), 0)


def problems_of(unit: c_void_p, syntax: Syntax) -> list[Problem]:
    clang, found = syntax.clang, []
    for index in range(clang.getNumDiagnostics(unit)):
        diagnostic = clang.getDiagnostic(unit, index)
        if clang.getDiagnosticSeverity(diagnostic) >= _ERROR:
            path, offset = syntax.expanded_at(clang.getDiagnosticLocation(diagnostic))
            found.append(Problem(path, offset, clang.text(clang.getDiagnosticSpelling(diagnostic))))
    return found


def pointer_size(unit: c_void_p) -> int:
    clang = library()
    target = clang.getTranslationUnitTargetInfo(unit)
    bits: int = clang.TargetInfo_getPointerWidth(target)
    clang.TargetInfo_dispose(target)
    return bits // 8


def skipped_text(unit: c_void_p, syntax: Syntax) -> dict[str, list[Span]]:
    """For each included file, the text that was skipped every time the file was entered."""
    clang = syntax.clang
    entered: Counter[str] = Counter()
    visitor = InclusionVisitor(lambda file, *_: entered.update([syntax.paths[file or 0]]))
    clang.getInclusions(unit, visitor, None)
    changes: dict[str, Counter[int]] = {path: Counter() for path in entered}
    ranges = clang.getAllSkippedRanges(unit)
    for index in range(ranges.contents.count):
        extent = ranges.contents.ranges[index]
        path, start = syntax.place(clang.getRangeStart(extent))
        if path in changes and not os.path.isabs(path):
            changes[path][start] += 1
            changes[path][syntax.place(clang.getRangeEnd(extent))[1]] -= 1
    clang.disposeSourceRangeList(ranges)
    return {path: list(_deep_spans(changes[path], entered[path])) for path in entered}


def _deep_spans(changes: Counter[int], least: int) -> Iterator[Span]:
    depth = 0
    for start, end in pairwise(sorted(changes)):
        depth += changes[start]
        if depth >= least:
            yield start, end
