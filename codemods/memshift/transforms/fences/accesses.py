"""What a function or a macro itself does with memory that other work-groups can see."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.outline import Routine, routine_of
from memshift.transforms.device.syntax import (
    LOCAL,
    base_name,
    call_around,
    declaration_of,
    expression_from,
    is_cast,
    is_written,
    opener_after,
    postfix_end,
    type_before,
    type_words,
)
from memshift.transforms.device.tokens import NOTHING, Token, texts
from memshift.transforms.fences.ptx import ASM, asm_opener
from memshift.transforms.fences.sites import Site, SiteFinder, is_ours
from memshift.transforms.fences.volatility import Volatility, subscripts, volatility_in

_MEMORY_INSTRUCTION = re.compile(rb"(?:\b|\\[nt])(?:(?:ld|st|atom|red)\.(?!shared)|global_|flat_)")
_ATOMIC_CALL = re.compile(
    rb"(?i).*atom.*|(?:thread)?(?:load|store)|exchange|fetch_\w+|compare_exchange\w*|test_and_set"
    rb"|wait|__(?:st|ld)\w\w|(?:\w*_)?(?:post|signal|notify|arrive|acquire|release|lock|unlock)(?:_\w*)?"
)
_HARMLESS = re.compile(
    rb"if|for|while|switch|return|sizeof|alignof|vec_step|decltype|typeof|\w+_cast|__attribute__"
    rb"|v(?:load|store)\w*|async_work_group\w+|wait_group_events|prefetch|to_(?:global|local|private)"
    rb"|_*(?:sincos|fract|frexp|modf|remquo|lgamma_r)\w*|printf|assert|mem(?:cpy|set)|__ldg"
    rb"|atomic_ref"
)
_FLOATING = re.compile(rb"(?:float|double|half)\d*")


@dataclass(frozen=True)
class Access:
    place: Token
    target: Token
    """False where the code that makes it cannot be seen."""
    reads: bool
    writes: bool
    atomic: Site | None = None
    is_floating: bool = False
    """Such volatile memory nearly always holds data rather than a flag."""

    @property
    def label(self) -> str:
        if self.atomic:
            return f"`{self.atomic.entry.name}`"
        return "a volatile access" if self.target else f"whatever `{self.place.label}` does"


class Accesses:
    def __init__(self, finder: SiteFinder) -> None:
        self.finder = finder
        self._volatility = cache(lambda piece: volatility_in(finder.corpus, piece))
        self.of = cache(self._of)
        self.seen_in = cache(self._seen_in)

    def _of(self, routine: Routine) -> list[Access]:
        known = {site.name for site in self.finder.in_routine(routine) if not site.ptx}
        names = (token for token in routine.body if token.is_name and token not in known)
        unseen = (Access(name, NOTHING, True, True) for name in names if self._is_unseen(name))
        return [] if is_ours(routine) else [*self.seen_in(routine), *unseen]

    def _seen_in(self, routine: Routine) -> list[Access]:
        """Its atomics and volatile accesses, in their order."""
        atomics = [site for site in self.finder.in_routine(routine) if site.is_atomic]
        found = [_of_atomic(site) for site in atomics if not site.on_local_memory]
        operands = {token for site in atomics for token in site.argument(0) if not site.atomic_type}
        volatility = self._volatility(routine.name.piece)
        for token in routine.body:
            if token.is_name and token not in operands:
                found += self._volatile(volatility, token)
        return sorted(found, key=lambda access: access.place.start)

    def _volatile(self, volatility: Volatility, token: Token) -> Iterator[Access]:
        if token.text in volatility.words:
            yield from _through_cast(token)
        elif (words := volatility.type_of(token)) and not type_before(token):
            start = _chain_start(token)
            if LOCAL.isdisjoint(type_words(start)) and not self._stays_volatile(volatility, token):
                depth = max(word.count(b"*") or word in volatility.aliases for word in words)
                is_used = _dereferences(start, token) >= depth and not opener_after(token)
                is_lent = start.previous.text == b"&" or self._is_bound(start, postfix_end(token))
                yield _access(token, words, escapes=not is_used or is_lent)

    def _is_bound(self, first: Token, last: Token) -> bool:
        """Whether a reference or a macro's parameter comes to stand for it."""
        first = first.previous if first.previous.text == b"*" else first
        if last.next.text not in (b")", b",", b";"):
            return False
        if first.previous.text == b"=":
            return first.previous.previous.previous.text in (b"&", b"&&")
        callee, index = call_around(first)
        is_whole = callee.is_name and first.previous.text in (b"(", b",")
        routines = self.finder.corpus.routines(callee.text, first.piece) if is_whole else []
        return any(
            each.is_macro or {b"&", b"&&"} & set(texts(next(iter(each.parameters[index:]), [])))
            for each in routines
        )

    def _stays_volatile(self, volatility: Volatility, name: Token) -> bool:
        """Whether it is only handed to a function, in which its uses show as volatile too."""
        callee, index = call_around(name)
        if name.previous.text not in (b"(", b",") or name.next.text not in (b")", b","):
            return False
        routines = self.finder.corpus.routines(callee.text, name.piece) if callee else []
        taken = (texts(next(iter(each.parameters[index:]), [])) for each in routines)
        return bool(routines) and all(volatility.words.intersection(words) for words in taken)

    def _is_unseen(self, name: Token) -> bool:
        """Whether it runs code that is not in sight, and that could touch a flag."""
        if name.text in ASM:
            return any(_MEMORY_INSTRUCTION.search(t.spelling) for t in asm_opener(name).inside())
        corpus, opener = self.finder.corpus, opener_after(name)
        is_statement = name.previous.text in (b";", b"{", b"}") and name.text.isupper()
        is_call = opener and name.previous.text not in ASM and not type_before(name)
        if not (is_call or (is_statement and name.next.text == b";")):
            return False
        routine = routine_of(name)
        if routine and name.text in routine.parameter_names:
            return bool(opener)
        if _HARMLESS.fullmatch(name.text) or corpus.routines(name.text, name.piece):
            return False
        prototypes = corpus.mentions(name.text, corpus.visible(name.piece))
        return bool(
            is_statement
            or _ATOMIC_CALL.fullmatch(name.text)
            or any(map(type_before, prototypes))
            or any(_is_pointer(corpus, argument) for argument in opener.items())
        )


