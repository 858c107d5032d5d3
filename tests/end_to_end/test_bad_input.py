import pytest

from applying.verify.trial import state, write
from end_to_end.waves import RULES, make_waves
from harness import memshift


@pytest.fixture
def root(tmp_path):
    return make_waves(tmp_path / "waves")


def assert_refused(root, arguments, status, *causes):
    before = state(root)
    refused = memshift(root, "apply", *arguments)
    assert refused.status == status, refused.text
    assert [cause for cause in causes if cause not in refused.text] == [], refused.text
    assert "Traceback" not in refused.text
    assert state(root) == before


@pytest.mark.parametrize(
    ("arguments", "causes"),
    [
        ("--array Wav.wData", ["Wav", "Wave"]),
        ("--array Wave.wDat", ["wDat", "wData"]),
        ("--array Wave.npnts", ["npnts", "wData"]),
        ("--array Wave.name", ["name"]),
        ("--array Wave", ["STRUCT.FIELD"]),
        ("--array Wave.wData=npnts", ["npnts"]),
        ("--array Wave.wData=2fast", ["2fast"]),
        ("--array Wave.wData=while", ["while"]),
        ("--array Wave.wData --align 100", ["100", "power of two"]),
        ("--array Wave.wData --profile opencl", ["opencl-zero-copy"]),
        ("--array Wave.wData --leaks", ["--test"]),
        ("--array Wave.wData --build false", ["unchanged project"]),
        ("--array Wave.wData -p nowhere", ["nowhere"]),
        ("--array Wave.wData missing.c", ["missing.c"]),
        ("", ["--array"]),
    ],
)
def test_bad_arguments(root, arguments, causes):
    assert_refused(root, arguments.split(), 2, *causes)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("memshift.toml", "align = \n", "line 1"),
        ("memshift.toml", "alignn = 64\n", "alignn"),
        ("compile_commands.json", '[{"directory": ', "JSON"),
        ("compile_commands.json", '{"file": "src/wave.c"}', "not a compile database"),
    ],
)
def test_a_broken_file(root, name, text, cause):
    write(root, {name: text})
    assert_refused(root, RULES, 2, name, cause)


def test_a_missing_compiler_stops_apply_but_not_diff(root):
    database = root / "compile_commands.json"
    database.write_text(database.read_text().replace('"cc ', '"/opt/vax/cc '))
    assert_refused(root, RULES, 2, "/opt/vax/cc", "not found")
    assert memshift(root, "diff", *RULES).status == 1


def test_a_read_only_file(root):
    (root / "src/wave.c").chmod(0o444)
    assert_refused(root, RULES, 2, "src/wave.c", "read-only")


def test_a_file_that_does_not_parse_blocks_what_it_bears_on(root):
    write(root, {"src/half.c": '#include "wave.h"\nvoid half(Wave *w) { w->wData[ = ; free(w\n'})
    assert_refused(root, RULES, 3, "src/half.c")


@pytest.mark.parametrize("text", [b"int broken( {\n", b"#include <windows.h>\n", bytes(range(256))])
def test_a_file_that_does_not_parse_blocks_nothing_else(root, text):
    write(root, {"src/other.c": text})
    applied = memshift(root, "apply", *RULES)
    assert applied.status == 0, applied.text
    assert b"wDataPtr" in (root / "include/wave.h").read_bytes()
    assert "src/other.c" in applied.text
    assert (root / "src/other.c").read_bytes() == text


PORTABLE = """#include <stdlib.h>
#ifdef OTHER_HOST
#include "other_host.h"
typedef struct { host_handle handle; } request;
#else
typedef struct { int handle; } request;
#endif
struct job { request pending; char path[1]; };
int main(void)
{
    struct job *job = malloc(sizeof *job + 5);
    job->path[0] = 0;
#ifdef OTHER_HOST
    job->path[1] = 0;
#endif
    free(job);
    return 0;
}
"""


def test_a_field_type_from_a_missing_header_blocks_until_it_is_there(tmp_path):
    root = tmp_path / "portable"
    write(root, {"job.c": PORTABLE})
    assert_refused(root, ["--array", "job.path"], 3, "unread-code", "none of the struct's fields")
    write(root, {"other_host.h": "typedef long host_handle;\n"})
    applied = memshift(root, "apply", "--array", "job.path")
    assert applied.status == 0, applied.text
    assert "char *path;" in (root / "job.c").read_text()
