"""Reports for scripts. Keys may be added; `version` changes if one is removed or redefined."""

import json
from dataclasses import asdict

from memshift.report.result import CheckResult, Result
from memshift.report.text import Command

FORMAT_VERSION = 1


def render_json(result: Result, command: Command) -> str:
    report: dict[str, object] = {
        "version": FORMAT_VERSION,
        "command": command,
        "root": str(result.root),
        "arrays": [asdict(array) for array in result.arrays],
        "allocations": [asdict(site) for site in result.allocations],
        "fields": [asdict(each) for each in result.fields],
        "fences": [asdict(site) for site in result.fences],
        "local_memory": [asdict(kernel) for kernel in result.local_memory],
        "causes": [asdict(cause) for cause in result.causes],
        "notes": [asdict(note) for note in result.notes],
    }
    if command != "scan":
        report |= {
            "ok": result.ok,
            "changes": result.changes,
            "files": result.files,
            "failures": [asdict(failure) for failure in result.failures],
            "alignment": result.alignment,
            "verification": result.verification and asdict(result.verification),
            "vendored": result.vendored and asdict(result.vendored),
        }
    if command == "diff":
        report["patch"] = result.patch.decode(errors="surrogateescape")
    return json.dumps(report, indent=2) + "\n"


def render_check_json(result: CheckResult) -> str:
    report = {
        "version": FORMAT_VERSION,
        "command": "check",
        "root": str(result.root),
        "ok": result.ok,
        "violations": [
            asdict(each.finding) | {"subject": each.subject, "fixable": each.fixable}
            for each in result.violations
        ],
        "baseline": result.baseline and str(result.baseline),
        "accepted": result.accepted,
        "unneeded": result.unneeded,
        "blocked": result.blocked,
        "fixed": result.fixed,
        "files": result.fixes.files if result.fixes else (),
        "failures": [asdict(failure) for failure in result.failures],
        "notes": [asdict(note) for note in result.notes],
    }
    return json.dumps(report, indent=2) + "\n"
