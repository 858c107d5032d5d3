import errno
import os

import pytest

from memshift.applying.edits import check_writable, write_files
from memshift.core.errors import MemshiftError

OLD = {"a.c": b"old a\r\n", "b.c": b"old b"}
NEW = {"a.c": b"a\r\n", "b.c": b"a longer b"}


@pytest.fixture
def root(tmp_path):
    (tmp_path / "project").mkdir()
    for path, contents in OLD.items():
        (tmp_path / "project" / path).write_bytes(contents)
    return tmp_path / "project"


def on_disk(root):
    return {file.name: file.read_bytes() for file in root.iterdir()}


def test_writes_keep_mode_and_owner_and_renew_the_time(root):
    owner = (1234, 1234) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(root / "a.c", *owner)
    os.utime(root / "a.c", (1, 1))
    (root / "a.c").chmod(0o750)
    write_files(root, OLD, NEW)
    status = (root / "a.c").stat()
    assert on_disk(root) == NEW
    assert (status.st_mode & 0o777, status.st_uid, status.st_gid) == (0o750, *owner)
    assert status.st_mtime > 1


def test_a_symlink_stays_and_its_target_is_edited_once(root):
    (root / "link.c").symlink_to("a.c")
    write_files(root, OLD | {"link.c": OLD["a.c"]}, NEW | {"link.c": NEW["a.c"]})
    assert (root / "link.c").is_symlink()
    assert on_disk(root) == NEW | {"link.c": NEW["a.c"]}


def test_hard_links_stay_linked(root):
    (root / "link.c").hardlink_to(root / "a.c")
    write_files(root, OLD, NEW)
    assert on_disk(root) == NEW | {"link.c": NEW["a.c"]}


def test_two_names_of_one_file_cannot_take_different_edits(root):
    (root / "link.c").hardlink_to(root / "a.c")
    with pytest.raises(MemshiftError, match="links to one file"):
        write_files(root, OLD | {"link.c": OLD["a.c"]}, NEW | {"link.c": b"other"})
    assert (root / "a.c").read_bytes() == OLD["a.c"]


def test_a_file_that_changed_meanwhile_stops_everything(root):
    (root / "b.c").write_bytes(b"edited")
    with pytest.raises(MemshiftError, match=r"b\.c changed since it was read"):
        write_files(root, OLD, NEW)
    assert on_disk(root) == OLD | {"b.c": b"edited"}


def test_a_read_only_file_stops_everything(root):
    (root / "b.c").chmod(0o444)
    with pytest.raises(MemshiftError, match=r"b\.c is read-only"):
        write_files(root, OLD, NEW)
    assert on_disk(root) == OLD


def test_a_missing_file_is_named(root):
    with pytest.raises(MemshiftError, match=r"gone\.c: No such file"):
        check_writable(root, ["gone.c"])


@pytest.mark.parametrize("path", ["../outside.c", "link.c"])
def test_nothing_outside_the_project_is_written(root, path):
    (root.parent / "outside.c").write_bytes(b"theirs")
    (root / "link.c").symlink_to("../outside.c")
    with pytest.raises(MemshiftError, match="outside the project"):
        write_files(root, {path: b"theirs"}, {path: b"ours"})
    assert (root.parent / "outside.c").read_bytes() == b"theirs"


@pytest.mark.parametrize(
    ("failure", "raised"),
    [
        (OSError(errno.ENOSPC, "No space left"), MemshiftError),
        (KeyboardInterrupt(), KeyboardInterrupt),
    ],
)
def test_a_failure_half_way_is_rolled_back(root, monkeypatch, failure, raised):
    replace = os.replace

    def fail_on_b(source, target):
        if target.name == "b.c":
            raise failure
        replace(source, target)

    monkeypatch.setattr(os, "replace", fail_on_b)
    with pytest.raises(raised):
        write_files(root, OLD, NEW)
    assert on_disk(root) == OLD
