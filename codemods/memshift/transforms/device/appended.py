"""Kernels that a host builds by appending one string after another."""

import re
from collections.abc import Iterator, Sequence

from memshift.core.model import Span
from memshift.transforms.device.piece import Part
from memshift.transforms.device.text import KernelText

_HEAD = re.compile(rb"__kernel\b|\bkernel\s+(?:void|__attribute__)|__global__")
_COMPARED = re.compile(rb"(?:[=!]=|\[|(?:find|compare|strn?cmp|throw\s+[\w:]+)\s*\([^();]*)\s*\Z")
_LINE_END = re.compile(rb"\bendl\b|(?i:end_?line)")
# What is appended between two literals, if it is no literal itself.
_VALUE = re.compile(rb"(?:\bappend\s*\(|<<|\+=?)\s*(?!(?:std::)?endl\b)[A-Za-z_(]")
_LOOK_BACK = 60
Run = list[Span]


def appended_kernels(text: KernelText, runs: Sequence[Run]) -> Iterator[list[Run]]:
    """The runs of literals from a kernel's head to its end, where no single one holds it."""
    heads = [i for i, run in enumerate(runs) if _HEAD.search(_spelt(text, run))]
    for first, limit in zip(heads, [*heads[1:], len(runs)], strict=False):
        taken, value, host_depth = [runs[first]], _spelt(text, runs[first]), 0
        for before, run in zip(runs[first:], runs[first + 1 : limit], strict=False):
            gap = text.code[before[-1][1] : run[0][0]]
            host_depth += gap.count(b"{") - gap.count(b"}")
            if _is_closed(value) or host_depth < 0 or text.directive_at(run[0][0]):
                break
            if not _COMPARED.search(text.code, max(0, run[0][0] - _LOOK_BACK), run[0][0]):
                taken.append(run)
                value += _spelt(text, run)
        if len(taken) > 1 and b"{" in value and b"(" in value:
            yield taken


def between(text: KernelText, start: int, end: int) -> list[Part]:
    """What the host appends between two literals. A name stands in for a value."""
    gap = text.code[start:end]
    value = b"x" * bool(_VALUE.search(gap)) + b"\n" * bool(_LINE_END.search(gap))
    return [Part(value, [start] * (len(value) + 1), None)] if value else []


def closing(parts: Sequence[Part]) -> list[Part]:
    """The braces that stay open when the host's branches each open their own."""
    whole = b"".join(part.text for part in parts)
    value = b"}" * (whole.count(b"{") - whole.count(b"}"))
    return [Part(value, [parts[-1].offsets[-1]] * (len(value) + 1), None)] if value else []


def _spelt(text: KernelText, run: Run) -> bytes:
    return b"".join(text.data[start:end] for start, end in run)


def _is_closed(value: bytes) -> bool:
    return 0 < value.count(b"{") <= value.count(b"}")
