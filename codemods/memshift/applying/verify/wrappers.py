"""Stand-ins for the compilers, which add the runtime to a build that knows nothing of it."""

import os
import platform
import re
import shlex
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from memshift.applying.runtime_build import compile_flags, link_flags
from memshift.applying.verify.paths import PATH_END, replace_paths
from memshift.core.paths import slashed
from memshift.core.processes import join_command
from memshift.project.compilers import VARIABLES, locate_compiler, own_compiler

_NAME = (
    r"(?:\w+-(?:\w+-)+)?(?:g?cc|[gc]\+\+|c[89]9|clang(?:\+\+)?|icp?[cx])(?:-\d[\d.]*|-posix)?"
    r"|c[89]9-gcc|musl-gcc"
)
if sys.platform == "win32":
    _NAME = rf"(?:{_NAME}|cl|clang-cl)\.exe"
    _FOLDER = rb'[A-Za-z]:[/\\]+(?:[^\s/\\:;"]++(?: [^\s/\\:;"-]++)*[/\\]+)+'
else:
    _FOLDER = rb"/(?:[\w.+-]++/)+"
_ABSOLUTE = re.compile(rb"%b(?:%b)%b(?!/)" % (_FOLDER, _NAME.encode(), PATH_END))
_SCRIPT = """\
#!/bin/sh
# ccache and its like look for the next compiler on PATH, which must not be this one.
PATH={path}
export CPATH="${{CPATH:+$CPATH:}}"{include}
# A file for each process, so that parallel jobs do not mix their words.
printf '%s\\0' $# "$PWD" {compiler} "$@" >>{commands}/$$
makes=program inputs= sanitizer={sanitizer}
for word; do
    case $word in
    -c | -S | -E | -M | -MM | -r | -fsyntax-only | -print-* | --print-* | --version) makes=object ;;
    -shared | -dynamiclib | -bundle) [ $makes = object ] || makes=library ;;
    -static | -fsanitize=*thread* | -fsanitize=*memory*) sanitizer= ;;
    -) inputs=yes ;;
    -*) ;;
    *.[cC] | *.[cC][cCpP] | *.[cC][pPxX+][pPxX+] | *.ixx | *.cppm | *.ccm | *.cxxm | *.mpp)
        inputs=yes; echo "${{word##*/}}" >>{log} ;;
    *.o | *.obj | *.a | *.so | *.[sSi] | @*) inputs=yes ;;
    esac
done
case $inputs$makes in
yesprogram)
    echo "$sanitizer" >>{log}
    [ -e {switch} ] || sanitizer=
    exec {compiler} "$@" {libraries} $sanitizer ;;
yeslibrary) exec {compiler} "$@" {libraries} ;;
esac
exec {compiler} "$@"
"""
_WINDOWS_SCRIPT = Path(__file__).with_name("windows_wrapper.py")
LEAK_SANITIZER = "-fsanitize=leak"


