import re
from dataclasses import fields
from pathlib import Path

import pytest

import memshift
from memshift.app import api
from memshift.app.batch import api as batch_api

MANUAL = Path(__file__).parents[3] / "docs/python-api.md"


def test_the_package_offers_the_whole_api():
    offered = {name: getattr(part, name) for part in (api, batch_api) for name in part.__all__}
    assert {name: getattr(memshift, name) for name in memshift.__all__} == offered
    assert not hasattr(memshift, "load_project")


@pytest.mark.parametrize("path", ["a.c", Path("a.c"), ["a.c"]])
def test_one_path_needs_no_list(planner, source, path):
    assert memshift.scan(path).root == source.parent
    assert planner.calls[0][0].scope == ("a.c",)


def test_nothing_is_printed_and_progress_goes_to_the_caller(planner, source, capfd):
    planner.replacements = {"A.first": (b"= 1", b"= 10")}
    messages = []
    result = memshift.apply(".", memshift.Options(arrays="A.first"), progress=messages.append)
    assert (result.ok, result.changes, result.files) == (True, ("A.first",), ("a.c",))
    assert b"+int first = 10;" in result.patch
    assert messages
    assert capfd.readouterr() == ("", "")


def test_bad_input_raises_the_one_error(source):
    with pytest.raises(memshift.MemshiftError, match="no rule was given"):
        memshift.diff()


def test_the_manual_names_everything_public():
    names = [*api.__all__, *(f.name for kind in (api.Options, api.Result) for f in fields(kind))]
    assert [name for name in names if not re.search(rf"`{name}\b", MANUAL.read_text())] == []
