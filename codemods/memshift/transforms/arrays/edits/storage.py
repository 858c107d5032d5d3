"""A variable of the struct's type gets a second variable to hold its array."""

import re
from collections import Counter

from memshift.core.model import Edit
from memshift.core.sites import Site
from memshift.csource.text import SourceText, Token, words_of
from memshift.ir.declarations import Symbol
from memshift.ir.layout_uses import Instance
from memshift.ir.ops import Local, Member
from memshift.ir.types import Array, Struct, Type, element_of
from memshift.transforms.arrays.checks.array_uses import array_uses
from memshift.transforms.arrays.edits.context import Context
from memshift.transforms.arrays.edits.old_layout import has_exact_spare, may_have_spare
from memshift.transforms.arrays.edits.tail import element_spelling
from memshift.transforms.arrays.edits.twins import assignment_twin
from memshift.transforms.arrays.edits.wrappers import declarator
from memshift.transforms.arrays.verdicts import RoomyVariable

_DECLARATOR = re.compile(rb'(\w+)\s*(=\s*\{[^;"]*\}\s*)?;')
_Span = tuple[int, int]


def add_storage(context: Context) -> None:
    backed = context.target.usage.backed
    initialized = Counter(each.variable for each in backed if _has_initializer(context, each))
    for instance in sorted(backed, key=lambda each: each.site):
        is_tentative = initialized[instance.variable] and not _has_initializer(context, instance)
        if not is_tentative and (problem := _add(context, instance)):
            message = f"{instance.what} cannot be given an array: {problem}"
            context.target.block("by-value", instance.site, message)
    for variable in context.target.usage.roomy:
        if not _add_behind(context, variable):
            message = "a variable that holds it with room for its array has no plain declaration"
            context.target.block("by-value", variable.site, message)


def _add_behind(context: Context, variable: RoomyVariable) -> bool:
    """The storage is as large as the whole variable, and so follows its declaration."""
    site, text = variable.site, context.tree[variable.site.path]
    found = _DECLARATOR.match(text.code, site.offset)
    if not found or site.in_macro or context.is_c89 or not _can_follow(context, site):
        return False
    uses = (op.site for _, op, _ in array_uses(context.target))
    if any(use.path == site.path and site.offset <= use.offset < found.end() for use in uses):
        return False  # its initializer gives the array a value
    name, element = found[1].decode(), element_spelling(context.target)
    storage = context.names.fresh(f"{name}_{context.field}")
    bound = f"sizeof {name} / {context.tail.element_size} + 1"
    array = context.target.record.fields[-1].type
    zeros = "{{0}}" if isinstance(array, Array) and _is_aggregate(array.element) else "{0}"
    line = f"{_aligned(context)} {declarator(element, f'{storage}[{bound}]')}"
    lines = [f"{line} = {zeros};" if found[2] else line + ";"]
    lines.append(f"{name}.{variable.member}.{context.field} = {storage};")
    gap = _gap_after(text, site.offset, found.end())
    new = "".join(gap + context.style_at(site.path).spaced(each) for each in lines)
    context.edits.append(Edit(site.path, found.end(), found.end(), new.encode()))
    return True


def _gap_after(text: SourceText, start: int, end: int) -> str:
    """What goes before a statement that is added behind the one with this span."""
    line = text.data[text.line_start(start) : start]
    is_last = not text.data[end : text.line_end(end)].strip()
    return "\n" + line[: len(line) - len(line.lstrip())].decode() if is_last else " "


def _can_follow(context: Context, site: Site) -> bool:
    """Whether a statement that is put behind a declaration runs whenever that does."""
    text = context.tree[site.path]
    is_in_loop_head = any(text.enclosing_calls(site.offset))
    return not (is_in_loop_head or text.kept(site.offset) or _may_be_jumped_over(text, site.offset))


