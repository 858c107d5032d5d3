"""A copy of an allocating wrapper that takes a shift. It serves every struct."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from memshift.core.model import Edit
from memshift.core.sites import Site
from memshift.csource.names import Names
from memshift.csource.text import SourceText
from memshift.flow.roles import callee_name
from memshift.ir.functions import Function
from memshift.ir.ops import Call
from memshift.transforms.malloc.decisions import Decisions
from memshift.transforms.malloc.family import FamilyUse
from memshift.transforms.malloc.includes import Includes
from memshift.transforms.malloc.pieces import Piece
from memshift.transforms.malloc.requests import WrapperCall
from memshift.transforms.malloc.runtime_names import FOLLOWERS
from memshift.transforms.shifted.routes import twin_of

_REASON = "a copy of the wrapper, for shifted objects"
_SHIFT = "const memshift_shift *"


class WrapperCopies:
    def __init__(self, decisions: Decisions, names: Names, redirected: set[Call]) -> None:
        """`redirected` are all the calls that may come to call a copy in this run."""
        self._decisions, self._flow, self._tree = decisions, decisions.flow, decisions.flow.tree
        self._names, self._redirected = names, redirected
        self._program = self._flow.graph.program
        self._includes = Includes(self._tree, self._flow.editing)
        self._twins: dict[str, str] = {}

    def name(self, wrapper: str) -> str:
        if wrapper not in self._twins:
            wanted = f"{wrapper}_shifted"
            self._twins[wrapper] = wanted if self._copies(wanted) else self._names.fresh(wanted)
        return self._twins[wrapper]

    def _copies(self, name: str) -> list[Function]:
        """Those that an earlier run made."""
        found = (bodies for s, bodies in self._program.functions.items() if s.name == name)
        functions = (body.function for bodies in found for body in bodies)
        return [f for f in functions if f.signature and "memshift_shift" in str(f.signature)]

    def write(self, call: WrapperCall) -> Piece:
        functions: dict[Site, Function] = {}
        inner: dict[Site, dict[Site, str | FamilyUse]] = defaultdict(dict)
        for route, use in call.routes.items():
            callees: list[str | FamilyUse] = [*(callee_name(s.call) for s in route[1:-1]), use]
            for (body, each), callee in zip(route[1:], callees, strict=True):
                functions[body.function.site] = body.function
                inner[body.function.site][each.site] = callee
        piece = Piece()
        for site, function in functions.items():
            twin = self.name(function.name)
            if all(each.site.path != site.path for each in self._copies(twin)):
                piece.edits += self._copy(function, twin, inner[site])
        for edit in piece.edits:
            piece.includes += self._includes.at(edit.path, edit.start)
        return piece

    def _copy(
        self, function: Function, twin: str, calls: dict[Site, str | FamilyUse]
    ) -> Iterator[Edit]:
        text, editing = self._tree[function.site.path], self._flow.editing
        is_taken = any(text.occurrences(b"shift", *function.span)) or self._tree.macros.named(
            b"shift"
        )
        shift, inside = "memshift_to" if is_taken else "shift", []
        for site, callee in calls.items():
            if isinstance(callee, str):
                token, name = editing.locate(site, callee), self.name(callee)
            else:
                token, name = editing.token_of(callee), f"memshift_shifted_{twin_of(callee)}"
            assert token, "a wrapper that allocates through a macro is not copied"
            inside += [replace(token, text=name.encode()), _last_argument(text, token.end, shift)]
        for use in self._decisions.twins.uses_in(function):
            if use.releases and not use.on_runtime and use.site not in calls:
                inside.append(replace(editing.token_of(use), text=FOLLOWERS[use.name].encode()))
        for edit in self._decisions.twins.edits(function, twin, inside):
            copy = SourceText("", edit.text)
            name_end = next(copy.occurrences(twin.encode())) + len(twin.encode())
            added = _last_argument(copy, name_end, _SHIFT + shift)
            new = edit.text[: added.start] + added.text + edit.text[added.start :]
            yield replace(edit, text=new, reason=_REASON)
        if self._loses_its_callers(function):
            start = function.span[0]
            yield Edit(text.path, start, start, b"MEMSHIFT_UNUSED ", "only its copy is called now")

    def _loses_its_callers(self, function: Function) -> bool:
        """A compiler would warn of it then."""
        symbol, program = function.symbol, self._program
        if symbol is None or not symbol.path or program.is_header(function.site.path):
            return False
        calls = (call for _, call in program.calls_to.get(symbol, ()))
        return symbol not in program.addresses_of and self._redirected.issuperset(calls)


def _last_argument(text: SourceText, name_end: int, argument: str) -> Edit:
    opener = text.token_at(text.code.find(b"(", name_end))
    end = text.token_before(text.arguments(opener)[-1][1]).end
    return Edit(text.path, end, end, f", {argument}".encode())
