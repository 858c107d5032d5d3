"""A recipe is every choice that makes one program. A seed gives one, and so does a line of text."""

import random
from dataclasses import dataclass, replace

from differential.catalog import AXES, KINDS, Idiom, idiom, idioms, simplest

LENGTHS = (0, 0, 1, 1, 2, 3, 5, 16, 33, 150)
MOST_STEPS = 4
HAZARD_SHARE = 0.22


@dataclass(frozen=True)
class Step:
    idiom: Idiom
    length: int


@dataclass(frozen=True)
class Recipe:
    choices: tuple[Idiom, ...]
    steps: tuple[Step, ...] = ()
    length: int = 1
    """Of the first object."""

    @classmethod
    def from_seed(cls, seed, kind="split"):
        chance = random.Random(seed)
        choices = []
        for axis in AXES:
            if axis == "layout" and KINDS[kind]:
                choices.append(idiom(chance.choice(KINDS[kind])))
            else:
                choices.append(_pick(chance, axis, cls(tuple(choices)).tags))
        bare = cls(tuple(choices), length=chance.choice(LENGTHS))
        if "no_steps" in bare.tags:
            return bare
        axes = ["step"] * chance.randint(1, MOST_STEPS)
        if chance.random() < HAZARD_SHARE:
            axes[chance.randrange(len(axes))] = "hazard"
        steps = (Step(_pick(chance, axis, bare.tags), chance.choice(LENGTHS)) for axis in axes)
        return replace(bare, steps=tuple(steps))

    @classmethod
    def parse(cls, line):
        """The reverse of `str`. An axis that the line leaves out takes its simplest idiom."""
        choices, steps, length = {axis: simplest(axis) for axis in AXES}, [], 1
        for word in line.split():
            label, _, number = word.partition("=")
            if label == "length":
                length = int(number)
            elif (named := idiom(label)).axis in choices:
                choices[named.axis] = named
            else:
                steps.append(Step(named, int(number or 1)))
        return cls(tuple(choices.values()), tuple(steps), length)

    def __str__(self):
        choices = [each.label for each in self.choices if each is not simplest(each.axis)]
        steps = [f"{step.idiom.label}={step.length}" for step in self.steps]
        return " ".join([*choices, f"length={self.length}", *steps])

    @property
    def idioms(self):
        return (*self.choices, *(step.idiom for step in self.steps))

    @property
    def tags(self):
        return frozenset().union(*(each.tags for each in self.choices))

    @property
    def has_hazard(self):
        """A variable's array cannot be on a GPU's heap, so that pair is one too."""
        given = frozenset().union(*(each.gives for each in self.idioms))
        return any(each.hazard for each in self.idioms) or {"variable", "gpu_heap"} <= given

    @property
    def is_valid(self):
        tags = self.tags
        return all(each.suits(tags) for each in self.idioms)

    @property
    def options(self):
        return {key: value for each in self.choices for key, value in each.options.items()}

    @property
    def alignment(self):
        return next(each.alignment for each in self.choices if each.axis == "placement")


def _pick(chance, axis, tags):
    suitable = [each for each in idioms()[axis].values() if each.suits(tags)]
    return chance.choices(suitable, [each.weight for each in suitable])[0]
