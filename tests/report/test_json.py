import json
from dataclasses import replace
from pathlib import Path

from memshift.report.json_report import render_json
from memshift.report.result import Result, Verification
from report.samples import PAGE


def report(command, **fields):
    text = render_json(Result(root=Path("/p"), **fields), command)
    assert text.isascii()
    return json.loads(text)


def test_a_scan_has_the_keys_that_scripts_rely_on():
    scan = report("scan", arrays=(PAGE,))
    (array,) = scan["arrays"]
    assert scan["version"] == 1
    expected = {"name": "Page.bytes", "path": "page.h", "line": 4, "status": "blocked"}
    assert expected.items() <= array.items()
    assert array["blockers"] == [
        {
            "code": "written-whole",
            "path": "src/save.c",
            "line": 40,
            "column": 3,
            "sites": 1,
            "message": "it is written",
            "remedy": "Write each part.",
        }
    ]


def test_apply_says_how_it_verified_and_whether_all_went_well():
    verification = Verification(compiled=3, test="make check")
    applied = report("apply", arrays=(replace(PAGE, named=True),), verification=verification)
    assert applied["ok"] is False
    assert applied["verification"]["compiled"] == 3
    assert "patch" not in applied


def test_bytes_that_are_not_utf8_survive():
    patch = b"+/* caf\xe9 \xc3\xa9 \x1b */\r\n"
    diff = report("diff", patch=patch, files=("caf\udce9\n.c",))
    assert diff["patch"].encode(errors="surrogateescape") == patch
    assert diff["files"] == ["caf\udce9\n.c"]
