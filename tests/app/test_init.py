import json
import tomllib

import pytest

from app.sample import edit
from harness import memshift


def test_the_starter_config_converts_what_the_scan_found(root):
    edit(root / "main.c", "    free(l);", "    fgets((char *)l, 40, stdin);\n    free(l);")
    assert "1 trailing array to convert, 1 blocked" in memshift(root, "init").text
    config = (root / "memshift.toml").read_text()
    assert '# "label.text",' in config
    assert "blocked by written-whole at main.c:11" in config
    assert memshift(root, "apply").status == 0
    assert "was data[]" in (root / "shapes.h").read_text()


def test_it_replaces_a_config_only_when_forced(root):
    (root / "memshift.toml").write_text("align = 64\n")
    assert memshift(root, "init").status == 2
    assert (root / "memshift.toml").read_text() == "align = 64\n"
    assert memshift(root, "init", "--force").status == 0
    assert "wave.data" in (root / "memshift.toml").read_text()


@pytest.mark.parametrize(
    ("build_file", "advice"),
    [
        ("CMakeLists.txt", "CMAKE_EXPORT_COMPILE_COMMANDS"),
        ("meson.build", "meson setup"),
        ("Makefile", "memshift init --force --build make"),
    ],
)
def test_it_says_how_to_get_a_compile_database(root, build_file, advice):
    (root / build_file).write_text("")
    (root / "wide.h").write_text("#ifdef WIDE\n#endif\n")
    assert advice in memshift(root, "init").text


def test_an_odd_database_path_survives(root):
    folder = root / 'bu"ild \\ \x1b\xa0é'
    folder.mkdir()
    command = {"directory": str(root), "file": "main.c", "arguments": ["cc", "-c", "main.c"]}
    (folder / "compile_commands.json").write_text(json.dumps([command]))
    assert memshift(root, "init", "-p", folder).status == 0
    assert tomllib.loads((root / "memshift.toml").read_text())["database"] == folder.name
