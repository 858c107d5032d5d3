"""Save programs in the format of `fixtures/README.md`, and read their recipes back."""

import re

from differential.project import UNTOLD_MACRO, Project
from differential.recipe import Recipe

_RECIPE = re.compile(r"^/\* recipe: (.*) \*/$", re.MULTILINE)


def save_fixture(folder, recipes, complaint):
    """One C file if that is all there is, else a folder. Returns its path."""
    project = Project(recipes)
    files = project.files()
    expectation = "blocked" if recipes[0].has_hazard else "convert"
    head = [
        f"// {expectation}: {' '.join(_arguments(project.options()))}",
        *([f"// also: -D{UNTOLD_MACRO}"] if UNTOLD_MACRO in "".join(files.values()) else []),
        f"/* {complaint.detail.replace('*/', '* /')} */",
        *(f"/* recipe: {recipe} */" for recipe in recipes),
    ]
    first = next(name for name in ("single.c", "main.c", "object.c") if name in files)
    files[first] = "\n".join([*head, files[first]])
    path = folder / fixture_name(recipes, complaint)
    if len(files) == 1:
        path = path.with_suffix(".c")
    for name, text in files.items():
        file = path if len(files) == 1 else path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    return path


def fixture_name(recipes, complaint):
    idioms = re.findall(r"\.(\w+)", str(recipes[0]))
    return "__".join([complaint.kind.replace("-", "_"), *idioms])[:120]


def read_recipes(path):
    texts = (each.read_text() for each in (sorted(path.glob("*.c")) if path.is_dir() else [path]))
    return [Recipe.parse(line) for text in texts for line in _RECIPE.findall(text)]


def _arguments(options):
    for key, value in options.items():
        if key == "arrays":
            yield from (f"--array {request}" for request in value)
        else:
            yield "--" + key.replace("_", "-") + ("" if value is True else f" {value}")
