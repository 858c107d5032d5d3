"""What each finding means, from `rules/findings/`."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from memshift.core.errors import MemshiftError
from memshift.core.resources import RULES_DIR
from memshift.core.suggest import suggest


@dataclass(frozen=True, kw_only=True)
class Explanation:
    code: str
    title: str
    meaning: str
    example: str
    remedy: str


@cache
def explanations() -> Mapping[str, Explanation]:
    """By code, in alphabetical order."""
    found = {}
    for path in (RULES_DIR / "findings").glob("*.toml"):
        for code, table in tomllib.loads(path.read_text("utf-8")).items():
            texts = {key: text.strip("\n") for key, text in table.items()}
            found[code] = Explanation(code=code, **{"example": ""} | texts)
    return dict(sorted(found.items()))


def explain(code: str) -> Explanation:
    """What a finding's code means, with an example and the remedy."""
    if code not in explanations():
        hint = suggest(code, explanations()) or " `memshift explain` lists them all."
        raise MemshiftError(f"there is no finding `{code}`.{hint}")
    return explanations()[code]
