"""The grammar of a gcc or clang command line."""

import os
import re
import shlex
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import dropwhile
from pathlib import Path
from typing import Literal, NamedTuple

from memshift.core.errors import MemshiftError
from memshift.core.wide_text import as_utf8

INCLUDE_DIR_OPTIONS = ("-I", "-isystem", "-iquote", "-idirafter")
FORCED_INCLUDE_OPTIONS = ("-include", "-imacros")
_DIR_OPTIONS = (*INCLUDE_DIR_OPTIONS, "--sysroot", "-isysroot", "-F", "--gcc-toolchain")
_OUTPUT_OPTIONS = re.compile(r"-o|-c|-M.*|-Wp,-M.*|--serialize-diagnostics|-dependency-file")
# Options whose value is the next word. Those in the first group may also have it attached.
_JOINABLE = "-[DUIFxo]|-M[FTQJ]|-isystem|-iquote|-idirafter|-include|-imacros|-isysroot"
_SEPARATE = re.compile(
    f"{_JOINABLE}|--sysroot|-target|-arch|-X(?:clang|preprocessor|linker|assembler)|--param|-mllvm"
    "|-include-pch|-iprefix|-iwithprefix(?:before)?|-imultilib|-[BLluzT]|-aux-info|-framework"
    "|-dumpbase|-dumpdir|--serialize-diagnostics|-dependency-file|-ivfsoverlay"
)
_JOINED = re.compile(f"({_JOINABLE})(.+)|(--sysroot|--gcc-toolchain)=(.+)", re.DOTALL)
_LAUNCHERS = re.compile(
    r"(s?ccache|buildcache)(\.exe)?|distcc|icecc|icerun|gomacc|pump|env|time|nice"
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=.*", re.DOTALL)
_RESPONSE_FILE_DEPTH = 16


class Argument(NamedTuple):
    """An option with its value, however that was attached. An input file has no option."""

    option: str
    value: str
    words: tuple[str, ...]

    @property
    def is_output(self) -> bool:
        return _OUTPUT_OPTIONS.fullmatch(self.option) is not None


def split_command(command: str) -> list[str]:
    # shlex takes a microsecond a character, and few commands need it.
    if re.search(r"""["'\\]""", command):
        return shlex.split(command)
    return re.findall(r"[^ \t\r\n]+", command)


def split_listed_command(command: str, directory: str) -> list[str]:
    """A database's format gives `'` no meaning, yet many tools write the shell's quotes there."""
    if "'" not in command:
        return split_command(command)
    literal = shlex.shlex(command, posix=True)
    literal.whitespace_split, literal.commenters, literal.quotes = True, "", '"'
    try:
        words = split_command(command)
    except ValueError:
        return list(literal)
    if not re.search(r"\w'\w", command):
        return words

    def paths_found(words: list[str]) -> int:
        values = (argument.value for argument in parse_arguments(words))
        return sum(os.path.exists(os.path.join(directory, value)) for value in values if value)

    with suppress(ValueError):
        return max(words, list(literal), key=paths_found)
    return words


def parse_arguments(words: Sequence[str]) -> Iterator[Argument]:
    """The arguments of a command, given without its compiler."""
    remaining = iter(words)
    for word in remaining:
        if not word.startswith("-"):
            yield Argument("", word, (word,))
        elif _SEPARATE.fullmatch(word):
            value = next(remaining, "")
            yield Argument(word, value, (word, value))
        elif joined := _JOINED.fullmatch(word):
            yield Argument(joined[1] or joined[3], joined[2] or joined[4], (word,))
        else:
            yield Argument(word, "", (word,))


def language_given(words: Sequence[str]) -> tuple[Literal["c", "c++"], bool] | None:
    """By `-x`, and whether it is the Objective one."""
    given = (value for option, value, _ in parse_arguments(words) if option == "-x")
    named = re.fullmatch(r"(objective-)?(c|c\+\+)", next(given, ""))
    return ("c" if named[2] == "c" else "c++", bool(named[1])) if named else None


def anchored(argument: Argument, directory: str) -> Argument:
    """The argument with the path that it reads made absolute."""
    option, value, words = argument
    if not value or value[0] == "=" or os.path.isabs(value) or value == "-":
        return argument
    path = os.path.join(directory, value)
    if option in FORCED_INCLUDE_OPTIONS:
        if not os.path.exists(path):  # the include path will find it
            return argument
    elif option and option not in _DIR_OPTIONS:
        return argument
    # `link/..` is not the folder that holds the link.
    path = os.path.realpath(path) if ".." in value else os.path.normpath(path)
    return Argument(option, path, (*words[:-1], words[-1].removesuffix(value) + path))


def drop_launchers(words: Sequence[str]) -> list[str]:
    """The command from its compiler on, without `ccache`, `env NAME=VALUE` and their like."""
    launcher = ""
    remaining = list(words)
    if "--mode=compile" in remaining:  # libtool, whose own options precede the compiler
        after = remaining[remaining.index("--mode=compile") :]
        remaining = list(dropwhile(lambda word: word.startswith("--"), after))
    while remaining:
        name = os.path.basename(remaining[0])
        if _LAUNCHERS.fullmatch(name):
            launcher = name
        elif launcher in ("env", "nice", "time") and remaining[0].startswith("-"):
            if remaining[0] in ("-u", "-n"):
                del remaining[0]
        elif launcher and (remaining[0].startswith("-") or name.endswith(".c")):
            return ["cc", *remaining]  # distcc and icecc imply the compiler
        elif not _ASSIGNMENT.fullmatch(remaining[0]):
            break
        del remaining[:1]
    return remaining


def expand_response_files(
    words: Sequence[str],
    directory: str,
    missing: list[str],
    split: Callable[[str], list[str]] = split_command,
    depth: int = 0,
) -> list[str]:
    """Those that are gone, as Ninja's are after a build, are added to `missing`."""
    expanded: list[str] = []
    for word in words:
        if not word.startswith("@"):
            expanded.append(word)
            continue
        path = Path(directory, word[1:])
        if depth == _RESPONSE_FILE_DEPTH:
            raise MemshiftError(f"response file {path} includes itself")
        try:
            inner = split(os.fsdecode(as_utf8(path.read_bytes()).removeprefix(BOM_UTF8)))
        except (FileNotFoundError, NotADirectoryError):
            # CMake writes C++ module maps during the build; they hold no flags that we need.
            missing += [] if path.suffix == ".modmap" else [word[1:]]
            continue
        except OSError as error:
            raise MemshiftError(f"cannot read response file {path}: {error.strerror}") from error
        expanded += expand_response_files(inner, directory, missing, split, depth + 1)
    return expanded
