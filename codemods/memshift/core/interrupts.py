"""Signals that end a run become exceptions, so that it clears up after itself."""

import os
import signal
import sys
import threading
from _thread import interrupt_main
from collections.abc import Iterator
from contextlib import contextmanager

if sys.platform == "win32":
    _ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGBREAK)
else:
    _ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_SOON = 0.001


class Interrupted(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        self.number = number


def _interrupt(number: int, frame: object) -> None:
    raise Interrupted(number)


@contextmanager
def interruptible() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = {n: signal.getsignal(n) for n in _ENDINGS if signal.getsignal(n) != signal.SIG_IGN}
    report_unraisable = sys.unraisablehook

    def raise_again(lost: "sys.UnraisableHookArgs") -> None:
        """ctypes drops an exception from a callback, and libclang would give half a tree."""
        if not isinstance(error := lost.exc_value, Interrupted):
            report_unraisable(lost)
            return
        threading.Timer(_SOON, interrupt_main, [signal.Signals(error.number)]).start()

    for number in before:
        signal.signal(number, _interrupt)
    sys.unraisablehook = raise_again
    try:
        yield
    finally:
        sys.unraisablehook = report_unraisable
        for number, handler in before.items():
            signal.signal(number, handler)


def _let_workers_die_quietly() -> None:
    for number in _ENDINGS:
        if signal.getsignal(number) is _interrupt:
            signal.signal(number, signal.SIG_DFL)


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_let_workers_die_quietly)
