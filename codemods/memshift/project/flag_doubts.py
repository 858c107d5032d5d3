"""The signs that a build's real flags could make the code mean something else than ours do."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from memshift.core.model import Unit
from memshift.csource.tree import SourceTree
from memshift.project.include_search import IncludeSearch
from memshift.project.source_reader import includes_in
from memshift.project.system_headers import is_system_header
from memshift.project.tree import Tree

_TESTS = (b"if", b"ifdef", b"ifndef", b"elif", b"elifdef", b"elifndef")
_NAME = re.compile(rb"\b[A-Za-z_]\w*")
_NOT_SET_BY_BUILDS = re.compile(
    rb"defined|__cplusplus|__(GNUC|clang)\w*|_MSC_VER|_WIN\d+|__APPLE__"
)
_TELLING_OPTION = re.compile(
    r"(?<![\w-])-(?:[DU] ?[\w$]+|include\b|imacros|std=[\w+]+|m(?:16|32|x32|s-bitfields)"
    r"|f(?:pack-struct|short-\w+|(?:un)?signed-char|ms-extensions))"
    r"|(?i:\w*_definitions\b|\bc(?:xx|pp)?_st(?:andar)?d\b)"
)


def flag_doubts(
    tree: Tree, sources: Mapping[str, bytes], guessed: Sequence[Unit], search: IncludeSearch
) -> Iterator[str]:
    """The cheapest to find come first, and one is enough."""
    passed = {word for unit in guessed for word in unit.arguments}
    stems = {word.partition("=")[0] for word in passed}
    for path in tree.build_files:
        for option in _TELLING_OPTION.findall(tree.read_build_file(path)):
            if option not in passed and option not in stems:
                yield f"{path} has `{option}`"
    yield from _unsure_includes(tree, sources, search)
    yield from _open_tests(SourceTree(tree.root, sources))


def _unsure_includes(
    tree: Tree, sources: Mapping[str, bytes], search: IncludeSearch
) -> Iterator[str]:
    namesakes = Counter(map(posixpath.basename, tree.files))
    for path, data in sources.items():
        for include in includes_in(data):
            match, name = search.find(path, include), posixpath.basename(include.name)
            is_standard = is_system_header(include.name) or include.name.isidentifier()
            if match is None and not is_standard and name != "memshift.h":
                yield f"{path} includes {include.name}, which is not the project's"
            elif match and match.folder is not None and namesakes[name] > 1:
                yield f"{path} includes {include.name}, which several folders have"


def _open_tests(tree: SourceTree) -> Iterator[str]:
    for path, text in tree.texts.items():
        for test in (each for each in text.directives if each.keyword in _TESTS):
            branches = tree.branches_at(path, test.end)
            is_guard = branches and tree.is_guard(branches[-1])
            if is_guard and not text.code[text.directives[-1].end :].strip():
                continue
            for name in _NAME.findall(text.code, test.rest, test.end):
                if not _NOT_SET_BY_BUILDS.fullmatch(name):
                    yield f"{path} tests `{name.decode()}`"
