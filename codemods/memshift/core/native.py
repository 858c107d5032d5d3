"""Build our own C into a library for this Python, with whichever compiler the user has."""

import platform
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from memshift.core.errors import MemshiftError
from memshift.core.paths import decoded
from memshift.core.toolchain import system_tools

LIBRARY_SUFFIX = ".dll" if sys.platform == "win32" else ".so"
_COMPILERS = ("cc", "gcc", "clang", *(("cl", "clang-cl") if sys.platform == "win32" else ()))
_REMEDIES = {
    "win32": "run it from Visual Studio's x64 Native Tools Command Prompt, or put the `bin` folder "
    "of LLVM or of MinGW-w64 on PATH",
    "darwin": "run `xcode-select --install`",
}


def build_library(source: Path, built: Path) -> None:
    """The first compiler that succeeds is taken, since some are stubs or lack their headers."""
    failures = []
    for compiler in dict.fromkeys(system_tools(*_COMPILERS)):
        with tempfile.TemporaryDirectory(dir=built.parent) as scratch:
            command = library_command(compiler, source, built.name)
            done = subprocess.run(command, cwd=scratch, capture_output=True)
            if not done.returncode:
                with suppress(PermissionError):  # on Windows, another run has loaded its own
                    Path(scratch, built.name).replace(built)  # so that all of it is seen, or none
                return
        failures.append(f"\n{compiler} said:\n{decoded(done.stdout + done.stderr).strip()}")
    remedy = _REMEDIES.get(sys.platform, "install gcc or clang")
    raise MemshiftError(
        f"memshift needs a 64-bit C compiler, to build {source.name} once: {remedy}"
        + "".join(failures)
    )


def library_command(compiler: str, source: Path, output: str) -> list[str]:
    if Path(compiler).stem.lower() in ("cl", "clang-cl"):
        return [compiler, "/nologo", "/O2", "/LD", f"/Tc{source}", f"/Fe{output}"]
    own = {
        "win32": ["-static-libgcc"],
        "darwin": ["-arch", platform.machine()],  # Python may be running under Rosetta
    }.get(sys.platform, ["-fPIC"])
    return [compiler, "-std=c11", "-O1", "-shared", *own, str(source), "-o", output]
