"""A folder in which one piece of device code is compiled, in as many versions as needed."""

import os
import posixpath
import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from memshift.applying.verify.device_compilers import Compiler
from memshift.applying.verify.diagnostics import Diagnostic, telling_diagnostics
from memshift.applying.verify.parallel import run_compiler
from memshift.core.model import Unit
from memshift.core.resources import RUNTIME_INCLUDE_DIR
from memshift.project.command_line import FORCED_INCLUDE_OPTIONS, INCLUDE_DIR_OPTIONS
from memshift.project.flags import preprocessor_arguments
from memshift.project.model import Project
from memshift.project.root import relative_path
from memshift.transforms.device.builds.cuda import gpu_build
from memshift.transforms.device.builds.definitions import definitions_in
from memshift.transforms.device.builds.opencl import cl_options
from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.piece import Piece

_MOST_TOPS = 2
_MOST_MISSING_HEADERS = 60
_PATIENCE_SECONDS = 120
_EXTRACTED = "memshift-extracted-kernel"
_SDK_HEADERS = (
    *("cuda.h", "cuda_runtime.h", "cuda_runtime_api.h", "device_launch_parameters.h"),
    *("hip/hip_runtime.h", "hip/hip_runtime_api.h"),
)
_BUILT_IN_HEADERS = {"cstdint": "stdint.h", "cstddef": "stddef.h", "climits": "limits.h"}
_MISSING = re.compile(
    r"fatal error: (?:'([^'\n]+)' file not found|([^\n]+?): No such file)"
    r'|open source file "([^"\n]+)"'
)
_CUDA_OPTION = re.compile(rb"-std=c\+\+\d\d|--expt-[a-z-]+|--extended-lambda")
_INCLUDED = re.compile(rb"""[^"<\n]*["<]([^">\r\n]+)""")
_NVCC_PLACE = re.compile(r"^(\S[^\n(]*)\((\d+)\): (?:catastrophic )?error[^:\n]*:", re.MULTILINE)


@dataclass(frozen=True)
class Compiled:
    succeeded: bool
    output: str
    diagnostics: Sequence[Diagnostic]
    assembly: str


def tops_of(corpus: Corpus, piece: Piece) -> list[str]:
    """The files to compile it through. A header is last tried alone."""
    if piece.parts:
        return [posixpath.join(posixpath.dirname(piece.path), _EXTRACTED)]
    sources = (path for path in corpus.includers(piece.path) if not corpus.includers(path))
    nearest = sorted(sources, key=lambda path: (len(corpus.tree.included_by(path)), path))
    alike = (path for path in nearest if corpus.file(path).language == piece.language)
    return [*(path for path, _ in zip(alike, range(_MOST_TOPS), strict=False)), piece.path]


def unit_of(project: Project, top: str) -> Unit | None:
    return next((unit for unit in project.units if unit.path == top), None)


