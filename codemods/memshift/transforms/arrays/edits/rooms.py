"""Objects from `alloca` and from C++'s `new`, placement `new`, and the matching `delete`."""

import re

from memshift.core.sites import Site
from memshift.csource.text import SourceText, Token, words_of
from memshift.ir.layout_uses import Constructed
from memshift.ir.ops import Call
from memshift.ir.types import Array, Struct
from memshift.transforms.arrays.edits.context import Context
from memshift.transforms.arrays.edits.twins import assignment_twin, function_text, library_twin

_ALLOCA = (b"alloca", b"__builtin_alloca")
_BYTES = rb"(?:(?:un)?signed\s+)?char|(?:std::)?(?:byte|u?int8_t)"
_NOTHROW = rb"(?:::)?(?:std::)?nothrow"
_OPERATOR = re.compile(rb"operator\s+(new|delete)\s*(\[\s*\])?(?=\s*\()")
_NEW_BYTES = re.compile(rb"(?:::\s*)?new\s*(\(\s*%b\s*\)\s*)?(%b)\s*(?=\[)" % (_NOTHROW, _BYTES))
_PLACEMENT = re.compile(rb"(?:::\s*)?new\s*(?=\()")
_TYPE = re.compile(rb"\s*(?:struct\s+)?[\w:]+")
_DELETE_ARRAY = re.compile(rb"(?:::\s*)?delete\s*\[\s*\]\s*(?=[^;,?]*;)")
_EMPTY = re.compile(rb"\s*(?:\(\s*\)|\{\s*\})")


def rewrite_rooms(context: Context) -> None:
    target, usage = context.target, context.target.usage
    for op in usage.rooms:
        if isinstance(op, Call):
            for site in _namings_of_alloca(context, op.site):
                context.replace_token(site, _ALLOCA, _alloca_twin(context, op))
        elif target.inline or not _allocate(context, op.site):
            target.block("made-by-new", op.site, "this form of `new` has no twin")
    for use in context.program.layout_uses(Constructed, target.type):
        if not _construct(context, use):
            target.block("made-by-new", use.site, "placement `new` gives the array a value")
    for call in usage.deletes:
        if not _delete(context, call):
            target.block("freed-by-delete", call.site, "this form of `delete` has no twin")


def _namings_of_alloca(context: Context, site: Site) -> list[Site]:
    """libc's `alloca` is a macro, which hides the place where one of the project's names it."""
    tree, use = context.tree, context.tree[site.path]
    words = words_of(use.code[site.offset : use.end_of_calls(site.offset)])
    if site.spelled_path in tree or b"alloca" in words:
        return [site]
    macros = {m for word in words for m in tree.macros.reachable_from(word) if b"alloca" in m.words}
    places = [
        Site(site.path, site.offset, macro.path, offset)
        for macro in macros
        for offset in tree[macro.path].occurrences(b"alloca", macro.body, macro.end)
    ]
    expansions = context.target.index.calls_at[site]
    is_single = len({macro.name for macro in macros}) == 1 and len(places) == len(macros)
    is_ours = all(each in context.target.usage.rooms for each in expansions)
    return sorted(places) if is_single and is_ours else [site]


def _alloca_twin(context: Context, call: Call) -> str:
    """A macro, since the room has to be in the caller's frame. The array is aligned inside it."""
    suffix, given, total = "alloca", "total", "total"
    if call in context.payload_calls:
        suffix, given, total = "on_stack", "bytes", f"MEMSHIFT_TOTAL({context.layout}, bytes)"
    twin, place = context.function(suffix), library_twin(context, "place")
    size = f"memshift_inline_size(&{context.layout}, {total})"
    context.helpers[twin] = (
        f"#define {twin}({given}) \\\n{context.style.indent}{place}(alloca({size}))\n"
    )
    return twin


def _text_at(context: Context, site: Site) -> tuple[SourceText, int] | None:
    text = context.tree.texts.get(site.spelled_path)
    if text is None or not context.target.is_visible_at(site):
        return None
    context.spelled(site, text.token_at(site.spelled_offset).text)
    return text, site.spelled_offset


def _with_scope(text: SourceText, start: int) -> int:
    return start - 2 if text.code[start - 2 : start] == b"::" else start


def define_for_cxx(context: Context, twin: str, head: str, body: list[str], needs: str = "") -> str:
    text = needs + function_text(context, context.style, head, body)
    is_cxx = context.target.record.site.path.endswith((".cpp", ".cc", ".cxx", ".hpp"))
    context.helpers[twin] = text if is_cxx else f"#ifdef __cplusplus\n{text}#endif\n"
    return twin


def _new_twin(context: Context, is_array: bool, zeroes: bool, is_nothrow: bool) -> str:
    """The header still comes from `new`, which is also what fails if the array cannot be had."""
    twin = context.function(
        "new" + "_array" * is_array + "_zeroed" * zeroes + "_nothrow" * is_nothrow
    )
    header = f"::operator new(size{', std::nothrow' * is_nothrow})"
    if is_array:
        header = f"new {'(std::nothrow) ' * is_nothrow}char[size]{'()' * zeroes}"
    begin = f"memshift_object_begin(&pending, &{context.layout}, NULL, total, {int(zeroes)})"
    body = [
        "memshift_pending pending;",
        f"size_t size = {begin};",
        f"return memshift_object_finish(&pending, {header});",
    ]
    head = f"void *{twin}(size_t total)"
    return define_for_cxx(context, twin, head, body, "#include <new>\n" * is_nothrow)


