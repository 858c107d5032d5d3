"""Show a long run's stage on stderr: a bar on a terminal, and elsewhere a line now and then."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

from memshift.app.cli.console import line, say
from memshift.core.progress import Stage, current_stage
from memshift.report.terminal import printable

QUIET_SECONDS = 0.5
"""A run that is over by then shows no bar."""
BAR_SECONDS = 0.1
LINE_SECONDS = 10
_BAR_WIDTH = 24
_SHUTTLE = "###"


class Meter:
    """A thread looks at the current stage, so work that reports nothing still shows its time."""

    def __init__(self) -> None:
        self.has_bar = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._start = time.monotonic()
        self._drawn = 0
        self._lock = threading.RLock()
        self._is_over = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_over.set()
        self._thread.join()
        self._draw("")

    @contextmanager
    def paused(self) -> Iterator[None]:
        with self._lock:
            self._draw("")
            yield

    def tell(self, message: str) -> None:
        with self.paused():
            say(line(message))

    def _watch(self) -> None:
        pause = QUIET_SECONDS if self.has_bar else LINE_SECONDS
        while not self._is_over.wait(pause):
            pause = BAR_SECONDS if self.has_bar else LINE_SECONDS
            with self._lock:
                stage, seconds = current_stage() or Stage("working"), time.monotonic() - self._start
                text = _describe(stage, int(seconds))
                if self.has_bar:
                    self._draw(f"[{_bar(stage, seconds):-<{_BAR_WIDTH}}] {printable(text)}")
                else:
                    say(line(text))

    def _draw(self, text: str) -> None:
        """With spaces and no escape codes, which an old Windows console would print."""
        if text or self._drawn:
            text = text[: _columns() - 1]
            say(f"\r{text:<{self._drawn}}" + ("" if text else "\r"))
            self._drawn = len(text)


def _describe(stage: Stage, seconds: int) -> str:
    units = f"{stage.done:,}/{stage.total:,}" if stage.total else ""
    parts = (stage.name, units, stage.detail, f"({seconds // 60}:{seconds % 60:02})")
    return " ".join(filter(None, parts))


def _bar(stage: Stage, seconds: float) -> str:
    if stage.total:
        return "#" * (_BAR_WIDTH * stage.done // stage.total)
    room = _BAR_WIDTH - len(_SHUTTLE)
    return "-" * abs(int(seconds / BAR_SECONDS) % (2 * room) - room) + _SHUTTLE


def _columns() -> int:
    with suppress(OSError):
        return os.get_terminal_size(sys.stderr.fileno()).columns or 80
    return 80
