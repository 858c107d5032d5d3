"""The text of the calls that size local arguments, and the one call that replaces a group."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from memshift.core.model import Edit
from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.outline import routine_of
from memshift.transforms.device.syntax import opener_after, opens_statement, statement_start
from memshift.transforms.device.tokens import Token, texts, written
from memshift.transforms.local_memory import api
from memshift.transforms.local_memory.hosts import Host, untraced
from memshift.transforms.local_memory.kernels import Buffer
from memshift.transforms.local_memory.setters import Setter
from memshift.transforms.local_memory.spelling import may_vary

EFFECTS = frozenset(b"++ -- = += -= *= /= %= <<= >>= |= &= ^=".split())
_LOCAL_MAKERS = ([b"Local"], [b"__local"], [b"cl", b"::", b"Local"], [b"cl", b"::", b"__local"])


@dataclass(frozen=True)
class WrittenCall:
    setter: Setter
    index: int
    name: Token
    kernel: list[Token]
    size: list[Token]
    counter: list[Token]
    """An index such as `n++`, which has to go on counting."""
    is_size_object: bool

    @property
    def is_method(self) -> bool:
        return self.name.text == b"setArg"

    @property
    def first(self) -> Token:
        return self.kernel[0] if self.is_method else self.name

    @property
    def last(self) -> Token:
        return opener_after(self.name).partner


Group = list[WrittenCall]
"""One for each local argument, in the host's order."""


def expanded(corpus: Corpus, tokens: Sequence[Token]) -> list[Token]:
    """These, and the bodies of the macros that they use."""
    found, seen = list(tokens), set()
    for token in found:
        if token.is_name and token.text not in seen:
            seen.add(token.text)
            for macro in corpus.macros(token):
                found += macro.body
    return found


def written_call(host: Host, setter: Setter, index: int, place: Token) -> WrittenCall:
    call, name = setter.call, host.spelling.token_at(setter.call.site)
    is_method = api.name_of(call) != "clSetKernelArg"
    if is_method and name.text != b"setArg":
        name = next((t for t in _postfix_from(name) if t.text == b"setArg"), name)
    routine = routine_of(name) if name else None
    if call.site.in_macro or name.text not in (b"clSetKernelArg", b"setArg") or not routine:
        raise untraced(place, "a macro sets a local argument")
    arguments = opener_after(name).items()
    if is_method:
        arguments.insert(0, _receiver(name))
    if len(arguments) != len(call.arguments) or not all(arguments):
        raise untraced(name, "the arguments of this call cannot be told apart")
    if len(arguments) == 4 and setter.body.constant(call.arguments[3]) != 0:
        raise untraced(place, "this call may set a local argument, but not always one")
    kernel, position, size = arguments[:3]
    is_size_object = len(arguments) == 3
    if is_size_object and texts(size[0].through(size[-1].partner))[:-1] in _LOCAL_MAKERS:
        size, is_size_object = size[-1].partner.inside(), False
    inside = expanded(host.corpus, position)
    if any(may_vary(host.corpus, token) for token in inside):
        raise untraced(name, "a macro that has other definitions gives this index")
    is_counted = any(t.text in EFFECTS or (t.is_name and t.next.text == b"(") for t in inside)
    counter = position if is_counted else []
    return WrittenCall(setter, index, name, kernel, size, counter, is_size_object)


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


def helper_text(name: str, order: Sequence[Buffer], indent: str, is_method: bool) -> bytes:
    def call(index: int, *arguments: str) -> str:
        head = "kernel.setArg(" if is_method else "clSetKernelArg(kernel, "
        return f"{head}{index}, {', '.join(arguments)})"

    base, *others = order
    body, end = [], f"{base.name.label}_size"
    for buffer in others:
        label, step = buffer.name.label, buffer.needs
        start = f"({end} + {step - 1}) / {step} * {step}" if step > 1 else end
        body.append(f"cl_uint {label}_offset = (cl_uint)({start});")
        end = f"{label}_offset + {label}_size"
    total = [f"cl::Local({end})"] if is_method else [end, "NULL"]
    body.append(f"cl_int error = {call(base.index, *total)};")
    for buffer in others:
        offset = f"{buffer.name.label}_offset"
        value = [offset] if is_method else ["sizeof(cl_uint)", "&" + offset]
        body.append(f"if (error == CL_SUCCESS) error = {call(buffer.index, *value)};")
    sizes = ", ".join(f"size_t {b.name.label}_size" for b in sorted(order, key=lambda b: b.index))
    lines = "".join(f"{indent}{line}\n" for line in (*body, "return error;"))
    kernel = "cl::Kernel &kernel" if is_method else "cl_kernel kernel"
    text = f"static cl_int {name}({kernel}, {sizes})\n{{\n{lines}}}\n\n"
    return text.encode(errors="surrogateescape")


def host_edits(group: Group, helper_for: Callable[[WrittenCall], str]) -> Iterator[Edit]:
    """The last call sets them all. The others go, or succeed where their result is looked at."""
    for call in group:
        piece, span, counter = (
            call.name.piece,
            (call.first.start, call.last.end),
            written(call.counter),
        )
        first = statement_start(call.first)
        adds_nothing = first.next.text in (b"|=", b"+=") and first.next.next is call.first
        is_whole = (first is call.first or adds_nothing) and call.last.next.text == b";"
        if call is group[-1]:
            sizes = map(_size_text, sorted(group, key=lambda each: each.index))
            kernel = b"*" * (call.is_method and call.name.previous.text == b"->") + written(
                call.kernel
            )
            helper = helper_for(call).encode(errors="surrogateescape")
            new = b"%b(%b)" % (helper, b", ".join((kernel, *sizes)))
            new = b"(%b, %b)" % (counter, new) if counter else new
        elif is_whole and counter:
            span, new = (first.start, span[1]), counter
        elif is_whole and opens_statement(first):
            span, new = piece.text.removal(first.start, call.last.next.end), b""
        else:
            new = b"(%b, CL_SUCCESS)" % counter if counter else b"CL_SUCCESS"
        yield Edit(piece.path, *span, new, "sets the one local buffer, and the offsets in it")


def _size_text(call: WrittenCall) -> bytes:
    text = written(call.size)
    if not call.is_size_object:
        return text
    return b"%b.size_" % text if len(call.size) == 1 else b"(%b).size_" % text
