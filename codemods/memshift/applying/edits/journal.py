"""The record of a write: while it lasts, to recover from a crash, and afterwards, to undo it."""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path

import msgspec
import platformdirs

from memshift.applying.edits.disk import rename, sync_folder, write_new
from memshift.core.errors import MemshiftError

_FORMAT_VERSION = 1
_KEPT_SECONDS = 30 * 24 * 3600


class Entry(msgspec.Struct, frozen=True):
    """One file. None stands for its absence."""

    encoded_names: tuple[bytes, ...]
    old: bytes | None
    new: bytes | None

    @property
    def names(self) -> list[str]:
        """Its hard links within the project."""
        return [os.fsdecode(name) for name in self.encoded_names]


class _Versioned(msgspec.Struct, frozen=True):
    version: int = _FORMAT_VERSION


class Record(_Versioned, frozen=True, kw_only=True):
    entries: tuple[Entry, ...]
    new_folders: tuple[bytes, ...] = ()
    """Each after its parent."""
    is_undo: bool = False
    emptied_folders: tuple[bytes, ...] = ()
    """Those that the write which this one undoes had made."""


def state_path(kind: str, root: Path) -> Path:
    """The user's own place for something that belongs to a project."""
    name = hashlib.sha256(os.fsencode(os.path.normcase(root))).hexdigest()[:32]
    return platformdirs.user_state_path("memshift") / kind / name


class Journal:
    """It is never kept among the project's files, where a clone could bring a forged one."""

    def __init__(self, root: Path) -> None:
        git = root / ".git"
        self._shared: Path | None = None
        if git.is_dir() and not git.is_symlink() and os.access(git, os.W_OK):
            self._folder = git / "memshift"
        else:
            self._folder = state_path("journals", root)
            self._shared = self._folder.parent
        self.pending_path = self._folder / "pending"
        self._last_path = self._folder / "last"

    def pending(self) -> Record | None:
        """A write that was begun and not finished."""
        return _read(self.pending_path)

    def last(self) -> Record | None:
        return _read(self._last_path)

    def begin(self, record: Record) -> None:
        draft = self._folder / "draft"
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_new(draft, msgspec.msgpack.encode(record))
            rename(draft, self.pending_path)
            sync_folder(self._folder)
        except BaseException:
            with suppress(OSError):
                draft.unlink(missing_ok=True)
                self.pending_path.unlink(missing_ok=True)
            raise

    def commit(self) -> None:
        """The one step at which the write counts as done."""
        rename(self.pending_path, self._last_path)
        with suppress(OSError):
            sync_folder(self._folder)
            self._forget_old_projects()

    def abandon(self) -> None:
        self.pending_path.unlink()

    def _forget_old_projects(self) -> None:
        if not self._shared:
            return
        for record in self._shared.glob("*/last"):
            if record.stat().st_mtime < time.time() - _KEPT_SECONDS:
                record.unlink()
                record.parent.rmdir()


def _read(path: Path) -> Record | None:
    if not os.path.exists(path):
        return None
    try:
        stored = path.read_bytes()
        version = msgspec.msgpack.decode(stored, type=_Versioned).version
        if version != _FORMAT_VERSION:
            raise MemshiftError(
                f"the journal {path} has version {version}, and this memshift reads version "
                f"{_FORMAT_VERSION}: run the memshift that wrote it"
            )
        return msgspec.msgpack.decode(stored, type=Record)
    except (OSError, msgspec.DecodeError) as error:
        raise MemshiftError(
            f"cannot read the journal {path}: {error}. Check the project's files, then delete it"
        ) from error
