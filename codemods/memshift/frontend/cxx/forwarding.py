"""An array that a template takes by reference, and uses only as a pointer to its first element."""

import re

from memshift.frontend import kinds
from memshift.frontend.cxx.symbols import Symbols
from memshift.frontend.libclang import Cursor
from memshift.frontend.syntax import Node
from memshift.ir.types import Array, Pointer

_FORWARDING = re.compile(
    r"(try_)?emplace\w*|make_(pair|tuple|unique|shared|optional)|construct_at|v?format\w*|"
    r"print(ln)?|pair|tuple|find|count|contains|at|erase|insert_or_assign|operator(<<|[=!]=)"
)
"""Of the standard library. These hand an argument on, or compare it."""
_DEEPEST = 4


def is_only_forwarded(at: Symbols, array: Node, depth: int = _DEEPEST) -> bool:
    """Whether it is an argument for which the callee would take a pointer just as well."""
    while array.user().kind == kinds.UNEXPOSED and isinstance(at.type_of(array.user()), Array):
        array = array.user()
    call = array.user()
    if call.kind == kinds.UNEXPOSED:
        return isinstance(at.type_of(call), Pointer)
    callee = at.clang.getCursorReferenced(call.cursor)
    if call.kind != kinds.CALL or callee.kind not in kinds.CALLABLES or not depth:
        return False
    name = at.syntax.name(callee)
    if at.scopes.is_standard(callee):
        if name == "forward":
            return is_only_forwarded(at, call, depth)
        return bool(_FORWARDING.fullmatch(name))
    definition = at.clang.getCursorDefinition(callee)
    if definition.kind not in kinds.CALLABLES or not _deduces_arrays(at, definition):
        return False
    names = (each for each in at.syntax.tree(definition).walk() if each.kind == kinds.NAME)
    given = [
        each
        for each in names
        if at.type_of(each) is at.type_of(array)
        if at.clang.getCursorReferenced(each.cursor).kind == kinds.PARAMETER
    ]
    return all(is_only_forwarded(at, each, depth - 1) for each in given)


def _deduces_arrays(at: Symbols, function: Cursor) -> bool:
    """As `T &&` does. A parameter that is written as an array takes no pointer."""
    pattern = at.clang.getSpecializedCursorTemplate(function)
    if pattern.kind != kinds.FUNCTION_TEMPLATE or not at.scopes.is_ours(pattern):
        return False
    path, span = at.syntax.span(pattern)
    code = at.tree[path].code[slice(*span)]
    head = code.partition(b"{")[0]
    return b"[" not in head and not re.search(rb"constexpr\s*\(|decltype|is_\w+|extent", code)
