"""A file's style, by its `.clang-format` or else by its own text, and code in that style."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from memshift.core.model import Margin
from memshift.csource.text import SourceText

_NARROWEST, _WIDEST = 80, 120
_SETTING = re.compile(r"^[ \t]*(\w+):[ \t]*(\w+)", re.MULTILINE)
_TEST = re.compile(r"\s*if \((?:[^()]|\([^()]*\))*\)(?= \w)")
_LEFT, _NEXT_LINE = {"PointerAlignment": "Left"}, {"BreakBeforeBraces": "Linux"}
_LLVM = {
    "ColumnLimit": "80",
    "IndentWidth": "2",
    "TabWidth": "8",
    "UseTab": "Never",
    "PointerAlignment": "Right",
    "BreakBeforeBraces": "Attach",
}
_BASES = {
    "google": _LEFT | {"DerivePointerAlignment": "true"},
    "chromium": _LEFT,
    "mozilla": _LEFT | _NEXT_LINE,
    "webkit": _LEFT | _NEXT_LINE | {"ColumnLimit": "0", "IndentWidth": "4"},
    "microsoft": _NEXT_LINE | {"ColumnLimit": "120", "IndentWidth": "4"},
    "gnu": _NEXT_LINE | {"ColumnLimit": "79", "SpaceBeforeParens": "Always"},
}


@dataclass(frozen=True)
class Style:
    indent: str
    width: int
    attaches_braces: bool
    """A function's body opens on the line of its parameters."""
    star_by_type: bool
    spaces_calls: bool
    spaces_casts: bool
    spaces_semicolons: bool
    tab_width: int = 8

    def cast(self, type_: str) -> str:
        return self.spaced(f"({type_})") + " " * self.spaces_casts

    def spaced(self, code: str) -> str:
        """Takes code that is written as `f(char *p);`."""
        if self.star_by_type:
            code = re.sub(r"(?<=\w)(?<!\belse) (\*+)(?=\w)", r"\1 ", code)
            code = re.sub(r"(?<=\w) (?=\*+[),])", "", code)
        if self.spaces_calls:
            code = re.sub(r"(?<=\w)\(", " (", code)
        return re.sub(r"(?m);$", " ;", code) if self.spaces_semicolons else code

    def function(self, head: str, body: list[str]) -> str:
        opening = [head + " {"] if self.attaches_braces else [head, "{"]
        return self.lines(*opening, *(self.indent * (line[0] != "#") + line for line in body), "}")

    def lines(self, *lines: str) -> str:
        return "".join(self.wrapped(self.spaced(line)) + "\n" for line in lines)

    def wrapped(self, line: str) -> str:
        """Broken after an `if`, `=`, a macro's name or a comma, as far as that makes it fit."""
        blank = line[: len(line) - len(line.lstrip())]
        deeper = blank + (self.indent if self.indent == "\t" else "    ")
        end = " \\\n" if line.startswith("#") else "\n"
        if self._fits(line) or line.lstrip().startswith(("/*", "#if")):
            return line
        if test := _TEST.match(line):
            statement = blank + self.indent + line[test.end() + 1 :]
            return "\n".join([*self._at_commas(test[0], deeper), self.wrapped(statement)])
        choices = [self._at_commas(line, deeper)]
        if head := re.match(r"#define \w+(?= )|[^(]* =(?= )", line):
            rest = self._at_commas(deeper + line[head.end() + 1 :], deeper + self.indent)
            choices.insert(0, [head[0], *rest])
        return end.join(min(choices, key=lambda c: (sum(map(self._excess, c)), len(c))))

    def _at_commas(self, line: str, deeper: str) -> list[str]:
        """Arguments are lined up with the first, where that leaves them room."""
        lines, columns = [], list[int]()
        while not self._fits(line):
            breaks = []
            for mark in re.finditer(r"[()]|, |(?<= )[|?:] ", line):
                if mark[0] in "()":
                    columns = [*columns, mark.end()] if mark[0] == "(" else columns[:-1]
                elif self._fits(line[: mark.end()] + "\\"):
                    is_last = mark[0] == ", " and self._fits(deeper + line[mark.end() :])
                    breaks.append((mark.end(), columns, is_last))
            if not breaks:
                break
            end, columns, _ = max(breaks, key=lambda each: (-len(each[1]), each[2], each[0]))
            lines.append(line[: end - 1])
            aligned = " " * columns[-1] + line[end:] if columns else ""
            if aligned and self.indent != "\t" and self._fits(aligned):
                line = aligned
            else:
                line, columns = deeper + line[end:], [len(deeper)] * len(columns)
        return [*lines, line]

    def _fits(self, line: str) -> bool:
        return not self._excess(line)

    def _excess(self, line: str) -> int:
        return max(len(line.expandtabs(self.tab_width)) - self.width, 0) if self.width else 0


