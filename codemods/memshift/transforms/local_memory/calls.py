"""The text of the calls that size local arguments."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from memshift.transforms.device.outline import routine_of
from memshift.transforms.device.syntax import opener_after
from memshift.transforms.device.tokens import Token, texts
from memshift.transforms.local_memory import api
from memshift.transforms.local_memory.forwarders import Arguments, through_macro
from memshift.transforms.local_memory.hosts import Host, untraced
from memshift.transforms.local_memory.setters import Setter
from memshift.transforms.local_memory.spelling import expanded, may_vary

EFFECTS = frozenset(b"++ -- = += -= *= /= %= <<= >>= |= &= ^=".split())
_SETTERS = (b"clSetKernelArg", b"setArg")
_LOCAL_MAKERS = ([b"Local"], [b"__local"], [b"cl", b"::", b"Local"], [b"cl", b"::", b"__local"])


@dataclass(frozen=True)
class WrittenCall:
    setter: Setter
    index: int
    name: Token
    kernel: list[Token]
    size: list[Token]
    position: list[Token]
    counter: list[Token]
    """An index such as `n++`, which has to go on counting."""
    is_size_object: bool = False

    @property
    def is_method(self) -> bool:
        return self.name.text == b"setArg"

    @property
    def is_forwarded(self) -> bool:
        return self.name.text not in _SETTERS

    @property
    def first(self) -> Token:
        return self.kernel[0] if self.is_method else self.name

    @property
    def last(self) -> Token:
        return opener_after(self.name).partner


Group = list[WrittenCall]
"""One for each local argument, in the host's order."""


def written_call(host: Host, setter: Setter, index: int, place: Token) -> WrittenCall:
    call, name = setter.call, host.spelling.token_at(setter.call.site)
    is_method = api.name_of(call) != "clSetKernelArg"
    if is_method and name.text != b"setArg":
        name = next((t for t in _postfix_from(name) if t.text == b"setArg"), name)
    if len(call.arguments) == 4 and setter.body.constant(call.arguments[3]) != 0:
        raise untraced(place, "this call may set a local argument, but not always one")
    if call.site.in_macro or name.text not in _SETTERS:
        if not (forwarded := through_macro(host, setter)):
            raise untraced(place, "a macro sets a local argument, and does more than hand it on")
        return call_with(host, setter, index, forwarded)
    arguments = opener_after(name).items()
    if is_method:
        arguments.insert(0, _receiver(name))
    if len(arguments) != len(call.arguments) or not all(arguments):
        raise untraced(name, "the arguments of this call cannot be told apart")
    size, is_size_object = arguments[2], len(arguments) == 3
    if is_size_object and texts(size[0].through(size[-1].partner))[:-1] in _LOCAL_MAKERS:
        size, is_size_object = size[-1].partner.inside(), False
    made = call_with(host, setter, index, [*arguments[:2], size])
    return replace(made, name=name, is_size_object=is_size_object)


def call_with(host: Host, setter: Setter, index: int, arguments: Arguments) -> WrittenCall:
    name, (kernel, position, size) = host.spelling.token_at(setter.call.site), arguments
    if not routine_of(name):
        raise untraced(name, "this call is in no function that a helper could precede")
    inside = expanded(host.corpus, position)
    if any(may_vary(host.corpus, token) for token in inside):
        raise untraced(name, "a macro that has other definitions gives this index")
    is_counted = any(t.text in EFFECTS or (t.is_name and t.next.text == b"(") for t in inside)
    counter = position if is_counted else []
    return WrittenCall(setter, index, name, kernel, size, position, counter)


def _postfix_from(token: Token) -> Iterator[Token]:
    while token and token.text not in (b";", b","):
        yield token
        token = token.partner.next if token.text in (b"(", b"[") else token.next


def _receiver(method: Token) -> list[Token]:
    """The `a[i].b` of `a[i].b.method`."""
    first = method
    while first.previous.text in (b".", b"->", b"::"):
        first = first.previous.previous
        while first.text in (b"]", b")") and first.partner:
            before = first.partner.previous
            is_part = before.text in (b"]",) or (before.is_name and before.text != b"return")
            first = before if is_part else first.partner
    return list(first.through(method.previous.previous)) if first is not method else []
