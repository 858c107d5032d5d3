"""Manifests, and what a batch makes of them."""

import json

from harness import memshift


def manifest(folder, entries):
    tables = (
        "[[repository]]\n"
        + "".join(f"{key} = {json.dumps(value)}\n" for key, value in each.items())
        for each in entries
    )
    (folder / "batch.toml").write_text('[defaults]\nrules = "--all-arrays"\n' + "".join(tables))


def batch(folder, *arguments):
    outcome = memshift(folder, "batch", "batch.toml", "--format", "json", *arguments)
    assert outcome.status in (0, 3), outcome.text
    return outcome.status, json.loads(outcome.stdout)


def statuses(report):
    return {each["name"]: each["status"] for each in report["repositories"]}
