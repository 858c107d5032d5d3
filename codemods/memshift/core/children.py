"""Run one of our functions in a process of its own, with a connection to it."""

import os
import sys
from collections.abc import Callable
from multiprocessing.connection import Pipe
from typing import Any, NoReturn

if sys.platform == "win32":
    import msvcrt
    import subprocess
    from multiprocessing.connection import PipeConnection
    from multiprocessing.reduction import duplicate

    from memshift.core.processes import ProcessTree

    Connection = PipeConnection
else:
    import signal
    from multiprocessing.connection import Connection as Connection

Target = Callable[..., object]
"""Is given the connection, and then the arguments."""

# multiprocessing's own way would run the caller's main script again.
_START = (
    "import sys; sys.path[:] = sys.argv[1:]; from memshift.core.children import _serve; _serve()"
)


def python_command() -> list[str]:
    """For a process whose standard input is a connection, which sends a target and arguments."""
    folders = map(os.path.abspath, sys.path)
    return [sys.executable, "-X", f"utf8={sys.flags.utf8_mode}", "-c", _START, *folders]


def _serve() -> NoReturn:
    if sys.platform == "win32":
        msvcrt.SetErrorMode(msvcrt.SEM_NOGPFAULTERRORBOX)  # a crash must not wait for a click
        connection = Connection(duplicate(msvcrt.get_osfhandle(0)))
    else:
        connection = Connection(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    target, arguments = connection.recv()
    _run(target, connection, arguments)


def _run(target: Target, connection: Connection, arguments: tuple[Any, ...]) -> NoReturn:
    status = 1
    try:
        target(connection, *arguments)
        status = 0
    finally:
        os._exit(status)


if sys.platform == "win32":

    class Child:
        """A new Python, to which the arguments are sent."""

        def __init__(self, target: Target, *arguments: Any) -> None:
            self.connection, theirs = Pipe()
            with theirs:
                given = msvcrt.open_osfhandle(duplicate(theirs.fileno()), 0)
            try:
                self._process = ProcessTree(
                    python_command(), stdin=given, stdout=subprocess.DEVNULL
                )
            finally:
                os.close(given)
            self.connection.send((target, arguments))

        def end(self) -> int:
            """Its exit status."""
            self.connection.close()
            self._process.end()
            return self._process.returncode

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
