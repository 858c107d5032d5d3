"""Follow headers after they lose their type: to the frees, and to whatever reads their bytes."""

from collections import Counter
from math import prod

from memshift.analysis.arrays.header_places import (
    Place,
    is_element_in_header,
    is_told_apart,
    mode_in_callee,
    mode_of_member,
    overlaps,
    runs_on,
)
from memshift.analysis.arrays.origins import Origins
from memshift.analysis.arrays.target import Target
from memshift.analysis.graph import Edge, function_of, is_shared, parameter_index
from memshift.analysis.role_model import (
    LIBRARY_FREES,
    ByteOperation,
    Deallocator,
    callee_name,
    libc_name,
)
from memshift.analysis.walk import Step, Walk, flood, nearby
from memshift.facts import Call, Site, Value, plain_name
from memshift.project.function_rules import FunctionRule

_MOST_OFFSETS = 4
_TAGGING = ("|", "&", "^")


_HEADER = Place(0, "whole")


class HeaderUses:
    def __init__(self, target: Target, origins: Origins) -> None:
        self._target, self._program, self._origins = target, target.program, origins
        self._usage = target.usage
        self._walk: Walk[Place] = Walk(target.program, target.needs, forward=True, weight="header")
        self._seen_offsets: Counter[str] = Counter()
        self._others: dict[tuple[str, int], bool] = {}
        self._fills: set[Call] = set()
        self._inner: set[Call] = set()
        self._copied: set[tuple[Call, int]] = set()

    def trace(self) -> None:
        program = self._program
        for node in self._target.typed_nodes:
            self._walk.start(node, _HEADER, program.site_of(node))
        for call in self._usage.allocations:
            self._walk.start(program.block_of(call), _HEADER, call.site)
            if role := program.roles.allocator_at(call):
                self._fills.update(role.fills)
                self._inner.update(role.inner)
                for inner in role.inner:
                    self._walk.start(inner.node, _HEADER, inner.site, sealed=True)
                for block in role.blocks:
                    self._walk.start(block, Place(0, "bounded"), call.site, sealed=True)
                if role.copies is not None:
                    self._copied.add((call, role.copies))
        self._run()

    def trace_from_outside(self, parameters: list[str]) -> None:
        for parameter in parameters:
            self._walk.start(parameter, Place(0, "bounded"), None)
        self._run()

    def _run(self) -> None:
        target, program = self._target, self._program
        for step in self._walk:
            if target.is_typed(step.node):
                if step.previous:
                    self._check_not_early(step)
                    continue
                step.slot = ""  # whatever way it came by, a typed pointer is a header
            elif not self._arrive(step):
                continue
            for edge in self._walk.edges(step):
                self._follow(step, edge)
            for value in program.used_in.get(step.node, ()):
                self._use(step, value)
            for call, index in program.passed_to.get(step.node, ()):
                self._pass(step, call, index)

    def _check_not_early(self, step: Step[Place]) -> None:
        """Inside its allocator, an object has no array yet."""
        *_, first = step.trail()
        if first.entry and not step.slot:
            message = "the allocator hands the object to code that uses it, before it is complete"
            self._target.block("custom-allocator", first.site, message)

    def _is_excused(self, step: Step[Place]) -> bool:
        if not step.slot and not step.state.doubtful:
            return False
        return self._has_other(step)

    def _has_other(self, step: Step[Place]) -> bool:
        key = (step.node, step.state.offset)
        if key not in self._others:
            self._others[key] = self._origins.has_other(*key)
        return self._others[key]

    def _hazard(self, step: Step[Place], code: str, site: Site | None, message: str) -> None:
        if step.state.mode not in ("bounded", "sibling") and not self._is_excused(step):
            self._block(step, code, site, message)

    def _block(self, step: Step[Place], code: str, site: Site | None, message: str) -> None:
        *_, first = trail = list(step.trail())
        if not self._target.is_typed(first.node) and any(s.node[0] in "r*" for s in trail):
            message = "this allocation also serves other kinds of object, and is no plain wrapper"
            self._target.block("shared-allocation", first.site, message)
        elif step.state.mode in ("scalar", "array", "struct") and code != "overlapping-cast":
            message = "a header member's address is used to reach past the header"
            self._target.block("member-overrun", site, message)
        else:
            self._target.block(code, site, message)

    def _arrive(self, step: Step[Place]) -> bool:
        """Returns whether to go on from here."""
        program, (offset, mode, _) = self._program, step.state
        if step.node[0] == "r" and not offset and function_of(step.node) in self._target.exports:
            self._usage.returned_untyped = True
        if is_shared(step.node):
            if mode == "sibling" or (mode == "array" and offset):
                return False
            if offset and mode == "struct":
                step.state = step.state._replace(mode="bounded")
            self._check_slot(step)
        type_ = program.type_of(step.node)
        before = program.type_of(step.previous.node) if step.previous else type_
        if (
            type_ != before
            and mode not in ("array", "sibling")
            and overlaps(self._target, type_, offset)
            and not is_element_in_header(self._target, step)
        ):
            if mode != "bounded" and step.previous and not self._has_other(step.previous):
                view = f"`{plain_name(type_[1:])}`" if type_[1] == "{" else "a type"
                message = f"a header is cast to {view}, which reaches into the array"
                self._block(step, "overlapping-cast", step.site, message)
                return False
            step.state = step.state._replace(mode="sibling")
        elif step.node[0] == "l" and is_told_apart(self._target, step.node):
            step.state = step.state._replace(doubtful=True)
        return True

    def _check_slot(self, step: Step[Place]) -> None:
        owner = self._program.record(step.node.split(":", 2)[2]) if step.node[0] == "f" else None
        is_foreign = owner and owner.site.path not in self._target.tree and not owner.is_union
        if is_foreign and step.previous and step.state.mode in ("whole", "scalar"):
            field = step.node.split(":")[1]
            message = f"a header is stored in `{field}`, from where a library may read its bytes"
            self._hazard(step.previous, "written-whole", step.site, message)

    def _follow(self, step: Step[Place], edge: Edge) -> None:
        state, call = step.state, edge.call
        if edge.kind == "enter" and call and not self._target.is_typed(edge.target):
            index = parameter_index(edge.target)
            if self._is_handled_at_call(step, call, index):
                return
            state = state._replace(mode=mode_in_callee(self._target, state, call, index))
        self._walk.follow(step, edge, state)

    def _is_handled_at_call(self, step: Step[Place], call: Call, index: int) -> bool:
        """Whether the callee's role says all there is to know, so that its body need not."""
        target, roles = self._target, self._program.roles
        if step.state.offset:
            return False
        allocator = roles.allocator_at(call)
        if allocator and allocator.resizes == index and call not in self._usage.allocations:
            if allocator.declared:
                message = f"`{callee_name(call)}` resizes a header that has lost its type"
                self._block(step, "custom-allocator", call.site, message)
            return allocator.declared
        if (allocator and allocator.resizes == index) or (call, index) in self._copied:
            return True
        if call in self._fills:
            return True
        if role := roles.deallocator_at(call, index):
            if target.inline and not role.declared:
                return True
            if self._is_typed_free(call, index, role):
                self._usage.typed_frees[call] = index
            elif role.declared:
                self._usage.declared_frees[call] = index
            return role.declared or self._usage.typed_frees.get(call) == index
        operation = roles.byte_operation(call)
        if operation and index in operation.objects and self._is_whole(step, call, operation):
            self._usage.whole_object[call] = None
            target.needs.nodes(operation.nodes, "hint")
            return True
        return False

    def _is_typed_free(self, call: Call, index: int, role: Deallocator) -> bool:
        target, roles = self._target, self._program.roles
        others = (roles.deallocator_at(call, i) for i in range(len(call.arguments)) if i != index)
        if not role.always or any(others) or not target.is_visible_at(call.site):
            return False
        target.needs.nodes(role.nodes, "hint")
        nodes = call.arguments[index].nodes
        has_twin = target.is_libc(call) or target.signature_of(call)
        return bool(has_twin) and self._origins.only_headers(nodes, locally=True)

    def _is_whole(self, step: Step[Place], call: Call, operation: ByteOperation) -> bool:
        target, length = self._target, call.arguments[operation.length]
        fits = length.constant is not None and length.constant <= target.head
        return (
            (target.is_sized_by(length.nodes) or (step.state.mode == "whole" and not fits))
            and step.state.mode not in ("bounded", "sibling")
            and target.is_visible_at(call.site)
            and all(self._origins.only_headers(call.arguments[i].nodes) for i in operation.objects)
        )

    def _use(self, step: Step[Place], value: Value) -> None:
        operation, state = value.operation, step.state
        if operation == "cast":
            self._walk.go(step, value.node, state, value.site)
        elif operation == "member":
            self._member(step, value)
        elif operation == "shift":
            self._shift(step, value, value.constant)
        elif operation == "math" and value.detail in _TAGGING:
            if value.detail != "&" or not 0 <= (value.constant or -1) < 1 << 32:
                self._walk.go(step, value.node, state, value.site)
        elif operation == "math" and value.detail in "+-" and self._becomes_pointer(value.node):
            sign = -1 if value.detail == "-" else 1
            self._shift(step, value, value.constant and sign * value.constant)
        elif operation == "difference" or (value.detail == "-" and len(value.operands) == 2):
            is_whole = state.mode == "whole" and (operation == "difference" or self._is_resized())
            if is_whole or self._has_array_operand(value):
                self._hazard(step, "header-arithmetic", value.site, _DISTANCE)
        elif operation == "opaque" and state.mode == "whole":
            message = "a header is used in an expression that could not be analysed"
            self._hazard(step, "unread-code", value.site, message)

    def _becomes_pointer(self, node: str) -> bool:
        copies = nearby(self._program, self._target.needs, (node,), forward=True)
        return any(self._program.type_of(copy) != "i" for copy in copies)

    def _has_array_operand(self, value: Value) -> bool:
        sources = nearby(self._program, self._target.needs, value.operands, forward=False)
        made = (v for node in sources for v in self._program.made_by.get(node, ()))
        return any(each.detail == self._target.array_node for each in made)

    def _is_resized(self) -> bool:
        roles = map(self._program.roles.allocator_at, self._usage.allocations)
        return any(role and role.resizes is not None for role in roles)

    def _member(self, step: Step[Place], value: Value) -> None:
        state = step.state
        if value.detail == self._target.array_node or value.constant is None:
            return
        if value.detail.split(":", 2)[2] in self._target.views:
            member = self._program.record(value.type[1:])
            if member and (
                member.type in self._target.views or not overlaps(self._target, value.type, 0)
            ):
                self._walk.go(step, value.node, state, value.site)
            return
        offset = state.offset + value.constant
        mode = state.mode
        if mode not in ("bounded", "sibling"):
            owner = self._program.record(value.detail.split(":", 2)[2])
            name = value.detail.split(":")[1]
            type_ = next((f.type for f in owner.fields if f.name == name), "") if owner else ""
            mode = mode_of_member(self._target, type_)
        if offset < self._target.head:
            self._walk.go(step, value.node, state._replace(offset=offset, mode=mode), value.site)

    def _shift(self, step: Step[Place], value: Value, moved: int | None) -> None:
        target, state = self._target, step.state
        if target.is_typed(step.node):
            message = "a pointer to the struct is indexed or moved, as if structs lay side by side"
            target.block("header-arithmetic", value.site, message)
            return
        message = "arithmetic on the header's address reaches past the header"
        if target.inline and target.suppliers and self._skips_object(value):
            return
        self._seen_offsets[value.node] += 1
        if moved is None or self._seen_offsets[value.node] > _MOST_OFFSETS:
            may_be_sized = state.mode == "struct" or (state.mode == "array" and not step.slot)
            if (
                state.mode in ("whole", "scalar")
                or is_element_in_header(target, step)
                or (may_be_sized and target.is_sized_by(value.amount))
            ):
                self._hazard(step, "header-arithmetic", value.site, message)
            return
        offset = state.offset + moved
        if 0 <= offset < target.head:
            self._walk.go(step, value.node, state._replace(offset=offset), value.site)
        elif state.mode != "array" or offset > target.head:
            self._hazard(step, "header-arithmetic", value.site, message)

    def _skips_object(self, shift: Value) -> bool:
        """By the size that a supplier reported, which has grown with the object."""
        target = self._target
        return target.is_sized_by(shift.amount) and target.type not in target.sizes.near(
            shift.amount
        )

    def _pass(self, step: Step[Place], call: Call, index: int) -> None:
        program = self._program
        callees = program.callees(call)
        if not step.state.offset and step.state.mode == "whole":
            self._usage.given_to[call, index] = None
        if self._is_handled_at_call(step, call, index):
            return
        if not callees and not self._target.is_pointer(call.arguments[index].type):
            self._unknown(step, call, "a function that is called through a pointer")
        for callee in callees:
            name, freeing = program.library_name(callee), program.roles.deallocator(callee, index)
            if freeing and freeing.declared and not (step.state.offset or self._target.inline):
                self._usage.hooked_frees[callee, index] = call.site
            if not name or (freeing and freeing.declared):
                continue
            role = program.roles.allocator(callee)
            if name in LIBRARY_FREES or (role and role.resizes == index):
                self._release(step, call, callee)
            elif rule := program.rule_for(callee):
                self._borrow(step, call, index, name, rule)
            elif not name.startswith("memshift_") and not role:
                self._unknown(step, call, f"`{name}`")

    def _unknown(self, step: Step[Place], call: Call, callee: str) -> None:
        if step.state.mode == "whole" and self._program.type_of(step.node) != "i":
            message = f"a header is passed to {callee}, which is neither defined nor described"
            self._hazard(step, "unknown-function", call.site, message)

    def _release(self, step: Step[Place], call: Call, callee: str) -> None:
        program, usage = self._program, self._usage
        is_free = program.library_name(callee) in LIBRARY_FREES
        if step.state.offset or call in usage.allocations or (call in self._inner and not is_free):
            return
        if self._target.inline:
            if not is_free:
                message = "an inline array has to move with its block, and this resize has no type"
                self._block(step, "custom-allocator", call.site, message)
            return
        if not is_free:
            self._walk.go(step, call.node, step.state, call.site)
            if libc_name(program.library_name(callee)) != "realloc":
                message = f"`{plain_name(callee)}` resizes a header that has lost its type"
                self._hazard(step, "custom-allocator", call.site, message)
                return
        if not call.callee:
            for node in flood(program, self._target.needs, call.pointer, forward=False):
                stored = (v for v in program.made_by.get(node, ()) if v.detail == callee)
                usage.untyped_frees |= dict.fromkeys(stored)
        else:
            usage.untyped_frees[call] = None

    def _borrow(
        self, step: Step[Place], call: Call, index: int, name: str, rule: FunctionRule
    ) -> None:
        target, (offset, mode, _) = self._target, step.state
        if index in rule.frees and not offset and not target.inline:
            self._hazard(step, "freed-outside", call.site, f"`{name}` may free a header")
        untouched = index in rule.ignores or any(keep.argument == index for keep in rule.keeps)
        is_address = "printf" in name and call.arguments[index].type != "*i1"
        if untouched or is_address or index in rule.frees or mode in ("bounded", "sibling"):
            return
        if call.arguments[index].type[0] != "*":
            return
        length = [call.arguments[i] for i in rule.length if i < len(call.arguments)]
        known = [a.constant for a in length if a.constant is not None]
        size = prod(known) if length and len(known) == len(length) else None
        fits = size is not None and offset + size <= target.head
        is_sized = target.is_sized_by(tuple(node for a in length for node in a.nodes))
        if not fits:
            message = f"`{name}` handles header and array as one run of bytes"
            if is_sized and (mode != "array" or size is not None or not step.slot):
                self._block(step, "written-whole", call.site, message)
            elif mode == "whole" or size is not None or runs_on(target, step, length):
                self._hazard(step, "written-whole", call.site, message)


_DISTANCE = "a distance is measured from the header's address"
