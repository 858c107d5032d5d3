"""Whether some files could break `--malloc` at all, going by their tokens alone."""

import re
from collections.abc import Iterator, Set

from memshift.csource.text import SourceText
from memshift.project.model import Project
from memshift.transforms.malloc.meanings import FAMILY

_ROOTS = frozenset(
    name.encode() for name in (*FAMILY, "clCreateBuffer", "clCreateBufferWithProperties")
)
_MOST_NAMES = 200
"""Beyond so many, most files lead to the heap, and the search only costs time."""
_PUNCTUATION = re.compile(rb"[{};]")
_CALLED = re.compile(rb"\b(?!(?:if|for|while|switch)\b)(\w+)\s*\(")
_GIVES_NO_BLOCK = re.compile(rb"\b(?:void|int)\s+\w+\s*\((?![^)]*\*\s*\*)")


def names_the_heap(project: Project) -> bool:
    """Whether a file in scope names libc's heap, or a macro or wrapper that leads to it."""
    texts = [SourceText(path, data) for path, data in project.sources.items()]
    own = set().union(*(text.words for text in texts if project.in_scope(text.path)))
    seen, fresh = set[bytes](), set(_ROOTS)
    while fresh and own.isdisjoint(fresh) and len(seen := seen | fresh) < _MOST_NAMES:
        fresh = {name for text in texts for name in _definitions_with(text, fresh)} - seen
    return bool(fresh)


def _definitions_with(text: SourceText, words: Set[bytes]) -> Iterator[bytes]:
    """The macros that name one of the words, and the functions that do and may give a block."""
    in_code = []
    for offset in (at for word in words if word in text.data for at in text.occurrences(word)):
        if directive := text.directive_at(offset):
            yield text.token_at(directive.rest).text
        else:
            in_code.append(offset)
    in_code.sort(reverse=True)
    heads, start = list[bytes](), 0
    for mark in _PUNCTUATION.finditer(text.code) if in_code else ():
        while in_code and in_code[-1] < mark.start():
            in_code.pop()
            for head in (each for each in heads if not _GIVES_NO_BLOCK.search(each)):
                yield from _CALLED.findall(head)
        if mark[0] == b"{":
            heads.append(text.code[start : mark.start()])
        elif mark[0] == b"}":
            del heads[-1:]
        start = mark.end()