def _allocate(context: Context, site: Site) -> bool:
    if not (place := _text_at(context, site)):
        return False
    text, start = place
    if found := _OPERATOR.match(text.code, start):
        size, *rest = text.arguments(text.token_at(found.end()))
        if rest and not re.fullmatch(rb"\s*%b\s*" % _NOTHROW, text.code[size[1] + 1 : rest[-1][1]]):
            return False
        twin = _new_twin(context, bool(found[2]), False, bool(rest))
        context.edit(site, text, (_with_scope(text, start), found.end()), twin)
        if rest:
            context.edit(site, text, (size[1], rest[-1][1]), "")
        return True
    found = _NEW_BYTES.match(text.code, start)
    opener = text.token_at(found.end()) if found else None
    closer = text.closing(opener) if opener else None
    if not (found and opener and closer):
        return False
    empty = _EMPTY.match(text.code, closer.end)
    if not empty and text.token_at(closer.end).text in (b"(", b"{", b"["):
        return False
    twin = _new_twin(context, True, bool(empty), bool(found[1]))
    before = text.code[max(start - 40, 0) : start]
    is_cast = re.search(rb"(\*\s*>\s*\(|\*\s*\)\s*\(?|\bnew\s*\()\s*\Z", before)
    cast = "" if is_cast else f"static_cast<{found[2].decode()} *>("
    context.edit(site, text, (start, opener.end), f"{cast}{twin}(")
    context.edit(
        site, text, (closer.start, empty.end() if empty else closer.end), ")" * (1 + bool(cast))
    )
    return True


def _construct(context: Context, use: Constructed) -> bool:
    """It would leave the pointer null or indeterminate, so it becomes a cast or an assignment."""
    site, struct = use.site, context.spelling
    place = _text_at(context, site)
    found = _PLACEMENT.match(place[0].code, place[1]) if place else None
    if not (place and found):
        return False
    text, start = place
    closer = text.closing(text.token_at(found.end()))
    named = _TYPE.match(text.code, closer.end) if closer else None
    if not (closer and named):
        return False
    opener = text.token_at(named.end())
    if opener.text not in (b"(", b"{", b"["):
        cast = "static_cast" if use.is_untyped else "reinterpret_cast"
        context.edit(site, text, (start, found.end()), f"{cast}<{struct} *>")
        context.edit(site, text, (closer.end, named.end()), "")
        return True
    end = text.closing(opener)
    if end is None or opener.text == b"[" or reaches_array(context, text, opener.end, end.start):
        return False
    twin, assign = context.function("construct"), assignment_twin(context)
    body = [f"{assign}(({struct} *)object, &from);", f"return ({struct} *)object;"]
    head = f"{struct} *{twin}(void *object, {struct} from)"
    context.helpers[twin] = function_text(context, context.style, head, body)
    context.edit(site, text, (start, found.end()), twin)
    context.edit(site, text, (closer.start, closer.end), ",")
    context.edit(
        site,
        text,
        (end.start, end.end),
        f"{_omitted(context, text, opener, end)}{end.text.decode()})",
    )
    return True


def _omitted(context: Context, text: SourceText, opener: Token, closer: Token) -> str:
    """Compilers warn about members that a temporary's list leaves out."""
    inside, fields = text.code[opener.end : closer.start].strip(), context.target.record.fields
    is_flat = not any(isinstance(field.type, (Array, Struct)) for field in fields[:-1])
    if not is_flat or not re.fullmatch(rb"[^.({][^({]*(?<!,)", inside):
        return ""
    return ", {}" * (len(fields) - 1 - inside.count(b","))


def reaches_array(context: Context, text: SourceText, start: int, end: int) -> bool:
    """Whether an initializer list may. Commas at any depth are counted."""
    words = [token.text for token in text.tokens(start, end)]
    bodies = (m for word in words for m in context.tree.macros.reachable_from(word))
    commas = words.count(b",") + sum(
        context.tree[m.path].code.count(b",", m.body, m.end) for m in bodies
    )
    is_long = bool(words) and commas + 1 >= len(context.target.record.fields)
    return is_long or context.target.array.encode() in words


def _delete(context: Context, call: Call) -> bool:
    site = call.site
    if not (place := _text_at(context, site)):
        return False
    text, start = place
    operator, expression = _OPERATOR.match(text.code, start), _DELETE_ARRAY.match(text.code, start)
    if not (operator or expression) or len(call.arguments) > 2:
        return False
    is_array, is_sized = not operator or bool(operator[2]), len(call.arguments) > 1
    twin = context.function("delete" + "_array" * is_array + "_sized" * is_sized)
    body = [
        f"memshift_object_release(&{context.layout}, object);",
        f"::operator delete{'[]' * is_array}(object);",
    ]
    define_for_cxx(context, twin, f"void {twin}(void *object{', size_t' * is_sized})", body)
    if operator:
        context.edit(site, text, (_with_scope(text, start), operator.end()), twin)
    elif expression:
        end = text.code.index(b";", start)
        context.edit(site, text, (start, expression.end()), twin + "(")
        context.edit(site, text, (end, end), ")")
    return True
