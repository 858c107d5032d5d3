"""NVRTC as a command, since it comes only as a library.

    nvrtc.py LIBRARY ARCHITECTURE OPTION... SOURCE -o OUTPUT

It runs as a script, so it imports nothing of memshift.
"""

import ctypes
import os
import shutil
import sys
import sysconfig
from collections.abc import Sequence
from glob import escape, glob
from pathlib import Path


def find_library() -> str | None:
    """That of the toolkit whose nvcc is on PATH, or else the system's or NVIDIA's wheel's."""
    nvcc = shutil.which("nvcc")
    toolkits = (nvcc and str(Path(nvcc).resolve().parents[1]), os.environ.get("CUDA_HOME"))
    folders = [f"{escape(each)}/lib*" for each in (*toolkits, "/usr/local/cuda") if each]
    folders += ["/usr/lib/*", f"{escape(sysconfig.get_path('purelib'))}/nvidia/*/lib"]
    return next((path for each in folders for path in sorted(glob(f"{each}/libnvrtc.so.*"))), None)


def nearest(architectures: Sequence[int], wanted: int) -> int:
    return min((each for each in architectures if each >= wanted), default=max(architectures))


def _architectures(library: ctypes.CDLL) -> list[int]:
    count = ctypes.c_int()
    library.nvrtcGetNumSupportedArchs(ctypes.byref(count))
    found = (ctypes.c_int * count.value)()
    library.nvrtcGetSupportedArchs(found)
    return list(found)


def _text(library: ctypes.CDLL, program: ctypes.c_void_p, what: str) -> bytes:
    size = ctypes.c_size_t()
    library[f"nvrtcGet{what}Size"](program, ctypes.byref(size))
    text = ctypes.create_string_buffer(size.value + 1)
    library[f"nvrtcGet{what}"](program, text)
    return text.value


def main(arguments: Sequence[str]) -> int:
    path, architecture, *options, source, _, output = arguments
    # NVRTC opens this by name alone, which finds it only if it is loaded already.
    for builtins in Path(path).parent.glob("libnvrtc-builtins.so.*"):
        ctypes.CDLL(str(builtins))
    library, program = ctypes.CDLL(path), ctypes.c_void_p()
    text = Path(source).read_bytes()
    library.nvrtcCreateProgram(ctypes.byref(program), text, os.fsencode(source), 0, None, None)
    options += ["-w", f"-arch=compute_{nearest(_architectures(library), int(architecture))}"]
    given = (ctypes.c_char_p * len(options))(*map(os.fsencode, options))
    failed = library.nvrtcCompileProgram(program, len(options), given)
    sys.stdout.buffer.write(_text(library, program, "ProgramLog"))
    Path(output).write_bytes(_text(library, program, "PTX"))
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
