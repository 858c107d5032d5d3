"""A kernel keeps its most aligned local argument, and takes an offset in place of each other one.

No argument changes its number, so the host's other calls stay as they are.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from memshift.transforms.device.builds.definitions import given_in_writing
from memshift.transforms.device.changes import Blocked
from memshift.transforms.device.constants import Alignment, alignment_of, scalar_size
from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.handling import require_unsought
from memshift.transforms.device.outline import Routine, declared_name, outline_of
from memshift.transforms.device.piece import Splice
from memshift.transforms.device.syntax import LOCAL
from memshift.transforms.device.tokens import Token, texts, written
from memshift.transforms.local_memory.alignments import needed_alignment

_RESTRICT = (b"restrict", b"__restrict", b"__restrict__")
_TYPE_ALIGNED_TO = {2: b"ushort", 4: b"uint", 128: b"ulong16"} | {
    4 * count: b"uint%d" % count for count in (2, 4, 8, 16)
}


@dataclass(frozen=True)
class Buffer:
    index: int
    tokens: Sequence[Token]
    name: Token
    element: Sequence[Token]
    alignment: Alignment | None
    """Of its own type."""
    needs: int
    """For every type that it is viewed as."""


def buffers_of(corpus: Corpus, kernel: Routine) -> list[Buffer]:
    local = [(i, p) for i, p in enumerate(kernel.parameters) if not LOCAL.isdisjoint(texts(p))]
    found = []
    for index, tokens in local if len(local) > 1 else ():
        name, words = declared_name(tokens), texts(tokens)
        element = list(
            tokens[0].through(next((t for t in tokens if t.text == b"*"), name).previous)
        )
        alignment = Alignment(1, 1) if b"void" in words else alignment_of(corpus, element)
        if words.count(b"*") + words.count(b"[") != 1 or b"(" in words:
            alignment = None
        needs = max(alignment.most if alignment else 1, needed_alignment(corpus, name, kernel.body))
        found.append(Buffer(index, tokens, name, element, alignment, needs))
    return found


def require_fixed_types(corpus: Corpus, kernel: Routine, buffers: Sequence[Buffer]) -> None:
    """A host may put `double` for each `float` in the text."""
    named = outline_of(kernel.name.piece).named.values()
    scalars = (same[0] for same in named if same and scalar_size(same[:1]))
    for word in (*scalars, *(buffer.element[-1] for buffer in buffers)):
        if word.text not in LOCAL:
            require_unsought(corpus, word)


def in_packing_order(buffers: Sequence[Buffer]) -> list[Buffer]:
    for buffer in (each for each in buffers if not each.alignment):
        message = f"the alignment of `{buffer.name.label}` is not known"
        remedy = "Give it a built-in type, or one that the project defines."
        raise Blocked(buffer.name, "local-type", message, remedy)
    return sorted(buffers, key=lambda each: (-each.needs, not _aligns_itself(each, buffers)))


def _aligns_itself(base: Buffer, buffers: Sequence[Buffer]) -> bool:
    """A driver has only to align an argument for its own type."""
    least = base.alignment.least if base.alignment else 1
    return all(
        each.needs <= least
        or (texts(each.element) == texts(base.element) and each.alignment == (least, each.needs))
        for each in buffers
    )


def opening_lines(brace: Token, lines: Sequence[bytes]) -> Splice:
    """At the top of a body, laid out as its first statement is."""
    text = brace.piece.text
    is_own_line = b"\n" in text.data[brace.end : brace.next.start]
    gap = b"\n" + text.indentation(brace.next.start) if is_own_line else b" "
    return Splice(brace.end, brace.end, b"".join(gap + line for line in lines))


def kernel_splices(corpus: Corpus, kernel: Routine, order: Sequence[Buffer]) -> Iterator[Splice]:
    base, *others = order

    def fresh(name: bytes) -> bytes:
        is_taken = any(name in piece.text.words for piece in corpus.visible(kernel.name.piece))
        return fresh(name + b"_") if is_taken or given_in_writing(corpus, name) else name

    def declaration(buffer: Buffer, address: bytes) -> bytes:
        pointer = written(buffer.element) + b" *"
        return b"%b%b = (%b)%b;" % (pointer, buffer.name.text, pointer, address)

    space, whole = next(word for word in texts(base.tokens) if word in LOCAL), base.name.text
    lines = []
    if _aligns_itself(base, order):
        for token in base.tokens:
            if token.text in _RESTRICT:  # what it points at is now written under other names
                yield Splice(token.start, token.next.start)
    else:
        whole = fresh(whole + b"_aligned")
        lines.append(declaration(base, whole))
        parameter = b"%b %b *%b" % (space, _TYPE_ALIGNED_TO[base.needs], whole)
        yield Splice(base.tokens[0].start, base.tokens[-1].end, parameter)
    for buffer in others:
        offset = fresh(buffer.name.text + b"_offset")
        lines.append(declaration(buffer, b"((%b char *)%b + %b)" % (space, whole, offset)))
        yield Splice(buffer.tokens[0].start, buffer.tokens[-1].end, b"uint " + offset)
    yield opening_lines(kernel.first, [b"/* memshift: packed into %b */" % whole, *lines])
