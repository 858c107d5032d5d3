"""Every piece of code in a project, and which of them could be compiled together."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from typing import TypeVar, cast

from memshift.csource.tree import SourceTree
from memshift.project.tree import language_of
from memshift.transforms.device.c_strings import (
    ANY_SIGN,
    CUDA_SIGNS,
    OPENCL_SIGNS,
    literal_pieces,
    stringified_pieces,
    template_pieces,
)
from memshift.transforms.device.other_files import read_other_hosts, read_scripts
from memshift.transforms.device.outline import Routine, outline_of, routine_of
from memshift.transforms.device.piece import Language, Piece
from memshift.transforms.device.syntax import opener_after, type_before
from memshift.transforms.device.text import KernelText
from memshift.transforms.device.tokens import Token

_SUFFIXES: dict[str, Language] = {
    **dict.fromkeys((".cl", ".clh", ".ocl", ".opencl"), "opencl"),
    **dict.fromkeys((".cu", ".cuh"), "cuda"),
    ".hip": "hip",
}
_KERNEL = re.compile(rb"(?m)^(?![ \t]*#).*(?:\b__kernel\b|\bkernel\s+(?:void|__attr)|__global__)")
_FUNCTION_MACRO = re.compile(rb"#[ \t]*define[ \t]+(\w+)\(([^)\n]*)\)([^\n]*)")
_SHIM = re.compile(rb"define[ \t]+(?:(?:__)?kernel|get_(?:global|local|group)_id)\b")
_HIP_HEADER = re.compile(rb"include\s*[<\"]hip/")
_T = TypeVar("_T")


class Corpus:
    """`extra` are pieces that were taken from files in other languages."""

    def __init__(self, tree: SourceTree, extra: Sequence[Piece] = ()) -> None:
        self.tree = tree
        self._extra = extra
        self.pieces_in = cache(self._pieces_in)
        self.visible = cache(self._visible)
        self.routines = cache(self._routines)
        self.definitions = cache(self._definitions)
        self._derived: dict[object, object] = {}

    def derived(self, build: Callable[["Corpus"], _T]) -> _T:
        """`build(self)`, worked out once."""
        if build not in self._derived:
            self._derived[build] = build(self)
        return cast(_T, self._derived[build])

    @cached_property
    def other_hosts(self) -> dict[str, bytes]:
        return read_other_hosts(self.tree.root)

    @cached_property
    def scripts(self) -> dict[str, bytes]:
        return read_scripts(self.tree.root)

    def file(self, path: str) -> Piece:
        return self.pieces_in(path)[0]

    def matching(
        self, pattern: re.Pattern[bytes], wanted: Callable[[str], bool] = bool
    ) -> Iterator[Piece]:
        """The pieces whose text has the pattern. Other files are not even lexed."""
        texts = self.tree.texts.items()
        paths = (path for path, text in texts if wanted(path) and pattern.search(text.data))
        pieces = (piece for path in paths for piece in self.pieces_in(path))
        return (
            p for p in (*pieces, *self._extra) if wanted(p.path) and pattern.search(p.text.data)
        )

    def _pieces_in(self, path: str) -> list[Piece]:
        """The file itself, then the kernels in its strings."""
        data = self.tree[path].data
        text = KernelText(path, data)
        embedded: list[Piece] = []
        if OPENCL_SIGNS.search(data) or CUDA_SIGNS.search(data):
            embedded += stringified_pieces(text, self._stringifiers.__contains__)
            embedded += template_pieces(text)
            if embedded:
                holes = [(p.file_offset(0), p.file_offset(len(p.text.data))) for p in embedded]
                text = KernelText(path, data, holes)
        if ANY_SIGN.search(data):
            embedded += literal_pieces(text)
        return [Piece(path, data, self._language(text), text), *embedded]

    @cached_property
    def _stringifiers(self) -> frozenset[bytes]:
        """The macros that do nothing but turn their argument into a string."""
        found: set[bytes] = set()
        forwards = []
        for text in self.tree.texts.values():
            for name, parameters, body in _FUNCTION_MACRO.findall(text.data):
                words = re.findall(rb"#|\w+", re.sub(rb'"(?:\\.|[^"\\])*"|/[/*].*', b"", body))
                own = {*re.findall(rb"\w+", parameters), b"__VA_ARGS__"}
                uses = [index for index, word in enumerate(words) if word in own]
                if uses and words[uses[-1] - 1] == b"#":
                    found.add(name)
                elif len(words) == 2 and uses == [1]:
                    forwards.append((name, words[0]))
        while fresh := {name for name, target in forwards if target in found} - found:
            found |= fresh
        return frozenset(found)

    @cached_property
    def _includers(self) -> dict[str, set[str]]:
        includers = defaultdict(set)
        for path, includes in self.tree.includes.items():
            for _, target in includes:
                includers[target].add(path)
        return includers

    def includers(self, path: str) -> set[str]:
        """The files that could include this one, directly or not."""
        found: set[str] = set()
        pending = [path]
        while pending:
            fresh = self._includers.get(pending.pop(), set()) - found
            found |= fresh
            pending += fresh
        return found - {path}

    def _language(self, text: KernelText) -> Language:
        path = text.path
        by_suffix = _SUFFIXES.get(posixpath.splitext(path)[1])
        if by_suffix in ("opencl", "hip"):
            return by_suffix
        if any(_HIP_HEADER.search(self.tree[p].data) for p in self.tree.included_by(path)):
            return "hip"
        if by_suffix:
            return by_suffix
        if compiled_as := language_of(path):
            if not _KERNEL.search(text.code):
                return compiled_as
            return "cuda" if b"__global__" in text.code else "opencl"
        includers = self.includers(path)
        of_includers = {_SUFFIXES.get(posixpath.splitext(other)[1]) for other in includers}
        if "opencl" in of_includers or OPENCL_SIGNS.search(text.code):
            return "opencl"
        if "hip" in of_includers:
            return "hip"
        if "cuda" in of_includers or re.search(rb"__global__|__device__", text.code):
            return "cuda"
        return "c" if path.endswith(".h") and "c++" not in map(language_of, includers) else "c++"

    @cached_property
    def _opencl(self) -> list[Piece]:
        return [piece for piece in self.matching(ANY_SIGN) if piece.language == "opencl"]

    def _is_prelude(self, piece: Piece) -> bool:
        """It has no kernel and nothing includes it, so a host must paste it before some other."""
        included = not piece.parts and piece.path in self._includers
        return piece.language == "opencl" and not included and not _KERNEL.search(piece.text.code)

    @cached_property
    def _preludes(self) -> list[Piece]:
        return list(filter(self._is_prelude, self._opencl))

    @cached_property
    def _shims(self) -> list[Piece]:
        """Those that let a CUDA or HIP compiler take OpenCL C."""
        return [piece for piece in self.matching(_SHIM) if piece.language in ("cuda", "hip")]

    def _visible(self, piece: Piece) -> list[Piece]:
        """The pieces whose definitions or calls could meet those of this one."""
        found = [piece]
        if not piece.parts and piece.path in self.tree:
            tops = (piece.path, *self.includers(piece.path))
            found += map(self.file, sorted(set().union(*map(self.tree.included_by, tops))))
        elif b"include" in piece.text.code and piece.path in self.tree:
            found += map(self.file, sorted(self.tree.included_by(piece.path) - {piece.path}))
        if piece.language == "opencl":
            found += (*(self._opencl if self._is_prelude(piece) else self._preludes), *self._shims)
        return list(dict.fromkeys(found))

    def _routines(self, name: bytes, seen_from: Piece) -> list[Routine]:
        pieces = (piece for piece in self.visible(seen_from) if name in piece.text.data)
        return [routine for piece in pieces for routine in outline_of(piece).routines.get(name, [])]

    def _definitions(self, name: bytes) -> list[Routine]:
        """In any file, since the linker joins them."""
        head = re.compile(rb"%b\s*\([^;{}]*\{" % re.escape(name))
        paths = [p for p, t in self.tree.texts.items() if name in t.words and head.search(t.data)]
        return [each for p in paths for each in outline_of(self.file(p)).routines.get(name, [])]

    def macros(self, name: Token) -> list[Routine]:
        return [routine for routine in self.routines(name.text, name.piece) if routine.is_macro]

    def mentions(self, name: bytes, pieces: Iterable[Piece]) -> list[Token]:
        having = (piece for piece in pieces if name in piece.text.data)
        return [token for piece in having for token in outline_of(piece).named.get(name, [])]

    def uses(self, routine: Routine) -> list[Token]:
        """The name, in each call or expansion."""
        mentions = self.mentions(routine.name.text, self.visible(routine.name.piece))
        return [
            token
            for token in mentions
            if token is not routine.name
            and (not routine.opener or opener_after(token))
            and (routine.is_macro or not type_before(token))
        ]

    def linked_uses(self, routine: Routine) -> list[Token]:
        """The same, and the calls in other pieces that have no such function of their own."""
        name, home = routine.name.text, routine.name.piece
        if routine.is_macro or routine.is_kernel or b"static" in routine.qualifiers:
            return self.uses(routine)
        pieces = self.matching(re.compile(re.escape(name)))
        others = (p for p in pieces if p.language == home.language and not self.routines(name, p))
        calls = (t for t in self.mentions(name, others) if opener_after(t) and routine_of(t))
        return [*self.uses(routine), *calls]

    def reached_from(self, routines: Iterable[Routine]) -> list[Routine]:
        """These, and all that they could call or expand."""
        found = dict.fromkeys(routines)
        pending = list(found)
        seen: set[bytes] = set()
        while pending:
            routine = pending.pop()
            for name in sorted({token.text for token in routine.body if token.is_name} - seen):
                seen.add(name)
                fresh = [r for r in self.routines(name, routine.name.piece) if r not in found]
                found |= dict.fromkeys(fresh)
                pending += fresh
        return list(found)
