"""The struct's declaration in the text of an `ffi.cdef(...)`."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import libcst as cst
import pycparser
from pycparser import c_ast

from memshift.csource.text import SourceText
from memshift.transforms.arrays.mirrors.context import MirrorContext
from memshift.transforms.python.literals import runs_of
from memshift.transforms.python.syntax import argument
from memshift.transforms.python.values import Text

_STRUCT = re.compile(rb"\bstruct\s*(\w*)\s*\{")
_TYPEDEFS = re.compile(rb"[^;]*")
_FIRST_WORD = re.compile(r"[{;(]\s*(?:(?:const|volatile)\s+)*([A-Za-z_]\w*)(?=[\s*]+[\w(])")
_KEYWORDS = frozenset(
    [
        "struct",
        "union",
        "enum",
        "void",
        "char",
        "short",
        "int",
        "long",
        "float",
        "double",
        "signed",
        "unsigned",
        "_Bool",
    ]
)


class Declaration(NamedTuple):
    names: list[str]
    body: str
    start: int
    """Of its brace."""


def rewrite_cdefs(context: MirrorContext) -> None:
    flow, struct = context.flow, context.struct
    calls = flow.nodes(cst.Call)
    is_compiled = any(flow.callees(call) & {"ffi.set_source", "ffi.verify"} for call in calls)
    for call in (call for call in calls if "ffi.cdef" in flow.callees(call)):
        given = flow.read(argument(call, 0))
        texts = sorted((each for each in given if isinstance(each, Text)), key=lambda t: t.text)
        found = [_rewrite_text(context, call, text, is_compiled) for text in texts]
        is_waived = struct.options.rules_out(flow.file(call).path, "")
        if len(texts) < len(given) and not (any(found) or is_waived):
            message = f"this cdef is not written out, and may declare `{struct.name}`"
            context.block("doubtful-mirror", call, message)


def _rewrite_text(context: MirrorContext, call: cst.Call, text: Text, is_compiled: bool) -> bool:
    """Returns whether it declares the struct."""
    struct, file = context.struct, context.flow.file(text.node)
    runs = list(runs_of(file, text.node))
    value = b"".join(b"x" * len(run.value) if run.is_field else run.value for run in runs)
    places = [(run, offset) for run in runs for offset in run.offsets[:-1]]
    is_declared = False
    for names, body, start in _declarations(SourceText(file.path, value)):
        is_configured = any(struct.options.names(file.path, name) for name in names)
        is_meant = is_configured or any(map(struct.is_named_like, names))
        if any(struct.options.rules_out(file.path, name) for name in names):
            continue
        members, count = _members(body), len(struct.record.fields)
        last = members[-1] if members and isinstance(members[-1].type, c_ast.ArrayDecl) else None
        is_partial = re.search(r"\.\.\.\s*;", body)
        has_name = last is not None and last.name == struct.array
        is_whole = last is not None and (has_name if is_partial else len(members or ()) == count)
        if not is_meant and not (is_whole and has_name and count > 2):
            continue
        is_declared = True
        types = [context.flow.foreign.named_type(name) for name in names]
        if last and is_meant and (is_whole or is_configured):
            context.arrays |= dict.fromkeys(types, last.name)
            declarator = list(re.finditer(rf"\b{last.name}\s*\[[^]]*\](\s*\[)?", body))[-1]
            end = declarator.start(1) if declarator[1] else declarator.end()
            (run, first), (last_run, final) = (
                places[start + declarator.start()],
                places[start + end - 1],
            )
            if run is not last_run or not (
                is_compiled or struct.pointer_fits(_packing(context, call))
            ):
                context.block(
                    "mirror-use", text.node, "this cdef cannot be given the C's new layout"
                )
            context.follows_rename |= is_compiled and struct.new_name != struct.array
            name = struct.new_name if is_compiled else last.name
            pointer = f"(*{name})" if declarator[1] else f"*{name}"
            context.edit(
                text.node, pointer, "the cdef's array becomes a pointer", (first, final + 1)
            )
        elif is_meant and members is not None and (is_partial or len(members) < count):
            context.arrays |= {type_: context.arrays.get(type_, "") for type_ in types}
        else:
            message = f"`{names[0]}` in this cdef may or may not be `{struct.name}`"
            context.report.block("doubtful-mirror", file.path, places[start][1], message)
    return is_declared


def _declarations(text: SourceText) -> Iterator[Declaration]:
    for found in _STRUCT.finditer(text.code):
        closer = text.closing(text.token_at(found.end() - 1))
        rest = _TYPEDEFS.match(text.code, closer.end) if closer else None
        if closer and rest and (words := [found[1], *re.findall(rb"\w+", rest[0])]):
            names = [word.decode() for word in words if word]
            body = text.code[found.end() - 1 : closer.end].decode("latin-1")
            yield from [Declaration(names, body, found.end() - 1)] if names else []


def _members(body: str) -> list[Any] | None:
    """None if it does not parse. cffi's `...` is left out, and each unknown name is a type."""
    plain = re.sub(r"\.\.\.\s*;|\.\.\.", "", body)
    types = "".join(f"typedef int {name};" for name in set(_FIRST_WORD.findall(plain)) - _KEYWORDS)
    try:
        members: list[Any] | None = (
            pycparser.CParser().parse(f"{types} struct s {plain};").ext[-1].type.decls
        )
    except pycparser.c_parser.ParseError:
        return None
    return members or []


def _packing(context: MirrorContext, call: cst.Call) -> int:
    given = {each.keyword.value: each.value for each in call.args if each.keyword}
    packed = given.get("packed")
    if isinstance(packed, cst.Name) and packed.value == "True":
        return 1
    return context.flow.constant(given.get("pack")) or 0
