"""A file's preprocessor directives, with what surrounds each. Every `#if` branch is read."""

import re
from codecs import BOM_UTF8
from dataclasses import dataclass, replace

LINE_END = rb"(?:\r\n?+|\n)"
_SPLICE = rb"\\[ \t]*" + LINE_END
COMMENT = rb"(?:/\*(?s:.*?)(?:\*/|\Z)|//(?:" + _SPLICE + rb"|[^\r\n])*+)"
_LITERAL = rb"\"(?:%b|\\.|[^\"\\\r\n])*+\"" % _SPLICE + rb"|'(?:%b|\\.|[^'\\\r\n])*+'" % _SPLICE
_TOKEN = re.compile(
    rb"(?P<comment>%b)" % COMMENT
    + rb"|(?P<directive>\#(?:%b|%b|%b|[^\r\n])*+%b?)" % (_SPLICE, COMMENT, _LITERAL, LINE_END)
    + rb"|(?P<punctuation>[{};])"
    + rb"|(?<=R)\"(?P<delimiter>[^\s()\\\"]{0,16})\((?s:.*?)\)(?P=delimiter)\""
    + rb"|%b|(?:\d'(?=\w\w)|[^\s/\#{};\"'])(?:\d'(?=\w\w)|[^/\#{};\"'])*+|\S" % _LITERAL
)
_NOT_WORDS = re.compile(COMMENT + b"|" + _SPLICE)
_PARTS = re.compile(rb"\#\s*(\w*)(.*)", re.DOTALL)
# Macros such as `G_BEGIN_DECLS` stand at file scope with no semicolon.
_ONLY_MACROS = re.compile(rb"(?:\s*+[A-Z_][A-Z0-9_]*+\s*+(?:\([^()]*\))?)*+\s*")
_LINKAGE = re.compile(rb"\bextern\s*\"C(?:\+\+)?\"\s*$")
_GOES_ON_AFTER_BRACES = re.compile(rb"=\s*$|\b(?:struct|union|enum|class)\b[^()]*$")


@dataclass(frozen=True)
class Directive:
    start: int
    end: int
    """Past its line end."""
    keyword: bytes
    operand: bytes
    branches: tuple[int, ...]
    """The `#if` branches that are open after it, outermost first."""
    between_declarations: bool
    """What follows it is at file scope, and in no declaration."""
    code_before: int
    """Grows with each piece of code, so that equal counts mean no code in between."""
    declarations_before: int
    """The same for semicolons, which `extern "C" {` and macros that open a file do not have."""


@dataclass(frozen=True)
class _Nesting:
    depth: int = 0
    declaration: bytes = b""
    """The file-scope declaration so far."""

    def after_punctuation(self, mark: bytes) -> "_Nesting":
        if mark == b";":
            return self if self.depth else _Nesting()
        if mark == b"{":
            opens_linkage = not self.depth and _LINKAGE.search(self.declaration)
            return _Nesting() if opens_linkage else replace(self, depth=self.depth + 1)
        if self.depth > 1:
            return replace(self, depth=self.depth - 1)
        goes_on = self.depth and _GOES_ON_AFTER_BRACES.search(self.declaration)
        return _Nesting(0, b"{}" if goes_on else b"")


@dataclass
class _Conditional:
    branch: int
    on_entry: _Nesting
    disabled: bool
    on_exit: _Nesting | None = None


def read_directives(source: bytes) -> list[Directive]:
    directives = []
    conditionals: list[_Conditional] = []
    nesting = _Nesting()
    code = semicolons = 0
    for token in _TOKEN.finditer(source, len(BOM_UTF8) * source.startswith(BOM_UTF8)):
        kind = token.lastgroup
        if kind == "directive":
            parts = _PARTS.match(_NOT_WORDS.sub(b" ", token[0]))
            assert parts
            keyword, operand = parts[1], parts[2].strip()
            nesting = _follow(conditionals, nesting, keyword, operand, token.start())
            branches = tuple(conditional.branch for conditional in conditionals)
            free = not nesting.depth and bool(_ONLY_MACROS.fullmatch(nesting.declaration))
            directives.append(
                Directive(*token.span(), keyword, operand, branches, free, code, semicolons)
            )
        elif kind != "comment":
            code += 1
            semicolons += token[0] == b";"
            if kind == "punctuation":
                nesting = nesting.after_punctuation(token[0])
            elif not nesting.depth:
                nesting = _Nesting(0, nesting.declaration + token[0])
    return directives


def _follow(
    conditionals: list[_Conditional], nesting: _Nesting, keyword: bytes, operand: bytes, start: int
) -> _Nesting:
    """Branches may each open the same brace, so only the first that can be live counts."""
    if keyword in (b"if", b"ifdef", b"ifndef"):
        conditionals.append(_Conditional(start, nesting, disabled=operand == b"0"))
    elif conditionals and (keyword == b"endif" or keyword.startswith((b"else", b"elif"))):
        current = conditionals[-1]
        if not current.disabled:
            current.on_exit = current.on_exit or nesting
        if keyword == b"endif":
            conditionals.pop()
            return current.on_exit or current.on_entry
        current.branch, current.disabled = start, operand == b"0"
        return current.on_entry
    return nesting
