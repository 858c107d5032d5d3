"""The header, and the flags of `memshift runtime`, as a user's build meets them."""

import shutil

import pytest

from memshift.applying import runtime_build
from memshift.core.errors import MemshiftError
from runtime.toolchain import ASAN, C_TESTS, CLANG, LIBRARY_SOURCE, WARNINGS, attempt, run, stats_of

SOURCES = C_TESTS / "linking"


@pytest.fixture
def build(tmp_path, runtime_flags):
    def build(source, *flags, name="program", compiler="gcc"):
        run(compiler, *flags, SOURCES / source, *runtime_flags, "-o", tmp_path / name)
        return tmp_path / name

    return build


@pytest.mark.parametrize("compiler", ["gcc", CLANG])
def test_library_is_warning_free(compiler, tmp_path):
    strict = [*WARNINGS, "-Wconversion", "-Wcast-qual", "-Wmissing-prototypes", "-Wundef"]
    done = run(compiler, "-std=c11", "-O2", *strict, "-c", LIBRARY_SOURCE, cwd=tmp_path)
    assert done.stderr == ""


@pytest.mark.parametrize("compiler", ["gcc", CLANG])
@pytest.mark.parametrize("standard", ["c89", "c17", "c++98", "c++20"])
def test_header_suits_each_language(build, compiler, standard):
    language = "c++" if "++" in standard else "c"
    program = build(
        "header_user.c", *WARNINGS, f"-std={standard}", "-x", language, compiler=compiler
    )
    assert stats_of(run(program))["live_blocks"] == 0


@pytest.mark.parametrize("extra", [[], ["-Wl,--as-needed,--gc-sections"], ["-static"], ["-flto"]])
def test_flags_work_before_the_sources(runtime_flags, tmp_path, extra):
    run("gcc", *extra, *runtime_flags, SOURCES / "header_user.c", "-o", tmp_path / "program")
    assert stats_of(run(tmp_path / "program"))["usm_allocations"] == 1


def test_flags_may_be_repeated(build, runtime_flags):
    assert stats_of(run(build("header_user.c", *runtime_flags)))["usm_allocations"] == 1


@pytest.mark.parametrize("hiding", ["-Wl,-z,defs", "-Wl,-Bsymbolic", "-Wl,--exclude-libs,ALL"])
def test_program_and_library_share_one_heap(build, hiding):
    plugin = build("plugin.c", "-shared", "-fPIC", hiding, name="plugin.so")
    stats = stats_of(run(build("plugin_user.c", "-Wl,--no-as-needed", plugin)))
    assert (stats["live_blocks"], stats["usm_allocations"]) == (0, 2)


def test_a_block_outlives_the_plugin_that_made_it(build, tmp_path):
    first = build("plugin.c", "-shared", "-fPIC", name="first.so")
    second = shutil.copy(first, tmp_path / "second.so")
    run("gcc", SOURCES / "plugin_loader.c", "-ldl", "-o", tmp_path / "loader")
    stats = stats_of(run(tmp_path / "loader", first, second))
    assert (stats["live_blocks"], stats["usm_allocations"]) == (0, 1)


@pytest.mark.parametrize("flags", [[], ASAN], ids=["plain", "asan"])
def test_statistics_are_exact_and_come_last(build, flags):
    program = build("counted.c", *flags)
    assert run(program).stderr == (
        "handler\nlive_blocks=2 aligned_allocations=4 usm_allocations=3 provider=host\n"
    )
    assert run(program, MEMSHIFT_STATS="0").stderr == "handler\n"


def test_leak_sanitizer_sees_through_usm_blocks_but_not_the_owner_table(build):
    program = build("reachable.c", *ASAN)
    run(program)
    leaky = attempt(program, "one", "two", "three")
    assert "Indirect leak of" in leaky.stderr
    assert "leak of 55 byte" not in leaky.stderr


def test_flags_hold_no_space_wherever_things_are_installed(tmp_path, monkeypatch):
    include = shutil.copytree(runtime_build.RUNTIME_INCLUDE_DIR, tmp_path / "site packages")
    monkeypatch.setattr(runtime_build, "RUNTIME_INCLUDE_DIR", include)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "my cache"))
    line = " ".join(runtime_build.compile_flags() + runtime_build.link_flags())
    run("gcc", SOURCES / "header_user.c", *line.split(), "-o", tmp_path / "program")
    assert stats_of(run(tmp_path / "program"))["live_blocks"] == 0


def test_a_missing_compiler_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("os.defpath", str(tmp_path))
    with pytest.raises(MemshiftError, match="needs cc or gcc or clang"):
        runtime_build.link_flags()
