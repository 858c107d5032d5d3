"""The library functions that take no block over, such as intrinsics and BLAS."""

import re
from functools import cache

import msgspec

from memshift.core.resources import RULES_DIR


class _Families(msgspec.Struct, forbid_unknown_fields=True):
    names: list[str]
    except_with: list[str]


@cache
def _pattern() -> re.Pattern[str]:
    found = msgspec.toml.decode((RULES_DIR / "non_owning.toml").read_bytes(), type=_Families)
    return re.compile(f"(?!.*(?i:{'|'.join(found.except_with)}))(?:{'|'.join(found.names)})")


def is_non_owning(function: str) -> bool:
    return _pattern().fullmatch(function) is not None
