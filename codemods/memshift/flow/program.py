"""Every unit's declarations and functions, joined by name."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Set
from functools import cached_property
from typing import TypeVar

from memshift.flow.bodies import Body
from memshift.ir.declarations import Name, Prototype, Record, Symbol
from memshift.ir.functions import Function, Reading
from memshift.ir.layout_uses import FieldUse, LayoutUse
from memshift.ir.ops import Call, FunctionAddress, Load, Member, Store
from memshift.ir.types import Struct, Type, completed
from memshift.project.function_rules import DeclaredRoles, FunctionRule, FunctionRules
from memshift.project.programs import Programs, is_test

_Kind = TypeVar("_Kind", bound=LayoutUse)
_DECORATED = re.compile(r"(?:__builtin_)?__(\w+)_chk|__builtin_(\w+)")
_SYNONYMS = {
    "ZeroMemory": "bzero",
    "SecureZeroMemory": "explicit_bzero",
    "CopyMemory": "memcpy",
    "MoveMemory": "memmove",
}
LARGE = 100_000
"""In operations. Beyond this, solving is what takes the time."""
_LIBRARY = "<library>"
_MAIN = Symbol("main")
_HEADER = re.compile(r"(?i)\.h(h|pp|xx)?\Z")


class Program:
    def __init__(
        self,
        readings: Collection[Reading],
        rules: Mapping[str, FunctionRule] | None = None,
        declared: DeclaredRoles | None = None,
        public_headers: Set[str] = frozenset(),
        earlier: "Program | None" = None,
        programs: Programs | None = None,
        fallbacks: "Callable[[Program, Symbol], bool]" = lambda *_: False,
    ) -> None:
        """It shares the bodies of an `earlier` one, if their types still mean the same."""
        borrowers = (name for reading in readings for name in reading.borrowers)
        self.rules = FunctionRules(rules or {}, borrowers)
        self.declared_roles = declared or DeclaredRoles()
        self.public_headers, self.programs = public_headers, programs
        self.fallbacks = fallbacks
        self._library_twins: dict[Symbol, Symbol | None] = {}
        self.paths = {path for reading in readings for path in reading.skipped}
        """The project's files that were read."""
        self.pointer_size = max((reading.pointer_size for reading in readings), default=8)
        self._readings = readings
        self._resolved: dict[Type, Type] = {}
        self._library_names: dict[Symbol, str] = {}
        self.records: dict[Struct, list[Record]] = {}
        """One for each way in which `#if` lays a struct out."""
        self._add_records(readings)
        counts = Counter(type_.name for type_ in self.records)
        self._unique = {type_.name: type_ for type_ in self.records if counts[type_.name] == 1}
        # A second definition, in a guessed configuration, does not unsettle the first.
        self._unique |= earlier._unique if earlier else {}
        resolved = earlier._resolved.items() if earlier else ()
        changed = {written for written, meant in resolved if self.resolve(written) is not meant}
        bodies = earlier.bodies if earlier else ()
        kept = {_key(b.function): b for b in bodies if changed.isdisjoint(b.function.types)}
        functions = _less_idle_outlines(list(_distinct_functions(readings)))
        self.bodies: list[Body] = [kept.get(_key(each)) or self._body(each) for each in functions]
        self.functions: dict[Symbol, list[Body]] = {}
        for body in self.bodies:
            if body.function.symbol:
                self.functions.setdefault(body.function.symbol, []).append(body)

    def _add_records(self, readings: Iterable[Reading]) -> None:
        seen = set()
        for record in (record for reading in readings for record in reading.records):
            last = record.fields[-1] if record.fields else None
            shape = (record.size, len(record.fields), last and (last.offset, last.spelling))
            key = (record.type, record.site, record.last_field, shape)
            if key not in seen:
                seen.add(key)
                self.records.setdefault(record.type, []).append(record)
        for variants in self.records.values():
            # A guessed configuration may leave a struct without a layout.
            variants[:] = [record for record in variants if record.size >= 0] or variants

    def _body(self, function: Function) -> Body:
        known, resolve = self._resolved.get, self.resolve
        return Body(function, [known(type_) or resolve(type_) for type_ in function.types])

    def resolve(self, type_: Type) -> Type:
        """With each incomplete struct replaced by its definition, if the program has just one."""
        found = self._resolved.get(type_)
        if found is None:
            found = self._resolved[type_] = completed(type_, self._unique)
        return found

    def record(self, type_: Type | None) -> Record | None:
        variants = self.records.get(type_) if isinstance(type_, Struct) else None
        return max(variants, key=lambda record: record.size) if variants else None

    @cached_property
    def broken_structs(self) -> set[Struct]:
        """Those that lost their fields to an error, as when a member's type is not known."""
        failed = (reading for reading in self._readings if reading.problems)
        types = {record.type for reading in failed for record in reading.records if record.size}
        return {type_ for type_ in types if not any(each.fields for each in self.records[type_])}

    @cached_property
    def names(self) -> list[Name]:
        return list(dict.fromkeys(name for reading in self._readings for name in reading.names))

    @cached_property
    def prototypes(self) -> dict[Symbol, list[Prototype]]:
        found: dict[Symbol, list[Prototype]] = {}
        for each in dict.fromkeys(p for reading in self._readings for p in reading.prototypes):
            found.setdefault(each.symbol, []).append(each)
        return found

    @cached_property
    def size(self) -> int:
        return sum(len(body.function.ops) for body in self.bodies)

    @property
    def is_large(self) -> bool:
        return self.size > LARGE

    @cached_property
    def function_names(self) -> set[str]:
        return {symbol.name for symbol in (*self.prototypes, *self.functions)}

    @cached_property
    def _variables(self) -> dict[str, list[Name]]:
        found = defaultdict(list)
        for name in self.names:
            if name.kind != "typedef":
                found[name.word].append(name)
        return found

    @cached_property
    def calls_to(self) -> dict[Symbol, list[tuple[Body, Call]]]:
        found: dict[Symbol, list[tuple[Body, Call]]] = {}
        for body in self.bodies:
            for call in body.calls:
                if call.callee:
                    found.setdefault(call.callee, []).append((body, call))
        return found

    @cached_property
    def addresses_of(self) -> dict[Symbol, list[tuple[Body, FunctionAddress]]]:
        found: dict[Symbol, list[tuple[Body, FunctionAddress]]] = {}
        for body in self.bodies:
            for op in body.function.ops:
                if isinstance(op, FunctionAddress):
                    found.setdefault(op.symbol, []).append((body, op))
        return found

    @cached_property
    def named_in_unions(self) -> set[tuple[Struct, str]]:
        ops = (op for body in self.bodies for op in body.function.ops)
        fields = (op.field for op in ops if isinstance(op, (Load, Store, Member)))
        return {(field.owner, field.name) for field in fields if field and field.in_union}

    @cached_property
    def _layout_uses(self) -> dict[tuple[type, Type | None], list[LayoutUse]]:
        found: dict[tuple[type, Type | None], list[LayoutUse]] = defaultdict(list)
        uses = [use for body in self.bodies for use in body.function.layout_uses]
        for use in dict.fromkeys((*uses, *self._left_out_of_templates(uses))):
            found[type(use), None].append(use)
            subject = use.owner if isinstance(use, FieldUse) else use.type
            found[type(use), self.resolve(subject)].append(use)
        return found

    def _left_out_of_templates(self, uses: list[LayoutUse]) -> Iterator[LayoutUse]:
        """What `if constexpr` keeps out of every instantiation."""
        patterns = [each for reading in self._readings for each in reading.patterns.values()]
        covered = {use.site for use in uses if isinstance(use, FieldUse)} if patterns else set()
        for body in self.bodies if patterns else ():
            covered.update(op.site for op in body.function.ops if getattr(op, "field", None))  # type: ignore[union-attr]
        for use in (use for pattern in patterns for use in pattern.layout_uses):
            if isinstance(use, FieldUse) and use.site not in covered:
                yield use

    def layout_uses(self, kind: type[_Kind], subject: Type | None = None) -> list[_Kind]:
        return self._layout_uses.get((kind, subject), [])  # type: ignore[return-value]

    def library_name(self, function: Symbol | None) -> str:
        """The name that rules know it by, or nothing if the project defines it."""
        if function is None or function in self.functions:
            return ""
        if function not in self._library_names:
            name = function.name
            decorated = None if name in self.rules else _DECORATED.fullmatch(name)
            name = decorated[1] or decorated[2] if decorated else name
            name = _SYNONYMS.get(name, name)
            # A C++ function is not libc's of the same name, and a method goes by its selector.
            name = name + "()" if function.overload else name
            self._library_names[function] = function.overload if function.is_method else name
        return self._library_names[function]

    def library_twin(self, function: Symbol) -> Symbol | None:
        """For one of the project's: the library's function that some builds call instead."""
        if function not in self._library_twins:
            has_one = function in self.functions and self.fallbacks(self, function)
            self._library_twins[function] = Symbol(function.name, _LIBRARY) if has_one else None
        return self._library_twins[function]

    def rule_for(self, function: Symbol | None) -> FunctionRule | None:
        return self.rules.get(self.library_name(function))

    def can_call(self, caller: Body, callee: Body) -> bool:
        """Not if they are in two programs, and the caller's has a function of that name too."""
        paths = caller.function.site.path, callee.function.site.path
        if not (self.programs and callee.function.symbol and self.programs.are_apart(*paths)):
            return True
        others = (body.function.site.path for body in self.functions[callee.function.symbol])
        return all(self.programs.are_apart(paths[0], path) for path in others)

    @cached_property
    def _mains(self) -> list[str]:
        """Their files. One that a macro has to switch on is a library's self-test."""
        sites = (body.function.site for body in self.functions.get(_MAIN, ()))
        return [s.path for s in sites if not (self.programs and self.programs.is_optional(s))]

    @property
    def is_library(self) -> bool:
        return not self._mains

    @cached_property
    def _has_only_tests(self) -> bool:
        return all(map(is_test, self._mains))

    def is_exported(self, function: Symbol) -> bool:
        """Whether code outside the project can call it."""
        if function == _MAIN or function not in self.functions:
            return False
        paths = [prototype.path for prototype in self.prototypes.get(function, ())]
        if not self.public_headers.isdisjoint(paths):
            return True
        if function.path:
            return False
        if self.is_library:
            return True
        if not function.is_c or not any(map(_HEADER.search, paths)):
            return False
        if self._has_only_tests and not self.public_headers:
            homes = (body.function.site.path for body in self.functions[function])
            if not any(map(is_test, homes)):
                return True
        # What a header declares and nothing here uses is for somebody else.
        return function not in self.calls_to and function not in self.addresses_of

    def is_shared_variable(self, variable: Symbol) -> bool:
        """Whether it is a library's, or one that callers outside can name."""
        if variable.path or not variable.is_c:
            return False
        names = self._variables.get(variable.name, ())
        return self.is_library_variable(variable.name) or any(self.is_public(n.path) for n in names)

    def is_library_variable(self, name: str) -> bool:
        return all(each.kind == "extern" for each in self._variables.get(name, ()))

    def is_public(self, path: str) -> bool:
        """Whether callers outside can include a file."""
        if path not in self.paths or path in self.public_headers:
            return True
        return self.is_library and not self.public_headers and self.is_header(path)

    @staticmethod
    def is_header(path: str) -> bool:
        return _HEADER.search(path) is not None


def _distinct_functions(readings: Collection[Reading]) -> Iterator[Function]:
    """A template counts as it is written only if nothing instantiates it."""
    seen, instantiated = set(), {site for reading in readings for site in reading.instantiated}
    for reading in readings:
        patterns = (each for site, each in reading.patterns.items() if site not in instantiated)
        for function in (*reading.functions, *patterns):
            if (key := _key(function)) not in seen:
                seen.add(key)
                yield function


def _less_idle_outlines(functions: list[Function]) -> list[Function]:
    """One that nothing names is given nothing."""
    if not any(each.is_outline for each in functions):
        return functions
    ops = [op for each in functions for op in each.ops]
    named = {op.callee for op in ops if type(op) is Call}
    named |= {op.symbol for op in ops if type(op) is FunctionAddress}
    return [each for each in functions if not each.is_outline or each.symbol in named]


def _key(function: Function) -> Hashable:
    """The same for each unit's copy of it."""
    return (function.digest, function.symbol, function.site) if function.digest else function
