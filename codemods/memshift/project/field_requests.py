"""The syntax of `--field STRUCT.FIELD`."""

import re
from collections.abc import Iterable

from memshift.core.errors import MemshiftError

_GLOB = r"[\w$*?\[\]!-]+"
_REQUEST = re.compile(rf"(?:(?:struct|union|class)\s+)?((?:{_GLOB}\.)?{_GLOB})")


def field_requests(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(_parse, texts)))


def _parse(text: str) -> str:
    if match := _REQUEST.fullmatch(text.strip()):
        return match[1]
    raise MemshiftError(f"`{text}` does not name a field: write STRUCT.FIELD, or a global's name")
