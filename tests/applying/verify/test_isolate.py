from hypothesis import given
from hypothesis import strategies as st

from memshift.applying.verify.isolate import isolate
from memshift.core.model import Change, Finding


def changes(count):
    return [Change(str(number), "a.c", number + 1, ()) for number in range(count)]


def rejecting(is_bad, tried):
    def attempt(accepted, candidates):
        numbers = {int(change.name) for change in (*accepted, *candidates)}
        tried.append(numbers)
        return Finding("", 0, "test-failed", "", "") if is_bad(numbers) else None

    return attempt


@given(st.sets(st.integers(0, 11)))
def test_exactly_the_bad_changes_are_left_out(bad):
    tried = []
    passed, failed = isolate(changes(12), rejecting(bad.intersection, tried))
    good = set(range(12)) - bad
    assert [int(change.name) for change in passed] == sorted(good)
    assert [(cause.path, cause.line) for _, cause in failed] == [
        ("a.c", n + 1) for n in sorted(bad)
    ]
    assert not good or good in tried


def test_of_two_that_fail_only_together_the_first_goes_in():
    _, failed = isolate(changes(6), rejecting({1, 4}.issubset, []))
    assert [change.name for change, _ in failed] == ["4"]


def test_one_bad_change_among_many_takes_few_attempts():
    tried = []
    isolate(changes(64), rejecting({37}.issubset, tried))
    assert len(tried) <= 13
