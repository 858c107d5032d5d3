"""The exported sources, built and used as C projects do."""

import shlex

import pytest

from memshift.applying.runtime_build import export_runtime
from memshift.core.errors import MemshiftError
from runtime.toolchain import C_TESTS, attempt, run, stats_of

USER = C_TESTS / "linking" / "header_user.c"


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vendor") / "memshift runtime"
    export_runtime(folder)
    return folder


def cmake_build(source, build, *options):
    run("cmake", "-S", source, "-B", build, *options)
    run("cmake", "--build", build)


def build_user_with_cmake(folder, finding, *options):
    (folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\n"
        "project(user C)\n"
        f"{finding}\n"
        f'add_executable(user "{USER}")\n'
        "target_link_libraries(user memshift::memshift)\n"
    )
    cmake_build(folder, folder / "build", *options)
    return folder / "build" / "user"


@pytest.fixture(scope="module", params=["libmemshift.a", "libmemshift.so"])
def prefix(request, exported, tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    shared = request.param.endswith(".so")
    cmake_build(exported, folder, f"-DBUILD_SHARED_LIBS={shared}", "-DCMAKE_INSTALL_LIBDIR=lib")
    run("cmake", "--install", folder, "--prefix", folder / "prefix")
    assert (folder / "prefix" / "lib" / request.param).exists()
    return folder / "prefix"


def test_find_package(prefix, tmp_path):
    finding = "find_package(memshift 0.1 REQUIRED)"
    user = build_user_with_cmake(tmp_path, finding, f"-DCMAKE_PREFIX_PATH={prefix}")
    assert stats_of(run(user))["usm_allocations"] == 1


def test_pkg_config(prefix, tmp_path):
    lib = prefix / "lib"
    flags = run("pkg-config", "--cflags", "--libs", "memshift", PKG_CONFIG_PATH=lib / "pkgconfig")
    run("gcc", USER, *shlex.split(flags.stdout), "-o", tmp_path / "user")
    assert stats_of(run(tmp_path / "user", LD_LIBRARY_PATH=lib))["usm_allocations"] == 1


def test_only_memshift_names_are_global(prefix):
    listing = run("nm", "-g", "--defined-only", "-j", *(prefix / "lib").glob("libmemshift.[as]*"))
    names = {line for line in listing.stdout.split() if not line.endswith(":")}
    assert "memshift_usm_alloc" in names
    assert {name for name in names if not name.startswith("memshift_")} == set()


def test_add_subdirectory_with_a_default_provider(exported, tmp_path):
    finding = f'add_subdirectory("{exported}" memshift)'
    user = build_user_with_cmake(tmp_path, finding, "-DMEMSHIFT_DEFAULT_PROVIDER=openmp")
    assert 'cannot use the provider "openmp"' in attempt(user, MEMSHIFT_PROVIDER="").stderr
    assert stats_of(run(user, MEMSHIFT_PROVIDER="host"))["provider"] == "host"


def test_one_source_file_is_enough(exported, tmp_path):
    source, include = exported / "src" / "memshift.c", exported / "include"
    run("gcc", USER, source, f"-I{include}", "-pthread", "-ldl", "-o", tmp_path / "user")
    assert stats_of(run(tmp_path / "user"))["usm_allocations"] == 1


def test_export_leaves_out_tests_and_can_be_repeated(exported):
    export_runtime(exported)
    names = {path.name for path in exported.iterdir()}
    assert names == {"CMakeLists.txt", "README.md", "cmake", "include", "src"}


def test_export_spares_another_projects_files(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text("theirs")
    with pytest.raises(MemshiftError, match=r"would overwrite .*CMakeLists\.txt"):
        export_runtime(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["theirs"]
