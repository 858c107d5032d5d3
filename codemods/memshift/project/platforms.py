"""Windows and macOS from any host: how to know their code, and where their headers are."""

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from memshift.core.model import Platform, Unit
from memshift.core.resources import RULES_DIR
from memshift.core.toolchain import on_path
from memshift.project.command_line import parse_arguments
from memshift.project.compilers import locate_compiler, own_compiler
from memshift.project.flags import cross_target, flags_for_another_compiler, parse_flags

NAMES: Mapping[Platform, str] = {"windows": "Windows", "macos": "macOS"}
_HOSTS: Mapping[str, Platform] = {"win32": "windows", "darwin": "macos"}
HOST = _HOSTS.get(sys.platform, "")
MINGW = "x86_64-w64-mingw32"
MACOS_STAND_INS = ("-idirafter", str(RULES_DIR / "headers/macos"))

_MACROS: Mapping[Platform, frozenset[bytes]] = {
    "windows": frozenset(
        b"_WIN32 _WIN64 WIN32 WIN64 __WIN32__ _WINDOWS _MSC_VER __MINGW32__ __MINGW64__".split()
    ),
    "macos": frozenset(b"__APPLE__ __MACH__ TARGET_OS_MAC TARGET_OS_OSX TARGET_OS_IPHONE".split()),
}
_ALWAYS_DEFINED = {"windows": (b"_WIN32", b"WIN32"), "macos": (b"__APPLE__",)}
_HEADERS: Mapping[Platform, re.Pattern[str]] = {
    "windows": re.compile(
        r"""(?xi)
        ( win(dowsx?|sock2?|base|def|nt|user|gdi|error|ioctl|crypt|inet|http|ternl|reg|nls|ver)
        | ws2tcpip | wtypes | basetsd | sdkddkver | versionhelpers | tchar | io | direct | process
        | conio | crtdbg | sal | strsafe | shlobj | shlwapi | shellapi | commctrl | commdlg
        | objbase | ole2 | mmsystem | psapi | tlhelp32 | dbghelp | bcrypt | iphlpapi
        | d3d\d+ | dxgi\w* | dsound | afx\w* | atl(base|com|str|win) ) \.h
        """
    ),
    "macos": re.compile(
        r"""(?x)
        ( (AV)?Foundation | Cocoa | Carbon | (App|UI|IO|GL|Metal)Kit | Core[A-Z]\w+ | Metal\w*
        | Accelerate | Audio(Toolbox|Unit) | QuartzCore | ApplicationServices | Open[CG]L
        | mach | mach-o | objc | dispatch | libkern | malloc ) / \w+\.h
        | (TargetConditionals | Availability\w*) \.h
        """
    ),
}
_TRIPLES: Mapping[Platform, re.Pattern[str]] = {
    "windows": re.compile("-(windows|mingw)"),
    "macos": re.compile("-(apple|darwin|macos)"),
}
_OF_ONE_TARGET = re.compile(r"--?target(=.*)?|-arch|--sysroot|-isysroot|--gcc-toolchain|-stdlib=.*")
_NOT_LINUX = ("-U__linux__", "-U__linux", "-Ulinux", "-U__gnu_linux__", "-U__unix__", "-U__unix")
# With ARC, which changes nothing that we follow, a method that no header declares is an error.
_OBJECTIVE = ("-fblocks", "-fno-objc-arc", "-fobjc-runtime=macosx-11", "-fobjc-weak")
_ALWAYS: Mapping[Platform, tuple[str, ...]] = {
    "": (),
    "windows": ("-fms-extensions", "-isystem", str(RULES_DIR / "headers/windows")),
    # Fortified, `memcpy` is a macro of the system's, in which nothing can be edited.
    "macos": ("-fblocks", "-U_FORTIFY_SOURCE", "-D_FORTIFY_SOURCE=0", *MACOS_STAND_INS),
}
_WITHOUT_SDK: Mapping[Platform, tuple[str, ...]] = {
    "windows": (
        *("-D_WIN32", "-D_WIN64", "-idirafter", str(RULES_DIR / "headers/windows_without_sdk")),
        *("-include", str(RULES_DIR / "headers/windows_without_sdk/memshift_crt.h")),
    ),
    "macos": ("-D__APPLE__", "-D__MACH__"),
}


