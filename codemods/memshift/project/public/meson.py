"""What Meson's `install_headers` and `install_subdir` install."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator

from memshift.project.public.install import Install
from memshift.project.tree import Tree

_TOKEN = re.compile(r"#[^\n]*|'''.*?'''|'(?:\\.|[^'\\\n])*'|\w+|[+=!]?=|[^ \t\r]", re.DOTALL)
_INSTALLERS = {"install_headers": "", "install_subdir": "/**"}

_Variables = dict[str, list[tuple[str, str | None]]]
"""Each value is a name, with the folder that `files()` tied it to, if it did."""


def installed(tree: Tree) -> Iterator[Install]:
    for path, index, tokens, variables in _read(tree):
        folder = posixpath.dirname(path)
        if tokens[0] in _INSTALLERS:
            positional = tokens[1 : tokens.index(":") - 1] if ":" in tokens else tokens[1:]
            for name in _paths(positional, folder, variables):
                yield Install(name + _INSTALLERS[tokens[0]], path, index)
        elif "configure_file" in tokens and "install_dir" in tokens:
            for name, _ in _values(tokens, folder, variables):
                yield Install(posixpath.join(folder, name), path, index)


def named_files(tree: Tree) -> dict[str, set[str]]:
    """Each `meson.build`, with all that it mentions, taken as paths."""
    named: dict[str, set[str]] = defaultdict(set)
    for path, _, tokens, variables in _read(tree):
        named[path].update(_paths(tokens, posixpath.dirname(path), variables))
    return named


def expanded_statements(tree: Tree) -> Iterator[tuple[list[str], list[str]]]:
    """The tokens of each, and all that it mentions, taken as paths."""
    for path, _, tokens, variables in _read(tree):
        yield tokens, list(_paths(tokens, posixpath.dirname(path), variables))


def _paths(tokens: list[str], folder: str, variables: _Variables) -> Iterator[str]:
    for name, home in _values(tokens, folder, variables):
        yield posixpath.normpath(posixpath.join(folder if home is None else home, name))


def _read(tree: Tree) -> list[tuple[str, int, list[str], _Variables]]:
    # Meson's variables are global, and a folder's are used after `subdir()` returns.
    variables: _Variables = defaultdict(list)
    found = [
        (path, index, [token[0] for token in statement], variables)
        for path in sorted(tree.build_files, key=lambda path: path.count("/"))
        if posixpath.basename(path) == "meson.build"
        for index, statement in enumerate(statements(tree.read_build_file(path)))
    ]
    for path, _, tokens, _ in found:
        if tokens[1:2] in (["="], ["+="]):
            variables[tokens[0]] += _values(tokens[2:], posixpath.dirname(path), variables)
    return found


def statements(text: str) -> Iterator[list[re.Match[str]]]:
    tokens: list[re.Match[str]] = []
    depth = 0
    for token in _TOKEN.finditer(text + "\n"):
        depth += (token[0] in ("(", "[", "{")) - (token[0] in (")", "]", "}"))
        if token[0] != "\n" and not token[0].startswith("#"):
            tokens.append(token)
        elif tokens and depth <= 0:
            yield tokens
            tokens = []


def _values(tokens: list[str], folder: str, variables: _Variables) -> list[tuple[str, str | None]]:
    home = folder if "files" in tokens else None
    values: list[tuple[str, str | None]] = []
    for before, token in zip(["", *tokens], tokens, strict=False):
        found = [(token.strip("'"), None)] if token[0] == "'" else variables.get(token, [])
        if before == "/" and values and found:
            parent = values.pop()[0]
            found = [(posixpath.join(parent, name), tied) for name, tied in found]
        values += [(name, home if tied is None else tied) for name, tied in found]
    return list(dict.fromkeys(values))
