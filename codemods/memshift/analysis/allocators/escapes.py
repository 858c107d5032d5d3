"""The ways in which outside code could come to free or resize a block."""

import re

from memshift.analysis.allocators.family import FREES, RELEASES, FamilyUse
from memshift.analysis.allocators.scene import Scene
from memshift.analysis.arrays.target import Hazard
from memshift.analysis.graph import function_of, is_shared
from memshift.analysis.walk import Step
from memshift.facts import Call, Function, Site, plain_name
from memshift.project.function_rules import FunctionRule

_ONLY_READ_BY_LIBC = ("g:environ", "g:optarg")


class Escapes:
    """Judges the steps of one trail."""

    def __init__(self, scene: Scene) -> None:
        self._scene, self._program, self._outside = scene, scene.program, scene.outside
        self._certain: dict[Hazard, None] = {}
        self._unless_owned: dict[Hazard, None] = {}
        """These hold unless the project frees the block from a place where it keeps it."""
        self._owned = False
        self.lent = False

    def hazards(self) -> dict[Hazard, None]:
        return self._certain if self._owned else self._certain | self._unless_owned

    @property
    def excused(self) -> bool:
        return self._owned and bool(self._unless_owned)

    def note_release(self, step: Step[str], use: FamilyUse) -> None:
        self._owned |= bool(_slot_of(step)) and use.name in FREES

    def _block(self, code: str, site: Site | None, message: str, certain: bool = True) -> None:
        if site and site.path in self._scene.tree:
            (self._certain if certain else self._unless_owned)[Hazard(code, site, message)] = None

    def check_call(self, step: Step[str], call: Call, index: int) -> None:
        program, outside = self._program, self._outside
        argument = call.arguments[index]
        if argument.type[0] != "*":
            return
        for callee in program.callees(call):
            name, rule = plain_name(callee), self._library_rule(callee)
            if rule and index in rule.frees:
                self._block("library-frees", call.site, f"`{name}` may free or resize it")
            elif outside.is_unknown(callee) and not argument.read_only:
                message = f"`{name}` is not known, and may take ownership of it"
                self._block("library-may-free", call.site, message)
            elif index == 0 and self._replaces_libc(callee):
                message = f"it reaches a `{name}` that the project defines in place of libc's"
                self._block("replaced-allocator", call.site, message)
            self.lent |= outside.is_unknown(callee) or bool(rule and index in rule.ignores)
        if not call.callee and (setter := outside.setter_of(call.pointer)):
            self.lent = True
            is_borrowed = argument.read_only or self._is_described(call, index)
            if not is_borrowed and not self._scene.callbacks.borrows(call, index):
                message = f"it is passed to a function from outside, chosen by {setter}"
                self._block("library-may-free", call.site, message)

    def _replaces_libc(self, callee: str) -> bool:
        """Its own `reallocarray` only calls realloc, which is fine if every build uses it."""
        if callee not in RELEASES or not self._program.is_ours(callee):
            return False
        return callee != "reallocarray" or self._outside.may_be_libc(callee)

    def _library_rule(self, callee: str) -> FunctionRule | None:
        program = self._program
        if program.is_ours(callee) and callee in program.rules:
            return program.rules[callee] if self._outside.may_be_libc(callee) else None
        return program.rule_for(callee)

    def _is_described(self, call: Call, index: int) -> bool:
        """The configuration may describe a callback by the name that it is called by."""
        text = self._scene.tree.texts.get(call.site.spelled_path)
        name = text.token_at(call.site.spelled_offset).text if text else b""
        rule = self._scene.project.settings.functions.get(name.decode(errors="replace"))
        return rule is not None and index not in rule.frees

    def check_place(self, step: Step[str]) -> None:
        node = step.node
        if self._scene.freed_by_python:
            self._check_python(step)
        if node[0] == "r" and step.entry is None:
            self._check_return(step, function_of(node))
        elif node[0] == "c":
            self._check_cell(node)
        elif node[0] == "*" and step.previous and step.previous.node[0] != "c":
            self._check_store(step)
        elif node[0] == "f":
            self._check_field(step)
        elif node[0] in "gls":
            self._check_variable(step)

    def _check_python(self, step: Step[str]) -> None:
        node = step.node
        if node[0] == "*":
            origins = ["p:" + function for function in self._scene.outputs.sharing(node[1:])]
        else:
            is_seen = node[0] in "fg" or (node[0] == "r" and step.entry is None)
            origins = [":".join(node.split(":")[:2])] if is_seen else []
        for place in filter(None, map(self._scene.freed_by_python.get, origins)):
            self._block("python-frees", step.site, f"Python frees it with libc, at {place}")

    def _check_unknown_users(self, field: str) -> None:
        name = field.split(":")[1]
        for call in self._outside.unknown_users(field):
            message = f"`{plain_name(call.callee)}` is not known, and gets it in the field `{name}`"
            self._block("library-may-free", call.site, message)

    def _check_field(self, step: Step[str]) -> None:
        name = step.node.split(":")[1]
        self._check_unknown_users(step.node)
        if self._outside.is_visible(step.node):
            message = f"it is left in the public field `{name}`, and not freed from it"
            self._block("caller-frees", step.site, message, certain=False)

    def _check_variable(self, step: Step[str]) -> None:
        node = step.node
        if node[0] == "g":
            if node not in _ONLY_READ_BY_LIBC and (owner := self._outside.owner_of(node)):
                self._block("library-may-free", step.site, f"it is stored in {owner}")
            return
        _, name, offset, function = node.split(":", 3)
        for definition in self._program.functions.get(function, ()):
            path, (start, end) = definition.site.path, definition.span
            is_local = step.entry is None and start <= int(offset) < end
            if is_local and path in self._scene.tree and self._scene.tree[path].kept(int(offset)):
                site = Site(path, int(offset), path, int(offset))
                self._block("kept", site, f"`{name}` holds it, and is to be left alone")

    def _check_cell(self, cell: str) -> None:
        """Whoever has a pointer's address can free the pointer."""
        program = self._program
        for field in (node for node in program.cells.pointers_to(cell) if node[0] == "f"):
            self._check_unknown_users(field)
        for call, index in self._outside.address_takers(cell):
            for callee in program.callees(call):
                name, rule = plain_name(callee), self._library_rule(callee)
                argument = call.arguments[index]
                if rule and index in rule.frees_through:
                    self._block("library-frees", call.site, f"`{name}` may free or resize it")
                elif self._outside.is_unknown(callee) and argument.type[:2] == "**":
                    self.lent = True
                    if not argument.read_only:
                        message = (
                            f"`{name}` is not known, and is given the address of a pointer to it"
                        )
                        self._block("library-may-free", call.site, message)

    def _check_return(self, step: Step[str], function: str) -> None:
        if self._program.type_of(step.node)[0] != "*":
            return
        definition, name = self._program.functions[function][0], plain_name(function)
        if caller := self._outside.caller_of(function):
            message = f"`{name}` returns it, and can be called by {caller}"
            self._block("library-may-free", definition.site, message)
        if self._outside.is_exported(function):
            self.lent = True
            if not _slot_of(step) or self._gives_up(definition, step.slot):
                self._hand_out(definition, self._program.type_of(step.node))

    def _check_store(self, step: Step[str]) -> None:
        for function in self._scene.outputs.sharing(step.node[1:]):
            self.lent = True
            definition = self._program.functions[function][0]
            if not _slot_of(step) or self._gives_up(definition, step.slot):
                self._hand_out(definition, self._program.type_of(step.node))

    def _hand_out(self, definition: Function, type_: str) -> None:
        if not self._outside.frees(type_):
            name = plain_name(definition.name)
            message = f"`{name}` is exported, and no exported function frees what it hands out"
            self._block("caller-frees", definition.site, message)

    def _gives_up(self, definition: Function, slot: str) -> bool:
        """Whether a function that hands out a stored pointer is more than a getter."""
        text = self._scene.tree.texts.get(definition.site.path)
        if text is None:
            return True
        start, end = definition.span
        head = text.code[start : definition.site.offset]
        if re.search(rb"\bconst\b[^*]*\*\s*$", head):
            return False
        word = re.escape(plain_name(slot.split(":")[1]).encode(errors="surrogateescape"))
        emptied = rb"\b%b(?:\[[^\]]*\])?\s*=\s*(?:NULL|0|nullptr)\b" % word
        if re.search(emptied, text.code[start:end]):
            return True
        calls = self._outside.calls_in.get(definition.name, ())
        if any(self._program.roles.deallocator(call.callee, 0) for call in calls if call.callee):
            return True
        if slot[0] not in "gs":
            name = plain_name(definition.name)
            message = f"`{name}` is exported and hands it out, and the project never frees it"
            self._block("caller-frees", definition.site, message, certain=False)
        return False


def _slot_of(step: Step[str]) -> str:
    """The place where the project last stored the block, if it has stored it."""
    return step.slot if step.slot and is_shared(step.slot) else ""
