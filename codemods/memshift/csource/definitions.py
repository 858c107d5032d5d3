"""The functions that a file defines for the linker, by its text alone."""

import re
from collections import defaultdict

from memshift.csource.text import SourceText, words_of

_HEAD = re.compile(rb"(?m)^(?=\w)[\w \t*&:<>]*?\b(\w+)\s*\((?:[^(){};]|\([^(){};]*\))*\)\s*\{")
_NOT_EXTERNAL = re.compile(rb"(?i)static|inline|weak")
_STATEMENTS = (b"if", b"for", b"while", b"switch")


def external_functions(text: SourceText) -> dict[bytes, list[int]]:
    """Each with the offsets of its name. Only a head that starts its line is seen."""
    found, code, floor = defaultdict(list), text.code, 0
    for head in _HEAD.finditer(code):
        start = max(floor, *(code.rfind(mark, floor, head.start()) for mark in (b";", b"}")))
        start = max([start, *(each.end for each in text.directives_in(start, head.start()))])
        floor, specifiers = head.end(), words_of(code[start : head.start(1)])
        if head[1] not in _STATEMENTS and not any(map(_NOT_EXTERNAL.search, specifiers)):
            found[head[1]].append(head.start(1))
    return dict(found)
