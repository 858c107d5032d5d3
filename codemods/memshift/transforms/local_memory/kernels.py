"""A kernel keeps its most aligned local argument, and takes an offset in place of each other one.

No argument changes its number, so the host's other calls stay as they are.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from memshift.core.model import Edit
from memshift.transforms.device.changes import Blocked
from memshift.transforms.device.constants import Alignment, alignment_of
from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.outline import Routine, declared_name
from memshift.transforms.device.piece import Splice
from memshift.transforms.device.syntax import LOCAL, statement_end, statement_start
from memshift.transforms.device.tokens import Token, texts, written
from memshift.transforms.local_memory.setters import Group

_RESTRICT = (b"restrict", b"__restrict", b"__restrict__")


@dataclass(frozen=True)
class Buffer:
    index: int
    tokens: Sequence[Token]
    name: Token
    alignment: Alignment | None

    @property
    def element(self) -> list[Token]:
        star = next((t for t in self.tokens if t.text == b"*"), self.name)
        return list(self.tokens[0].through(star.previous))


def buffers_of(corpus: Corpus, kernel: Routine) -> list[Buffer]:
    found = []
    for index, tokens in enumerate(kernel.parameters):
        if not LOCAL.isdisjoint(texts(tokens)):
            buffer = Buffer(index, tokens, declared_name(tokens), None)
            found.append(Buffer(index, tokens, buffer.name, alignment_of(corpus, buffer.element)))
    return found


def in_packing_order(buffers: Sequence[Buffer]) -> list[Buffer]:
    """The driver aligns the first for its own type, which has to do for all."""
    known = [(buffer, buffer.alignment) for buffer in buffers if buffer.alignment]
    known.sort(key=lambda pair: (-pair[1].most, -pair[1].least))
    for buffer in buffers:
        words = texts(buffer.tokens)
        is_plain = words.count(b"*") + words.count(b"[") == 1 and b"(" not in words
        is_covered = buffer.alignment and (
            buffer.alignment.most <= known[0][1].least
            or texts(buffer.element) == texts(known[0][0].element)
        )
        if not (is_plain and is_covered):
            message = f"the alignment of `{buffer.name.label}` is not known, or varies"
            remedy = "Give it a built-in type, or one that the project defines."
            raise Blocked(buffer.name, "local-type", message, remedy)
    return [buffer for buffer, _ in known]


def opening_lines(brace: Token, lines: Sequence[bytes]) -> Splice:
    """At the top of a body, laid out as its first statement is."""
    text = brace.piece.text
    is_own_line = b"\n" in text.data[brace.end : brace.next.start]
    gap = b"\n" + text.indentation(brace.next.start) if is_own_line else b" "
    return Splice(brace.end, brace.end, b"".join(gap + line for line in lines))


def kernel_splices(kernel: Routine, order: Sequence[Buffer]) -> Iterator[Splice]:
    base, *others = order
    words = kernel.name.piece.text.words
    lines = [b"/* memshift: packed into %b */" % base.name.text]
    for buffer in others:
        offset = buffer.name.text + b"_offset"
        while offset in words:
            offset += b"_"
        pointer = written(buffer.element) + b" *"
        space = next(word for word in texts(buffer.tokens) if word in LOCAL)
        address = b"(%b char *)%b + %b" % (space, base.name.text, offset)
        lines.append(b"%b%b = (%b)(%b);" % (pointer, buffer.name.text, pointer, address))
        yield Splice(buffer.tokens[0].start, buffer.tokens[-1].end, b"uint " + offset)
    for token in base.tokens:
        if token.text in _RESTRICT:  # what it points at is now written under other names
            yield Splice(token.start, token.next.start)
    yield opening_lines(kernel.first, lines)


def helper_text(name: str, order: Sequence[Buffer], indent: str) -> bytes:
    base, *others = order
    sizes = ", ".join(f"size_t {b.name.label}_size" for b in sorted(order, key=lambda b: b.index))
    body = [f"size_t total = {base.name.label}_size;"]
    for buffer in others:
        label, alignment = buffer.name.label, buffer.alignment.most if buffer.alignment else 0
        body.append(
            f"cl_uint {label}_offset = memshift_local_append(&total, {label}_size, {alignment});"
        )
    body.append(f"cl_int error = clSetKernelArg(kernel, {base.index}, total, NULL);")
    for buffer in others:
        call = (
            f"clSetKernelArg(kernel, {buffer.index}, sizeof(cl_uint), &{buffer.name.label}_offset)"
        )
        body.append(f"if (error == CL_SUCCESS) error = {call};")
    lines = "".join(f"{indent}{line}\n" for line in (*body, "return error;"))
    text = f"static cl_int {name}(cl_kernel kernel, {sizes})\n{{\n{lines}}}\n\n"
    return text.encode(errors="surrogateescape")


def host_edits(group: Group, helper_for: Callable[[Token], str]) -> Iterator[Edit]:
    """The last call sets them all. The others go, or succeed where their result is looked at."""
    for setter in group:
        call, text = setter.call, setter.call.piece.text
        span, counter = (call.start, call.next.partner.end), written(setter.counter)
        first = statement_start(call)
        adds_nothing = first.next.text in (b"|=", b"+=") and first.next.next is call
        is_whole = (first is call or adds_nothing) and statement_end(first).previous.end == span[1]
        if setter is group[-1]:
            sizes = (written(each.size) for each in sorted(group, key=lambda each: each.index))
            arguments = b", ".join((written(call.next.items()[0]), *sizes))
            new = b"%b(%b)" % (helper_for(call).encode(errors="surrogateescape"), arguments)
            new = b"(%b, %b)" % (counter, new) if counter else new
        elif is_whole and counter:
            span, new = (first.start, span[1]), counter
        elif is_whole:
            span, new = text.removal(first.start, statement_end(first).end), b""
        else:
            new = b"(%b, CL_SUCCESS)" % counter if counter else b"CL_SUCCESS"
        yield Edit(call.piece.path, *span, new, "sets the one local buffer, and the offsets in it")
