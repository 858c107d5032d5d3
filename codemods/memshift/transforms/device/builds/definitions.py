"""The macros that a host or a build gives its kernels."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.outline import Routine, outline_of
from memshift.transforms.device.piece import Piece
from memshift.transforms.device.text import KernelText
from memshift.transforms.device.tokens import Token

_OPTION = re.compile(rb"""-D(?<![\w-]-D)(?:["'], *["']|[ ']?)([A-Za-z_]\w*)(?:=([^\s"'\\\0]*))?""")
# `defines["WIDTH"] = ...` and `"#define WIDTH %d"`
_COMPUTED = re.compile(rb"""["'](?:([A-Za-z_]\w*)=?["']|#define +(\w+) *["'%{])""")
_IN_A_STRING = re.compile(rb"""#define(?:(?<=["']#define)|(?<=\\n#define)) +(\w+) +([^"'\\]+)""")
_TYPEDEF = re.compile(rb"""typedef(?:(?<=["']typedef)|(?<=\\ntypedef)) [^;\n]*?(\w+) *;""")
_PLAIN_VALUE = re.compile(rb"[\w.+*|()-]+")


def is_default(macro: Routine) -> bool:
    """Whether it stands under `#ifndef` of its own name, and so gives way to a `-D`."""
    branches = macro.name.piece.branches_at(macro.name.start)
    tests = (each.condition for branch in branches for each in (*branch.earlier, branch))
    return any(macro.name.text in re.findall(rb"\w+", test) for test in tests)


def given_by_option(corpus: Corpus, name: bytes) -> list[list[Token]]:
    """The value of each `-D` for a name, anywhere in the project. A computed one is empty."""
    return [_tokens(value) for value in corpus.derived(_options).get(name, ())]


def given_in_writing(corpus: Corpus, name: bytes) -> list[list[Token]]:
    """The same, with each `#define` in a string."""
    written = [_tokens(value) for value in corpus.derived(_in_strings).get(name, ())]
    return given_by_option(corpus, name) + written


def given_by_host(corpus: Corpus, name: bytes) -> list[list[Token]]:
    """The same, with a computed one if a string names it as a table of macros would."""
    return given_in_writing(corpus, name) + [[]] * (name in corpus.derived(_computed))


def may_be_given(corpus: Corpus, macros: Sequence[Routine]) -> bool:
    """Whether a build may define a name instead of these, its definitions."""
    names = [macro.name for macro in macros]
    is_optional = bool(names) and all(name.piece.branches_at(name.start) for name in names)
    return any(map(is_default, macros)) or (
        is_optional and bool(given_by_option(corpus, names[0].text))
    )


def is_typedef_in_a_string(corpus: Corpus, name: bytes) -> bool:
    return name in corpus.derived(_typedefs)


def names_given(corpus: Corpus, value: bytes) -> list[bytes]:
    """Those that some `-D` defines as this."""
    return [name for name, values in corpus.derived(_options).items() if value in values]


def definitions_in(options: Iterable[bytes]) -> list[str]:
    """The `-D` options that are written out in full. The first for a name counts."""
    found: dict[bytes, str] = {}
    for option in (each for text in options for each in _OPTION.finditer(text)):
        if value := _value(option):
            found.setdefault(option[1], f"-D{option[1].decode()}={value.decode()}")
    return list(found.values())


def _value(option: re.Match[bytes]) -> bytes:
    if option[2] is None:
        return b"1"
    is_whole = _PLAIN_VALUE.fullmatch(option[2]) and option[2].count(b"(") == option[2].count(b")")
    return option[2] if is_whole else b""


def _texts(corpus: Corpus) -> list[bytes]:
    return [*(text.data for text in corpus.tree.texts.values()), *corpus.other_hosts.values()]


def _options(corpus: Corpus) -> dict[bytes, set[bytes]]:
    found = defaultdict(set)
    for text in (*_texts(corpus), *corpus.scripts.values()):
        for option in _OPTION.finditer(text):
            found[option[1]].add(_value(option))
    return found


def _in_strings(corpus: Corpus) -> dict[bytes, set[bytes]]:
    found = defaultdict(set)
    for name, value in (each for text in _texts(corpus) for each in _IN_A_STRING.findall(text)):
        found[name].add(value)
    return found


def _typedefs(corpus: Corpus) -> set[bytes]:
    return {name for text in _texts(corpus) for name in _TYPEDEF.findall(text)}


def _computed(corpus: Corpus) -> set[bytes]:
    return {b"".join(names) for text in _texts(corpus) for names in _COMPUTED.findall(text)}


def _tokens(value: bytes) -> list[Token]:
    return outline_of(Piece("", value, "opencl", KernelText("", value))).tokens
