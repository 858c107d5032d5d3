"""What ctypes and cffi make of their arguments, and what the C functions behind them return."""

import ctypes
import re
from collections.abc import Iterator
from dataclasses import replace

import libcst as cst

from memshift.transforms.python.c_side import Interface
from memshift.transforms.python.classes import Classes
from memshift.transforms.python.store import Store
from memshift.transforms.python.syntax import Node, argument
from memshift.transforms.python.values import (
    BYTES,
    OTHER,
    PYTHON,
    UNKNOWN,
    Class,
    Container,
    CType,
    Data,
    Library,
    Measure,
    Object,
    Outside,
    Symbol,
    Text,
    Value,
    Values,
    Via,
    base_of,
    wrapped,
)

CTYPES_NAMES = frozenset(name for name in dir(ctypes) if not name.startswith("_"))
LIBC_RELEASES = ("free", "cfree", "realloc", "reallocarray")
_LIBC_ALLOCATORS = ("malloc", "calloc", "aligned_alloc", "memalign", "valloc", "mmap")
_LOADERS = re.compile(
    r"ctypes\.(?:(?:C|Py|Win|Ole)DLL|(?:c|py|win|ole)dll\.\w+)|numpy\.ctypeslib\.load_library"
)
_TYPEDEF = re.compile(rb"typedef\s+(?:(?:const|struct)\s+)*(\w+)\s*(\**)\s*(\w+)\s*;")
_NOT_A_NAME = {"const", "volatile", "struct", "union"}


def outside_value(dotted: str) -> Value:
    """ctypes's simple types are measured in our own ctypes, which is the same platform's."""
    module, _, name = dotted.rpartition(".")
    if module != "ctypes" or not name.startswith("c_") or name not in CTYPES_NAMES:
        return Outside(dotted)
    simple = getattr(ctypes, name)
    code = getattr(simple, "_type_", "")
    if not code:
        return Outside(dotted)
    pointers = {"P": "*void", "z": "*c1", "Z": "*c4"}
    kind = "f" if code in "fdg" else "c" if code in "cu" else "i"
    return CType(pointers.get(code, f"{kind}{ctypes.sizeof(simple)}"))


def array_origin(record: str, field: str) -> str:
    return f"a:{field}:{record}"


def origin_of(value: Value) -> str:
    if isinstance(value, Data):
        return value.origin
    return PYTHON if isinstance(value, Text) or value == BYTES else ""


