"""memshift itself, under Windows Python in wine, with a Windows build of gcc."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from app.sample import FILES, write
from harness import snapshot
from memshift.core.native import library_command
from memshift.frontend import flatten
from platforms.windows import run_in_wine
from runtime.targets import LIKE_MSVC
from wine import wine_environment

PREFIX = Path("/opt/windows-python")
CHECKOUT = Path(__file__).resolve().parents[2]


def on_windows(path):
    return "Z:" + str(path).replace("/", "\\")


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Starts Windows Python in a folder."""
    variables = {
        "WINEPATH": ";".join(
            on_windows(PREFIX / "Library" / at) for at in ("mingw-w64/bin", "bin")
        ),
        "PYTHONPATH": on_windows(CHECKOUT / "codemods"),
        "WIN_PD_OVERRIDE_LOCAL_APPDATA": on_windows(tmp_path_factory.mktemp("App Data")),
    }

    def start(folder, *arguments, **overrides):
        return subprocess.Popen(
            ["wine", PREFIX / "python.exe", *arguments],
            cwd=folder,
            env=os.environ | wine_environment() | {"LC_ALL": "C.UTF-8"} | variables | overrides,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    return start


@pytest.fixture
def memshift(python):
    def run(folder, *arguments, status=0, **variables):
        process = python(folder, "-m", "memshift", *arguments, **variables)
        output, errors = process.communicate(timeout=600)
        assert process.returncode == status, (output + errors).decode(errors="replace")
        return errors if status == 2 else output

    return run


@pytest.fixture
def root(tmp_path):
    return write(tmp_path.resolve() / "my wäves", FILES)


def test_scan_diff_apply_and_undo_on_the_wave_editor(tmp_path, memshift):
    root = shutil.copytree(CHECKOUT / "examples/wave_editor", tmp_path.resolve() / "wave éditor")
    before = snapshot(root)
    assert b"convertible: Wave.wData" in memshift(root, "scan")
    patched = shutil.copytree(root, tmp_path / "patched")
    subprocess.run(
        ["git", "apply"], cwd=patched, input=memshift(root, "diff", status=1), check=True
    )
    report = json.loads(memshift(root, "apply", "--format=json"))
    assert report["verification"]["compiled"] >= 4
    assert [note["code"] for note in report["notes"]] == ["not-compiled"]  # for macOS
    assert snapshot(root) == snapshot(patched) != before

    (patched / "win/..\\include\\Wave.H").symlink_to("../include/wave.h")  # as Windows finds it
    sources = [*patched.glob("src/*"), patched / "win/ShowWave.c"]
    flags = [f"-I{patched}/include", "-DWAVE_NAME_LENGTH=32", "-lstdc++"]
    assert run_in_wine(tmp_path, *sources, *flags).endswith("sum 4500\noffset in its page 0\n")

    assert b"Restored 6 files" in memshift(root, "undo")
    assert snapshot(root) == before


def test_a_moved_database_a_build_and_a_test(root, memshift):
    (root / "inc").mkdir()
    (root / "shapes.h").rename(root / "inc/Shapes.h")
    top = "C:\\old place"
    entries = [
        {"directory": top, "file": name, "command": f'gcc -I"{top}\\inc" -c {name}'}
        for name in ("main.c", "wave.c")
    ]
    compiler = on_windows(PREFIX / "Library/mingw-w64/bin/gcc.exe")
    script = f"gcc -Iinc -c main.c && {compiler} -Iinc main.o wave.c -o app.exe\n"
    write(root, {"compile_commands.json": json.dumps(entries), "build.cmd": script})
    commands = ["--build", "build.cmd", "--test", "app.exe", "--no-leaks"]
    report = json.loads(memshift(root, "apply", "--array", "wave.data", *commands, "--format=json"))
    assert report["files"] == ["inc/Shapes.h", "main.c", "wave.c"]
    assert report["verification"]["compiled"] == 2
    assert [note["code"] for note in report["notes"]] == ["moved-database"]
    assert not list(root.glob("*.exe"))


def test_a_crash_costs_one_unit(root, memshift):
    write(root, {"crash.c": '#include "shapes.h"\n#pragma clang __debug crash\n'})
    report = json.loads(memshift(root, "scan", "--format=json"))
    failed = [note["path"] for note in report["notes"] if note["code"] == "parser-failed"]
    assert failed == ["crash.c"]


def test_no_compiler_is_a_clear_error(root, memshift, tmp_path):
    bare = {"WINEPATH": "", "WIN_PD_OVERRIDE_LOCAL_APPDATA": on_windows(tmp_path)}
    (root / "gcc.exe").write_text("a clone's program is not the user's compiler")
    said = memshift(root, "scan", status=2, **bare)
    assert b"needs a 64-bit C compiler" in said
    assert b"Native Tools Command Prompt" in said


def test_the_parser_runs_with_a_helper_that_clang_cl_built(root, memshift, tmp_path):
    """With mingw's C library, since Microsoft's is not ours to have."""
    own = {"WIN_PD_OVERRIDE_LOCAL_APPDATA": on_windows(tmp_path)}
    memshift(root, "scan", status=2, WINEPATH="", **own)
    (folder,) = tmp_path.rglob("walker-*")
    source = Path(flatten.__file__).with_suffix(".c")
    flags = library_command("clang-cl", source, "flatten.dll")[1:]
    link = ["-fuse-ld=lld", "/link", "/noentry", "/usr/x86_64-w64-mingw32/lib/libmsvcrt.a"]
    clang_cl = [word for word in LIKE_MSVC if not str(word).startswith(("/FI", "/W"))]
    subprocess.run([*clang_cl, *flags, *link], cwd=folder, check=True)
    assert b"w->samples[3]" in memshift(root, "diff", "--array=wave.data=samples", status=1, **own)


DIES_WHILE_WRITING = """\
import os, sys
from pathlib import Path
from memshift.applying.edits import write_files
from memshift.applying.edits.lock import locked

def replace(source, target, real=os.replace):
    if Path(target).name == "wave.c":
        print("stuck", flush=True)
        sys.stdin.readline()
        os._exit(9)
    real(source, target)

os.replace, root, names = replace, Path.cwd(), ("main.c", "wave.c")
with locked(root, True, print):
    write_files(root, {n: Path(n).read_bytes() for n in names}, dict.fromkeys(names, b""))
"""


def test_a_run_waits_for_a_writer_and_recovers_when_that_dies(root, python):
    before = snapshot(root)
    writer = python(root, "-c", DIES_WHILE_WRITING)
    assert writer.stdout.readline().strip() == b"stuck", writer.communicate()
    assert (root / "main.c").read_bytes() == b""
    second = python(root, "-m", "memshift", "undo")
    said = second.stderr.readline()
    writer.communicate(b"\n")
    assert b"waiting for another run" in said
    assert b"has been taken back" in second.communicate()[1]
    assert snapshot(root) == before


LEAVES_A_GRANDCHILD = """\
import os, sys
from pathlib import Path
from memshift.applying.verify.shell import run_shell
from memshift.applying.edits.lock import locked

Path("holder.py").write_text(
    "import pathlib, time; from memshift.applying.edits.lock import locked\\n"
    "with locked(pathlib.Path.cwd(), True, print): open('held', 'w').close(); time.sleep(9999)"
)
Path("starter.py").write_text(
    "import os, subprocess, sys, time; subprocess.Popen([sys.executable, 'holder.py'])\\n"
    "while not os.path.exists('held'): time.sleep(0.05)"
)
ran = run_shell(f"{sys.executable} starter.py", Path.cwd(), os.environ, None)
with locked(Path.cwd(), True, lambda: None):  # which the grandchild held
    sys.exit(ran.status)
"""


def test_a_command_leaves_no_process_behind(root, python):
    process = python(root, "-c", LEAVES_A_GRANDCHILD)
    assert (process.communicate(timeout=300), process.returncode) == ((b"", b""), 0)
    assert (root / "held").exists()
