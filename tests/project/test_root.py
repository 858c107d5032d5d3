import pytest

from memshift.core.errors import MemshiftError
from memshift.project.load import load_project
from project.layout import MAIN, codes, git_init, write


def test_the_nearest_config_wins_over_the_git_work_tree(root):
    git_init(root)
    write(root, {"memshift.toml": "", "lib/memshift.toml": "", "lib/src/a.c": MAIN})
    project = load_project(["lib/src"])
    assert (project.root, project.scope) == (root / "lib", ("src",))


def test_a_config_above_wins_over_a_nearer_work_tree(root):
    write(root, {"memshift.toml": "", "vendor/a.c": MAIN})
    git_init(root / "vendor")
    assert load_project(["vendor"]).root == root


def test_the_git_work_tree_is_found_from_a_subfolder(root, monkeypatch):
    git_init(root)
    write(root, {"src/a.c": MAIN, "other/b.c": MAIN})
    monkeypatch.chdir(root / "src")
    project = load_project()
    assert (project.root, project.scope) == (root, ("src",))
    assert set(project.sources) == {"src/a.c", "other/b.c"}


def test_the_current_folder_is_the_project_if_it_holds_the_path(root):
    write(root, {"src/a.c": MAIN})
    project = load_project(["src/a.c"])
    assert (project.root, project.scope) == (root, ("src/a.c",))


@pytest.mark.parametrize(("path", "scope"), [("../far", "."), ("../far/a.c", "a.c")])
def test_otherwise_the_path_is_the_project(root, path, scope):
    write(root.parent, {"far/a.c": MAIN})
    project = load_project([path])
    assert (project.root, project.scope) == (root.parent / "far", (scope,))


def test_a_project_reached_through_a_symlink_has_its_real_root(root):
    write(root, {"a.c": MAIN})
    (root.parent / "link").symlink_to(root)
    assert load_project([root.parent / "link"]).root == root


def test_scope_covers_whole_path_components(root):
    write(root, {"src/a.c": MAIN, "src2/b.c": MAIN, "c.c": MAIN})
    project = load_project(["src/", "./c.c"])
    assert [path for path in project.sources if project.in_scope(path)] == ["c.c", "src/a.c"]


def test_a_missing_path_is_named(root):
    with pytest.raises(MemshiftError, match="nowhere: no such file or folder"):
        load_project(["nowhere"])


def test_paths_in_two_projects_are_refused(root):
    write(root, {"a/memshift.toml": "", "b/memshift.toml": ""})
    with pytest.raises(MemshiftError, match=r"different projects, .*/a and .*/b"):
        load_project(["a", "b"])


def test_a_deleted_current_folder_is_an_error(root):
    root.rmdir()
    with pytest.raises(MemshiftError, match="cannot read the current folder"):
        load_project()


def test_a_path_with_no_source_gets_a_note(root):
    write(root, {"src/a.c": MAIN, "docs/index.md": ""})
    assert "no-sources" in codes(load_project(["docs"]))
    assert "no-sources" not in codes(load_project(["src"]))
