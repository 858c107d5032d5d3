"""Apply a rule for device code to a few files, with the real compilers."""

import json
from dataclasses import dataclass

from app.sample import write
from harness import memshift, snapshot

CL2 = ["--cl-std", "CL2.0"]


@dataclass
class Applied:
    status: int
    report: dict
    files: dict

    @property
    def codes(self):
        reports = (*self.report["fences"], *self.report["local_memory"])
        findings = [blocker for each in reports for blocker in each["blockers"]]
        findings += self.report["notes"]
        return {each["code"] for each in findings} - {"inferred-flags", "no-sources"}


def applied(root, files, *arguments):
    """A second run has to change nothing."""
    outcome = memshift(write(root, files), "apply", "--format", "json", *arguments)
    assert outcome.status in (0, 3), outcome.text
    after = snapshot(root)
    assert memshift(root, "apply", *arguments).status == outcome.status
    assert snapshot(root) == after
    texts = {name: text.decode() for name, text in after.items()}
    return Applied(outcome.status, json.loads(outcome.stdout), texts)


def scanned(root, files, *arguments):
    """What would become of each fence: a blocker's code, the new call, or `unchanged`."""
    outcome = memshift(write(root, files), "scan", "--format", "json", *arguments)
    assert outcome.status == 0, outcome.text
    return [
        fence["blockers"][0]["code"] if fence["blockers"] else fence["becomes"] or "unchanged"
        for fence in json.loads(outcome.stdout)["fences"]
    ]
