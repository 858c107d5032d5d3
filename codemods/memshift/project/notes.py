"""What the user should know about how the project was read."""

import os
import posixpath
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from memshift.core.model import Finding, Unit
from memshift.project.database import DATABASE_NAME, Database
from memshift.project.include_search import IncludeSearch
from memshift.project.model import Project
from memshift.project.root import relative_path
from memshift.project.tree import Tree, template_output

_MAKE_A_DATABASE = (
    "For exact flags, run `memshift init --build CMD`, or name the folder of the build's own "
    "database with -p."
)


def flag_notes(
    root: Path, database: Database | None, guessed: Sequence[Unit], doubts: Iterator[str]
) -> Iterator[Finding]:
    """Where the flags are not exactly the build's. `doubts` are the reasons why that may matter."""
    if database is None:
        if guessed and (doubt := next(doubts, None)):
            message = f"no {DATABASE_NAME} was found, so flags are inferred, and {doubt}"
            yield Finding("", 0, "inferred-flags", message, _MAKE_A_DATABASE)
        return
    name = relative_path(os.path.abspath(database.path), root) or str(database.path)
    if database.moved_from:
        message = f"it was written for {database.moved_from}; its paths are read as this project's"
        yield Finding(name, 0, "moved-database", message, "Generate it again if the flags differ.")
    for path, missing in sorted(database.lost_flags.items())[:1]:
        message = f"its response file {missing} is gone, so the flags in it are guessed"
        remedy = "Build with `ninja -d keeprsp`, or write the database with `ninja -t compdb -x`."
        count = len(database.lost_flags)
        yield Finding(path, 0, "missing-response-file", message, remedy, sites=count)
    if guessed and not database.units:
        message = "it lists no source of this project, so flags are inferred"
        yield Finding(name, 0, "inferred-flags", message, _MAKE_A_DATABASE)
    elif guessed:
        message = f"{name} does not list this file, so its flags are guessed from its neighbours"
        remedy = "If the build compiles it, generate the database again with that part turned on."
        yield Finding(guessed[0].path, 0, "unlisted-source", message, remedy, sites=len(guessed))


def coverage_notes(project: Project, tree: Tree, search: IncludeSearch) -> Iterator[Finding]:
    """Code that is missing or out of reach."""
    if not any(map(project.in_scope, project.sources)):
        places = ", ".join(str(project.root / top) for top in project.scope)
        message = f"there is no C or C++ file in {places}"
        yield Finding("", 0, "no-sources", message, "Name the project's folder as PATH.")
    for folder in tree.unreadable:
        message = "this folder cannot be read, so any code in it is not analysed"
        yield Finding(folder, 0, "unreadable-folder", message, "Make it readable if it holds C.")
    for cause, count in Counter(file.cause for file in project.unreadable).items():
        first = next(file for file in project.unreadable if file.cause == cause)
        message = f"this file {cause}, so it blocks the changes that it names"
        yield Finding(first.path, 0, "unread-file", message, first.remedy, sites=count)
    for template in sorted(search.ungenerated):
        header = template_output(posixpath.basename(template))
        message = f"the build makes {header} from this file, and has not done so yet"
        yield Finding(template, 0, "ungenerated-header", message, "Build the project first.")