class Wrappers:
    def __init__(self, folder: Path, compilers: Iterable[str]) -> None:
        self._folder = folder
        self._log = folder / "log"
        self._commands = folder / "commands"
        self._reals: dict[str, str] = {}
        self._switch = folder / "watch-leaks"
        self._path = os.environ.get("PATH", os.defpath)
        self._include = compile_flags()[0].removeprefix("-I")
        self._link_flags = cache(link_flags)
        (folder / "bin").mkdir(parents=True)
        self._commands.mkdir()
        self._log.touch()
        for name in {*_compilers_on(self._path), *compilers}:
            self._wrap(name)

    def watch_leaks(self, is_on: bool) -> None:
        if is_on:
            self._switch.touch()
        else:
            self._switch.unlink(missing_ok=True)

    def environment(self) -> dict[str, str]:
        variables = {"PATH": f"{self._folder / 'bin'}{os.pathsep}{self._path}"}
        for language, variable in VARIABLES.items():
            compiler, *flags = own_compiler(language)
            variables[variable] = join_command([self._wrap(compiler), *flags])
        return variables

    def redirect(self, text: bytes) -> bytes:
        """Replace compilers' absolute paths, which a configured build has written down."""
        return replace_paths(text, _ABSOLUTE, lambda p: os.fsencode(self._wrap(os.fsdecode(p))))

    def take_log(self) -> set[str]:
        """The base names of the sources compiled since the last call.

        It also holds `LEAK_SANITIZER` if a program was linked that could take that flag.
        """
        entries = set(os.fsdecode(self._log.read_bytes()).splitlines()) - {""}
        self._log.write_bytes(b"")
        return entries

    def commands(self) -> Iterator[tuple[str, list[str]]]:
        """Each command that a compiler was given, with the folder that it ran in."""
        for file in self._commands.iterdir():
            words = os.fsdecode(file.read_bytes()).split("\0")[:-1]
            while words:
                end = int(words[0]) + 3
                yield words[1], list(map(self._restore, words[2:end]))
                del words[:end]

    def _restore(self, word: str) -> str:
        """Undoes `redirect`."""
        if slashed(self._folder) in word:
            for wrapper in sorted(self._reals, reverse=True):
                word = word.replace(wrapper, self._reals[wrapper])
        return word

    def _wrap(self, name: str) -> str:
        """The wrapper's path, or `name` if that is no program."""
        real = locate_compiler(name, os.curdir)
        if real is None or Path(real).is_relative_to(self._folder):
            return name
        # CMake starts afresh if its compiler's name and its compiler's path lead to two places.
        is_on_path = locate_compiler(base := os.path.basename(real), os.curdir) == real
        elsewhere = "elsewhere/" + real.replace(":", "")
        wrapper = self._folder / ("bin/" + base if is_on_path else elsewhere)
        if not wrapper.exists():
            wrapper.parent.mkdir(parents=True, exist_ok=True)
            self._write(wrapper, real)
            self._reals[slashed(wrapper)] = real
        return slashed(wrapper)

    if sys.platform == "win32":

        def _write(self, wrapper: Path, compiler: str) -> None:
            """A real program, since a build does not start a batch file by its bare name."""
            from distlib.scripts import ScriptMaker

            maker = ScriptMaker(None, str(wrapper.parent))
            libraries = self._link_flags((compiler,) if wrapper.stem.endswith("cl") else ())
            given = (compiler, self._path, self._include, libraries, str(self._folder))
            script = f"{_WINDOWS_SCRIPT.read_text()}\nsys.exit(run{given!a})\n"
            maker.variants, maker.script_template = {""}, script.replace("%", "%%")
            maker.make(f"{wrapper.stem} = unused:unused", {"interpreter_args": ["-I", "-S"]})

    else:

        def _write(self, wrapper: Path, compiler: str) -> None:
            words = {
                "compiler": compiler,
                "path": self._path,
                "include": self._include,
                "switch": self._switch,
                "commands": self._commands,
                "log": self._log,
            }
            is_cross = _is_cross(wrapper.name)
            script = _SCRIPT.format(
                libraries=_flags_when_used(compiler)
                if is_cross
                else shlex.join(self._link_flags()),
                sanitizer="" if is_cross else LEAK_SANITIZER,
                **{name: shlex.quote(str(word)) for name, word in words.items()},
            )
            wrapper.write_bytes(os.fsencode(script))
            wrapper.chmod(0o755)


def _is_cross(name: str) -> bool:
    """Whether a compiler is named for another target than the system's own."""
    is_own = name.startswith(platform.machine() + "-") and not re.search("mingw|musl", name)
    return name == "musl-gcc" or (re.match(r"\w+-\w+-[\w-]*[a-z]", name) is not None and not is_own)


def _flags_when_used(compiler: str) -> str:
    """Shell text, since most cross compilers on PATH have no part in the build."""
    command = shlex.join([sys.executable, "-m", "memshift", "runtime", "--libs"])
    return f"$(CC={shlex.quote(shlex.quote(compiler))} {command})"


def _compilers_on(path: str) -> set[str]:
    names: set[str] = set()
    for folder in path.split(os.pathsep):
        with suppress(OSError):
            names.update(filter(re.compile(_NAME).fullmatch, os.listdir(folder)))
    return names
