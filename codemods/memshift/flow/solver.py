"""The one solver: sets of bits flow along edges until nothing changes.

Everything in it only grows, so a constraint can be added at any time and none takes a bit away.
"""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterable, Set
from heapq import heappop, heappush
from itertools import compress

from memshift.flow.components import strong_components

Node = int
Transfer = Callable[[int], int]
"""Distributive: what it gives for a set is the union of what it gives for each bit."""
Watcher = Callable[[int], None]
"""Is given the bits that are new at its node, and may add constraints."""


_TANGLE = 2_000
"""A cycle of this many nodes is not worth telling apart."""


class Solver:
    def __init__(
        self,
        is_mild: Callable[[Transfer], bool] = lambda _: False,
        on_tangle: Watcher = lambda _: None,
    ) -> None:
        """A mild transfer changes little, so a tangle of them may share one set, which is safe.

        `on_tangle` is shown what a tangle holds, before that goes any further.
        """
        self._is_mild, self._on_tangle = is_mild, on_tangle
        self._tangles: set[Node] = set()
        self._held: set[Node] | None = set()
        """Most of the graph lies behind the tangles, so their news waits until all else is calm."""
        self._bits: list[int] = []
        self._leaders: list[Node] = []
        """The nodes of a cycle share their bits, and one of them stands for all."""
        self._edges: dict[Node, list[Node]] = {}
        self._transfers: dict[Node, list[tuple[Transfer, Node]]] = {}
        self._transferred: dict[Node, int] = {}
        self._ranks, self._ranked, self._ends = array("i"), array("i"), array("i")
        """Each node's place in the order; and for each place, its node and its cycle's last."""
        self._dirty: set[Node] = set()
        self._watched: list[Node] = []
        self._watchers: list[Watcher] = []
        self._seen: list[int] = []
        self._edge_count = self._ordered_at = self._visits = 0

    def __len__(self) -> int:
        return len(self._bits)

    def __getitem__(self, node: Node) -> int:
        return self._bits[self._leaders[node]]

    def new(self, count: int = 1) -> Node:
        """The first of so many nodes in a row."""
        first = len(self._bits)
        self._bits += [0] * count
        self._leaders += range(first, first + count)
        return first

    def any_of(self, first: Node, count: int, mask: int) -> bool:
        distinct = {
            id(each): each
            for each in map(self._bits.__getitem__, self._leaders[first : first + count])
        }
        return any(bits & mask for bits in distinct.values())

    def seed(self, node: Node, bits: int) -> None:
        node = self._leaders[node]
        old = self._bits[node]
        if (new := old | bits if old else bits) != old:
            self._bits[node] = new
            self._dirty.add(node)

    def flow(self, source: Node, target: Node, transfer: Transfer | None = None) -> None:
        source = self._leaders[source]
        if transfer is None:
            self._edges.setdefault(source, []).append(target)
        else:
            self._transfers.setdefault(source, []).append((transfer, target))
        self._edge_count += 1
        if bits := self._bits[source]:
            self.seed(target, transfer(bits) if transfer else bits)

    def watch(self, node: Node, watcher: Watcher) -> int:
        """Returns its number."""
        self._watched.append(node)
        self._watchers.append(watcher)
        self._seen.append(0)
        return len(self._seen) - 1

    def watch_again(self, numbers: Iterable[int]) -> None:
        """These watchers get all their bits once more."""
        for number in numbers:
            self._seen[number] = 0

    def transfer_again(self, transfers: Set[Transfer]) -> None:
        """These give more than they did, so they get all their bits once more."""
        for node, own in self._transfers.items():
            if self._bits[node] and any(transfer in transfers for transfer, _ in own):
                self._transferred.pop(node, None)
                self._dirty.add(node)

    def step(self) -> bool:
        """Propagates, and tells the watchers. Returns whether there may be more to do."""
        if self._held and not self._dirty:
            self._dirty, self._held = {self._leaders[node] for node in self._held}, None
        while self._dirty:
            if self._is_order_stale() or 4 * self._edge_count > 5 * self._ordered_at:
                self._order()
            self._propagate()
        self._held = self._held or set()
        bits, leaders, seen, told = self._bits, self._leaders, self._seen, False
        for index, node in enumerate(self._watched):
            now, before = bits[leaders[node]], seen[index]
            if now is not before and now != before:
                seen[index], told = now, True
                self._watchers[index](now ^ before if before else now)
        return told or bool(self._held)

    def _is_order_stale(self) -> bool:
        return self._edge_count > self._ordered_at and self._visits > len(self._bits)

    def solve(self) -> None:
        while self.step():
            pass

    def _propagate(self) -> None:
        """In topological order, and round each cycle until it settles, before what lies after."""
        ranks, ends, ranked = self._ranks, self._ends, self._ranked
        edges, transfers, tangles = self._edges, self._transfers, self._tangles
        ranks.extend([-1] * (len(self._bits) - len(ranks)))
        queued, self._dirty = self._dirty, set()
        unranked = [node for node in queued if ranks[node] < 0]
        queue = sorted(ranks[node] for node in queued if ranks[node] >= 0)
        again: list[int] = []
        start = position = end = -1
        shared: dict[int, int] = {}
        while unranked or queue or again:
            if unranked:
                node = unranked.pop()
            else:
                if again and (not queue or queue[0] > end):
                    if self._is_order_stale():
                        self._dirty |= queued
                        return
                    for rank in again:
                        heappush(queue, rank)
                    again, shared = [], {}
                node = ranked[position := heappop(queue)]
                if position > end:
                    end = ends[position]
                    start = position and ends[position - 1] + 1
                    if start > position:
                        start = bisect_left(ends, end, 0, position)
            queued.discard(node)
            if node in tangles and self._held is not None:
                self._held.add(node)
                self._on_tangle(self._bits[node])
                continue
            self._visits += 1
            for target in self._pass_on(node, shared):
                if target in queued or (target not in edges and target not in transfers):
                    continue
                rank = ranks[target]
                if 0 <= rank < start:
                    self._dirty.add(target)  # by an edge that is newer than the order
                    continue
                queued.add(target)
                if rank < 0:
                    unranked.append(target)
                elif rank > position:
                    heappush(queue, rank)
                else:
                    again.append(rank)

    def _pass_on(self, node: Node, shared: dict[int, int]) -> list[Node]:
        """Returns the nodes that grew. Equal sets are one object, since most are equal."""
        bits, leaders, own, grown = self._bits, self._leaders, self._bits[node], []
        for target in self._edges.get(node, ()) if own else ():
            target = leaders[target]
            old = bits[target]
            if not old:
                bits[target] = own
                grown.append(target)
            elif old is not own and (new := old | own) != old:
                bits[target] = own if new == own else shared.setdefault(new, new)
                grown.append(target)
        if transfers := self._transfers.get(node):
            news, self._transferred[node] = own ^ self._transferred.get(node, 0), own
            if node in self._tangles:
                self._on_tangle(news)
            images: dict[Transfer, int] = {}
            for transfer, target in transfers:
                if transfer not in images:
                    images[transfer] = transfer(news)
                target, given = leaders[target], images[transfer]
                old = bits[target]
                if given and (new := old | given if old else given) != old:
                    bits[target] = own if new == own else shared.setdefault(new, new)
                    grown.append(target)
        return grown

    def _order(self) -> None:
        self._ordered_at, self._visits = self._edge_count, 0
        edges, transfers, leaders = self._edges, self._transfers, self._leaders

        def successors(node: Node) -> list[Node]:
            found = list(map(leader_of, edges.get(node, ())))
            if node in transfers:
                found += [leaders[target] for _, target in transfers[node]]
            return found

        leader_of = leaders.__getitem__
        roots = list(compress(range(len(leaders)), self._bits))
        components = strong_components(roots, successors)
        for component in (each for each in components if len(each) > 1):
            self._merge_cycles(component)
        leaders[:] = list(map(leader_of, leaders))
        self._ranks = array("i", [-1]) * len(leaders)
        self._ranked, self._ends = array("i"), array("i")
        for component in reversed(components):
            kept = [node for node in component if leaders[node] == node]
            self._ends.extend([len(self._ranked) + len(kept) - 1] * len(kept))
            for node in kept:
                self._ranks[node] = len(self._ranked)
                self._ranked.append(node)
        self._dirty = {leaders[node] for node in self._dirty}

    def _merge_cycles(self, component: list[Node]) -> None:
        """Round a cycle of plain edges, every node comes to hold the same."""
        leaders, members = self._leaders, set(component)

        def plain(node: Node) -> list[Node]:
            targets = (leaders[each] for each in self._edges.get(node, ()))
            return [each for each in targets if each in members]

        def mild(node: Node) -> list[Node]:
            pairs = self._transfers.get(node, ())
            targets = (leaders[each] for transfer, each in pairs if self._is_mild(transfer))
            return plain(node) + [each for each in targets if each in members]

        tangles = strong_components(component, mild) if len(component) >= _TANGLE else []
        cycles = [each for each in tangles if len(each) >= _TANGLE]
        members.difference_update(*cycles)
        self._tangles.update(cycle[0] for cycle in cycles)
        cycles += strong_components([node for node in component if node in members], plain)
        for cycle in cycles:
            if len(cycle) > 1:
                self._merge(cycle)

    def _merge(self, cycle: list[Node]) -> None:
        leader, bits = cycle[0], 0
        targets: set[Node] = set()
        transfers: dict[tuple[Transfer, Node], None] = {}
        for node in cycle:
            bits |= self._bits[node]
            self._bits[node], self._leaders[node] = 0, leader
            self._transferred.pop(node, None)
            if node in self._tangles:
                self._tangles.add(leader)
            targets.update(self._edges.pop(node, ()))
            transfers.update(dict.fromkeys(self._transfers.pop(node, ())))
        self._bits[leader] = bits
        leaders = self._leaders
        self._edges[leader] = sorted({leaders[leaders[each]] for each in targets} - {leader})
        distinct = ((transfer, leaders[leaders[each]]) for transfer, each in transfers)
        self._transfers[leader] = list(dict.fromkeys(distinct))
        self._dirty.add(leader)
