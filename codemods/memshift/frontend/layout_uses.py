"""Expressions that depend on a struct's layout: accesses, `sizeof`, `offsetof`, assignment."""

from typing import Literal

from memshift.core.sites import Site
from memshift.frontend import kinds
from memshift.frontend.lowering import Lowering
from memshift.frontend.syntax import Node
from memshift.ir.declarations import Field
from memshift.ir.layout_uses import Assignment, FieldUse, Instance, Measure, Purpose, Unsupported
from memshift.ir.ops import NOTHING, Size, Value
from memshift.ir.types import (
    SIZE,
    UNKNOWN,
    VOID_POINTER,
    Array,
    Code,
    Integer,
    Pointer,
    Struct,
    Type,
    element_of,
    target_of,
)

_ADDRESSABLE = (kinds.SUBSCRIPT, kinds.COMPOUND_LITERAL, kinds.NAME, kinds.MEMBER)


def note_field(at: Lowering, member: Node, field: Field, is_forwarded: bool = False) -> None:
    """With `is_forwarded`, a template takes the array by reference and wants only a pointer."""
    user, site = member.user(), at.site(member)
    purpose: Purpose = "other"
    outer, spelling, index = None, "", None
    if not field.trailing or is_forwarded:
        purpose = "element"
    elif user.kind == kinds.SIZE_OF:
        outer = at.site(user)
        purpose = "other" if b"align" in _token(at, outer).lower() else "size"
    elif user.kind == kinds.UNARY and user.operator == "&":
        purpose = "converted-address" if _is_converted(at, user) else "address"
        outer, spelling = at.site(user), at.types.spelling(at.clang.getCursorType(user.cursor))
    elif decays_in(at, user) and not _picks_by_constness(at, member):
        purpose, subscript = "element", user.user()
        if subscript.kind == kinds.SUBSCRIPT and subscript.children[-1].kind == kinds.INTEGER:
            index = subscript.children[-1].constant
    null_base = _null_base(at, member) if at.evaluated else None
    is_const = field.trailing and at.types.points_at_const(member)
    at.out.layout_uses.append(
        FieldUse(
            field.owner, field.name, site, purpose, outer, null_base, spelling, index, is_const
        )
    )
    if field.trailing and at.evaluated and not null_base and _initializes_a_static(at, member):
        message = "the array's address initializes a static variable, and would not be constant"
        at.out.layout_uses.append(Unsupported("unsupported-use", field.owner, site, message))


def _initializes_a_static(at: Lowering, member: Node) -> bool:
    """Whether it is in the initializer of a static variable."""
    node = member
    while node.kind in kinds.EXPRESSIONS and node.parent is not node:
        node = node.parent
    return node.kind == kinds.VARIABLE and at.named(node).symbol is not None


def decays_in(at: Lowering, user: Node) -> bool:
    """In C++ a conversion may only add `const`, and a template's text has no conversions yet."""
    choice = user.user() if user.kind == kinds.UNEXPOSED else user
    if choice.kind == kinds.CONDITIONAL and isinstance(at.type_of(choice), Array):
        return decays_in(at, choice.user())  # `p ? p->text : ""`, where both have one element
    if user.kind == kinds.UNEXPOSED:
        return not isinstance(at.type_of(user), Array)
    is_dependent = user.kind in kinds.EXPRESSIONS and at.type_of(user) is UNKNOWN
    return user.kind == kinds.INITIALIZER_LIST or is_dependent


def _picks_by_constness(at: Lowering, member: Node) -> bool:
    """The array of a const struct is const. What its pointer points at will not be."""
    if at.evaluated or not at.types.points_at_const(member):
        return False
    node = member
    while node.parent.kind != kinds.GENERIC and node.parent.kind in kinds.EXPRESSIONS:
        node = node.parent
        if not isinstance(at.type_of(node), (Pointer, Array)) and node.user().operator != "&":
            return False
    return node.parent.kind == kinds.GENERIC and node.parent.operands[0] is node


def _is_converted(at: Lowering, address: Node) -> bool:
    """Only the address matters, not that it is the address of an array."""
    user = address.user()
    if user.kind == kinds.CALL:
        callee = target_of(at.type_of(user.children[0]))
        extra = user.children[1 + len(callee.parameters) :] if isinstance(callee, Code) else []
        return any(each.bare() is address for each in extra)
    if user.kind not in (kinds.CAST, kinds.UNEXPOSED) or user.children[-1] is not address:
        return False
    target = at.type_of(user)
    return isinstance(target, Integer) or target is VOID_POINTER or user.kind == kinds.CAST


