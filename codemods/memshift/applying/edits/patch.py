"""A unified diff in git's format."""

import os
import re
from collections.abc import Container, Iterator, Mapping, Sequence
from pathlib import Path

from memshift.applying.edits.line_diff import Block, line_diff
from memshift.core.git import ask_git
from memshift.core.model import Edit

_CONTEXT = 3
_NEEDS_QUOTING = re.compile(rb'[\x00-\x1f"\\\x7f-\xff]')


def make_patch(
    root: Path,
    originals: Mapping[str, bytes],
    edits: Mapping[str, Sequence[Edit]],
    deleted: Container[str] = (),
) -> bytes:
    """A patch that `git apply` takes in `root`. A path that `originals` lacks is a new file.

    It names the mode of no file that stays, so each keeps its own.
    """
    prefix = place_in_work_tree(root) if edits else b""
    pieces = []
    for path in sorted(edits):
        old, new, blocks = line_diff(originals.get(path, b""), edits[path])
        if old == new:
            continue
        pieces.append(
            _file_header(prefix + os.fsencode(path), path not in originals, path in deleted)
        )
        for lines in (old, new):
            if lines and not lines[-1].endswith(b"\n"):
                lines[-1] += b"\n\\ No newline at end of file\n"
        pieces += [_render(hunk, old, new) for hunk in _hunks(blocks)]
    return b"".join(pieces)


def place_in_work_tree(root: Path) -> bytes:
    """git reads paths from the top of the work tree, and skips the others without a word."""
    if (root / ".git").exists():
        return b""
    return ask_git(root, "rev-parse", "--show-prefix").removesuffix(b"\n")


def _file_header(path: bytes, is_new: bool, is_deleted: bool) -> bytes:
    old, new = _quoted(b"a/" + path), _quoted(b"b/" + path)
    end = b"\t\n" if b" " in path else b"\n"
    if is_deleted:
        return b"diff --git %b %b\ndeleted file mode 100644\n--- %b%b+++ /dev/null\n" % (
            old,
            new,
            old,
            end,
        )
    before = b"new file mode 100644\n--- /dev/null\n" if is_new else b"--- " + old + end
    return b"diff --git %b %b\n%b+++ %b%b" % (old, new, before, new, end)


def _quoted(name: bytes) -> bytes:
    escaped = _NEEDS_QUOTING.sub(lambda found: b"\\%03o" % found[0][0], name)
    return name if escaped == name else b'"%b"' % escaped


def _hunks(blocks: Sequence[Block]) -> Iterator[list[Block]]:
    hunk = [blocks[0]]
    for block in blocks[1:]:
        if block.old_start - hunk[-1].old_end > 2 * _CONTEXT:
            yield hunk
            hunk = []
        hunk.append(block)
    yield hunk


def _render(hunk: Sequence[Block], old: Sequence[bytes], new: Sequence[bytes]) -> bytes:
    first, last = hunk[0], hunk[-1]
    above, below = min(_CONTEXT, first.old_start), min(_CONTEXT, len(old) - last.old_end)
    position = first.old_start - above
    old_range = _range(position, last.old_end + below)
    new_range = _range(first.new_start - above, last.new_end + below)
    lines = [b"@@ -%b +%b @@\n" % (old_range, new_range)]
    for block in hunk:
        lines += [b" " + line for line in old[position : block.old_start]]
        lines += [b"-" + line for line in old[block.old_start : block.old_end]]
        lines += [b"+" + line for line in new[block.new_start : block.new_end]]
        position = block.old_end
    lines += [b" " + line for line in old[position : position + below]]
    return b"".join(lines)


def _range(start: int, end: int) -> bytes:
    return b"%d,%d" % (start + (end > start), end - start)
