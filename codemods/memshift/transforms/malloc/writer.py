"""From decisions to pieces: one for each token that changes."""

from collections import defaultdict
from collections.abc import Iterator

from memshift.analysis.allocators.family import FamilyUse
from memshift.analysis.allocators.requests import is_wrapped
from memshift.analysis.allocators.study import Allocation
from memshift.analysis.gather import Gatherer
from memshift.core.model import Edit, IncludeRequest, Placement
from memshift.csource.names import Names
from memshift.facts import Call, Site, plain_name
from memshift.transforms.malloc.decisions import Decisions
from memshift.transforms.malloc.families import FOLLOWERS, Families, heap_name
from memshift.transforms.malloc.pieces import Pieces
from memshift.transforms.malloc.renames import Rename, Renames
from memshift.transforms.malloc.tokens import locate, token_of
from memshift.transforms.malloc.unread_edits import respelled, spellings_for
from memshift.transforms.malloc.wrappers import twin_edits

_Twin = tuple[str, Placement | None]


class Writer:
    """An allocation's piece has the allocation as its key, and a token's has its site."""

    def __init__(
        self, decisions: Decisions, gatherer: Gatherer, names: Names, taken: set[Site]
    ) -> None:
        self._decisions, self._gatherer, self._names = decisions, gatherer, names
        self._study, self._scene, self._taken = decisions.study, decisions.scene, taken
        self.pieces = Pieces()
        self._renames: dict[Rename, None] = {}
        self._moved: dict[FamilyUse, Placement] = {}
        self._followed: set[FamilyUse] = set()
        self._twins: dict[_Twin, list[Call]] = defaultdict(list)
        self._twin_names: dict[_Twin, str] = {}

    def write(self, movers: list[Allocation]) -> list[Site]:
        """Returns the sites that turned out not to take their edit."""
        for mover in movers:
            if not mover.request and mover.use.heap == "libc" and mover.site not in self._taken:
                compared = self._decisions.compared.get(mover.use.name, ())
                uses = compared if mover.use in compared else [mover.use]
                self._moved |= dict.fromkeys(uses, mover.placement)
        self._families = Families(self._scene.tree, self._names, self._places(movers))
        for use, placement in self._moved.items():
            self._move(use, placement)
        keep_aligned = any(mover.placement.sits_on_libc for mover in movers)
        for mover in movers:
            self._write_allocation(mover, keep_aligned)
        for twin in list(self._twins):
            self._write_twin(twin)
        renames = Renames(self._study, self._gatherer, self._names.fresh)
        return renames.write(list(self._renames), self._taken, self.pieces)

    def _places(self, movers: list[Allocation]) -> Iterator[tuple[str, int, Placement]]:
        in_twins = [(mover.use, mover.placement) for mover in movers if mover.request]
        for use, placement in (*self._moved.items(), *in_twins):
            token = self._token(use)
            yield token.path, token.start, placement

    def _token(self, use: FamilyUse) -> Edit:
        token = token_of(self._scene, use)
        assert token, "what cannot be located is blocked"
        return token

    def _write_allocation(self, mover: Allocation, keep_aligned: bool) -> None:
        piece = self.pieces[mover]
        piece.requires.append(mover.site)
        self.pieces[mover.site].requires.append(mover)
        if mover.request:
            self._redirect(mover, mover.placement)
        else:
            for staying in self._decisions.left_behind.get(mover.use, ()):
                self._redirect(staying, None)
                piece.requires.append(staying.site)
        doubtful = (use for use in self._decisions.doubtful(mover) if use.site not in self._taken)
        for use in (*mover.trail.releases, *doubtful):
            is_settled = use.on_runtime or (use.allocates and mover.placement.sits_on_libc)
            if is_settled and use not in self._moved:
                continue
            if use.site in self._taken or not self._decisions.obstacle(use):
                piece.requires.append(use.site)
                self._follow(use)
        for spelling in spellings_for(self._study, mover) if mover.use.heap == "libc" else ():
            text = self._scene.tree[spelling.path]
            self.pieces[spelling] = respelled(text, spelling, keep_aligned)
            piece.requires.append(spelling)

    def _move(self, use: FamilyUse, placement: Placement) -> None:
        token = self._token(use)
        name = self._families.name(use.name, token.path, placement)
        self._renames[Rename(use.site, token, name, heap_name(placement))] = None
        self._define_family(use.site, token.path, placement)
        self._tie(use)

    def _define_family(self, key: object, path: str, placement: Placement) -> None:
        for edit in self._families.definition(path, placement):
            self.pieces[key].edits.append(edit)
            self.pieces[key].includes.append(IncludeRequest(path, edit.start))

    def _tie(self, use: FamilyUse) -> list[FamilyUse]:
        compared = self._decisions.compared.get(use.name, []) if use.addresses else []
        self.pieces[use.site].requires += [other.site for other in compared]
        return compared

    def _follow(self, use: FamilyUse) -> None:
        if use in self._moved or use in self._followed or use.site in self._taken:
            return
        self._followed.add(use)
        token = self._token(use)
        name = FOLLOWERS.get(use.name, FOLLOWERS["realloc"])
        self._renames[Rename(use.site, token, name)] = None
        self.pieces[use.site].edits += self._multiplied(use, token)
        for other in self._tie(use):
            self._follow(other)
        for spelling in self._study.unread.in_types if use.addresses and use.name == "free" else ():
            if spelling.path in self._scene.tree.viewers(token.path):
                self.pieces[spelling] = respelled(self._scene.tree[spelling.path], spelling, False)
                self.pieces[use.site].requires.append(spelling)

    def _multiplied(self, use: FamilyUse, token: Edit) -> list[Edit]:
        """The runtime's realloc for any pointer takes one size, where reallocarray takes two."""
        text = self._scene.tree[token.path]
        opener = text.token_at(token.end)
        opener = text.token_at(opener.end) if opener.text == b")" else opener
        spans = text.arguments(opener) if use.name == "reallocarray" else []
        if len(spans) != 3:
            return []
        start, end = text.token_at(spans[1][0]).start, spans[2][1]
        return [
            Edit(token.path, start, start, b"memshift_product("),
            Edit(token.path, end, end, b")"),
        ]

    def _redirect(self, allocation: Allocation, placement: Placement | None) -> None:
        """One call of a wrapper calls the wrapper's twin."""
        assert allocation.request
        call, inner = allocation.request.call, allocation.request.inner
        for each in inner:
            self._twins[each.function, placement].append(each)
        twin = (call.callee, placement)
        token = locate(self._scene, call.site, plain_name(call.callee))
        assert token, "what cannot be located is blocked"
        heap = heap_name(placement) if placement else "libc"
        self._renames[Rename(call.site, token, self._twin_name(twin), heap, False)] = None
        self.pieces[call.site].requires.append(twin)

    def _twin_name(self, twin: _Twin) -> str:
        if twin not in self._twin_names:
            function, placement = twin
            heap = heap_name(placement) if placement else "libc"
            self._twin_names[twin] = self._names.fresh(f"{plain_name(function)}_{heap}")
        return self._twin_names[twin]

    def _write_twin(self, twin: _Twin) -> None:
        scene, (function, placement), piece = self._scene, twin, self.pieces[twin]
        inside: dict[int, Edit] = {}
        extra: list[Edit] = []
        for call in self._twins[twin]:
            if (call.callee, placement) in self._twins:
                token = locate(scene, call.site, plain_name(call.callee))
                assert token, "a wrapper that is called through a macro is blocked"
                name = self._twin_name((call.callee, placement))
                inside[token.start] = Edit(token.path, token.start, token.end, name.encode())
                piece.requires.append((call.callee, placement))
        for use in scene.family.uses:
            if use.function != function or use.heap != "libc":
                continue
            token = self._token(use)
            if placement and any(
                c in self._twins[twin] and is_wrapped(scene, c) for c in use.calls
            ):
                name = self._families.name(use.name, token.path, placement)
                self._define_family(twin, token.path, placement)
            elif use.releases and not use.on_runtime:
                name = FOLLOWERS.get(use.name, FOLLOWERS["realloc"])
                extra += self._multiplied(use, token)
            else:
                continue
            inside[token.start] = Edit(token.path, token.start, token.end, name.encode())
            piece.includes.append(IncludeRequest(token.path, token.start))
        piece.edits += twin_edits(
            scene, function, self._twin_name(twin), [*inside.values(), *extra]
        )