def style_of(root: Path, text: SourceText) -> Style:
    style = _as_written(text, _sibling(root, text))
    settings = _clang_format((root / text.path).parent)
    if settings is None or settings.get("DisableFormat") == "true":
        return style
    braces = settings["BreakBeforeBraces"]
    is_derived = settings.get("DerivePointerAlignment") == "true"
    uses_tabs = settings["UseTab"] not in ("Never", "false")
    return replace(
        style,
        indent="\t" if uses_tabs else " " * _number(settings, "IndentWidth"),
        width=_number(settings, "ColumnLimit"),
        tab_width=_number(settings, "TabWidth"),
        attaches_braces=braces == "Attach"
        or (braces == "Custom" and settings.get("AfterFunction") != "true"),
        star_by_type=style.star_by_type if is_derived else settings["PointerAlignment"] == "Left",
        spaces_calls=settings.get("SpaceBeforeParens") == "Always",
        spaces_casts=settings.get("SpaceAfterCStyleCast") == "true",
        spaces_semicolons=False,
    )


def margins_of(root: Path, paths: Iterable[str]) -> dict[str, Margin]:
    """Only a `.clang-format` says for sure that a line is too long."""
    settings_in = cache(_clang_format)
    return {
        path: Margin(columns, _number(settings, "TabWidth"))
        for path in paths
        if (settings := settings_in((root / path).parent))
        if settings.get("DisableFormat") != "true" and (columns := _number(settings, "ColumnLimit"))
    }


def _number(settings: dict[str, str], key: str) -> int:
    return int(settings[key] if settings[key].isdecimal() else _LLVM[key])


def _sibling(root: Path, text: SourceText) -> bytes:
    """A header that defines no function does not show how they are written. Its source does."""
    path = root / text.path
    if not path.suffix.startswith(".h") or re.search(rb"(?m)^\w.*\)\s*\{", text.code):
        return b""
    sources = (path.with_suffix(suffix) for suffix in (".c", ".cpp", ".cc", ".cxx"))
    source = next((each for each in sources if each.is_file()), None)
    return SourceText(source.name, source.read_bytes()).code if source else b""


def _as_written(text: SourceText, sibling: bytes) -> Style:
    code = text.code + b"\n" + sibling

    def prefers(one: bytes, other: bytes) -> bool:
        return len(re.findall(one, code)) > len(re.findall(other, code))

    first = re.findall(rb"(?m)^\S.*\{[ \t]*\r?\n(\t| {2,8})\S|^\{\r?\n(\t| {2,8})\S", code)
    indents = [b"".join(each) for each in first] or re.findall(rb"(?m)^\t", code)
    widths = map(len, text.data.expandtabs(4).splitlines())
    return Style(
        indent=max(sorted(set(indents)), key=indents.count, default=b"    ").decode(),
        width=min(max(_NARROWEST, *widths, 0), _WIDEST),
        attaches_braces=prefers(rb"(?m)^\w.*\) *\{[ \t]*\r?$", rb"(?m)\)\s*^\{"),
        star_by_type=prefers(rb"\w\*+ \w", rb"\w \*+\w"),
        spaces_calls=prefers(rb"\b(?!if|for|while|switch|return)\w+ \((?!\*)", rb"\w\("),
        spaces_casts=prefers(rb"\*\) [\w(&]", rb"\*\)[\w(&]"),
        spaces_semicolons=prefers(rb"[\w)\]] ;", rb"[\w)\]];"),
        tab_width=4,
    )


def _clang_format(folder: Path) -> dict[str, str] | None:
    """The nearest file's settings for C and C++, over those of the style that it is based on."""
    folders = (folder, *folder.parents)
    paths = (each / name for each in folders for name in (".clang-format", "_clang-format"))
    path = next((each for each in paths if each.is_file()), None)
    if path is None:
        return None
    settings: dict[str, str] = {}
    for document in re.split(r"(?m)^---", path.read_text(errors="replace")):
        own = dict(_SETTING.findall(document))
        settings |= own if own.get("Language", "C") in ("C", "Cpp") else {}
    base = settings.get("BasedOnStyle", "").lower()
    if base == "inheritparentconfig" and path.parent != path.parent.parent:
        return (_clang_format(path.parent.parent) or _LLVM) | settings
    return _LLVM | _BASES.get(base, {}) | settings
