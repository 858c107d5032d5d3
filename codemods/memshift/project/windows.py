"""Whether a project builds for Windows, where libc's `free` cannot take an aligned block."""

import re

from memshift.project.model import Project
from memshift.project.platforms import HOST
from memshift.project.tree import VISUAL_STUDIO_SUFFIXES

_IN_BUILD_FILE = re.compile(r"(?m)^[^#\n]*\b(?:WIN32|MSVC|MINGW|Windows_NT|(?<=')windows(?='))\b")
_IN_SOURCE = re.compile(
    rb"#[ \t]*(?:include[ \t]*<[Ww]indows\.h>"
    rb"|(?:el)?if(?:\\\r?\n|[^\n/])*?\b(?:_?WIN(?:32|64)|_MSC_VER|__MINGW(?:32|64)__)\b)"
)


def builds_for_windows(project: Project) -> bool:
    """Any sign of it counts, unless the user says that `_WIN32` is never defined."""
    if "_WIN32" in project.settings.config.never_defined:
        return False
    return (
        any(unit.platform == "windows" for unit in project.units)
        or HOST == "windows"
        or any(
            path.lower().endswith(VISUAL_STUDIO_SUFFIXES) or _IN_BUILD_FILE.search(text)
            for path, text in project.build_files.items()
        )
        or any(map(_IN_SOURCE.search, project.sources.values()))
    )
