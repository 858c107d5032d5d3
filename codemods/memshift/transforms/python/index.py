"""The project's Python files as text: enough to tell which few are worth parsing."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache, cached_property

from memshift.csource.text import words_of
from memshift.project.tree import is_python, shared_folders

_IMPORT = re.compile(
    rb"from[ \t]+(\.*)[ \t]*([\w.]*)[ \t]+import\b[ \t]*(\([^)]*\)|(?:\\\r?\n|[^\r\n#])*)"
    rb"|import[ \t]+([\w., \t]+)"
)
_BINDING_WORDS = (b"ctypes", b"cffi", b"_fields_", b"cdef")
_FFI_OBJECT = re.compile(rb"ffi(?<![a-z]ffi)\b")
_NEVER_THE_PROJECTS = ("ctypes", "cffi", "numpy")


class PythonIndex:
    def __init__(self, sources: Mapping[str, bytes]) -> None:
        self.texts = {path: data for path, data in sources.items() if is_python(path)}
        self.words = cache(self._words)
        self.imports = cache(self._imports)
        self.binds = cache(self._binds)

    def _words(self, path: str) -> set[str]:
        return {word.decode(errors="replace") for word in words_of(self.texts[path])}

    def _binds(self, path: str) -> bool:
        """Whether it speaks of ctypes or cffi."""
        data = self.texts[path]
        return any(word in data for word in _BINDING_WORDS) or self.uses_cffi(path)

    def uses_cffi(self, path: str) -> bool:
        return b"cffi" in self.texts[path] or _FFI_OBJECT.search(self.texts[path]) is not None

    @cached_property
    def bindings(self) -> frozenset[str]:
        return frozenset(filter(self.binds, self.texts))

    def mentioning(self, words: Collection[str]) -> list[str]:
        wanted = {word.encode(errors="surrogateescape") for word in words}
        if len(wanted) > 20:
            return [path for path in self.texts if not self.words(path).isdisjoint(words)]
        likely = (path for path, data in self.texts.items() if any(w in data for w in wanted))
        return [path for path in likely if not self.words(path).isdisjoint(words)]

    def reaching(self, paths: Iterable[str], goals: Collection[str]) -> list[str]:
        """Those of the paths that are one of the goals, or import one, however indirectly."""
        return [path for path in paths if any(each in goals for each in self.closure(path))]

    def closure(self, path: str) -> Iterator[str]:
        """The file and all that it imports, the nearest first."""
        queue, seen = [path], {path}
        for each in queue:
            yield each
            queue += sorted(self.imports(each) - seen)
            seen |= self.imports(each)

    def _imports(self, path: str) -> set[str]:
        found: set[str | None] = set()
        for match in _IMPORT.finditer(self.texts[path]):
            dots, module, names, plain = (group.decode("latin-1") for group in match.groups(b""))
            dotted = [f"{module}.{name}".strip(".") for name in re.findall(r"\w+", names)]
            for name in re.findall(r"[\w.]+", plain) or (module, *dotted):
                found.add(self.module(name, path, len(dots)))
        return {each for each in found if each and each in self.texts}

    def module(self, dotted: str, importer: str, level: int = 0) -> str | None:
        """The file behind an import. A package without one gets the name that it would have."""
        tail, here = dotted.replace(".", "/"), posixpath.dirname(importer)
        if level:
            return self._at(posixpath.normpath(posixpath.join(here, "../" * (level - 1), tail)))
        if dotted.partition(".")[0] in _NEVER_THE_PROJECTS:
            return None
        stems = (s for s in self._stems.get(posixpath.basename(tail), ()) if _ends_in(s, tail))
        roots = {stem[: -len(tail)].rstrip("/"): stem for stem in stems}
        usable = [r for r in roots if r == here or _package_file(r) not in self.texts]
        nearest = max(usable, key=lambda r: (shared_folders(r, here), -len(r)), default=None)
        return None if nearest is None else self._at(roots[nearest])

    def submodule(self, package: str, name: str) -> str | None:
        is_package = posixpath.basename(package) == "__init__.py"
        return self._at(posixpath.join(posixpath.dirname(package), name)) if is_package else None

    def _at(self, stem: str) -> str | None:
        for path in (_package_file(stem), stem + ".py"):
            if path in self.texts:
                return path
        is_folder = stem == "." or stem in self._stems.get(posixpath.basename(stem), ())
        return _package_file(stem) if is_folder else None

    @cached_property
    def _stems(self) -> dict[str, list[str]]:
        """Each module and each folder with Python in it, by its last name."""
        stems = set()
        for path in self.texts:
            stem = posixpath.splitext(path)[0]
            while stem and stem not in stems:
                stems.add(stem)
                stem = posixpath.dirname(stem)
        by_name = defaultdict(list)
        for stem in sorted(stems):
            by_name[posixpath.basename(stem)].append(stem)
        return by_name


def _package_file(folder: str) -> str:
    return posixpath.normpath(posixpath.join(folder, "__init__.py"))


def _ends_in(path: str, tail: str) -> bool:
    return path == tail or path.endswith("/" + tail)
