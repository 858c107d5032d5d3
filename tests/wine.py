"""Running Windows programs."""

import atexit
import fcntl
import functools
import os
import subprocess
import tempfile
from pathlib import Path


@functools.cache
def wine_environment():
    """The variables for `wine`. Its prefix is slow to make, so all tests and runs share one."""
    folder = Path(tempfile.gettempdir(), f"memshift-wine-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    variables = {
        "WINEPREFIX": str(folder / "prefix"),
        "WINEDEBUG": "-all",
        # No offer to fetch Mono or Gecko, no debugger that waits after a crash, and our OpenCL.
        "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=;opencl=n",
    }
    # Wine's services outlive their starter, and would hold its pipes open.
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        (folder / "prefix").mkdir(exist_ok=True)
        # This fails if the server is running. It ends so many seconds after its last program.
        subprocess.run(["wineserver", "-p120"], env=os.environ | variables, **quiet)
        subprocess.run(["wine", "cmd", "/c"], env=os.environ | variables, check=True, **quiet)
    # Without a server, each program takes a second to start. This one lasts as long as we do.
    shell = subprocess.Popen(
        ["wine", "cmd"], env=os.environ | variables, stdin=subprocess.PIPE, **quiet
    )
    atexit.register(shell.communicate)
    return variables
