"""What the build links: its executables and libraries, each with the sources that it may hold."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cache
from typing import Literal, NamedTuple

from memshift.project.build_systems import MAKEFILE_NAMES, written_makefiles
from memshift.project.makefile import Makefile
from memshift.project.public import cmake, meson
from memshift.project.tree import Tree

Kind = Literal["executable", "library", "either"]
"""A rule of make does not say. It links an executable if it is given a `main`."""
_Listing = tuple[Kind, list[str]]

_CMAKE_BYSTANDERS = re.compile(
    r"list|file|foreach|(else)?if|message|source_group|string|set_(source_files_)?propert\w+"
    r"|get_filename_component|configure_file|add_test|target_link_libraries"
)
_MESON_LIBRARY = re.compile(r"\w*(library|libraries|module)|build_target|declare_dependency")
_HEADER = re.compile(r"(?i)\.(?:h\w*|cuh)(?<!hip)\Z")
_OBJECT = re.compile(r".*\.(?:o|lo|obj)")
_LIBRARY = re.compile(r"\.(?:a|la|lib|so|dll|dylib|pyd)\b")
_LINKS_LIBRARY = re.compile(r"-shared|-dynamiclib|-bundle|(?<![\w.])(?:ar|-r)\s")


class Target(NamedTuple):
    kind: Kind
    sources: frozenset[str]


def find_targets(tree: Tree) -> tuple[Target, ...]:
    """What cannot be read counts as a library, which any program may link."""
    sources = [path for path in tree.files if not _HEADER.search(path)]
    by_stem: dict[str, list[str]] = defaultdict(list)
    for path in sources:
        by_stem[_stem(posixpath.basename(path))].append(path)

    @cache
    def matching(name: str) -> list[str]:
        name = posixpath.normpath(name)
        is_object = _OBJECT.fullmatch(name) is not None
        if "*" in name:
            pattern = _stem(name) + ".*" if is_object else name
            return [path for path in sources if fnmatchcase(path, pattern)]
        alike = by_stem.get(_stem(posixpath.basename(name)), [])
        alike = [path for path in alike if is_object or path.endswith(posixpath.basename(name))]
        # Objects may lie in a folder of their own, and sources on a search path.
        beside = [path for path in alike if _stem(path) == _stem(name)]
        return (beside or alike) if "." in posixpath.basename(name) else []

    listings = (*_of_cmake(tree), *_of_meson(tree), *_of_automake(tree), *_of_make(tree))
    found = (Target(k, frozenset(p for n in names for p in matching(n))) for k, names in listings)
    return tuple(dict.fromkeys(target for target in found if target.sources))


def _stem(path: str) -> str:
    return posixpath.splitext(path)[0]


def _of_cmake(tree: Tree) -> Iterator[_Listing]:
    executables: set[str] = set()
    listed: dict[str, list[str]] = defaultdict(list)
    for command, name, paths in cmake.expanded_commands(tree):
        if command in ("add_executable", "target_sources"):
            listed[name] += paths
            executables.update([name] * (command == "add_executable"))
        elif command == "aux_source_directory":
            yield "library", [posixpath.join(paths[0], "*")]
        elif not _CMAKE_BYSTANDERS.fullmatch(command):
            yield "library", paths
    for name, paths in listed.items():
        yield "executable" if name in executables else "library", paths


def _of_meson(tree: Tree) -> Iterator[_Listing]:
    for tokens, paths in meson.expanded_statements(tree):
        if any(map(_MESON_LIBRARY.fullmatch, tokens)):
            yield "library", paths
        elif "executable" in tokens:
            yield "executable", paths


def _of_automake(tree: Tree) -> Iterator[_Listing]:
    for path in (each for each in tree.build_files if posixpath.basename(each) == "Makefile.am"):
        makefile = Makefile(tree.root, path)
        values = {name: makefile.expand(text) for name, text in makefile.variables.items()}
        names = (n for key in values if key.endswith("_PROGRAMS") for n in values[key].split())
        programs = {re.sub(r"\W", "_", name) for name in names}
        listed: dict[str, list[str]] = defaultdict(list)
        for key, text in values.items():
            if found := re.fullmatch(r"(?:(?:no)?dist_|EXTRA_)*(\w*?)_?(?:SOURCES|LDADD)", key):
                listed[found[1]] += _paths(makefile, text)
        for name, paths in listed.items():
            yield "executable" if name in programs else "library", paths


def _of_make(tree: Tree) -> Iterator[_Listing]:
    templates = [name + ".in" for name in MAKEFILE_NAMES]
    configured = (p for p in tree.build_files if posixpath.basename(p) in templates)
    written = [p for p in configured if p.removesuffix("in") + "am" not in tree.build_files]
    for path in (*written_makefiles(tree), *written):
        makefile = Makefile(tree.root, path)
        needed = {t: makefile.expand(" ".join(each)) for t, each in makefile.prerequisites.items()}
        for target, text in needed.items():
            if _OBJECT.fullmatch(target) or target.startswith("."):
                continue
            recipe = makefile.expand(" ".join(makefile.recipes[target]))
            objects = filter(_OBJECT.fullmatch, dict.fromkeys(text.split()))
            inner = (needed.get(word, "") for word in objects)
            words = " ".join((text, *inner, recipe.replace("\0", "") if "-o" in recipe else ""))
            is_library = "%" in target or _LIBRARY.search(target) or _LINKS_LIBRARY.search(recipe)
            yield "library" if is_library else "either", _paths(makefile, words)


def _paths(makefile: Makefile, text: str) -> list[str]:
    distinct = dict.fromkeys(text.split())  # each object may list every header
    words = ("*" if "\0" in word else word for word in distinct if "%" not in word)
    return [posixpath.join(makefile.folder, word) for word in words]
