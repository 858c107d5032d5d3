"""One walk over the project's folders, for the names of its sources and build files."""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from memshift.core.git import ask_git, repository_of
from memshift.project.root import relative_path

_CXX_SUFFIXES = (".cc", ".cp", ".cpp", ".cxx", ".c++", ".ixx", ".cppm", ".ccm", ".cxxm", ".mpp")
_SOURCE = re.compile(
    rf"(?:{'|'.join(map(re.escape, _CXX_SUFFIXES))}"
    r"|\.(?:[ch]|hh|hpp|hxx|h\+\+|inc|inl|ipp|tcc|tpp|txx|def|tbl|y|yy|ypp|l|ll|lex"
    r"|cu|cuh|hip|cl|clh|ocl|opencl|m|mm))(?:\.in|\.cmake|\.cmakein|\.meson)?\Z",
    re.IGNORECASE,
)
_COMPANION = re.compile(r"\.(?:pyw?|pyx|pxd|pxi|cdef|i|swg|rs|[fF](?:90|95|03|08|or|pp)?)\Z")
_TEMPLATE_SUFFIX = re.compile(r"\.(?:in|cmake|cmakein|meson)\Z")
_BUILD_FOLDER = re.compile(r"[^/]*build[^/]*/", re.IGNORECASE)
_BUILD_FILE = re.compile(
    r"CMakeLists\.txt|meson\.build|(?:GNUm|M|m)akefile(?:\.in)?|.*\.(?:am|cmake|mk)", re.DOTALL
)
VISUAL_STUDIO_SUFFIXES = (".sln", ".slnx", ".vcxproj", ".vcproj")
_FOREIGN_FOLDERS = frozenset(
    {".git", ".hg", ".svn", "node_modules", "CMakeFiles", "meson-private", "autom4te.cache"}
)
_INSTALLED_PACKAGES = re.compile(r"(?:^|/)(?:site|dist)-packages/")
_ENVIRONMENT_MARKERS = frozenset({"pyvenv.cfg", "conda-meta"})


@dataclass(frozen=True)
class Tree:
    """Paths are relative to the root."""

    root: Path
    files: frozenset[str]
    """The real sources, ignored ones too."""
    links: Mapping[str, str | None]
    """Other names for sources, through symlinks. None stands for a file outside the project."""
    ignored: frozenset[str]
    """The files that git ignores."""
    build_files: tuple[str, ...]
    unreadable: tuple[str, ...]
    """The folders that we may not look into."""
    companions: frozenset[str] = frozenset()
    """The files in other languages, which may mirror the C or hold kernels."""
    others: frozenset[str] = frozenset()
    """Every file that has no source's name, though a source may still include it."""
    linked_outside: tuple[str, ...] = ()
    """The sources that a symlink leads out of the project to, by their names through it."""

    @property
    def visual_studio(self) -> list[str]:
        """Its solutions and projects."""
        paths = self.others - self.ignored
        return sorted(path for path in paths if path.lower().endswith(VISUAL_STUDIO_SUFFIXES))

    @property
    def vcxprojs(self) -> list[str]:
        paths = (path for path in self.visual_studio if path.lower().endswith(".vcxproj"))
        return [path for path in paths if not self._is_cmakes(path)]

    @property
    def pbxprojs(self) -> list[str]:
        """The file inside each `.xcodeproj`."""
        paths = (p for p in self.others - self.ignored if p.endswith(".xcodeproj/project.pbxproj"))
        return sorted(path for path in paths if not self._is_cmakes(posixpath.dirname(path)))

    def _is_cmakes(self, project: str) -> bool:
        return (self.root / project).with_name("cmake_install.cmake").exists()

    def real(self, name: str) -> str | None:
        return name if name in self.files else self.links.get(name)

    def looks_generated(self, path: str) -> bool:
        return path in self.ignored or _BUILD_FOLDER.match(path) is not None

    def read_build_file(self, path: str) -> str:
        return (self.root / path).read_text("utf-8-sig", "surrogateescape")

    def __contains__(self, name: str) -> bool:
        return name in self.files or name in self.links


def language_of(path: str) -> Literal["c", "c++"] | None:
    """The language of a file that compiles by itself."""
    if path.endswith((".c", ".m")):
        return "c"
    is_cxx = path.endswith((".C", ".mm")) or path.lower().endswith((*_CXX_SUFFIXES, ".cu", ".hip"))
    return "c++" if is_cxx else None


def is_objective(path: str) -> bool:
    return path.endswith((".m", ".mm"))


def is_companion(path: str) -> bool:
    """Whether it is Python, Cython, SWIG, Rust or Fortran."""
    return _COMPANION.search(path) is not None


