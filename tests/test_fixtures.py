import pytest

from harness import FIXTURES, Wrong, check_golden, find_fixtures, judge


@pytest.mark.parametrize(
    "path", find_fixtures(FIXTURES), ids=lambda path: path.relative_to(FIXTURES).as_posix()
)
def test_fixture(path, tmp_path):
    judge(path, tmp_path)


def test_each_golden_patch_has_its_fixture():
    fixtures = {path.with_suffix(".patch") for path in find_fixtures(FIXTURES / "arrays")}
    assert set((FIXTURES / "arrays").glob("*.patch")) <= fixtures


def test_a_patch_that_differs_from_its_golden_one_is_wrong():
    path = FIXTURES / "arrays/wrapper.c"
    patch = path.with_suffix(".patch").read_bytes()
    check_golden(path, patch, update=False)
    with pytest.raises(Wrong, match="one more line"):
        check_golden(path, patch + b"+one more line\n", update=False)
