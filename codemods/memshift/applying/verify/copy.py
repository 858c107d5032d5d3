"""A copy of the project in which nothing leads back to the original."""

import os
import shutil
import stat
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from memshift.applying.verify.build_folders import adapted_pickle, is_configured, is_meson_record
from memshift.applying.verify.paths import PathMap

# gcc would take a precompiled header in place of the edited one.
_PRECOMPILED = (".gch", ".pch")
_NOT_COMPILED = frozenset({".git", ".hg", ".svn", "node_modules", "autom4te.cache", ".vs"})
_LARGE = 16 << 20
_PRODUCT_SUFFIXES = (".o", ".obj", ".lo", ".pdb", ".ipch")
_PRODUCT_MAGIC = (b"\x7fELF", b"!<arch>\n", b"\xcf\xfa\xed\xfe", b"MZ\x90\0")
_LONG_AGO = (1_000_000, 1_000_000)


class Copy:
    """With `whole`, it is fit to build and test in. Otherwise it has what a compiler reads."""

    def __init__(
        self, paths: PathMap, scratch: Path, adapt: Callable[[bytes], bytes], *, whole: bool
    ) -> None:
        self._paths = paths
        self._scratch = scratch
        self._adapt = adapt
        self._whole = whole

    def refresh(self) -> None:
        """Start again from the project as it is."""
        if self._paths.top.exists():
            # Set aside first, since a build may leave folders that cannot be emptied.
            used = self._scratch / f"used-{len(os.listdir(self._scratch))}"
            used.mkdir()
            self._paths.top.rename(used / "copy")
            shutil.rmtree(used / "copy", ignore_errors=True)
        for folder, copy in self._paths.copies.items():
            self._copy_folder(folder, copy)

    def write(self, files: Mapping[str, bytes | None]) -> None:
        """None deletes a file."""
        for path, contents in files.items():
            target = self._paths.copy / path
            target.parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)
            if contents is not None:
                target.write_bytes(self._adapt(contents))

    def _copy_folder(self, folder: Path, target: Path) -> None:
        target.mkdir(parents=True)
        for entry in list(os.scandir(folder)):
            source = folder / entry.name
            if entry.name.endswith(_PRECOMPILED) or source == self._scratch:
                continue
            with suppress(PermissionError):  # the user's build cannot read it either
                if entry.is_symlink():
                    self._copy_link(source, target / entry.name)
                elif entry.is_file():
                    self._copy_file(source, target / entry.name)
                elif not entry.is_dir() or not (self._whole or _may_hold_headers(source)):
                    continue
                elif entry.name == "objects" and ".git" in folder.parts:
                    _borrow_git_objects(source, target / entry.name)
                else:
                    self._copy_folder(source, target / entry.name)

    def _copy_link(self, link: Path, target: Path) -> None:
        real = Path(os.path.realpath(link))
        if copy := self._paths.copy_of(str(real)):
            target.symlink_to(os.path.relpath(copy, target.parent))
        elif self._whole and is_configured(real):
            target.mkdir()  # a build there would compile the original
        elif real.is_dir() or os.access(real, os.X_OK):  # a program finds its files by its place
            target.symlink_to(real)
        elif real.is_file():
            self._copy_file(real, target)

    def _copy_file(self, source: Path, target: Path) -> None:
        status = source.stat()
        if not self._whole and source.name.endswith(_PRODUCT_SUFFIXES):
            return
        # Few users of Windows may make a link.
        if not self._whole and status.st_size > _LARGE and os.name != "nt":
            target.symlink_to(source)
            return
        with source.open("rb") as reader, target.open("wb") as writer:
            start = reader.read(4096)
            if self._whole and is_meson_record(source):
                writer.write(adapted_pickle(start + reader.read(), self._adapt))
            elif b"\0" in start or status.st_size > 16 * _LARGE:
                writer.write(start)
                shutil.copyfileobj(reader, writer)
            else:
                writer.write(self._adapt(start + reader.read()))
        target.chmod(stat.S_IMODE(status.st_mode) | stat.S_IWUSR)
        if source.name.endswith(_PRODUCT_SUFFIXES) or start.startswith(_PRODUCT_MAGIC):
            # Rebuilt even where a Makefile lists no headers, yet kept where it has no rule.
            os.utime(target, _LONG_AGO)
        else:
            os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))


def _may_hold_headers(folder: Path) -> bool:
    return folder.name not in _NOT_COMPILED and not (folder / "pyvenv.cfg").exists()


def _borrow_git_objects(objects: Path, target: Path) -> None:
    """Builds ask git for a version, and the history may be huge."""
    (target / "info").mkdir(parents=True)
    (target / "info" / "alternates").write_bytes(os.fsencode(objects) + b"\n")
