"""Run one of our functions in a process of its own, with a connection to it."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Pipe
from typing import Any, NoReturn

from memshift.core.processes import ProcessTree

if sys.platform == "win32":
    import msvcrt
    from multiprocessing.connection import PipeConnection
    from multiprocessing.reduction import duplicate

    Connection = PipeConnection
else:
    from multiprocessing.connection import Connection as Connection

Target = Callable[..., object]
"""Is given the connection, and then the arguments."""

# multiprocessing's own way would run the caller's main script again.
_START = "import sys; sys.path[:] = sys.argv[1:]; import memshift.core.children as c; c._serve()"


class Spawned:
    """A new Python, whose standard input is the connection. The arguments are sent to it."""

    def __init__(self, target: Target, *arguments: Any) -> None:
        command = [sys.executable, f"-Xutf8={sys.flags.utf8_mode}", "-c", _START]
        command += map(os.path.abspath, sys.path)
        self.connection, theirs = Pipe()
        if sys.platform == "win32":
            descriptor = msvcrt.open_osfhandle(duplicate(theirs.fileno()), 0)
        else:
            descriptor = os.dup(theirs.fileno())
        with theirs, open(descriptor, "rb", buffering=0) as given:
            self._process = ProcessTree(command, stdin=given, stdout=subprocess.DEVNULL)
        with suppress(ConnectionError):  # its answer will show that it died
            self.connection.send((target, arguments))

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def wait(self) -> None:
        self._process.wait()

    def end(self) -> int:
        """Its exit status."""
        self._process.end()
        self.connection.close()
        return self._process.returncode


def _serve() -> NoReturn:
    if sys.platform == "win32":
        msvcrt.SetErrorMode(msvcrt.SEM_NOGPFAULTERRORBOX)  # a crash must not wait for a click
        connection = Connection(duplicate(msvcrt.get_osfhandle(0)))
    else:
        connection = Connection(os.dup(0))
        _parents_ends.add(connection)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    target, arguments = connection.recv()
    _run(target, connection, arguments)


def _run(target: Target, connection: Connection, arguments: tuple[Any, ...]) -> NoReturn:
    try:
        target(connection, *arguments)
        os._exit(0)
    except Exception:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(1)


if sys.platform == "win32":
    Child = Spawned
else:

    class Child:
        """A fork, which saves starting Python and shares what has been loaded."""

        def __init__(self, target: Target, *arguments: Any) -> None:
            self.connection, theirs = Pipe()
            _parents_ends.add(self.connection)
            self.pid = os.fork()
            if not self.pid:
                while _parents_ends:  # or no child would see its parent go
                    _parents_ends.pop().close()
                _run(target, theirs, arguments)
            theirs.close()

        def end(self) -> int:
            """Its exit status, or minus the signal that ended it."""
            _parents_ends.discard(self.connection)
            self.connection.close()
            os.kill(self.pid, signal.SIGKILL)
            return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])

    _parents_ends: set[Connection] = set()
    """The connections that a fork must not keep open."""