class Target(NamedTuple):
    """What a unit is parsed for."""

    platform: Platform
    has_sdk: bool
    """Otherwise it gets this machine's C library, and stand-ins for the rest."""


def platform_of_command(words: Sequence[str]) -> Platform:
    """In the grammar of gcc."""
    triples = [cross_target(words[0])]
    for option, value, _ in parse_arguments(words[1:]):
        if option == "-arch" or (option == "-isysroot" and value.endswith(".sdk")):
            return "macos"
        triples += [option + value] * option.startswith(("-target", "--target="))
    return next((p for p, triple in _TRIPLES.items() if triple.search(triples[-1])), "")


def platform_of_header(name: str) -> Platform:
    return next((each for each, names in _HEADERS.items() if names.fullmatch(name)), "")


def platform_with(macros: Mapping[bytes, int | None], usual: Platform, is_bound: bool) -> Platform:
    """The one that code is for once these macros are set, where None means undefined.

    Code that `is_bound` to its usual platform leaves it only for another that is named.
    """
    defined = {name for name, value in macros.items() if value}
    signs = (p for p in (usual, *_MACROS) if p and not defined.isdisjoint(_MACROS[p]))
    is_left = any(macros.get(name, 1) is None for name in _ALWAYS_DEFINED.get(usual, ()))
    is_left |= not defined.isdisjoint((b"__linux__", b"__unix__"))
    return next(signs, "" if is_left and not is_bound else usual)


def has_own_sdk(unit: Unit) -> bool:
    """Whether its command leads to its platform's headers on this machine."""
    if cross_target(unit.arguments[0]) and locate_compiler(unit.arguments[0], unit.directory):
        return True
    flags = list(parse_arguments(parse_flags(replace(unit, system_flags=()))))
    return any(
        option.startswith(("-target", "--target=", "-arch")) for option, *_ in flags
    ) and any(
        os.path.exists(os.path.join(value, "stdlib.h" if option == "-isystem" else ""))
        for option, value, _ in flags
        if option in ("-isystem", "-isysroot", "--sysroot")
    )


def sdk_flags(platform: Platform) -> tuple[str, ...] | None:
    """What makes clang compile for it. None if its headers are not installed."""
    if platform in ("", HOST):
        return ()
    if platform == "windows":
        return (f"--target={MINGW}",) if on_path(f"{MINGW}-gcc") else None
    sdk = os.environ.get("SDKROOT", "")
    return ("--target=arm64-apple-macos11", "-isysroot", sdk) if os.path.isdir(sdk) else None


def best_target(unit: Unit, platform: Platform) -> Target:
    is_own = platform == unit.platform != "" and has_own_sdk(unit)
    return Target(platform, is_own or sdk_flags(platform) is not None)


def parser_flags(unit: Unit, target: Target) -> tuple[str, ...]:
    flags, (platform, has_sdk) = parse_flags(unit), target
    is_cross = bool(unit.platform) and has_own_sdk(unit)
    if not (has_sdk and platform == unit.platform and (is_cross or platform in ("", HOST))):
        flags = tuple(for_any_target(parse_flags(replace(unit, system_flags=()))))
        own = sdk_flags(platform) if has_sdk else None
        flags += own or (() if is_cross else unit.system_flags)
        flags += () if has_sdk else (*_NOT_LINUX, *_WITHOUT_SDK[platform])
    flags += _ALWAYS[platform or HOST]
    if unit.is_objective:
        # The stand-in for Metal brings all the others, whatever a file imports and how.
        flags += _OBJECTIVE if has_sdk else (*_OBJECTIVE, "-include", "Metal/Metal.h")
    return flags


def for_any_target(flags: Sequence[str]) -> Iterator[str]:
    for option, value, words in parse_arguments(flags):
        is_portable = not (_OF_ONE_TARGET.fullmatch(option) or option.startswith("-m"))
        if is_portable and not value.startswith("@"):
            yield from words


def retargeted(unit: Unit, platform: Platform, compiler: Sequence[str] = ()) -> Unit:
    """With only the flags that any compiler takes, and that make it load nothing."""
    flags = for_any_target(flags_for_another_compiler(unit))
    arguments = (*(compiler or own_compiler(unit.language)), *flags)
    return replace(unit, arguments=arguments, platform=platform, listed=False)
