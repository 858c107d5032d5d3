"""Why an edit is made, for the edits whose rule has not said."""

import re

from memshift.core.model import Change, Edit

RENAME = "rename"
_BY_RULE = {
    "fence": "updates the fence",
    "pack-local": "packs the local buffers",
}
# The first that matches the old or the new text.
_BY_TEXT = tuple(
    (re.compile(pattern, re.IGNORECASE), reason)
    for pattern, reason in (
        (rb"memshift: was", "the array becomes a pointer"),
        (rb"\#\s*define", "a macro for the new layout"),
        (rb"\#\s*include", "the code below needs this header"),
        (rb"round_size", "rounds the buffer's size"),
        (rb"realloc|resize", "resizes the block where it now lives"),
        (rb"free|release|delete", "frees the block where it now lives"),
        (rb"alloc|dup\b|memalign", "allocates from the runtime"),
        (rb"cpy|copy|move|assign", "copies the array with its header"),
        (rb"memset|zero|clear", "clears the object, and keeps its pointer"),
        (rb"sizeof|offsetof|size|offset", "keeps the size that the old layout had"),
    )
)


def reason_for(change: Change, edit: Edit, old: bytes) -> str:
    if edit.reason:
        return edit.reason
    rule, _, place = change.name.partition(" ")
    if rule in _BY_RULE:
        return _BY_RULE[rule]
    is_field = not place and change.name.endswith("." + old.decode("latin-1"))
    if is_field and edit.text.isascii() and edit.text.decode().isidentifier():
        return RENAME
    matching = (reason for pattern, reason in _BY_TEXT if pattern.search(old + b" " + edit.text))
    return next(matching, "keeps this code's meaning" if place else "follows the new layout")
