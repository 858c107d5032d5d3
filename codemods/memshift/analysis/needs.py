"""What a conclusion rests on: the text that must have been read for it to hold."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Literal, NamedTuple

from memshift.analysis.graph import function_of
from memshift.analysis.program import Program
from memshift.facts import Site, Span, plain_name

Weight = Literal["layout", "header", "maybe-header", "hint"]
"""What the word is to a change: part of its layout, an object of it, perhaps one, or context."""

_WHOLE_FILE = (0, 1 << 62)


class Need(NamedTuple):
    word: bytes
    weight: Weight
    path: str = ""
    """Only files that are compiled together with this one can mean it."""
    span: Span | None = None
    """For a local: its function, in that file."""
    definition_only: bool = False
    initializers_only: bool = False
    """The word names a struct, and stands for the lists that set its fields by position."""

    @classmethod
    def within(cls, word: str, path: str) -> "Need":
        return cls(word.encode(errors="surrogateescape"), "hint", path, _WHOLE_FILE)


class Needs:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._nodes: set[tuple[str, Weight]] = set()
        self._words: set[Need] = set()
        self._asked: set[Hashable] = set()
        self.sites: set[Site] = set()
        """If a macro put one of these here, its other definitions matter too."""

    def first_time(self, key: Hashable) -> bool:
        fresh = key not in self._asked
        self._asked.add(key)
        return fresh

    def node(self, node: str, weight: Weight) -> None:
        if node[0] != "t":
            self._nodes.add((node, weight))

    def nodes(self, nodes: Iterable[str], weight: Weight) -> None:
        for node in nodes:
            self.node(node, weight)

    def word(self, word: str, weight: Weight, path: str = "") -> None:
        self._words.add(Need(word.encode(errors="surrogateescape"), weight, path))

    def uses(self, name: str, weight: Weight) -> None:
        """Of a function or a global."""
        self.word(plain_name(name), weight, name.partition("@")[2])

    def definition(self, name: str) -> None:
        if not self.first_time(name):
            return
        program = self._program
        known = program.is_ours(name) or program.rule_for(name) or program.roles.allocator(name)
        only = bool(known or program.roles.deallocator(name, 0))
        word = plain_name(name).encode(errors="surrogateescape")
        self._words.add(Need(word, "hint", name.partition("@")[2], None, only))

    def declaration(self, name: str, headers: Iterable[str]) -> None:
        if self.first_time(("declaration", name)):
            self._words |= {Need.within(name, path) for path in headers}

    def main(self) -> None:
        """One definition of it is enough to know that the project is a program."""
        if not self._program.is_ours("main"):
            self._words.add(Need(b"main", "hint", definition_only=True))

    def all(self) -> set[Need]:
        cells = self._program.cells
        owners = {cells.owners[node]: node for node, _ in self._nodes if node[0] == "c"}
        for cell in owners.values():
            for pointer in cells.pointers_to(cell):
                self.node(pointer.lstrip("*"), "hint")
                if pointer[0] in "pr":
                    self.uses(function_of(pointer), "hint")
                for call, _ in self._program.passed_to.get(pointer, ()):
                    if call.callee:
                        self.definition(call.callee)
        return self._words.union(*(self._of_node(*pair) for pair in self._nodes))

    def _of_node(self, node: str, weight: Weight) -> Iterator[Need]:
        kind, name = node[0], node.split(":")[1] if ":" in node else ""
        if kind == "g":
            yield Need(plain_name(node[2:]).encode(), weight, node.partition("@")[2])
        elif kind == "f" and name.isidentifier():
            record = self._program.record(node.split(":", 2)[2])
            yield Need(name.encode(), weight, record.site.path if record else "")
            if record and self._program.type_of(node)[:2] == "*(":
                tag = plain_name(record.type).encode(errors="surrogateescape")
                yield Need(tag, "hint", record.site.path, initializers_only=True)
        elif kind == "k" and name == "...":
            yield Need(b"va_arg", "hint")
        elif kind in "lspr":
            for function in self._program.functions.get(function_of(node), ()):
                if kind == "p":
                    word = "".join(function.parameters[int(name) : int(name) + 1])
                else:
                    word = "return" if kind == "r" else name
                if word:
                    yield Need(word.encode(), weight, function.site.path, function.span)
