"""Where code that no parse can account for names what is about to change."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from memshift.core.model import Finding
from memshift.csource.text import SourceText
from memshift.csource.tree import SourceTree
from memshift.project.model import Project, UnreadableFile
from memshift.project.source_reader import includes_in
from memshift.project.system_headers import is_system_header
from memshift.project.tree import language_of

_BEFORE_A_TYPE = (b"struct", b"union", b"class", b"new", b"typedef")
_AFTER_A_TYPE = (b"*", b"&", b">")
_MEASURE = re.compile(rb"(?:sizeof|offsetof)\s*\(\s*(?:struct\s+)?\Z")
_FREES = re.compile(rb"\b(?:free|realloc)\s*\(")
# Swift needs none of C's functions to free a block, or to run over its bytes.
_RAW_IN_SWIFT = re.compile(rb"\b(?:free|realloc|deallocate|mem(?:cpy|move|set|cmp))\b|Raw|[bB]ytes")
_IMPORT = re.compile(rb"^[ \t]*(?:export[ \t]+)?(?:import|module)[ \t]+([\w.:]+)[ \t]*;", re.M)
_COMPUTED_INCLUDE = re.compile(rb"^[ \t]*#[ \t]*include[ \t]+(\w+)", re.M)


@dataclass(frozen=True)
class StructNames:
    tag: str
    """Empty for a struct that has none."""
    typedefs: Collection[str]
    """Also one that is spelt as the tag is."""
    field: str
    homes: Collection[str]
    """The files that define it."""
    functions: Collection[str] = ()
    """Those that take or give a pointer to it, and that other files can call."""

    @cached_property
    def words(self) -> list[bytes]:
        return sorted(map(os.fsencode, {self.tag, *self.typedefs} - {""}))


def unreadable_mentions(
    project: Project, tree: SourceTree, struct: StructNames
) -> Iterator[Finding]:
    """One for each such file that names the struct, or that includes it and names its field."""
    for file in project.unreadable:
        yield from _in_unreadable_file(file, tree, struct)
    # A header that is missing does not include a program's source.
    headers = [home for home in struct.homes if home in tree and not language_of(home)]
    if not headers:
        return
    unreadable = {file.path for file in project.unreadable}
    viewers = frozenset().union(*(tree.viewers(home) for home in struct.homes if home in tree))
    for path in sorted(tree.texts.keys() - viewers - unreadable):
        text = tree[path]
        mentions = sorted(_type_mentions(text, struct))
        if not mentions or not _needs_a_definition(tree, text, struct, mentions):
            continue
        if missing := next(_missing_includes(tree, path, unreadable), None):
            cause = f"may get it from {missing}, which was not found or cannot be read"
            remedy = "Build the project first, or give the include path with -p."
            yield _finding(text, mentions[0], cause, remedy)


def unreadable_calls(project: Project, functions: Collection[str]) -> Iterator[Finding]:
    """One for each file that is not read at all, and names one of `functions`, such as `free`."""
    for file in project.unreadable:
        text = SourceText(file.path, file.text)
        names = (
            *functions,
            *["deallocate"] * ("free" in functions and file.path.endswith(".swift")),
        )
        offsets = (at for name in names for at in text.occurrences(os.fsencode(name)))
        if (offset := min(offsets, default=None)) is not None:
            yield _finding(text, offset, file.cause, file.remedy)


def _finding(text: SourceText, offset: int, cause: str, remedy: str) -> Finding:
    line, column = text.position(offset)
    word = text.token_at(offset).text.decode(errors="replace")
    message = f"`{word}` is used here, and this file {cause}"
    return Finding(text.path, line, "unread-code", message, remedy, column)


def _in_unreadable_file(
    file: UnreadableFile, tree: SourceTree, struct: StructNames
) -> Iterator[Finding]:
    names, field, homes = struct.words, os.fsencode(struct.field), struct.homes
    is_swift = file.path.endswith(".swift")  # it sees every header that its project bridges
    is_raw = (_RAW_IN_SWIFT if is_swift else _FREES).search(file.text)
    functions = list(map(os.fsencode, struct.functions)) if is_raw else []
    if not any(word in file.text for word in (*names, field, *functions)):
        return
    text = SourceText(file.path, file.text)
    included = (t for each in includes_in(file.text) for t in tree.resolve(file.path, each.name))
    offsets = list(_type_mentions(text, struct))
    offsets += (at for name in functions for at in text.occurrences(name))
    if file.path in homes or any(not tree.included_by(t).isdisjoint(homes) for t in included):
        offsets += text.occurrences(field)
    elif is_swift:
        offsets += (at for at in text.occurrences(field) if text.token_before(at).text == b".")
    elif file.is_c and _defines(text, names):
        return  # a struct of its own
    if offsets:
        yield _finding(text, min(offsets), file.cause, file.remedy)


def _type_mentions(text: SourceText, struct: StructNames) -> Iterator[int]:
    """Not a variable or a field that shares a name such as `node` with the struct."""
    for name in (name for name in struct.words if name in text.data):
        is_common_word = name.isalpha() and name.islower()
        is_only_a_tag = name.islower() and os.fsdecode(name) not in struct.typedefs
        needs_keyword = is_only_a_tag and text.path.endswith(".c")
        for offset in text.occurrences(name):
            after = text.token_at(offset + len(name))
            fits = after.text in _AFTER_A_TYPE or after.is_word or _is_measured(text, offset)
            has_keyword = text.token_before(offset).text in _BEFORE_A_TYPE
            if has_keyword or (not needs_keyword and (fits or not is_common_word)):
                yield offset


def _is_measured(text: SourceText, offset: int) -> bool:
    """`sizeof(T)` or `offsetof(struct T, ...)`, but not `sizeof(T *)`."""
    after = text.token_at(text.token_at(offset).end)
    return after.text in (b")", b",") and bool(
        _MEASURE.search(text.code, max(0, offset - 40), offset)
    )


def _either(names: Iterable[bytes]) -> bytes:
    return rb"\b(?:%b)\b" % b"|".join(map(re.escape, names))


def _defines(text: SourceText, names: list[bytes]) -> bool:
    name = _either(names)
    definition = rb"(?:struct|union|class|enum)\s+%b\s*[{:]|\}\s*%b\s*[;,]" % (name, name)
    return any(word in text.data for word in names) and bool(re.search(definition, text.code))


def _needs_a_definition(
    tree: SourceTree, text: SourceText, struct: StructNames, mentions: list[int]
) -> bool:
    """Whether it uses more of the struct than the files around it declare."""
    names, field = struct.words, os.fsencode(struct.field)
    name = _either(names)
    declarator = re.compile(rb"\w+[\s*]*\*\s*(?:const\s+)?(\w+)")
    pointers = {found[1] for at in mentions if (found := declarator.match(text.code, at))}
    is_used = any(_is_measured(text, at) for at in mentions)
    if pointers:
        inside = rb"%b\s*->\s*%b|sizeof[\s(]*\*\s*%b"
        pointer = _either(pointers)
        is_used |= bool(re.search(inside % (pointer, _either([field]), pointer), text.code))
    if not is_used and all(text.token_before(at).text in _BEFORE_A_TYPE for at in mentions):
        return False  # a pointer to a tag needs no declaration
    around = [tree[path] for path in tree.viewers(text.path)]
    around = [each for each in around if any(word in each.data for word in names)]
    if any(_defines(each, names) for each in around):
        return False
    declared = re.compile(rb"(?:typedef|class|struct)\b[^;{}]*%b\s*[;,]" % name)
    return is_used or not any(declared.search(each.code) for each in around)


def _missing_includes(tree: SourceTree, start: str, unreadable: Collection[str]) -> Iterator[str]:
    for path in (start, *sorted(tree.viewers(start) - {start})):
        if path in unreadable:
            yield path
        for include in includes_in(tree[path].data):
            is_standard = is_system_header(include.name) or (
                not include.quoted and include.name.isidentifier()
            )
            if not (is_standard or tree.resolve(path, include.name)):
                yield f'"{include.name}"' if include.quoted else f"<{include.name}>"
        code = tree[path].code
        yield from (f"the module {os.fsdecode(name)}" for name in _IMPORT.findall(code))
        macros = _COMPUTED_INCLUDE.findall(code)
        yield from (os.fsdecode(name) for name in macros if not tree.macros.named(name))
