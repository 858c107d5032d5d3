"""Reduce the programs behind a complaint, by way of their recipes, so that they stay valid."""

from dataclasses import replace

from differential.catalog import simplest


def shrink(tester, verdict):
    """The fewest and simplest recipes that draw the same kind of complaint, and that complaint.

    The first recipe is the one complained of. The others are there only if it needs company.
    """
    complaint = verdict.complaint

    def still_fails(recipes):
        nonlocal complaint
        found = tester.complaint_about_first(recipes, only_refusal=not verdict.fault)
        is_same = bool(found) and found.kind == complaint.kind
        complaint = found if is_same else complaint
        return is_same

    recipes = _drop_company([verdict.recipe, *verdict.company], still_fails)
    for index in range(len(recipes)):
        recipes = _simplify(recipes, index, still_fails)
    return recipes, complaint


def _drop_company(recipes, still_fails):
    span = len(recipes) - 1
    while span and len(recipes) > 1:
        for start in reversed(range(1, len(recipes), span)):
            if still_fails(fewer := recipes[:start] + recipes[start + span :]):
                recipes = fewer
        span //= 2
    return recipes


def _simplify(recipes, index, still_fails):
    """Dropping one idiom can free another that it needed, so this goes on until nothing gives."""
    rejected = set()
    while True:
        for change, simpler in _simpler_recipes(recipes[index]):
            if change in rejected or not simpler.is_valid:
                continue
            candidate = [*recipes[:index], simpler, *recipes[index + 1 :]]
            if still_fails(candidate):
                recipes = candidate
                break
            rejected.add(change)
        else:
            return recipes


def _simpler_recipes(recipe):
    """Each with a name for the change. The boldest come first, since every trial is a build."""
    steps = recipe.steps
    for index, step in enumerate(steps):
        fewer = replace(recipe, steps=steps[:index] + steps[index + 1 :])
        yield f"drop {step.idiom.label}={step.length}", fewer
    axes = [each.axis for each in recipe.choices if each is not simplest(each.axis)][::-1]
    for span in (4, 1):
        for group in (axes[start : start + span] for start in range(0, len(axes), span)):
            choices = (simplest(c.axis) if c.axis in group else c for c in recipe.choices)
            yield f"plain {group}", replace(recipe, choices=tuple(choices))
    short = replace(recipe, length=1, steps=tuple(replace(step, length=1) for step in steps))
    if short != recipe:
        yield "lengths", short
