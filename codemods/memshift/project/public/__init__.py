"""Which headers are public: those that the build installs, and those that the config names."""

import posixpath
import re
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase

from memshift.project.patterns import path_matcher
from memshift.project.public import cmake, make, meson
from memshift.project.public.install import Install
from memshift.project.tree import Tree, language_of, template_output


def find_public_headers(
    tree: Tree, sources: Collection[str], configured: tuple[str, ...]
) -> frozenset[str]:
    headers = {path for path in sources if not language_of(path)}
    public: set[str] = set()
    for pattern in {install.pattern for install in _installs(tree)}:
        public.update(_matches(posixpath.normpath(pattern), tree, headers))
    # A template and what it generates are one header, wherever the build folder is.
    for template in filter(template_output, headers):
        output = template_output(template) or template
        family = {template, output, *_generated_as(posixpath.basename(output), tree, headers)}
        if not family.isdisjoint(public):
            public |= family
    # Later patterns win, so `!name` takes back what the build installs.
    kept_private = path_matcher(tuple(p[1:] for p in configured if p.startswith("!")))
    named = path_matcher(configured)
    return frozenset(
        path for path in headers if named(path) or (path in public and not kept_private(path))
    )


def installs_of(headers: Collection[str], tree: Tree) -> list[tuple[str, Install]]:
    """Each of `headers`, with each place in the build that installs it."""
    return [
        (header, install)
        for install in (dict.fromkeys(_installs(tree)) if headers else ())
        for header in _matches(posixpath.normpath(install.pattern), tree, headers)
        if header in headers
    ]


def _installs(tree: Tree) -> list[Install]:
    return [*cmake.installed(tree), *make.installed(tree), *meson.installed(tree)]


def _matches(pattern: str, tree: Tree, headers: Collection[str]) -> Iterator[str]:
    """`**` crosses folders. A plain name that is missing may be one that the build generates."""
    if real := tree.real(pattern):
        yield real
    elif re.search(r"[*?[]", pattern):
        for name in (*tree.files, *tree.links):
            deep_enough = "**" in pattern or name.count("/") == pattern.count("/")
            if deep_enough and fnmatchcase(name, pattern) and (real := tree.real(name)):
                yield real
    else:
        basename = posixpath.basename(pattern)
        yield from _generated_as(basename, tree, headers)
        yield from (h for h in headers if template_output(posixpath.basename(h)) == basename)


def _generated_as(basename: str, tree: Tree, headers: Collection[str]) -> Iterator[str]:
    for path in headers:
        if path.rpartition("/")[2] == basename and tree.looks_generated(path):
            yield path
