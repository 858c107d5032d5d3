"""Parse in processes of their own, so that a crash or a hang in libclang costs one unit."""

import gc
import os
import pickle
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from math import inf
from multiprocessing.connection import wait

from memshift.core import limits
from memshift.core.children import Child, Connection
from memshift.core.collector import seldom_collecting
from memshift.csource.tree import SourceTree
from memshift.frontend.unit import Request, read_unit

_TIMED_OUT = 124
_WATCH_SECONDS = 0.5
_OBJECTS_PER_COLLECTION = 100_000


class ParserFailure(Exception):
    """The message says what became of the parser."""


def _work(connection: Connection, tree: SourceTree) -> None:
    """This thread only watches the clock, and so ends a parser that hangs without a parent too."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # libclang's last words
    deadline = [inf]
    threading.stack_size(limits.STACK_BYTES)  # lowering recurses as deeply as the code is nested
    parser = threading.Thread(target=_serve, args=(connection, tree, deadline))
    parser.start()
    while parser.is_alive():
        parser.join(_WATCH_SECONDS)
        if time.monotonic() > deadline[0]:
            os._exit(_TIMED_OUT)


def _serve(connection: Connection, tree: SourceTree, deadline: list[float]) -> None:
    limits.cap_parser_memory()
    gc.freeze()  # or the collector would copy each page that a fork shares
    with suppress(EOFError, OSError), seldom_collecting(_OBJECTS_PER_COLLECTION):
        while True:
            request = connection.recv()
            deadline[0] = time.monotonic() + (limits.parse_seconds() or inf)
            answer: object
            try:
                answer = read_unit(request, tree)
            except RecursionError:
                answer = ParserFailure("its code is nested too deeply")
            except MemoryError:
                answer = ParserFailure(limits.PARSER_CRASHED)
            except Exception as fault:
                answer = fault
                fault.add_note(f"while reading {request.path}, at {_innermost(fault)}")
            deadline[0] = inf
            connection.send_bytes(pickle.dumps(answer))


def _innermost(fault: Exception) -> str:
    import traceback

    frame = traceback.extract_tb(fault.__traceback__)[-1]
    return f"{frame.filename}:{frame.lineno}"


class Workers:
    def __init__(self, tree: SourceTree, count: int) -> None:
        self._tree, self._count = tree, count
        self._all: list[Child] = []

    def close(self) -> None:
        while self._all:
            self._all.pop().end()

    def answers(self, requests: Sequence[Request]) -> Iterator[tuple[int, bytes | ParserFailure]]:
        """Each request's index and its pickled answer, in any order."""
        waiting = deque(enumerate(requests))
        busy: dict[Connection, tuple[Child, int]] = {}
        done: list[tuple[int, bytes | ParserFailure]] = []
        while waiting or busy:
            while waiting and len(busy) < self._count:
                idle = (each for each in self._all if each.connection not in busy)
                worker, (index, request) = next(idle, None) or self._start(), waiting.popleft()
                with suppress(ConnectionError):  # the answer will show that it died
                    worker.connection.send(request)
                busy[worker.connection] = worker, index
            yield from done  # only now, so that no worker waits for the caller
            ready = wait(list(busy))
            done = [self._answer(*busy.pop(each)) for each in list(busy) if each in ready]
        yield from done

    def _start(self) -> Child:
        self._all.append(Child(_work, self._tree))
        return self._all[-1]

    def _answer(self, worker: Child, index: int) -> tuple[int, bytes | ParserFailure]:
        try:
            return index, worker.connection.recv_bytes()
        except (EOFError, OSError):
            self._all.remove(worker)
            if worker.end() != _TIMED_OUT:
                return index, ParserFailure(limits.PARSER_CRASHED)
            return index, ParserFailure(f"the parser took over {limits.parse_seconds()} seconds")
