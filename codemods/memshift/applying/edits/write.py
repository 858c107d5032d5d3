"""Write all the rewritten files, or none, whatever stops the process on the way."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from memshift.applying.edits.disk import install, stage, sync_folder, unstage
from memshift.applying.edits.journal import Entry, Journal, Record
from memshift.applying.edits.places import (
    check_unchanged,
    check_writable,
    hard_links,
    place_of,
    read_file,
)
from memshift.core.errors import MemshiftError
from memshift.core.writes import has_written

Contents = Mapping[str, bytes | None]
"""By path. None stands for no file."""


@dataclass(frozen=True)
class Written:
    detached: tuple[str, ...] = ()
    """Files whose hard links outside the project have kept the old contents."""


def write_files(root: Path, originals: Contents, rewritten: Contents) -> Written:
    """Replace `originals` by `rewritten` on disk. A path that `originals` lacks is a new file.

    Nothing is written unless all of `originals` are still there, also those that stay.
    """
    written = _transact(root.resolve(), originals, rewritten, None)
    for path in (path for path, contents in rewritten.items() if contents is None):
        with suppress(OSError):  # the folder holds more
            (root / path).parent.rmdir()
    return written


def undo_last_write(root: Path) -> tuple[str, ...]:
    """Put back what the last write replaced, and name those files."""
    record = Journal(root).last()
    if record is None:
        return ()
    if record.is_undo:  # it may have been killed before this last step
        _remove_folders(root, record.emptied_folders)
        return ()
    now = {name: read_file(root, name) for entry in record.entries for name in entry.names}
    pairs = [(name, entry) for entry in record.entries for name in entry.names]
    if edited := [name for name, entry in pairs if now[name] not in (entry.new, entry.old)]:
        verb = "has" if len(edited) == 1 else "have"
        raise MemshiftError(
            f"{', '.join(edited)} {verb} been edited since the last apply, and undoing it would "
            "lose that work. Nothing was restored"
        )
    restored = {name: entry.old for name, entry in pairs if now[name] != entry.old}
    if restored:
        _transact(root, now, restored, record)
        _remove_folders(root, record.new_folders)
    return tuple(sorted(restored))


def recover(root: Path) -> Record | None:
    """Take back a write that was cut short, if there was one."""
    journal = Journal(root)
    record = journal.pending()
    if record is None:
        return None
    for entry in record.entries:
        for name in entry.names:
            if not _is_ours(read_file(root, name), entry):
                raise MemshiftError(
                    f"an earlier write was cut short, and {name} has been edited since. Set that "
                    "edit aside and run again, to get the old files back. To keep the project as "
                    f"it is, perhaps half rewritten, delete {journal.pending_path}"
                )
    try:
        _roll_back(root, record, journal)
    except OSError as error:
        raise MemshiftError(
            f"an earlier write was cut short, and cannot be taken back: {_cause(error, root)}"
        ) from error
    return record


def _transact(
    root: Path, originals: Contents, rewritten: Contents, undone: Record | None
) -> Written:
    expected = {**dict.fromkeys(rewritten), **originals}
    files = {path: place_of(root, path) for path in sorted(rewritten)}
    check_unchanged(root, expected)
    check_writable(root, [path for path in files if expected[path] is not None])
    if not files:
        return Written()
    links = hard_links(root, files.values())
    detached = tuple(
        p for p, f in files.items() if f.exists() and f.stat().st_nlink > len(links[f])
    )
    entries = _entries(
        root, {path: links[file] for path, file in files.items()}, expected, rewritten
    )
    missing = {folder for file in files.values() for folder in file.parents if not folder.exists()}
    record = Record(
        entries=entries,
        new_folders=_encoded(root, sorted(missing)),
        is_undo=undone is not None,
        emptied_folders=undone.new_folders if undone else (),
    )
    journal = Journal(root)
    try:
        journal.begin(record)
        _carry_out(root, record, expected)
        journal.commit()
        has_written.set()
    except BaseException as error:
        outcome = "no file was changed"
        try:
            if journal.pending_path.exists():
                _roll_back(root, record, journal)
        except OSError:
            has_written.set()
            outcome = "the next run of memshift will put the old files back"
        if not isinstance(error, OSError):
            raise
        raise MemshiftError(f"{_cause(error, root)}; {outcome}") from error
    return Written(detached)


def _entries(
    root: Path, links: Mapping[str, tuple[Path, ...]], old: Contents, new: Contents
) -> tuple[Entry, ...]:
    first_names: dict[tuple[Path, ...], str] = {}
    for path, names in links.items():
        other = first_names.setdefault(names, path)
        if new[other] != new[path]:
            raise MemshiftError(
                f"{other} and {path} are links to one file, but need different edits: "
                "make one of them a copy"
            )
    return tuple(Entry(_encoded(root, names), old[p], new[p]) for names, p in first_names.items())


def _encoded(root: Path, places: Iterable[Path]) -> tuple[bytes, ...]:
    return tuple(os.fsencode(place.relative_to(root).as_posix()) for place in places)


def _links(root: Path, entry: Entry) -> list[Path]:
    return [place_of(root, name) for name in entry.names]


def _carry_out(root: Path, record: Record, expected: Contents) -> None:
    """Everything that takes space comes first, so that a full disk finds the old files intact."""
    for folder in record.new_folders:
        (root / os.fsdecode(folder)).mkdir()
    work = [(_links(root, entry), entry.new) for entry in record.entries]
    staged = [new is not None and stage(links, new) for links, new in work]
    check_unchanged(root, expected)  # staging waits for the disk, which leaves time for an edit
    for (links, new), is_staged in zip(work, staged, strict=True):
        install(links, new, is_staged)
    _sync(root, record)


def _roll_back(root: Path, record: Record, journal: Journal) -> None:
    for entry in record.entries:
        unstage(_links(root, entry))
    for entry in record.entries:
        links = _links(root, entry)
        now = [read_file(root, name) for name in entry.names]
        is_intact = all(contents == entry.old for contents in now)
        if is_intact and (entry.old is None or all(map(links[0].samefile, links))):
            continue
        if all(_is_ours(contents, entry) for contents in now):
            install(links, entry.old, entry.old is not None and stage(links, entry.old))
    _remove_folders(root, record.new_folders)
    _sync(root, record)
    journal.abandon()


def _is_ours(contents: bytes | None, entry: Entry) -> bool:
    """Whether it is the old file, the new one, or one of them half written over the other."""
    old, new = entry.old, entry.new
    if contents in (old, new):
        return True
    if contents is None or old is None or new is None:
        return False
    shortest, longest = sorted((len(old), len(new)))
    return shortest <= len(contents) <= longest and all(
        bytes([byte]) in (old[at : at + 1], new[at : at + 1]) for at, byte in enumerate(contents)
    )


def _remove_folders(root: Path, folders: Sequence[bytes]) -> None:
    for folder in reversed(folders):
        with suppress(OSError):  # the user has put something there
            place_of(root, os.fsdecode(folder)).rmdir()


def _sync(root: Path, record: Record) -> None:
    for folder in {link.parent for entry in record.entries for link in _links(root, entry)}:
        sync_folder(folder)


def _cause(error: OSError, root: Path) -> str:
    place = os.path.dirname(os.fsdecode(error.filename)) if error.filename else root
    return f"cannot write in {place}: {error.strerror}"
