"""A copy of one of the project's allocating wrappers, for the calls that need another heap."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, cached_property
from itertools import pairwise

from memshift.core.model import Edit
from memshift.core.sites import Site, Span
from memshift.csource.configurations import needs_one_of
from memshift.csource.text import SourceText
from memshift.flow.analysis import Analysis
from memshift.ir.declarations import Symbol
from memshift.ir.functions import Function
from memshift.transforms.diagnostics import Diagnostic
from memshift.transforms.malloc.editing import Editing
from memshift.transforms.malloc.family import Family, FamilyUse
from memshift.transforms.malloc.requests import WrapperCall

_BEFORE_A_BODY = re.compile(rb"[^;{}]*\{")
_REST_OF_A_PROTOTYPE = re.compile(rb"[^;{}#]*;")
_RESULT_TYPE = re.compile(
    rb"(?!.*\b(?:return|else|do|if|while|for)\b)\s*\w[\w\s*(),]*[\w*]\s*", re.S
)
_REASON = "a copy of the wrapper, for the calls that need another heap"


class Twins:
    """A twin stands for every definition of its wrapper's name that a call could mean."""

    def __init__(self, analysis: Analysis, family: Family, editing: Editing) -> None:
        self._analysis, self._tree, self._program = analysis, analysis.tree, analysis.program
        self._family, self._editing = family, editing
        self._public = analysis.project.public_headers
        self.obstacle = cache(self._obstacle)
        self._problem = cache(self._find_problem)
        self._other_definition = cache(self._find_other_definition)
        self._callees_at = cache(self._find_callees_at)

    def uses_in(self, function: Function) -> list[FamilyUse]:
        named = self._uses_by_function.get((function.name, function.site.path), ())
        return [use for use in named if function.holds(use.site)]

    @cached_property
    def _uses_by_function(self) -> dict[tuple[str, str], list[FamilyUse]]:
        found = defaultdict(list)
        for use in self._family.uses:
            found[use.function, use.site.path].append(use)
        return found

    def _obstacle(self, call: WrapperCall) -> Diagnostic | None:
        definitions: dict[Site, set[Site]] = defaultdict(set)
        names: dict[Site, str] = {}
        for route in call.routes:
            for outer, inner in pairwise(route):
                function, site = inner.body.function, outer.call.site
                definitions[site].add(function.site)
                is_direct = (
                    outer.call.callee and names.setdefault(site, function.name) == function.name
                )
                if not is_direct:
                    message = "the wrapper is called through a pointer, and serves other calls too"
                    return Diagnostic("shared-wrapper", call.site, message)
                problem = self._problem(function)
                if inner.call.site.in_macro or not inner.call.callee:
                    problem = problem or "it allocates through a macro or a pointer"
                if not problem and self.declaration(function, outer.body.function, "") is None:
                    problem = (
                        "only a public header declares it, and its caller has no place for that"
                    )
                if problem:
                    return _shared(call, function.name, problem)
        for site, name in names.items():
            if found := self._editing.obstacle(site, name):
                return found
            if problem := self._gap(site, name, frozenset(definitions[site])):
                return _shared(call, name, problem)
        return None

    def _find_problem(self, function: Function) -> str:
        site, (start, end), tree = function.site, function.span, self._tree
        if site.in_macro or site.path not in tree or tree[site.path].code[end - 1 : end] != b"}":
            return "a macro defines it"
        text = tree[site.path]
        if self._editing.is_kept(site.path, site.offset):
            return "it is to be left alone"
        if site.path in self._public:
            return "a public header defines it"
        if any(text.occurrences(b"static", site.offset, end)):
            return "it has static variables"
        keywords = [directive.keyword for directive in text.directives_in(start, end)]
        if sum(k.startswith(b"if") for k in keywords) != keywords.count(b"endif"):
            return "an `#if` cuts through it"
        uses = self.uses_in(function)
        if any(self._editing.obstacle(use.site, use.written, use.name) for use in uses):
            return "a call in it cannot change"
        return "it frees through a macro" if any(use.site.in_macro for use in uses) else ""

    def _homes(self, function: Function) -> set[str]:
        prototypes = self._program.prototypes.get(function.symbol or Symbol(""), ())
        return {function.site.path, *(each.path for each in prototypes)}

    def _gap(self, site: Site, name: str, copied: frozenset[Site]) -> str:
        """Why some configuration would have the call and no twin for it."""
        tree = self._tree
        for symbol in self._callees_at(name).get(site, ()):
            bodies = self._program.functions.get(symbol)
            if not bodies or any(body.function.site not in copied for body in bodies):
                return "it is something else in another configuration"
        if where := self._other_definition(site.path, name, copied):
            return f"its definition at {where} is not known to be the same kind of wrapper"
        if len(copied) > 1:
            return ""
        (home,) = copied
        shared = {each.condition for each in tree.branches_at(site.path, site.offset)}
        for branch in tree.branches_at(home.path, home.offset):
            is_around = branch.path == site.path and branch.start <= site.offset < branch.end
            is_alike = branch.condition in shared and not branch.earlier
            otherwise = replace(branch, condition=b"1", earlier=(*branch.earlier, branch))
            is_sure = not branch.earlier and needs_one_of(
                otherwise, self._analysis.never_built.names
            )
            if not (is_around or is_alike or is_sure or tree.is_guard(branch)):
                return "only some configurations define it"
        return ""

    def _find_callees_at(self, name: str) -> dict[Site, set[Symbol]]:
        found = defaultdict(set)
        for symbol in (each for each in self._program.calls_to if each.name == name):
            for _, call in self._program.calls_to[symbol]:
                found[call.site].add(symbol)
        return found

    def _find_other_definition(self, caller: str, name: str, copied: frozenset[Site]) -> str:
        tree = self._tree
        for path, offset in self._analysis.mentions.find(name.encode(), form="definition"):
            text = tree[path]
            opener = text.token_at(offset + len(name))
            closer = text.closing(opener) if opener.text == b"(" else None
            if not closer or not _BEFORE_A_BODY.match(text.code, closer.end):
                continue
            head = text.code[_declaration_start(text, offset) : offset]
            is_seen = path in tree.included_by(caller) or caller in tree.included_by(path)
            is_dead = any(branch.dead for branch in tree.branches_at(path, offset))
            is_dead |= bool(self._analysis.never_built.around(path, offset))
            is_dead |= not is_seen and self._editing.excludes(path)
            is_meant = not is_dead and (is_seen or not re.search(rb"\bstatic\b", head))
            if is_meant and _RESULT_TYPE.fullmatch(head) and Site.at(path, offset) not in copied:
                return f"{path}:{text.position(offset)[0]}"
        return ""

    def edits(self, function: Function, twin: str, inside: Iterable[Edit]) -> list[Edit]:
        """Its definition after the original's, and a prototype after each of the original's."""
        text, name = self._tree[function.site.path], function.name.encode()
        at = function.site.offset
        renamed = Edit(text.path, at, at + len(name), twin.encode())
        edits = [_after(text, function.span, b"\n\n", [renamed, *inside])]
        for path in sorted(self._homes(function) & self._tree.texts.keys() - self._public):
            for at, span in _prototypes(self._tree[path], name):
                renamed = Edit(path, at, at + len(name), twin.encode())
                edits.append(_after(self._tree[path], span, b"\n", [renamed]))
        return edits

    def declaration(self, function: Function, caller: Function, twin: str) -> list[Edit] | None:
        """A twin stays out of the public headers, so a caller that has no other declares it."""
        tree, name, path = self._tree, function.name.encode(), caller.site.path
        seen = sorted(self._homes(function) & tree.included_by(path))
        public = [each for each in self._homes(function) if each in self._public]
        private = (each for each in seen if each not in public)
        if not public or any(any(_prototypes(tree[each], name)) for each in private):
            return []
        if function.site.path == path and function.site.offset < caller.site.offset:
            return []
        found = next(
            ((h, *each) for h in sorted(public) for each in _prototypes(tree[h], name)), None
        )
        is_c = not (
            caller.needs_cxx or any(u.language != "c" for u in self._analysis.units_seeing([path]))
        )
        if not found or not is_c or path in self._public:
            return None
        home, at, span = found
        copy = _after(tree[home], span, b"", [Edit(home, at, at + len(name), twin.encode())]).text
        text = tree[path]
        start = _declaration_start(text, caller.span[0])
        place = start if text.code[start : text.line_end(start)].strip() else text.line_end(start)
        line = b"\n\n" + copy if start else copy + b"\n\n"
        return [Edit(path, place if start else 0, place if start else 0, line, _REASON)]


