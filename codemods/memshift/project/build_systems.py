"""Which build systems a project has, and the commands that people use with each."""

import posixpath
import re
import shlex
from dataclasses import dataclass

from memshift.project.tree import Tree

MAKEFILE_NAMES = ("GNUmakefile", "makefile", "Makefile")


@dataclass(frozen=True)
class BuildSystem:
    name: str
    build: str
    test: str
    make_database: str = ""
    """Its own way to write `compile_commands.json` where memshift looks for it."""


CMAKE = BuildSystem(
    "CMake",
    "cmake -B build && cmake --build build",
    "ctest --test-dir build",
    "cmake -B build -DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
)
MESON = BuildSystem(
    "Meson",
    "meson setup builddir && meson compile -C builddir",
    "meson test -C builddir",
    "meson setup builddir",
)
AUTOTOOLS = BuildSystem("Autotools", "./configure && make", "make check")
_AUTOTOOLS_FILES = ("configure.ac", "configure.in", "Makefile.am", "Makefile.in")
_OTHERS = {
    "SConstruct": BuildSystem("SCons", "scons", "scons test"),
    "wscript": BuildSystem("Waf", "./waf configure build", "./waf test"),
    "build.ninja": BuildSystem(
        "Ninja", "ninja", "ninja test", "ninja -t compdb > compile_commands.json"
    ),
}


def find_build_systems(tree: Tree) -> list[BuildSystem]:
    def has(*names: str) -> bool:
        return any((tree.root / name).is_file() for name in names)

    found = [CMAKE] * has("CMakeLists.txt") + [MESON] * has("meson.build")
    if has(*_AUTOTOOLS_FILES):
        found.append(AUTOTOOLS)
    elif makefiles := written_makefiles(tree):
        folder = posixpath.dirname(makefiles[0])
        make = f"make -C {shlex.quote(folder)}" if folder else "make"
        # Beside another build, a Makefile further down belongs to an example or a dependency.
        if not (folder and found):
            found.append(BuildSystem("Make", make, f"{make} check"))
    found = found or [system for name, system in _OTHERS.items() if has(name)]
    if tree.vcxprojs:
        first = min(tree.visual_studio, key=lambda path: (".sln" not in path, path.count("/")))
        found.append(BuildSystem("Visual Studio", f"msbuild {_for_any_shell(first)}", ""))
    if tree.pbxprojs:
        first = posixpath.dirname(min(tree.pbxprojs, key=lambda path: path.count("/")))
        build = f"xcodebuild -project {shlex.quote(first)}"
        found.append(BuildSystem("Xcode", build, f"{build} test"))
    return found


def _for_any_shell(path: str) -> str:
    """Nothing, and so the folder's own project, if sh and cmd would read it differently."""
    return f'"./{path}"' if re.fullmatch(r"[\w ./+-]+", path) else ""


def written_makefiles(tree: Tree) -> list[str]:
    """Those that no other program has generated, the shallowest first."""
    paths = (
        path
        for path in tree.build_files
        if posixpath.basename(path) in MAKEFILE_NAMES
        and not any(
            (tree.root / path).with_name(name).exists() for name in ("CMakeFiles", "Makefile.in")
        )
    )
    return sorted(paths, key=lambda path: (path.count("/"), path))