class Foreign:
    def __init__(self, store: Store, classes: Classes, interface: Interface) -> None:
        self._store, self._classes, self.interface = store, classes, interface
        self._typedefs: dict[str, tuple[str, str]] = {}

    def learn_typedefs(self, text: bytes) -> None:
        for old, stars, new in _TYPEDEF.findall(text):
            self._typedefs.setdefault(new.decode(), (stars.decode(), old.decode()))

    def named_type(self, name: str) -> str:
        """The C's type of that name, or else a `cdef`'s."""
        stars, seen = "", set()
        while name not in seen and not self.interface.type_named(name) and name in self._typedefs:
            seen.add(name)
            more, name = self._typedefs[name]
            stars += more
        return stars + (self.interface.type_named(name) or "{cdef:" + name)

    def spelled_types(self, node: Node | None) -> set[str]:
        """The types that an argument of cffi's may name."""
        found = {each.type for each in self._store.of_kind(node, CType)}
        for text in self._store.texts(node):
            words = [
                w
                for w in re.findall(r"[A-Za-z_]\w*", text.partition("[")[0])
                if w not in _NOT_A_NAME
            ]
            if words and "(" not in text:
                base = "void" if words == ["void"] else self.named_type(words[-1])
                found.add("[" * text.count("[") + "*" * text.count("*") + base)
        return found

    def types_in(self, values: Values) -> set[str]:
        classes = self._classes
        own = (each.node for each in values if isinstance(each, Class))
        found = {classes.type_of(node) for node in own if classes.kind(node)}
        return found | {each.type for each in values if isinstance(each, CType)}

    def type_of(self, values: Values) -> Values:
        return {CType(each.type) for each in values if isinstance(each, Data)}

    def hand_out(self, values: Values) -> None:
        store = self._store
        inside = (store.read(("items", each)) for each in values if isinstance(each, Container))
        store.handed_out |= {each for each in values.union(*inside) if isinstance(each, Data)}

    def symbol(self, name: str, via: Via) -> Values:
        variable = self.interface.variable(name)
        return {
            Data(variable, via, "g:" + name) if variable and via == "cffi" else Symbol(name, via)
        }

    def guess_symbol(self, name: str, site: Node) -> Values:
        """However the library was opened, its functions have the names that they have in C."""
        returns_pointer = self.interface.result(name)[:1] == "*"
        is_ours = returns_pointer or "{" in self.interface.parameter(name, 0)
        is_ours = is_ours and self.interface.defines(name)
        if not is_ours and name not in (*LIBC_RELEASES, *_LIBC_ALLOCATORS):
            return set()
        index, path = self._store.index, self._store.file(site).path
        nearest = next(filter(index.binds, index.closure(path)), path)
        return self.symbol(name, "cffi" if index.uses_cffi(nearest) else "ctypes")

    def result(self, symbol: Symbol) -> Values:
        name, store = symbol.name, self._store
        if name in _LIBC_ALLOCATORS and not self.interface.defines(name):
            return {Data("*void", symbol.via, PYTHON)}
        in_c = self.interface.result(name)
        declared = self.types_in(store.read(("prototype", name, "restype")))
        # One helper that sets many functions' types gives each of them all the types.
        if symbol.via == "cffi" or (len(declared) > 1 and in_c):
            declared = set()
        in_c = "" if any("{py:" in type_ for type_ in declared) else in_c
        types = {type_ for type_ in (in_c, *declared) if type_[:1] in ("*", "{")}
        types -= {"*void"} if len(types) > 1 else set()
        found: Values = {Data(type_, symbol.via, "r:" + name) for type_ in types}
        return found or {OTHER if in_c or declared else Data("*void", symbol.via, "r:" + name)}

    def outputs(self, symbol: Symbol, call: cst.Call) -> Iterator[tuple[Node, Data]]:
        """The variables that a C function is given so that it can store a pointer in them."""
        for position, each in enumerate(call.args):
            in_c, node = self.interface.parameter(symbol.name, position), each.value
            if in_c[:2] != "**":
                continue
            if self._store.callees(node) & {"ctypes.byref", "ctypes.pointer"}:
                assert isinstance(node, cst.Call)
                node, in_c = argument(node, 0) or node, in_c[1:]
            held = {data.type for data in self._store.of_kind(node, Data)} - {"*void"}
            for type_ in (in_c, *held):
                yield node, Data(type_, symbol.via, "p:" + symbol.name)

    def pointed_at(self, pointer: Data) -> Values:
        type_, origin = pointer.type, pointer.origin
        if type_[0] not in "*[" or type_[1] not in "*[{":
            return {OTHER}
        if type_[1] == "*" and origin[:1] in ("r", "f", "g"):
            origin = "*" + origin
        elif type_[1] == "*" and origin == PYTHON:
            origin = ""
        return {Data(type_[1:], pointer.via, origin)}

    def attribute(self, owner: Data, name: str) -> Values:
        type_ = owner.type
        if owner.via == "ctypes" and type_[0] == "*":
            if name == "contents":
                return self.pointed_at(owner)
            return {owner} if name == "value" else set()
        record = type_[1:] if type_[0] == "*" else type_
        if node := self._classes.node_of(record):
            types = self.types_in(self._classes.fields(node).get(name, set()))
            return self._classes.attribute(Object(node), name) | self._held(
                owner, record, name, types
            )
        if in_c := self.interface.field(record, name):
            return self._held(owner, record, name, {in_c})
        return {UNKNOWN if record.startswith("{cdef:") else OTHER}

    def _held(self, owner: Data, record: str, field: str, types: set[str]) -> Values:
        def value(type_: str) -> Value:
            origins = {"*": "f:" + field, "[": array_origin(record, field)}
            origin = origins.get(type_[0], owner.origin)
            return Data(type_, owner.via, origin) if type_[0] in "*[{" else OTHER

        return set(map(value, types))

    def instance(self, type_: CType, call: cst.Call) -> Values:
        given = self._store.of_kind(argument(call, 0), Data)
        if type_.type == "*void" and given:
            return set(given)
        if type_.type[0] == "*" and PYTHON in self._origins(argument(call, 0)):
            return {Data(type_.type, "ctypes", each) for each in self._origins(argument(call, 0))}
        if type_.type[0] == "*":
            return {Data(type_.type, "ctypes", each.origin) for each in given} or {
                Data(type_.type, "ctypes")
            }
        return {Data(type_.type, "ctypes", PYTHON)}

    def type_method(self, owner: Value, method: str, call: cst.Call) -> Values:
        if method in ("from_buffer", "from_buffer_copy"):
            origins = {PYTHON}
        elif method in ("from_address", "in_dll"):
            origins = self._origins(argument(call, 0)) if method == "from_address" else {""}
        elif isinstance(owner, Library) and method in ("get", "__getattr__", "__getitem__"):
            names = self._store.texts(argument(call, 0))
            return set().union(*(self.symbol(name, owner.via) for name in names))
        else:
            return set()
        return {Data(t, "ctypes", origin) for t in self.types_in({owner}) for origin in origins}

    def _origins(self, node: Node | None) -> set[str]:
        """What is made from an array's address is a view of its own, and no longer that array."""
        origins = map(origin_of, self._store.read(node))
        return {"" if origin.startswith("a:") else origin for origin in origins}

    def _cast(self, node: Node | None, types: set[str], via: Via) -> Values:
        found: Values = set()
        for type_ in types:
            keeps_type = base_of(type_) == "void" or type_[0] not in "*["
            found |= {Data(type_, via, o) for o in self._origins(node) if not keeps_type}
            if keeps_type:
                found |= {
                    v if isinstance(v, Data) else Data("*void", via, origin_of(v))
                    for v in self._store.read(node)
                }
        return found

    def library_result(self, name: str, call: cst.Call) -> Values | None:
        """None if the function is not ctypes's or cffi's, or gives nothing that matters."""
        if _LOADERS.fullmatch(name):
            return {Library("ctypes")}
        module, _, function = name.rpartition(".")
        if module == "ctypes":
            return self._ctypes_result(function, call)
        if name == "cffi.FFI":
            return {Outside("ffi")}
        return self._cffi_result(function, call) if module == "ffi" else None

    def _ctypes_result(self, function: str, call: cst.Call) -> Values:
        store = self._store
        first = store.read(argument(call, 0))
        data = [each for each in first if isinstance(each, Data)]
        match function:
            case "POINTER":
                return {CType(wrapped("*", type_)) for type_ in self.types_in(first)}
            case "ARRAY":
                return {CType(wrapped("[", type_), call) for type_ in self.types_in(first)}
            case "cast":
                types = self.types_in(store.read(argument(call, 1)))
                return self._cast(argument(call, 0), types, "ctypes")
            case "pointer" | "byref" | "addressof" if len(call.args) == 1:
                return {replace(each, type=wrapped("*", each.type)) for each in data} or (
                    first & {UNKNOWN}
                )
            case "byref":
                return {replace(each, type="*void") for each in data}
            case "sizeof":
                types = self.types_in(first) | {each.type for each in data}
                return {Measure(type_) if type_[0] == "{" else OTHER for type_ in types}
            case "create_string_buffer" | "create_unicode_buffer" | "c_buffer":
                return {Data("[c1", "ctypes", PYTHON)}
        return {OTHER}

    def _cffi_result(self, function: str, call: cst.Call) -> Values:
        store = self._store
        first, types = store.read(argument(call, 0)), self.spelled_types(argument(call, 0))
        data = [each for each in first if isinstance(each, Data)]
        match function:
            case "dlopen" | "verify":
                return {Library("cffi")}
            case "new" | "from_buffer":
                return {Data(type_, "cffi", PYTHON) for type_ in types or {"[i1"}}
            case "cast":
                types = {t if t[0] in "*[" else "i8" for t in types}
                return self._cast(argument(call, 1), types, "cffi")
            case "gc":
                return first
            case "typeof":
                return {CType(type_) for type_ in types} | self.type_of(first)
            case "sizeof":
                types |= {each.type for each in data}
                return {Measure(type_) if type_[0] == "{" else OTHER for type_ in types}
            case "offsetof":
                members = store.of_kind(argument(call, 1), Text)
                return {Measure(t.removeprefix("*"), m.text) for t in types for m in members}
            case "addressof" if len(call.args) == 1:
                return {replace(each, type=wrapped("*", each.type)) for each in data}
            case "addressof":
                return {
                    Data("*void", "cffi", origin) for origin in self._origins(argument(call, 0))
                }
        return {OTHER}
