"""The flags with which a `.vcxproj` compiles each source."""

import os
import posixpath
import re
from collections.abc import Iterator

from memshift.project.cl_command import from_cl, split_as_windows
from memshift.project.ide.msbuild import UNKNOWN, Evaluation, Metadata, entries, read_xml, tag_of
from memshift.project.tree import Tree, shared_folders
from memshift.project.windows_paths import with_local_paths, with_paths_on_disk

_LISTS = {
    "preprocessordefinitions": "/D",
    "undefinepreprocessordefinitions": "/U",
    "additionalincludedirectories": "/I",
    "forcedincludefiles": "/FI",
}
_CHOICES = {
    "compileas": {"compileasc": "/TC", "compileascpp": "/TP"},
    "openmpsupport": {"true": "/openmp"},
    "enableenhancedinstructionset": {
        "advancedvectorextensions": "/arch:AVX",
        "advancedvectorextensions2": "/arch:AVX2",
    },
    "structmemberalignment": {
        "1byte": "/Zp1",
        **{f"{size}bytes": f"/Zp{size}" for size in (2, 4, 8, 16)},
    },
}
_CHARACTER_SETS = {"unicode": ("/DUNICODE", "/D_UNICODE"), "multibyte": ("/D_MBCS",)}


def visual_studio_commands(tree: Tree, project: str) -> Iterator[tuple[str, list[str]]]:
    """Each source in the first configuration that builds it. Debug for x64 comes first."""
    file, done = str(tree.root / project), set[str]()
    named = (
        e.get("Include", "") for e in read_xml(file).iter() if tag_of(e) == "ProjectConfiguration"
    )
    ranked = sorted(
        named, key=lambda name: (not name.endswith("|x64"), "debug" not in name.lower())
    )
    for name in ranked or ["Debug|x64"]:
        configuration, _, platform = name.partition("|")
        given = {"configuration": configuration, "platform": platform, **_places(tree, project)}
        evaluation = Evaluation(file, given, tree.root)
        for source, metadata in evaluation.compiled():
            if source not in done and metadata.get("excludedfrombuild", "").lower() != "true":
                done.add(source)
                flags = list(with_local_paths(list(from_cl(list(_words(evaluation, metadata))))))
                yield source, list(with_paths_on_disk(flags, evaluation.folder))


def _places(tree: Tree, project: str) -> dict[str, str]:
    home, name = posixpath.split(project)
    solutions = [path for path in tree.visual_studio if path.endswith((".sln", ".slnx"))]
    own = (path for path in solutions if name in tree.read_build_file(path))
    folders = map(posixpath.dirname, own)
    solution = max(folders, key=lambda folder: shared_folders(folder, home), default=home)
    stem = posixpath.splitext(name)[0]
    return {
        "projectdir": os.path.join(tree.root / home, ""),
        "solutiondir": os.path.join(tree.root / solution, ""),
        "msbuildprojectdirectory": str(tree.root / home),
        "msbuildprojectname": stem,
    }


def _words(evaluation: Evaluation, metadata: Metadata) -> Iterator[str]:
    """As cl would get them."""
    properties = evaluation.properties
    for key, option in _LISTS.items():
        for value in entries(metadata.get(key, "")):
            yield from (option, value.strip('"') if option != "/D" else value.replace('\\"', '"'))
    for folder in entries(properties.get("includepath", "")):
        yield from ("/I", folder)
    yield from _CHARACTER_SETS.get(properties.get("characterset", "").lower(), ())
    if properties.get("usedebuglibraries", "").lower() == "true":
        yield "/MDd"
    for key, choices in _CHOICES.items():
        yield from filter(None, [choices.get(metadata.get(key, "").lower())])
    for key in ("languagestandard", "languagestandard_c"):
        if standard := re.fullmatch(r"stdc(pp)?(\w+)", metadata.get(key, "")):
            yield f"/std:c{'++' * bool(standard[1])}{standard[2]}"
    more = split_as_windows(metadata.get("additionaloptions", ""))
    yield from (word for word in more if UNKNOWN not in word)
