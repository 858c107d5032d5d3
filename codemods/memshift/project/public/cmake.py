"""What `install()` installs, read from CMake's files without running them."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import takewhile

from memshift.project.public.install import Install
from memshift.project.tree import Tree

_TOKEN = re.compile(
    r'#?\[(=*)\[.*?\]\1\]|#[^\n]*|(?P<word>"(?:\\.|[^"\\])*"|[()]|(?:\\.|[^\s()#"\\])+)', re.DOTALL
)
_VARIABLE = re.compile(r"\$\{([^${}]*)\}")
# Spelt out, because targets and files have names in capitals too.
_KEYWORD = re.compile(
    "APPEND(_STRING)?|ARCHIVE|BASE_DIRS|BUNDLE|COMPONENT|CONFIGURATIONS|DESTINATION|EXPORT|FILES"
    "|FILES_MATCHING|FILE_SET|FRAMEWORK|INCLUDES|INTERFACE|LIBRARY|OBJECTS|OPTIONAL|PATTERN"
    "|(FILE_|DIRECTORY_|USE_SOURCE_)?PERMISSIONS|PRIVATE(_HEADER)?|PROPERTY|PUBLIC(_HEADER)?|REGEX"
    "|RENAME|RESOURCE|RUNTIME|TYPE"
)
# Absolute paths get stand-in roots, so that they differ from paths relative to the current folder.
_SOURCE_ROOT = "/<source>"
_BINARY_ROOT = "/<binary>"
_MOST_ITEMS = 10_000

_Variables = dict[str, list[str]]


def _read(tree: Tree) -> "_Reader":
    reader = _Reader(tree)
    lists = [path for path in tree.build_files if posixpath.basename(path) == "CMakeLists.txt"]
    for path in sorted(lists, key=lambda path: path.count("/")):
        if path not in reader.seen:
            reader.read_folder(posixpath.dirname(path), {})
    return reader


def expanded_commands(tree: Tree) -> Iterator[tuple[str, str, list[str]]]:
    """All but `set` and `install`: each with its first word, and with all its words as paths."""
    for command, words, folder in _read(tree).others:
        yield command, words[0], [_path(word, folder) for word in words]


def installed(tree: Tree) -> list[Install]:
    reader = _read(tree)
    targets = reader.target_headers
    return reader.files + [
        install._replace(pattern=header)
        for install in reader.installed_targets
        # A target named through a function's parameter could be any of them.
        for name in ([install.pattern] if install.pattern else list(targets))
        for header in targets[name]
    ]


class _Reader:
    """Conditions are not evaluated: a variable holds what any branch puts in it."""

    def __init__(self, tree: Tree) -> None:
        self.seen: set[str] = set()
        self.files: list[Install] = []
        self.target_headers: dict[str, list[str]] = defaultdict(list)
        self.installed_targets: list[Install] = []
        self.others: list[tuple[str, list[str], str]] = []
        self._tree = tree
        self._templates: dict[str, str] = {}

    def read_folder(self, folder: str, inherited: _Variables) -> None:
        variables = inherited | _folder_variables("CMAKE_CURRENT", folder)
        if not inherited:
            variables |= _folder_variables("CMAKE", folder) | _folder_variables("PROJECT", folder)
        self._read_file(posixpath.join(folder, "CMakeLists.txt"), folder, variables)

    def _read_file(self, path: str, folder: str, variables: _Variables) -> None:
        if path in self.seen or path not in self._tree.build_files:
            return
        self.seen.add(path)
        depth = 0
        for index, (command, raw, _) in enumerate(commands(self._tree.read_build_file(path))):
            depth += {"if": 1, "endif": -1}.get(command, 0)
            variables["CMAKE_CURRENT_LIST_DIR"] = [f"{_SOURCE_ROOT}/{posixpath.dirname(path)}"]
            words = [word for argument in raw for word in _expand(argument, variables)]
            if len(words) > 1 and command == "set":
                values = list(takewhile(lambda w: w not in ("CACHE", "PARENT_SCOPE"), words[1:]))
                earlier = variables.get(words[0], []) if depth > 0 else []
                variables[words[0]] = list(dict.fromkeys([*earlier, *values]))
            elif command == "install":
                self._install(words, folder, path, index)
            elif words:
                self.others.append((command, words, folder))
                self._run(command, words, folder, variables)

    def _run(self, command: str, words: list[str], folder: str, variables: _Variables) -> None:
        def paths(names: Sequence[str]) -> list[str]:
            return [_path(name, folder) for name in names]

        match command, words:
            case "project", [name, *_]:
                variables |= _folder_variables("PROJECT", folder) | _folder_variables(name, folder)
                variables["PROJECT_NAME"] = [name]
            case "list", ["APPEND" | "PREPEND", name, *values]:
                variables[name] = [*variables.get(name, []), *values]
            case "foreach", [name, "IN", "LISTS", *lists]:
                variables[name] = [value for other in lists for value in variables.get(other, [])]
            case "foreach", [name, *values]:
                variables[name] = values
            case "file", ["GLOB" | "GLOB_RECURSE" as mode, name, *globs]:
                found = paths([glob for glob in globs if "*" in glob])
                if mode == "GLOB_RECURSE":
                    found = [re.sub(r"\*(?=[^/]*$)", "**", glob, count=1) for glob in found]
                variables[name] = [f"{_SOURCE_ROOT}/{glob}" for glob in found]
            case "add_subdirectory", [name, *_]:
                self.read_folder(_path(name, folder), variables)
            case "include", [name, *_]:
                modules = [f"{top}/{name}.cmake" for top in variables.get("CMAKE_MODULE_PATH", [])]
                for path in paths([name, *modules]):
                    self._read_file(path, folder, variables)
            case "configure_file", [template, output, *_]:
                self._templates[posixpath.basename(output)] = _path(template, folder)
            case "set_target_properties", _:
                for target in takewhile(lambda word: word != "PROPERTIES", words):
                    self.target_headers[target] += paths(_after("PUBLIC_HEADER", words))
            case "set_property", ["TARGET", *_]:
                for target in _after("TARGET", words):
                    self.target_headers[target] += paths(_after("PUBLIC_HEADER", words))
            case "target_sources", [target, *rest]:
                self.target_headers[target] += paths(list(_public_file_sets(rest)))

    def _install(self, words: list[str], folder: str, path: str, index: int) -> None:
        names = _after(words[0], words) if words else []
        paths = [_path(name, folder) for name in names]
        match words:
            case ["TARGETS", *_]:
                self.installed_targets += (Install(name, path, index) for name in names or [""])
            case ["FILES", *_]:
                paths += [self._templates.get(posixpath.basename(each), each) for each in paths]
                self.files += (Install(each, path, index) for each in paths)
            case ["DIRECTORY", *_]:
                contents = _folder_contents(paths, words, self._tree)
                self.files += (Install(each, path, index) for each in contents)


def commands(text: str) -> Iterator[tuple[str, list[str], int]]:
    """The name of each, its arguments, and where it ends."""
    name, depth = "", 0
    arguments: list[str] = []
    for token in _TOKEN.finditer(text):
        word = token["word"]
        if word == "(":
            depth += 1
        elif word == ")":
            depth = max(0, depth - 1)
            if not depth:
                yield name, arguments, token.end()
                arguments = []
        elif word and depth:
            arguments.append(word.strip('"'))
        elif word:
            name = word.lower()


def _expand(argument: str, variables: _Variables) -> list[str]:
    """One item for each value of each variable, since the values may be a loop's or a branch's."""
    items = []
    pending = [argument]
    for _ in range(_MOST_ITEMS):
        if not pending:
            break
        text = pending.pop()
        if found := _VARIABLE.search(text):
            values = variables.get(found[1]) or [""]
            pending += [text[: found.start()] + v + text[found.end() :] for v in reversed(values)]
        else:
            items += re.sub(r"\$<BUILD_INTERFACE:(.*)>", r"\1", text).split(";")
    return [item for item in items if item]


def _folder_variables(prefix: str, folder: str) -> _Variables:
    return {
        f"{prefix}_SOURCE_DIR": [f"{_SOURCE_ROOT}/{folder}"],
        f"{prefix}_BINARY_DIR": [f"{_BINARY_ROOT}/{folder}"],
    }


def _path(name: str, folder: str) -> str:
    path = posixpath.normpath(posixpath.join(_SOURCE_ROOT, folder, name))
    return path.removeprefix(_SOURCE_ROOT).lstrip("/") if path.startswith(_SOURCE_ROOT) else path


def _after(keyword: str, words: Sequence[str]) -> list[str]:
    """The values between a keyword and the next."""
    rest = words[words.index(keyword) + 1 :] if keyword in words else []
    return list(takewhile(lambda word: not _KEYWORD.fullmatch(word), rest))


def _public_file_sets(words: Sequence[str]) -> Iterator[str]:
    public = in_files = False
    for word in words:
        if word in ("PUBLIC", "INTERFACE", "PRIVATE"):
            public = word != "PRIVATE"
        if _KEYWORD.fullmatch(word):
            in_files = word == "FILES"
        elif public and in_files:
            yield word


def _folder_contents(folders: Sequence[str], words: Sequence[str], tree: Tree) -> Iterator[str]:
    wanted: list[str] = []
    excluded: list[str] = []
    for keyword, pattern, following in zip(words, words[1:], [*words[2:], ""], strict=False):
        if keyword == "PATTERN":
            (excluded if following == "EXCLUDE" else wanted).append(pattern)
    if "FILES_MATCHING" not in words or "REGEX" in words:
        wanted = ["*"]
    for folder in folders:
        prefix = posixpath.join(folder, "")
        for name in (*tree.files, *tree.links):
            parts = name.removeprefix(prefix).split("/")
            if (
                name.startswith(prefix)
                and any(fnmatchcase(parts[-1], pattern) for pattern in wanted)
                and not any(fnmatchcase(part, pattern) for part in parts for pattern in excluded)
            ):
                yield name
