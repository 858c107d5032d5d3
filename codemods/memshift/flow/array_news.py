"""`new T[n]` and `delete[]` of a plain type, as the `malloc` and `free` that they amount to.

Each becomes a call of libc's function, with the keyword as its symbol's scope.
"""

import re
from collections.abc import Mapping
from functools import cache

from msgspec.structs import replace

from memshift.core.sites import Site
from memshift.csource.tree import SourceTree
from memshift.ir.declarations import Record, Symbol
from memshift.ir.functions import Function, Reading
from memshift.ir.ops import NOTHING, Call, Local, Op
from memshift.ir.types import (
    Floating,
    Integer,
    Pointer,
    Struct,
    Type,
    element_of,
    is_byte,
    target_of,
)

NEW, DELETE, PLACE, RELEASE = "new", "delete", "memshift_place", "memshift_delete_array"
_NEW = re.compile(
    rb"(?:::\s*)?new\b\s*(?:\(\s*(?:%b\s*\((?P<place>[^()]*)\)\s*,?\s*)?(?:(?:std)?::)?(?:nothrow)?\s*\))?"
    rb"(?:[\w\s:*]|<[^;{}]*?>)+\[" % PLACE.encode()
)
_DELETES = ("operator delete", "memshift_deletes")
_HAS_CODE_OF_ITS_OWN = re.compile(rb"\A[^{]*:|~|\bvirtual\b|\boperator\s+(?:new|delete)\b")


def array_new_at(tree: SourceTree, op: Local) -> bytes | None:
    """If it is the room of a `new T[n]`: the arguments of its place, or nothing for C++'s heap."""
    text = tree.texts.get(op.site.spelled_path) if op.name in ("", "operator new") else None
    found = _NEW.match(text.code, op.site.spelled_offset) if text else None
    return (found["place"] or b"") if found else None


class ArrayNews:
    def __init__(self, tree: SourceTree, with_bytes: bool) -> None:
        """Bytes may be the room for a struct, which the array rule has to see as it is."""
        self._tree, self._with_bytes = tree, with_bytes
        self._functions: dict[Function, Function] = {}
        self._holds_code = cache(self._find_holds_code)

    def rewritten(self, reading: Reading) -> Reading:
        records = {record.type: record for record in reading.records}
        for function in (each for each in reading.functions if each not in self._functions):
            ops = [self._as_call(function, op, records) or op for op in function.ops]
            is_same = all(a is b for a, b in zip(ops, function.ops, strict=True))
            self._functions[function] = function if is_same else replace(function, ops=ops)
        return replace(reading, functions=[self._functions[each] for each in reading.functions])

    def _as_call(self, function: Function, op: Op, records: Mapping[Struct, Record]) -> Call | None:
        if isinstance(op, Local) and (place := array_new_at(self._tree, op)) is not None:
            if self._is_plain(element_of(op.type), records):
                symbol = Symbol("malloc", "", NEW + place.decode(errors="replace"))
                return Call(op.value, op.block, symbol, NOTHING, (NOTHING,), op.site)
        elif isinstance(op, Call) and op.callee and len(op.arguments) == 1:
            if op.callee.name == RELEASE:
                return replace(op, callee=Symbol("free", "", RELEASE))
            if op.callee.name in _DELETES and self._is_keyword(op.site):
                is_plain = self._is_plain(target_of(function.types[op.arguments[0]]), records)
                return replace(op, callee=Symbol("free", "", DELETE)) if is_plain else None
        return None

    def _is_keyword(self, site: Site) -> bool:
        text = self._tree.texts.get(site.spelled_path)
        return text is not None and text.token_at(site.spelled_offset).text in (b"delete", b"::")

    def _is_plain(self, type_: Type | None, records: Mapping[Struct, Record]) -> bool:
        return (self._with_bytes or not is_byte(type_)) and self._is_trivial(type_, records)

    def _is_trivial(self, type_: Type | None, records: Mapping[Struct, Record]) -> bool:
        """Nothing runs when it ends, so its array needs no count in front."""
        if not isinstance(type_, Struct):
            return isinstance(type_, (Integer, Floating, Pointer))
        if type_.path not in self._tree:
            return type_.name.removeprefix("std::").startswith("complex")
        record = records.get(type_)
        if record is None or (record.last_field and (record.bound or 0) <= 1):
            return False
        parts = (element_of(field.type) for field in record.fields)
        return not self._holds_code(record.site) and all(
            self._is_trivial(t, records) for t in parts
        )

    def _find_holds_code(self, home: Site) -> bool:
        text = self._tree[home.path]
        opener = text.code.find(b"{", home.offset)
        closer = text.closing(text.token_at(opener)) if opener >= 0 and not home.in_macro else None
        return not closer or bool(_HAS_CODE_OF_ITS_OWN.search(text.code[home.offset : closer.end]))
