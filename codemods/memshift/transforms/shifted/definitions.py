"""Each file that needs a struct's shift defines it, above the first code that does."""

import re
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from memshift.core.model import Edit, IncludeRequest
from memshift.core.sites import Site
from memshift.csource.names import Names
from memshift.csource.shifts import SUFFIXES, declaration_text, marker_text
from memshift.csource.style import style_of
from memshift.csource.text import SourceText, Token
from memshift.csource.tree import SourceTree
from memshift.ir.functions import Function
from memshift.ir.types import Pointer
from memshift.transforms.arrays.edits.twin_places import place_before
from memshift.transforms.shifted.subject import Subject


class _Defined(NamedTuple):
    path: str
    offset: int
    prefix: str


class Definitions:
    def __init__(self, subject: Subject, tree: SourceTree, names: Names, gaps: int) -> None:
        self._subject, self._tree, self._names, self._gaps = subject, tree, names, gaps
        self._defined = [_Defined(m.path, m.offset, m.prefix) for m in subject.markers]
        self.includes: list[IncludeRequest] = []
        self.edits = [
            Edit(marker.path, *marker.gaps_span, b"%d" % gaps, "makes room between the regions")
            for marker in subject.markers
            if gaps > marker.gaps
        ]

    def prefix_at(self, function: Function, site: Site) -> str:
        """Places must come in the order of their files' text, and those in headers first."""
        tree, path = self._tree, site.path
        for each in self._defined:
            outer = _namespaces_around(tree[each.path], each.offset)
            is_in_scope = _namespaces_around(tree[path], site.offset)[: len(outer)] == outer
            if is_in_scope and self._is_visible(Site.at(each.path, each.offset), site):
                return each.prefix
        text, subject = tree[path], self._subject
        is_complete = Pointer(subject.type) in function.types
        if not is_complete and subject.record.site.path not in tree.viewers(path):
            message = "the struct's definition is not visible here, and its offset is needed"
            subject.verdicts.block("unsupported-use", site, message)
        is_plain = function.symbol and not function.needs_cxx and function.holds(site)
        start = function.span[0] if is_plain else _declaration_around(text, site.offset)
        place = place_before(text, start)
        if b"{" in text.code[place:start]:  # it is the first thing in a namespace
            line = text.line_start(start)
            place = start if text.code[line:start].strip() else line
        place = self._above_branches(path, place)
        seen = {each.prefix for each in self._defined if each.path in tree.viewers(path)}
        known = (each.prefix for each in self._defined if each.prefix not in seen)
        prefix = next(known, None) or self._new_prefix()
        marker = marker_text(prefix, subject.spelling, subject.array, self._gaps, subject.placement)
        home, end = subject.record.site, _end_of_declaration(text, start)
        if home.path == path and start <= home.offset < end:  # its size is not known until then
            self._insert(text, place, declaration_text(prefix))
            self._insert(text, end, marker)
        else:
            self._insert(text, place, marker)
        self.includes.append(IncludeRequest(path, place))
        self._defined.append(_Defined(path, place, prefix))
        return prefix

    def _insert(self, text: SourceText, place: int, line: str) -> None:
        own = style_of(self._tree.root, text).lines(line)
        if text.line_start(place) == place:
            new = f"{own}\n"
        else:
            is_last = text.code[place : place + 1] in b"\r\n"
            new = "\n\n" + own.rstrip("\r\n") if is_last else f"\n{own}\n"
        reason = "defines where the struct's objects are placed"
        edit = Edit(text.path, place, place, new.encode(errors="surrogateescape"), reason)
        self.edits.append(edit)

    def _is_visible(self, definition: Site, site: Site) -> bool:
        """Whether every build that compiles a place has seen a definition by then."""
        tree = self._tree

        def is_certain(path: str, offset: int) -> bool:
            around = tree.branches_at(site.path, site.offset) if path == site.path else []
            return all(b in around or tree.is_guard(b) for b in tree.branches_at(path, offset))

        if not is_certain(definition.path, definition.offset):
            return False
        if definition.path == site.path:
            return definition.offset <= site.offset
        own = [at for at, path in tree.includes[site.path] if path == definition.path]
        return site.path not in tree.included_by(definition.path) and any(
            at < site.offset and is_certain(site.path, at) for at in own
        )

    def _above_branches(self, path: str, place: int) -> int:
        """Outside the `#if` that a place is in, where the struct is known there."""
        tree = self._tree
        branch = next((b for b in tree.branches_at(path, place) if not tree.is_guard(b)), None)
        if branch is None or not path.endswith(".c"):
            return place
        above = (*branch.earlier, branch)[0].directive.start
        homes = (record.site for record in self._subject.variants)
        is_known = all(self._is_visible(home, Site.at(path, above)) for home in homes)
        return above if is_known else place

    def _new_prefix(self) -> str:
        for prefix in self._prefixes():
            wanted = [f"{prefix}_{suffix}" for suffix in SUFFIXES]
            is_pasted = self._tree.macros.pasting(name.encode() for name in wanted)
            trial = self._names.copy()
            if all(trial.fresh(name) == name for name in wanted) and (
                not is_pasted or "_shifted" in prefix
            ):
                for name in wanted:
                    self._names.fresh(name)
                return prefix
        raise AssertionError("the prefixes never end")

    def _prefixes(self) -> Iterator[str]:
        stem = self._subject.name.strip("_") or "object"
        yield from (stem, f"{stem}_shifted")
        yield from (f"{stem}_shifted_{number}" for number in count(2))


def _open_at(text: SourceText, offset: int) -> list[list[Token]]:
    """For each brace that is open at a place: the first tokens before it, and the last."""
    opened, head = list[list[Token]](), list[Token]()
    for token in (each for each in text.tokens(0, offset) if not text.directive_at(each.start)):
        if token.text == b"{":
            opened.append(head)
        elif token.text == b"}":
            del opened[-1:]
        head = [] if token.text in (b"{", b"}", b";") else [*head[:2], token]
    return list(filter(None, opened))


def _namespaces_around(text: SourceText, offset: int) -> list[bytes]:
    """The named ones, outside which their names are not found."""
    heads = _open_at(text, offset) if b"namespace" in text.words else ()
    return [head[-1].text for head in heads if head[0].text == b"namespace" and len(head) > 1]


def _declaration_around(text: SourceText, offset: int) -> int:
    """Where the outermost function or class that holds a place starts, inside any namespaces."""
    for head in _open_at(text, offset):
        words = [token.text for token in head]
        if b"namespace" not in words and not (words[0] == b"extern" and words[-1] == b'"'):
            return head[0].start
    return offset


def _end_of_declaration(text: SourceText, start: int) -> int:
    """Behind the semicolon of the class that starts at a place. For a function, that place."""
    opener = text.code.find(b"{", start)
    closer = text.closing(text.token_at(opener)) if opener >= 0 else None
    is_class = re.search(rb"\b(?:class|struct|union)\b[^()]*\Z", text.code[start:opener])
    return text.code.find(b";", closer.end) + 1 if closer and is_class else start
