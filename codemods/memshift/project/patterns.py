"""Path patterns in `memshift.toml`, which read like lines of a `.gitignore`."""

from collections.abc import Callable
from functools import cache

from memshift.core.errors import MemshiftError


@cache
def path_matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    if not patterns:
        return lambda path: False
    from pathspec import GitIgnoreSpec  # slow to import, and most projects have no pattern

    try:
        return GitIgnoreSpec.from_lines(map(_anchored, patterns)).match_file
    except ValueError as error:
        raise MemshiftError(f"bad path pattern: {error}") from error


def _anchored(pattern: str) -> str:
    # Git would match nothing at all for these two spellings.
    if pattern in (".", "./"):
        return "*"
    return pattern[1:] if pattern.startswith("./") else pattern
