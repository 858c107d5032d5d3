"""Whether a struct's layout, or the names that spell it, can differ from what was read."""

import re
from collections.abc import Iterator

from memshift.csource.structs import definition_at
from memshift.csource.text import SourceText, words_of
from memshift.csource.tree import SourceTree
from memshift.ir.declarations import Field, Record
from memshift.ir.layout_uses import Instance, Measure
from memshift.ir.types import Floating, Integer, Pointer, element_of
from memshift.transforms.arrays.target import Target

BUILTIN_WORDS = words_of(
    b"char short int long signed unsigned bool float double void const volatile restrict"
)
_STANDARD = re.compile(rb"size_t|u?int(\d+|ptr)_t")
_NARROWER = re.compile(rb"\b(?:long|wchar_t|wint_t|u?int_fast\d+_t)\b")
_ALWAYS_WIDE = re.compile(rb"\b(?:long long|double|s?size_t|ptrdiff_t|u?int(?:64|ptr|max)_t)\b")
_TAG = re.compile(rb"\b(?:struct|union|enum)\s+\w+")
_BEFORE_NO_DECLARATOR = (b"struct", b"union", b"enum", b"return", b"case", b"const", b"sizeof")


def may_vary(target: Target, record: Record) -> bool:
    """Whether another configuration could give a field another type, or add or drop one."""
    tree, site = target.tree, record.site
    definition = definition_at(tree, site.path, site.offset)
    text = tree[site.path]
    if definition is None or text.directives_in(definition.opener.start, definition.closer.start):
        return True
    body = text.code[definition.opener.end : definition.closer.start]
    body = re.sub(rb"\[[^][]*\](?=[^;]*;\s*\Z)", b" ", body)
    macros = (tree.macros.reachable_from(word) for word in words_of(body) - BUILTIN_WORDS)
    return any(
        is_conditional(tree, macro.path, macro.start) for each in macros for macro in each
    ) or any(type_varies(target, field) for field in record.fields)


def tail_may_vary(target: Target) -> bool:
    """Whether what `sizeof` counts behind the array's start may differ, by its bound too."""
    site = target.record.last_field or target.record.site
    text = target.tree[site.path]
    declarator = text.code[site.offset : text.code.find(b";", site.offset)].partition(b"]")[0]
    macros = (m for word in words_of(declarator) for m in target.tree.macros.reachable_from(word))
    return may_vary(target, target.record) or any(
        is_conditional(target.tree, macro.path, macro.start) for macro in macros
    )


def type_varies(target: Target, field: Field) -> bool:
    """Whether the platform decides its type's size, or a macro does, or `#if` by a typedef."""
    tree = target.tree
    if isinstance(element_of(field.type), Pointer):
        return False
    if target.analysis.is_for_windows and _differs_on_windows(target, field):
        return True
    names = words_of(field.spelling.encode()) - BUILTIN_WORDS
    is_macro = field.trailing and any(map(tree.macros.named, words_of(written_element(target))))
    return is_macro or any(
        is_conditional(tree, path, match.start()) or any(map(tree.macros.named, words_of(match[1])))
        for name in names
        for path, match in _typedefs(target, name)
    )


def _typedefs(target: Target, name: bytes) -> Iterator[tuple[str, re.Match[bytes]]]:
    """Each with its file. The group is the type that it names."""
    tree, pattern = target.tree, rb"typedef\s([^;{}]*)\b%b\s*;" % re.escape(name)
    for path in tree.included_by(target.record.site.path):
        if name in tree[path].data:
            yield from ((path, match) for match in re.finditer(pattern, tree[path].code))


def _differs_on_windows(target: Target, field: Field) -> bool:
    """`long`, `wchar_t` and `long double` are narrower there, and bit-fields share less."""
    element = element_of(field.type)
    if record := target.program.record(element):
        return any(_differs_on_windows(target, each) for each in record.fields)
    if not isinstance(element, (Integer, Floating)):
        return False
    spellings = [field.spelling.encode()]
    for spelling in spellings:
        named = (match[1] for word in words_of(spelling) for _, match in _typedefs(target, word))
        spellings += sorted(set(named).difference(spellings))
    written = b" ".join(spellings)
    is_wide = element.size >= 8 and not _ALWAYS_WIDE.search(written)
    return field.bit_field or is_wide or bool(_NARROWER.search(written.replace(b"long long", b"")))


def is_conditional(tree: SourceTree, path: str, offset: int) -> bool:
    return not all(map(tree.is_guard, tree.branches_at(path, offset)))


def written_element(target: Target) -> bytes:
    """The array's element type as the source has it. Empty unless that is only a type's words."""
    site, macros = target.record.last_field or target.record.site, target.tree.macros
    text = target.tree[site.path]
    start = max(text.code.rfind(mark, 0, site.offset) for mark in (b";", b"{", b"}")) + 1
    written = b" ".join(text.code[start : site.offset].split())
    if site.in_macro or text.code[start - 1] == ord("}") or b"mutable" in written.split():
        return b""
    used = (macro for word in words_of(written) for macro in macros.reachable_from(word))
    parts = [written, *(target.tree[m.path].code[m.body : m.end].strip() for m in used)]
    return written if all(re.fullmatch(rb"[\w *]*", each) for each in parts) else b""


def may_be_rebound(target: Target, expression: str) -> bool:
    """Whether a name from the struct's definition may mean something else where it is measured."""
    tree, words = target.tree, words_of(_TAG.sub(b" ", expression.encode(errors="surrogateescape")))
    words = words.union(*(m.words for word in words for m in tree.macros.reachable_from(word)))
    words = {word for word in words - BUILTIN_WORDS - {b"sizeof"} if not word[:1].isdigit()}
    if any(_is_undefined_later(target, word) for word in words):
        return True
    names = {word for word in words if not tree.macros.named(word)}
    if target.record.is_scoped and any(not _STANDARD.fullmatch(name) for name in names):
        return True
    layout_uses = target.program.layout_uses
    sites = [use.site for use in layout_uses(Measure, target.type)]
    sites += [use.site for use in layout_uses(Instance, target.type)]
    for body in target.index.bodies.get(target.type, ()) if names else ():
        function = body.function
        if function.site.path in tree and any(map(function.holds, sites)):
            text, symbol = tree[function.site.path], function.symbol
            places = (at for name in names for at in text.occurrences(name, *function.span))
            if (symbol and symbol.scope) or any(_may_declare(text, at) for at in places):
                return True
    return False


def _is_undefined_later(target: Target, word: bytes) -> bool:
    tree, home = target.tree, target.record.site
    pattern = re.compile(rb"#\s*undef\s+%b\b" % re.escape(word))
    return any(
        pattern.search(tree[path].code, home.offset if path == home.path else 0)
        for path in (tree.includers(home.path) | {home.path} if tree.macros.named(word) else ())
    )


def _may_declare(text: SourceText, offset: int) -> bool:
    before, after = text.token_before(offset), text.token_at(text.token_at(offset).end)
    follows_type = before.is_word and before.text not in _BEFORE_NO_DECLARATOR
    is_placed = follows_type or before.text in (b"*", b"&", b">")
    return is_placed and after.text in (b"=", b",", b";", b")", b"[", b">", b":", b"{")
