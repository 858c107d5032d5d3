import pytest

from app.sample import FILES, write


@pytest.fixture
def root(tmp_path):
    return write(tmp_path.resolve() / "project", FILES)
