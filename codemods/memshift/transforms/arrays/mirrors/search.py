"""Which files could mirror a struct. Only those load libcst."""

from collections.abc import Mapping
from dataclasses import replace

from memshift.transforms.arrays.mirrors.c_struct import CStruct, likeness
from memshift.transforms.arrays.mirrors.languages import check_other_languages
from memshift.transforms.arrays.mirrors.report import MirrorReport
from memshift.transforms.python.index import PythonIndex


def find_mirrors(struct: CStruct, sources: Mapping[str, bytes]) -> MirrorReport:
    report, index = MirrorReport(sources), PythonIndex(sources)
    check_other_languages(struct, report)
    if paths := [path for path in sorted(index.bindings) if _may_bind(struct, index, path)]:
        from memshift.transforms.arrays.mirrors.rule import follow_struct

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
