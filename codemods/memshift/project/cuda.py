"""Units of CUDA and HIP: how to know one, and the grammar of nvcc's command."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Literal

from memshift.core.model import Unit
from memshift.csource.text import SourceText
from memshift.project.command_line import (
    INCLUDE_DIR_OPTIONS,
    Argument,
    anchored,
    parse_arguments,
)

Dialect = Literal["", "cuda", "hip"]
_BY_NAME: dict[str, Dialect] = {"cu": "cuda", "cuda": "cuda", "hip": "hip"}
_COMMANDS = {"cuda": ("nvcc", "-x", "cu"), "hip": ("hipcc", "-x", "hip")}
_WITH_VALUE = re.compile(
    r"-X\w+|-(?:arch|code|gencode|ccbin|std|rdc|odir|maxrregcount|cudart|Werror|t|diag-\w+)"
    r"|--(?:\w+-options|gpu-(?:architecture|code)|generate-code|compiler-bindir|std|threads|cudart"
    r"|relocatable-device-code|default-stream|maxrregcount|output-directory|diag-\w+)"
)
_PHASES = {"-dc": ["-rdc=true"], "--device-c": ["-rdc=true"], "-dw": [], "-ptx": [], "-cubin": []}
_STANDARD = re.compile(r"-std=(?:c|gnu)\+\+(1[147]|2\d)")


def is_nvcc(compiler: str) -> bool:
    return os.path.basename(compiler).lower().removesuffix(".exe") == "nvcc"


def in_gcc_grammar(words: Sequence[str]) -> Iterator[str]:
    """A command of nvcc's, spelt so that both it and `parse_arguments` read it rightly."""
    remaining = iter(words)
    for word in remaining:
        option, joined, value = word.partition("=")
        if option in ("--options-file", "-optf"):
            yield from ("@" + name for name in (value or next(remaining, "")).split(","))
        elif option == "-isystem" and joined:
            yield from (option, value)
        elif _WITH_VALUE.fullmatch(word):
            yield f"{word}={next(remaining, '')}"
        else:
            yield from _PHASES.get(word, [word])


def dialect_of_command(path: str, words: Sequence[str]) -> Dialect:
    if any(word.startswith("-x") for word in words):
        forced = [value for option, value, _ in parse_arguments(words[1:]) if option == "-x"]
        if forced:
            return _BY_NAME.get(forced[0], "")
    if os.path.basename(words[0]).startswith("hipcc") and not path.endswith(".c"):
        return "hip"
    return _BY_NAME.get(path.rpartition(".")[2].lower(), "")


def dialect_of(unit: Unit) -> Dialect:
    return dialect_of_command(unit.path, unit.arguments) if unit.language == "c++" else ""


def with_guessed_dialect(unit: Unit, data: bytes) -> Unit:
    """For a unit whose command is a guess. HIP is often kept in `.cpp` files."""
    dialect = _BY_NAME.get(unit.path.rpartition(".")[2].lower(), "")
    if not dialect and unit.language == "c++" and re.search(rb"__global__|__device__|GGL", data):
        words = SourceText(unit.path, data).words
        if not words.isdisjoint((b"__global__", b"__device__", b"hipLaunchKernelGGL")):
            dialect = "cuda" if any(word.startswith(b"cuda") for word in words) else "hip"
    return with_own_compiler(unit, dialect) if dialect else unit


def with_own_compiler(unit: Unit, dialect: Dialect) -> Unit:
    """The one on the user's path, with only the flags that it is sure to take."""
    arguments = [anchored(each, unit.directory) for each in parse_arguments(unit.arguments[1:])]
    sources = (value for option, value, _ in arguments if not option)
    own = (value for value in sources if os.path.basename(value) == os.path.basename(unit.path))
    words = (*_COMMANDS[dialect], *portable_flags(arguments), "-c", *own)
    return replace(unit, arguments=words, system_flags=())


def portable_flags(arguments: Iterable[Argument]) -> Iterator[str]:
    """What means the same to nvcc and to gcc. nvcc hands its flags to a shell."""
    for option, value, _ in arguments:
        if standard := _STANDARD.fullmatch(option):
            yield f"-std=c++{standard[1]}"
        elif not value or re.search(r"[`$;&|<>\\\n]|^[@-]|\".*\s", value):
            continue
        elif option in ("-D", "-U", *INCLUDE_DIR_OPTIONS):
            yield (option if option in ("-D", "-U") else "-I") + value
        elif option == "-include":
            yield from (option, value)
