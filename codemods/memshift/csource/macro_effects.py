"""Follows a pointer through the text of macros, to find the definitions that could act on it.

Most definitions near a pointer only test it or look through it, and need not be parsed.
"""

from collections.abc import Container, Iterable, Set
from functools import cache
from typing import Literal, NamedTuple

from memshift.core.sites import Span
from memshift.csource.macros import Macro
from memshift.csource.members import Members
from memshift.csource.tree import SourceTree
from memshift.csource.varying_macros import VaryingMacros

Concern = Literal["named", "converted", "passed"]
"""What counts as acting: any mention; a cast, arithmetic or more; or only a store or a call."""
Definitions = frozenset[Macro | None]
"""None stands for libc's `assert`, with `NDEBUG` undefined."""

_NONE: Definitions = frozenset()
_TESTS = (b"==", b"!=", b"&&", b"||", b"?")
_MOVES = frozenset(b"+ - ++ -- += -= < > <= >= & | ^ % * [".split())
_ORDERINGS = frozenset(b"< > <= >=".split())
_CHOICES = frozenset(b"? = {".split())
_STORES = frozenset(b"= return { asm __asm__".split())
_SEPARATORS = (b",", b";")
_KEYWORDS = frozenset(b"if while for switch assert sizeof __builtin_expect".split())
_TYPE_WORDS = frozenset(
    b"void char short int long float double signed unsigned const struct union enum size_t "
    b"uintptr_t intptr_t ptrdiff_t".split()
)
_GROUPING = frozenset(b"return else do typeof __typeof__".split())


class _Effect(NamedTuple):
    acts: bool = False
    """In some configuration."""
    yields: bool = False
    """The pointer may be the value of the whole."""
    definitions: Definitions = _NONE
    """Those on which it depends how it is acted on."""
    carriers: Definitions = _NONE
    """Those that yield it where others do not, which matters if it is then acted on."""


class _Subject(NamedTuple):
    word: bytes
    is_member: bool


def _joined(effects: Iterable[_Effect]) -> _Effect:
    acts, yields, definitions, carriers = zip(_Effect(), *effects, strict=True)
    return _Effect(any(acts), any(yields), _NONE.union(*definitions), _NONE.union(*carriers))


class _Tokens:
    """A macro's body or use, with its parentheses paired."""

    def __init__(self, tree: SourceTree, path: str, span: Span) -> None:
        found = list(tree[path].tokens(*span))
        self.macro = tree.macros.containing(path, span[0])
        self.texts = [*(token.text for token in found), b"", b""]
        self.starts = [token.start for token in found]
        self.index = {token.start: index for index, token in enumerate(found)}
        self.is_word = [*(token.is_word for token in found), False, False]
        self.partner: dict[int, int] = {}
        self.slots: list[tuple[int, int]] = []
        """For each token, the parenthesis that is open there or -1, and which argument it is in."""
        self.beside: list[set[bytes]] = []
        """For each token, those of the same argument or statement that no parentheses hold."""
        stack: list[tuple[tuple[int, int], set[bytes]]] = [((-1, 0), set())]
        for index, text in enumerate(self.texts):
            if text == b")" and len(stack) > 1:
                opener = stack.pop()[0][0]
                self.partner |= {opener: index, index: opener}
            elif text in _SEPARATORS:
                (opener, position), beside = stack[-1]
                stack[-1] = ((opener, position + (text == b",")), beside & {b"{"})
            self.slots.append(stack[-1][0])
            self.beside.append(stack[-1][1])
            stack[-1][1].add(text)
            if text == b"(":
                stack.append(((index, 0), set()))

    def call_end(self, name: int) -> int:
        return self.partner.get(name + 1, name) if self.texts[name + 1] == b"(" else name


