import pytest

from differential import campaign, trial
from differential.catalog import idioms
from differential.properties import PROPERTIES
from differential.recipe import Recipe
from memshift import Result

# A seed seldom draws a given hazard, so each that has a place for noise is there as well.
WITH_NOISE = [
    Recipe.parse(each.label)
    for each in idioms()["hazard"].values()
    if "$noise" in each.call + each.main
]


@pytest.mark.parametrize("name", PROPERTIES)
def test_the_property_holds(name):
    tester = trial.Tester(toolchain=None)
    projects = [WITH_NOISE, *campaign.projects(range(100, 120))]
    compared = [each for recipes in projects for each in PROPERTIES[name](tester, recipes)]
    assert [f"{each.fault.detail}: {each.variant}" for each in compared if each.fault] == []
    assert {each.is_refused for each in compared} == {False, True}


def has_noise(folder):
    return "copy_other_data" in "".join(path.read_text() for path in folder.iterdir())


def is_split(folder):
    return (folder / "object.c").exists()


@pytest.mark.parametrize(
    ("name", "converts", "kind"),
    [
        ("noise", has_noise, "unblocked-by-noise"),
        ("noise", lambda folder: not has_noise(folder), None),
        ("split", is_split, "unblocked-by-split"),
        ("split", lambda folder: not is_split(folder), "blocked-by-split"),
    ],
)
def test_a_verdict_that_changes_is_caught(name, converts, kind):
    def rewrite(folder, options):
        return Result(root=folder, changes=tuple(options["arrays"]) if converts(folder) else ())

    (compared,) = PROPERTIES[name](trial.Tester(None, rewrite), [Recipe.parse("length=1")])
    assert (compared.fault and compared.fault.kind) == kind
