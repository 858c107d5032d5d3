"""memshift as users get it. pip fetches the dependencies, as it does in scripts/setup."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from applying.verify.trial import shell
from end_to_end.waves import CHECKOUT, RULES, make_waves
from harness import memshift, run


def copy_of_checkout(folder):
    """What a commit would hold, and nothing that git ignores."""
    for name in shell("git ls-files -z --cached --others --exclude-standard", CHECKOUT).split("\0"):
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    return folder


def wheel(source):
    # By way of an sdist, as a release is made.
    run([sys.executable, "-m", "build", "--no-isolation"], source)
    return next(source.glob("dist/*.whl"))


def git_url(source):
    identity = "-c user.name=Test -c user.email=test@example.invalid"
    shell(f"git init && git add . && git {identity} commit -m Release", source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_the_main_job_from_an_installed_package(tmp_path, package, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)  # it would hide the installed package
    source = copy_of_checkout(tmp_path / "source")
    venv.create(tmp_path / "env", symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", tmp_path / "env/bin/python"]
    run([*pip, "install", "--no-compile", package(source)], tmp_path)
    shutil.rmtree(source)

    root = make_waves(tmp_path / "waves")
    checksum = shell("make -s && ./app", root).splitlines()[0]
    installed = tmp_path / "env/bin/memshift"
    run([installed, "apply", *RULES], root)
    assert str(tmp_path / "env") in run([installed, "runtime", "--cflags"], root).stdout
    flags = f'CPPFLAGS="$({installed} runtime --cflags)" LDLIBS="$({installed} runtime --libs)"'
    result, alignment = shell(f"make -s {flags} && ./app", root).splitlines()
    assert result == checksum
    assert int(alignment.split()[1]) >= 4096
    assert "Remedy" in run([installed, "explain", "more-leaks"], root).stdout


def diff_with_libclang(root, library):
    """In a process of its own, since one process loads one libclang."""
    command = [sys.executable, "-m", "memshift", "diff", "--no-cache", *RULES]
    environment = os.environ | {"LIBCLANG_LIBRARY_FILE": str(library)}
    return subprocess.run(command, cwd=root, env=environment, capture_output=True)


def test_debians_libclang_gives_the_same_patch(tmp_path):
    root = make_waves(tmp_path)
    library = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"), "libclang-19.so.19")
    done = diff_with_libclang(root, library)
    assert done.returncode == 1, done.stderr
    assert done.stdout == memshift(root, "diff", *RULES).stdout


def test_a_libclang_that_does_not_load_is_named(tmp_path):
    done = diff_with_libclang(make_waves(tmp_path), "/opt/no/libclang.so")
    assert done.returncode == 2
    assert b"/opt/no/libclang.so" in done.stderr
    assert b"Traceback" not in done.stderr
