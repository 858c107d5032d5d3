"""The objects of an Xcode project, and the sources of its targets."""

import os
from collections.abc import Iterator
from pathlib import Path

import msgspec
import openstep_plist

from memshift.core.errors import MemshiftError
from memshift.project.windows_paths import as_on_disk

Settings = dict[str, str | list[str]]


class Object(msgspec.Struct, rename="camel"):
    """The keys that we read, of every kind of object."""

    isa: str = ""
    name: str = ""
    path: str = ""
    source_tree: str = "<group>"
    explicit_file_type: str = ""
    children: list[str] = []
    main_group: str = ""
    project_dir_path: str = ""
    targets: list[str] = []
    build_phases: list[str] = []
    files: list[str] = []
    file_ref: str = ""
    settings: Settings = {}
    file_system_synchronized_groups: list[str] = []
    build_configuration_list: str = ""
    build_configurations: list[str] = []
    base_configuration_reference: str = ""
    build_settings: Settings = {}


class _Document(msgspec.Struct, rename="camel"):
    objects: dict[str, Object]
    root_object: str


class XcodeProject:
    def __init__(self, file: Path) -> None:
        try:
            plist = openstep_plist.loads(file.read_text("utf-8-sig", "replace"))
            document = msgspec.convert(plist, _Document)
        except (openstep_plist.ParseError, msgspec.ValidationError, ValueError) as error:
            raise MemshiftError(f"it is not a project in Xcode's format: {error}") from error
        self.objects = document.objects
        self.top = self[document.root_object]
        self.folder = os.path.normpath(file.parents[1] / self.top.project_dir_path)
        self.paths: dict[str, str] = {}
        """Of the groups and files that lie in a known place, by their ids."""
        pending = [(self.top.main_group, self.folder)]
        for key, folder in pending:
            starts = {"<group>": folder, "SOURCE_ROOT": self.folder, "<absolute>": os.sep}
            if key not in self.paths and (start := starts.get(self[key].source_tree)):
                self.paths[key] = as_on_disk(os.path.join(start, self[key].path))
                pending += [(child, self.paths[key]) for child in self[key].children]

    def __getitem__(self, key: str) -> Object:
        return self.objects.get(key) or Object()

    @property
    def targets(self) -> list[Object]:
        return [self[key] for key in self.top.targets if self.sources_phase(self[key])]

    def sources_phase(self, target: Object) -> str:
        phases = (key for key in target.build_phases if self[key].isa == "PBXSourcesBuildPhase")
        return next(phases, "")

    def configurations(self, owner: Object) -> list[str]:
        """Of a target, or of the project."""
        return self[owner.build_configuration_list].build_configurations

    def sources(self, target: Object) -> Iterator[tuple[str, Object]]:
        """Each file, and what says how this target compiles it."""
        for entry in map(self.__getitem__, self[self.sources_phase(target)].files):
            if entry.file_ref in self.paths:
                yield self.paths[entry.file_ref], entry
        for group in filter(self.paths.__contains__, target.file_system_synchronized_groups):
            yield from (
                (str(path), Object()) for path in sorted(Path(self.paths[group]).rglob("*.*"))
            )
