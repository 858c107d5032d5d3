"""The flags with which an `.xcodeproj` compiles each source."""

import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from memshift.core.errors import MemshiftError
from memshift.project.command_line import split_command
from memshift.project.ide.pbxproj import Object, XcodeProject
from memshift.project.tree import Tree, language_of
from memshift.project.windows_paths import with_paths_on_disk

_UNKNOWN = "\0"
_REFERENCE = re.compile(r"\$(?:\(([\w:]*)\)|\{([\w:]*)\}|(\w+))")
_KEY = re.compile(r"(\w+)((?:\[[^]]*\])*)")
_FOR_EVERY_MAC = re.compile(r"(?:\[\w+=\*\]|\[sdk=macosx[^]]*\])*")
_IN_XCCONFIG = re.compile(
    r'(?m)^\s*(?:#include\??\s*"(.*)"|(\w+(?:\[.*?\])*)\s*=(.*?);?\s*(?://.*)?$)'
)
_LISTS = {
    "GCC_PREPROCESSOR_DEFINITIONS": "-D",
    "GCC_PREPROCESSOR_DEFINITIONS_NOT_USED_IN_PRECOMPS": "-D",
    "USER_HEADER_SEARCH_PATHS": "-iquote",
    "HEADER_SEARCH_PATHS": "-I",
    "SYSTEM_HEADER_SEARCH_PATHS": "-isystem",
    "FRAMEWORK_SEARCH_PATHS": "-F",
}
_SWITCHES = {
    "CLANG_ENABLE_OBJC_ARC": "-fobjc-arc",
    "GCC_CHAR_IS_UNSIGNED_CHAR": "-funsigned-char",
    "GCC_SHORT_ENUMS": "-fshort-enums",
}
_FILE_TYPES = {
    "sourcecode.c.c": "c",
    "sourcecode.cpp.cpp": "c++",
    "sourcecode.c.objc": "objective-c",
    "sourcecode.cpp.objcpp": "objective-c++",
}
_DEEPEST = 8
_LONGEST_VALUE = 1 << 16


def xcode_commands(tree: Tree, file: str) -> Iterator[tuple[str, list[str]]]:
    """Each target's sources, in its Debug configuration or else its first."""
    project = XcodeProject(tree.root / file)
    for target in project.targets:
        settings = _Settings(project, target)
        common = list(with_paths_on_disk(list(_common_flags(tree, settings)), project.folder))
        for source, entry in project.sources(target):
            kind = settings.text("GCC_INPUT_FILETYPE")
            forced = _FILE_TYPES.get(kind) or _FILE_TYPES.get(
                project[entry.file_ref].explicit_file_type
            )
            is_cxx = (forced or language_of(source) or "").endswith("c++")
            standard = settings.text(f"{'CLANG_CXX' if is_cxx else 'GCC_C'}_LANGUAGE_STANDARD")
            own = [f"-std={standard}"] * (standard not in ("", "compiler-default"))
            own += settings.words("OTHER_CPLUSPLUSFLAGS" if is_cxx else "OTHER_CFLAGS")
            own += settings.split(str(entry.settings.get("COMPILER_FLAGS", "")))
            flags = [*common, *with_paths_on_disk(own, project.folder)]
            yield source, [*flags, "-x", forced] if forced else flags


class _Settings:
    """A target's, over its project's. Each has those of an `.xcconfig` below its own."""

    def __init__(self, project: XcodeProject, target: Object) -> None:
        self.folder = project.folder
        names = [project[key].name for key in project.configurations(target)]
        chosen = "Debug" if "Debug" in names or not names else names[0]
        self._values = dict.fromkeys(("SRCROOT", "SOURCE_ROOT", "PROJECT_DIR"), project.folder)
        self._values |= {"TARGET_NAME": target.name, "CONFIGURATION": chosen}
        self._values["OTHER_CPLUSPLUSFLAGS"] = "$(OTHER_CFLAGS)"
        for owner in (project.top, target):
            for each in map(project.__getitem__, project.configurations(owner)):
                if each.name == chosen:
                    self._read_xcconfig(
                        project.paths.get(each.base_configuration_reference, ""), ()
                    )
                    for key, value in sorted(each.build_settings.items()):
                        self._set(key, value if isinstance(value, str) else " ".join(value))

    def _read_xcconfig(self, path: str, includers: tuple[str, ...]) -> None:
        if os.path.isfile(path) and path not in includers:
            for included, key, value in _IN_XCCONFIG.findall(
                Path(path).read_text("utf-8", "replace")
            ):
                if included:
                    inner = os.path.normpath(os.path.join(os.path.dirname(path), included))
                    self._read_xcconfig(inner, (*includers, path))
                else:
                    self._set(key, value.strip())

    def _set(self, key: str, value: str) -> None:
        if (parts := _KEY.fullmatch(key)) and _FOR_EVERY_MAC.fullmatch(parts[2]):
            name, before = parts[1], self._values.get(parts[1], "")

            def inherited(found: re.Match[str]) -> str:
                return before if found[found.lastindex or 0] in ("inherited", name) else found[0]

            self._values[name] = _REFERENCE.sub(inherited, value)[:_LONGEST_VALUE]

    def _expanded(self, text: str) -> str:
        """A name that has no value here may be one of Xcode's own, as its build folder is."""
        for _ in range(_DEEPEST):
            text = _REFERENCE.sub(lambda m: self._values.get(m[m.lastindex or 0], _UNKNOWN), text)
            text = text[:_LONGEST_VALUE]
        return text

    def text(self, name: str) -> str:
        value = self._expanded(self._values.get(name, ""))
        return "" if _UNKNOWN in value else value.strip('"')

    def words(self, name: str) -> list[str]:
        return self.split(self._values.get(name, ""))

    def split(self, text: str) -> list[str]:
        # Our own folder may have a space where that of the project's authors had none.
        spaced = self._expanded(text).replace(self.folder, "\1")
        try:
            words = split_command(spaced)
        except ValueError as error:
            raise MemshiftError(f"a build setting has an open quote: {text}") from error
        return [word.replace("\1", self.folder) for word in words if _UNKNOWN not in word]


def _common_flags(tree: Tree, settings: _Settings) -> Iterator[str]:
    for name, option in _LISTS.items():
        for value in settings.words(name):
            is_deep = option != "-D" and value.endswith("**")
            for each in _folders_under(tree, settings.folder, value) if is_deep else [value]:
                yield from (option, each)
    if prefix := settings.text("GCC_PREFIX_HEADER"):
        yield from ("-include", prefix)
    yield from (flag for name, flag in _SWITCHES.items() if settings.text(name) == "YES")


def _folders_under(tree: Tree, start: str, pattern: str) -> list[str]:
    top = Path(os.path.normpath(os.path.join(start, pattern.rstrip("*"))))
    holders = {tree.root / posixpath.dirname(path) for path in tree.files}
    folders = {each for holder in holders for each in (holder, *holder.parents)}
    return [str(each) for each in sorted(folders | {top}) if each.is_relative_to(top)]