def is_code(path: str) -> bool:
    """Whether its name is that of a source or a build file."""
    name = posixpath.basename(path)
    return bool(_SOURCE.search(name) or is_companion(name) or _BUILD_FILE.fullmatch(name))


def is_python(path: str) -> bool:
    return path.endswith((".py", ".pyw"))


def template_output(path: str) -> str | None:
    """`config.h` for `config.h.in`. None for a file that is no template."""
    output = _TEMPLATE_SUFFIX.sub("", path)
    return output if output != path else None


def shared_folders(first: str, second: str) -> int:
    """How near two folders are: the number of leading parts that they have in common."""
    common = posixpath.commonpath([first, second])
    return common.count("/") + 1 if common else 0


def walk_project(root: Path, scope: Sequence[str]) -> Tree:
    files: set[str] = set()
    build_files: list[str] = []
    unreadable: list[str] = []
    companions: list[str] = []
    others: list[str] = []
    outside: list[str] = []
    targets: dict[str, str] = {}
    for name, entry in _entries(root):
        if entry.is_symlink():
            targets[name] = os.path.realpath(entry.path)
        elif entry.is_dir():
            unreadable.append(name)
        elif _SOURCE.search(entry.name) and entry.is_file():
            files.add(name)
        elif _BUILD_FILE.fullmatch(entry.name) and entry.is_file():
            build_files.append(name)
        elif entry.is_file():
            others.append(name)
            if is_companion(entry.name) and os.access(entry, os.R_OK):
                companions.append(name)
    links: dict[str, str | None] = {}
    for name, target in targets.items():
        real = relative_path(target, root)
        if _SOURCE.search(name) and os.path.isfile(target):
            links[name] = real
            files.update([real] if real else [])
            outside += [] if real else [name]
        elif real and os.path.isdir(target):
            prefix = "" if real == "." else real + "/"
            links |= {f"{name}/{f[len(prefix) :]}": f for f in files if f.startswith(prefix)}
        elif os.path.isdir(target) and not root.is_relative_to(target):
            outside += (f"{name}/{inner}" for inner in _sources_in(Path(target)))
    ignored = _git_ignored(root, scope)
    return Tree(
        root,
        frozenset(files),
        links,
        frozenset(name for name in (*files, *others) if _lies_in(name, ignored)),
        tuple(sorted(name for name in build_files if not _lies_in(name, ignored))),
        tuple(sorted(name for name in unreadable if not _lies_in(name, ignored))),
        frozenset(
            name
            for name in companions
            if not _lies_in(name, ignored) and not _INSTALLED_PACKAGES.search(name)
        ),
        frozenset(others),
        tuple(sorted(name for name in outside if not _lies_in(name, ignored))),
    )


def _sources_in(folder: Path) -> list[str]:
    if not os.access(folder, os.R_OK | os.X_OK):
        return []
    return [name for name, entry in _entries(folder) if _SOURCE.search(name) and entry.is_file()]


def _entries(root: Path) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Everything but the folders that can be entered. Symlinks are not followed."""
    pending = [""]
    while pending:
        folder = pending.pop()
        entries = list(os.scandir(root / folder))
        if folder and any(_marks_another_tree(entry, root) for entry in entries):
            continue
        for entry in entries:
            if entry.name in _FOREIGN_FOLDERS:
                continue
            if entry.is_dir(follow_symlinks=False) and os.access(entry, os.R_OK | os.X_OK):
                pending.append(f"{folder}{entry.name}/")
            else:
                yield folder + entry.name, entry


def _marks_another_tree(entry: os.DirEntry[str], root: Path) -> bool:
    """An environment, or another work tree of the project's own repository."""
    if entry.name == ".git" and entry.is_file():
        folder = Path(entry).parent
        return bool(own := repository_of(folder)) and own == repository_of(root)
    return entry.name in _ENVIRONMENT_MARKERS


def _git_ignored(root: Path, scope: Sequence[str]) -> frozenset[str]:
    """Ignored files and folders, except those that the user points us into."""
    listing = ask_git(
        root, "ls-files", "-z", "-o", "--ignored", "--exclude-standard", "--directory"
    )
    names = {name.rstrip("/") for name in os.fsdecode(listing).split("\0") if name}
    return frozenset(
        name
        for name in names - {"."}
        if not any(top == name or top.startswith(name + "/") for top in scope)
    )


def _lies_in(path: str, tops: frozenset[str]) -> bool:
    while tops and path:
        if path in tops:
            return True
        path = posixpath.dirname(path)
    return False
