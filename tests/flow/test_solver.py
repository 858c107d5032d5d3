import random

import pytest

from memshift.flow.solver import Solver


def solver_of(count):
    solver = Solver()
    solver.new(count)
    return solver


def solved(solver):
    solver.solve()
    return [solver[node] for node in range(len(solver))]


def test_nodes_are_numbered_in_a_row_and_start_empty():
    solver = Solver()
    assert (solver.new(3), solver.new()) == (0, 3)
    assert solved(solver) == [0] * 4


def test_bits_flow_forwards_and_join():
    solver = solver_of(5)
    for source, target in [(2, 3), (0, 2), (1, 2)]:
        solver.flow(source, target)
    solver.seed(0, 1)
    solver.seed(1, 2)
    assert solved(solver) == [1, 2, 3, 3, 0]
    assert solver.any_of(0, 2, 2)
    assert not solver.any_of(0, 1, 2)


def test_a_transfer_maps_what_passes():
    solver = solver_of(3)
    solver.flow(0, 1, lambda bits: bits & 0b110)
    solver.flow(1, 2, lambda bits: bits << 100)
    solver.seed(0, 0b011)
    assert solved(solver) == [0b011, 0b010, 0b010 << 100]


def test_the_nodes_of_a_cycle_share_what_any_of_them_gets_later():
    solver = solver_of(6)
    for source, target in [(0, 1), (1, 2), (2, 0), (1, 3)]:
        solver.flow(source, target)
    solver.seed(0, 1)
    assert solved(solver) == [1, 1, 1, 1, 0, 0]
    solver.seed(4, 2)
    solver.flow(4, 2)
    solver.flow(1, 5)
    assert solved(solver) == [3, 3, 3, 3, 2, 3]


def test_a_cycle_through_a_transfer_keeps_its_nodes_apart():
    solver = solver_of(2)
    solver.flow(0, 1, lambda bits: bits << 1 & 0b1111)
    solver.flow(1, 0)
    solver.seed(0, 1)
    assert solved(solver) == [0b1111, 0b1110]


def test_a_long_cycle_needs_no_recursion():
    solver = solver_of(5000)
    for node in range(5000):
        solver.flow(node, (node + 1) % 5000)
    solver.seed(7, 1)
    assert set(solved(solver)) == {1}


def test_a_watcher_is_told_each_bit_once_also_if_it_comes_late():
    solver, told = solver_of(2), []
    solver.flow(0, 1)
    solver.seed(0, 0b011)
    solver.solve()
    solver.watch(1, told.append)
    solver.solve()
    solver.seed(0, 0b110)
    solver.solve()
    assert told == [0b011, 0b100]


def test_a_watcher_may_add_nodes_edges_and_watchers():
    solver, told = solver_of(1), []

    def extend(bits):
        node = solver.new()
        solver.flow(0, node, lambda bits: bits << 1)
        solver.watch(node, told.append)

    solver.watch(0, extend)
    solver.seed(0, 1)
    assert solved(solver) == [1, 2]
    assert told == [2]


def naive(count, seeds, edges):
    """An edge with a gate is open once the gate's node has the gate's bit."""
    bits, before = [0] * count, None
    for node, seed in seeds:
        bits[node] |= seed
    while bits != before:
        before = list(bits)
        for source, target, transfer, gate in edges:
            if gate is None or bits[gate[0]] & gate[1]:
                bits[target] |= transfer(bits[source]) if transfer else bits[source]
    return bits


TRANSFERS = [
    *[None] * 5,
    lambda bits: bits & 0x55,
    lambda bits: bits << 1 & 0xFF,
    lambda bits: 0x80 if bits & 0b11 else 0,
]


def add_edge(solver, source, target, transfer, gate):
    if gate is None:
        solver.flow(source, target, transfer)
    else:
        solver.watch(gate[0], lambda new: new & gate[1] and solver.flow(source, target, transfer))


@pytest.mark.parametrize("first", range(0, 1000, 250))
def test_it_finds_the_least_fixed_point_in_whatever_order_constraints_come(first):
    for seed in range(first, first + 250):
        draw = random.Random(seed)
        count = draw.randint(1, 25)
        solver, seeds, edges = solver_of(count), [], []
        told = [[] for _ in range(count)]
        for node in range(count):
            solver.watch(node, told[node].append)
        for _ in range(draw.randint(1, 4 * count)):
            node, other, third = (draw.randrange(count) for _ in range(3))
            bit, choice = 1 << draw.randrange(8), draw.random()
            if choice < 0.15:
                seeds.append((node, bit))
                solver.seed(node, bit)
            elif choice < 0.85:
                gate = (third, bit) if choice < 0.3 else None
                edges.append((node, other, draw.choice(TRANSFERS), gate))
                add_edge(solver, *edges[-1])
            elif choice < 0.93:
                solver.step()
            else:
                assert solved(solver) == naive(count, seeds, edges), seed
        # A bit that was told twice would carry.
        assert solved(solver) == naive(count, seeds, edges) == list(map(sum, told)), seed


@pytest.mark.parametrize("seed", range(20))
def test_tangles_only_add_bits_and_hold_nothing_back(monkeypatch, seed):
    monkeypatch.setattr("memshift.flow.solver._TANGLE", 4)
    draw, shown = random.Random(seed), []
    masks = [lambda bits, mask=mask: bits & mask for mask in (0b0111, 0b1110, 0b1011)]
    solver, exact = Solver(lambda transfer: transfer is not masks[0], shown.append), solver_of(40)
    solver.new(40)
    edges = [(n, (n + 1) % 6, masks[1]) for n in range(6)]
    edges += [
        (draw.randrange(40), draw.randrange(40), draw.choice([None, *masks])) for _ in range(50)
    ]
    seeds = [(0, 0b0010), *((draw.randrange(40), 1 << bit) for bit in range(4))]
    for each in (solver, exact):
        for edge in edges[:-5]:
            each.flow(*edge)
        for node, edge in enumerate(edges[-5:]):
            each.watch(node, lambda _, each=each, edge=edge: each.flow(*edge))
        for pair in seeds:
            each.seed(*pair)
    merged = solved(solver)
    assert shown
    assert all(not bits & ~more for bits, more in zip(solved(exact), merged, strict=True))
    for source, target, transfer in edges:
        assert not (transfer(merged[source]) if transfer else merged[source]) & ~merged[target]
