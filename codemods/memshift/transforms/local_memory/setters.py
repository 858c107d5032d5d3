"""The host's calls that give a kernel's local arguments their sizes."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from memshift.transforms.device.constants import may_change, value_of
from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.outline import routine_of
from memshift.transforms.device.syntax import (
    call_around,
    expression_from,
    statement_start,
    type_before,
    without_casts,
)
from memshift.transforms.device.tokens import Token, texts
from memshift.transforms.local_memory.handles import untraced

_NULLS = ([b"NULL"], [b"0"], [b"nullptr"])
_BRANCHING = frozenset(b"if else for while do switch case default ? && ||".split())
_EFFECTS = frozenset(b"++ -- = += -= *= /=".split())


@dataclass(frozen=True)
class Setter:
    call: Token
    index: int
    counter: Sequence[Token]
    """An index such as `n++`, which has to go on counting."""

    @property
    def size(self) -> list[Token]:
        return self.call.next.items()[2]


Group = list[Setter]
"""One for each local argument, in the host's order."""


def groups_of(corpus: Corpus, calls: Mapping[Token, bytes], local: Collection[int]) -> list[Group]:
    found: dict[tuple[Token, bytes], list[Setter]] = defaultdict(list)
    for call in sorted(calls, key=lambda call: (call.piece.path, call.start)):
        if setter := _setter(corpus, call, local):
            found[statement_start(call).parent, calls[call]].append(setter)
    count = len(local)
    groups = [run[at : at + count] for run in found.values() for at in range(0, len(run), count)]
    for group in groups:
        if sorted(setter.index for setter in group) != sorted(local):
            raise untraced(group[0].call, "its local arguments are not all set together here")
        _require_straight_line(corpus, group)
    return groups


def _setter(corpus: Corpus, call: Token, local: Collection[int]) -> Setter | None:
    arguments = call.next.items()
    if len(arguments) != 4:
        raise untraced(call, "the arguments of this call cannot be told apart")
    value = without_casts(arguments[3])
    if texts(value)[:1] == [b"&"]:  # a local argument takes NULL and nothing else
        return None
    is_counted = texts(arguments[1])[1:] == [b"++"]
    index = _count(corpus, arguments[1][0]) if is_counted else value_of(corpus, arguments[1])
    routine = routine_of(call)
    if index is None or (index in local and (texts(value) not in _NULLS or routine is None)):
        raise untraced(call, "this call may set a local argument, but does not show which")
    if index in local and routine and routine.is_macro:
        raise untraced(call, "a macro sets a local argument")
    return Setter(call, index, arguments[1] if is_counted else ()) if index in local else None


def _count(corpus: Corpus, counter: Token) -> int | None:
    """The value of `n` in `n++`, where the same block sets it and has only counted since."""
    block = statement_start(counter).parent
    earlier = [t for t in block.through(counter.previous) if t.text == counter.text]
    for steps, token in enumerate(filter(may_change, reversed(earlier))):
        if statement_start(token).parent is not block or _is_conditional(token):
            return None
        if token.next.text == b"=":
            start = value_of(corpus, expression_from(token.next.next))
            is_fixed = not token.piece.text.directives_in(token.start, counter.start)
            return start + steps if start is not None and is_fixed else None
        if token.next.text != b"++":
            return None
    return None


def _is_conditional(token: Token) -> bool:
    first = statement_start(token)
    lead = texts(first.through(token))
    in_test = first.text == b"if" and first.next in token.ancestors()
    return first.next.text == b":" or not _BRANCHING.isdisjoint(lead[in_test:])


def _require_straight_line(corpus: Corpus, group: Group) -> None:
    """The last call will do the work of all, so it has to see the sizes that they saw."""
    first, last = group[0].call, group[-1].call
    between = list(first.through(last))
    kernel = first.next.items()[0]
    labels = (t for t in between if t.text == b":" and statement_start(t).text != b"case")
    is_entered = any(statement_start(colon).next is colon for colon in labels) or any(
        t.text in (b"case", b"default") and t.parent is statement_start(first).parent
        for t in between
    )
    if is_entered or first.piece.text.directives_in(first.start, last.next.partner.end):
        raise untraced(first, "a label or a directive stands between the local arguments")
    for setter in group:
        if _is_conditional(setter.call):
            raise untraced(setter.call, "this local argument is set only under a condition")
    for token in between:
        if token.text == kernel[-1].text and token.is_name and not _only_sets(token):
            raise untraced(token, "the kernel is used before all its local arguments are set")
    for setter in group:
        later = list(setter.call.next.partner.through(last.next.partner))
        for name in _inputs(corpus, [*setter.size, *kernel], setter.call):
            if any(t.text == name and (may_change(t) or type_before(t)) for t in later):
                raise untraced(
                    setter.call, f"`{name.decode()}` changes before the last size is set"
                )


def _only_sets(kernel: Token) -> bool:
    return call_around(kernel)[0].text.startswith(b"clSetKernelArg")


def _inputs(corpus: Corpus, expression: Sequence[Token], call: Token) -> Iterator[bytes]:
    """The names that an expression reads, through macros too. It may have no effect."""
    pending, seen = list(expression), set()
    for token in pending:
        macros = corpus.macros(token) if token.is_name else []
        is_call = token.is_name and token.next.text == b"(" and token.text != b"sizeof"
        if token.text in _EFFECTS or (is_call and not macros):
            raise untraced(call, "this size calls a function or has an effect, and would move")
        if token.is_name and token.text not in seen:
            seen.add(token.text)
            pending += (each for macro in macros for each in macro.body)
            yield token.text
