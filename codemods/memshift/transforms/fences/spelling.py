"""The edits that give one call its newer name, or another scope."""

from dataclasses import dataclass

from memshift.project.fence_rules import SCOPES, Dialect, Scope, Successor
from memshift.transforms.device.changes import Blocked
from memshift.transforms.device.outline import outline_of
from memshift.transforms.device.piece import Splice
from memshift.transforms.device.syntax import (
    GLOBAL,
    base_name,
    declaration_of,
    is_cast,
    postfix_end,
    type_before,
)
from memshift.transforms.device.tokens import Token, texts
from memshift.transforms.fences.sites import Site

_BY_HAND = "Change the scope by hand, and keep the marker."
_PLAIN = frozenset({b"volatile", b"const", b"restrict", b"__restrict", b"*", *GLOBAL})
_ATOMIC_TYPES = {
    (b"int",): b"atomic_int",
    (b"uint",): b"atomic_uint",
    (b"unsigned",): b"atomic_uint",
    (b"unsigned", b"int"): b"atomic_uint",
    (b"float",): b"atomic_float",
}


@dataclass(frozen=True)
class Spelling:
    splices: tuple[Splice, ...] = ()
    name: str = ""
    """The function that is called afterwards, if that is another."""
    successor: Successor | None = None
    preambles: tuple[bytes, ...] = ()
    """The macros and helpers that must come before it."""


def as_successor(site: Site, scope: Scope | None = None) -> Spelling:
    """With the scope that it had, unless one is given."""
    successor, old = site.rule.successor, site.entry.name
    assert successor
    own = site.entry.scope or site.rule.scope
    name = successor.name.format(
        name=old, bare_name=old.lstrip("_"), operation=old.rpartition("_")[2]
    )
    splices = [Splice(site.first.start, site.name.end, name.encode())]
    if successor.casts_to_atomic:
        splices += _cast_to_atomic(site)
    if not (successor.same_scope_is_implied and scope in (None, own)):
        chosen = scope or own
        word = _spelt(site.entry.dialect, chosen) if chosen else ""
        splices.append(appended(site, successor.arguments.format(scope=word)))
    return Spelling(tuple(splices), name, successor)


def with_scope(site: Site, scope: Scope) -> Spelling:
    rule, dialect = site.rule, site.entry.dialect
    if site.scope == scope:
        return Spelling()
    if site.ptx:
        return _ptx_with_scope(site, scope)
    if rule.suffixes:
        name = site.entry.stem + rule.suffixes[scope]
        last = name.rpartition("::")[2]
        return Spelling((Splice(site.name.start, site.name.end, last.encode()),), name)
    if site.atomic_type:
        _require_own_type(site)
    if site.scope_tokens and site.scope:
        return Spelling((scope_constant(dialect, site.scope_tokens[-1], scope),))
    if site.scope_tokens:
        message = f"a macro or a variable gives the scope of `{site.entry.name}`"
        raise Blocked(site.name, "fence-scope", message, "Put the marker where the scope is named.")
    if site.atomic_type:
        closer = site.atomic_type[-1].start
        return Spelling((Splice(closer, closer, b", " + _spelt(dialect, scope).encode()),))
    if rule.scope_argument == len(site.arguments):
        return Spelling((appended(site, _spelt(dialect, scope)),))
    if rule.successor and dialect.scopes:
        return as_successor(site, scope)
    message = f"`{site.entry.name}` has no form that takes a scope and the same arguments"
    raise Blocked(site.name, "fence-scope", message, _BY_HAND)


def _ptx_with_scope(site: Site, scope: Scope) -> Spelling:
    if not all(instruction.plain for instruction in site.ptx):
        message = "this PTX fence is a proxy's, or a macro gives its scope"
        raise Blocked(site.name, "fence-scope", message, _BY_HAND)
    return Spelling(tuple(each.rescoped(scope) for each in site.ptx if each.scope != scope))


def scope_constant(dialect: Dialect, token: Token, scope: Scope) -> Splice:
    rows = [row for row in dialect.scopes if token.spelling.decode() in row.values()]
    return Splice(token.start, token.end, (rows or dialect.scopes)[0][scope].encode())


def is_narrower(first: str | None, second: str | None) -> bool:
    widths: tuple[str | None, ...] = ("narrower", *SCOPES)
    return first is not None and second is not None and widths.index(first) < widths.index(second)


def _spelt(dialect: Dialect, scope: Scope) -> str:
    return dialect.scope_prefix + dialect.scopes[0][scope]


def appended(site: Site, arguments: str) -> Splice:
    closer = site.opener.partner
    # After an `#endif` among the arguments, the new ones must stand outside it too.
    conditional = site.piece.text.directives_in(closer.previous.end, closer.start)
    at = closer.start if conditional else closer.previous.end
    return Splice(at, at, (b", " if site.arguments else b"") + arguments.encode())


def _require_own_type(site: Site) -> None:
    """The scope of a `cuda::atomic_ref` is part of its type, which other calls may share."""
    receiver = site.name.previous.previous
    if receiver.is_name:
        declaration = declaration_of(receiver)
        uses = [
            t
            for t in outline_of(site.piece).named[receiver.text]
            if declaration_of(t) is declaration
        ]
        if (
            len(uses) > 2
            or declaration.parent.text != b"{"
            or site.atomic_type[0].text == b"atomic"
        ):
            message = (
                f"the scope is part of the type of `{receiver.label}`, which other code shares"
            )
            raise Blocked(site.name, "fence-scope", message, "Put the marker on its declaration.")


def _cast_to_atomic(site: Site) -> list[Splice]:
    pointer = site.argument(0)
    name = base_name(pointer)
    casts = (t for t in pointer if is_cast(t) and (t is pointer[0] or t.start < name.start))
    if outermost := next(casts, None):
        declared = outermost.inside()
    else:
        plain = name and not {b".", b"->"} & set(texts(name.through(postfix_end(name))))
        declaration, branches = declaration_of(name), site.piece.branches_at
        is_sure = set(branches(declaration.start)) <= set(branches(name.start))
        declared = type_before(declaration) if plain and is_sure else []
    words = texts(declared)
    atomic = _ATOMIC_TYPES.get(tuple(word for word in words if word not in _PLAIN))
    if not atomic or GLOBAL.isdisjoint(words):
        message = f"`{site.entry.name}` is not seen to work on a global `int`, `uint` or `float`"
        raise Blocked(site.name, "fence-scope", message, "Cast its first argument to its type.")
    space = b"__global" if b"__global" in words else b"global"
    cast, start, end = b"(volatile %b %b *)" % (space, atomic), pointer[0].start, pointer[-1].end
    operand = pointer[1] if pointer[0].text == b"&" else pointer[0]
    is_macro_argument = site.routine and site.routine.is_macro
    if operand.is_name and postfix_end(operand) is pointer[-1] and not is_macro_argument:
        return [Splice(start, start, cast)]
    return [Splice(start, start, cast + b"("), Splice(end, end, b")")]
