"""A report or a baseline never takes the place of something else."""

import pytest

from harness import memshift, snapshot

WAVE = """\
#include <stdlib.h>
struct wave { int n; double data[]; };
int main(void) { struct wave *w = malloc(sizeof *w + 8); w->data[0] = 1; free(w); return 0; }
"""


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "project").mkdir()
    (folder / "wave.c").write_text(WAVE)
    return folder


@pytest.mark.parametrize("command", ["diff", "apply"])
@pytest.mark.parametrize("name", ["wave.c", "empty.h", "index.html", "link.html"])
def test_the_review_page_replaces_no_other_file(project, command, name):
    (project / "empty.h").touch()
    (project / "index.html").write_text("<!DOCTYPE html><title>Our site</title>")
    (project / "link.html").symlink_to("wave.c")
    before = snapshot(project)
    refused = memshift(project, command, "--all-arrays", "--html", name)
    assert (refused.status, snapshot(project)) == (2, before)
    assert "no earlier review page" in refused.stderr


def test_the_review_page_replaces_a_placeholder_and_then_itself(project):
    (page := project / "tmp.aB3").touch()
    for name in ("samples", "values"):
        assert memshift(project, "diff", f"--array=wave.data={name}", "--html", page).status == 1
        assert name in page.read_text()


@pytest.mark.parametrize(
    ("link", "target", "flags"),
    [
        ("memshift-baseline.json", "../notes.json", []),
        ("memshift-baseline.json", "../missing.json", []),
        ("memshift-baseline.json", "wave.c", []),
        ("ci", "..", ["--baseline", "ci/notes.json"]),
    ],
)
def test_a_link_leads_the_baseline_onto_nothing_else(project, link, target, flags):
    (project.parent / "notes.json").write_text("precious")
    (project / link).symlink_to(target)
    before = snapshot(project.parent)
    refused = memshift(project, "check", "--all-arrays", "--write-baseline", *flags)
    assert (refused.status, snapshot(project.parent)) == (2, before)


def test_a_baseline_may_be_linked_within_the_project_or_named_outside_it(project):
    (project / "memshift-baseline.json").symlink_to("accepted.json")
    for flags, file in (([], "accepted.json"), (["--baseline", "../b.json"], "../b.json")):
        assert memshift(project, "check", "--all-arrays", "--write-baseline", *flags).status == 0
        assert "wave.data" in (project / file).read_text()
