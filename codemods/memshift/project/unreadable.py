"""The files that may use the project's C, and that memshift can neither parse nor edit."""

import codecs
import os
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from memshift.core import limits
from memshift.csource.text import SourceText
from memshift.project.model import UnreadableFile
from memshift.project.source_reader import SourceReader
from memshift.project.tree import Tree

_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
# Languages that read C headers. The second item is what a file that does so must have.
_LANGUAGES: dict[str, tuple[str, bytes]] = {
    ".swift": ("Swift", b""),
    ".go": ("Go", b'import "C"'),
    ".zig": ("Zig", b"@cImport"),
    ".ino": ("an Arduino sketch", b""),
    ".metal": ("Metal", b"#i"),
    ".ispc": ("ISPC", b"#include"),
    ".xs": ("Perl XS", b"#include"),
    ".pgc": ("embedded SQL", b"#include"),
    ".hsc": ("Haskell", b"#include"),
    **dict.fromkeys((".re", ".rl", ".gperf", ".lemon"), ("a generator's input", b"#include")),
    **dict.fromkeys((".glsl", ".comp", ".hlsl", ".slang"), ("a shader", b"#include")),
}
_TO_UTF8 = "Save it as UTF-8."


def find_unreadable(
    tree: Tree,
    sources: Collection[str],
    charsets: Mapping[str, str],
    parsed_as: Mapping[str, bytes],
    listed_outside: Sequence[str],
    reader: SourceReader,
) -> Iterator[UnreadableFile]:
    yield from _wide(sources, reader)
    yield from _lexed_otherwise(charsets, parsed_as, reader)
    yield from _other_languages(tree, reader)
    for path in sorted(reader.oversized):
        cause = f"is excluded, and larger than {limits.FILE_BYTES >> 20} MiB"
        yield UnreadableFile(path, (tree.root / path).read_bytes(), cause, "Split it.")
    remedy = "Run memshift in a folder that holds both, with a memshift.toml to mark it."
    for path in sorted({*listed_outside, *tree.linked_outside}):
        if _can_read(tree, path):
            text = _narrowed(reader.read(path))
            yield UnreadableFile(path, text, "lies outside the project", remedy)


def _can_read(tree: Tree, path: str) -> bool:
    file = tree.root / path
    return os.access(file, os.R_OK) and file.stat().st_size <= limits.FILE_BYTES


def _narrowed(data: bytes) -> bytes:
    """The ASCII of UTF-16 or UTF-32, in either byte order."""
    return data.replace(b"\0", b"").lstrip(b"\xfe\xff")


def _wide(sources: Collection[str], reader: SourceReader) -> Iterator[UnreadableFile]:
    for path in sources:
        data = reader.read(path)
        if data.startswith(_WIDE_MARKS) or b"\0" in data[:2]:
            encoding = "UTF-32" if b"\0\0\0" in data[:12] else "UTF-16"
            yield UnreadableFile(path, _narrowed(data), f"is in {encoding}", _TO_UTF8)


def _lexed_otherwise(
    charsets: Mapping[str, str], parsed_as: Mapping[str, bytes], reader: SourceReader
) -> Iterator[UnreadableFile]:
    """The parser knows only UTF-8, and a byte within a character may be a quote to it."""
    for path, charset in sorted(charsets.items()):
        data = reader.read(path)
        try:
            text = data.decode(charset, "replace").encode()
        except LookupError:
            if not data.isascii() or b"\x1b" in data:
                cause = f"is in {charset}, which memshift does not know"
                yield UnreadableFile(path, data, cause, _TO_UTF8)
            continue
        seen = SourceText(path, parsed_as.get(path, data))
        if SourceText(path, text).code.split() != seen.code.split():
            cause = f"is in {charset}, in which some of its characters hide or look like code"
            yield UnreadableFile(path, text, cause, _TO_UTF8)


def _other_languages(tree: Tree, reader: SourceReader) -> Iterator[UnreadableFile]:
    remedy = "Have git ignore it for this run, and convert it by hand."
    for path in sorted(tree.others - tree.ignored - tree.files):
        language, sign = _LANGUAGES.get(posixpath.splitext(path)[1].lower(), ("", b""))
        if language and _can_read(tree, path) and sign in (text := reader.read(path)):
            if language == "Go":  # its C is in comments
                text = re.sub(rb"/\*|\*/|//", b"  ", text)
            text = text.replace(b".struct_", b" struct ")
            yield UnreadableFile(path, text, f"is {language}", remedy, is_c=False)