def _shared(call: WrapperCall, name: str, problem: str) -> Diagnostic:
    message = f"`{name}` also allocates for other calls, and cannot be copied: {problem}"
    return Diagnostic("shared-wrapper", call.site, message)


def _after(text: SourceText, span: Span, gap: bytes, edits: Iterable[Edit]) -> Edit:
    """A copy of some text, with these edits, after it."""
    (position, end), parts = span, [gap]
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
        parts += [text.data[position : edit.start], edit.text]
        position = edit.end
    copy = b"".join([*parts, text.data[position:end]]).replace(b"\r\n", b"\n")
    place = end if text.code[end : text.line_end(end)].strip() else text.line_end(end)
    return Edit(text.path, place, place, copy, _REASON)


def _declaration_start(text: SourceText, offset: int) -> int:
    start = max(text.code.rfind(mark, 0, offset) for mark in (b";", b"{", b"}")) + 1
    return max([start, *(each.end for each in text.directives_in(0, offset)[-1:])])


def _prototypes(text: SourceText, name: bytes) -> Iterator[tuple[int, Span]]:
    for offset in text.occurrences(name):
        opener = text.token_at(offset + len(name))
        closer = text.closing(opener) if opener.text == b"(" else None
        rest = _REST_OF_A_PROTOTYPE.match(text.code, closer.end) if closer else None
        if rest and not text.directive_at(offset):
            head = text.code[_declaration_start(text, offset) : offset]
            if _RESULT_TYPE.fullmatch(head) and head.count(b"(") == head.count(b")"):
                yield offset, (offset - len(head.lstrip()), rest.end())
