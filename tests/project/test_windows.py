import pytest

from memshift.project.load import load_project
from memshift.project.windows import builds_for_windows
from project.layout import MAIN, write


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, False),
        ({"a.c": "#ifdef _WIN32\n#endif\n"}, True),
        ({"a.c": "#if defined(A) || \\\n    defined(_MSC_VER)\n#endif\n"}, True),
        ({"a.h": "#include <Windows.h>\n"}, True),
        ({"a.c": "#if A /* not _WIN32 */\n#endif\nint WIN32_windows;\n"}, False),
        ({"msvc/a.vcxproj": "<Project/>"}, True),
        ({"CMakeLists.txt": "if(MSVC)\nendif()\n"}, True),
        ({"CMakeLists.txt": "# no MSVC\nadd_library(windows windows.c)\n"}, False),
        ({"meson.build": "if host_machine.system() == 'windows'\nendif\n"}, True),
        ({"a.c": "#ifdef _WIN32\n#endif\n", "memshift.toml": 'never_defined = ["_WIN32"]'}, False),
    ],
)
def test_signs_of_windows(root, files, expected):
    write(root, {"main.c": MAIN, **files})
    assert builds_for_windows(load_project()) is expected
