"""The one call that replaces a group, and the helper behind it."""

from collections.abc import Iterator, Sequence

from memshift.core.model import Edit
from memshift.transforms.device.builds.definitions import given_by_option
from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.outline import outline_of
from memshift.transforms.device.syntax import declaration_of, opens_statement, statement_start
from memshift.transforms.device.tokens import NOTHING, written
from memshift.transforms.local_memory.calls import Group, WrittenCall
from memshift.transforms.local_memory.hosts import untraced
from memshift.transforms.local_memory.kernels import Buffer

_REASON = "sets the one local buffer, and the offsets in it"


def helper_text(
    corpus: Corpus, name: str, order: Sequence[Buffer], indent: str, last: WrittenCall
) -> bytes:
    """A forwarder goes on setting the buffer, and reports a failure as that of a size of 0."""

    def call(index: int, *arguments: str) -> str:
        head = "kernel.setArg(" if last.is_method else "clSetKernelArg(kernel, "
        return f"{head}{index}, {', '.join(arguments)})"

    def named(buffer: Buffer, suffix: str) -> str:
        word = buffer.name.text + suffix.encode()
        is_taken = corpus.routines(word, last.name.piece) or given_by_option(corpus, word)
        return named(buffer, suffix + "_") if is_taken else buffer.name.label + suffix

    base, *others = order
    body, calls, end = [], [], named(base, "_size")
    for buffer in others:
        offset, step = named(buffer, "_offset"), buffer.needs
        start = f"({end} + {step - 1}) / {step} * {step}" if step > 1 else end
        body.append(f"cl_uint {offset} = (cl_uint)({start});")
        end = f"{offset} + {named(buffer, '_size')}"
        value = [offset] if last.is_method else ["sizeof(cl_uint)", "&" + offset]
        calls.append(call(buffer.index, *value))
    if not last.is_forwarded:
        calls.insert(0, call(base.index, f"cl::Local({end})" if last.is_method else f"{end}, NULL"))
    body.append(f"cl_int error = {calls[0]};")
    body += (f"if (error == CL_SUCCESS) error = {each};" for each in calls[1:])
    body.append(
        f"return error == CL_SUCCESS ? {end} : 0;" if last.is_forwarded else "return error;"
    )
    sizes = ", ".join("size_t " + named(b, "_size") for b in sorted(order, key=lambda b: b.index))
    lines = "".join(f"{indent}{line}\n" for line in body)
    kernel = "cl::Kernel &kernel" if last.is_method else "cl_kernel kernel"
    result = "size_t" if last.is_forwarded else "cl_int"
    text = f"static {result} {name}({kernel}, {sizes})\n{{\n{lines}}}\n\n"
    return text.encode(errors="surrogateescape")


def group_edits(group: Group, every: Sequence[Group], base: Buffer, helper: str) -> Iterator[Edit]:
    """The last call sets them all."""
    *earlier, last = group
    if any(call.name.text != last.name.text for call in earlier):
        raise untraced(last.name, "its local arguments are not all set in the same way")
    for each in group if last.is_forwarded else ():
        if not opens_statement(each.first) or each.last.next.text != b";":
            raise untraced(each.name, f"`{each.name.label}` is no statement of its own here")
    yield from map(_dropped, earlier)
    kernel = b"*" * (last.is_method and last.name.previous.text == b"->") + written(last.kernel)
    sizes = map(_size_text, sorted(group, key=lambda each: each.index))
    call = b"%b(%b)" % (helper.encode(errors="surrogateescape"), b", ".join((kernel, *sizes)))
    if unused := [b"(void)" + name for name in _left_unused(group, every)]:
        call = b"(%b)" % b", ".join((*unused, call))
    path, position, size = last.name.piece.path, last.position, last.size
    if not last.is_forwarded:
        yield Edit(path, last.first.start, last.last.end, _counting(last, call), _REASON)
        return
    yield Edit(path, size[0].start, size[-1].end, call, _REASON)
    if last.index != base.index:
        index = _counting(last, b"%d" % base.index)
        yield Edit(path, position[0].start, position[-1].end, index, _REASON)


def _left_unused(group: Group, every: Sequence[Group]) -> list[bytes]:
    """The variables that only give these indices, which `-Werror` would miss."""
    gone = {token for each in every for call in each for token in call.position}
    scopes = {NOTHING, *group[-1].name.ancestors()}
    found = []
    for name in (token for call in group for token in call.position if token.is_name):
        declaration = declaration_of(name)
        same = (t for t in outline_of(name.piece).named[name.text] if t is not declaration)
        reads = (t for t in same if declaration_of(t) is declaration and t.next.text != b"=")
        in_scope = declaration.parent in scopes or declaration.parent.partner.next in scopes
        if declaration and in_scope and gone.issuperset(reads):
            found.append(name.text)
    return list(dict.fromkeys(found))


def _dropped(call: WrittenCall) -> Edit:
    """It goes, or succeeds where its result is looked at."""
    piece, first, end = call.name.piece, statement_start(call.first), call.last.end
    first = call.first if opens_statement(call.first) else first  # as after a label
    adds_nothing = first.next.text in (b"|=", b"+=") and first.next.next is call.first
    is_whole = first is call.first or adds_nothing
    if is_whole and call.last.next.text == b";" and call.counter:
        return Edit(piece.path, first.start, end, written(call.counter), _REASON)
    if is_whole and call.last.next.text == b";" and opens_statement(first):
        return Edit(piece.path, *piece.text.removal(first.start, call.last.next.end), b"", _REASON)
    return Edit(piece.path, call.first.start, end, _counting(call, b"CL_SUCCESS"), _REASON)


def _counting(call: WrittenCall, value: bytes) -> bytes:
    return b"(%b, %b)" % (written(call.counter), value) if call.counter else value


def _size_text(call: WrittenCall) -> bytes:
    text = written(call.size)
    if not call.is_size_object:
        return text
    return b"%b.size_" % text if len(call.size) == 1 else b"(%b).size_" % text
