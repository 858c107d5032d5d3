"""Make a compiler read a site that an `#if` or an unused macro hides, and show that it did."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from memshift.csource.text import Directive
from memshift.transforms.device.changes import KernelEdit
from memshift.transforms.device.outline import Routine, outline_of
from memshift.transforms.device.piece import Piece, Splice, spliced

_PROBE = "memshift_probe_"
_OBJECTION = re.compile(rf"^\S.*?: error: .*?\b{_PROBE}(\d+)", re.MULTILINE)


@dataclass
class Setting:
    """One way to read a piece. An empty one is how it stands."""

    piece: Piece
    conditions: dict[Directive, bool] = field(default_factory=dict)
    expanded: list[Routine] = field(default_factory=list)

    def admit(self, edit: KernelEdit) -> bool:
        """Open the way to an edit, unless that would close another's."""
        offset = edit.probe[0]
        needed: dict[Directive, bool] = {}
        for branch in self.piece.branches_at(offset):
            needed |= {earlier.directive: False for earlier in branch.earlier}
            needed[branch.directive] = True
        if any(self.conditions.get(key, value) != value for key, value in needed.items()):
            return False
        self.conditions |= needed
        routine = outline_of(self.piece).routine_at(offset)
        if routine and routine.is_macro and routine not in self.expanded:
            self.expanded.append(routine)
        return True

    def text(self, splices: Iterable[Splice] = ()) -> bytes:
        data = spliced(self.piece.text.data, [*splices, *self._forced()])
        return b"".join([data, b"\n\n", *self._expansions()])

    def probed(self, edits: Sequence[KernelEdit]) -> bytes:
        """With an undeclared name at each edit. Parentheses keep a template from deferring it."""
        probes = []
        for index, edit in enumerate(edits):
            start, end = edit.probe
            name = f"({_PROBE}{index})" if start < end else f" ({_PROBE}{index}); "
            probes.append(Splice(start, end, name.encode()))
        return self.text(probes)

    def _forced(self) -> Iterator[Splice]:
        for directive, holds in self.conditions.items():
            if directive.keyword != b"else":
                keyword = b"elif" if directive.keyword.startswith(b"el") else b"if"
                yield Splice(directive.start, directive.end, b"#%b %d" % (keyword, holds))

    def _expansions(self) -> Iterator[bytes]:
        device = b"__device__ " if self.piece.language in ("cuda", "hip") else b""
        for index, macro in enumerate(self.expanded):
            arguments = b"(%b)" % b", ".join([b"1"] * len(macro.parameters))
            use = macro.name.text + (arguments if macro.opener else b"")
            yield b"%bvoid memshift_expansion_%d(void) { %b; }\n" % (device, index, use)


def reached(edits: Sequence[KernelEdit], output: str) -> list[KernelEdit]:
    """Those whose probes a compiler objected to."""
    found = set(map(int, _OBJECTION.findall(output)))
    return [edit for index, edit in enumerate(edits) if index in found]


def forced_settings(
    piece: Piece, edits: Sequence[KernelEdit]
) -> Iterator[tuple[Setting, list[KernelEdit]]]:
    """As few as will do, each with the edits that it is for."""
    pending = list(edits)
    while pending:
        setting = Setting(piece)
        # The first is taken even if its own conditions clash, as in broken nesting.
        admitted = [edit for edit in pending if setting.admit(edit)] or pending[:1]
        pending = [edit for edit in pending if edit not in admitted]
        if setting.conditions or setting.expanded:
            yield setting, admitted
