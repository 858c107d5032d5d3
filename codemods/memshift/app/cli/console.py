"""What the commands share: progress lines and exit statuses."""

import sys

from memshift.report.terminal import printable

FOUND_CHANGES = 1
BAD_INPUT = 2
BLOCKED = 3


def show_progress(message: str) -> None:
    print(f"memshift: {printable(message)}", file=sys.stderr)
