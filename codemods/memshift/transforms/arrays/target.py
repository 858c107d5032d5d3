"""The struct under study, and what is found about it."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable
from functools import cached_property

from memshift.core.sites import Site, Span
from memshift.csource.text import Token
from memshift.csource.tree import SourceTree
from memshift.flow.analysis import Analysis
from memshift.flow.bodies import Body
from memshift.flow.bounds import Bounds
from memshift.flow.graph import Graph
from memshift.flow.layouts import Layouts, Split, round_up
from memshift.flow.roles import (
    LIBRARY_ALLOCATORS,
    LIBRARY_BYTE_OPERATIONS,
    LIBRARY_FREES,
    callee_name,
    libc_name,
)
from memshift.ir.declarations import Signature, Symbol
from memshift.ir.ops import Call, Value
from memshift.ir.types import Pointer, Struct
from memshift.transforms.arrays.index import Index
from memshift.transforms.arrays.verdicts import Unproved, Usage, Verdict
from memshift.transforms.diagnostics import Diagnostic, trust_marker, trusted

_MOST_BLOCKERS = 40
_QUALIFIED = re.compile(rb"struct\b[^{;:]*::")


class Target:
    graph: Graph
    bounds: Bounds
    split: Split
    """These three are set once the program is solved. A struct that is ruled out has none."""

    def __init__(self, type_: Struct, analysis: Analysis, index: Index) -> None:
        self.type, self.pointer = type_, Pointer(type_)
        self.analysis, self.index, self.program = analysis, index, index.program
        self.tree: SourceTree = analysis.tree
        self.variants = self.program.records[type_]
        """One for each way in which `#if` lays it out."""
        self.record = next(record for record in self.variants if record.last_field)
        self.array = self.record.fields[-1].name
        self.pointer_size = self.program.pointer_size
        self.usage = Usage()
        self.inline = False
        self.may_be_inline = True
        self.is_ruled_out = False
        """It is blocked for a reason that makes its uses beside the point."""
        self.suppliers: dict[Body, int] = {}
        """The functions that build it in their caller's buffer, each with that parameter."""
        self.terminated: dict[int, bool] = {}
        """By where a `char` member ends: whether its string is known to end in it."""

    @cached_property
    def new_size(self) -> int:
        fixed = Split(self.type, Layouts(self.program)).fixed_size
        pointer = self.pointer_size
        return round_up(round_up(fixed, pointer) + pointer, self.record.alignment)

    @cached_property
    def typedefs(self) -> list[str]:
        """Also one that is spelt as the tag is."""
        own = [name for name in self.index.names.get(self.type, ()) if name.kind == "typedef"]
        names = {name.word for name in own if self.program.resolve(name.type) is self.type}
        if not names and not self.record.tag:  # `typedef struct { ... } *handle;`
            names = {name.word for name in own if self.program.resolve(name.type) is self.pointer}
        return sorted(names)

    def starts_off(self, alignment: int) -> bool:
        """Whether the array's old offset is no multiple. A variant with errors has no fields."""
        return any(each.fields[-1].offset % alignment for each in self.variants if each.fields)

    def is_sized_by(self, body: Body, values: Iterable[Value]) -> bool:
        return self.type in self.graph.sizes.terms(body, values).types

    @property
    def is_hopeless(self) -> bool:
        """More blockers would tell nobody anything new."""
        return len(self.usage.blockers) >= _MOST_BLOCKERS

    def add(self, verdict: Verdict) -> None:
        if isinstance(verdict, Unproved):
            sites = (verdict.diagnostic.site, *self._member_sites(verdict.offset))
            if marker := next(filter(None, (trust_marker(self.tree, s) for s in sites)), None):
                subject = f"`{self.type.name or 'the struct'}.{self.array}`"
                self.usage.trusted[trusted(marker, subject, verdict.diagnostic)] = None
                return
            verdict = verdict.diagnostic
        if isinstance(verdict, Diagnostic) and verdict.site.path not in self.tree:
            verdict = verdict._replace(site=self.record.site)
        self.usage.add(verdict)

    def _member_sites(self, offset: int | None) -> list[Site]:
        """Where a marker vouches for the member of the fixed part that holds an offset."""
        if offset is None or not self.vouched_members:
            return []
        names, head = sorted(self.split.members_at(offset)), self.record.site
        sites = [site for name in names for site in self.vouched_members.get(name, ())]
        return [site for site in sites if site != head or self.split.array_at(offset)]

    @cached_property
    def vouched_members(self) -> dict[str, list[Site]]:
        """By name, with the marked lines. A marker on the struct's head is for all its arrays."""
        head, last, found = self.record.site, self.record.last_field, defaultdict(list)
        text = self.tree[head.path]
        if last is None or b"memshift:" not in text.data:
            return {}
        is_alone = b";" not in text.code[head.offset : text.line_end(head.offset)]
        for token in (each for each in text.tokens(head.offset, last.offset) if each.is_word):
            for site in (Site.at(head.path, token.start), *[head] * is_alone):
                if trust_marker(self.tree, site):
                    found[token.text.decode(errors="surrogateescape")].append(site)
        return dict(found)

    def block(self, code: str, site: Site | None, message: str) -> None:
        self.add(Diagnostic(code, site or self.record.site, message))

    def is_libc(self, call: Call) -> bool:
        """Whether the runtime has a ready twin of the callee."""
        name = libc_name(self.program.library_name(call.callee))
        return (
            name in LIBRARY_ALLOCATORS or name in LIBRARY_FREES or name in LIBRARY_BYTE_OPERATIONS
        )

    def definitions(self, call: Call) -> list[Body]:
        return self.program.functions.get(call.callee, []) if call.callee else []

    def namesakes(self, call: Call) -> set[Symbol]:
        """The other C++ functions with the callee's name."""
        return self.index.cxx_symbols.get(callee_name(call), set()) - {call.callee}

    def parameters_given(self, call: Call, values: Container[Value]) -> list[tuple[Body, Value]]:
        """Those that a call passes one of these to."""
        return [
            (callee, parameter)
            for callee in self.definitions(call)
            for parameter, given in zip(callee.function.parameters, call.arguments, strict=False)
            if given in values
        ]

    def signature_of(self, call: Call) -> Signature | None:
        """The parameters that a twin of the callee would take."""
        defined = (body.function.signature for body in self.definitions(call))
        for signature in (call.signature, *defined):
            if signature and len(signature.parameters) == len(call.arguments):
                return None if signature.variadic else signature
        return None

    def is_visible_at(self, site: Site) -> bool:
        """Whether the struct's definition comes before a place."""
        if site.path not in self.tree:
            return False
        if self.is_member and self.is_in_scope(site.path, site.offset):
            return True  # a method sees the whole of its class
        if (start := self._start_in(site.path)) is not None:
            home = self.record.site
            is_same_use = home.in_macro and (home.path, home.offset) == (site.path, site.offset)
            return start < site.offset or is_same_use
        # A fragment that relies on what its includers have included first.
        includers = [p for p in self.tree.texts if site.path in self.tree.included_by(p)]
        outermost = [p for p in includers if p != site.path and p.endswith(".c")]
        return bool(outermost) and all(self._precedes(site.path, unit) for unit in outermost)

    @property
    def is_member(self) -> bool:
        """Whether its helpers are a class's static members."""
        return self.record.is_scoped and (self.record.in_class or self.is_out_of_line)

    @cached_property
    def is_out_of_line(self) -> bool:
        """As `struct Table::Node {` is. It may be private, so its helpers go inside it."""
        site = self.record.site
        return self.record.is_scoped and bool(
            _QUALIFIED.match(self.tree[site.path].code, site.offset)
        )

    @cached_property
    def scope_span(self) -> Span:
        """The braces around the helpers of a C++ struct in a namespace or a class."""
        site, opened = self.record.site, list[Token]()
        text = self.tree[site.path]
        end = text.code.find(b"{", site.offset) + 1 if self.is_out_of_line else site.offset
        for token in text.tokens(0, end):
            if token.text == b"{":
                opened.append(token)
            elif token.text == b"}":
                del opened[-1:]
        closer = text.closing(opened[-1]) if opened else None
        return (opened[-1].start, closer.start) if closer else (0, 0)

    def is_in_scope(self, path: str, offset: int) -> bool:
        return path == self.record.site.path and self.scope_span[0] < offset < self.scope_span[1]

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