def _of_atomic(site: Site) -> Access:
    before = site.first.previous
    is_dropped = before.text in (b";", b"{", b"}", b"else") or (
        before.text == b")" and not is_cast(before.partner)
    )
    reads = site.rule.kind != "store" and not is_dropped
    return Access(site.name, site.target or site.name, reads, site.rule.kind != "load", site)


def _through_cast(word: Token) -> Iterator[Access]:
    first = word
    while first.previous.is_name:
        first = first.previous
    is_indirect = word.parent.text == b"(" and word.parent.partner.previous.text in (b"*", b"&")
    if is_indirect or is_cast(word.parent):
        first, words = word.parent, set(texts(word.parent.inside()))
        operand = expression_from(word.parent.partner.next)
    elif first.previous.text == b"<" and (opener := opener_after(first.previous.previous)):
        first, operand = first.previous.previous, opener.inside()
        words = set(texts(first.through(opener)))
    else:
        return
    if LOCAL.isdisjoint(words):
        name, routine = base_name(operand) or word, routine_of(word)
        is_used = (
            b"&" in words
            or first.previous.text == b"*"
            or first.parent.partner.next.text in (b"[", b"->")
        )
        # A macro's expansion may be assigned to.
        yield _access(name, words, escapes=not is_used or bool(routine and routine.is_macro))


def _access(name: Token, words: set[bytes], escapes: bool) -> Access:
    """A pointer that escapes, as into an alias, may be read and written."""
    is_stored = postfix_end(name).next.text == b"=" and not escapes
    is_floating = any(map(_FLOATING.fullmatch, words))
    return Access(name, name, not is_stored, escapes or is_written(name), None, is_floating)


def _chain_start(name: Token) -> Token:
    """`slots` for `ready` in `slots[i].ready`."""
    while name.previous.text in (b".", b"->"):
        name = name.previous.previous
        while name.text == b"]" and name.partner:
            name = name.partner.previous
    return name


def _dereferences(first: Token, name: Token) -> int:
    return (first.previous.text == b"*") + (name.next.text == b"->") + subscripts(name)


def _is_pointer(corpus: Corpus, argument: list[Token]) -> bool:
    name = base_name(argument)
    if not name or argument[0].text == b"&":
        return bool(name)
    if (member := postfix_end(name)) is not name and member.is_name and argument[0].text != b"*":
        mentions = corpus.mentions(member.text, corpus.visible(name.piece))
        return any(b"*" in texts(type_before(each)) and not routine_of(each) for each in mentions)
    is_array = declaration_of(name).next.text == b"["
    is_whole = argument[0].text != b"*" and postfix_end(name) is name
    return is_whole and (is_array or b"*" in type_words(name)) and not LOCAL & type_words(name)
