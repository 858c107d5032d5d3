"""The border between the project and code that memshift cannot see."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from memshift.analysis.allocators.family import FREES, Family
from memshift.analysis.exports import Exports
from memshift.analysis.graph import function_of, is_shared
from memshift.analysis.needs import Needs
from memshift.analysis.program import Program
from memshift.analysis.walk import Walk, flood
from memshift.csource.tree import SourceTree
from memshift.facts import Call, Function, plain_name, stored_type
from memshift.project.model import Project

_DEFINITION = re.compile(
    rb"\b(\w+)\s*\((?:[^(){};]|\([^(){};]*\))*\)\s*(?:const\s*)?\{|define\s+(\w+)"
)


class Outside:
    def __init__(
        self, project: Project, program: Program, tree: SourceTree, family: Family, needs: Needs
    ) -> None:
        self._project, self._program, self._tree = project, program, tree
        self._family, self._needs = family, needs
        self._exports = Exports(program, needs, project.public_headers, tree)
        self._takers: dict[str, str] = {}
        self._setters: dict[tuple[str, ...], str] = {}
        self._freed: dict[str, bool] = {}
        self._address_takers: dict[str, list[tuple[Call, int]]] = {}
        self._globals: dict[str, bool] = {}

    def is_exported(self, function: str) -> bool:
        is_inline = function.partition("@")[2] in self._project.public_headers
        return (is_inline and self._program.is_ours(function)) or function in self._exports

    def is_unknown(self, function: str) -> bool:
        program = self._program
        if program.is_ours(function) or function.startswith("memshift_"):
            return False
        if function in self._static_names and not program.declared.get(function):
            return False  # a guessed configuration has hidden the definition
        return program.rule_for(function) is None and not self._family.meaning(function)

    @cached_property
    def _static_names(self) -> set[str]:
        """Of the static functions that are called only in the file which defines them."""
        program = self._program
        return {
            plain_name(name)
            for name in program.functions
            if "@" in name
            if all(
                call.site.path == name.partition("@")[2]
                for call in program.calls_to.get(plain_name(name), ())
            )
        }

    @cached_property
    def defined_names(self) -> set[bytes]:
        """The project's functions and macros, read or not."""
        matches = (m for text in self._tree.texts.values() for m in _DEFINITION.finditer(text.code))
        read = {plain_name(name).encode() for name in self._program.functions}
        return read | {match[1] or match[2] for match in matches}

    def may_be_libc(self, function: str) -> bool:
        """The project defines it, but some build or some program of the project may go without."""
        units = self._project.units
        listed = {unit.path for unit in units if unit.listed or not any(u.listed for u in units)}
        programs = {main.site.path for main in self._program.functions.get("main", ())}
        return len(programs) > 1 or any(
            site.path not in listed
            or not all(map(self._tree.is_guard, self._tree.branches_at(site.path, site.offset)))
            for site in (definition.site for definition in self._program.functions[function])
        )

    def owner_of(self, node: str) -> str:
        """How to call a field or global that outside code declares; else nothing."""
        if node[0] == "f":
            record = self._program.record(node.split(":", 2)[2])
            if record and record.site.path not in self._tree:
                return f"`{node.split(':')[1]}`, a field of a library's struct"
        elif node[0] == "g" and "@" not in node and not self._is_defined(node[2:]):
            return f"`{node[2:]}`, a library's variable"
        return ""

    def unknown_users(self, field: str) -> list[Call]:
        """The calls of unknown functions that know the struct which has this field, and get one."""
        calls = self._struct_takers.get(field.split(":", 2)[2], [])
        if self.owner_of(field):
            return calls
        # The project may carry a library's header. Its own unread code is judged by names instead.
        declared = (call for call in calls if self._program.declared.get(call.callee))
        return [call for call in declared if call.callee.encode() not in self.defined_names]

    @cached_property
    def _struct_takers(self) -> dict[str, list[Call]]:
        takers: dict[str, list[Call]] = {}
        for call in self._program.all(Call):
            for argument in call.arguments if call.callee and self.is_unknown(call.callee) else ():
                for record in () if argument.read_only else self._parts(argument.type.lstrip("*")):
                    takers.setdefault(record, []).append(call)
        return takers

    def _parts(self, type_: str) -> set[str]:
        record = self._program.record(type_)
        inner = (self._parts(stored_type(field.type)) for field in record.fields) if record else ()
        return {type_}.union(*inner) if record else set()

    def address_takers(self, cell: str) -> list[tuple[Call, int]]:
        """The calls that are given a pointer to a cell."""
        if cell not in self._address_takers:
            program = self._program
            stored = program.type_of(cell)
            self._address_takers[cell] = [
                passing
                for pointer in program.cells.pointers_to(cell)
                if self._may_point_at(pointer, stored)
                for passing in program.passed_to.get(pointer, ())
            ]
        return self._address_takers[cell]

    def _may_point_at(self, pointer: str, stored: str) -> bool:
        """A class of pointers has a cell for each type, and only a cast crosses between them."""
        type_ = _unplaced(self._program.type_of(pointer))
        is_cast = any(v.operation == "cast" for v in self._program.made_by.get(pointer, ()))
        return is_cast or "*void" in (type_, type_[1:], stored) or type_[1:] == _unplaced(stored)

    def _is_exported_variable(self, name: str) -> bool:
        headers = (self._tree[path] for path in self._project.public_headers if path in self._tree)
        is_declared = any(name.encode() in header.words for header in headers)
        return "@" not in name and (is_declared or not self._program.is_ours("main"))

    def is_visible(self, field: str) -> bool:
        """Whether callers outside can name a field."""
        record = self._program.record(field.split(":", 2)[2])
        if not record or record.site.path not in self._tree:
            return False
        if self._project.public_headers or self._program.is_ours("main"):
            return record.site.path in self._project.public_headers
        return record.site.path.endswith(".h") or record.type in self._returned_by_value

    @cached_property
    def _returned_by_value(self) -> set[str]:
        functions = (f for f in self._program.all(Function) if f.result[0] == "{")
        return {
            part for f in functions if self.is_exported(f.name) for part in self._parts(f.result)
        }

    def _is_defined(self, name: str) -> bool:
        if name not in self._globals:
            word = name.encode(errors="surrogateescape")
            self._globals[name] = any(
                not re.search(rb"\bextern\b[^;{]*$", text.code[max(0, offset - 300) : offset])
                and not any(start <= offset < end for start, end in self._bodies.get(path, ()))
                for path, text in self._tree.texts.items()
                if word in text.data
                for offset in text.occurrences(word)
            )
        return self._globals[name]

    @cached_property
    def _bodies(self) -> dict[str, list[tuple[int, int]]]:
        spans: dict[str, list[tuple[int, int]]] = {}
        for function in self._program.all(Function):
            if function.name:
                spans.setdefault(function.site.path, []).append(function.span)
        return spans

    def taker_of(self, addresses: Iterable[str]) -> str:
        """Who outside is given one of these function pointers, and so could call it."""
        program = self._program
        for node in flood(program, self._needs, addresses, forward=True):
            if owner := self.owner_of(node):
                return owner
            if node[0] == "r" and self.is_exported(function_of(node)):
                return f"the callers of `{plain_name(function_of(node))}`"
            for call, _ in program.passed_to.get(node, ()):
                if unknown := next(filter(self.is_unknown, program.callees(call)), ""):
                    return f"`{plain_name(unknown)}`"
        return ""

    def caller_of(self, function: str) -> str:
        if function not in self._takers:
            addresses = (value.node for value in self._program.addresses_of.get(function, ()))
            self._takers[function] = self.taker_of(addresses)
        return self._takers[function]

    def setter_of(self, pointer: tuple[str, ...]) -> str:
        """How outside code could have chosen what a function pointer holds."""
        if pointer not in self._setters:
            self._setters[pointer] = next(self._setters_of(pointer), "")
        return self._setters[pointer]

    def _setters_of(self, pointer: tuple[str, ...]) -> Iterator[str]:
        program = self._program
        for node in flood(program, self._needs, pointer, forward=False):
            if owner := self.owner_of(node):
                yield owner
            elif node[0] == "p" and self.is_exported(function_of(node)):
                yield f"an argument of the exported `{plain_name(function_of(node))}`"
            elif node[0] == "g" and self._is_exported_variable(node[2:]):
                yield f"the exported variable `{node[2:]}`"
            elif node[0] == "f" and self.is_visible(node):
                yield f"the public field `{node.split(':')[1]}`"
            for call in program.result_of.get(node, ()):
                rule = program.rule_for(call.callee)
                if call.callee and not program.is_ours(call.callee) and not (rule and rule.gives):
                    yield f"the result of `{plain_name(call.callee)}`"

    def frees(self, type_: str) -> bool:
        """Whether some exported function frees a pointer of this type that it is given."""
        if type_ not in self._freed:
            wanted = {"*void", _unplaced(type_), "*" + _unplaced(type_)}
            self._freed[type_] = any(
                self._frees_parameter(node, indirect=own != "*void" and own != _unplaced(type_))
                for node, declared in list(self._program.types.items())
                if node[0] == "p" and (own := _unplaced(declared)) in wanted
                if self.is_exported(function_of(node))
            )
        return self._freed[type_]

    def _frees_parameter(self, parameter: str, indirect: bool) -> bool:
        """Storing a `void *` is not freeing it, though the container may free it one day."""
        program = self._program
        is_struct = "{" in program.type_of(parameter)
        called = self._called_by(function_of(parameter))
        walk: Walk[None] = Walk(program, self._needs, forward=True, weight="hint")
        for node in sorted(program.local_closure([parameter])):
            walk.start("*" * indirect + node, None, None, sealed=True)
        for step in walk:
            for call, index in program.passed_to.get(step.node, ()):
                uses = self._family.at_call.get(call, ())
                if call.function in called and any(
                    use.name in FREES and index == use.block_argument for use in uses
                ):
                    return True
            if is_struct or not is_shared(step.node):
                walk.spread(step, None)
                for value in program.used_in.get(step.node, ()):
                    steps_back = value.operation == "shift" and value.detail == "-"
                    is_base = value.operation == "member" and not value.constant
                    if value.operation == "cast" or steps_back or is_base:
                        walk.go(step, value.node, None, None)
        return False

    def _called_by(self, function: str) -> set[str]:
        found, pending = {function}, [function]
        while pending:
            calls = self.calls_in.get(pending.pop(), ())
            fresh = {callee for call in calls for callee in self._program.callees(call)} - found
            found |= fresh
            pending += fresh
        return found

    @cached_property
    def calls_in(self) -> dict[str, list[Call]]:
        calls: dict[str, list[Call]] = {}
        for call in self._program.all(Call):
            calls.setdefault(call.function, []).append(call)
        return calls


def _unplaced(type_: str) -> str:
    """A struct's type reads the same whether or not its definition is in sight."""
    return type_.partition("@")[0]
