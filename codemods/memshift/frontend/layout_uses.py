"""Expressions that depend on a struct's layout: accesses, `sizeof`, `offsetof`, assignment."""

from typing import Literal

from memshift.facts import Access, Assignment, Instance, Measure, Nodes, Site, Use, stored_type
from memshift.frontend import kinds
from memshift.frontend.recorder import Recorder
from memshift.frontend.syntax import Node

_STATEMENTS = range(200, 300)
_ADDRESSABLE = (kinds.SUBSCRIPT, kinds.COMPOUND_LITERAL, kinds.NAME, kinds.MEMBER)


def operator_of(out: Recorder, node: Node) -> str:
    if node.kind == kinds.UNARY:
        return kinds.UNARY_OPERATORS[out.clang.getCursorUnaryOperatorKind(node.cursor)]
    if node.kind in (kinds.BINARY, kinds.COMPOUND_ASSIGNMENT):
        return kinds.BINARY_OPERATORS[out.clang.getCursorBinaryOperatorKind(node.cursor)]
    return ""


def without_conversions(node: Node) -> Node:
    while node.kind in (kinds.PARENTHESES, kinds.UNEXPOSED) and len(node.children) == 1:
        node = node.children[0]
    return node


def record_access(out: Recorder, member: Node, name: str, record: str, base: Nodes) -> None:
    user = member.user()
    use: Use = "other"
    outer, spelling, index = None, "", None
    if user.kind == kinds.SIZE_OF:
        use, outer = "size", out.syntax.site(user.cursor)
    elif user.kind == kinds.UNARY and operator_of(out, user) == "&":
        use = "converted-address" if _is_converted(out, user) else "address"
        outer = out.syntax.site(user.cursor)
        spelling = out.types.spelling(out.clang.getCursorType(user.cursor))
    elif _decays_in(out, user):
        use = "element"
        subscript = user.user()
        if subscript.kind == kinds.SUBSCRIPT and subscript.children[-1].kind == kinds.INTEGER:
            index = out.syntax.integer(subscript.children[-1].cursor)
    null_base = _null_base(out, member) if out.evaluated else None
    site = out.syntax.site(member.cursor)
    out.facts.append(Access(record, name, site, use, outer, null_base, spelling, index, base))


def _decays_in(out: Recorder, user: Node) -> bool:
    """In C++ a conversion may only add `const`, and a template's text has no conversions yet."""
    if user.kind == kinds.UNEXPOSED:
        return out.types.of_node(user)[0] != "["
    return user.kind == kinds.INITIALIZER_LIST or (
        user.kind in kinds.EXPRESSIONS and out.types.of_node(user) == "?"
    )


def _is_converted(out: Recorder, address: Node) -> bool:
    """Only the address matters, not that it is the address of an array."""
    user = address.user()
    if user.kind not in (kinds.CAST, kinds.UNEXPOSED) or address.bare() not in (
        child.bare() for child in user.children[-1:]
    ):
        return False
    target = out.types.of_node(user)
    return target[0] == "i" or target == "*void" or user.kind == kinds.CAST


def _null_base(out: Recorder, member: Node) -> Site | None:
    base = without_conversions(member.children[0]) if member.children else member
    if base.kind != kinds.CAST:
        return None
    while base.kind == kinds.CAST and base.operands:
        base = without_conversions(base.operands[-1])
    is_null = base.kind == kinds.INTEGER and not out.syntax.integer(base.cursor)
    return out.syntax.start(member.cursor) if is_null else None


