import pytest

from platforms.waves import hide_cross_compilers


@pytest.fixture
def root(tmp_path, monkeypatch):
    """An empty project, with a space in its name."""
    for name in ("CC", "CXX", "SDKROOT"):
        monkeypatch.delenv(name, raising=False)
    folder = tmp_path.resolve() / "my project"
    folder.mkdir()
    return folder


@pytest.fixture
def bare_host(tmp_path, monkeypatch):
    """This machine has no other platform's compiler or headers."""
    hide_cross_compilers(tmp_path, monkeypatch)
