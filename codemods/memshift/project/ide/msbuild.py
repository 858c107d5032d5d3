"""As much of MSBuild's evaluation as decides how a source is compiled."""

import glob
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError, parse

from memshift.core.errors import MemshiftError
from memshift.project.windows_paths import as_on_disk, local_path

UNKNOWN = "\0"
"""Stands for what only MSBuild can work out, such as a property function."""
Metadata = dict[str, str]
"""By names in small letters, since MSBuild ignores their case."""

_REFERENCE = re.compile(r"([$%@])\(((?:[^()]|\((?:[^()]|\([^()]*\))*\))*)\)")
_NAME = re.compile(r"\s*(?:ClCompile\.)?([\w-]+)\s*")
_TOKEN = re.compile(r"'[^']*'|[$%@]\([^()]*\)|[=!<>]=|[\w.]+|\S")
_LONGEST_VALUE = 1 << 16


def read_xml(file: str) -> Element:
    try:
        return parse(file).getroot()
    except (ParseError, LookupError, ValueError) as error:
        raise MemshiftError(f"{os.path.basename(file)} is not valid XML: {error}") from error


def tag_of(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def entries(value: str) -> list[str]:
    """Those of a list that are known."""
    parts = (unquote(part.strip()) for part in value.split(";"))
    return [part for part in parts if part and UNKNOWN not in part]


class Evaluation:
    """Of one project in one configuration: properties, then definitions, then items."""

    def __init__(self, file: str, given: Mapping[str, str], root: Path) -> None:
        self.folder, self._given, self._root = os.path.dirname(file), given, root
        self.properties = dict(given)
        self._groups: list[tuple[Element, str]] = []
        self._imported: set[str] = set()
        folders = (each for each in Path(file).parents if each.is_relative_to(root))
        defaults = (each / "Directory.Build.props" for each in folders)
        for each in [str(path) for path in defaults if path.is_file()][:1]:
            self._import(each)
        self._import(file)

    def path(self, written: str, folder: str = "") -> str:
        return as_on_disk(os.path.join(folder or self.folder, local_path(written.strip('"'))))

    def compiled(self) -> Iterator[tuple[str, Metadata]]:
        """Each `ClCompile` item."""
        defaults: Metadata = {}
        for element, file in self._children("ItemDefinitionGroup"):
            defaults = self._with_metadata(defaults, element, file)
        items: dict[str, Metadata] = {}
        for element, file in self._children("ItemGroup"):
            added, excluded, removed, updated = (
                self._files(element.get(key, ""), file)
                for key in ("Include", "Exclude", "Remove", "Update")
            )
            items |= {source: defaults for source in added if source not in excluded}
            for source in filter(items.__contains__, (*added, *updated)):
                items[source] = self._with_metadata(items[source], element, file)
            for source in removed:
                items.pop(source, None)
        return iter(items.items())

    def _children(self, kind: str) -> Iterator[tuple[Element, str]]:
        for group, file in self._groups:
            if tag_of(group) == kind and self._holds(group, file):
                own = (each for each in group if tag_of(each) == "ClCompile")
                yield from ((each, file) for each in own if self._holds(each, file))

    def _with_metadata(self, before: Metadata, element: Element, file: str) -> Metadata:
        metadata = dict(before)
        for child in element:
            if self._holds(child, file, metadata):
                metadata[tag_of(child).lower()] = self._expand(child.text or "", file, metadata)
        return metadata

    def _files(self, written: str, file: str, folder: str = "") -> list[str]:
        paths = (self.path(each, folder) for each in entries(self._expand(written, file)))
        return [
            found
            for path in paths
            if "*" not in path or Path(path).is_relative_to(self._root)
            for found in (sorted(glob.glob(path, recursive=True)) if "*" in path else [path])
        ]

    def _import(self, file: str) -> None:
        if file not in self._imported and os.path.isfile(file):
            self._imported.add(file)
            self._run(read_xml(file), file)

    def _run(self, parent: Element, file: str) -> None:
        for element in parent:
            tag = tag_of(element)
            if tag in ("ItemDefinitionGroup", "ItemGroup"):
                self._groups.append((element, file))
            elif not self._holds(element, file):
                continue
            elif tag == "PropertyGroup":
                for each in (each for each in element if self._holds(each, file)):
                    name, value = tag_of(each).lower(), self._expand(each.text or "", file)
                    self.properties[name] = self._given.get(name, value)
            elif tag == "Import":
                for path in self._files(element.get("Project", ""), file, os.path.dirname(file)):
                    self._import(path)
            elif tag == "ImportGroup":
                self._run(element, file)
            elif tag == "Choose":
                for branch in [each for each in element if self._holds(each, file)][:1]:
                    self._run(branch, file)

    def _expand(self, text: str, file: str, metadata: Mapping[str, str] = {}) -> str:
        def value_of(reference: re.Match[str]) -> str:
            named = _NAME.fullmatch(reference[2])
            if named is None or reference[1] == "@":
                return UNKNOWN
            name = named[1].lower()
            if reference[1] == "%":
                return metadata.get(name, "")
            if name == "msbuildthisfiledirectory":
                return os.path.join(os.path.dirname(file), "")
            # The environment says where an SDK is. A project is not told what else it holds.
            folder = os.environ.get(named[1], "")
            return self.properties.get(name, folder if os.path.isdir(folder) else "")

        value = _REFERENCE.sub(value_of, text.strip())
        return value if len(value) < _LONGEST_VALUE else UNKNOWN

    def _holds(self, element: Element, file: str, metadata: Mapping[str, str] = {}) -> bool:
        """A condition that cannot be worked out does not."""
        tokens = _TOKEN.findall(element.get("Condition") or "true")[::-1]

        def takes(*words: str) -> str:
            return tokens.pop().lower() if tokens and tokens[-1].lower() in words else ""

        def text() -> str:
            return self._expand(tokens.pop().strip("'"), file, metadata) if tokens else UNKNOWN

        def factor() -> bool:
            if takes("!"):
                return not factor()
            if takes("("):
                return (either(), takes(")"))[0]
            if takes("exists"):
                _, path, _ = takes("("), text(), takes(")")
                return bool(entries(path)) and os.path.exists(
                    self.path(path, os.path.dirname(file))
                )
            left = text().lower()
            if operator := takes("==", "!="):
                return (left == text().lower()) == (operator == "==")
            return left == "true"

        def both() -> bool:
            return all([factor(), *(factor() for _ in iter(lambda: takes("and"), ""))])

        def either() -> bool:
            return any([both(), *(both() for _ in iter(lambda: takes("or"), ""))])

        return either() and not tokens
