"""Commands from Visual Studio's and Xcode's project files."""

import os
from collections.abc import Callable, Iterator, Sequence

from memshift.core.errors import MemshiftError
from memshift.core.model import Finding, Platform, Unit
from memshift.core.paths import real_path
from memshift.project.command_line import language_given, parse_arguments
from memshift.project.compilers import own_compiler
from memshift.project.root import relative_path
from memshift.project.tree import Tree, is_objective, language_of

Commands = Iterator[tuple[str, list[str]]]
"""Each source by its absolute path, with its flags in the grammar of gcc."""

_REMEDY = "Mend it, or give a compile database with -p."


def ide_units(tree: Tree) -> tuple[list[Unit], list[Finding]]:
    """Beside a build that every system has, an IDE's project only speaks for its Objective-C."""
    projects = [*tree.vcxprojs, *tree.pbxprojs]
    if not projects:
        return [], []
    top = min(path.count("/") - path.endswith(".pbxproj") for path in projects)
    is_only_build = all(path.count("/") > top for path in tree.build_files)
    units, notes = dict[Unit, None](), []
    for project in projects if is_only_build else tree.pbxprojs:
        platform, read = _reader(project)
        try:
            found = [_unit(tree, source, flags, platform) for source, flags in read(tree, project)]
        except MemshiftError as error:
            message = f"its flags are not used, since it cannot be read: {error}"
            notes.append(Finding(project, 0, "unread-project", message, _REMEDY))
        else:
            units |= {unit: None for unit in found if unit and (is_only_build or unit.is_objective)}
    return list(units), notes


def _reader(project: str) -> tuple[Platform, Callable[[Tree, str], Commands]]:
    """Few projects have either, so neither is imported at the start."""
    if project.endswith(".pbxproj"):
        from memshift.project.ide.xcode import xcode_commands

        return "macos", xcode_commands
    from memshift.project.ide.visual_studio import visual_studio_commands

    return "windows", visual_studio_commands


def _unit(tree: Tree, source: str, flags: Sequence[str], platform: Platform) -> Unit | None:
    path = relative_path(real_path(source), tree.root) if os.path.isfile(source) else None
    if path is None or path not in tree.files:
        return None
    given = language_given(flags)
    language = given[0] if given else language_of(path)
    if language is None:
        return None
    options = (word for each in parse_arguments(flags) if each.option for word in each.words)
    arguments = (*own_compiler(language), *options, "-c", str(tree.root / path))
    objective = given[1] if given else is_objective(path)
    folder = str(tree.root)
    return Unit(path, folder, arguments, language, False, platform=platform, is_objective=objective)
