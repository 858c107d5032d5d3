"""The struct under study, and what is found about it."""

from collections.abc import Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from memshift.analysis.exports import Exports
from memshift.analysis.needs import Needs
from memshift.analysis.program import Program
from memshift.analysis.role_model import (
    LIBRARY_ALLOCATORS,
    LIBRARY_BYTE_OPERATIONS,
    LIBRARY_FREES,
    libc_name,
)
from memshift.analysis.sizes import Sizes
from memshift.csource.tree import SourceTree
from memshift.facts import (
    Call,
    Function,
    Holder,
    Instance,
    Nodes,
    Record,
    Signature,
    Site,
    Value,
    plain_name,
)


class Hazard(NamedTuple):
    code: str
    site: Site
    message: str
    remedy: str = ""
    """In place of the one that its code has."""


def round_up(size: int, alignment: int) -> int:
    return -(-size // max(1, alignment)) * max(1, alignment)


@dataclass
class Usage:
    """The sites to rewrite, and the reasons not to."""

    allocations: dict[Call, None] = field(default_factory=dict)
    typed_frees: dict[Call, int] = field(default_factory=dict)
    """Calls that free nothing else, each with the argument that is the header."""
    untyped_frees: dict[Call | Value, None] = field(default_factory=dict)
    """`free` and `realloc`, called or stored, that a header may reach among other things."""
    whole_object: dict[Call, None] = field(default_factory=dict)
    hazards: dict[Hazard, None] = field(default_factory=dict)
    declared_frees: dict[Call, int] = field(default_factory=dict)
    """Calls of a declared deallocator that a header may reach among other things."""
    hooked_frees: dict[tuple[str, int], Site] = field(default_factory=dict)
    """Declared deallocators that a header reaches through a pointer, each with the argument."""
    given_to: dict[tuple[Call, int], None] = field(default_factory=dict)
    backed: dict[Instance, None] = field(default_factory=dict)
    placed: dict[Value, None] = field(default_factory=dict)
    """The conversions at which a supplier makes an object."""
    returned_untyped: bool = False


class Target:
    def __init__(
        self, type_: str, program: Program, tree: SourceTree, public: Set[str], pointer_size: int
    ) -> None:
        self.type = type_
        self.program, self.tree = program, tree
        self.variants: list[Record] = program.records[type_]
        """One for each way in which `#if` lays it out."""
        self.record = next(record for record in self.variants if record.last_field)
        self.array = self.record.fields[-1].name
        self.element = self.record.fields[-1].type[1:]
        self.array_node = f"f:{self.array}:{type_}"
        self.head = min(_head(record, pointer_size) for record in self.variants if record.fields)
        """How many bytes at its start keep their place and meaning."""
        self.new_size = round_up(
            round_up(self.head, pointer_size) + pointer_size, self.record.alignment
        )
        self.needs = Needs(program)
        self.sizes = Sizes(program, self.needs)
        self.exports = Exports(program, self.needs, public, tree)
        self.usage = Usage()
        self.pointer_size = pointer_size
        self.inline = False
        self.may_be_inline = True
        self.suppliers: dict[Function, str] = {}
        self.is_ruled_out = False
        """It is blocked for a reason that makes its uses beside the point."""
        tag = "{" + plain_name(type_) + "@"
        namesakes = sum(other.startswith(tag) for other in program.records)
        self.spellings = {type_, tag} if namesakes == 1 else {type_}
        self._pointers = {"*" + spelling for spelling in self.spellings}

    @cached_property
    def typedefs(self) -> list[str]:
        holders = self.program.all(Holder)
        own = (h for h in holders if h.kind == "typedef" and h.type in self.spellings)
        names = {holder.name for holder in own} - {self.record.tag}
        if not names and not self.record.tag:  # `typedef struct { ... } *handle;`
            names = {h.name for h in holders if h.kind == "typedef" and h.type in self._pointers}
        return sorted(names)

    @cached_property
    def views(self) -> set[str]:
        """The unions that hold it. One that is only ever pointed at is just a way to cast."""
        found: set[str] = set()
        unions = [record for record in self.program.all(Record) if record.is_union]
        while True:
            inner = {self.type, *found}
            outer = {u.type for u in unions if any(f.type in inner for f in u.fields)}
            if outer <= found:
                return found
            found |= outer

    @cached_property
    def rivals(self) -> set[str]:
        """Pointers to the other kinds of object in those unions, less the base that all share."""
        own = [(field.name, field.offset) for field in self.record.fields]
        unions = (record for view in self.views for record in self.program.records[view])
        members = (self.program.record(field.type) for union in unions for field in union.fields)
        return {
            "*" + member.type
            for member in members
            if member and not member.is_union and member.size > self.head
            if [(field.name, field.offset) for field in member.fields] != own[: len(member.fields)]
        }

    @cached_property
    def typed_nodes(self) -> list[str]:
        program = self.program
        loads = {node for node in (*program.edges_from, *program.edges_to) if node[0] == "*"}
        return [node for node in (*program.types, *sorted(loads)) if self.is_typed(node)]

    def is_typed(self, node: str) -> bool:
        return self.program.type_of(node) in self._pointers

    def is_pointer(self, type_: str) -> bool:
        return type_ in self._pointers

    @cached_property
    def _sized(self) -> set[str]:
        """What a declared allocator does with a size is bookkeeping, and measures no object."""
        roles, barriers = self.program.roles, set()
        for function in self.program.all(Function):
            name, indices = function.name, range(len(function.parameters))
            own = (roles.allocator(name), *(roles.deallocator(name, i) for i in indices))
            if any(role and role.declared for role in own):
                barriers |= {f"p:{index}:{name}" for index in indices}
        return self.sizes.derived_from(self.type, barriers)

    def is_sized_by(self, nodes: Nodes) -> bool:
        return not self._sized.isdisjoint(nodes)

    def block(self, code: str, site: Site | None, message: str) -> None:
        inside = site if site and site.path in self.tree else None
        self.usage.hazards[Hazard(code, inside or self.record.site, message)] = None

    def is_libc(self, call: Call) -> bool:
        """Whether the runtime has a ready twin of the callee."""
        name = libc_name(self.program.library_name(call.callee))
        return name in (*LIBRARY_ALLOCATORS, *LIBRARY_FREES, *LIBRARY_BYTE_OPERATIONS)

    def signature_of(self, call: Call) -> Signature | None:
        """The parameters that a twin of the callee would take."""
        definitions = self.program.functions.get(call.callee, []) if call.callee else []
        for signature in (call.signature, *(function.signature for function in definitions)):
            if signature and len(signature.parameters) == len(call.arguments):
                return None if signature.variadic else signature
        return None

    def is_visible_at(self, site: Site) -> bool:
        """Whether the struct's definition comes before a place."""
        if site.path not in self.tree:
            return False
        if (start := self._start_in(site.path)) is not None:
            return start < site.offset
        # A fragment that relies on what its includers have included first.
        includers = [p for p in self.tree.texts if site.path in self.tree.included_by(p)]
        outermost = [p for p in includers if p != site.path and p.endswith(".c")]
        return bool(outermost) and all(self._precedes(site.path, unit) for unit in outermost)

    def _start_in(self, path: str) -> int | None:
        """Where a file defines the struct, or first includes its definition."""
        home, tree = self.record.site, self.tree
        if path == home.path:
            return home.offset
        reaching = (at for at, each in tree.includes[path] if home.path in tree.included_by(each))
        return min(reaching, default=None)

    def _precedes(self, fragment: str, unit: str) -> bool:
        """Follows the first includes that lead from a unit to a fragment."""
        tree, path, seen = self.tree, unit, {unit}
        while (start := self._start_in(path)) is not None:
            onward = (
                (at, each)
                for at, each in tree.includes[path]
                if each not in seen and fragment in tree.included_by(each)
            )
            at, path = min(onward, default=(-1, ""))
            if at != start:
                return start < at
            seen.add(path)
        return False


def _head(record: Record, pointer_size: int) -> int:
    *header, array = record.fields
    end = max((f.offset + (1 if f.bit_field else f.size) for f in header), default=0)
    if any(f.bit_field for f in header[-1:]):
        end = min(array.offset, header[-1].offset + header[-1].size)
    return min(array.offset, round_up(end, pointer_size))
