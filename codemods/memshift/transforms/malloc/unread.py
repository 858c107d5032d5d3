"""Code that no parse explained, such as CUDA or a grammar, judged by its tokens alone."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property

from memshift.core.model import Finding
from memshift.core.sites import Site
from memshift.csource.text import SourceText, Token, words_of
from memshift.flow.analysis import Analysis
from memshift.flow.coverage.needs import Need
from memshift.ir.declarations import Symbol
from memshift.ir.types import Pointer
from memshift.project.unreadable_mentions import unreadable_calls
from memshift.transforms.diagnostics import Diagnostic
from memshift.transforms.malloc.blockers import Blocker
from memshift.transforms.malloc.editing import Editing
from memshift.transforms.malloc.family import FAMILY, RELEASES
from memshift.transforms.malloc.parameters import passed_on
from memshift.transforms.malloc.spellings import STILL_THE_POINTER, Spellings

_NOT_CALLS = (b"if", b"while", b"for", b"switch", b"sizeof", b"return", b"assert", b"defined")
_ASSIGNED = re.compile(
    rb"(\w+)\s*=\s*(?:\([^()]*\)\s*|\w+_cast\s*<[^>]*>\s*\(\s*)?(?:\w+\s*(?:->|\.)\s*)*$"
)
_DEFINITION = re.compile(
    rb"\b(\w+)\s*\((?:[^(){};]|\([^(){};]*\))*\)\s*(?:const\s*)?\{|define\s+(\w+)"
)


class UnreadCode:
    def __init__(
        self, analysis: Analysis, spellings: Spellings, editing: Editing, needs: Mapping[Need, int]
    ) -> None:
        """`needs` are the names that lead to blocks, each with those blocks."""
        self._analysis, self._tree, self._needs = analysis, analysis.tree, needs
        self._spellings, self._editing = spellings, editing
        self.places: dict[Site, int] = defaultdict(int)
        """Where it could get at some blocks."""
        self.blockers: list[Blocker] = []
        self.blocks = 0
        for unread in analysis.unread(needs):
            text, blocks = self._tree[unread.path], needs[unread.need]
            token = text.token_at(unread.offset)
            if unread.dead or _is_harmless(text, token):
                continue
            self.blocks |= blocks
            self.places[Site.at(text.path, token.start)] |= blocks
            hazards = self._hazards(text, token, set())
            if unread.need.form == "definition":
                hazards = self._hazards_of_parameters(text, token)
            self.blockers += (Blocker(each, blocks) for each in hazards)

    def called_functions(self) -> set[Symbol]:
        """Those of the project's that it names, in files that no parse has entered."""
        functions, program = self._analysis.program.functions, self._analysis.program
        symbols = {
            Need(s.name.encode(errors="surrogateescape"), "maybe-object", s.path): s
            for s in functions
        }
        named = (each for each in self._analysis.unread(symbols) if not each.dead)
        return {symbols[each.need] for each in named if each.path not in program.paths}

    def in_unreadable_files(self) -> Iterator[tuple[Finding, int]]:
        """A free there cannot be rewritten, so whatever the file can name has to stay."""
        project = self._analysis.project
        texts = {file.path: file.text for file in project.unreadable}
        for finding in unreadable_calls(project, RELEASES):
            words, blocks = words_of(texts[finding.path]), 0
            for need, held in self._needs.items():
                if need.span is None and need.word in words and self._is_named_there(need):
                    blocks |= held
            yield finding, blocks

    def _is_named_there(self, need: Need) -> bool:
        """A library's function, such as `strlen`, leads nowhere."""
        name = need.word.decode(errors="replace")
        return need.form == "any" or not (name in FAMILY or name in self._analysis.program.rules)

    def _hazards_of_parameters(self, text: SourceText, name: Token) -> Iterator[Diagnostic]:
        opener = text.token_at(name.end)
        closer = text.closing(opener) if opener.text == b"(" else None
        brace = text.token_at(closer.end) if closer else opener
        end = text.closing(brace) if brace.text == b"{" else None
        for _, last in text.arguments(opener) if end else ():
            word = text.token_before(last)
            for offset in (
                text.occurrences(word.text, brace.end, end.start) if end and word.is_word else ()
            ):
                yield from self._hazards(text, text.token_at(offset), set())

    def _hazards(self, text: SourceText, token: Token, seen: set[bytes]) -> Iterator[Diagnostic]:
        end = token
        if (opener := text.token_at(token.end)).text == b"(":
            end = text.closing(opener) or token
        if text.token_at(end.end).text not in STILL_THE_POINTER:
            return
        assigned = _ASSIGNED.search(text.code[max(0, token.start - 200) : token.start])
        if assigned and assigned[1] not in seen:
            seen.add(assigned[1])
            limit = text.code.find(b"\n}", end.end)
            for offset in text.occurrences(assigned[1], end.end, limit if limit > 0 else None):
                yield from self._hazards(text, text.token_at(offset), seen)
        callee = None if assigned else next(text.enclosing_calls(token.start), None)
        if callee and (problem := self._problem(text, callee)):
            site = Site.at(text.path, callee.start)
            yield Diagnostic(
                "unread-code", site, f"code that was not read may pass it to {problem}"
            )

    def _problem(self, text: SourceText, callee: Token) -> str:
        program, name = self._analysis.program, callee.text.decode(errors="replace")
        if name in RELEASES:
            is_member = text.token_before(callee.start).text in (b".", b"->")
            known = (text.path, callee) in self._known
            if self._editing.is_kept(text.path, callee.start):
                return f"a `{name}` that is marked to be left alone"
            if known or is_member or not self._spellings.is_unread(text.path, callee.start):
                return ""
            return f"a `{name}` that may or may not be libc's"
        if rule := program.rules.get(name):
            frees = rule.frees or rule.frees_through or rule.frees_members
            return f"`{name}`, which may free or resize it" if frees else ""
        if callee.text in _NOT_CALLS or name in FAMILY or name.startswith("memshift_"):
            return ""
        if name in self._passing_on:
            return f"`{name}`, which passes it on to code that may free it"
        return "" if callee.text in self._defined_names else f"`{name}`, which is not known"

    @cached_property
    def _passing_on(self) -> set[str]:
        """The project's functions that give a parameter to outside code."""
        graph = self._analysis.graph
        given = (
            (exit_.frame.body, value)
            for exit_ in graph.exits
            if exit_.frame and exit_.call and exit_.way in ("argument", "freed")
            for index, value in enumerate(exit_.call.arguments)
            if exit_.frame.base + value == exit_.value.node and index not in exit_.call.read_only
            if isinstance(exit_.value.type, Pointer) and exit_.name not in FAMILY
        )
        return {body.function.name for body, _ in passed_on(graph.program, given)}

    @cached_property
    def _known(self) -> set[tuple[str, Token]]:
        return {(spelling.path, spelling.token) for spelling in self._spellings.all}

    @cached_property
    def _defined_names(self) -> set[bytes]:
        """The project's functions and macros, read or not."""
        program, tree = self._analysis.program, self._tree
        read = {symbol.name.encode(errors="surrogateescape") for symbol in program.functions}
        matches = (m for text in tree.texts.values() for m in _DEFINITION.finditer(text.code))
        return read | {match[1] or match[2] for match in matches}


def _is_harmless(text: SourceText, token: Token) -> bool:
    after = text.token_at(token.end).text
    return after in (b"=", b"==", b"!=", b"&&", b"||", b"?", b"->", b".") or (
        text.token_before(token.start).text == b"!"
    )
