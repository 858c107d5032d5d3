import pytest


@pytest.fixture
def root(tmp_path, monkeypatch):
    """An empty project, which is the current folder and has a space in its name."""
    folder = tmp_path.resolve() / "my project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.delenv("CXX", raising=False)
    return folder
