"""A compile database, from what a build gives our compiler wrappers."""

import json
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from memshift.applying.verify.build_check import describe_failure
from memshift.applying.verify.build_copy import BuildCopy
from memshift.applying.verify.shell import Ran, run_shell
from memshift.core.errors import MemshiftError
from memshift.core.model import Progress
from memshift.core.paths import slashed
from memshift.project.command_line import expand_response_files, parse_arguments
from memshift.project.model import Project
from memshift.project.tree import is_code, language_of

# A cache that has the object never calls the compiler.
_NO_CACHES = {"CCACHE_DISABLE": "1", "SCCACHE_RECACHE": "1"}
_COMPILES_NOTHING = ("-E", "-M", "-MM", "-###")
# What a build system compiles to learn about the compiler.
_PROBE = re.compile(r"/(?:CompilerId\w+|CMakeTmp|CMakeScratch|meson-private)/|/conftest\.\w+\Z")
_NOTHING_COMPILED = (
    "`{}` compiled no source of the project, so no database was written. If the build is up to "
    "date, make it start afresh, as `make clean && make` does. It has to call $CC, a compiler on "
    "PATH, or one whose path stands in the command or in a file of the project"
)


class _Entry(NamedTuple):
    file: str
    directory: str
    arguments: tuple[str, ...]


def record_database(project: Project, command: str, progress: Progress) -> bytes:
    """The build runs in a copy, since CMake and autoconf would write our wrappers' paths down."""
    with tempfile.TemporaryDirectory(prefix="memshift-", ignore_cleanup_errors=True) as scratch:
        copy = BuildCopy(project, Path(scratch).resolve(), [command])
        copy.files.refresh()
        progress("building a copy of the project, to record its flags")
        _require_success(command, copy.run(command, _NO_CACHES, None), "a copy of the project")
        top, root = copy.paths.copy, project.root

        def restored(word: str) -> str:
            return word.replace(str(top), str(root)).replace(slashed(top), slashed(root))

        entries = {
            _Entry(restored(source), restored(ran_in), tuple(map(restored, arguments)))
            for ran_in, words in copy.wrappers.commands()
            for source, arguments in _compilations(ran_in, words)
        }
        if not any(Path(entry.file).is_relative_to(root) for entry in entries):
            raise MemshiftError(_NOTHING_COMPILED.format(command))
        generated = next(_generated(copy.paths.copy, project.root), None)
    if generated:
        progress(f"building the project itself, since its build generates {generated}")
        _require_success(command, run_shell(command, project.root, os.environ, None), "the project")
    listed = json.dumps(
        [entry._asdict() for entry in sorted(entries)], indent=1, ensure_ascii=False
    )
    return os.fsencode(listed + "\n")


def _require_success(command: str, ran: Ran, place: str) -> None:
    if ran.status != 0:
        cause = describe_failure(command, ran)
        raise MemshiftError(f"the build failed in {place}, so no database was written: {cause}")


def _compilations(directory: str, words: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Each source of a command, with the command for it alone."""
    if not os.path.isdir(directory):  # a probe's, which the build has cleared away
        return
    arguments = list(parse_arguments(expand_response_files(words[1:], directory, [])))
    options = {argument.option for argument in arguments}
    if not options.isdisjoint(_COMPILES_NOTHING):
        return
    for source in (each for each in arguments if not each.option):
        file = os.path.normpath(os.path.join(directory, source.value))
        is_source = language_of(file) or ("-x" in options and is_code(file))
        if is_source and os.path.isfile(file) and not _PROBE.search(slashed(file)):
            own = (each for each in arguments if each.option or each is source)
            yield file, [words[0], *(word for each in own for word in each.words)]


def _generated(copy: Path, root: Path) -> Iterator[str]:
    """The sources and headers that only the copy has."""
    for folder, _, names in os.walk(copy):
        for file in (Path(folder, name) for name in sorted(names)):
            is_c = language_of(file.name) or re.fullmatch(r"\.(h(h|pp|xx)?|inc|def)", file.suffix)
            path = file.relative_to(copy)
            if is_c and not _PROBE.search(slashed(file)) and not (root / path).exists():
                yield path.as_posix()
