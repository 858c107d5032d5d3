"""Find the changes that fail by bisection, so that the others can go in."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from memshift.core.model import Change, Finding

Attempt = Callable[[Sequence[Change], Sequence[Change]], Finding | None]
"""Tries candidates on top of the changes accepted so far, and says what went wrong."""


def isolate(
    changes: Sequence[Change], attempt: Attempt
) -> tuple[list[Change], list[tuple[Change, Finding]]]:
    """The changes that pass together, and each of the others with its cause."""
    accepted: list[Change] = []
    failed: list[tuple[Change, Finding]] = []

    def settle(candidates: Sequence[Change], known_cause: Finding | None) -> None:
        cause = known_cause or attempt(tuple(accepted), candidates)
        if cause is None:
            accepted.extend(candidates)
        elif len(candidates) == 1:
            failed.append((candidates[0], _placed(cause, candidates[0])))
        else:
            middle, failures = len(candidates) // 2, len(failed)
            settle(candidates[:middle], None)
            # If the first half went in whole, adding the second is the attempt that just failed.
            settle(candidates[middle:], cause if len(failed) == failures else None)

    if changes:
        settle(changes, None)
    return accepted, failed


def _placed(cause: Finding, change: Change) -> Finding:
    return cause if cause.path else replace(cause, path=change.path, line=change.line)
