"""Which files a build generates, and from what, so that no edit is lost in silence."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from memshift.core.model import Change, Finding
from memshift.csource.text import SourceText
from memshift.project.model import Project
from memshift.project.root import relative_path
from memshift.project.tree import template_output

GENERATED_FILE = "generated-file"
_GENERATOR_INPUTS = (
    *(".y", ".yy", ".ypp", ".l", ".ll", ".lex", ".lemon"),
    *(".re", ".rl", ".gperf", ".pyx", ".proto"),
)
_COMMENT = re.compile(rb'"(?:\\.|[^"\\\n])*"|(/\*.*?\*/|(?://[^\n]*\n\s*)+)', re.DOTALL)
_BANNER = re.compile(
    rb"""@generated
    | \b(?:auto|automatically|machine)[- ]?generated\b
    | \b(?:file|code|source|header|parser|scanner),?\s+(?:(?:is|was|has\s+been)\s+)?
      (?:generated|(?:made|produced|created)\s+(?:automatically|by\s+(?:gnu\s+)?(?:bison|gperf)))
    | (?:\A|[.!:\n])\W*generated\s+(?:automatically|by|from|with)\b
    | \bdo(?:\s+not|n't)\s+(?:edit|modify)(?:\s+(?:this\s+file|by\s+hand)|\s*(?:[.!*-]|$))""",
    re.IGNORECASE | re.VERBOSE | re.MULTILINE,
)
_BANNER_WORDS = (b"generated", b"made", b"produced", b"created", b"edit", b"modify")
"""Each banner has one. They are much quicker to look for."""
_FILE_NAME = re.compile(rb"[\w./+-]*\w\.[a-zA-Z]\w*")
_LONGEST_BANNER = 8192
_MAY_BE_MARKED = re.compile(rb"#[ \t]*(?:line|\d)")
_LINE_MARK = re.compile(rb'^[ \t]*#[ \t]*(?:line[ \t]+)?(\d{1,9})[ \t]+"([^"\n\0]+)"', re.M)


def generated_notes(project: Project, changes: Iterable[Change]) -> Iterator[Finding]:
    """One for each generated file that the changes edit."""
    edited: dict[str, set[int]] = defaultdict(set)
    for change in changes:
        for edit in change.edits:
            edited[edit.path].add(edit.start)
    for path, file in generated_files(project, sorted(edited)).items():
        yield file.note(sorted(edited[path]))


def generated_files(project: Project, paths: Iterable[str]) -> dict[str, "GeneratedFile"]:
    """Those of these files that a build generates."""
    templates: dict[str, list[str]] = defaultdict(list)
    for path in project.sources:
        if output := template_output(path):
            templates[posixpath.basename(output)].append(path)
    found = {}
    for path in paths:
        data, own = project.sources[path], templates[posixpath.basename(path)]
        head = data[:_LONGEST_BANNER].lower()
        has_banner = any(word in head for word in _BANNER_WORDS) and _BANNER.search(head)
        if not (own or has_banner or _MAY_BE_MARKED.search(data)):
            continue
        if (file := GeneratedFile(project, path, own)).is_generated:
            found[path] = file
    return found


class GeneratedFile:
    def __init__(self, project: Project, path: str, templates: Iterable[str]) -> None:
        self._project, self._path = project, path
        self._text = text = SourceText(path, project.sources[path])
        self._template = next(filter(self._is_made_from, templates), None)
        self._marks = [m for m in _LINE_MARK.finditer(text.data) if text.directive_at(m.start(1))]
        self._marked = [name for m in self._marks if (name := m[2].decode(errors="replace"))]
        first_code = re.search(rb"[;{]|\Z", text.code)
        assert first_code
        comments = _COMMENT.findall(text.data, 0, first_code.start())
        self._banner = b"\n".join(filter(_BANNER.search, comments))

    @property
    def is_generated(self) -> bool:
        if self._path.endswith(_GENERATOR_INPUTS) or template_output(self._path):
            return False  # its banner is meant for its output
        from_elsewhere = any(n.endswith(_GENERATOR_INPUTS) or self._find(n) for n in self._marked)
        return bool(self._template or self._banner or from_elsewhere)

    def note(self, offsets: list[int]) -> Finding:
        source = self.source
        origins = [self.origin(offset) for offset in offsets]
        places = [f"{path}:{line}" for path, line in dict.fromkeys(filter(None, origins))]
        made = f"is generated from {source}" if source else "is generated"
        message = f"this file {made}, so its edits are lost when it is generated again"
        where = ", ".join(places) or source or "the generator's input, which was not found"
        remedy = f"Make the same edits in {where}, with any `#include` that this file gains."
        if places and None in origins:
            remedy += " Some were not traced, and may lie in code that the generator adds."
        line, column = self._text.position(offsets[0])
        return Finding(self._path, line, GENERATED_FILE, message, remedy, column, len(offsets))

    def _is_made_from(self, template: str) -> bool:
        """A template elsewhere with the same name counts only if most of its lines are here."""
        if template_output(template) == self._path:
            return True
        lines = set(map(bytes.strip, self._project.sources[template].splitlines())) - {b""}
        return 2 * len(lines & set(map(bytes.strip, self._text.data.splitlines()))) > len(lines)

    @cached_property
    def source(self) -> str | None:
        name = posixpath.basename(self._path)
        stem = re.sub(r"(?:[._]tab|\.yy|\.pb(?:-c)?)?\.\w+\Z", "", name)
        named = (
            *self._marked,
            *(word.decode() for word in _FILE_NAME.findall(self._banner)),
            *(stem + suffix for suffix in _GENERATOR_INPUTS),
        )
        found = [path for path in map(self._find, dict.fromkeys(named)) if path]
        inputs = [path for path in found if path.endswith(_GENERATOR_INPUTS)]
        return self._template or next(iter(inputs or found), None)

    def _find(self, name: str) -> str | None:
        """Another file of the project, named from a folder that we do not know."""
        root, base = self._project.root, posixpath.basename(name)
        if base == posixpath.basename(self._path) or len(base) > 200:
            return None
        for folder in (posixpath.dirname(self._path), ""):
            path = relative_path(posixpath.normpath(root / folder / name), root)
            if path and (root / path).is_file():
                return path
        namesakes = [path for path in self._project.sources if posixpath.basename(path) == base]
        return namesakes[0] if len(namesakes) == 1 else None

    def origin(self, offset: int) -> tuple[str, int] | None:
        """The file and line that some text comes from: by `#line`, or as the only such line."""
        data, source = self._text.data, self.source
        mark = next((m for m in reversed(self._marks) if m.end() < offset), None)
        if mark and (path := self._find(mark[2].decode(errors="replace"))):
            lines_below = data.count(b"\n", mark.end(), offset) - 1
            return path, int(mark[1]) + lines_below
        own = data[self._text.line_start(offset) :].partition(b"\n")[0].strip()
        lines = self._project.sources.get(source or "", b"").split(b"\n")
        same = [number for number, line in enumerate(lines, 1) if own and line.strip() == own]
        return (source, same[0]) if source and len(same) == 1 else None