class Bench:
    """Only the files that the piece could include are copied. A header that is nowhere is made
    empty, since a compiler would stop there and check nothing."""

    def __init__(
        self, project: Project, corpus: Corpus, piece: Piece, top: str, scratch: Path
    ) -> None:
        self._root = project.root
        self._folder = Path(tempfile.mkdtemp(dir=scratch))
        self._copy = self._folder / "copy"
        self._stand_ins = self._folder / "missing/a/b/c/d"  # so that `../` stays inside
        self.piece_path = top if piece.parts else piece.path
        self._top = self._copy / top
        paths = _reachable(corpus, piece, top)
        for path in paths:
            _write(self._copy / path, corpus.tree[path].data)
        for header in _SDK_HEADERS:
            _write(self._folder / "no-sdk" / header, b"")
        self._flags = [*_host_flags(corpus, piece), *self._own_flags(project, top, piece)]
        folders = dict.fromkeys((posixpath.dirname(top), *_include_folders(corpus, piece, paths)))
        self._folders = [base / name for base in (self._copy, self._root) for name in folders]
        self._folders += [RUNTIME_INCLUDE_DIR, self._stand_ins]

    def compile(self, compiler: Compiler, text: bytes, optimize: bool = False) -> Compiled:
        """With `text` in the piece's place."""
        _write(self._copy / self.piece_path, text)
        command = [*compiler.command, *self._flags_for(compiler, optimize), str(self._top)]
        compiled = self._run(command)
        for _ in range(_MOST_MISSING_HEADERS):
            if not self._supply_missing(compiled.output):
                break
            compiled = self._run(command)
        return compiled

    def _flags_for(self, compiler: Compiler, optimize: bool) -> Iterator[str]:
        if compiler.hides_sdk:
            yield f"-I{self._folder / 'no-sdk'}"
        if compiler.kind == "nvcc":
            yield from (
                f for f in self._flags if f.startswith(("-D", "-U", "-I", "-std=c++", "--e"))
            )
            yield from (f"-Xcompiler=-idirafter{folder}" for folder in self._plain_folders())
        elif compiler.kind == "nvrtc":
            yield from (flag for flag in self._flags if flag.startswith(("-D", "-U", "-I")))
            yield from (f"-I{folder}" for folder in self._folders)
        else:
            yield from (flag for flag in self._flags if not flag.startswith("--e"))
            yield from (f"-idirafter{folder}" for folder in self._folders)
            yield from ["-O2"] * optimize

    def _plain_folders(self) -> Iterator[Path]:
        """nvcc hands these to a shell, so each goes by a link with a name of our own."""
        for index, folder in enumerate(self._folders):
            link = self._folder / f"include-{index}"
            if not link.is_symlink():
                link.symlink_to(folder)
            yield Path(link.name)

    def _own_flags(self, project: Project, top: str, piece: Piece) -> Iterator[str]:
        unit = unit_of(project, top)
        for option, value, _ in preprocessor_arguments(unit) if unit else ():
            if option in INCLUDE_DIR_OPTIONS:
                yield from self._search(value)
            elif option in FORCED_INCLUDE_OPTIONS:
                inside = relative_path(value, self._root)
                copied = inside and (self._copy / inside).exists()
                yield option + (str(self._copy / inside) if inside and copied else value)
            elif option in ("-D", "-U") or option.startswith("-std="):
                yield option + value
        for flag in project.settings.for_kernels(piece.path).flags:
            yield from self._search(str(self._root / flag[2:])) if flag[:2] == "-I" else [flag]

    def _search(self, folder: str) -> Iterator[str]:
        if inside := relative_path(os.path.normpath(folder), self._root):
            yield f"-I{self._copy / inside}"
        yield f"-I{folder}"

    def _run(self, command: Sequence[str]) -> Compiled:
        assembly = self._folder / "output.s"
        assembly.unlink(missing_ok=True)
        try:
            whole = [*command, "-o", str(assembly)]
            succeeded, output = run_compiler(whole, self._folder, self._folder, _PATIENCE_SECONDS)
        except OSError as error:
            return Compiled(False, f"cannot run {command[0]}: {error.strerror}", (), "")
        output = output.replace(f"{self._copy}/", "")
        output = _NVCC_PLACE.sub(r"\1:\2: error:", output)
        text = assembly.read_text(errors="replace") if assembly.exists() else ""
        return Compiled(succeeded, output, telling_diagnostics(output), text)

    def _supply_missing(self, output: str) -> bool:
        if not (missing := _MISSING.search(output)):
            return False
        name = missing[1] or missing[2] or missing[3]
        path = Path(os.path.normpath(self._stand_ins / name))
        if path.exists() or not path.is_relative_to(self._folder / "missing"):
            return False
        built_in = _BUILT_IN_HEADERS.get(name)
        try:
            self._stand_ins.mkdir(parents=True, exist_ok=True)
            _write(path, f"#include <{built_in}>\n".encode() if built_in else b"")
        except (FileExistsError, NotADirectoryError):  # as `a` and `a/b` would
            return False
        return True


def _host_flags(corpus: Corpus, piece: Piece) -> list[str]:
    """Those that the project's builds of the piece write out."""
    if piece.language == "opencl":
        return definitions_in(cl_options(corpus, piece))
    if piece.language not in ("cuda", "hip"):
        return []
    options = gpu_build(corpus, piece).options
    dialect = sorted({flag.decode() for line in options for flag in _CUDA_OPTION.findall(line)})
    return [*definitions_in(options), *dialect]


def _write(path: Path, contents: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents)


def _reachable(corpus: Corpus, piece: Piece, top: str) -> frozenset[str]:
    if not piece.parts:
        return corpus.tree.included_by(top)
    named = (path for _, path in _named_in_string(corpus, piece))
    return frozenset().union(*map(corpus.tree.included_by, named))


def _named_in_string(corpus: Corpus, piece: Piece) -> Iterator[tuple[str, str]]:
    for directive in piece.text.directives if piece.parts else ():
        found = _INCLUDED.match(piece.text.data, directive.rest, directive.end)
        if directive.keyword == b"include" and found:
            name = os.fsdecode(found[1])
            yield from ((name, p) for p in corpus.tree.texts if f"/{p}".endswith(f"/{name}"))


def _include_folders(corpus: Corpus, piece: Piece, paths: frozenset[str]) -> Iterator[str]:
    """Those in which the `#include` lines find the project's files."""
    named = list(_named_in_string(corpus, piece))
    for path in sorted(paths):
        for offset, target in corpus.tree.includes[path]:
            if found := _INCLUDED.match(corpus.tree[path].data, offset):
                named.append((posixpath.normpath(os.fsdecode(found[1])), target))
    for name, target in named:
        if f"/{target}".endswith(f"/{name}"):
            yield target.removesuffix(name).rstrip("/")
