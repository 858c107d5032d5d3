from differential import campaign, trial

SEEDS = range(40)


def test_generated_programs_are_rewritten_rightly_and_mostly_converted(toolchain):
    tester = trial.Tester(toolchain)
    verdicts = [each for recipes in campaign.projects(SEEDS) for each in tester.judge(recipes)]
    assert len(verdicts) == len(SEEDS)
    assert [f"{each.fault.detail}: {each.recipe}" for each in verdicts if each.fault] == []
    assert campaign.converts_enough(verdicts), campaign.summary(verdicts)
