"""Help with a misspelt name."""

import difflib
from collections.abc import Iterable


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence to append to an error, or nothing if no known name is near."""
    spellings = {other.lower(): other for other in known}
    near = [spellings[key] for key in difflib.get_close_matches(name.lower(), spellings, n=3)]
    return f" Did you mean {' or '.join(f'`{other}`' for other in near)}?" if near else ""
