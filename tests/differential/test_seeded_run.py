import pytest

from differential import campaign, trial


@pytest.mark.parametrize(("kind", "count"), [("split", 40), ("shifted", 20), ("carved", 20)])
def test_generated_programs_are_rewritten_rightly_and_mostly_converted(toolchain, kind, count):
    tester, projects = trial.Tester(toolchain), campaign.projects(range(count), kind)
    verdicts = [each for recipes in projects for each in tester.judge(recipes)]
    assert len(verdicts) == count
    assert [f"{each.fault.detail}: {each.recipe}" for each in verdicts if each.fault] == []
    assert campaign.converts_enough(verdicts, kind), campaign.summary(verdicts)
