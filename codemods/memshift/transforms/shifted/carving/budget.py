"""A limit on the work for one struct. It counts steps, so that every machine decides alike."""

from dataclasses import dataclass

IN_A_SURVEY, AMONG_ALL, BY_NAME = 100_000, 400_000, 2_000_000
"""About one second, five and twenty."""


class OutOfSteps(Exception):
    pass


@dataclass(eq=False)
class Budget:
    left: int

    def spend(self, steps: int = 1) -> None:
        self.left -= steps
        if self.left < 0:
            raise OutOfSteps
