import json

import pytest

from harness import memshift


@pytest.fixture
def scan(tmp_path):
    """Writes a project, and gives the finding codes of each site by the function that it is in."""

    def run(files, *arguments):
        for name, text in files.items():
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        outcome = memshift(tmp_path, "scan", "-j1", "--malloc", *arguments, "--format", "json")
        sites = {}
        for site in json.loads(outcome.stdout)["allocations"]:
            codes = {blocker["code"] for blocker in site["blockers"]}
            assert bool(codes) == (site["status"] == "blocked")
            sites.setdefault(site["function"], set()).update(codes)
        return sites

    return run
