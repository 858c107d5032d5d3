"""The flags that make libclang see a unit as its own compiler does."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from memshift.core.model import Unit
from memshift.project.command_line import (
    FORCED_INCLUDE_OPTIONS,
    INCLUDE_DIR_OPTIONS,
    Argument,
    anchored,
    parse_arguments,
)
from memshift.project.cuda import dialect_of

_JOINED_OPTIONS = frozenset({"-D", "-U", "-I", "-F"})
_SEPARATE_OPTIONS = frozenset(
    {*INCLUDE_DIR_OPTIONS, *FORCED_INCLUDE_OPTIONS, "--sysroot", "-isysroot", "-target", "-arch"}
)
# A list of what is kept, because clang stops at a flag that only gcc knows.
_KEPT = re.compile(
    r"""
      -ansi | -pthread | -undef | -trigraphs | -nostdinc(\+\+)? | -nostdlibinc
    | -O([0-3sgz]|fast)? | --target=.+ | -stdlib=.+
    | -f(no-)?( short-(enums|wchar) | (un)?signed-char | pack-struct | builtin | gnu89-inline
              | ms-extensions | dollars-in-identifiers | asm | blocks | pic | PIC | pie | PIE
              | fast-math | finite-math-only | math-errno | exceptions | rtti | char8_t
              | operator-names | gnu-keywords | openmp | openmp-simd | objc-arc )
    | -f(freestanding | hosted | pack-struct=\d+ | openmp=lib\w+ | strict-flex-arrays=\d)
    | -m(16|32|64|x32|thumb|arm|(big|little)-endian|(soft|hard)-float|long-double-\d+)
    | -m(arch|cpu|abi|fpu|float-abi|macosx-version-min)=.+
    | -m(no-)?( mmx | sse[23]? | ssse3 | sse4(\.[12]|a)? | avx2? | avxvnni | fma4? | f16c | xop
              | avx512(f|cd|bw|dq|vl|ifma|vbmi2?|vnni|bf16|fp16|bitalg|vpopcntdq)
              | bmi2? | v?aes | pclmul | vpclmulqdq | popcnt | lzcnt | sha | adx | gfni | crc32
              | rdrnd | rdseed | movbe | cx16 | xsave | altivec | vsx
              | ms-bitfields | align-double )
    """,
    re.VERBOSE,
)
_DIALECT_MACROS = {
    "cuda": ("-D__CUDACC__", "-D__NVCC__"),
    "hip": ("-D__HIPCC__", "-D__HIP__", "-D__HIP_PLATFORM_AMD__"),
}
_STANDARD = re.compile(r"--?std=((?:c|gnu)(\+\+)?\d\w|iso9899:\w+)")
_CROSS_COMPILER = re.compile(
    r"((?:aarch64|arm|avr|i[3-6]86|loongarch|m68k|mips|msp430|powerpc|ppc|riscv|s390|sparc|thumb"
    r"|wasm|x86_64)[\w.-]*?)-(?:g?cc|[gc]\+\+|clang(?:\+\+)?)(?:-[\w.-]+)?"
)


def cross_target(compiler: str) -> str:
    """The one that a compiler has in its name."""
    cross = _CROSS_COMPILER.fullmatch(os.path.basename(compiler))
    return cross[1] if cross else ""


def flags_for_another_compiler(unit: Unit) -> tuple[str, ...]:
    """C17 adds nothing to C11, and gcc before 8 does not know its name."""
    return parse_flags(replace(unit, stand_ins=(), system_flags=()), "-std=gnu11")


def parse_flags(unit: Unit, c_standard: str = "-std=gnu17") -> tuple[str, ...]:
    """What bears on preprocessing and layout, with absolute paths and no file to compile."""
    is_cxx = unit.language == "c++"
    standard = "-std=gnu++17" if is_cxx else c_standard
    flags = ["-x", unit.source_language]
    if target := cross_target(unit.arguments[0]):
        flags.append(f"--target={target}")
    for argument in preprocessor_arguments(unit):
        option, value, _ = argument
        if option in _JOINED_OPTIONS:
            flags += [option + value] if value not in ("", "-") else []
        elif option in _SEPARATE_OPTIONS:
            # A universal binary names several architectures, and libclang parses just one.
            flags += [option, value] if option != "-arch" or option not in flags else []
        elif option == "--gcc-toolchain":
            flags.append(f"{option}={value}")
        elif option == "-ansi":
            standard = "-std=c++98" if is_cxx else "-std=c89"
        elif named := _STANDARD.fullmatch(option):
            # gcc only warns about the other language's standard.
            standard = f"-std={named[1]}" if bool(named[2]) == is_cxx else standard
        elif _KEPT.fullmatch(option):
            flags.append(option)
        elif not option and os.path.islink(value):
            # We parse the real file, but its quoted includes are found beside the link.
            flags[2:2] = ["-iquote", os.path.dirname(value)]
    for real, stand_in in unit.stand_ins:
        flags += ["-Xclang", "-remap-file", "-Xclang", f"{real};{stand_in}"]
    if dialect := dialect_of(unit):
        flags += (*_DIALECT_MACROS[dialect], "-x", "cuda")  # the last `-x` counts
    return (*flags, *unit.system_flags, standard)


def preprocessor_arguments(unit: Unit) -> Iterator[Argument]:
    """The unit's arguments with absolute paths, those that the driver passes on included."""
    for argument in parse_arguments(list(_unwrapped(unit.arguments[1:]))):
        yield anchored(argument, unit.directory)


def _unwrapped(words: Sequence[str]) -> Iterator[str]:
    for word in words:
        if word.startswith("-Wp,"):
            yield from word.split(",")[1:]
        elif word not in ("-Xclang", "-Xpreprocessor"):
            yield word
