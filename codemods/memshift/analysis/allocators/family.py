"""The malloc family, and every place in the program that names one of its functions."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from memshift.analysis.needs import Needs
from memshift.analysis.program import Program
from memshift.analysis.walk import flood
from memshift.csource.tree import SourceTree
from memshift.facts import Call, Function, Site, Value

ALLOCATORS = frozenset((
    "malloc", "calloc", "realloc", "reallocarray", "aligned_alloc", "memalign", "posix_memalign",
    "strdup", "strndup",
))  # fmt: skip
FREES = frozenset(("free", "realloc", "reallocarray"))
RELEASES = FREES | {"malloc_usable_size", "malloc_size"}
"""They hand their first argument to libc's heap, which has to know it."""
FAMILY = ALLOCATORS | RELEASES

_RUNTIME_NAME = re.compile(r"memshift_(aligned_|usm_|placed_|object_|)(\w+)")
_GENERATED_NAME = re.compile(r"(\w+?)_(posix_memalign|[a-z]+)")


@dataclass(eq=False)
class FamilyUse:
    """One token, with all that it means in any unit and configuration."""

    site: Site
    name: str
    """The function of libc that it is, or stands in for."""
    written: str
    function: str
    heap: str
    """Where it allocates: `libc`, `aligned`, `usm`, `placed`, or `object` for a struct's header."""
    calls: list[Call] = field(default_factory=list)
    """Direct ones, or those through a pointer that may hold it."""
    addresses: list[Value] = field(default_factory=list)

    @property
    def allocates(self) -> bool:
        return self.name in ALLOCATORS

    @property
    def releases(self) -> bool:
        return self.name in RELEASES

    @property
    def on_runtime(self) -> bool:
        return self.heap != "libc" or self.written.startswith("memshift_")

    @property
    def block_argument(self) -> int:
        return int(self.heap == "object")


class Family:
    def __init__(self, program: Program, tree: SourceTree, needs: Needs) -> None:
        self._program, self._tree = program, tree
        self._uses: dict[tuple[Site, str], FamilyUse] = {}
        self._meanings: dict[str, tuple[str, str] | None] = {}
        for call in program.all(Call):
            if use := self._use(call.callee, call):
                use.calls.append(call)
        for value in program.all(Value):
            if value.operation == "function" and (use := self._use(value.detail, value)):
                use.addresses.append(value)
                holders = flood(program, needs, (value.node,), forward=True)
                use.calls += [c for node in holders for c in program.called_through.get(node, ())]
        self.uses = sorted(self._uses.values(), key=lambda use: (use.site, use.name))
        self.at_call: dict[Call, list[FamilyUse]] = defaultdict(list)
        for use in self.uses:
            for call in use.calls:
                self.at_call[call].append(use)

    def meaning(self, callee: str) -> tuple[str, str] | None:
        """A function's name in libc, and its heap."""
        if callee not in self._meanings:
            self._meanings[callee] = self._find_meaning(callee)
        return self._meanings[callee]

    def _find_meaning(self, callee: str) -> tuple[str, str] | None:
        name = self._program.library_name(callee)
        if name in FAMILY:
            return name, "libc"
        if ours := _RUNTIME_NAME.fullmatch(name):
            plain = {"usable_size": "malloc_usable_size", "alloc": "memalign"}.get(ours[2], ours[2])
            return (plain, ours[1].rstrip("_") or "libc") if plain in FAMILY else None
        generated = _GENERATED_NAME.fullmatch(callee.partition("@")[0])
        definitions = self._program.functions.get(callee, ())
        if generated and (arguments := next(filter(None, map(self._generator, definitions)), b"")):
            return generated[2], "usm" if b"MEMSHIFT_USM" in arguments else "aligned"
        return None

    def placement_text(self, callee: str) -> bytes:
        """The arguments of the MEMSHIFT_ALLOCATORS that defines a function, if one does."""
        return b"".join(map(self._generator, self._program.functions.get(callee, ())))

    def _generator(self, function: Function) -> bytes:
        text = self._tree.texts.get(function.site.path)
        if not text or text.token_at(function.site.offset).text != b"MEMSHIFT_ALLOCATORS":
            return b""
        return text.code[function.site.offset : text.code.find(b")", function.site.offset)]

    def _use(self, callee: str, fact: Call | Value) -> FamilyUse | None:
        meaning = self.meaning(callee) if callee else None
        if not meaning or fact.site.path not in self._tree:
            return None
        if fact.function and self.meaning(fact.function):
            return None
        name, heap = meaning
        written = callee.partition("@")[0]
        use = FamilyUse(fact.site, name, written, fact.function, heap)
        return self._uses.setdefault((fact.site, name), use)

    def blocks_of(self, use: FamilyUse) -> list[tuple[str, Call]]:
        """The nodes that receive what it allocates."""
        if use.name != "posix_memalign":
            return [(call.node, call) for call in use.calls]
        return [
            (
                call.node + ":block" if call.node + ":block" in self._program.types else "*" + out,
                call,
            )
            for call in use.calls
            for argument in call.arguments[:1]
            for out in argument.nodes
        ]
