"""Which of a project's files are never in one process, because they make different programs."""

import os
import posixpath
import re
from collections import defaultdict
from dataclasses import replace
from functools import cache, cached_property

from memshift.core.sites import Site
from memshift.csource.configurations import is_opt_in
from memshift.csource.definitions import external_functions
from memshift.csource.tree import SourceTree
from memshift.project.model import Project
from memshift.project.targets import Target, find_targets
from memshift.project.tree import walk_project

_LOADERS = (b"dlopen", b"LoadLibrary", b"LoadLibraryA", b"LoadLibraryW", b"lt_dlopen")
_RENAMED_MAIN = re.compile(r"\bmain=")
_EXTERN = re.compile(rb"\bextern\b[^;(){}]*?(\w+)\s*[;,\[]")
_TEST = re.compile(
    r"(?i)(?:^|/)(?:self_?|unit_?)?test(?:(?:s|ing|suite)?/|[^/]*\Z)|[_-]tests?\.\w+\Z"
)


def is_test(path: str) -> bool:
    return _TEST.search(path) is not None


class Programs:
    """A source is *private* if it goes into executables only. Any other may be linked anywhere."""

    def __init__(self, project: Project, tree: SourceTree) -> None:
        self._project, self._tree = project, tree
        self._units = {unit.path for unit in project.units if unit.path in tree}
        self._defined = cache(lambda path: external_functions(tree[path]))
        self._of = cache(self._programs_of)
        self._stands_alone = cache(self._find_stands_alone)
        self._unconditional = cache(self._find_unconditional)

    def are_apart(self, one: str, other: str) -> bool:
        first, second = self._of(one), self._of(other)
        return bool(first and second) and first.isdisjoint(second)

    def are_rivals(self, one: str, other: str) -> bool:
        """Whether both define one function. Only shared libraries could then be in one process."""
        if one == other or not self._heeds_rivals or {one, other} & self._in_libraries:
            return False
        return not self._unconditional(one).isdisjoint(self._unconditional(other))

    def is_stranger(self, home: str, path: str) -> bool:
        """Whether what one file allocates is unlikely ever to get to another."""
        is_unused = self._stands_alone(path) and home not in self._tree.included_by(path)
        return is_unused or self.are_rivals(home, path)

    def _find_stands_alone(self, path: str) -> bool:
        """Whether it is a whole program, which names no function or variable of another unit."""
        if path not in self._mains or not path.endswith(".c") or not self._heeds_rivals:
            return False
        files = self._tree.included_by(path)
        texts = [self._tree[each] for each in files]
        if any(_EXTERN.search(text.code) for text in texts):
            return False
        own = {name for each in files for name in self._defined(each)}
        others = {name for unit in self._units - files for name in self._defined(unit)} - own
        is_cxx_declared = len(files) > 1 and any(not unit.endswith(".c") for unit in self._units)
        return not is_cxx_declared and all(others.isdisjoint(text.words) for text in texts)

    def is_optional(self, site: Site) -> bool:
        """Whether a build has to define a macro to get it."""
        branches = self._tree.branches_at(site.path, site.offset) if site.path in self._tree else ()
        return any(map(is_opt_in, branches))

    @cached_property
    def are_several(self) -> bool:
        return len(self._sources) > 1

    def needed_for_scope(self) -> Project:
        """Without the programs that share no file, function or variable with what is in view."""
        project, tree = self._project, self._tree
        if "." in project.scope or not self.are_several:
            return project
        files = [set().union(*map(tree.included_by, each)) for each in self._sources]
        shared = self._units - self._private.keys()
        functions = {name for path in shared for name in self._defined(path)}
        words = set[bytes]().union(*(tree[path].words for path in shared))
        declared = (_EXTERN.findall(tree[path].code) for path in set[str]().union(*files))
        names = functions | {name for found in declared for name in found if name in words}
        kept = {path for path in tree.texts if project.in_scope(path) or not self._of(path)}
        count = -1
        while count != (count := len(kept)):
            for each in (each for each in files if not each <= kept):
                if kept & each or any(not names.isdisjoint(tree[p].words) for p in each):
                    kept |= each
        kept -= self._strays(kept)
        return replace(
            project,
            sources={path: data for path, data in project.sources.items() if path in kept},
            units=tuple(unit for unit in project.units if unit.path in kept),
        )

    def _strays(self, kept: set[str]) -> set[str]:
        """Files such as kernels that no unit includes, beside only programs that are left out."""
        tree, folder = self._tree, posixpath.dirname
        left = set(map(folder, self._units)) - set(map(folder, self._units & kept))
        others = {p for p in kept if folder(p) in left and not self._project.in_scope(p)}
        texts = [*(tree[p].data for p in kept - others), *self._build_texts(left)]
        return {
            path
            for path in others
            if not any(os.fsencode(posixpath.basename(path)) in text for text in texts)
            if tree.includers(path) <= others and path not in self._project.public_headers
        }

    def _build_texts(self, without_folders: set[str]) -> list[bytes]:
        files = self._project.build_files.items()
        return [os.fsencode(t) for p, t in files if posixpath.dirname(p) not in without_folders]

    def _programs_of(self, path: str) -> frozenset[int]:
        """Empty if it may be in any."""
        if not self.are_several or path not in self._tree or path in self._project.public_headers:
            return frozenset()
        owners = [self._private.get(each) for each in self._tree.includers(path) & self._units]
        return frozenset() if None in owners else frozenset().union(*filter(None, owners))

    @cached_property
    def _private(self) -> dict[str, set[int]]:
        found: dict[str, set[int]] = defaultdict(set)
        for index, sources in enumerate(self._sources):
            for path in sources:
                found[path].add(index)
        return dict(found)

    @cached_property
    def _mains(self) -> set[str]:
        """Empty if the build renames `main`, as it does to join tools into one."""
        project, tree = self._project, self._tree
        commands = (" ".join(unit.arguments) for unit in project.units)
        texts = (*project.build_files.values(), *commands)
        mains = {p for p in self._units if b"main" in tree[p].words and b"main" in self._defined(p)}
        if len(mains) < 2 or tree.macros.named(b"main") or any(map(_RENAMED_MAIN.search, texts)):
            return set()
        return mains

    @cached_property
    def _targets(self) -> tuple[Target, ...]:
        return find_targets(walk_project(self._project.root, self._project.scope))

    @cached_property
    def _in_libraries(self) -> set[str]:
        return {
            path
            for kind, sources in self._targets
            if kind == "library" or (kind == "either" and self._mains.isdisjoint(sources))
            for path in sources
        }

    @cached_property
    def _sources(self) -> list[set[str]]:
        """Each program's private ones."""
        if not self._mains:
            return []
        listed = (sources & self._units for _, sources in self._targets)
        found = [set(each - self._in_libraries) for each in listed]
        unlisted = self._mains.difference(self._in_libraries, *found)
        found += ({path} for path in sorted(unlisted) if self._is_certain(path, b"main"))
        definers: dict[bytes, set[str]] = defaultdict(set)
        for path in set[str]().union(*found):
            for name in self._defined(path):
                definers[name].add(path)
        return [self._completed(each, definers) for each in found if each]

    def _completed(self, sources: set[str], definers: dict[bytes, set[str]]) -> set[str]:
        """A program also has what it calls, by whatever way of building that we did not read."""
        pending = list(sources)
        for path in pending:
            for name in self._tree[path].words & definers.keys():
                if definers[name].isdisjoint(pending) and self._is_imported(path, name):
                    pending += (p for p in definers[name] if not self._is_certain(p, b"main"))
        return set(pending)

    def _is_imported(self, path: str, name: bytes) -> bool:
        """It may be a header's own function, or a variable with the name of another's."""
        texts = [self._tree[p] for p in self._tree.included_by(path) if name in self._tree[p].words]
        following = (t.token_at(at + len(name)).text for t in texts for at in t.occurrences(name))
        return b"(" in following and not any(self._is_certain(t.path, name) for t in texts)

    def _is_certain(self, path: str, function: bytes) -> bool:
        offsets = self._defined(path).get(function, ())
        around = (self._tree.branches_at(path, offset) for offset in offsets)
        return any(all(map(self._tree.is_guard, branches)) for branches in around)

    @cached_property
    def _heeds_rivals(self) -> bool:
        return self.are_several and not any(map(self._tree.has_word, _LOADERS))

    def _find_unconditional(self, path: str) -> set[bytes]:
        """In C++ one name is many symbols."""
        if path not in self._units or not path.endswith(".c"):
            return set()
        return {name for name in self._defined(path) if self._is_certain(path, name)}
