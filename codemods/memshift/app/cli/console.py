"""What the commands share: lines on stderr, and exit statuses."""

import os
import sys
from typing import TextIO

from memshift.report.terminal import printable

FOUND_CHANGES = 1
BAD_INPUT = 2
BLOCKED = 3
INTERNAL_ERROR = 70
FAILED_AFTER_WRITING = 74


def say(text: str) -> None:
    """A run does not fail for want of a place to talk."""
    try:
        sys.stderr.write(text)
        sys.stderr.flush()
    except OSError:
        discard(sys.stderr)


def discard(stream: TextIO) -> None:
    """Otherwise Python tries to flush it again at exit, and complains."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def line(message: str) -> str:
    return f"memshift: {printable(message)}\n"