def measure_size(out: Recorder, node: Node) -> Nodes:
    site = out.syntax.site(node.cursor)
    keyword = _token(out, site)
    if b"align" in keyword.lower() or keyword == b"noexcept":
        return ()
    named = [child for child in node.children if child.kind == kinds.TYPE_NAME]
    operand = named[0] if named else node.children[0].bare() if node.children else None
    type_ = out.types.of_node(operand) if operand else "?"
    size = out.syntax.integer(node.cursor)
    parts = (out.syntax.site(operand.cursor),) if operand else ()
    what: Literal["size", "array-size"] = "size"
    if operand and operand.kind == kinds.MEMBER and type_[0] == "[":
        field = out.clang.getCursorReferenced(operand.cursor)
        if field.kind == kinds.FIELD and out.field(field)[3]:
            what, type_ = "array-size", out.field(field)[2]
    elif operand and (record := out.types.record(stored_type(type_))):
        if named and any(_has_star(out, place) for place in (site, *parts)):
            type_ = "*" + type_
        elif size != record.size or type_[0] == "[":
            if record.last_field and (type_[0] == "[" or size is None or size > record.size):
                out.facts.append(Instance(record.type, site, "an array of them is measured"))
            type_ = "[" + type_
    name = out.value(node, "size", (), "i8", type_, size)
    out.facts.append(Measure("".join(name), what, type_, site, parts))
    return name


def _token(out: Recorder, site: Site) -> bytes:
    if site.spelled_path not in out.tree:
        return b""
    return out.tree[site.spelled_path].token_at(site.spelled_offset).text


def _has_star(out: Recorder, site: Site) -> bool:
    """`sizeof(T)` and `sizeof(T *)` have the same children, so the text has to tell."""
    if site.spelled_path not in out.tree:
        return False
    for token in out.tree[site.spelled_path].tokens(site.spelled_offset):
        if token.text in (b"*", b")", b",", b"[", b";"):
            return token.text == b"*"
    return False


def measure_offset(out: Recorder, node: Node) -> Nodes:
    names = [child for child in node.children if child.kind == kinds.FIELD_NAME]
    fields = [out.field(out.clang.getCursorReferenced(name.cursor)) for name in names]
    sites = tuple(out.syntax.site(name.cursor) for name in names)
    for (_, name, record, trailing), site in zip(fields, sites, strict=True):
        if trailing or name in out.watched:
            out.facts.append(Access(record, name, site, "offset"))
    _, _, record, trailing = fields[0]
    value = out.value(node, "size", (), "i8", record, out.syntax.integer(node.cursor))
    site = out.syntax.site(node.cursor)
    out.facts.append(
        Measure(
            "".join(value), "array-offset" if trailing else "member-offset", record, site, sites
        )
    )
    return value


def is_assigned_literal(out: Recorder, literal: Node) -> bool:
    node = literal
    while node.parent and node.parent.kind in (kinds.PARENTHESES, kinds.UNEXPOSED):
        node = node.parent
    user = node.parent
    return bool(user and operator_of(out, user) == "=" and user.children[-1] is node)


def record_assignment(out: Recorder, node: Node, type_: str, objects: Nodes) -> None:
    target, source = node.children[0], node.children[-1]
    inner = without_conversions(source)
    has_address = inner.kind in _ADDRESSABLE or (
        inner.kind == kinds.UNARY and operator_of(out, inner) == "*"
    )
    user = node.user()
    unused = user.kind in _STATEMENTS and user.kind != kinds.RETURN
    unused |= operator_of(out, user) == "," or operator_of(out, user.user()) == ","
    sites = out.syntax.start(target.cursor), out.syntax.start(source.cursor)
    fills = inner.kind == kinds.COMPOUND_LITERAL and _fills_array(out, inner.children[-1], type_)
    out.facts.append(Assignment(type_, *sites, has_address and unused, fills, objects))


def _fills_array(out: Recorder, initializers: Node, type_: str) -> bool:
    record = out.types.record(type_)
    names = [field.name for field in record.fields] if record else []
    position = 0
    for child in initializers.children:
        if child.children and child.children[0].kind == kinds.FIELD_NAME:
            name = out.syntax.name(child.children[0].cursor)
            position = names.index(name) if name in names else position
        if position >= len(names) - 1:
            return True
        position += 1
    return False
