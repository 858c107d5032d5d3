"""`offsetof`, and the macros that are it under another name."""

import re

from memshift.csource.tree import SourceTree

OFFSETOF = (b"offsetof", b"__builtin_offsetof")
_WINDOWS = {b"FIELD_OFFSET": "(LONG)", b"UFIELD_OFFSET": "(DWORD)"}
_ALIAS = rb"(?:\( )*(?:\( ([\w ]+) \) )?(?:\( )*(?:__builtin_)?offsetof \( %b , %b(?: \))+"


def cast_of_offsetof(tree: SourceTree, name: bytes) -> str | None:
    """The cast that it adds, if any. None if the name is something else in some build."""
    if name in OFFSETOF or name in _WINDOWS:
        return _WINDOWS.get(name, "")
    macros = tree.macros.named(name)
    macro = macros[0] if len(macros) == 1 else None
    if not macro or not macro.parameters or len(macro.parameters) != 2:
        return None
    body = b" ".join(token.text for token in tree[macro.path].tokens(macro.body, macro.end))
    found = re.fullmatch(_ALIAS % tuple(map(re.escape, macro.parameters)), body)
    if not found or not all(map(tree.is_guard, tree.branches_at(macro.path, macro.start))):
        return None
    return f"({found[1].decode()})" if found[1] else ""
