"""Which compiler here can stand for a unit's own, and which configurations none compiles."""

import os
from collections.abc import Collection, Iterable, Iterator
from importlib.util import find_spec

from memshift.core.model import Finding, Unit
from memshift.project.cl_command import is_cl
from memshift.project.compilers import locate_compiler
from memshift.project.cuda import dialect_of
from memshift.project.platforms import (
    HOST,
    MACOS_STAND_INS,
    MINGW,
    NAMES,
    has_own_sdk,
    retargeted,
    sdk_flags,
)

_ZIG_TARGETS = {"windows": "x86_64-windows-gnu", "macos": "aarch64-macos"}
_REMEDIES = {
    "windows": "Install MinGW-w64 or Zig, or build the result on Windows.",
    "macos": "Install Zig, or clang with the SDK in $SDKROOT, or build the result on a Mac.",
}
_BY_EVERY_COMPILER = {"windows": {"_WIN32", "_WIN64"}, "macos": {"__APPLE__", "__MACH__"}}
_BY_MINGW = {"__MINGW32__", "__MINGW64__", "__WIN32__"}
_SHOWN = 6


class Compilers:
    """For each unit, the command that stands for it on this machine."""

    def __init__(self, units: Collection[Unit]) -> None:
        self._own = {unit: _for_its_platform(unit) for unit in units if not unit.assumes}
        self.commands = {unit: command for unit, command in self._own.items() if command}
        paths = {unit.path for unit in self.commands}
        for unit in self._own:
            # Most of such a file is portable, and this machine's compiler can check that.
            if unit.path not in paths and not unit.is_objective:
                paths.add(unit.path)
                self.commands[unit] = retargeted(unit, "")

    def notes(self, units: Collection[Unit]) -> Iterator[Finding]:
        for platform, name in NAMES.items():
            left = (u for u in units if u.platform == platform and not self._own.get(u, True))
            if paths := sorted({unit.path for unit in left}):
                message = f"it was not compiled for {name}, since no compiler for that was found"
                remedy = _REMEDIES[platform]
                yield Finding(paths[0], 0, "not-compiled", message, remedy, sites=len(paths))
        defined = {name for unit in units for name in _defined_by(self._own.get(unit))}
        others = [unit for unit in units if set(unit.assumes) - defined - _defined_on(unit)]
        if others:
            names = sorted({name for unit in others for name in unit.assumes} - defined)
            listed = ", ".join(f"`{name}`" for name in names[:_SHOWN]) + " and more" * (
                len(names) > _SHOWN
            )
            message = f"it was read but not compiled with {listed}, which other compilers define"
            paths = sorted({unit.path for unit in others})
            remedy = "Build the result in those configurations."
            yield Finding(paths[0], 0, "not-compiled", message, remedy, sites=len(paths))


def _defined_on(unit: Unit) -> set[str]:
    return _BY_EVERY_COMPILER.get(unit.platform, set())


def _defined_by(command: Unit | None) -> set[str]:
    if command is None or (command.platform or HOST) != "windows":
        return set()
    return {"_MSC_VER"} if is_cl(command.arguments) else _BY_MINGW


def _for_its_platform(unit: Unit) -> Unit | None:
    if not unit.platform or dialect_of(unit):
        return unit
    is_usable = unit.platform == HOST or is_cl(unit.arguments) or has_own_sdk(unit)
    if unit.listed and is_usable and locate_compiler(unit.arguments[0], unit.directory):
        return unit
    for program, *flags in _candidates(unit):
        if locate_compiler(program, unit.directory):
            return retargeted(unit, unit.platform, (program, *flags))
    return None


def _candidates(unit: Unit) -> Iterable[tuple[str, ...]]:
    is_cxx, platform = unit.language == "c++", unit.platform
    if platform == "windows":
        native = ("cl", "clang-cl", "clang", "g++" if is_cxx else "gcc")
        yield from ((name,) for name in native if platform == HOST)
        yield (f"{MINGW}-{'g++' if is_cxx else 'gcc'}",)
    elif (flags := sdk_flags(platform)) is not None:
        yield ("clang", *flags)
    flags = (f"--target={_ZIG_TARGETS[platform]}", *(MACOS_STAND_INS * (platform == "macos")))
    package = find_spec("ziglang")
    zig = os.path.join(os.path.dirname(package.origin or "") if package else "", "zig")
    yield (zig, "c++" if is_cxx else "cc", *flags)
