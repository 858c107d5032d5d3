"""What automake's `_HEADERS` variables and a Makefile's install rules install."""

import posixpath
import re
from collections.abc import Iterator

from memshift.project.makefile import Makefile
from memshift.project.public.install import Install
from memshift.project.tree import Tree

_INSTALLED_HEADERS = re.compile(r"(?!(?:nobase_|dist_|nodist_)*(?:noinst|check|EXTRA)_)\w+_HEADERS")
_HEADER_WORD = re.compile(r"[^\s;\"'()]+\.(?:h|hh|hpp|hxx|inc|def|\*)(?![^\s;\"')])")
_COPIES_FOLDERS = re.compile(r"\b(?:cp|rsync)\s+-\w*[rRa]\w*\s+(.*)\s\S*$")
_CHANGES_FOLDER = re.compile(r"[\s@(-]*cd\s+(\S+)\s*")


def installed(tree: Tree) -> Iterator[Install]:
    for path in tree.build_files:
        folder, name = posixpath.split(path)
        if name == "Makefile.am":
            makefile = Makefile(tree.root, path)
            for variable in filter(_INSTALLED_HEADERS.fullmatch, makefile.variables):
                for word in makefile.expand(makefile.variables[variable]).split():
                    yield Install(posixpath.join(folder, word), path, text=variable)
        elif name.lower().removesuffix(".in") in ("makefile", "gnumakefile"):
            generators = ("Makefile.am", "cmake_install.cmake")
            if not any(posixpath.join(folder, other) in tree.build_files for other in generators):
                for pattern, recipe in _installed_by_rules(Makefile(tree.root, path)):
                    yield Install(pattern, path, text=recipe)


def _installed_by_rules(makefile: Makefile) -> Iterator[tuple[str, str]]:
    """Each file, with the line of the recipe that copies it."""
    for target in _install_targets(makefile):
        prerequisites = makefile.expand(" ".join(makefile.prerequisites[target]))
        for wanted in _HEADER_WORD.findall(prerequisites):
            yield from _copied_by_pattern(makefile, wanted)
        for recipe in makefile.recipes[target]:
            folder = makefile.folder
            text = prerequisites.join(re.split(r"\$[<^?]", recipe))
            for command in re.split(r"&&|;", makefile.expand(text).replace("@srcdir@", ".")):
                if change := _CHANGES_FOLDER.fullmatch(command):
                    folder = posixpath.join(folder, change[1])
                elif not re.match(r"[\s@-]*(?:rm|echo|#)", command):
                    names = _HEADER_WORD.findall(command)
                    if copy := _COPIES_FOLDERS.search(command):
                        names += [word.rstrip("/*.") + "/**" for word in copy[1].split()]
                    yield from ((posixpath.join(folder, n), recipe) for n in names if n[0] != "/")


def _copied_by_pattern(makefile: Makefile, wanted: str) -> Iterator[tuple[str, str]]:
    """The headers from which a rule such as `$(includedir)/%.h: %.h` makes `wanted`."""
    for target, prerequisites in list(makefile.prerequisites.items()):
        pattern = re.escape(target).replace("%", "(.+)", 1)
        if "/%" in target and (stem := re.fullmatch(pattern, wanted)):
            names = makefile.expand(" ".join(prerequisites)).replace("%", stem[1])
            recipe = next((r for r in makefile.recipes[target] if re.search(r"\$[<^]", r)), "")
            for name in _HEADER_WORD.findall(names):
                yield posixpath.join(makefile.folder, name), recipe


def _install_targets(makefile: Makefile) -> list[str]:
    return [t for t in list(makefile.recipes) if re.search(r"(?<![a-z])install|include/.*\.h$", t)]
