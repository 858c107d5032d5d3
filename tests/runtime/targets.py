"""Compilers for other systems, and what runs their programs here."""

import re
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from runtime.toolchain import C_TESTS, CLANG, attempt, succeeded
from wine import wine_environment

MINGW = "x86_64-w64-mingw32-gcc"
CLANG_FOR_MINGW = [CLANG, "--target=x86_64-w64-mingw32", "-fuse-ld=lld"]
_FOR_MSVC = C_TESTS / "platforms" / "like_msvc"
LIKE_MSVC = [
    *["clang-cl-19", "/W4", "/WX", "/GS-", "/Zl", "/clang:-fgnuc-version=12"],
    *["-imsvc", "/usr/x86_64-w64-mingw32/include", "-imsvc", _FOR_MSVC, "/FIforced.h"],
]
ZIG = Path(find_spec("ziglang").origin).parent


def clang_for_macos(architecture):
    headers = ZIG / "lib" / "libc" / "include" / "any-darwin-any"
    return [CLANG, f"--target={architecture}-apple-macos11", "-nostdlibinc", "-isystem", headers]


@dataclass(frozen=True)
class Target:
    compiler: tuple
    runner: tuple = ()
    suffix: str = ""

    def attempt(self, *command, **options):
        if not self.suffix:
            return attempt(*self.runner, *command, **options)
        for _ in range(2):
            done = attempt(*self.runner, *command, **wine_environment(), **options)
            # Wine says so at times when a program ends just after one of its threads.
            done.stderr = re.sub(r"(?m)^wine client error:.*\n", "", done.stderr)
            # About one start in a few thousand ends so. A check of ours that fails says why.
            if (done.returncode, done.stdout, done.stderr) != (1, "", ""):
                break
        return done

    def run(self, *command, **options):
        return succeeded(self.attempt(*command, **options))


def _aarch64(page):
    return Target(("aarch64-linux-gnu-gcc", "-static"), ("qemu-aarch64", "-p", page))


TARGETS = {
    "mingw": Target((MINGW, "-static"), ("wine",), ".exe"),
    # The test programs are GNU C, so only the library is built as Microsoft's.
    "msvc": Target((*CLANG_FOR_MINGW, "-static"), ("wine",), ".exe"),
    "aarch64-4k": _aarch64(4096),
    "aarch64-16k": _aarch64(16384),
    "aarch64-64k": _aarch64(65536),
    "musl": Target(("musl-gcc",)),
    # Debian's gcc-multilib, which links asm/ there, conflicts with its cross compilers.
    "i386": Target(("gcc", "-m32", "-idirafter", "/usr/include/x86_64-linux-gnu")),
}
