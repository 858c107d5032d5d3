"""Findings for a code host to pin on lines: SARIF 2.1.0, and GitHub's workflow commands."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import quote

from memshift.applying.edits.patch import place_in_work_tree
from memshift.core.catalog import explanations
from memshift.core.kernel_model import FenceReport, LocalMemoryReport
from memshift.core.line_index import LineIndex
from memshift.core.model import Finding
from memshift.report.result import CheckResult, Result
from memshift.report.terminal import printable, printable_lines

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_GITHUB_LEVELS = {"error": "error", "warning": "warning", "note": "notice"}
_MESSAGE_ESCAPES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY_ESCAPES = _MESSAGE_ESCAPES | str.maketrans({":": "%3A", ",": "%2C"})


class Annotation(NamedTuple):
    level: Literal["error", "warning", "note"]
    finding: Finding
    source: str = ""
    """The text of its line."""


def annotate_check(result: CheckResult) -> list[Annotation]:
    return [
        *(Annotation("error", each.finding, each.source) for each in result.violations),
        *(Annotation("error", failure.finding) for failure in result.failures),
        *(Annotation("note", note) for note in result.notes),
    ]


def annotate_result(result: Result, is_written: bool) -> list[Annotation]:
    errors = [failure.finding for failure in result.failures]
    errors += (blocker for array in result.arrays if array.named for blocker in array.blockers)
    errors += (blocker for each in result.fields if each.named for blocker in each.blockers)
    errors += (blocker for fence in result.fences if fence.asserted for blocker in fence.blockers)
    levels: dict[Finding, Literal["error", "warning", "note"]] = dict.fromkeys(errors, "error")
    for blocker in result.blockers:
        levels.setdefault(blocker, "warning")
    for note in (*(() if is_written else _pending(result)), *result.notes):
        levels.setdefault(note, "note")
    lines = LineIndex(result.originals)
    return [
        Annotation(level, each, lines.text(each.path, each.line).decode(errors="replace"))
        for each, level in levels.items()
    ]


def _pending(result: Result) -> Iterator[Finding]:
    remedy = "Run `memshift apply` with the rule for it."
    for array in (array for array in result.arrays if array.status == "convertible"):
        message = f"{array.name} can become a pointer"
        yield Finding(array.path, array.line, "trailing-array", message, remedy)
    for site in (site for site in result.allocations if site.status == "convertible"):
        message = f"this {site.allocator} can move to the runtime"
        yield Finding(site.path, site.line, "libc-allocation", message, remedy)
    kernels: list[FenceReport | LocalMemoryReport] = [*result.fences, *result.local_memory]
    for each in kernels:
        if each.status == "convertible":
            yield Finding(each.path, each.line, "would-change", "this can be rewritten", remedy)


def render_annotations(form: str, root: Path, annotations: Sequence[Annotation]) -> str:
    return (_sarif if form == "sarif" else _github)(root, annotations)


def _github(root: Path, annotations: Sequence[Annotation]) -> str:
    prefix = os.fsdecode(place_in_work_tree(root))
    lines = []
    for annotation in annotations:
        finding = annotation.finding
        properties = {"file": printable(prefix + finding.path)} if finding.path else {}
        if finding.path and finding.line:
            properties |= {"line": str(finding.line), "col": str(_column(annotation))}
        properties["title"] = f"memshift ({finding.code})"
        listed = ",".join(f"{k}={v.translate(_PROPERTY_ESCAPES)}" for k, v in properties.items())
        message = _message(finding).translate(_MESSAGE_ESCAPES)
        lines.append(f"::{_GITHUB_LEVELS[annotation.level]} {listed}::{message}\n")
    return "".join(lines)


def _sarif(root: Path, annotations: Sequence[Annotation]) -> str:
    from importlib.metadata import version

    prefix = place_in_work_tree(root)
    top = root.parents[prefix.count(b"/") - 1] if prefix else root
    placed = [each for each in annotations if each.finding.path]
    codes = sorted({each.finding.code for each in placed})
    seen: Counter[str] = Counter()
    results = []
    for annotation in placed:
        finding = annotation.finding
        uri = quote(prefix + os.fsencode(finding.path))
        location: dict[str, object] = {"artifactLocation": {"uri": uri, "uriBaseId": "SRCROOT"}}
        if finding.line:
            location["region"] = {"startLine": finding.line, "startColumn": _column(annotation)}
        identity = json.dumps([uri, finding.code, finding.message, annotation.source.split()])
        seen[identity] += 1
        digest = hashlib.sha256(identity.encode()).hexdigest()[:32]
        results.append(
            {
                "ruleId": finding.code,
                "ruleIndex": codes.index(finding.code),
                "level": annotation.level,
                "message": {"text": _message(finding)},
                "locations": [{"physicalLocation": location}],
                "partialFingerprints": {
                    "memshift/v1": f"{digest}:{seen[identity]}",
                    # GitHub reads no other key.
                    "primaryLocationLineHash": f"{digest[:16]}:{seen[identity]}",
                },
            }
        )
    # Code hosts refuse a result with no place, so what concerns the whole run goes apart.
    notifications = [
        {"level": each.level, "message": {"text": _message(each.finding)}}
        for each in annotations
        if not each.finding.path
    ]
    driver = {"name": "memshift", "version": version("memshift"), "rules": list(map(_rule, codes))}
    run = {
        "tool": {"driver": driver},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "originalUriBaseIds": {"SRCROOT": {"uri": top.as_uri().removesuffix("/") + "/"}},
        "columnKind": "unicodeCodePoints",
        "results": results,
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rule(code: str) -> dict[str, object]:
    entry = explanations().get(code)
    if entry is None:
        return {"id": code}
    return {
        "id": code,
        "shortDescription": {"text": entry.title},
        "fullDescription": {"text": " ".join(entry.meaning.split())},
        "help": {"text": " ".join(entry.remedy.split())},
    }


def _message(finding: Finding) -> str:
    return printable_lines(f"{finding.message}\n{finding.remedy}", "")


def _column(annotation: Annotation) -> int:
    """In characters, where a finding counts bytes."""
    before = annotation.source.encode()[: annotation.finding.column - 1]
    if not annotation.source or "\ufffd" in annotation.source:
        return annotation.finding.column
    return len(before.decode(errors="ignore")) + 1
