"""Rare combinations that a short seeded run does not reach."""

import pytest

from differential import trial
from differential.recipe import Recipe


def verdict_on(toolchain, line):
    (verdict,) = trial.Tester(toolchain).judge([Recipe.parse(line)])
    return verdict


@pytest.mark.parametrize(
    "line",
    [
        "layout.inline allocator.plugged_in length=1 step.resize=1",
        "files.allocator_in_a_header allocator.rounding_wrapper length=1",
        "bound.four allocator.pool configuration.advised project.all_arrays length=1",
        "owner.union_of_objects failure.longjmp allocator.zeroing_wrapper length=1",
        "allocator.scrubbing owner.union_of_objects length=1",
        "allocator.pool configuration.advised owner.base_struct length=1",
        "layout.inline allocator.size_classes owner.union_of_objects length=16",
        "layout.inline allocator.embedder configuration.advised length=3 step.resize=150",
        "bound.one allocator.pool configuration.advised project.all_arrays length=1",
        "layout.shifted_with_room allocator.plugged_in owner.ring_of_bytes length=3",
    ],
)
def test_it_converts_and_behaves_as_before(toolchain, line):
    verdict = verdict_on(toolchain, line)
    assert verdict.complaint is None
    assert verdict.runs


@pytest.mark.parametrize(
    "line",
    [
        "allocator.scrubbing owner.ring_of_bytes length=1 step.sort_objects=16",
        "files.allocator_in_a_header allocator.scrubbing length=1",
        "element.char count.short padding.bit_fields length=33 hazard.name_runs_into_the_array=33",
        "element.row length=1 hazard.member_indexed_in_a_callee=1",
        "placement.metal allocator.plugged_in configuration.advised owner.collector length=1",
        "layout.carved bound.pointer element.padded_struct formula.carved_sum "
        "regions.two_in_a_chain length=2 hazard.carved_loop_over_both=1",
    ],
)
def test_it_is_not_rewritten_wrongly(toolchain, line):
    assert verdict_on(toolchain, line).fault is None


def test_two_structs_share_the_twin_of_a_call_through_a_pointer(toolchain):
    lines = [
        "allocator.plugged_in owner.tagged_word length=1",
        "allocator.nested_wrappers owner.ring_of_bytes length=5",
    ]
    for verdict in trial.Tester(toolchain).judge([Recipe.parse(line) for line in lines]):
        assert verdict.complaint is None
        assert verdict.runs
