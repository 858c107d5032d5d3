"""A compile database that was written when the project lay somewhere else."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from memshift.core.paths import slashed
from memshift.project.root import relative_path

_SAMPLE = 200
_SEPARATOR = f"[/{re.escape(os.sep)}]"


@dataclass(frozen=True)
class Relocation:
    old: str
    new: str

    def move(self, text: str) -> str:
        """A path, or an argument that holds one, as it reads at the new place."""
        if self.old == self.new or slashed(self.old) not in slashed(text):
            return text
        return self._roots.sub(lambda found: found[1] + self.new, text)

    @cached_property
    def _roots(self) -> re.Pattern[str]:
        # The new root is matched too, so that one inside the old root is not moved twice.
        roots = sorted((self.old, self.new), key=len, reverse=True)
        either = "|".join(re.escape(slashed(root)).replace("/", _SEPARATOR) for root in roots)
        return re.compile(rf"""(^-[A-Za-z]+|^@?|[=,"'])(?:{either})(?=$|{_SEPARATOR}|[=,"'])""")


def find_relocation(files: Sequence[str], root: Path) -> Relocation:
    """Guess the old root from the absolute paths that a database compiles."""
    here = str(root)
    if any(relative_path(file, root) and os.path.exists(file) for file in files):
        return Relocation(here, here)
    sample = files[:: len(files) // _SAMPLE + 1]
    votes = Counter(old for file in sample for old in _possible_roots(file, here))
    for old in sorted(votes, key=lambda old: (-votes[old], len(old))):
        # Another project may have a main.c too: most of what it compiled must be here.
        if 2 * votes[old] >= sum(file.startswith(old + os.sep) for file in sample):
            return Relocation(old, here)
    return Relocation(here, here)


def _possible_roots(file: str, here: str) -> list[str]:
    cuts = (index for index, character in enumerate(file) if index and character == os.sep)
    return [file[:cut] for cut in cuts if os.path.isfile(here + file[cut:])]
