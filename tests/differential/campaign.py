"""Judge the programs of a range of seeds, and add up the verdicts."""

from collections import Counter, defaultdict

from differential.recipe import Recipe

PROGRAMS_A_PROJECT = 20
LEAST_CONVERTED = {"split": 0.9, "shifted": 0.7, "carved": 0.7}
"""No shift suits a struct whose offset is odd, or a collector behind a hook."""


def projects(seeds, kind="split"):
    """The recipes of the seeds, grouped into projects."""
    shared = []
    for recipe in (Recipe.from_seed(seed, kind) for seed in seeds):
        if "alone" in recipe.tags:
            yield [recipe]
            continue
        shared.append(recipe)
        if len(shared) == PROGRAMS_A_PROJECT:
            yield shared
            shared = []
    if shared:
        yield shared


def is_converted(verdict):
    return not verdict.refusal and not verdict.fault


def converts_enough(verdicts, kind="split"):
    ordinary = [verdict for verdict in verdicts if not verdict.recipe.has_hazard]
    return sum(map(is_converted, ordinary)) >= LEAST_CONVERTED[kind] * len(ordinary)


def summary(verdicts):
    ordinary = [verdict for verdict in verdicts if not verdict.recipe.has_hazard]
    hazardous = [verdict for verdict in verdicts if verdict.recipe.has_hazard]
    lines = [
        f"{len(verdicts)} programs, {sum(v.runs for v in verdicts)} runs of rewritten code",
        f"without a hazard: {_rate(ordinary)} converted",
        f"with a hazard: {_rate(hazardous)} converted and still right",
        f"faults: {sum(bool(verdict.fault) for verdict in verdicts)}",
    ]
    kinds = Counter(verdict.complaint.kind for verdict in verdicts if verdict.complaint)
    return "\n".join([*lines, *(f"{count:6} {kind}" for kind, count in kinds.most_common())])


def rates_by_idiom(verdicts):
    """An ordinary idiom is counted only over the programs without a hazard."""
    users = defaultdict(list)
    for verdict in verdicts:
        recipe = verdict.recipe
        for label in {each.label for each in recipe.idioms if each.hazard == recipe.has_hazard}:
            users[label].append(verdict)
    return "\n".join(f"{label:48}{_rate(users[label])}" for label in sorted(users))


def _rate(verdicts):
    converted = sum(map(is_converted, verdicts))
    return f"{converted} of {len(verdicts)} ({converted / max(len(verdicts), 1):.1%})"
