"""Zero-copy OpenCL buffers, and whether the memory behind each has room for a rounded size."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, field

from memshift.analysis.allocators.scene import Scene
from memshift.analysis.graph import function_of, is_shared
from memshift.analysis.walk import Step, Walk, flood
from memshift.facts import Call, Site, plain_name

_USE_HOST_PTR = 1 << 3
_SIZE_MULTIPLE = 64
_ARGUMENTS = {"clCreateBuffer": (1, 2, 3), "clCreateBufferWithProperties": (2, 3, 4)}
"""The flags, the size and the host pointer."""
BUFFER_MAKERS = tuple(_ARGUMENTS)
_PADDED_LAYOUT = re.compile(rb"MEMSHIFT_LAYOUT\([^,]*,\s*(\w+),[^;]*MEMSHIFT_PAD_64")


@dataclass
class Buffer:
    call: Call
    size_argument: int
    padded_by: set[Site | str] = field(default_factory=set)
    """The allocations and array fields behind it that are padded, or about to be."""
    unpadded: bool = False
    """Something else may be behind it too."""


def unrounded_buffers(
    scene: Scene, padded: Container[Site | str], plain: Container[Site]
) -> Iterator[Buffer]:
    """`padded` is what this run pads, and `plain` the calls of a wrapper that it leaves to libc."""
    for name, (flags, size, pointer) in _ARGUMENTS.items():
        for call in scene.program.calls_to.get(name, ()):
            if len(call.arguments) <= pointer or not _uses_host_memory(scene, call, flags):
                continue
            buffer = Buffer(call, size)
            if not _is_rounded(scene, call, size):
                _Origins(scene, buffer, padded, plain).trace(call.arguments[pointer].nodes)
            if buffer.padded_by:
                yield buffer


def _uses_host_memory(scene: Scene, call: Call, index: int) -> bool:
    """Flags that are computed count if the project names the one in question at all."""
    flags = call.arguments[index].constant
    return (
        scene.tree.has_word(b"CL_MEM_USE_HOST_PTR")
        if flags is None
        else bool(flags & _USE_HOST_PTR)
    )


def _is_rounded(scene: Scene, call: Call, index: int) -> bool:
    program, size = scene.program, call.arguments[index]
    if size.constant is not None:
        return size.constant % _SIZE_MULTIPLE == 0
    nodes = list(flood(program, scene.needs, size.nodes, forward=False))
    calls = [
        c
        for node in nodes
        for c in program.result_of.get(node, ())
        if not program.is_ours(c.callee)
    ]
    values = [value for node in nodes for value in program.made_by.get(node, ())]
    return (
        bool(calls or values)
        and all(each.callee == "memshift_round_size" for each in calls)
        and all(
            value.operation == "math"
            and value.detail in ("*", "&")
            and value.constant is not None
            and value.constant % _SIZE_MULTIPLE == 0
            for value in values
        )
    )


class _Origins:
    def __init__(
        self, scene: Scene, buffer: Buffer, padded: Container[Site | str], plain: Container[Site]
    ) -> None:
        self._scene, self._buffer, self._padded, self._plain = scene, buffer, padded, plain
        self._walk: Walk[None] = Walk(scene.program, scene.needs, forward=False, weight="hint")

    def trace(self, nodes: tuple[str, ...]) -> None:
        for node in nodes:
            self._walk.start(node, None, None)
        for step in self._walk:
            if step.node[0] == "f" and self._is_padded_payload(step.node):
                self._buffer.padded_by.add(step.node)
            elif not self._ends_at_call(step):
                self._visit(step)

    def _is_padded_payload(self, node: str) -> bool:
        record = self._scene.program.record(node.split(":", 2)[2])
        text = self._scene.tree.texts.get(record.site.path) if record else None
        if not record or not text or node.split(":")[1] != record.fields[-1].name:
            return False
        layout = re.compile(rb"MEMSHIFT_LAYOUT\([^;]*;").search(text.code, record.site.offset)
        padded = _PADDED_LAYOUT.match(layout[0]) if layout else None
        return padded is not None and padded[1].decode() == record.fields[-1].name

    def _ends_at_call(self, step: Step[None]) -> bool:
        scene, buffer, ended = self._scene, self._buffer, False
        for call in scene.program.result_of.get(step.node, ()):
            uses = scene.family.at_call.get(call, ())
            sites = [site for site in (call.site, *(u.site for u in uses)) if site in self._padded]
            if call.site in self._plain:
                buffer.unpadded = ended = True
            elif sites or b"MEMSHIFT_PAD_64" in scene.family.placement_text(call.callee):
                buffer.padded_by.update(sites or [plain_name(call.callee)])
                ended = True
                is_resize = any(use.releases for use in uses)
                for old in call.arguments[0].nodes if is_resize else ():
                    self._walk.go(step, old, None, None)
            elif uses or not scene.program.edges_to.get(step.node):
                buffer.unpadded = ended = True
        return ended

    def _visit(self, step: Step[None]) -> None:
        program, buffer, node = self._scene.program, self._buffer, step.node
        self._walk.spread(step, None)
        if node[0] == "p" and step.entry is None:
            buffer.unpadded |= self._scene.outside.is_exported(function_of(node))
        buffer.unpadded |= is_shared(node) and not program.edges_to.get(node)
        for value in program.made_by.get(node, ()):
            if value.operation == "member" and value.detail in self._padded:
                buffer.padded_by.add(value.detail)
            elif value.operation == "cast":
                for operand in value.operands:
                    self._walk.go(step, operand, None, None)
            else:
                buffer.unpadded = True
