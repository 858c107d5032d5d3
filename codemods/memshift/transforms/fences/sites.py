"""Each place that names a fence, a barrier or an atomic."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

from memshift.project.fence_rules import CallRule, Dialect, Scope, shipped_fence_rules
from memshift.transforms.device.builds.definitions import given_by_option
from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.outline import Routine, outline_of, routine_of
from memshift.transforms.device.piece import Piece
from memshift.transforms.device.syntax import (
    LOCAL,
    base_name,
    declaration_of,
    opener_after,
    type_before,
    type_words,
)
from memshift.transforms.device.tokens import NOTHING, Token, texts, written
from memshift.transforms.fences.guards import guarded_scope, is_version_guard
from memshift.transforms.fences.ptx import Instruction, asm_opener, ptx_fences

OWN_PREFIX = "memshift_atomic_"
"""Of the helpers that a merge writes."""
_ORDER = re.compile(rb"(?i)relaxed|consume|acq_rel|ac?quire|release|seq_cst")
_ATOMIC_TYPES = (b"atomic", b"atomic_ref")


class Entry(NamedTuple):
    name: str
    stem: str
    scope: Scope | None
    rule: CallRule
    dialect: Dialect


@dataclass(frozen=True, eq=False)
class Site:
    first: Token
    """Where the qualified name starts."""
    name: Token
    entry: Entry
    atomic_type: Sequence[Token] = ()
    """Of the object, for a member function."""
    ptx: Sequence[Instruction] = ()
    """The fences in an `asm`."""

    @property
    def rule(self) -> CallRule:
        return self.entry.rule

    @property
    def piece(self) -> Piece:
        return self.name.piece

    @property
    def is_atomic(self) -> bool:
        return self.rule.kind not in ("fence", "barrier")

    @property
    def is_legacy(self) -> bool:
        """Drivers have given it a wider scope than the specification does."""
        successor = self.rule.successor
        return self.rule.kind != "barrier" and bool(successor and successor.gated)

    @cached_property
    def opener(self) -> Token:
        """False where the name is not called."""
        if self.ptx:
            return asm_opener(self.name)
        return NOTHING if self.name.previous.text == b"##" else opener_after(self.name)

    @property
    def last(self) -> Token:
        return self.opener.partner or self.name

    @cached_property
    def routine(self) -> Routine | None:
        return routine_of(self.name)

    @cached_property
    def arguments(self) -> list[list[Token]]:
        return self.opener.items() if self.opener else []

    def argument(self, index: int | None) -> list[Token]:
        return self.arguments[index] if index is not None and index < len(self.arguments) else []

    @property
    def spelling(self) -> str:
        return written(list(self.first.through(self.last))).decode(errors="surrogateescape")

    @cached_property
    def order(self) -> str | None:
        """None if a variable or a macro hides it."""
        if self.ptx:
            return _agreed({instruction.order for instruction in self.ptx})
        given = self.argument(self.rule.order_argument)
        if not given:
            return self.rule.order
        found = _ORDER.search(given[-1].text) if _is_one_name(given) else None
        return found[0].decode().lower().replace("aquire", "acquire") if found else None

    @cached_property
    def scope_tokens(self) -> list[Token]:
        if self.atomic_type:
            commas = [token for token in self.atomic_type if token.text == b","]
            return list(commas[-1].next.through(self.atomic_type[-1].previous)) if commas else []
        return self.argument(self.rule.scope_argument)

    @cached_property
    def scope(self) -> str | None:
        """A `Scope`, or `narrower`. None if it is hidden, or the call has none."""
        if self.ptx:
            return _agreed({instruction.scope for instruction in self.ptx})
        if not self.scope_tokens:
            return self.entry.scope or self.rule.scope
        if not _is_one_name(self.scope_tokens):
            return None
        return scope_named(self.entry.dialect, self.scope_tokens[-1])

    @cached_property
    def target(self) -> Token:
        """The variable that an atomic works on."""
        if not self.atomic_type:
            return base_name(self.argument(0))
        receiver = self.name.previous.previous
        if receiver.text in (b")", b"}"):
            return base_name(receiver.partner.inside())
        declaration = declaration_of(receiver)
        refers = b"atomic_ref" in texts(self.atomic_type) and declaration.next.partner
        return base_name(declaration.next.inside()) if refers else receiver

    @property
    def on_local_memory(self) -> bool:
        return not LOCAL.isdisjoint({*type_words(self.target), *texts(self.argument(0))})


def _agreed(values: set[str | None]) -> str | None:
    return values.pop() if len(values) == 1 else None


def is_ours(routine: Routine | None) -> bool:
    """Whether an earlier run wrote it."""
    return bool(
        routine and (is_version_guard(routine) or routine.name.label.startswith(OWN_PREFIX))
    )


def scope_named(dialect: Dialect, token: Token) -> str | None:
    if guarded := guarded_scope(token):
        return guarded[0]
    word = token.spelling.decode(errors="replace")
    for row in dialect.scopes:
        for scope, spelling in row.items():
            if spelling == word:
                return scope
    return "narrower" if word in dialect.narrower else None


def _is_one_name(tokens: Sequence[Token]) -> bool:
    return all(token.next.text == b"::" or token.text == b"::" for token in tokens[:-1])


class SiteFinder:
    def __init__(self, corpus: Corpus, extra: Sequence[CallRule] = ()) -> None:
        self.corpus = corpus
        self.dialects = shipped_fence_rules().dialects
        self._entries: dict[bytes, list[Entry]] = defaultdict(list)
        for rule in (*extra, *shipped_fence_rules().calls):
            endings: list[tuple[Scope | None, str]] = [*rule.suffixes.items()] or [(None, "")]
            for stem in rule.stems():
                for scope, suffix in endings:
                    entry = Entry(stem + suffix, stem, scope, rule, self.dialects[rule.dialect])
                    self._entries[re.split(r"::|\.", entry.name)[-1].encode()].append(entry)
        self._ptx = Entry(
            "inline PTX", "", None, CallRule("ptx", (), "fence"), self.dialects["ptx"]
        )
        self._own_names = {stem for rule in extra for stem in rule.stems()}
        self.in_piece = cache(self._in_piece)

    def pieces(self) -> Iterator[Piece]:
        """Those that may hold a fence or a barrier."""
        entries = (entry for entries in self._entries.values() for entry in entries)
        stems = {entry.stem for entry in entries if entry.rule.kind in ("fence", "barrier")}
        words = {re.escape(stem.rstrip(":").rpartition("::")[2]).encode() for stem in stems}
        shortest = (w for w in words if not any(other in w for other in words - {w}))
        return self.corpus.matching(re.compile(b"|".join([*sorted(shortest), b"membar"])))

    def in_routine(self, routine: Routine) -> list[Site]:
        return [site for site in self.in_piece(routine.name.piece) if site.routine is routine]

    def _in_piece(self, piece: Piece) -> list[Site]:
        words = piece.text.words & self._entries.keys()
        words = {w for w in words if any(_applies(entry, piece) for entry in self._entries[w])}
        sites = (
            self._site(token) for word in words for token in outline_of(piece).named.get(word, ())
        )
        inline = (Site(token, token, self._ptx, ptx=fences) for token, fences in ptx_fences(piece))
        found = (site for site in (*sites, *inline) if site and not is_ours(site.routine))
        return sorted(found, key=lambda site: site.name.start)

    def _site(self, name: Token) -> Site | None:
        first = name
        while first.previous.text == b"::":
            first = first.previous.previous if first.previous.previous.is_name else first.previous
            if first.text in (b"::", b"return", b"else"):
                first = first if first.text == b"::" else first.next
                break
        is_member = first.previous.text in (b".", b"->")
        spelt = "." * is_member + "".join(token.label for token in first.through(name))
        for entry in self._entries[name.text]:
            within = "::" in entry.name and spelt.endswith("::" + entry.name)
            if _applies(entry, name.piece) and (spelt.removeprefix("::") == entry.name or within):
                site = Site(first, name, entry, _atomic_type(name) if is_member else ())
                return site if _is_use(site) and is_member == bool(site.atomic_type) else None
        return None

    def own_definition(self, name: str, seen_from: Piece) -> Token:
        """Where the project itself gives the name a meaning."""
        if name in self._own_names or not name.isidentifier():
            return NOTHING
        word = name.encode()
        if routines := [
            each for each in self.corpus.routines(word, seen_from) if not is_ours(each)
        ]:
            return routines[0].name
        if given_by_option(self.corpus, word):
            return next(iter(self.corpus.mentions(word, [seen_from])), NOTHING)
        if name.startswith(("__", OWN_PREFIX)):  # a builtin's prototype stands in for the SDK's
            return NOTHING
        mentions = self.corpus.mentions(word, self.corpus.visible(seen_from))
        declared = (t for t in mentions if t.next.text == b"(" and not routine_of(t))
        return next(filter(type_before, declared), NOTHING)


def _applies(entry: Entry, piece: Piece) -> bool:
    return not entry.dialect.languages or piece.language in entry.dialect.languages


def _is_use(site: Site) -> bool:
    """Rather than a declaration, or a variable that happens to have the name."""
    routine = site.routine
    if routine and routine.is_macro and site.name.text in routine.parameter_names:
        return False
    if site.opener:
        # In a body, a word before the call is a macro that has its own semicolon.
        declares = site.first.previous.text == b"void" or site.opener.partner.next.text == b"{"
        return not declares and (bool(routine) or not type_before(site.name))
    if site.is_atomic or declaration_of(site.name):
        return False
    passed = site.first.previous.text in (b"(", b",", b"&", b"=", b"##")
    return passed or bool(routine and routine.is_macro)


def _atomic_type(member: Token) -> list[Token]:
    receiver = member.previous.previous
    if receiver.text in (b")", b"}"):
        found, token = [], receiver.partner.previous
        while token.text not in (b"", b";", b"{", b"}", b"=", b"("):
            found.append(token)
            token = token.previous
        found.reverse()
    else:
        found = type_before(declaration_of(receiver))
    while found and found[-1].text in (b"*", b"&"):
        found.pop()
    for index, token in enumerate(found):
        if token.text in _ATOMIC_TYPES and token.previous.previous.text == b"cuda":
            return found[index:] if found[-1].text == b">" else []
    return []
