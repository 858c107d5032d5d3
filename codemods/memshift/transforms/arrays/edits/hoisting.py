"""A struct that a function defines moves to file scope, where its helpers can be."""

import re
import textwrap

from memshift.core.model import Edit, IncludeRequest
from memshift.core.sites import Site
from memshift.csource.structs import Definition
from memshift.csource.text import SourceText, words_of
from memshift.transforms.arrays.edits.context import Context
from memshift.transforms.arrays.edits.twin_places import place_before

_DECLARES = re.compile(
    rb"\btypedef\b[^;{]*(?:\{[^}]*\}[^;]*)?;|\busing\b[^;]*;|\bconst(?:expr)?\b[^;(]*=|#[^\n]*"
    rb"|\benum\b[^;{]*\{[^}]*\}|\b(?:struct|union)\s+\w+\s*[{;]"
)
_KEYWORDS = words_of(
    b"typedef struct union enum const char short int long signed unsigned float double void"
)


def hoist(context: Context, definition: Definition, site: Site, helpers: str) -> None:
    target, text = context.target, context.tree[site.path]
    functions = (body.function for body in context.program.bodies if body.function.holds(site))
    function = min(functions, key=lambda each: each.span[0], default=None)
    if function is None or function.needs_cxx:
        problem = "its function is no plain one"
    else:
        problem = _obstacle(context, definition, site, function.span)
    if problem or function is None:
        message = f"the struct is defined inside a function, and {problem}"
        target.block("unsupported-declaration", site, message)
        return
    start, left = definition.keyword.start, context.spelling
    end = _past_attributes(context, text, definition.closer.end)
    before = text.token_before(start)
    is_whole = before.text == b"typedef" or text.token_at(end) == definition.semicolon
    if is_whole:
        start = before.start if before.text == b"typedef" else start
        end, left = definition.semicolon.end, ""
    inside = [e for e in context.edits if e.path == site.path and start <= e.start < end]
    context.edits[:] = [edit for edit in context.edits if edit not in inside]
    moved = text.data[start:end]
    for edit in sorted(inside, reverse=True):
        moved = moved[: edit.start - start] + edit.text + moved[edit.end - start :]
    margin = text.data[text.line_start(start) : start]
    lines = (b"" if margin.strip() else margin) + moved.replace(b"\r\n", b"\n")
    new = textwrap.dedent(lines.decode(errors="surrogateescape")) + ";" * (not is_whole)
    if is_whole and not margin.strip() and not text.data[end : text.line_end(end)].strip():
        start, end = text.line_start(start), text.data.index(b"\n", end) + 1
    place = place_before(text, function.span[0])
    new = "\n" * (text.line_start(place) != place) + f"{new}{helpers}\n\n"
    context.edits.append(Edit(site.path, place, place, new.encode(errors="surrogateescape")))
    context.edits.append(Edit(site.path, start, end, left.encode()))
    context.includes.append(IncludeRequest(site.path, place))


def _past_attributes(context: Context, text: SourceText, end: int) -> int:
    """Those behind the closing brace are the struct's own."""
    macros = context.tree.macros
    while (word := text.token_at(end)).text == b"__attribute__" or macros.named(word.text):
        opener = text.token_at(word.end)
        end = ((text.closing(opener) if opener.text == b"(" else None) or word).end
    return end


def _obstacle(context: Context, definition: Definition, site: Site, span: tuple[int, int]) -> str:
    tree, text, start = context.tree, context.tree[site.path], definition.keyword.start
    body = text.code[definition.opener.end : definition.closer.start]
    members = {field.name.encode() for field in context.target.record.fields}
    own = {name.encode() for name in (definition.tag, *definition.typedefs) if name}
    words = words_of(body) - _KEYWORDS - members - own
    words = words.union(*(m.words for word in words for m in tree.macros.reachable_from(word)))
    local = words_of(b" ".join(_DECLARES.findall(text.code, span[0], start)))
    if any(b"sizeof" in word or b"typeof" in word or word == b"decltype" for word in words) or (
        {word for word in words & local if not word.isdigit()}
    ):
        return "may depend on what that declares"
    if tree.branches_at(site.path, start) != tree.branches_at(site.path, span[0]):
        return "under an `#if`"
    pragmas = tree.macros.leading_to([b"_Pragma", b"__pragma"])
    before = text.code[span[0] : start]
    if re.search(rb"#\s*pragma\s+pack", before) or not pragmas.isdisjoint(words_of(before)):
        return "a pragma there may pack it"
    if context.new_tag:
        return "has no name"
    names = [rb"(?:struct|union|enum)\s+" + definition.tag.encode()] * bool(definition.tag)
    pattern = re.compile(
        rb"\b(?:%b)\b" % b"|".join([*names, *map(str.encode, definition.typedefs)])
    )
    elsewhere = [text.code[:start], text.code[span[1] :]]
    elsewhere += [tree[path].code for path in tree.included_by(site.path) if path != site.path]
    return "its name is also used outside it" * any(map(pattern.search, elsewhere))
