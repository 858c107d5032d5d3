import pytest

from harness import FIXTURES, find_fixtures, judge


@pytest.mark.parametrize(
    "path", find_fixtures(FIXTURES), ids=lambda path: path.relative_to(FIXTURES).as_posix()
)
def test_fixture(path, tmp_path):
    judge(path, tmp_path)