def _copy_into(context: Context, instance: Instance, name: Token, storage: str) -> bool:
    """`T copy = *p;` becomes a declaration and an assignment."""
    text = context.tree[instance.site.path]
    equals = text.token_at(name.end)
    first, end = text.token_at(equals.end), text.unary_end(equals.end)
    if equals.text != b"=" or end is None or text.token_at(end).text != b";":
        return False
    is_value = b"(" in text.code[first.start : end] and first.text != b"*"
    if instance.is_static or context.is_c89 or is_value or context.tree.macros.named(first.text):
        return False
    gap = _gap_after(text, name.start, text.token_at(end).end)
    call = f"{assignment_twin(context)}(&{name.text.decode()}, {'&' * (first.text != b'*')}"
    new = f"{{.{context.field} = {storage}}};{gap}{call}"
    stop = first.end if first.text == b"*" else first.start
    context.edits.append(Edit(text.path, first.start, stop, new.encode()))
    context.edits.append(Edit(text.path, end, end, b")"))
    return True


def _has_initializer(context: Context, instance: Instance) -> bool:
    text = context.tree[instance.site.path]
    return text.token_at(text.token_at(instance.site.offset).end).text == b"="


def _add(context: Context, instance: Instance) -> str | None:
    """Returns what stands in the way, if anything."""
    site, start = instance.site, instance.declaration
    text = context.tree[site.path]
    if site.in_macro or start is None or text.directive_at(site.spelled_offset):
        return "a macro declares it"
    first = _first_declarator(text, start.offset)
    name, before = text.token_at(site.offset), text.token_before(first)
    head = text.code[first : name.start]
    follows_statement = before.text in (b";", b"{", b"}", b"") or text.directive_at(before.start)
    if not follows_statement or b"{" in head.partition(b"=")[0] or b"thread" in head.lower():
        return "its declaration is not a plain one"
    if _names_own_array(context, instance, text, name):
        return "its initializer names its own array"
    storage = context.names.fresh(f"{name.text.decode()}_{context.field}")
    elements = _point_at(context, text, name, storage)
    if elements is None and b"const" not in head and _copy_into(context, instance, name, storage):
        elements = b""
    if elements is None:
        return "its initializer is not a list with a brace for each aggregate"
    blank = text.data[text.line_start(first) : first]
    gap = b" " if blank.strip() else b"\n" + blank
    lines = [_declaration(context, instance, storage, elements)]
    words = _words_in(context, elements)
    # The elements may depend on an earlier declarator, so the declaration is cut in two.
    comma = text.token_before(name.start)
    is_cut = bool(words) and b"," in head
    specifiers = _specifiers(text, first)
    if (is_cut and comma.text != b",") or ((is_cut or name.text in words) and not specifiers):
        return "its declaration is not a plain one"
    if name.text in words:
        is_local = not isinstance(instance.variable, Symbol) or instance.variable.scope
        if is_local or not site.path.endswith(".c"):  # where it cannot be declared twice
            return "its elements name the variable itself"
        lines.insert(0, specifiers + b" " + name.text + b";")
    if is_cut:
        new = gap.join((b";", *lines, specifiers))
        new += b" " * (comma.end == name.start)
        context.edits.append(Edit(site.path, comma.start, comma.end, new))
    else:
        context.edits.append(Edit(site.path, first, first, gap.join(lines) + gap))
    return None


def _names_own_array(context: Context, instance: Instance, text: SourceText, name: Token) -> bool:
    """As `{.cursor = self.data}` does, which would read the pointer before it is set."""
    target, opener = context.target, text.token_at(text.token_at(name.end).end)
    closer = text.closing(opener) if opener.text == b"{" else None
    return closer is not None and any(
        isinstance(variable := body.definitions.get(body.plain(base)), Local)
        and variable.site == instance.variable
        and op.site in target.index.field_uses_at
        and opener.start < op.site.offset < closer.start
        for body, op, base in array_uses(target)
    )


def _words_in(context: Context, elements: bytes) -> set[bytes]:
    """The names in an initializer, and in the macros that it uses."""
    words = {token.text for token in SourceText("", elements).tokens(0) if _is_name(token)}
    macros = (macro for word in words for macro in context.tree.macros.reachable_from(word))
    return words.union(*(macro.words for macro in macros))


