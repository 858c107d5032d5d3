"""What the C says about the names through which Python reaches it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from memshift.analysis.arrays.target import Target, round_up
from memshift.analysis.program import Program
from memshift.csource.structs import definition_at
from memshift.csource.text import words_of
from memshift.facts import Declared, Field, Function, Holder, Record, plain_name, records_in
from memshift.project.settings import MirrorOptions, Settings

_AFFIXES = re.compile(r"^_*(?:(?:struct|tag|ct?|py|ffi)_+)*|(?:_+(?:t|s|st|struct|type|c))*_*$")
_CAMEL_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_PRAGMA_PACK = re.compile(
    rb"pragma[\s(]*pack\s*\(([^)]*)\)|include\s*<(?:pshpack(\d+)|(poppack))\.h>", re.IGNORECASE
)


def likeness(name: str) -> str:
    """What `trace_buf_t`, `struct_trace_buf` and `CTraceBuf` have in common."""
    return _AFFIXES.sub("", _CAMEL_HUMP.sub("_", name).lower()).replace("_", "") or name


def unplaced(type_: str) -> str:
    """A struct's type reads the same whether or not its definition is in sight."""
    return type_.partition("@")[0]


class Interface:
    """The types of the project's functions, variables and fields, by their plain names."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.results: dict[str, str] = {}
        self.variables: dict[str, str] = {}
        self.typedefs: dict[str, str] = {}
        self._parameters: dict[str, list[str]] = {}
        for holder in program.all(Holder):
            if holder.kind == "typedef":
                self.typedefs.setdefault(holder.name, self._placed(holder.type))
        for declared in program.all(Declared):
            if declared.type.count("(") == 1:
                result, *parameters = declared.type[1:].split(",")
                self.results[declared.name] = self._placed(result)
                self._parameters[declared.name] = list(map(self._placed, parameters))
        for function in program.all(Function):
            if function.name.isidentifier():
                self.results[function.name] = self._placed(function.result)
        for node, type_ in program.types.items():
            if node[0] == "g" and node[2:].isidentifier():
                self.variables[node[2:]] = self._placed(type_)

    @cached_property
    def _definitions(self) -> dict[str, list[str]]:
        by_tag = defaultdict(list)
        for type_ in self.program.records:
            by_tag[unplaced(type_)].append(type_)
        return by_tag

    def _placed(self, type_: str) -> str:
        base = type_.lstrip("*[")
        found = self._definitions.get(unplaced(base), []) if base.endswith("@") else []
        return type_.removesuffix(base) + found[0] if len(found) == 1 else type_

    def parameter(self, function: str, index: int) -> str:
        declared = "".join(self._parameters.get(function, [])[index : index + 1])
        return self._placed(self.program.types.get(f"p:{index}:{function}", declared))

    def type_named(self, name: str) -> str | None:
        return self.typedefs.get(name) or next(iter(self._definitions.get("{" + name, ())), None)

    def field(self, record: str, name: str) -> str | None:
        found = self.program.record(record)
        for field in found.fields if found else ():
            inner = self.field(field.type, name) if field.name[0] == "<" else None
            if inner or field.name == name:
                return inner or self._placed(field.type)
        return None


class CStruct:
    """A struct that is being converted."""

    def __init__(self, target: Target, new_name: str, settings: Settings) -> None:
        self.target, self.record = target, target.record
        self.array, self.new_name = target.array, new_name
        self.names = frozenset({target.record.tag, *target.typedefs} - {""})
        self.name = next(iter(target.typedefs), target.record.tag)
        self.options: MirrorOptions = settings.for_mirrors(self.names)
        self._likenesses = set(map(likeness, self.names))

    def is_named_like(self, name: str) -> bool:
        return likeness(name) in self._likenesses

    @cached_property
    def carriers(self) -> frozenset[str]:
        """The functions that take or return it, and the variables that point at it."""
        program, spellings = self.target.program, self.target.spellings
        functions = {declared.name: declared.type for declared in program.all(Declared)}
        names = {n for n, type_ in functions.items() if not spellings.isdisjoint(records_in(type_))}
        for node, type_ in program.types.items():
            if node[0] in "grp" and type_.lstrip("*[") in spellings and "@" not in node:
                names.add(plain_name(node.rpartition(":")[2]))
        return frozenset(names)

    @cached_property
    def holders(self) -> frozenset[str]:
        """The functions that return a struct which leads to it."""
        program = self.target.program
        leading = set(self.target.spellings)
        while fresh := {
            record.type
            for record in program.all(Record)
            if record.type not in leading
            if any(field.type.lstrip("*[") in leading for field in record.fields)
        }:
            leading |= fresh
        results = ((d.name, d.type[1:].partition(",")[0]) for d in program.all(Declared))
        return frozenset(name for name, result in results if result.lstrip("*") in leading)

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
