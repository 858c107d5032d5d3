"""Parse in processes of their own, so that a crash or a hang in libclang costs one unit."""

import os
import pickle
import signal
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe, wait
from typing import NoReturn

from memshift.core import limits
from memshift.csource.tree import SourceTree
from memshift.frontend.unit import Request, read_unit


class ParserFailure(Exception):
    """The message says what became of the parser."""


class _Worker:
    def __init__(self, tree: SourceTree, others: Sequence["_Worker"]) -> None:
        self.connection, theirs = Pipe()
        self.pid = os.fork()
        if not self.pid:
            for worker in (self, *others):
                worker.connection.close()
            _serve_on_a_deep_stack(theirs, tree)
        theirs.close()

    def end(self) -> int:
        """The signal that ended it, if it was gone already."""
        self.connection.close()
        os.kill(self.pid, signal.SIGKILL)
        return -os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])


def _serve_on_a_deep_stack(connection: Connection, tree: SourceTree) -> NoReturn:
    """Lowering recurses as deeply as the code is nested."""
    try:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        threading.stack_size(limits.STACK_BYTES)
        thread = threading.Thread(target=_serve, args=(connection, tree))
        thread.start()
        thread.join()
    finally:
        os._exit(1)


def _serve(connection: Connection, tree: SourceTree) -> NoReturn:
    """The alarm also ends a worker that hangs after its parent was killed."""
    try:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # libclang's last words
        limits.cap_parser_memory()
        while True:
            request = connection.recv()
            signal.alarm(limits.parse_seconds())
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
            signal.alarm(0)
            connection.send_bytes(pickle.dumps(answer))
    finally:
        os._exit(0)


def _innermost(fault: Exception) -> str:
    import traceback

    frame = traceback.extract_tb(fault.__traceback__)[-1]
    return f"{frame.filename}:{frame.lineno}"


class Workers:
    def __init__(self, tree: SourceTree, count: int) -> None:
        self._tree, self._count = tree, count
        self._all: list[_Worker] = []

    def close(self) -> None:
        while self._all:
            self._all.pop().end()

    def answers(self, requests: Sequence[Request]) -> Iterator[tuple[int, bytes | ParserFailure]]:
        """Each request's index and its pickled answer, in any order."""
        waiting = deque(enumerate(requests))
        busy: dict[Connection, tuple[_Worker, int]] = {}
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

    def _start(self) -> _Worker:
        self._all.append(_Worker(self._tree, self._all))
        return self._all[-1]

    def _answer(self, worker: _Worker, index: int) -> tuple[int, bytes | ParserFailure]:
        try:
            return index, worker.connection.recv_bytes()
        except (EOFError, OSError):
            self._all.remove(worker)
            if worker.end() != signal.SIGALRM:
                return index, ParserFailure(limits.PARSER_CRASHED)
            return index, ParserFailure(f"the parser took over {limits.parse_seconds()} seconds")
