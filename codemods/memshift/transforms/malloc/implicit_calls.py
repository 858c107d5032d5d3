"""Outside code that no call shows: what replaces a weak function, and a library's destructors."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from memshift.csource.text import SourceText, words_of
from memshift.csource.tree import SourceTree
from memshift.flow.graph import Graph
from memshift.ir.types import Pointer, Struct
from memshift.transforms.diagnostics import Diagnostic
from memshift.transforms.malloc.blockers import Blocker
from memshift.transforms.malloc.slots import Slots

_WEAK = (b"weak", b"__weak", b"__weak__", b"__WEAK")


def weak_functions(tree: SourceTree, graph: Graph) -> Iterator[Blocker]:
    """One that the project itself overrides is like any other."""
    words = tree.macros.leading_to(_WEAK)
    marked = {path for path, text in tree.texts.items() if any(w in text.data for w in words)}
    for symbol, bodies in graph.program.functions.items() if marked else ():
        homes = {each.path for each in graph.program.prototypes.get(symbol, ())}
        name = symbol.name.encode(errors="surrogateescape")
        texts = ([tree[p] for p in marked & {*homes, body.function.site.path}] for body in bodies)
        if symbol.path or not all(_is_weak(each, name, words) for each in texts):
            continue
        message = f"`{symbol.name}` is weak, and what replaces it may take ownership of it"
        for caller, call in graph.program.calls_to.get(symbol, ()):
            for index, value in enumerate(call.arguments):
                if index in call.read_only or not isinstance(caller.types[value], Pointer):
                    continue
                is_freed = graph.summaries.deallocator_at(call, index)
                code = "library-frees" if is_freed else "library-may-free"
                for frame in graph.frames_of.get(caller, ()):
                    blocks = graph.solver[frame.base + value] & graph.tokens.starts
                    yield Blocker(Diagnostic(code, call.site, message), blocks)


def _is_weak(texts: list[SourceText], name: bytes, words: set[bytes]) -> bool:
    """By its head, by a prototype, or by `#pragma weak`."""
    places = ((text, offset) for text in texts for offset in text.occurrences(name))
    return any(not words.isdisjoint(_specifiers(*place)) for place in places)


def _specifiers(text: SourceText, name: int) -> set[bytes]:
    """The words before a function's name, and an attribute after its parameters."""
    if directive := text.directive_at(name):
        return (
            words_of(text.code[directive.rest : name]) if directive.keyword == b"pragma" else set()
        )
    start = max(text.code.rfind(mark, 0, name) for mark in (b";", b"{", b"}")) + 1
    start = max([start, *(each.end for each in text.directives_in(start, name))])
    after = text.token_at(text.end_of_calls(name))
    attribute = text.code[after.start : text.end_of_calls(after.start)] if after.is_word else b""
    return words_of(text.code[start:name]) | words_of(attribute)


def destructed_members(graph: Graph, slots: Slots) -> Iterator[Blocker]:
    """What is stored in a member of a library's class that has a destructor."""
    has_destructor = cache(_has_destructor)
    for frame, store in (each for stores in slots.stores.values() for each in stores):
        blocks = graph.solver[frame.base + store.source] & graph.tokens.starts
        owner = store.field.owner if store.field and blocks else None
        if owner and owner.path not in graph.program.paths and has_destructor(owner):
            message = f"it is left in a library's `{owner.name}`, whose destructor may free it"
            yield Blocker(Diagnostic("library-may-free", store.site, message), blocks)


def _has_destructor(class_: Struct) -> bool:
    """Only the project's classes are lowered, so this goes by the header's text."""
    if not class_.name or not Path(class_.path).is_absolute():
        return False
    name = re.escape(class_.name.encode(errors="surrogateescape"))
    pattern = rb"~\s*%b\s*\(\s*\)(?!\s*=\s*default)" % name
    return re.search(pattern, Path(class_.path).read_bytes()) is not None
