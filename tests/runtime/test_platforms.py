"""The runtime elsewhere: run in wine and qemu, on musl and in 32 bits, and built for macOS."""

import functools
import os
import re
import shlex
import shutil
import sys

import pytest

from memshift.applying import amalgamation
from runtime.targets import CLANG_FOR_MINGW, LIKE_MSVC, MINGW, TARGETS, ZIG, clang_for_macos
from runtime.toolchain import C_TESTS, INCLUDE, WARNINGS, cases_of, run, stats_of

LINKING, PLATFORMS = C_TESTS / "linking", C_TESTS / "platforms"
WINDOWS = ["mingw", "msvc"]
EVERYWHERE = [
    *["objects", "wrappers", "unfinished", "added_members", "inline_objects", "shifted_objects"],
    *["malloc_family", "shipped_faults", "misuse", "random_operations", "custom_provider"],
    *["threads", "local_memory"],
]
# qemu is slow at forks and mappings, and picks addresses in its own way. Windows has no fork.
NOT_IN_QEMU = {
    "fork_under_load",
    "mapped_blocks_all_go_back_however_scattered",
    "libc_may_reuse_a_returned_chunks_addresses",
}
LEFT_OUT = {"mingw": {"fork_under_load"}, "msvc": {"fork_under_load"}, "musl": (), "i386": ()}


def programs_for(target):
    if target in WINDOWS:
        return [*EVERYWHERE, "platforms/windows"]
    return [*EVERYWHERE, "pages", *["coroutines"] * (target != "musl")]  # it has no ucontext


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    """The one header and the one source file, and the header that stands alone."""
    folder = tmp_path_factory.mktemp("amalgamated")
    files = {
        amalgamation.HEADER: amalgamation.linked_header(),
        amalgamation.SOURCE: amalgamation.source_file(),
        "alone/memshift.h": amalgamation.standalone_header(),
    }
    for name, text in files.items():
        (folder / name).parent.mkdir()
        (folder / name).write_bytes(text)
    return folder


@pytest.fixture(scope="session")
def build(tmp_path_factory, exported):
    """Builds a program for a target, with that target's build of the one source file."""
    source = exported / amalgamation.SOURCE

    @functools.cache
    def library(compiler):
        output = tmp_path_factory.mktemp("library") / "memshift.o"
        if compiler == TARGETS["msvc"].compiler:
            run(*LIKE_MSVC, "/O1", "/c", f"/Fo{output}", "--", source)
        else:
            run(*compiler, "-std=c11", "-O1", *WARNINGS, "-Wconversion", "-c", source, "-o", output)
        return output

    @functools.cache
    def program(compiler, source, *flags):
        output = tmp_path_factory.mktemp("program") / f"{source.stem}.exe"
        run(*compiler, "-O1", INCLUDE, source, library(compiler), *flags, "-pthread", "-o", output)
        return output

    return lambda target, *arguments: program(TARGETS[target].compiler, *arguments)


@pytest.mark.parametrize(("target", "name"), [(t, n) for t in TARGETS for n in programs_for(t)])
def test_every_case_passes(build, target, name):
    program = build(target, C_TESTS / f"{name}.c", "-std=c11", *WARNINGS)
    # Statistics turn the fast paths off, and these programs are about those or leave blocks behind.
    is_counted = name not in ("pages", "misuse", "threads", "random_operations")
    for case in cases_of(name):
        if case not in LEFT_OUT.get(target, NOT_IN_QEMU):
            done = TARGETS[target].run(program, case, MEMSHIFT_STATS=int(is_counted))
            assert not is_counted or stats_of(done)["live_blocks"] == 0, case


@pytest.mark.parametrize("target", TARGETS)
def test_a_page_is_the_targets(build, target):
    expected = {"aarch64-16k": 16384, "aarch64-64k": 65536}.get(target, 4096)
    assert int(TARGETS[target].run(build(target, PLATFORMS / "page_size.c")).stdout) == expected


@pytest.mark.parametrize(
    ("target", "language"),
    [
        ("mingw", "-std=c89"),
        ("mingw", "-xc++ -fno-exceptions"),
        ("msvc", "/TC"),
        ("msvc", "/TP"),
        ("aarch64-64k", "-std=c89"),
        ("musl", "-std=c89"),
        ("i386", "-std=c89"),
    ],
)
def test_the_header_alone_is_enough(exported, tmp_path, target, language):
    source, program = LINKING / "standalone.c", tmp_path / "program.exe"
    flags = [*language.split(), f"-I{exported / 'alone'}"]
    if target == "msvc":
        run(*LIKE_MSVC, *flags, "-Wno-unused-function", "/c", "/Foa.o", "--", source, cwd=tmp_path)
        (tmp_path / "crt.c").write_text("int _fltused;")
        run(*CLANG_FOR_MINGW, "a.o", "crt.c", "-o", program, cwd=tmp_path)
    else:
        run(*TARGETS[target].compiler, *WARNINGS, *flags, source, "-o", program)
    assert TARGETS[target].run(program).stderr == ""
    assert "needs memshift.c" in TARGETS[target].attempt(program, "tracked").stderr


def test_windows_header_may_come_before_or_after_ours(exported, tmp_path):
    ours, theirs = '#include "memshift.h"\n', "#include <windows.h>\n"
    (tmp_path / "a.c").write_text(ours + theirs)
    (tmp_path / "b.cc").write_text(theirs + ours)
    run(MINGW, *WARNINGS, "-fsyntax-only", f"-I{exported / 'alone'}", "a.c", "b.cc", cwd=tmp_path)


