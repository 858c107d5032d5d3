"""What a compiler said, and which of it is new."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from memshift.core.paths import slashed

_DIAGNOSTIC = re.compile(
    r"^(?P<path>(?:[A-Za-z]:(?=[/\\]))?[^\s:][^:\n]*):(?P<line>\d+):(?:(?P<column>\d+):)? "
    r"(?P<severity>(?:fatal )?error|warning): (?P<message>.*)(?P<excerpt>(?:\n +\d* \|.*)*)",
    re.MULTILINE,
)
_OF_NVCC = re.compile(r"^(\S[^\n]*?)\((\d+)\): (?:catastrophic )?(?=error: )", re.MULTILINE)
# The warnings that a wrong rewrite causes, as gcc and clang name them.
_TELLING = re.compile(
    r"""
      \[-W( implicit-function-declaration | implicit-int | incompatible-[\w-]+ | int-conversion
          | int-to-pointer-cast | pointer-to-int-cast | return-type | return-mismatch
          | discarded-qualifiers | builtin-declaration-mismatch | sizeof-pointer-[\w-]+
          | free-nonheap-object | mismatched-dealloc | macro-redefined | visibility
          | compare-distinct-pointer-types | undefined-internal )=?\]
    | \ redefined$ | declared\ inside\ parameter\ list | used\ but\ never\ defined
    | distinct\ pointer\ types
    """,
    re.VERBOSE,
)
_DETAILS = re.compile(r"""'[^']*'|"[^"]*"| \{aka [^}]*\}| \(aka [^)]*\)|; did you mean.*\?|\d+""")


@dataclass(frozen=True)
class Diagnostic:
    path: str
    line: int
    column: int
    severity: str
    message: str
    excerpt: str

    @property
    def is_error(self) -> bool:
        return self.severity != "warning"

    @property
    def source(self) -> tuple[str, str]:
        """Its file, and the text of its line if the compiler shows that."""
        return self.path, self.excerpt.partition("|")[2].partition("\n")[0]

    @property
    def kind(self) -> tuple[str, bool, str]:
        """What stays the same when lines move, and fields and functions change their names."""
        return self.path, self.is_error, _DETAILS.sub("", self.message)


def telling_diagnostics(output: str) -> list[Diagnostic]:
    """The errors, and the warnings that could show a wrong rewrite."""
    return [
        Diagnostic(
            slashed(os.path.normpath(found["path"])),
            int(found["line"]),
            int(found["column"] or 1),
            found["severity"],
            found["message"],
            found["excerpt"],
        )
        for found in _DIAGNOSTIC.finditer(_OF_NVCC.sub(r"\1:\2: ", output))
        if found["severity"] != "warning" or _TELLING.search(found["message"])
    ]


def new_diagnostics(before: Sequence[Diagnostic], after: Sequence[Diagnostic]) -> list[Diagnostic]:
    """Those of `after` that `before` does not account for, errors first."""
    unused = Counter(old.kind for old in before)
    seen = {(old.message, old.excerpt.partition("|")[2]) for old in before}
    # Our header declares what a broken file lacked, and so uncovers a warning behind an error.
    broken = {old.source for old in before if old.is_error and old.excerpt}
    after = [each for each in after if each.is_error or each.source not in broken]
    new = set()
    # An old diagnostic accounts first for one that reads the same.
    for index, diagnostic in sorted(
        enumerate(after), key=lambda d: (d[1].message, d[1].excerpt.partition("|")[2]) not in seen
    ):
        unused[diagnostic.kind] -= 1
        if unused[diagnostic.kind] < 0:
            new.add(index)
    return sorted((after[index] for index in sorted(new)), key=lambda d: not d.is_error)


def last_lines(output: str, count: int = 12) -> str:
    return "\n".join(output.strip().splitlines()[-count:])
