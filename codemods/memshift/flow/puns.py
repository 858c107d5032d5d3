"""Pointers that are stored under one name and loaded under another: casts, unions and bytes."""

from collections import defaultdict
from functools import cache, partial
from itertools import combinations, product

from memshift.core.sites import Site
from memshift.flow.graph import Graph, Operand, View
from memshift.flow.layouts import Leaf
from memshift.flow.regions import is_behind
from memshift.flow.solver import Node, Watcher
from memshift.flow.tokens import Carved, Fixed, Mark, Typed
from memshift.ir.declarations import Field
from memshift.ir.ops import Call, Math, Shift
from memshift.ir.types import (
    VOID_POINTER,
    Array,
    Pointer,
    Struct,
    Type,
    element_of,
    is_byte,
    target_of,
)

_DEEPEST = 3


class Puns:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._layouts, self._memory = graph, graph.layouts, graph.memory
        self._done: set[object] = set()
        self._linked: set[tuple[Node, Node, bool]] = set()
        self._watchers: list[int] = []
        self._plain_views: list[View] = []
        """Those of types that hold no address."""
        self._copies: list[tuple[Node, Type, Type, Site]] = []
        self._unions: list[tuple[Node, Struct, Site]] = []
        self._settled_unions = 0
        self._written: set[tuple[Struct, str]] = set()
        self._copied: list[tuple[Node, Type, Site]] = []
        self._depths: dict[Node, int] = {}
        """How many overlays it took to get to a cell."""
        self._streams: dict[Type, Node] = {}
        self._overlaid: dict[object, int] = {}
        """The tokens that each alias class has been looked at for, under each view."""
        self._unrelated: dict[Type, int] = defaultdict(int)
        self._pairs = cache(self._overlapping)
        self._owning_leaves = cache(self._find_owning_leaves)
        self._shared_leaves = cache(self._find_shared_leaves)

    def lay_out_anew(self) -> None:
        """Goes over all that it has seen, since types have gained members."""
        for memo in (self._done, self._overlaid, self._unrelated):
            memo.clear()
        for answers in (self._pairs, self._owning_leaves, self._shared_leaves):
            answers.cache_clear()
        self._graph.solver.watch_again(self._watchers)
        views, self._plain_views, self._settled_unions = self._plain_views, [], 0
        for view in views:
            self.watch_view(view)
        for base, one, other, site in self._copies:
            self._overlay(base, one, 0, other, site, is_direct=True)

    def _watch(self, node: Node, watcher: Watcher) -> None:
        self._watchers.append(self._graph.solver.watch(node, watcher))

    def _is_new(self, node: Node, *key: object) -> bool:
        size = len(self._done)
        self._done.add((self._memory.find(node), *key))
        return len(self._done) > size

    def _slot(self, scalar: Type) -> Leaf:
        return self._layouts.leaves(scalar)[0]

    def _link(self, base: Node, one: Leaf, other: Leaf, site: Site, is_weak: bool = False) -> None:
        """From the first to the second."""
        graph, memory = self._graph, self._memory
        source, target = memory.cell_of(base, one), memory.cell_of(base, other)
        if source == target or (source, target, is_weak) in self._linked:
            return
        self._linked.add((source, target, is_weak))
        if not is_weak:
            # Two linked types laid over each other would unfold for ever, one link at a time.
            depth = self._depths[source] = self._depths.get(base, 0) + 1
            if depth > _DEEPEST and isinstance(one.type, Pointer):
                memory.unify(source, base)
            graph.assign(Operand(source, one.type), Operand(target, other.type), site)
            return
        graph.flow(source, target, graph.transfers.weak)

    def watch_view(self, view: View) -> None:
        if any(
            self._layouts.can_hold_address(leaf.type) for leaf in self._layouts.leaves(view.target)
        ):
            self._watch(view.source.node, partial(self._viewed, view))
        elif isinstance(view.target, Struct):
            self._plain_views.append(view)

    def _viewed(self, view: View, bits: int) -> None:
        graph, base, target = self._graph, view.source.node, view.target
        tokens, written = graph.tokens, target_of(view.source.type)
        is_raw = bits & (tokens.raw | tokens[Mark.BUFFER])
        if isinstance(target, Pointer) and is_raw:
            self._copied.append((base, target, view.site))
        root = self._memory.find(base)
        if isinstance(target, Pointer) and _is_computed(view):
            for token in tokens.among(self._unseen((root, target), bits), Carved, Fixed):
                assert isinstance(token, (Carved, Fixed))
                owner = token.type if isinstance(token, Carved) else token.split.type
                if isinstance(token, Carved) and _is_behind(graph, view, owner):
                    self._overlaid[root, target] ^= tokens[token]  # another view may not be
                else:
                    self._at_any_offset(base, owner, target, view.site)
        bits = self._unseen((root, target, written), bits)
        for token in tokens.among(self._may_overlap(bits, target, written), Typed, Fixed):
            if isinstance(token, Typed):
                self._overlay(base, token.type, 0, target, view.site, token.type is written)
            elif isinstance(token, Fixed) and not token.drifted and tokens.widened(token) is token:
                own = token.split.type
                self._overlay(base, own, token.offset, target, view.site, own is written)

    def _unseen(self, key: object, bits: int) -> int:
        before = self._overlaid.get(key, 0)
        self._overlaid[key] = before | bits if before else bits
        return bits & ~before

    def _may_overlap(self, bits: int, target: Type, written: Type | None) -> int:
        """Less the many types that have nothing in common with the target."""
        if _is_text(target):
            return bits
        tokens = self._graph.tokens
        for token in tokens.among(self._unseen(target, bits), Typed):
            assert isinstance(token, Typed)
            if not self._overlapping(token.type, 0, target, False):
                self._unrelated[target] |= tokens[token]
        own = tokens.known(Typed(written)) if written else 0
        return bits & (own | ~self._unrelated[target])

    def copy_between(self, base: Node, one: Type, other: Type, site: Site) -> None:
        """A `memcpy` whose two sides have types."""
        self._copies.append((base, one, other, site))
        self._overlay(base, one, 0, other, site, is_direct=True)

    def _overlay(
        self, base: Node, one: Type, at: int, other: Type, site: Site, is_direct: bool
    ) -> None:
        key = (one, at, other, is_direct)
        if not is_direct and _is_text(other) and target_of(one) in self._graph.splits:
            # Code for any array of pointers may call each a `char *`.
            self._link(base, self._slot(one), self._slot(other), site)
        elif (pairs := self._pairs(*key)) and self._is_new(base, key):
            for first, second in pairs:
                is_weak = not is_direct and self._is_chance(first, second)
                self._link(base, first, second, site, is_weak)
                self._link(base, second, first, site, is_weak)

    def _is_chance(self, one: Leaf, other: Leaf) -> bool:
        """A tagged union is compatible with no plain member, so no common start has both."""
        owners = [leaf.path[-1].owner for leaf in (one, other) if leaf.path]
        if self._layouts.tagged_unions.isdisjoint(owners):
            return False
        if len(owners) == 1:  # the member's own address may have been taken
            return one.type is not other.type
        return owners[0].name != owners[1].name

    def _overlapping(
        self, one: Type, at: int, other: Type, is_direct: bool
    ) -> list[tuple[Leaf, Leaf]]:
        """Without a cast in sight, two types are views of each other only if their starts agree."""
        layouts = self._layouts
        if (at, other) in layouts.members(one) or (0, one) in layouts.members(other):
            return []
        is_alike = at or layouts.starts_like(one, other) or layouts.starts_like(other, one)
        if not (is_direct or is_alike):
            return []
        return [
            (first, second)
            for second in layouts.leaves(other)
            for first in layouts.leaves_at(one, at + second.offset)
            if self._is_live(first) and self._is_live(second)
            if not _are_rivals(first, second)
            if layouts.same_kind(first.type, second.type, (one, other))
            or (is_direct and _may_pun(first.type, second.type, not (first.path and second.path)))
        ]

    def _is_live(self, leaf: Leaf) -> bool:
        """A union's member that nothing names is there for its alignment, and joins nothing."""
        field = leaf.path[-1] if leaf.path else None
        named = self._graph.program.named_in_unions
        if field and field.in_union and (field.owner, field.name) not in named:
            return False
        return self._layouts.can_hold_address(leaf.type)

    def _at_any_offset(self, base: Node, owner: Type, target: Type, site: Site) -> None:
        """`*(void **)((char *)object + offset)` can be any member of a like type."""
        if isinstance(target, Pointer) and self._is_new(base, owner, target):
            slot = self._slot(target)
            for leaf in self._layouts.leaves(owner):
                if self._layouts.same_kind(leaf.type, target, (owner, target)):
                    is_weak = self._is_chance(leaf, slot)
                    self._link(base, leaf, slot, site, is_weak)
                    self._link(base, slot, leaf, site, is_weak)
                elif _is_text(target) and self._may_hold_object(leaf):
                    self._link(base, leaf, slot, site, is_weak=True)

    def _may_hold_object(self, leaf: Leaf) -> bool:
        pointee = target_of(leaf.type)
        return isinstance(pointee, Struct) and (
            pointee in self._graph.splits or self._graph.transfers.is_partial(pointee)
        )

    def _find_owning_leaves(self, type_: Type) -> list[Leaf]:
        """The members of a struct that generic code may take an object from, and free it."""
        return [
            leaf
            for leaf in (self._layouts.leaves(type_) if isinstance(type_, Struct) else ())
            if target_of(leaf.type) in self._graph.splits
            or (not leaf.offset and (leaf.type is VOID_POINTER or self._may_hold_object(leaf)))
        ]

    def note_union(self, base: Node, field: Field, site: Site, is_written: bool) -> None:
        self._unions.append((base, field.owner, site))
        if is_written:
            self._written.add((field.owner, field.name))

    def _overlay_members(self, base: Node, union: Struct, site: Site) -> None:
        """Beside a tag, a member that the program stores is not also read for another's value."""
        layouts = self._layouts
        for pair in self._shared_leaves(union):
            offset = max(leaf.offset for leaf in pair)
            is_nested = all(len(leaf.path) > 1 for leaf in pair)
            members = pair[0].path[0].type, pair[1].path[0].type
            if is_nested and layouts.starts_like(*members, offset + 1):
                is_meant = union not in layouts.tagged_unions or pair[0].type is pair[1].type
                is_meant = is_meant and self._is_in_common_start(*pair)
            elif is_nested and VOID_POINTER not in (pair[0].type, pair[1].type):
                continue
            else:
                is_meant = not is_nested and union not in layouts.tagged_unions
            for source, target in (pair, pair[::-1]):
                is_stored = (union, target.path[0].name) in self._written
                self._link(base, source, target, site, is_stored and not is_meant)

    def _is_in_common_start(self, one: Leaf, other: Leaf) -> bool:
        """Of two members of a union. C asks for compatible types, up to and with these two."""
        layouts, members = self._layouts, (one.path[0].type, other.path[0].type)
        return (
            layouts.starts_like(*members[::-1], max(one.offset, other.offset) + 1)
            and layouts.same_kind(one.type, other.type, members)
            and not self._is_chance(one, other)
        )

    def _find_shared_leaves(self, union: Struct) -> list[tuple[Leaf, Leaf]]:
        """The pairs from different members that can be the same word."""
        leaves = list(filter(self._is_live, self._layouts.leaves(union)))
        return [
            (first, second)
            for first, second in combinations(leaves, 2)
            if first.path[0].name != second.path[0].name and self._recurs_at(first, second.offset)
            if not _are_rivals(first, second, 1)
        ]

    def _recurs_at(self, leaf: Leaf, offset: int) -> bool:
        """Whether it lies there, in any element of the arrays that hold it."""
        rest = offset - leaf.offset
        for field in leaf.path:
            if isinstance(field.type, Array) and (
                stride := self._layouts.size(element_of(field.type))
            ):
                rest -= (
                    min(rest, max(0, field.size - stride) if field.size else rest)
                    // stride
                    * stride
                )
        return not rest

    def watch_copy(self, node: Node, site: Site) -> None:
        """One side of a `memcpy` whose other side is not known to have the same type."""

        def copied(bits: int) -> None:
            bits = self._unseen(self._memory.find(node), bits)
            for token in self._graph.tokens.among(bits, Typed):
                assert isinstance(token, Typed)
                if self._layouts.can_hold_address(token.type) or self._owning_leaves(token.type):
                    self._copied.append((node, token.type, site))

        self._watch(node, copied)

    def _mix_copies(self) -> None:
        """What goes into untyped memory as one pointer type can come out as `void *`."""
        classes: dict[Node, dict[Type, Site]] = {}
        for node, type_, site in self._copied:
            classes.setdefault(self._memory.find(node), {}).setdefault(type_, site)
        self._copied = [(root, *pair) for root, types in classes.items() for pair in types.items()]
        for root, types in classes.items():
            for text in filter(_is_text, types):
                for type_, site in types.items():
                    if target_of(type_) in self._graph.splits:
                        self._link(root, self._slot(type_), self._slot(text), site, is_weak=True)
            slots = [each for each in types if each is VOID_POINTER or _is_text(each)]
            for type_, site in types.items():
                for leaf, slot in product(self._owning_leaves(type_), slots):
                    self._link(root, leaf, self._slot(slot), site, is_weak=True)
            for type_, site in types.items() if VOID_POINTER in types else ():
                is_scalar = not isinstance(type_, Struct)
                if is_scalar and type_ is not VOID_POINTER and self._is_new(root, type_):
                    typed, untyped = self._slot(type_), self._slot(VOID_POINTER)
                    is_data = isinstance(type_, Pointer) and not is_byte(type_.target)
                    self._link(root, typed, untyped, site, not isinstance(type_, Pointer))
                    self._link(root, untyped, typed, site, not is_data)

    def watch_bytes(self, node: Node, reads: bool, writes: bool) -> None:
        """A pointer's own bytes may be read or written here."""
        self._watch(node, partial(self._streamed, node, reads, writes))

    def _streamed(self, node: Node, reads: bool, writes: bool, bits: int) -> None:
        graph, key = self._graph, (self._memory.find(node), reads, writes)
        for token in graph.tokens.among(self._unseen(key, bits), Typed, Carved):
            assert isinstance(token, (Typed, Carved))
            if self._layouts.holds_address(token.type):
                for leaf in self._layouts.leaves(token.type):
                    if isinstance(leaf.type, Pointer):
                        cell, stream = self._memory.cell_of(node, leaf), self._stream(leaf.type)
                        if reads:
                            graph.copy(cell, stream, leaf.type)
                        if writes:
                            graph.copy(stream, cell, leaf.type)

    def _stream(self, type_: Type) -> Node:
        if type_ not in self._streams:
            graph = self._graph
            stream = self._streams[type_] = graph.solver.new()
            graph.seed(stream, Mark.UNTRACKED)
            graph.flow(stream, graph.out_of_sight)
            if target_of(type_) in graph.splits:
                graph.seed(stream, graph.token_for(target_of(type_) or type_))
            graph.memory.unify(stream, graph.memory.wild)
        return self._streams[type_]

    def settle(self) -> None:
        """What waits until the alias classes have formed, so that it is done once for each."""
        unions, self._settled_unions = self._unions[self._settled_unions :], len(self._unions)
        for base, union, site in unions:
            if self._is_new(base, union):
                self._overlay_members(base, union, site)
        self._mix_copies()


