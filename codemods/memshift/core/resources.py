"""Where the shipped `rules/` and `runtime/` folders are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries them inside the package; an editable install finds them in the checkout.
_DATA = _PACKAGE / "_data" if (_PACKAGE / "_data").is_dir() else _PACKAGE.parent.parent

RULES_DIR = _DATA / "rules"
RUNTIME_DIR = _DATA / "runtime"
RUNTIME_INCLUDE_DIR = RUNTIME_DIR / "include"
