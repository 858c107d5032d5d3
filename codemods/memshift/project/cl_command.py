"""Command lines of cl.exe and clang-cl, to and from the grammar of gcc."""

import os
import re
from collections.abc import Iterator, Sequence

from memshift.project.command_line import INCLUDE_DIR_OPTIONS, parse_arguments

_COMPILER = re.compile(r"(?i)(?:^|[/\\])(?:cl|icl|icx-cl|clang-cl(?:-\d+)?)(?:\.exe)?\Z")
_OWN = "-Xcl,"
"""Marks a word that only cl understands."""
_WITH_VALUE = re.compile(r"(D|U|I|FI|external:I|imsvc|T[cp])(.*)", re.DOTALL)
_VALUES = {"D": "-D", "U": "-U", "I": "-I", "FI": "-include"}
_OWN_WITH_VALUE = ("winsysroot", "vctoolsdir", "winsdkdir", "vctoolsversion", "winsdkversion")
_OUTPUT_WITH_VALUE = re.compile(r"o|F[adeimopRr]:|sourceDependencies|scanDependencies|ifcOutput")
_OUTPUT = re.compile(r"c|F[AadeimopRrS].*|Y[cu].*|Z[7iI]|MP\d*|showIncludes.*|clang:-M.*")
_SAME = re.compile(r"-(?:m(?:no-)?(?:32|64|avx|sse|ssse|fma|bmi|arch=)\S*|-target=.+)")
_PLAIN = {
    "J": ("-funsigned-char",),
    "TC": ("-x", "c"),
    "TP": ("-x", "c++"),
    "arch:AVX": ("-mavx",),
    "arch:AVX2": ("-mavx2",),
    "arch:AVX512": ("-mavx512f",),
    "openmp": ("-fopenmp",),
    "std:clatest": ("-std=gnu2x",),
    "std:c++latest": ("-std=gnu++2b",),
}
_TO_CL = {
    **{gnu: "/" + option for option, gnu in _PLAIN.items()},
    ("-fsyntax-only",): "/Zs",
    ("-c",): "/c",
}
_DIAGNOSTIC = re.compile(
    r"(?m)^(\S.*?)\((\d+)(?:,(\d+))?\) ?: ((?:fatal )?error|warning)(?: (C\d+))?: (.*)"
)
# Those that a wrong rewrite causes, by the names that gcc has for them.
_WARNINGS = {
    "C4005": "macro-redefined",
    "C4013": "implicit-function-declaration",
    "C4047": "int-conversion",
    "C4090": "discarded-qualifiers",
    "C4133": "incompatible-pointer-types",
}


def is_cl(words: Sequence[str]) -> bool:
    return bool(words) and (bool(_COMPILER.search(words[0])) or "--driver-mode=cl" in words)


def split_as_windows(command: str) -> list[str]:
    """A backslash is special only before a quote, and an apostrophe never."""

    def unquoted(run: re.Match[str]) -> str:
        return "\\" * (len(run[1]) // 2) + '"' * (len(run[1]) % 2)

    words = re.findall(r'(?:\\\\|\\"|[^\s"]|"(?:\\\\|\\"|[^"])*(?:"|\Z))+', command)
    return [re.sub(r'(\\*)"', unquoted, word) for word in words]


def from_cl(words: Sequence[str]) -> Iterator[str]:
    """The options of a command that is given without its compiler. Inputs and outputs go."""
    remaining = iter(words)
    for word in remaining:
        option = word[1:]
        if word == "--" or option.lower() == "link":
            return
        if word[:1] not in ("/", "-") or os.path.isfile(word):  # `/Users/a.c` is no `/U`
            continue
        if _OUTPUT_WITH_VALUE.fullmatch(option):
            next(remaining, "")
        elif found := _WITH_VALUE.fullmatch(option):
            yield from _with_value(found[1], found[2] or next(remaining, ""))
        elif option in _OWN_WITH_VALUE or word == "-Xclang":
            yield from (_OWN + word, _OWN + next(remaining, ""))
        elif not _OUTPUT.fullmatch(option):
            yield from _without_value(word)


def _with_value(option: str, value: str) -> tuple[str, ...]:
    if option in ("Tc", "Tp"):
        return _PLAIN[option.upper()]
    if option == "D":
        value = re.sub(r"\A(\w+)#", r"\1=", value)
    return _VALUES.get(option, "-isystem"), value


def _without_value(word: str) -> tuple[str, ...]:
    option = word[1:]
    if packing := re.fullmatch(r"Zp(\d*)", option):
        return (f"-fpack-struct={packing[1] or 1}",)
    if standard := re.fullmatch(r"std:c((?:\+\+)?\d\d)", option):
        return (f"-std=gnu{standard[1]}",)
    if charset := re.fullmatch(r"source-charset:(?:\.(\d+)|(.+))", option):
        return (f"-finput-charset={charset[2] or 'CP' + charset[1]}",)
    if option in ("MDd", "MTd", "LDd"):
        return "-D_DEBUG", _OWN + word
    return _PLAIN.get(option) or (word if _SAME.fullmatch(word) else _OWN + word,)


def to_cl(words: Sequence[str]) -> Iterator[str]:
    """What cl has no word for is left out."""
    prefixes = {"-o": "/Fo", **dict.fromkeys(INCLUDE_DIR_OPTIONS, "/I")}
    prefixes |= {gnu: "/" + option for option, gnu in _VALUES.items()}
    is_cxx = False
    for option, value, written in parse_arguments(words):
        is_cxx = value == "c++" if option == "-x" else is_cxx
        if not option:  # in one word with an option, a path cannot be taken for one
            yield ("/Tp" if is_cxx else "/Tc") + value
        elif option in prefixes:
            yield prefixes[option] + value
        elif written in _TO_CL and option != "-x":
            yield _TO_CL[written]
        elif option.startswith(_OWN) or _SAME.fullmatch(option):
            yield option.removeprefix(_OWN)
        elif found := re.fullmatch(r"-fpack-struct=(\d+)", option):
            yield "/Zp" + found[1]
        elif found := re.fullmatch(r"-std=gnu((?:\+\+)?\d\d)", option):
            yield "/std:c" + found[1]
        elif found := re.fullmatch(r"-finput-charset=(.+)", option):
            yield "/source-charset:" + re.sub(r"\ACP(?=\d)", ".", found[1])


def as_gcc_prints(output: str) -> str:
    def respelt(found: re.Match[str]) -> str:
        path, line, column, severity, code, message = found.groups("")
        name = f" [-W{_WARNINGS[code]}]" if code in _WARNINGS else ""
        return f"{path}:{line}:{column or 1}: {severity}: {message}{name}"

    return _DIAGNOSTIC.sub(respelt, output)
