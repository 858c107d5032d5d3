"""From decisions to pieces: one for each token that changes."""

from collections import defaultdict
from collections.abc import Iterator, Set
from itertools import pairwise

from memshift.core.model import RENAME, Edit, IncludeRequest, Placement
from memshift.core.sites import Site
from memshift.csource.names import Names
from memshift.flow.array_news import DELETE, RELEASE
from memshift.ir.functions import Function
from memshift.transforms.malloc.decisions import Candidate, Decisions, can_follow
from memshift.transforms.malloc.family import FamilyUse, union
from memshift.transforms.malloc.includes import Includes
from memshift.transforms.malloc.new_arrays import end_of_operand, placed_new
from memshift.transforms.malloc.pieces import Piece, Pieces
from memshift.transforms.malloc.renames import Rename, Renames
from memshift.transforms.malloc.requests import WrapperCall
from memshift.transforms.malloc.runtime_names import FOLLOWERS, Families, heap_name
from memshift.transforms.malloc.spellings import Spelling
from memshift.transforms.malloc.unread_edits import respelled

_Twin = tuple[str, Placement | None]
"""A wrapper's name, and where its twin allocates. None is libc."""


class Writer:
    """A candidate's piece has the candidate as its key, and a token's has its site."""

    def __init__(self, decisions: Decisions, names: Names, taken: Set[Site]) -> None:
        self._decisions, self._names, self._taken = decisions, names, taken
        self._flow, self._tree = decisions.flow, decisions.flow.tree
        self._token = decisions.flow.editing.token_of
        self._includes = Includes(self._tree, decisions.flow.editing)
        self.pieces = Pieces()
        self.respelled: list[Spelling] = []
        self._renames: dict[Rename, None] = {}
        self._moved: dict[FamilyUse, Placement] = {}
        self._followed: set[FamilyUse] = set()
        self._twins: dict[_Twin, dict[Site, Function]] = defaultdict(dict)
        self._inner_calls: dict[tuple[_Twin, Site], dict[Site, str | FamilyUse]] = defaultdict(dict)
        self._twin_names: dict[_Twin, str] = {}

    def write(self, movers: list[Candidate]) -> list[Site]:
        """Returns the sites that turned out not to take their edit."""
        for mover in movers:
            if not mover.call and mover.use.heap == "libc" and mover.site not in self._taken:
                self._moved |= dict.fromkeys(
                    self._tied_to(mover.use) or [mover.use], mover.placement
                )
        self._families = Families(self._tree, self._names, self._places(movers))
        for use, placement in self._moved.items():
            self._move(use, placement)
        for mover in movers:
            self._write_allocation(mover)
        self._write_frees(movers)
        self._write_spellings(movers)
        self._write_guards(movers)
        for twin, definitions in self._twins.items():
            for function in definitions.values():
                self._write_twin(twin, function)
        renames = Renames(self._flow.analysis, self._includes, self._names.fresh)
        return renames.write(list(self._renames), set(self._taken), self.pieces)

    def _places(self, movers: list[Candidate]) -> Iterator[tuple[str, int, Placement]]:
        in_twins = [(u, m.placement) for m in movers if m.call for u in m.call.routes.values()]
        for use, placement in dict.fromkeys((*self._moved.items(), *in_twins)):
            if use.heap == "libc" and not use.is_new:
                token = self._token(use)
                yield token.path, token.start, placement

    def _write_allocation(self, mover: Candidate) -> None:
        piece = self.pieces[mover]
        piece.moves = mover.blocks
        piece.requires.append(mover.site)
        self.pieces[mover.site].requires.append(mover)
        if mover.call:
            self._redirect(mover.call, mover.placement)
            return
        for staying in self._decisions.left_behind.get(mover.use, ()):
            assert staying.call
            self._redirect(staying.call, None)
            piece.moves &= ~staying.blocks
            piece.requires.append(staying.site)

    def _write_frees(self, movers: list[Candidate]) -> None:
        flow = self._flow
        moving = union(self.pieces[mover].moves for mover in movers)
        strict = moving & self._fragile(movers)
        fresh = moving & union(m.blocks for m in movers if m.use.heap in ("libc", "object"))
        for use in (use for use in flow.family.uses if use.releases):
            is_moved, is_taken = use in self._moved, use.site in self._taken
            blocks = flow.reaching.get(use, 0) & moving
            if not (use.on_runtime or is_taken) and (is_moved or can_follow(use)):
                doubted = self._in_doubt_at(use) & fresh & (strict if use.allocates else -1)
                doubted &= flow.family.takes(use)
                blocks |= doubted and doubted & flow.free_bounds.at(use)
            if not is_moved:
                blocks &= 0 if use.on_runtime else strict if use.allocates else -1
            if blocks and (is_taken or not flow.obstacle(use)):
                self.pieces[use.site].follows |= blocks
                self._follow(use)
        for use, origins, _ in flow.generated:
            if use in self._followed:
                self.pieces[use.site].requires += map(self._follow_origin, origins)

    def _fragile(self, movers: list[Candidate]) -> int:
        """The blocks that libc's free or realloc would crash on."""
        return union(m.blocks for m in movers if self._flow.free_would_crash(m.is_strict))

    def _write_guards(self, movers: list[Candidate]) -> None:
        fragile = self._fragile([mover for mover in movers if mover.use.heap == "libc"])
        for branch, blocks in self._flow.unread.never_built.items():
            if blocks & fragile:
                edits = self._flow.analysis.never_built.guards([branch])
                self.pieces[branch] = Piece(edits, follows=blocks & fragile)

    def _in_doubt_at(self, use: FamilyUse) -> int:
        """The blocks that are not seen to reach a free, and for which it is better changed."""
        return self._flow.linkage.likely_in(use.site.path) & self._unseen_at(use)

    def _unseen_at(self, use: FamilyUse) -> int:
        strays, unread = self._flow.strays, self._flow.unread.blocks
        if strays.is_local(use):
            return unread if use.site.in_macro else 0
        if strays.is_in_doubt(use):
            return unread | strays.blocks
        return unread | strays.lost | strays.in_other_instances(use)

    def _follow_origin(self, origin: FamilyUse | Spelling) -> Site | Spelling:
        if isinstance(origin, Spelling):
            self._respell(origin, keep_aligned=False)
            return origin
        if not self._flow.obstacle(origin):
            self._follow(origin)
        return origin.site

    def _write_spellings(self, movers: list[Candidate]) -> None:
        """A public macro is expanded by code that is not there to be read."""
        flow, public = self._flow, self._flow.analysis.project.public_headers
        fresh = union(self.pieces[mover].moves for mover in movers if mover.use.heap == "libc")
        keep_aligned = any(not mover.is_strict for mover in movers)
        for spelling in flow.spellings.releases if fresh else ():
            is_open = spelling.path in public or not self._decisions.is_narrowed
            blocks = flow.unread.blocks | (
                flow.strays.blocks if spelling.in_macro and is_open else 0
            )
            blocks &= flow.linkage.likely_in(spelling.path)
            if blocks & fresh and not flow.editing.is_kept(spelling.path, spelling.start):
                self._respell(spelling, keep_aligned)
                self.pieces[spelling].follows = blocks & fresh

    def _respell(self, spelling: Spelling, keep_aligned: bool) -> None:
        if spelling not in self.pieces:
            piece = self.pieces[spelling] = respelled(
                self._tree[spelling.path], self._includes, spelling, keep_aligned
            )
            token = piece.edits[0]
            piece.edits += self._multiplied(spelling.name, token)
            self.respelled.append(spelling)

    def _move(self, use: FamilyUse, placement: Placement) -> None:
        token = self._token(use)
        if use.is_new:
            name = placed_new(token, placement)
            self._renames[Rename(use.site, token, name, heap_name(placement))] = None
            return
        name = self._families.name(use.name, token.path, placement)
        self._renames[Rename(use.site, token, name, heap_name(placement))] = None
        self._define_family(use.site, token.path, placement)
        self.pieces[use.site].requires += [other.site for other in self._tied_to(use)]

    def _define_family(self, key: object, path: str, placement: Placement) -> None:
        for edit in self._families.definition(path, placement):
            self.pieces[key].edits.append(edit)
            self.pieces[key].includes.append(IncludeRequest(path, edit.start))

    def _tied_to(self, use: FamilyUse) -> list[FamilyUse]:
        compared = self._flow.compared.get(use.name) if use.is_address else None
        return compared.addresses if compared and not use.on_runtime else []

    def _follow(self, use: FamilyUse) -> None:
        if use in self._moved or use in self._followed or use.site in self._taken:
            return
        self._followed.add(use)
        token, piece = self._token(use), self.pieces[use.site]
        if use.written == DELETE:
            last = end_of_operand(self._tree[token.path], token)
            assert last, "what cannot be enclosed is blocked"
            self._renames[Rename(use.site, token, f"{RELEASE}(")] = None
            self._renames[Rename(use.site, last, f"{last.text.decode()})")] = None
            return
        self._renames[Rename(use.site, token, FOLLOWERS[use.name])] = None
        piece.edits += self._multiplied(use.name, token)
        for other in self._tied_to(use):
            piece.requires.append(other.site)
            self._follow(other)
        is_in_types = use.is_address and use.name == "free"
        for spelling in self._flow.spellings.in_types if is_in_types else ():
            if spelling.path in self._tree.viewers(token.path):
                self.pieces[spelling] = respelled(
                    self._tree[spelling.path], self._includes, spelling, False
                )
                piece.requires.append(spelling)

    def _multiplied(self, name: str, token: Edit) -> list[Edit]:
        """The runtime's realloc for any pointer takes one size, where reallocarray takes two."""
        text = self._tree[token.path]
        opener = text.token_at(token.end)
        opener = text.token_at(opener.end) if opener.text == b")" else opener
        spans = text.arguments(opener) if name == "reallocarray" and opener.text == b"(" else []
        if len(spans) != 3:
            return []
        start, end = text.token_at(spans[1][0]).start, spans[2][1]
        reason = "the runtime's realloc takes one size"
        return [
            Edit(token.path, start, start, b"memshift_product(", reason),
            Edit(token.path, end, end, b")", reason),
        ]

    def _redirect(self, call: WrapperCall, placement: Placement | None) -> None:
        """One call of a wrapper calls the wrapper's twin."""
        for route, use in call.routes.items():
            functions = [step.body.function for step in route[1:]]
            callees: list[str | FamilyUse] = [*(each.name for each in functions[1:]), use]
            for function, step, callee in zip(functions, route[1:], callees, strict=True):
                twin = (function.name, placement)
                self._twins[twin][function.site] = function
                self._inner_calls[twin, function.site][step.call.site] = callee
            for caller, function in zip(route, functions, strict=False):
                name = self._twin_name((function.name, placement))
                edits = self._decisions.twins.declaration(function, caller.body.function, name)
                self.pieces[call.site].edits += edits or ()
            for outer, inner in pairwise(functions):
                self.pieces[outer.name, placement].requires.append((inner.name, placement))
        twin, token = (call.wrapper, placement), self._flow.editing.locate(call.site, call.wrapper)
        assert token, "what cannot be located is blocked"
        heap = heap_name(placement) if placement else "libc"
        self._renames[Rename(call.site, token, self._twin_name(twin), heap, False)] = None
        self.pieces[call.site].requires.append(twin)

    def _twin_name(self, twin: _Twin) -> str:
        if twin not in self._twin_names:
            function, placement = twin
            heap = heap_name(placement) if placement else "libc"
            self._twin_names[twin] = self._names.fresh(f"{function}_{heap}")
        return self._twin_names[twin]

    def _write_twin(self, twin: _Twin, function: Function) -> None:
        placement, piece, calls = twin[1], self.pieces[twin], self._inner_calls[twin, function.site]
        inside: list[Edit] = []
        for site, callee in calls.items():
            if isinstance(callee, str):
                token = self._flow.editing.locate(site, callee)
                assert token, "a wrapper that is called through a macro is blocked"
                inside.append(_renamed(token, self._twin_name((callee, placement))))
        for use in self._decisions.twins.uses_in(function):
            token = self._token(use)
            if placement and use.heap == "libc" and use.site in calls:
                name = self._families.name(use.name, token.path, placement)
                self._define_family(twin, token.path, placement)
            elif use.releases and not use.on_runtime and use.written != DELETE:
                name = FOLLOWERS[use.name]
                inside += self._multiplied(use.name, token)
            else:
                continue
            inside.append(_renamed(token, name))
            piece.includes += self._includes.at(token.path, token.start)
        piece.edits += self._decisions.twins.edits(function, self._twin_name(twin), inside)


def _renamed(token: Edit, name: str) -> Edit:
    return Edit(token.path, token.start, token.end, name.encode(), RENAME)