def _is_name(token: Token) -> bool:
    return token.is_word and not token.text[:1].isdigit()


def _specifiers(text: SourceText, first: int) -> bytes:
    """What all the declarators of a declaration share. Empty unless that is only words."""
    words: list[bytes] = []
    for token in text.tokens(first):
        if token.text == b"*":
            return b" ".join(words)
        if not token.is_word:
            return b" ".join(words[:-1]) if token.text in (b"=", b",", b"[") else b""
        words.append(token.text)
    return b""


def _first_declarator(text: SourceText, start: int) -> int:
    """libclang starts the `b` of `T a, b;` at its own name, so go back to the type."""
    if text.token_before(start).text != b",":
        return start
    depth = 0
    while (token := text.token_before(start)).text and not text.directive_at(token.start):
        is_list_end = token.text == b"}" and (depth or text.token_at(token.end).text == b",")
        if not depth and token.text in (b";", b"{", b"(", b"}") and not is_list_end:
            break
        depth += (token.text in (b")", b"}")) - (token.text in (b"(", b"{"))
        start = token.start
    return start


def _may_be_jumped_over(text: SourceText, declaration: int) -> bool:
    """Whether its block goes on to a label that an earlier `goto` names, or to a `case`."""
    code, depth, end = text.code, 0, len(text.code)
    for found in re.compile(rb"[{}]|\bcase\b|\bdefault\s*:").finditer(code, declaration):
        depth += (found[0] == b"{") - (found[0] == b"}")
        if depth < 0:
            end = found.start()
            break
        if not depth and found[0] != b"}":
            return True
    labels = set(re.findall(rb"(\w+)\s*:", code[declaration:end]))
    start = max(code.rfind(b"\n}", 0, declaration), 0)
    taken = re.findall(rb"(?:\bgoto\s|&&)\s*(\w+)", code[start:declaration])
    return not labels.isdisjoint(taken)


def _declaration(context: Context, instance: Instance, storage: str, elements: bytes) -> bytes:
    record, element = context.target.record, element_spelling(context.target)
    array = record.fields[-1]
    if elements and not record.bound:
        bound = _for_initializer(context, element, elements)
    elif has_exact_spare(context) or (context.landmark and "OLD_SIZE" in context.macros):
        # The old tail padding was part of the object too, and later members can bring some.
        tail = f"{context.macro('OLD_SIZE')} - {context.macro('OLD_OFFSET')}"
        bound = f"({tail}) / sizeof({element}) + 1"
    elif context.tail.count and not context.tail.has_spare:
        bound = context.tail.count
    else:
        bound = _with_padding(context)
    aligned = _aligned(context)
    line = f"{'static ' * instance.is_static}{aligned} {declarator(element, f'{storage}[{bound}]')}"
    is_nested = isinstance(array.type, Array) and _is_aggregate(array.type.element)
    zeros = b"" if instance.is_static else b" = {{0}}" if is_nested else b" = {0}"
    style = context.style_at(instance.site.path)
    value = b" = " + elements if elements else zeros
    return style.spaced(line).encode() + value + style.spaced(";").encode()


def _for_initializer(context: Context, element: str, elements: bytes) -> str:
    """The bound of a flexible array. A copy of the struct also takes in the old tail padding."""
    is_copied = any(not isinstance(op, Member) for _, op, _ in array_uses(context.target))
    if not (is_copied and may_have_spare(context)):
        return ""
    value = b" ".join(elements.splitlines()).decode(errors="surrogateescape")
    whole = f"({declarator(element, '[]')}){value}" if value.startswith("{") else value
    return f"(sizeof({whole}) + sizeof({context.spelling})) / {context.tail.element_size}"


def _aligned(context: Context) -> str:
    alignment = context.placement.alignment
    return f"MEMSHIFT_ALIGNED({'MEMSHIFT_LARGEST_PAGE' if alignment == 'page' else alignment})"


