"""A block that `enqueue_kernel` gives several local buffers takes one, and works out the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from memshift.core.kernel_model import LocalBuffer
from memshift.transforms.device.changes import Blocked
from memshift.transforms.device.constants import value_of
from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.outline import declared_name, outline_of
from memshift.transforms.device.piece import Piece, Splice
from memshift.transforms.device.syntax import LOCAL, declaration_of, is_cast, type_before
from memshift.transforms.device.tokens import NOTHING, Token, texts, written
from memshift.transforms.local_memory.alignments import needed_alignment
from memshift.transforms.local_memory.kernels import opening_lines

_ARITHMETIC = frozenset(b"+ - * / % << >> ( )".split())
_REMEDY = "Write the block in the call, and put each size in a variable."


@dataclass(frozen=True)
class Block:
    call: Token
    opener: Token
    """Of its parameters."""
    sizes: list[list[Token]]
    is_literal: bool


def blocks_in(piece: Piece) -> Iterator[Block]:
    for call in outline_of(piece).named.get(b"enqueue_kernel", ()):
        arguments = call.next.items() if call.next.text == b"(" else []
        for at in (at for at in (3, 6) if len(arguments) > at + 2):
            first = arguments[at][0] if arguments[at] else NOTHING
            is_literal = first.text == b"^"
            caret = first if is_literal else _literal_behind(first)
            opener = next((t for t in (caret.next, caret.next.next) if t.text == b"("), NOTHING)
            if opener and len(opener.items()) == len(arguments) - at - 1:
                yield Block(call, opener, arguments[at + 1 :], is_literal)


def _literal_behind(name: Token) -> Token:
    """For `void (^name)(...) = ^(...) {...}`, or the same through a typedef."""
    declarators = (t for t in outline_of(name.piece).named[name.text] if t.previous.text == b"^")
    ends = (token.next.next.partner for token in declarators if token.start < name.start)
    value = next(ends, declaration_of(name)).next.next
    return value if value.text == b"^" else NOTHING


def block_buffers(corpus: Corpus, block: Block) -> list[LocalBuffer]:
    body = block.opener.partner.next.inside()
    buffers = []
    for parameter, size in zip(block.opener.items(), block.sizes, strict=True):
        name = declared_name(parameter)
        alignment = needed_alignment(corpus, name, body)
        buffers.append(LocalBuffer(name.label, value_of(corpus, size), alignment))
    return buffers


def block_splices(block: Block, buffers: Sequence[LocalBuffer]) -> list[Splice]:
    _require_movable(block, buffers)
    parameters = block.opener.items()
    order = sorted(range(len(buffers)), key=lambda index: -(buffers[index].alignment or 0))
    base = declared_name(parameters[order[0]]).text
    space = next(word for word in texts(parameters[order[0]]) if word in LOCAL)
    lines = [b"/* memshift: packed into %b */" % base]
    constant, terms = 0, list[bytes]()
    for index, following in zip(order, [*order[1:], None], strict=True):
        step = 1 if following is None else buffers[following].alignment or 1
        size, spelt = buffers[index].size, b"(%b)" % written(block.sizes[index])
        if size is not None:
            constant += -(-size // step) * step
        else:
            terms.append(
                b"(%b + %d) / %d * %d" % (spelt, step - 1, step, step) if step > 1 else spelt
            )
        total = b" + ".join([*terms, *([b"%d" % constant] if constant else [])])
        if following is not None:
            lines.append(
                b"%b = (%b char *)%b + %b;" % (written(parameters[following]), space, base, total)
            )
    return [
        Splice(block.opener.end, block.opener.partner.start, written(parameters[order[0]])),
        opening_lines(block.opener.partner.next, lines),
        Splice(block.sizes[0][0].start, block.sizes[-1][-1].end, b"(uint)(%b)" % total),
    ]


def _require_movable(block: Block, buffers: Sequence[LocalBuffer]) -> None:
    """The block works the sizes out again, in the child, from the variables that it captures."""
    call = block.call
    if not block.is_literal or call.piece.text.directives_in(call.start, call.next.partner.end):
        message = "this block is not written out in the call, or holds a directive"
        raise Blocked(call, "local-caller", message, _REMEDY)
    own = {declared_name(parameter).text for parameter in block.opener.items()}
    for buffer, size in zip(buffers, block.sizes, strict=True):
        if buffer.size == 0:
            raise Blocked(
                size[0], "local-caller", "a local size of 0 is an error", "Give it a size."
            )
        if buffer.size is not None:
            continue
        for token in size:
            if token.text in own or not _is_capturable(token):
                message = f"the size of `{buffer.name}` could come out differently inside the block"
                raise Blocked(token, "local-caller", message, _REMEDY)


def _is_capturable(token: Token) -> bool:
    if token.text == b"sizeof" or any(o.previous.text == b"sizeof" for o in token.ancestors()):
        return True
    if token.text == b"*":
        return token.previous.is_name or token.previous.text[:1] in b")0123456789"
    if not token.is_name:
        return token.text in _ARITHMETIC or token.text[:1].isdigit()
    declared = texts(type_before(declaration_of(token))) if declaration_of(token) else []
    is_private = declared and {b"*", b"volatile", b"global", b"__global", *LOCAL}.isdisjoint(
        declared
    )
    return bool(is_private and declaration_of(token).parent) or is_cast(token.parent)
