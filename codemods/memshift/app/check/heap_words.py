"""Whether some files could break `--malloc` at all, going by their tokens alone."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import accumulate

from memshift.csource.text import SourceText, words_of
from memshift.project.model import Project
from memshift.transforms.malloc.meanings import FAMILY

_ROOTS = frozenset(
    name.encode() for name in (*FAMILY, "clCreateBuffer", "clCreateBufferWithProperties")
)
_MOST_CALLED = 300
"""Beyond so many, the files all but surely lead to the heap, and the search only costs time."""
_DEFINE = re.compile(rb"#[ \t]*define[ \t]+(\w+)")
_CALLED = re.compile(
    rb"\b(?!(?:if|for|while|switch|sizeof|return|int|long|char|float|double|void)\b)"
    rb"(\w+)\s*(?:\)|<[^;(){}]*>)?\s*\("
)
_USED = re.compile(
    rb"\w|\s*(?:\((?:[^()]|\([^()]*\))*\)\s*)?(?:[+*;,.?=<>|\]}]|-(?!>)|\)(?!\s*[(\[]))"
)
"""What may follow a name anywhere but in the head of its definition."""
_HEAD_END = re.compile(rb"\{|;(?!(?:[\w\s*,\[\]]*;)*\s*\{)")
"""The semicolons of an old-style definition's parameters do not end it."""
_GIVES_NO_BLOCK = re.compile(
    rb"\b(?:void|int|char|short|unsigned|float|double|_?[bB]ool|_?[cC]omplex)\s*\Z"
)
_PLAIN_PARAMETERS = re.compile(rb"\((?:[\w ,]|\*(?! *\*))*\)")
_OUTPUT = re.compile(rb"\*\s*[*&]")


def names_the_heap(project: Project) -> bool:
    """Whether a file in scope names libc's heap, or a macro or wrapper that leads to it."""
    definitions = _Definitions(project.sources)
    pending = [definitions.text(path).code for path in project.sources if project.in_scope(path)]
    words, called = set[bytes](), set[bytes]()
    for code in pending:
        words |= (fresh := words_of(code) - words)
        called |= (calls := set(_CALLED.findall(code)) - called)
        if not fresh.isdisjoint(_ROOTS) or len(called) > _MOST_CALLED:
            return True
        bodies = [body for word in fresh for body in definitions.of_macro(word)]
        if any(map(_calls_a_parameter, bodies)):
            return True
        # A macro may be another name for the function that is called.
        pending += (body + b"(" for body in bodies)
        harmless = {m[1] for m in _CALLED.finditer(code) if _plainly_gives_none(code, *m.span(1))}
        pending += (body for name in calls - harmless for body in definitions.of_function(name))
    return False


def _calls_a_parameter(macro: bytes) -> bool:
    parameters, _, body = macro.partition(b")")
    return macro.startswith(b"(") and not words_of(parameters).isdisjoint(
        re.findall(rb"(?<!#)\b(\w+)\s*\(", body)
    )


class _Definitions:
    """Searches all the text at once, and lexes only the files in which it finds something."""

    def __init__(self, sources: Mapping[str, bytes]) -> None:
        self.text = cache(lambda path: SourceText(path, sources[path]))
        self._paths, self._all = list(sources), b"\n".join(sources.values())
        self._starts = [0, *accumulate(len(data) + 1 for data in sources.values())]
        self._macros: dict[bytes, list[int]] = defaultdict(list)
        for match in _DEFINE.finditer(self._all):
            self._macros[match[1]].append(match.end())

    def _place(self, offset: int) -> tuple[SourceText, int]:
        index = bisect_right(self._starts, offset) - 1
        return self.text(self._paths[index]), offset - self._starts[index]

    def of_macro(self, name: bytes) -> Iterator[bytes]:
        for text, end in map(self._place, self._macros.get(name, ())):
            if directive := text.directive_at(end - 1):
                yield text.code[end : directive.end]

    def of_function(self, name: bytes) -> Iterator[bytes]:
        """The bodies of those that may give a block."""
        start = self._all.find(name)
        while start >= 0:
            end = start + len(name)
            is_used = self._all[start - 1 : start].isalnum() or _USED.match(self._all, end)
            if not (is_used or _plainly_gives_none(self._all, start, end)):
                yield from _giving_body(*self._place(start), name)
            start = self._all.find(name, end)


def _plainly_gives_none(text: bytes, start: int, end: int) -> bool:
    """Whether a name is in such a function's head, on one line. That saves lexing its file."""
    is_plain = _PLAIN_PARAMETERS.match(text, end)
    return bool(is_plain and _GIVES_NO_BLOCK.search(text, text.rfind(b"\n", 0, start) + 1, start))


def _giving_body(text: SourceText, start: int, name: bytes) -> Iterator[bytes]:
    code, directive = text.code, text.directive_at(start)
    brace = _HEAD_END.search(code, start, directive.end if directive else len(code))
    called = _CALLED.match(code, start)
    if not brace or brace[0] != b"{" or not called or called[1] != name:
        return
    head = code[start : brace.start()]
    if head.count(b")") - head.count(b"(") > (text.token_before(start).text == b"("):
        return  # it is in a statement's condition
    if _OUTPUT.search(head) or not _GIVES_NO_BLOCK.search(code, max(0, start - 80), start):
        closer = text.closing(text.token_at(brace.start()))
        yield code[brace.start() : closer.start if closer else None]