def _with_padding(context: Context) -> str:
    """A bound with an element for each spare byte, which is enough whatever an element's size."""
    count, spare = context.tail.count or "0", context.tail.spare
    is_number = count.isdigit() and spare.isdigit()
    return str(max(int(count) + int(spare), 1)) if is_number else f"{count} + {spare} + 1"


def _is_aggregate(type_: Type) -> bool:
    return isinstance(type_, (Array, Struct))


def _point_at(context: Context, text: SourceText, name: Token, storage: str) -> bytes | None:
    """Makes the initializer name the storage. Returns what it gave the array before."""
    *header, array = context.target.record.fields
    zero = "{0}, " if _is_aggregate(element_of(array.type)) else "0, "
    in_order = zero * bool(context.landmark) + storage

    def edit(start: int, end: int, new: str) -> None:
        context.edits.append(Edit(text.path, start, end, new.encode()))

    def rest(given: int) -> str:
        if not context.is_c89:
            return f".{context.field} = {storage}"
        return ", ".join(
            [*("{0}" if _is_aggregate(f.type) else "0" for f in header[given:]), in_order]
        )

    equals = text.token_at(name.end)
    if equals.text in (b";", b","):
        edit(name.end, name.end, f" = {{{rest(0)}}}")
        return b""
    opener = text.token_at(equals.end)
    closer = text.closing(opener) if (equals.text, opener.text) == (b"=", b"{") else None
    if closer is None or text.directives_in(opener.start, closer.end):
        return None
    items = _items(text, opener, closer)
    if any(_may_be_several(context, text, item) for item in items):
        return None
    names, position = [field.name for field in context.target.record.fields], 0
    for number, (start, end) in enumerate(items):
        first, second, *_ = [*text.tokens(start, end), closer]
        if first.text == b".":
            position = names.index(second.text.decode()) if second.text.decode() in names else 0
            value = text.token_at(text.code.index(b"=", start) + 1).start
            if position == len(header) and text.token_at(second.end).text != b"=":
                return None
            if position == len(header):
                edit(second.start, second.end, context.field)
            start = value
        elif position <= len(header) and first.text not in (b"{", b'"'):
            is_aggregate = position == len(header) or _is_aggregate(header[position].type)
            if is_aggregate and (number or len(items) > 1 or context.is_c89):
                return None
        if position == len(header) and text.code[start : start + 1] in b'{"':
            edit(start, end, storage if first.text == b"." else in_order)
            return text.data[start:end].replace(b"\r\n", b"\n")
        if position >= len(header) and header:
            return None
        position += 1
    last = items[-1][1] if items else opener.end
    edit(last, last, ", " * bool(items) + rest(position))
    return b""


def _may_be_several(context: Context, text: SourceText, item: _Span) -> bool:
    """Whether a macro in it may bring a comma or a designator, and so hide which member is next."""
    tree = context.tree
    words = words_of(_outside_brackets(text.code[slice(*item)]))
    macros = (macro for word in words for macro in tree.macros.reachable_from(word))
    bodies = (_outside_brackets(tree[m.path].code[m.body : m.end]) for m in macros)
    return any(re.search(rb"[,=]|__VA_ARGS__", body) for body in bodies)


def _outside_brackets(code: bytes) -> bytes:
    while (flatter := re.sub(rb"\([^(){}]*\)|\{[^(){}]*\}", b" ", code)) != code:
        code = flatter
    return code


def _items(text: SourceText, opener: Token, closer: Token) -> list[_Span]:
    spans: list[_Span] = []
    start, token = None, text.token_at(opener.end)
    while token.text and token.start < closer.start:
        last = (text.closing(token) if token.text in (b"{", b"(", b"[") else None) or token
        if token.text == b",":
            start = None
        elif start is None:
            spans.append((start := token.start, last.end))
        else:
            spans[-1] = (start, last.end)
        token = text.token_at(last.end)
    return spans
