"""The one solver: sets of bits flow along edges until nothing changes.

Everything in it only grows, so a constraint can be added at any time and none takes a bit away.
"""

from collections.abc import Callable, Iterable
from heapq import heapify, heappop, heappush

Node = int
Transfer = Callable[[int], int]
"""Monotone: more bits in never means fewer out."""
Watcher = Callable[[int], None]
"""Is given the bits that are new at its node, and may add constraints."""


class Solver:
    def __init__(self) -> None:
        self._bits: list[int] = []
        self._leaders: list[Node] = []
        """The nodes of a cycle share their bits, and one of them stands for all."""
        self._edges: dict[Node, list[Node]] = {}
        self._transfers: dict[Node, list[tuple[Transfer, Node]]] = {}
        self._ranks: dict[Node, int] = {}
        self._dirty: set[Node] = set()
        self._watched: list[Node] = []
        self._watchers: list[Watcher] = []
        self._seen: list[int] = []
        self._edge_count = self._ordered_at = 0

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

    def watch(self, node: Node, watcher: Watcher) -> None:
        self._watched.append(node)
        self._watchers.append(watcher)
        self._seen.append(0)

    def step(self) -> bool:
        """Propagates, and tells the watchers. Returns whether any of them had news."""
        if 4 * self._edge_count > 5 * self._ordered_at:
            self._order()
        self._propagate()
        bits, leaders, seen, told = self._bits, self._leaders, self._seen, False
        for index, node in enumerate(self._watched):
            now, before = bits[leaders[node]], seen[index]
            if now is not before and now != before:
                seen[index], told = now, True
                self._watchers[index](now ^ before if before else now)
        return told or bool(self._dirty)

    def solve(self) -> None:
        while self.step():
            pass

    def _propagate(self) -> None:
        """In sweeps, each in topological order, so that a node is seldom visited twice."""
        bits, leaders, rank = self._bits, self._leaders, self._ranks.get
        edges, transfers = self._edges.get, self._transfers.get
        while self._dirty:
            queued, later = self._dirty, set()
            queue = [(rank(node, -1), node) for node in queued]
            heapify(queue)
            while queue:
                position, node = heappop(queue)
                queued.discard(node)
                own = bits[node]
                outputs = [(own, target) for target in edges(node, ())]
                for transfer, target in transfers(node, ()):
                    outputs.append((transfer(own), target))
                for given, target in outputs:
                    target = leaders[target]
                    old = bits[target]
                    if old is given or (new := old | given if old else given) == old:
                        continue
                    bits[target] = given if new == given else new
                    if target not in queued:
                        if (next_position := rank(target, -1)) > position:
                            queued.add(target)
                            heappush(queue, (next_position, target))
                        else:
                            later.add(target)
            self._dirty = later

    def _order(self) -> None:
        self._ordered_at = self._edge_count
        reached = self._postorder(node for node, bits in enumerate(self._bits) if bits)
        for cycle in self._cycles(reached):
            self._merge(cycle)
        leaders = self._leaders
        leaders[:] = [leaders[node] for node in leaders]
        self._ranks = {leaders[node]: len(reached) - index for index, node in enumerate(reached)}
        self._dirty = {leaders[node] for node in self._dirty}

    def _postorder(self, roots: Iterable[Node]) -> list[Node]:
        leaders, edges, transfers = self._leaders, self._edges.get, self._transfers.get
        order: list[Node] = []
        seen = bytearray(len(leaders))
        stack = [leaders[root] for root in roots]
        while stack:
            node = stack.pop()
            if node < 0:
                order.append(~node)
            elif not seen[node]:
                seen[node] = True
                stack.append(~node)
                stack += [leaders[target] for target in edges(node, ())]
                stack += [leaders[target] for _, target in transfers(node, ())]
        return order

    def _cycles(self, nodes: list[Node]) -> list[list[Node]]:
        """The strongly connected components of the plain edges, after Tarjan."""
        leaders, edges, done = self._leaders, self._edges, len(self._leaders) + 1
        low, cycles = [0] * len(leaders), []
        waiting: list[Node] = []
        for root in nodes:
            if low[root] or root not in edges:
                continue
            waiting.append(root)
            low[root] = len(waiting)
            stack = [(root, len(waiting), iter(edges[root]))]
            while stack:
                node, depth, targets = stack[-1]
                for target in targets:
                    target = leaders[target]
                    if low[target]:
                        low[node] = min(low[node], low[target])
                    elif target in edges:
                        waiting.append(target)
                        low[target] = len(waiting)
                        stack.append((target, len(waiting), iter(edges[target])))
                        break
                else:
                    stack.pop()
                    if low[node] < depth:
                        low[stack[-1][0]] = min(low[stack[-1][0]], low[node])
                        continue
                    cycle, waiting[depth - 1 :] = waiting[depth - 1 :], []
                    for member in cycle:
                        low[member] = done
                    cycles += [cycle] if len(cycle) > 1 else []
        return cycles

    def _merge(self, cycle: list[Node]) -> None:
        leader, bits = cycle[0], 0
        targets: set[Node] = set()
        transfers: dict[tuple[Transfer, Node], None] = {}
        for node in cycle:
            bits |= self._bits[node]
            self._bits[node], self._leaders[node] = 0, leader
            targets.update(self._edges.pop(node, ()))
            transfers.update(dict.fromkeys(self._transfers.pop(node, ())))
        self._bits[leader] = bits
        self._edges[leader] = sorted(targets.difference(cycle))
        self._transfers[leader] = list(transfers)
        self._dirty.add(leader)
