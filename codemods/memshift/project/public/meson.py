"""What Meson's `install_headers` and `install_subdir` install."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator

from memshift.project.tree import Tree

_TOKEN = re.compile(r"#[^\n]*|'''.*?'''|'(?:\\.|[^'\\\n])*'|\w+|[+=!]?=|[^ \t]", re.DOTALL)
_INSTALLERS = {"install_headers": "", "install_subdir": "/**"}

_Variables = dict[str, list[tuple[str, str | None]]]
"""Each value is a name, with the folder that `files()` tied it to, if it did."""


def installed(tree: Tree) -> Iterator[str]:
    # Meson's variables are global, and a folder's are used after `subdir()` returns.
    statements = [
        (posixpath.dirname(path), statement)
        for path in sorted(tree.build_files, key=lambda path: path.count("/"))
        if posixpath.basename(path) == "meson.build"
        for statement in _statements(tree.read_build_file(path))
    ]
    variables: _Variables = defaultdict(list)
    for folder, tokens in statements:
        if tokens[1:2] in (["="], ["+="]):
            variables[tokens[0]] += _values(tokens[2:], folder, variables)
    for folder, tokens in statements:
        if tokens[0] in _INSTALLERS:
            positional = tokens[1 : tokens.index(":") - 1] if ":" in tokens else tokens[1:]
            for name, home in _values(positional, folder, variables):
                yield (
                    posixpath.join(folder if home is None else home, name) + _INSTALLERS[tokens[0]]
                )
        elif "configure_file" in tokens and "install_dir" in tokens:
            yield from (posixpath.join(folder, n) for n, _ in _values(tokens, folder, variables))


def _statements(text: str) -> Iterator[list[str]]:
    tokens: list[str] = []
    depth = 0
    for token in _TOKEN.findall(text + "\n"):
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if token != "\n" and not token.startswith("#"):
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
