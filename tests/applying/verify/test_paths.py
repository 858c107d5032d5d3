from pathlib import Path

import pytest

from memshift.applying.verify.paths import PathMap
from memshift.project.model import Project
from memshift.project.settings import Settings


def moved(root, text):
    project = Project(Path(root), (".",), Settings(), {}, (), frozenset())
    return PathMap(project, Path("/copy")).move_text(text.encode()).decode()


@pytest.mark.parametrize(
    "template",
    ["{}", "top = {}/lib", "cc -I{}/include", "cd '{}'", '-DDATA=\\"{}/t\\"', "-Wl,-rpath,{}:/lib"],
)
def test_the_root_moves_where_it_starts_a_path(template):
    assert moved("/src", template.format("/src")) == template.format("/copy/src")


@pytest.mark.parametrize(
    "text",
    ["../src/a.c", "$(top)/src", '"$top"/src', "@top@/src", "/usr/src", "/src2", "a-lib/src"],
)
def test_other_paths_stay(text):
    assert moved("/src", text) == text


@pytest.mark.parametrize("spelling", ["/my work", "/my\\ work", "/my$ work"])
def test_spaces_as_shells_make_and_ninja_write_them(spelling):
    assert moved("/my work", f"a.o: {spelling}/a.c") == "a.o: /copy/my_work/a.c"