class MacroEffects:
    def __init__(
        self,
        tree: SourceTree,
        varying: VaryingMacros,
        members: Members,
        inline_fields: Container[bytes],
        borrowers: Container[bytes],
        typedefs: Set[bytes],
    ) -> None:
        """An inline field is an array, whose name alone gives a pointer into its object."""
        self._tree, self._macros, self._varying, self._members = tree, tree.macros, varying, members
        self._inline_fields, self._borrowers = inline_fields, borrowers
        self._tokens = cache(lambda path, span: _Tokens(tree, path, span))
        self._type_names = _TYPE_WORDS | typedefs
        self._takes_type = cache(self._is_given_type)
        self._leading = cache(lambda word: tree.macros.leading_to([word]))
        self._effects: dict[tuple[bytes, _Subject | int, Concern], _Effect] = {}
        self._evaluators: dict[tuple[bytes, int], Definitions] = {}

    def bearing_on(
        self, path: str, offset: int, word: bytes, is_member: bool, concern: Concern
    ) -> Definitions:
        """The definitions that decide what is done with a word, which is mentioned at an offset."""
        use = self._varying.use_at(path, offset)
        if use is None or offset not in (tokens := self._tokens(path, use)).index:
            return _NONE
        index = tokens.index[offset]
        if tokens.texts[index] not in self._leading(word):  # it is pasted together
            return self._varying.definitions(tokens.texts[index]) | self._deciding(tokens, index)
        effect = self._of_mention(tokens, index, _Subject(word, is_member), concern)
        text = self._tree[path]
        is_condition = text.token_before(text.token_before(use[0]).start).text in _KEYWORDS
        return effect.definitions if is_condition else effect.definitions | effect.carriers

    def _of_mention(
        self, tokens: _Tokens, index: int, subject: _Subject, concern: Concern
    ) -> _Effect:
        name, last, following = tokens.texts[index], tokens.call_end(index), tokens.texts[index + 1]
        if name != subject.word:
            own = self._of_macro(name, subject, concern)
        elif self._macros.named(name) and not subject.is_member:
            own = _Effect(True, True, self._varying.definitions(name))
        elif concern == "named":
            own = _Effect(following != b"*", True)
        else:
            is_lent = concern == "passed" and name in self._borrowers
            own = _Effect((following == b"(" and not is_lent) or name == b"return", True)
        return self._follow(tokens, index, last, own, concern)

    def _follow(
        self, tokens: _Tokens, first: int, last: int, effect: _Effect, concern: Concern
    ) -> _Effect:
        """Outwards from the tokens that give the pointer, for as long as it is handed on."""
        texts, (acts, yields, definitions, carriers) = tokens.texts, effect
        if acts:
            definitions |= self._deciding(tokens, first)
        while yields:
            beside, (opener, position) = tokens.beside[first], tokens.slots[first]
            moves = not _MOVES.isdisjoint(beside) or texts[first - 1] == b")"
            is_through = texts[last + 1] in (b"->", b".") and b"&" not in beside
            if is_through and not self._ends_inline(texts, last):
                yields = False
                break
            is_tested = texts[last + 1] in _TESTS or texts[first - 1] in (b"!", b"==", b"!=")
            is_tested |= not _ORDERINGS.isdisjoint(beside) and _CHOICES.isdisjoint(beside)
            step = _Effect(yields=not is_tested)
            if not is_tested and opener >= 0:
                step = self._of_parentheses(tokens, opener, position, concern)
            is_stored = not (is_tested or _STORES.isdisjoint(beside))
            if step.acts or is_stored or (moves and concern != "passed"):
                acts, definitions = True, definitions | self._deciding(tokens, first)
            if step.acts or is_stored:
                definitions |= carriers
            yields, definitions = step.yields, definitions | step.definitions
            carriers |= step.carriers
            if opener not in tokens.partner:
                break
            is_call = tokens.is_word[opener - 1] and texts[opener - 1] not in _GROUPING
            first, last = opener - is_call, tokens.partner[opener]
        return _Effect(acts, yields, definitions, carriers if yields else _NONE)

    def _ends_inline(self, texts: list[bytes], last: int) -> bool:
        while texts[last + 1] in (b"->", b"."):
            last += 2
        return texts[last] in self._inline_fields and texts[last + 1] != b"["

    def _of_parentheses(
        self, tokens: _Tokens, opener: int, position: int, concern: Concern
    ) -> _Effect:
        before = tokens.texts[opener - 1]
        if before == b")" and opener - 1 in tokens.partner:  # a cast, or a computed callee
            start = tokens.partner[opener - 1]
            maker = tokens.texts[start - 1]
            maker = maker if tokens.is_word[start - 1] and maker not in _GROUPING else b""
            is_cast = not maker and self._is_type(
                tokens.texts[start + 1 : opener - 1], tokens.macro
            )
            return _Effect(not is_cast, True, self._varying.definitions(maker))
        if not tokens.is_word[opener - 1] or before in _GROUPING:
            return _Effect(yields=True)
        if before in _KEYWORDS:
            return _Effect(acts=before == b"sizeof" and concern != "passed")
        if not self._macros.named(before):
            is_lent = concern == "passed" and before in self._borrowers
            return _Effect(acts=not is_lent, yields=is_lent)
        effect = self._of_macro(before, position, concern)
        inside = range(opener, tokens.partner.get(opener, opener)) if effect.acts else ()
        # A macro that is given by name may be what is called.
        given = (tokens.texts[at] for at in inside if tokens.texts[at + 1] in (b",", b")"))
        callable_ = (self._varying.definitions(name) for name in given if self._is_callable(name))
        return effect._replace(definitions=effect.definitions.union(*callable_))

    def _is_type(self, words: list[bytes], macro: Macro | None) -> bool:
        """`(T)(x)` could as well be a call."""
        if not words or words[-1] == b"*" or words[0] in self._type_names:
            return True
        if macro is None or len(words) > 1 or words[0] not in (macro.parameters or ()):
            return False
        return self._takes_type(macro.name, (macro.parameters or ()).index(words[0]))

    def _is_given_type(self, name: bytes, position: int) -> bool:
        for text in self._tree.texts.values():
            for offset in text.occurrences(name) if name in text.words else ():
                opener = text.token_at(offset + len(name))
                arguments = text.arguments(opener) if opener.text == b"(" else []
                for span in arguments[position : position + 1]:
                    if self._is_type([token.text for token in text.tokens(*span)] or [b""], None):
                        return True
        return False

    def _is_callable(self, name: bytes) -> bool:
        return any(m.parameters is not None or len(m.words) == 1 for m in self._macros.named(name))

    def _of_macro(self, name: bytes, subject: _Subject | int, concern: Concern) -> _Effect:
        """On a word in its expansion, or on the argument at a position."""
        key = (name, subject, concern)
        if key not in self._effects:
            self._effects[key] = _Effect(True, True)  # in its own body, a name is no macro
            macros = self._macros.named(name)
            effects = [self._of_definition(macro, subject, concern) for macro in macros]
            if name in self._varying.conditional:
                differ = len({each.yields for each in effects}) > 1
                effects = [
                    each._replace(
                        definitions=each.definitions | {macro} if each.acts else each.definitions,
                        carriers=each.carriers | {macro}
                        if differ and each.yields
                        else each.carriers,
                    )
                    for macro, each in zip(macros, effects, strict=True)
                ]
            self._effects[key] = _joined(effects)
        return self._effects[key]

    def _of_definition(self, macro: Macro, subject: _Subject | int, concern: Concern) -> _Effect:
        tokens = self._tokens(macro.path, (macro.body, macro.end))
        if isinstance(subject, _Subject):
            leading = self._leading(subject.word) & macro.words
            found = [
                at
                for at, text in enumerate(tokens.texts)
                if text in leading
                if text != subject.word
                or not subject.is_member
                or self._members.is_at(macro.path, tokens.starts[at])
            ]
            return _joined(self._of_mention(tokens, at, subject, concern) for at in found)
        if macro.parameters is None:  # another name for a function or a macro
            return _Effect(bool(macro.words), True, self._varying.definitions(macro.name))
        given = _Effect(yields=True)
        places = _parameter_uses(macro, tokens, subject)
        return _joined(self._follow(tokens, at, at, given, concern) for at in places)

    def _deciding(self, tokens: _Tokens, index: int) -> Definitions:
        found = _NONE
        opener, position = tokens.slots[index]
        while opener >= 0:
            found |= self._evaluators_of(tokens.texts[opener - 1], position)
            opener, position = tokens.slots[opener]
        return found

    def _evaluators_of(self, name: bytes, position: int) -> Definitions:
        """The definitions that compile an argument which others drop."""
        if name not in self._varying.names:
            return _NONE
        if (name, position) not in self._evaluators:
            self._evaluators[name, position] = _NONE
            found: set[Macro | None] = {None} if name == b"assert" else set()
            using, is_dropped = set(), False
            for macro in self._macros.named(name):
                tokens = self._tokens(macro.path, (macro.body, macro.end))
                inner = [
                    self._deciding(tokens, at) for at in _parameter_uses(macro, tokens, position)
                ]
                if macro.parameters is None and macro.words:
                    inner = [self._evaluators_of(word, position) for word in macro.words]
                using |= {macro} if inner else set()
                is_dropped |= all(inner)
                found.update(*inner)
            is_choice = is_dropped and name in self._varying.conditional
            self._evaluators[name, position] = frozenset(found | using if is_choice else found)
        return self._evaluators[name, position]


def _parameter_uses(macro: Macro, tokens: _Tokens, position: int) -> list[int]:
    names = (macro.parameters or ())[position : position + 1]
    if not names:
        is_anonymous = b"__VA_ARGS__" in tokens.texts
        names = (b"__VA_ARGS__",) if is_anonymous else (macro.parameters or ())[-1:]
    texts = tokens.texts
    return [at for at, text in enumerate(texts) if text in names and texts[at - 1] != b"#"]
