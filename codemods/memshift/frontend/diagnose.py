"""Given a file and flags, prints the parser's errors as a compiler does.

It checks CUDA and HIP where their compilers are not installed.
"""

import sys
from pathlib import Path

from memshift.core.line_index import LineIndex
from memshift.frontend import flatten, parse
from memshift.frontend.syntax import Syntax


def main(file: str, *flags: str) -> int:
    with parse.parsed(Path(file), flags, {}) as unit:
        if unit is None:
            return 1
        flatten.start_unit(True)
        problems = parse.problems_of(unit, Syntax(Path(Path(file).anchor)))
    for problem in problems:
        path = Path(Path(file).anchor, problem.path or file)
        line, column = LineIndex({"": path.read_bytes()}).position("", problem.offset)
        print(f"{path}:{line}:{column}: error: {problem.message}")
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
