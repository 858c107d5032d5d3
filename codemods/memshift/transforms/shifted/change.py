"""One struct's rewrite, whole."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from memshift.core.model import IncludeRequest
from memshift.core.sites import Site
from memshift.csource.expansion_edits import ExpansionEdit, Respelled, respell
from memshift.csource.names import Names
from memshift.flow.array_news import DELETE
from memshift.flow.bodies import Body
from memshift.flow.program import Program
from memshift.flow.roles import Deallocator, callee_name
from memshift.ir.ops import Call
from memshift.ir.types import VOID_POINTER, Pointer
from memshift.transforms.malloc.heap_flow import HeapFlow
from memshift.transforms.malloc.pieces import Piece
from memshift.transforms.malloc.runtime_names import FOLLOWERS
from memshift.transforms.shifted import deallocators
from memshift.transforms.shifted.calls import CallEditor
from memshift.transforms.shifted.definitions import Definitions
from memshift.transforms.shifted.frees import Frees
from memshift.transforms.shifted.gaps import Gaps, Region
from memshift.transforms.shifted.routes import Copied, Enlarged, Renamed, Route, twin_of
from memshift.transforms.shifted.subject import Subject
from memshift.transforms.shifted.wrappers import WrapperCopies

_PLACES = "places the object so that its array is aligned"


class Rewrite(NamedTuple):
    whole: Piece
    macros: Respelled


class _Task(NamedTuple):
    site: Site
    body: Body
    write: Callable[[str], None]
    """It is given the prefix of the shift that is defined there."""


def _headers_first(task: _Task) -> tuple[bool, Site]:
    return not Program.is_header(task.site.path), task.site


class ChangeWriter:
    """What cannot be rewritten joins the subject's blockers, and then the result is of no use."""

    def __init__(
        self, subject: Subject, flow: HeapFlow, copies: WrapperCopies, names: Names
    ) -> None:
        self._subject, self._flow, self._copies, self._names = subject, flow, copies, names
        self._tree, self._verdicts = flow.tree, subject.verdicts
        self._editor = CallEditor(flow.analysis.project, flow.editing, subject.verdicts)
        self._pieces: list[Piece] = []

    def write(self, routes: list[Route], frees: Frees, gaps: Gaps) -> Rewrite:
        tasks = [
            _Task(each.allocation.call.site, each.allocation.body, partial(self._allocate, each))
            for each in routes
        ]
        tasks += [
            _Task(each.store.site, each.body, partial(self._align, each)) for each in gaps.regions
        ]
        tasks += [
            _Task(call.site, body, partial(self._widen, call, length))
            for body, call, length in gaps.spanning
        ]
        tasks += self._free(frees)
        definitions = Definitions(self._subject, self._tree, self._names, gaps.count)
        for site, body, write in sorted(tasks, key=_headers_first):
            write(definitions.prefix_at(body.function, site))
        edits = [*self._editor.edits, *self._frees_in_macros()]
        macros = respell(edits, self._tree, self._flow.analysis.mentions, self._macro_name)
        for site, message in macros.refused:
            self._verdicts.block("macro-conflict", site, message)
        own = Piece(definitions.edits + macros.edits, definitions.includes)
        own.edits += self._flow.analysis.never_built.guards(gaps.closed)
        pieces = (own, frees.followed, *self._pieces)
        whole = Piece(
            edits=list(dict.fromkeys(edit for piece in pieces for edit in piece.edits)),
            includes=sorted({request for piece in pieces for request in piece.includes}),
        )
        return Rewrite(whole, macros)

    def _macro_name(self, macro: str) -> str:
        stem = self._subject.name.strip("_")
        return self._names.fresh(f"{stem.upper() if macro.isupper() else stem}_{macro.lstrip('_')}")

    def _allocate(self, route: Route, prefix: str) -> None:
        editor, call, shift = self._editor, route.allocation.call, f"&{prefix}_shift"
        match route:
            case Renamed(_, use):
                editor.rename(
                    use.site, (use.written, use.name), f"{prefix}_{twin_of(use)}", _PLACES
                )
            case Copied(_, wrapper) if written := editor.written(call):
                twin = self._copies.name(wrapper.wrapper)
                editor.rename(call.site, (wrapper.wrapper,), twin, _PLACES)
                editor.wrap(
                    call.site, written.text, written.arguments[-1], f"{{}}, {shift}", _PLACES
                )
                self._pieces.append(self._copies.write(wrapper))
            case Enlarged(allocation) if written := editor.written(call):
                body, sizes = allocation.body, allocation.role.size
                size = max(sizes, key=lambda index: body.constant(call.arguments[index]) != 1)
                request = f"memshift_shifted_request({{}}, {shift})"
                place = f"memshift_shifted_place({{}}, {shift})"
                if body.types[call.value] is not VOID_POINTER and call.signature:
                    place = f"(({call.signature.result}){place})"
                editor.wrap(call.site, written.text, written.span, place, _PLACES)
                editor.wrap(call.site, written.text, written.arguments[size], request, _PLACES)

    def _free(self, frees: Frees) -> list[_Task]:
        tasks, program = [], self._flow.graph.program
        for symbol, role in frees.functions.items():
            self._pieces += [
                deallocators.unshift_at_top(self._tree, body.function, role, self._verdicts)
                for body in program.functions[symbol]
            ]
        for call, (body, role) in frees.calls.items():
            if deallocators.is_unshifted(body, call, role):
                continue
            given = body.types[body.plain(call.arguments[role.argument])]
            if role.size is None:
                self._unshift(call, role, "")
                self._pieces.append(Piece([], [IncludeRequest(call.site.path, call.site.offset)]))
            elif given is Pointer(self._subject.type):
                tasks.append(_Task(call.site, body, partial(self._unshift, call, role)))
            else:
                message = f"`{callee_name(call)}` is told a size, of this struct or of other things"
                remedy = "Call it from a function of the project's, and declare that one."
                self._verdicts.block("unshiftable-allocator", call.site, message, remedy)
        return tasks

    def _unshift(self, call: Call, role: Deallocator, prefix: str) -> None:
        deallocators.unshift_arguments(self._editor, call, role, f"&{prefix}_shift")

    def _align(self, region: Region, prefix: str) -> None:
        _, store, span, skipped = region
        assert store.field
        text = self._tree[store.site.path]
        is_const = "const" in store.field.spelling
        around = f"memshift_region({'(void *)(' * is_const}{{}}{')' * is_const}, {skipped}, "
        cast = "" if text.path.endswith(".c") else f"({store.field.spelling})"
        reason = "starts the region on a boundary"
        self._editor.wrap(store.site, text, span, f"{cast}{around}&{prefix}_shift)", reason)

    def _widen(self, call: Call, length: int, prefix: str) -> None:
        if written := self._editor.written(call):
            around = f"memshift_with_gaps({{}}, &{prefix}_shift)"
            reason = "covers the gaps between the regions too"
            self._editor.wrap(call.site, written.text, written.arguments[length], around, reason)

    def _frees_in_macros(self) -> list[ExpansionEdit]:
        """The twin of a macro is a copy of it, and must not keep a `free` of libc's."""
        flow, found = self._flow, []
        places = {(e.site.path, e.site.offset) for e in self._editor.edits if e.site.in_macro}
        own = {each.site for each in self._editor.edits}
        for use in flow.family.uses if places else ():
            is_beside = (use.site.path, use.site.offset) in places and use.site not in own
            if not is_beside or not use.releases or use.on_runtime or use.written == DELETE:
                continue
            if obstacle := flow.obstacle(use):
                self._verdicts.blockers[obstacle] = None
                continue
            token = flow.editing.token_of(use)
            edit = replace(token, text=FOLLOWERS[use.name].encode())
            found.append(ExpansionEdit(use.site, edit, universal=True))
            self._pieces.append(Piece([], [IncludeRequest(token.path, token.start)]))
        return found
