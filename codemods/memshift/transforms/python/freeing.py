"""Whether any Python could free what the C returns. Only then is libcst loaded."""

import re
from collections.abc import Mapping

from memshift.flow.program import Program
from memshift.transforms.python.c_side import Interface
from memshift.transforms.python.index import PythonIndex

_NAMES = rb"(?:c?free|realloc(?:array)?)\b"
_FREES = re.compile(rb"\.\s*%b|\b%b(?![ \t]+(?!as|if|or|else)\w)" % (_NAMES, _NAMES))
"""Less the word in prose."""


def freed_by_python(program: Program, sources: Mapping[str, bytes]) -> dict[str, str]:
    """Each origin of a pointer that Python gives to libc's `free`, with the place."""
    index = PythonIndex(sources)
    freeing = [path for path, text in index.texts.items() if _FREES.search(text)]
    if not (paths := index.reaching(freeing, index.bindings) if index.bindings else []):
        return {}
    from memshift.transforms.python.frees import freed_origins

    return freed_origins(index, Interface(program), paths)
