"""Lay out one or many programs as the files of one project, with what memshift is asked to do."""

import json
from collections import defaultdict

from differential.catalog import LAYERS
from differential.templates import Source
from harness import FIXTURES

# The folder of the code that is built with the project and hidden from memshift.
OUTSIDE = "outside"
# Builds define it and memshift is not told, so the code that runs is in an inactive branch.
UNTOLD_MACRO = "VERBOSE"
_SOURCES = {
    "library": f"{OUTSIDE}/library.c",
    "memory": "allocation.c",
    "object": "object.c",
    "main": "main.c",
    "client": f"{OUTSIDE}/client.c",
}
_HEADERS = {"memory": "allocation.h", "object": "object.h", "main": "main.h"}
_LIBRARY_HEADER = "library.h"
_FRAGMENT = "steps.tbl"
_INCLUDES = {
    _LIBRARY_HEADER: "probe.h",
    _SOURCES["library"]: _LIBRARY_HEADER,
    "allocation.c": "allocation.h",
    "object.h": "allocation.h",
    "object.c": "object.h",
    "main.h": "object.h",
    "main.c": "main.h",
    _SOURCES["client"]: "main.h",
}


class Project:
    """One program is written as a person would. Many share the files, under distinct names."""

    def __init__(self, recipes):
        self.is_alone = len(recipes) == 1
        self.sources = [
            Source(recipe, "" if self.is_alone else f"p{index}_")
            for index, recipe in enumerate(recipes)
        ]

    def files(self):
        parts = defaultdict(list)
        for source in self.sources:
            place = _in_several_files if "split" in source.recipe.tags else _in_one_file
            for name, text in (*_in_library(source), *place(source)):
                parts[name].append(text)
        if not self.is_alone:
            parts["single.c"].append(self._main())
        if _FRAGMENT in parts:
            parts["main.c"].insert(0, f'#define STEPS "{_FRAGMENT}"\n#include STEPS')
        if any("split" in source.recipe.tags for source in self.sources):
            parts |= {header: parts[header] for header in _HEADERS.values()}
        first_header = _LIBRARY_HEADER if _LIBRARY_HEADER in parts else "probe.h"
        for name in parts.keys() - {_FRAGMENT}:
            parts[name].insert(0, f'#include "{_INCLUDES.get(name, first_header)}"')
        files = {name: "\n\n".join(texts) + "\n" for name, texts in parts.items()}
        return files | ({"memshift.toml": config} if (config := self._config()) else {})

    def write(self, folder):
        # The harness's probe cannot tell a page from a cache line.
        probe = (FIXTURES / "probe.h").read_text().replace("% 128", "% 4096")
        for name, text in ({"memshift.toml": "", "probe.h": probe} | self.files()).items():
            path = (folder.parent if name.startswith(f"{OUTSIDE}/") else folder) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    def options(self):
        """For `memshift.Options`. In a shared project the placements are in memshift.toml."""
        first = self.sources[0].recipe
        if self.is_alone and "all_arrays" in first.tags:
            return first.options | {"all_arrays": True}
        arrays = [request for source in self.sources for request in array_requests(source)]
        return (first.options if self.is_alone else {}) | {"arrays": arrays}

    def _main(self):
        entries = [source.entry for source in self.sources]
        prototypes = "".join(f"int {entry}(void);\n" for entry in entries)
        calls = "".join(f"    failed |= {entry}();\n" for entry in entries)
        return f"{prototypes}int main(void)\n{{\n    int failed = 0;\n{calls}    return failed;\n}}"

    def _config(self):
        lines = []
        for source in self.sources:
            recipe = source.recipe
            if "unconfigured" not in recipe.tags:
                lines += [source.render(line) for each in recipe.choices for line in each.config]
            structs = (request.partition(".")[0] for request in array_requests(source))
            for struct in dict.fromkeys(structs) if not self.is_alone else ():
                lines.append(f"[structs.{struct}]")
                lines += [f"{key} = {json.dumps(value)}" for key, value in recipe.options.items()]
        return "".join(line + "\n" for line in lines)


def array_requests(source):
    """The struct that the program is about comes first."""
    own = "@vec.$field" + ("=payload" if "renamed" in source.recipe.tags else "")
    others = dict.fromkeys(name for each in source.recipe.idioms for name in each.arrays)
    return [source.render(request) for request in (own, *others)]


def _in_library(source):
    for definition in (each for each in source.definitions if each.layer == "library"):
        if definition.is_declaration:
            yield _LIBRARY_HEADER, definition.text
        else:
            yield _LIBRARY_HEADER, definition.prototype
            yield _SOURCES["library"], definition.text


def _own_definitions(source):
    return [each for each in source.definitions if each.layer != "library"]


def _in_one_file(source):
    definitions = _own_definitions(source)
    if "types_first" in source.recipe.tags:
        definitions.sort(key=lambda definition: not definition.is_declaration)
    for definition in definitions:
        is_bare = definition.is_declaration or source.entry in definition.names
        yield "single.c", ("" if is_bare else "static ") + definition.text


def _in_several_files(source):
    definitions = _own_definitions(source)
    shared = {source.entry}
    for user in definitions:
        own_layer = {n for each in definitions if each.layer == user.layer for n in each.names}
        shared |= user.uses if user.is_declaration else user.uses - own_layer
    for definition in sorted(definitions, key=lambda each: LAYERS.index(each.layer)):
        layer, text = definition.layer, definition.text
        is_inline = layer == "memory" and "inline_memory" in source.recipe.tags
        if layer == "client" or source.entry in definition.names:
            yield _SOURCES[layer], text
        elif definition.is_declaration:
            yield _HEADERS[layer], text
        elif is_inline and definition.is_function:
            yield _HEADERS[layer], "static inline " + text
        elif is_inline or definition.names & shared:
            yield _HEADERS[layer], definition.prototype
            yield _SOURCES[layer], text
        elif layer == "main" and "included" in source.recipe.tags:
            yield _FRAGMENT, "static " + text
        else:
            yield _SOURCES[layer], "static " + text