@pytest.mark.parametrize("target", WINDOWS)
def test_statistics_come_last_on_windows(build, target):
    assert TARGETS[target].run(build(target, LINKING / "counted.c")).stderr.splitlines() == [
        "handler",
        "live_blocks=2 aligned_allocations=4 usm_allocations=3 provider=host",
    ]


@pytest.mark.parametrize("target", WINDOWS)
def test_dlls_share_one_heap(build, tmp_path, target):
    first = shutil.copy(build(target, LINKING / "plugin.c", "-shared"), tmp_path / "first.dll")
    second = shutil.copy(first, tmp_path / "second.dll")
    run(MINGW, LINKING / "plugin_loader.c", "-o", tmp_path / "loader.exe")
    for command in (
        [tmp_path / "loader.exe", first, second],
        [build(target, PLATFORMS / "dll_loader.c"), first],
    ):
        stats = stats_of(TARGETS[target].run(*command))
        assert (stats["live_blocks"], stats["usm_allocations"]) == (0, 1)


def test_a_dll_keeps_to_its_own_c_library(build):
    wraps = "-Wl," + ",".join(f"--wrap={f}" for f in ("malloc", "calloc", "free", "__imp__errno"))
    dll = build("mingw", PLATFORMS / "own_c_library.c", "-shared", wraps)
    done = TARGETS["mingw"].run(build("mingw", PLATFORMS / "dll_loader.c"), dll)
    assert stats_of(done)["live_blocks"] == 0


def test_a_dll_needs_no_other(exported, tmp_path):
    sources = [LINKING / "plugin.c", exported / amalgamation.SOURCE]
    run(MINGW, "-shared", INCLUDE, *sources, "-o", "a.dll", cwd=tmp_path)
    listing = run(MINGW.replace("gcc", "objdump"), "-p", tmp_path / "a.dll").stdout
    assert re.findall(r"DLL Name: (.*)", listing) == ["KERNEL32.dll", "msvcrt.dll"]


@pytest.mark.parametrize("target", WINDOWS)
def test_drivers_load_on_windows(build, tmp_path, cuda_include, target):
    program = shutil.copy(build(target, C_TESTS / "providers" / "configured.c"), tmp_path)
    missing = TARGETS[target].attempt(program, "one_chunk", MEMSHIFT_PROVIDER="hip")
    assert 'provider "hip": cannot load amdhip64.dll' in missing.stderr

    shutil.copytree("/usr/include/CL", tmp_path / "CL")
    for source, name in (("fake_cuda.c", "nvcuda.dll"), ("fake_opencl.c", "OpenCL.dll")):
        flags = ["-shared", "-static", "-I.", cuda_include]
        run(MINGW, *flags, C_TESTS / "providers" / source, "-o", name, cwd=tmp_path)
    cuda = TARGETS[target].run(program, "one_chunk", MEMSHIFT_PROVIDER="")
    assert cuda.stdout == "cuMemHostRegister_v2 3\nallocated\ncuMemHostUnregister 0\n"
    opencl = TARGETS[target].run(program, "any_opencl_context", FAKE_SVM_0=2, FAKE_SVM_1=2)
    assert opencl.stdout == "clSVMAlloc\nallocated\n"


def test_it_compiles_for_32_bit_windows(exported):
    flags = ["--target=i686-w64-mingw32", "-isystem", "/usr/x86_64-w64-mingw32/include"]
    sources = [exported / amalgamation.SOURCE, LINKING / "standalone.c"]
    run(CLANG_FOR_MINGW[0], *flags, *WARNINGS, f"-I{exported / 'alone'}", "-fsyntax-only", *sources)


@pytest.mark.parametrize("architecture", ["arm64", "x86_64"])
def test_it_links_for_macos(exported, tmp_path, architecture):
    # zig's own linker takes seconds to start, and lld does not know the newest kinds of arm64.
    stubs = (ZIG / "lib" / "libc" / "darwin" / "libSystem.tbd").read_text()
    (tmp_path / "libSystem.tbd").write_text(re.sub(r"arm64e[.\w]*-", "arm64-", stubs))
    compiler = [*clang_for_macos(architecture), *WARNINGS, "-fuse-ld=lld", "-L."]
    source = exported / amalgamation.SOURCE
    run(*compiler, "-std=c11", INCLUDE, LINKING / "header_user.c", source, cwd=tmp_path)
    assert b"__memshift" in (tmp_path / "a.out").read_bytes()
    run(*compiler, f"-I{exported / 'alone'}", LINKING / "standalone.c", cwd=tmp_path)


@pytest.mark.parametrize("target", ["mingw", "aarch64-64k", "musl", "i386"])
def test_the_flags_are_for_cc(tmp_path, target):
    compiler = TARGETS[target].compiler
    command = [sys.executable, "-m", "memshift", "runtime", "--cflags", "--libs"]
    flags = run(*command, CC=shlex.join(compiler)).stdout.split()
    run(*compiler, *flags, LINKING / "header_user.c", "-o", tmp_path / "program.exe")
    assert stats_of(TARGETS[target].run(tmp_path / "program.exe"))["usm_allocations"] == 1


def test_microsofts_compiler_gets_the_source():
    flags = run(sys.executable, "-m", "memshift", "runtime", "--libs", CC="clang-cl-19").stdout
    assert os.path.basename(flags.strip()) == "memshift.c"
    run(*LIKE_MSVC, "/Zs", "--", flags.strip())