def _is_text(type_: Type) -> bool:
    return is_byte(target_of(type_))


def _are_rivals(one: Leaf, other: Leaf, depth: int = 0) -> bool:
    """Whether they are in different members of one union, which is overlaid by its own rules.

    Two files may each define it, so it is known by name.
    """
    ends = zip(one.path[depth:][::-1], other.path[depth:][::-1], strict=False)
    return any(
        a.in_union and a.name != b.name and a.owner.name and a.owner.name == b.owner.name
        for a, b in (*zip(one.path[depth:], other.path[depth:], strict=False), *ends)
    )


def _may_pun(one: Type, other: Type, is_scalar: bool) -> bool:
    return is_scalar or (isinstance(one, Pointer) and isinstance(other, Pointer))


def _is_behind(graph: Graph, view: View, owner: Type) -> bool:
    assert view.frame
    return is_behind(graph, view.frame.body, view.source.node - view.frame.base, owner)


def _is_computed(view: View) -> bool:
    """Whether it converts the result of arithmetic, or of a helper that may do some."""
    if view.frame is None:
        return False
    body = view.frame.body
    sources = body.sources(view.source.node - view.frame.base)
    for op in map(body.definitions.get, sources):
        callees = view.frame.callees.get(op, ()) if isinstance(op, Call) else ()
        if isinstance(op, (Shift, Math)) or any(callee.parent for callee in callees):
            return True
    return False
