"""The struct that is being converted, as its mirrors in other languages have to see it."""

import re
from collections.abc import Iterator
from functools import cached_property

from memshift.csource.structs import definition_at
from memshift.csource.text import words_of
from memshift.flow.layouts import round_up
from memshift.ir.declarations import Field, Record
from memshift.ir.types import Array, Pointer, Type, structs_in
from memshift.project.settings import MirrorOptions, Settings
from memshift.transforms.arrays.target import Target
from memshift.transforms.python.c_side import Interface, notation

_AFFIXES = re.compile(r"^_*(?:(?:struct|tag|ct?|py|ffi)_+)*|(?:_+(?:t|s|st|struct|type|c))*_*$")
_CAMEL_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_PRAGMA_PACK = re.compile(
    rb"pragma[\s(]*pack\s*\(([^)]*)\)|include\s*<(?:pshpack(\d+)|(poppack))\.h>", re.IGNORECASE
)


def likeness(name: str) -> str:
    """What `trace_buf_t`, `struct_trace_buf` and `CTraceBuf` have in common."""
    return _AFFIXES.sub("", _CAMEL_HUMP.sub("_", name).lower()).replace("_", "") or name


class CStruct:
    """A struct that is being converted."""

    def __init__(self, target: Target, new_name: str, settings: Settings) -> None:
        self.target, self.record = target, target.record
        self.array, self.new_name = target.array, new_name
        self.type = notation(target.type)
        self.names = frozenset({target.record.tag, *target.typedefs} - {""})
        self.name = next(iter(target.typedefs), target.record.tag)
        self.options: MirrorOptions = settings.for_mirrors(self.names)
        self._likenesses = set(map(likeness, self.names))

    def is_named_like(self, name: str) -> bool:
        return likeness(name) in self._likenesses

    @cached_property
    def interface(self) -> Interface:
        return Interface(self.target.program)

    @cached_property
    def carriers(self) -> frozenset[str]:
        """The functions that take or return it, and the variables that point at it."""
        named = (*self.interface.functions.items(), *self.interface.variables.items())
        return frozenset(name for name, type_ in named if self.target.type in structs_in(type_))

    @cached_property
    def holders(self) -> frozenset[str]:
        """The functions that return a struct which leads to it."""
        program = self.target.program
        leading: set[Type] = {self.target.type}
        while fresh := {
            type_
            for type_, variants in program.records.items()
            if type_ not in leading
            if any(_base(program.resolve(f.type)) in leading for r in variants for f in r.fields)
        }:
            leading |= fresh
        functions = self.interface.functions.items()
        return frozenset(name for name, code in functions if _base(code.result) in leading)

    def pointer_fits(self, pack: int) -> bool:
        """Whether a mirror with this limit on alignment, or 0, has the pointer where the C does."""
        size, record = self.target.pointer_size, self.record
        *header, array = record.fields
        end = min(max(map(_end_of, header), default=0), array.offset)
        return round_up(end, min(size, pack or size)) == self._pointer_offset(record)

    def _pointer_offset(self, record: Record) -> int:
        """Where the compiler will put the pointer."""
        *header, array = record.fields
        end = max(map(_end_of, header), default=0)
        if header and header[-1].bit_field:
            end = min(end, array.offset)
        alignment = min(self.target.pointer_size, self.packing(record) or self.target.pointer_size)
        is_overaligned = array.offset > round_up(end, array.alignment) or self._says_aligned(record)
        return round_up(array.offset if is_overaligned else end, alignment)

    def packing(self, record: Record) -> int | None:
        """The limit on its members' alignment. Its old layout may not show that there is one."""
        if record.alignment < max(field.alignment for field in record.fields):
            return record.alignment
        tree, site = self.target.tree, record.site
        if definition := definition_at(tree, site.path, site.offset):
            code = tree[site.path].code
            around = code[definition.keyword.start : definition.opener.start]
            around += code[definition.closer.start : definition.semicolon.start]
            if any(b"packed" in word for word in self._expanded(around)):
                return 1
        stack: list[int | None] = [None]
        for found in _PRAGMA_PACK.finditer(tree[site.path].code, 0, site.offset):
            arguments = found[1] or (b"pop" if found[3] else b"push," + (found[2] or b""))
            number = re.search(rb"\b\d+", arguments) if found[1] != b"" else None
            if found[1] != b"" and b"pop" in arguments:
                stack = stack[:-1] or [None]
            elif found[1] != b"" and b"push" in arguments:
                stack.append(int(number[0]) if number else stack[-1])
            else:
                stack[-1] = int(number[0]) if number else None
        return stack[-1]

    def _says_aligned(self, record: Record) -> bool:
        site = record.last_field or record.site
        code = self.target.tree[site.path].code
        start = max(code.rfind(b";", 0, site.offset), code.rfind(b"{", 0, site.offset))
        words = self._expanded(code[start : code.find(b";", site.offset)])
        return any(word.strip(b"_").lower() in (b"aligned", b"alignas") for word in words)

    def _expanded(self, code: bytes) -> Iterator[bytes]:
        tree = self.target.tree
        for word in words_of(code):
            yield word
            for macro in tree.macros.reachable_from(word):
                yield from words_of(tree[macro.path].code[macro.body : macro.end])


def _end_of(field: Field) -> int:
    return field.offset + field.size


def _base(type_: Type) -> Type:
    match type_:
        case Pointer(inner) | Array(inner):
            return _base(inner)
    return type_
