import json
import re
from codecs import BOM_UTF8

import pytest

from applying.verify.trial import shell, write
from end_to_end.waves import RULES, make_waves, migrate, run_waves
from harness import memshift, snapshot


@pytest.fixture
def root(tmp_path):
    return make_waves(tmp_path / "waves")


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """The project with no oddity, migrated and checked, as the measure for the odd ones."""
    root = make_waves(tmp_path_factory.mktemp("plain"))
    checksum, _ = run_waves(root, sanitizers=())
    migrate(root, *RULES)
    assert_same_and_aligned(root, checksum)
    return checksum, sources(root)


def sources(root):
    return {name: text for name, text in snapshot(root).items() if name.endswith((".c", ".h"))}


def assert_same_and_aligned(root, checksum, *flags):
    result, alignment = run_waves(root, *flags)
    assert result == checksum
    assert alignment >= 4096


def edit_database(root, edit):
    path = root / "compile_commands.json"
    path.write_text(json.dumps([entry | edit(entry) for entry in json.loads(path.read_text())]))


@pytest.mark.parametrize("seed", [2, 3, 4])
def test_any_seed_in_both_configurations(tmp_path, seed):
    root = make_waves(tmp_path, seed, sites=50)
    before = b"".join(sources(root).values())
    assert b"LEGACY_HOST" in before
    flags = ("-ULEGACY_HOST", "-DLEGACY_HOST")
    checksums = {flag: run_waves(root, flag, sanitizers=())[0] for flag in flags}
    migrate(root, *RULES)
    for flag, checksum in checksums.items():
        assert_same_and_aligned(root, checksum, flag)
    after = b"".join(sources(root).values())
    windows = re.compile(rb".*(?:window->wData|corner positions).*")
    assert windows.findall(after) == windows.findall(before) != []
    [report] = json.loads(memshift(root, "scan", "--format", "json").stdout)["arrays"]
    assert report["status"] == "converted"


def with_comments(comment):
    """A comment before the code of many lines, the edited ones among them."""
    starts = re.compile(rb"(?m)^    (?=x |wave_note_alignment|long npnts)")
    return lambda text: starts.sub(lambda indent: indent[0] + comment, text)


ODD_BYTES = {
    "crlf": lambda text: text.replace(b"\n", b"\r\n"),
    "latin-1": with_comments("/* größe */ ".encode("latin-1")),
    "utf-8": with_comments("/* größe 波 🌊 */ ".encode()),
    # The second byte of the first character is a backslash.
    "shift-jis": with_comments("/* 表示 */ ".encode("shift-jis")),
    "bom": lambda text: BOM_UTF8 + text,
    "no-final-newline": lambda text: text.removesuffix(b"\n"),
}


@pytest.mark.parametrize("oddity", ODD_BYTES)
def test_odd_bytes_survive(root, plain, oddity):
    odd = ODD_BYTES[oddity]
    write(root, {name: odd(text) for name, text in sources(root).items()})
    migrate(root, *RULES)
    assert sources(root) == {name: odd(text) for name, text in plain[1].items()}


def test_tabs_stay_and_new_code_uses_them(root, plain):
    write(root, {name: text.replace(b"    ", b"\t") for name, text in sources(root).items()})
    migrate(root, *RULES)
    assert_same_and_aligned(root, plain[0])
    assert re.findall(rb"(?m)^  +\S.*", b"".join(sources(root).values())) == []


def test_a_symlinked_header_stays_a_link(root, plain):
    (root / "common").mkdir()
    (root / "include/wave.h").rename(root / "common/wave.h")
    (root / "include/wave.h").symlink_to("../common/wave.h")
    migrate(root, *RULES)
    assert (root / "include/wave.h").is_symlink()
    assert {name: (root / name).read_bytes() for name in plain[1]} == plain[1]


def test_spaces_in_paths(tmp_path, plain):
    root = make_waves(tmp_path / "my old waves")
    (root / "src/wave.c").rename(root / "src/wave io.c")
    edit_database(
        root,
        lambda entry: {
            "file": (name := entry["file"].replace("wave.c", "wave io.c")),
            "command": f"cc '-I{root}/include' -c '{name}'",
        },
    )
    migrate(root, *RULES)
    assert {name.replace(" io", ""): text for name, text in sources(root).items()} == plain[1]


def test_file_modes_stay(root):
    (root / "src/wave.c").chmod(0o750)
    migrate(root, *RULES)
    assert (root / "src/wave.c").stat().st_mode & 0o777 == 0o750


def gcc_only_flags(root):
    flags = "gcc -O2 -Wall -Wextra -Werror -Wlogical-op -fconserve-stack -fno-tree-pre -MD "
    edit_database(root, lambda entry: {"command": flags + entry["command"].removeprefix("cc")})


def database_in_build(root):
    def relative(entry):
        name = "../" + entry["file"]
        return {"directory": f"{root}/build", "file": name, "command": f"cc -I../include -c {name}"}

    edit_database(root, relative)
    shell("mkdir build && mv compile_commands.json build", root)


def response_file_and_ccache(root):
    write(root, {"flags.rsp": "-Iinclude\n-std=c89 -Dinline=__inline__\n"})
    edit_database(root, lambda entry: {"command": f"ccache gcc @flags.rsp -c {entry['file']}"})


def no_database(root):
    (root / "compile_commands.json").unlink()


@pytest.mark.parametrize(
    "build", [gcc_only_flags, database_in_build, response_file_and_ccache, no_database]
)
def test_how_it_is_built_makes_no_difference(root, plain, build):
    build(root)
    applied = migrate(root, *RULES)
    assert sources(root) == plain[1]
    assert ("inferred-flags" in applied.text) == (build is no_database)


def test_git_applies_the_patch_from_a_folder_of_the_work_tree(root, plain):
    shell("git init", root)
    write(root.parent, {"change.patch": memshift(root / "src", "diff", "..", *RULES).stdout})
    shell("git apply ../change.patch", root)
    assert sources(root) == plain[1]
