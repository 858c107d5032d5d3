"""Which units can tell whether a change compiles."""

from functools import cache

from memshift.core.model import Unit
from memshift.core.resources import RUNTIME_INCLUDE_DIR
from memshift.csource.text import SourceText, words_of


def can_include_runtime(unit: Unit) -> bool:
    """A guess such as `-Dsize_t=1`, made to enter `#ifdef size_t`, is no build that anyone has."""
    guessed = (word[2:-2] for word in unit.arguments if word[:2] == "-D" and word[-2:] == "=1")
    return unit.listed or _declaration_words().isdisjoint(guessed)


@cache
def _declaration_words() -> set[str]:
    """The keywords and types of the header's declarations, without its macros' parameters."""
    header = SourceText("memshift.h", (RUNTIME_INCLUDE_DIR / "memshift.h").read_bytes())
    lines = (line for line in header.code.splitlines() if line.startswith(b"MEMSHIFT_API"))
    return {word.decode() for line in lines for word in words_of(line)}