def _null_base(at: Lowering, member: Node) -> Site | None:
    base = member.children[0].bare() if member.children else member
    if base.kind != kinds.CAST:
        return None
    while base.kind == kinds.CAST and base.operands:
        base = base.operands[-1].bare()
    is_null = base.kind == kinds.INTEGER and not base.constant
    return at.syntax.start(member.cursor) if is_null else None


def measure_size(at: Lowering, node: Node) -> Value:
    site, size = at.site(node), node.constant
    keyword = _token(at, site)
    if keyword == b"noexcept":
        return NOTHING
    named = [child for child in node.children if child.kind == kinds.TYPE_NAME]
    # In `Outer::Inner`, the scope is named first.
    operand = named[-1] if named else node.children[0] if node.children else None
    while operand and operand.kind == kinds.PARENTHESES:
        operand = operand.children[0]
    type_ = at.type_of(operand) if operand else UNKNOWN
    parts = (at.site(operand),) if operand else ()
    record = at.types.record(element_of(type_))
    what: Literal["size", "array-size", "alignment"] = "size"
    if named and any(_has_star(at, place) for place in (site, *parts)):
        type_ = Pointer(element_of(type_))
    elif b"align" in keyword.lower() or (not keyword and record and size == record.alignment):
        what = "alignment"
    elif operand and operand.kind == kinds.MEMBER and isinstance(type_, Array):
        field = at.types.field_named_by(operand)
        if field and field.trailing:
            what, type_ = "array-size", field.owner
    elif record and (size != record.size or isinstance(type_, Array)):
        if record.last_field and (isinstance(type_, Array) or size is None or size > record.size):
            at.out.layout_uses.append(Instance(record.type, site, "an array of them is measured"))
        type_ = Array(record.type, None)
    return _measured(at, Measure(what, type_, site, parts), size)


def _measured(at: Lowering, measure: Measure, size: int | None) -> Value:
    at.out.layout_uses.append(measure)
    return at.emit(Size(at.out.new(SIZE), at.out.current, measure, size))


def _token(at: Lowering, site: Site) -> bytes:
    """Of a macro in a system header, the macro's name."""
    for path, offset in ((site.spelled_path, site.spelled_offset), (site.path, site.offset)):
        if path in at.tree:
            return at.tree[path].token_at(offset).text
    return b""


def _has_star(at: Lowering, site: Site) -> bool:
    """`sizeof(T)` and `sizeof(T *)` have the same children, so the text has to tell."""
    if site.spelled_path not in at.tree:
        return False
    for token in at.tree[site.spelled_path].tokens(site.spelled_offset):
        if token.text in (b"*", b")", b",", b"[", b";"):
            return token.text == b"*"
    return False


def measure_offset(at: Lowering, node: Node) -> Value:
    names = [child for child in node.children if child.kind == kinds.FIELD_NAME]
    fields = [(field, at.site(n)) for n in names if (field := at.types.field_named_by(n))]
    if not fields:
        return at.out.new(SIZE)
    at.out.layout_uses += [FieldUse(f.owner, f.name, site, "offset") for f, site in fields]
    first, sites = fields[0][0], tuple(site for _, site in fields)
    measure = Measure(
        "array-offset" if first.trailing else "member-offset", first.owner, at.site(node), sites
    )
    return _measured(at, measure, node.constant)


def is_assigned_literal(literal: Node) -> bool:
    node = literal
    while node.parent.kind in (kinds.PARENTHESES, kinds.UNEXPOSED) and node.parent is not node:
        node = node.parent
    return node.parent.operator == "=" and node.parent.children[-1] is node


def note_assignment(at: Lowering, node: Node, type_: Type) -> None:
    if not (at.evaluated and isinstance(type_, Struct) and at.types.has_trailing_array(type_)):
        return
    target, source = node.children[0], node.children[-1]
    inner, user = source.bare(), node.user()
    has_address = inner.kind in _ADDRESSABLE or (inner.kind, inner.operator) == (kinds.UNARY, "*")
    unused = user.kind in kinds.STATEMENTS and user.kind != kinds.RETURN
    unused |= "," in (user.operator, user.user().operator)
    sites = at.syntax.start(target.cursor), at.syntax.start(source.cursor)
    fills = inner.kind == kinds.COMPOUND_LITERAL and _fills_array(at, inner.children[-1], type_)
    at.out.layout_uses.append(Assignment(type_, *sites, has_address and unused, fills))


def _fills_array(at: Lowering, initializers: Node, type_: Type) -> bool:
    record = at.types.record(type_)
    names = [field.name for field in record.fields] if record else []
    position = 0
    for child in initializers.children:
        if child.children and child.children[0].kind == kinds.FIELD_NAME:
            name = at.syntax.name(child.children[0].cursor)
            position = names.index(name) if name in names else position
        if position >= len(names) - 1:
            return True
        position += 1
    return False
