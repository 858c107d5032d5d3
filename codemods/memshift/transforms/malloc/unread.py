"""Code that no parse explained, such as a grammar, judged by its tokens alone."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache, cached_property

from memshift.core.model import Finding
from memshift.core.sites import Site
from memshift.csource.branches import Branch
from memshift.csource.text import SourceText, Token, words_of
from memshift.flow.analysis import Analysis
from memshift.flow.coverage.gathering import Unread
from memshift.flow.coverage.needs import Need
from memshift.ir.declarations import Symbol
from memshift.ir.ops import Local
from memshift.ir.types import Pointer, Type, element_of, target_of
from memshift.project.unreadable_mentions import unreadable_calls
from memshift.transforms.diagnostics import Diagnostic
from memshift.transforms.malloc.blockers import Blocker
from memshift.transforms.malloc.editing import Editing
from memshift.transforms.malloc.garbled import Held, garbled_mentions, unlinked_callees
from memshift.transforms.malloc.meanings import FAMILY, RELEASES
from memshift.transforms.malloc.parameters import passed_on
from memshift.transforms.malloc.spellings import Spellings
from memshift.transforms.malloc.token_flow import Passed, Stored, TokenFlow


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
        self.never_built: dict[Branch, int] = defaultdict(int)
        """The branches that would block these blocks, if they were built."""
        self.blocks = 0
        self._apart = cache(self._made_apart_from)
        for unread in analysis.unread(needs):
            text, blocks = self._tree[unread.path], needs[unread.need] & ~self._apart(unread.path)
            token = text.token_at(unread.offset)
            if _is_settled(unread) or _is_harmless(text, token):
                continue
            self.blocks |= blocks
            if not unread.dead:
                self.places[Site.at(text.path, token.start)] |= blocks
            if unread.need.form == "definition":
                ends = self._flow.of_parameters(text, token)
            else:
                word = unread.need.word
                ends = self._flow.of_mention(text, token, word, word in self._arrays)
            self._block(ends, blocks, unread.never_built)
        for text, token, blocks in garbled_mentions(analysis):
            is_array, blocks = token.text in self._arrays, blocks & ~self._apart(text.path)
            self._block(self._flow.of_mention(text, token, token.text, is_array), blocks)
        self._follow_results()

    def _made_apart_from(self, path: str) -> int:
        """The blocks of other programs than a file's."""
        programs, graph = self._analysis.programs, self._analysis.graph
        made = graph.allocations.values() if programs.are_several else ()
        return sum(each.start for each in made if programs.are_apart(each.call.site.path, path))

    def _block(
        self, ends: list[Passed | Stored], blocks: int, never_built: tuple[Branch, ...] = ()
    ) -> None:
        for hazard in filter(None, map(self._hazard, ends)):
            site = hazard.site
            if branches := never_built or self._analysis.never_built.around(site.path, site.offset):
                for branch in branches:
                    self.never_built[branch] |= blocks
            elif not self._editing.excludes(site.path):
                self.blockers.append(Blocker(hazard, blocks))

    def _follow_results(self) -> None:
        unseen_results = cache(Held(self._analysis.graph).unseen_results)
        for symbol, call in self._calls:
            if blocks := unseen_results(symbol) & ~self._apart(call.path):
                text = self._tree[call.path]
                self.blocks |= blocks
                token = text.token_at(call.offset)
                ends = self._flow.of_mention(text, token, call.need.word, False)
                self._block(ends, blocks, call.never_built)

    @cached_property
    def _calls(self) -> list[tuple[Symbol, Unread]]:
        """Where it names one of the project's functions."""
        functions = self._analysis.program.functions
        symbols = {Need(_word(s.name), "maybe-object", s.path): s for s in functions}
        named = (each for each in self._analysis.unread(symbols) if not _is_settled(each))
        return [(symbols[each.need], each) for each in named]

    def called_functions(self) -> set[Symbol]:
        """Those that it names, and those whose calls are broken."""
        named = {symbol for symbol, call in self._calls if not call.dead}
        return named | unlinked_callees(self._analysis)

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

    @cached_property
    def _flow(self) -> TokenFlow:
        program = self._analysis.program
        records = (each for variants in program.records.values() for each in variants)
        own = (record for record in records if record.type.path in self._tree)
        fields = {_word(field.name) for record in own for field in record.fields}
        whole = (body.function for body in program.bodies if not body.function.problem)
        read = {(function.site.path, function.site.offset) for function in whole}
        return TokenFlow(self._tree, self._functions, read, fields)

    @cached_property
    def _functions(self) -> set[bytes]:
        """The project's that have been read."""
        return {_word(symbol.name) for symbol in self._analysis.program.functions}

    @cached_property
    def _arrays(self) -> set[bytes]:
        """The names that something with pointers for elements goes by."""
        program = self._analysis.program
        typed: list[tuple[str, Type]] = [(each.word, each.type) for each in program.names]
        for record in (each for variants in program.records.values() for each in variants):
            typed += [(field.name, field.type) for field in record.fields]
        for body in program.bodies:
            function = body.function
            typed += [(name, body.types[value]) for name, value, _ in function.variables]
            typed += [(op.name, op.type) for op in function.ops if isinstance(op, Local)]
            names = zip(function.parameter_names, function.parameters, strict=False)
            typed += [(name, body.types[value]) for name, value in names]
        return {_word(name) for name, type_ in typed if _has_pointers(type_)}

    def _hazard(self, end: Passed | Stored) -> Diagnostic | None:
        text, token = end
        if isinstance(end, Stored):
            what = f"leaves it in `{token.text.decode(errors='replace')}`, where others may find it"
        elif problem := self._problem(text, token):
            what = f"may pass it to {problem}"
        else:
            return None
        site = Site.at(text.path, token.start)
        return Diagnostic("unread-code", site, f"code that was not read {what}")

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
        if callee.text not in self._functions and (rule := program.rules.get(name)):
            frees = rule.frees or rule.frees_through or rule.frees_members
            return f"`{name}`, which may free or resize it" if frees else ""
        if name in FAMILY or name.startswith("memshift_"):
            return ""
        if name in self._passing_on:
            return f"`{name}`, which passes it on to code that may free it"
        return "" if callee.text in self._functions else f"`{name}`, which is not known"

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


def _is_settled(unread: Unread) -> bool:
    """What is never built is still followed, to see whether it would be wrong."""
    return unread.dead and not unread.never_built


def _word(name: str) -> bytes:
    return name.encode(errors="surrogateescape")


def _has_pointers(type_: Type) -> bool:
    inner = target_of(type_) if isinstance(type_, Pointer) else None
    return isinstance(element_of(inner or type_), Pointer)


def _is_harmless(text: SourceText, token: Token) -> bool:
    after = text.token_at(token.end).text
    return after in (b"=", b"==", b"!=", b"&&", b"||", b"?", b"->", b".") or (
        text.token_before(token.start).text == b"!"
    )
