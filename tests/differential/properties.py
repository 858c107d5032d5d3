"""What must hold between memshift's verdicts on two spellings of one program. Nothing is built."""

import random
from dataclasses import dataclass, replace

from differential.catalog import idioms, simplest
from differential.oracle import Fault
from differential.recipe import Recipe


@dataclass(frozen=True)
class Comparison:
    recipe: Recipe
    variant: Recipe
    is_refused: bool
    fault: Fault | None


def compare_with_noise(tester, recipes):
    """Adding statements about other data never removes a blocker."""

    def check(before, after):
        if before and not after:
            return Fault("unblocked-by-noise", f"it converts, but without noise is {before.detail}")
        return None

    return _compare(tester, recipes, "noise", check)


def compare_when_split(tester, recipes):
    """Splitting a program into files never changes the verdict."""

    def check(whole, split):
        if whole and not split:
            return Fault("unblocked-by-split", f"it converts, but in one file is {whole.detail}")
        if split and not whole:
            return Fault("blocked-by-split", f"it converts in one file, but is {split.detail}")
        return None

    return _compare(tester, recipes, "files", check)


PROPERTIES = {"noise": compare_with_noise, "split": compare_when_split}


def _compare(tester, recipes, axis, check):
    """Each recipe with the axis's simplest idiom, against the same with another."""
    plain = [
        each for each in (_with(recipe, simplest(axis)) for recipe in recipes) if each.is_valid
    ]
    if not plain:
        return []
    variants = [_vary(recipe, axis) for recipe in plain]
    rows = zip(plain, variants, tester.refusals(plain), tester.refusals(variants), strict=True)
    return [
        Comparison(
            recipe, variant, any(before), next(filter(None, map(check, before, after)), None)
        )
        for recipe, variant, before, after in rows
    ]


def _vary(recipe, axis):
    others = [each for each in idioms()[axis].values() if each.gives & {"split", "noisy"}]
    variants = [variant for each in others if (variant := _with(recipe, each)).is_valid]
    return random.Random(str(recipe)).choice(variants)


def _with(recipe, idiom):
    choices = (idiom if each.axis == idiom.axis else each for each in recipe.choices)
    return replace(recipe, choices=tuple(choices))
