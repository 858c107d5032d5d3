"""The commands in build files and shell scripts, read alike in all their languages."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property

from memshift.transforms.device.builds.model import ANY, DEFAULT, Build, Versions, versions_in
from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.hosts import file_names
from memshift.transforms.device.piece import Piece

_COMMENT = re.compile(rb"(?m)(?:^|(?<=\s))#.*")
_CALL = re.compile(rb"(?m)^[ \t]*(?:\w+ *= *)?\w+ *\((?:[^()]++|\([^()]*+\))*+\)")
_RULE = re.compile(rb"(?m)^([^\s=][^\n=]*:[^\n=]*)((?:\n\t.*)+)")
_ASSIGNMENT = re.compile(
    rb"(?i)\s*(?:(?:set *\(|(?:list|string) *\( *APPEND) *(\w+)|(?:export +)?(\w+) *[:?+]*=)(.*)"
)
_FOR_A_TARGET = re.compile(rb"[^\s=:][^=:]*:[ \t]+(?=\w+ *[:?+]*=)")
_CHOSEN = re.compile(rb"(?:\$<[$A-Z]|\$\((?:if|filter-out|subst|patsubst) |\$\{\w+:?[-+]).*-cl-std")
_IF = re.compile(rb"(?i)\s*if(?:n?eq|n?def)?\b")
_END_IF = re.compile(rb"(?i)^\s*endif\b|\bfi\s*$")
_REFERENCE = re.compile(rb"\$[({]?(\w+)[)}]?")
_OPENCL_COMPILER = re.compile(
    rb"(?i)-cl-std=|-emit-llvm|-x *cl\b|"
    rb"(?:clang|\b(?:ocloc|ioc(?:32|64)|aoc|xocc|clspv|poclcc|clcc|openclc))"
    rb"(?!-(?:format|tidy))(?![a-z])|\bv\+\+"
)
_SOME_KERNEL = re.compile(rb"[%*)}]\.cl\b|\$[({]?\w+[)}]?\.cl\b")
_KERNEL_FILE = re.compile(rb"\.cl\b")
_RUNS_A_BUILD = re.compile(rb"(?m)^.*\b(?:[cg]?make|MAKE[)}])(?!\S).*")
_INCLUDE = re.compile(rb"(?im)^[ \t]*(?:[-s]?include|source|\.)[ (].*")
_DEEPEST = 4
_LONGEST = 1 << 16


class Script:
    def __init__(self, path: str, data: bytes, overridden: Collection[bytes]) -> None:
        self.path, self._overridden = path, overridden
        self.text = _COMMENT.sub(b"", re.sub(rb"\\\r?\n", b" ", data))

    @cached_property
    def _lines(self) -> list[bytes]:
        """A call is one line, and a recipe names its inputs."""
        text = _CALL.sub(lambda call: call[0].replace(b"\n", b" "), self.text)
        return _RULE.sub(_recipe, text).splitlines()

    @cached_property
    def variables(self) -> dict[bytes, list[bytes]]:
        found: dict[bytes, list[bytes]] = defaultdict(list)
        depth = 0
        for line in self._lines:
            depth = max(0, depth + bool(_IF.match(line)) - bool(_END_IF.search(line)))
            target = _FOR_A_TARGET.match(line)
            if assignment := _ASSIGNMENT.match(line, target.end() if target else 0):
                name = assignment[1] or assignment[2]
                is_conditional = bool(depth or target) or name in self._overridden
                found[name] += [assignment[3], *[b""] * is_conditional]
        return found

    def commands(self) -> Iterator[tuple[bytes, bytes]]:
        """Each with all the values of its variables, and with those that have only one."""
        for line in self._lines:
            if not _ASSIGNMENT.match(line) or b"custom_target" in line:
                yield self._expanded(line, surely=False), self._expanded(line, surely=True)

    def _expanded(self, line: bytes, surely: bool) -> bytes:
        def value(reference: re.Match[bytes]) -> bytes:
            values = self.variables.get(reference[1], [])
            return (
                b" ".join(values) if len(values) == 1 or (values and not surely) else reference[0]
            )

        for _ in range(_DEEPEST):
            line = _REFERENCE.sub(value, line) if len(line) < _LONGEST else line
        return line

    def governs(self, path: str) -> bool:
        """Whether it lies above the file, or is there for other scripts to include."""
        folder, name = posixpath.split(self.path)
        is_shared = name.endswith((".mk", ".cmake", ".config", ".props", ".json"))
        return is_shared or not folder or path.startswith(folder + "/")


def _recipe(rule: re.Match[bytes]) -> bytes:
    inputs = [b"%.cl"] if rule[1].startswith(b".cl.") else rule[1].rpartition(b":")[2].split()
    return re.sub(rb"\$[<^]", lambda m: b" ".join(inputs[: 1 if m[0] == b"$<" else None]), rule[2])


def scripts_of(corpus: Corpus) -> list[Script]:
    calls = (call for data in corpus.scripts.values() for call in _RUNS_A_BUILD.findall(data))
    overridden = {name for call in calls for name in re.findall(rb"(?:\s|-D)(\w+)=", b" " + call)}
    by_name = defaultdict(list)
    for path, data in corpus.scripts.items():
        by_name[os.fsencode(posixpath.basename(path))].append(Script(path, data, ()))

    def of_includes(data: bytes) -> set[bytes]:
        words = (word for line in _INCLUDE.findall(data) for word in re.findall(rb"[\w.-]+", line))
        return {name for word in words for each in by_name.get(word, ()) for name in each.variables}

    return [
        Script(path, data, overridden | of_includes(data)) for path, data in corpus.scripts.items()
    ]


def script_builds(corpus: Corpus, piece: Piece) -> list[Build]:
    """The commands that compile its file ahead of time, by name or by a pattern."""
    names = file_names(corpus, piece)
    return [
        build
        for script, build in corpus.derived(_compilations)
        if names.search(build.options)
        or (script.governs(piece.path) and _is_for_any_kernel(build.options))
    ]


def _is_for_any_kernel(command: bytes) -> bool:
    return bool(_SOME_KERNEL.search(command) or not _KERNEL_FILE.search(command))


def _compilations(corpus: Corpus) -> list[tuple[Script, Build]]:
    found = []
    for script in corpus.derived(scripts_of):
        if not (_KERNEL_FILE.search(script.text) or b"-cl-" in script.text):
            continue
        for command, certain in script.commands():
            takes_kernel = _KERNEL_FILE.search(command) or re.search(rb"-x *cl\b|-cl-std", command)
            if takes_kernel and _OPENCL_COMPILER.search(command):
                found.append((script, Build(script.path, _versions(command, certain), command)))
    return found


def _versions(command: bytes, certain: bytes) -> Versions:
    versions = versions_in(command)
    if versions != versions_in(certain) or _CHOSEN.search(command):
        return frozenset({ANY})
    return versions or frozenset({None if b"$(" in command or b"${" in command else DEFAULT})
