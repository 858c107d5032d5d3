"""Which files could mirror a struct, or free what the C returns. Only those load libcst."""

import re
from collections.abc import Mapping
from dataclasses import replace

from memshift.analysis.mirrors.c_side import CStruct, Interface, likeness
from memshift.analysis.mirrors.index import PythonIndex
from memshift.analysis.mirrors.languages import check_other_languages
from memshift.analysis.mirrors.report import MirrorReport
from memshift.analysis.program import Program

_FREES = re.compile(rb"\b(?:c?free|realloc(?:array)?)\b")


def find_mirrors(struct: CStruct, sources: Mapping[str, bytes]) -> MirrorReport:
    report, index = MirrorReport(sources), PythonIndex(sources)
    check_other_languages(struct, report)
    if paths := [path for path in sorted(index.bindings) if _may_bind(struct, index, path)]:
        from memshift.rewrites.bindings.rule import follow_struct

        follow_struct(struct, index, paths, report)
    waived = [each for each in report.blockers if struct.options.waives(each.path)]
    report.notes += (replace(each, remedy="Bring it up to date.") for each in waived)
    report.blockers = [each for each in dict.fromkeys(report.blockers) if each not in waived]
    return report


def _may_bind(struct: CStruct, index: PythonIndex, path: str) -> bool:
    if any(entry.startswith(path + ":") for entry in struct.options.mirrors):
        return True
    if struct.options.rules_out(path, ""):
        return False
    words, text = index.words(path), index.texts[path]
    if not words.isdisjoint({*struct.names, *struct.carriers, *struct.holders}):
        return True
    if b"_fields_" not in text and b"cdef" not in text:
        return False
    header = struct.record.site.path.rpartition("/")[2].encode(errors="surrogateescape")
    plain = text.lower().replace(b"_", b"")
    is_named = any(likeness(name).encode() in plain for name in struct.names)
    return is_named or struct.array in words or header in text


def freed_by_python(program: Program, sources: Mapping[str, bytes]) -> dict[str, str]:
    """Each origin of a pointer that Python gives to libc's `free`, with the place."""
    index = PythonIndex(sources)
    freeing = [path for path, text in index.texts.items() if _FREES.search(text)]
    if not (paths := index.reaching(freeing, index.bindings) if index.bindings else []):
        return {}
    from memshift.analysis.mirrors.frees import freed_origins

    return freed_origins(index, Interface(program), paths)
