"""Twins of the project's own allocators and deallocators, which go on serving the header."""

import re
from collections.abc import Mapping
from dataclasses import replace

from memshift.csource.branches import conditions
from memshift.csource.style import Style
from memshift.csource.text import words_of
from memshift.flow.roles import Allocator, ByteOperation, Deallocator, callee_name
from memshift.ir.ops import Call, Load
from memshift.ir.types import Integer
from memshift.transforms.arrays.aligned_blocks import Parameter, required_multiples, wraps_aligned
from memshift.transforms.arrays.checks.allocators import may_grow
from memshift.transforms.arrays.checks.resizes import least_size, may_notice_moves
from memshift.transforms.arrays.edits.context import Context
from memshift.transforms.arrays.edits.old_layout import may_have_spare
from memshift.transforms.arrays.edits.overridable import Hook
from memshift.transforms.arrays.edits.sized_calls import size_of_free
from memshift.transforms.arrays.edits.twins import (
    OWN_WORDS,
    definer,
    fill_at_twin,
    function_text,
    library_twin,
)
from memshift.transforms.arrays.headroom_calls import HEADROOM, headroom_calls
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.verdicts import TypedFree

# A twin in a header may be compiled as C++, where the wrapper's own definition is not.
_CXX_KEYWORDS = ("new", "delete", "this", "class", "template", "private", "public", "try")


def declarator(type_: str, name: str) -> str:
    """A declaration of `name`, from its type as clang prints it."""
    type_ = re.sub(r"\b__size_t\b", "size_t", type_)
    if inner := re.search(r"\(\*+[\w ]*?(?=\))|(?=\[)", type_):
        return f"{type_[: inner.end()]} {name}{type_[inner.end() :]}".replace("* ", "*")
    return f"{type_}{name}" if type_.endswith("*") else f"{type_} {name}"


def twin_text(
    context: Context,
    call: Call,
    hook: Hook | None,
    result: str,
    takes_layout: bool,
    name: str,
    style: Style,
) -> str:
    """With a `result`, an allocator's twin returns a pointer to that."""
    usage = context.target.usage
    twin = _WrapperTwin(context, call, style, result, hook, takes_layout)
    if allocation := usage.allocations.get(call):
        sizes = (0,) if hook and hook.arguments == 1 else allocation.role.size
        return twin.allocating(name, replace(allocation.role, size=sizes))
    if whole := usage.whole_object.get(call):
        return twin.operating(name, whole.operation)
    typed = usage.typed_frees.get(call)
    return twin.freeing(name, (typed or usage.declared_frees[call]).role, typed)


class _WrapperTwin:
    """A function with the callee's parameters. A layout or a function pointer may come first."""

    def __init__(
        self,
        context: Context,
        call: Call,
        style: Style,
        result: str,
        hook: Hook | None,
        takes_layout: bool,
    ) -> None:
        self._context, self._call, self._style = context, call, style
        self._takes_bytes = call in context.payload_calls
        self._takes_layout = takes_layout
        self._layout = "layout" if takes_layout else "&" + context.layout
        self._header_size = "layout->header_size" if takes_layout else f"sizeof({context.spelling})"
        signature = context.target.signature_of(call)
        assert signature
        parameters = signature.parameters[: hook.arguments] if hook else signature.parameters
        self._types = [declarator(type_, "").strip() for type_ in parameters]
        self._result = signature.result
        self._own_result = f"{result} *" if result else signature.result
        definitions = [] if hook else context.target.definitions(call)
        self._has_names = bool(definitions)
        written = definitions[0].function.parameter_names if definitions else ()
        self._names = [
            written[index]
            if index < len(written) and written[index] not in ("", *OWN_WORDS, *_CXX_KEYWORDS)
            else f"argument{index}"
            for index in range(len(self._types))
        ]
        self._callee = callee_name(call) if call.callee else "function"
        macros = context.tree.macros.named(self._callee.encode())
        if context.target.record.is_scoped and context.target.namesakes(call):
            self._callee = "::" + self._callee
        if any(macro.parameters is not None for macro in macros):
            self._callee = f"({self._callee})"
        self._callee = hook.name if hook else self._callee

    def _text(self, name: str, body: list[str]) -> str:
        parameters = list(map(declarator, self._types, self._names))
        if self._takes_layout:
            parameters.insert(0, "const memshift_layout *layout")
        if not self._call.callee:
            parameters.insert(0, declarator(self._result, f"(*function)({', '.join(self._types)})"))
        head = declarator(self._own_result, f"{name}({', '.join(parameters)})")
        return function_text(self._context, self._style, head, body)

    def _is_like(self, result: str, parameter: str) -> bool:
        """Whether the callee has just this signature, and a name that a macro can call."""
        is_separate = self._call.callee is not None and not self._context.target.inline
        is_separate = is_separate and not self._takes_layout
        return is_separate and (self._result, self._types) == (result, [parameter])

    def _total(self, size: str) -> str:
        layout = "*layout" if self._takes_layout else self._context.layout
        return f"MEMSHIFT_TOTAL({layout}, {size})" if self._takes_bytes else size

    def _takes_exact_bytes(self) -> bool:
        """Whether its size ends where the old one did, with no padding to add."""
        context = self._context
        adds_padding = context.has_spare and (context.counts_spare or may_have_spare(context))
        return self._takes_bytes and not adds_padding

    def _name_bytes(self, index: int) -> None:
        if self._takes_bytes and "bytes" not in self._names:
            self._names[index] = "bytes"

    def _calling(self, changed: dict[int, str]) -> str:
        arguments = (changed.get(index, name) for index, name in enumerate(self._names))
        return f"{self._callee}({', '.join(arguments)})"

    def _as_size(self, index: int) -> str:
        return (
            self._names[index]
            if self._types[index] == "size_t"
            else f"(size_t){self._names[index]}"
        )

    def _from_size(self, index: int, size: str) -> str:
        return size if self._types[index] == "size_t" else f"({self._types[index]})({size})"

    def _as_pointer(self, index: int) -> str:
        return (
            self._names[index]
            if self._types[index] == "void *"
            else f"(void *){self._names[index]}"
        )

    def _returning(self, pointer: str) -> str:
        cast = "" if self._own_result == "void *" else f"({self._own_result})"
        return f"return {cast}{pointer};"

    def _multiples(self, role: Allocator) -> list[str]:
        found = dict.fromkeys(required_multiples(self._context.target, self._call, role))
        # A wrapper may take 0 for no alignment.
        given = "{}" if self._context.target.is_libc(self._call) else "MEMSHIFT_LARGER({}, 1)"
        return [
            given.format(self._names[each.place]) if isinstance(each, Parameter) else str(each)
            for each in found
        ]

    def _with_size(self, role: Allocator, size: str, others: Mapping[int, str] = {}) -> str:
        last = role.size[-1]
        for multiple in self._multiples(role):
            size = f"MEMSHIFT_ROUND_UP({size}, {multiple})"
        sizes = {**dict.fromkeys(role.size, "1"), last: self._from_size(last, size)}
        return self._calling({**self._old_sizes(role), **sizes, **others})

    def allocating(self, name: str, role: Allocator) -> str:
        if not self._has_names:
            named = {role.size[0]: "count", role.size[-1]: "size", role.resizes: "object"}
            named[role.alignment] = "alignment"
            self._names = [named.get(i, each) for i, each in enumerate(self._names)]
        context = self._context
        is_bare = not (role.slack or role.resizes is not None or role.fill is not None)
        is_bare = is_bare and not self._multiples(role)
        is_repeated = role.observes or role.minimum or role.terminates
        if self._takes_bytes and is_bare and not is_repeated and self._is_like("void *", "size_t"):
            kind = "alloc_zeroed_with" if role.zeroes else "alloc_with"
            result = self._own_result.removesuffix(" *")
            return definer(self._style, kind, name, result, context.layout, self._callee)
        self._name_bytes(role.size[-1])
        factors = ", ".join(map(self._as_size, role.size))
        asked = self._total(f"memshift_product({factors})" if len(role.size) > 1 else factors)
        opening = []
        if self._takes_bytes and is_repeated:
            opening, asked = [f"size_t whole = {asked};"], "whole"
        total = f"({asked} < {role.minimum} ? {role.minimum} : {asked})" if role.minimum else asked
        total = f"memshift_sum({total}, {role.slack})" if role.slack else total
        old = "NULL" if role.resizes is None else self._as_pointer(role.resizes)
        if self._context.target.inline:
            body, result = self._inline(role, asked, total, old)
        else:
            body, result = self._separate(role, asked, total, old)
        body = [*opening, *body]
        if role.stores is not None:
            return self._text(name, body if self._result == "void" else [*body, "return error;"])
        if role.terminates or role.clears_from is not None:
            body, result = (
                [*body, f"void *object = {result};", *self._zeroing(role, asked)],
                "object",
            )
        elif role.copies is not None:
            arguments = f"{self._layout}, object, {self._names[role.copies]}, {asked}"
            body.append(f"void *object = {result};")
            result = f"object ? memshift_object_memmove({arguments}) : NULL"
            result = result if self._own_result == "void *" else f"({result})"
        return self._text(name, [*body, self._returning(result)])

    def _zeroing(self, role: Allocator, asked: str) -> list[str]:
        """What the wrapper zeroes behind the header is now in the array."""
        if role.clears_from is None and len(role.size) == 1 and self._takes_exact_bytes():
            array = f"(({self._context.spelling} *)object)->{self._context.field}"
            return [f"if (object) ((char *){array})[{self._names[role.size[-1]]}] = 0;"]
        fill = fill_at_twin(self._context)
        lines = [f"if (object) {fill}(object, {asked}, 0, 1);"] * role.terminates
        if role.clears_from is not None:
            old = self._as_size(role.clears_from)
            lines += [f"if (object && {asked} > {old})"]
            lines += [f"{self._style.indent}{fill}(object, {old}, 0, {asked} - {old});"]
        return lines

    def _passes_zero(self, role: Allocator) -> bool:
        """Whether the callee may be given a size of 0, and may answer that with null."""
        if self._takes_bytes or role.keeps or role.stores is not None or role.copies is not None:
            return False
        target = self._context.target
        own = (each for each in target.usage.allocations.values() if each.role.shape == role.shape)
        is_special = role.ignores_zero or role.resizes is not None
        return is_special and not all(least_size(target, each) for each in own)

    def _inline(self, role: Allocator, asked: str, total: str, old: str) -> tuple[list[str], str]:
        size, unchanged = f"memshift_inline_size({self._layout}, {total})", self._calling({})
        header = self._with_size(role, size)
        if role.resizes is None:
            body = [f"if (!{asked}) {self._returning(unchanged)}"] * self._passes_zero(role)
            return body, f"memshift_inline_place({self._layout}, {header})"
        body = [f"size_t offset = memshift_inline_offset({self._layout}, {old});"]
        if self._passes_zero(role):
            body += [f"void *header = {asked} ? {old} : {unchanged};"]
            body += [f"if (!{asked} && !header) return NULL;"]
            type_ = self._types[role.resizes]
            given = "header" if type_ == "void *" else f"({type_})header"
            header = self._with_size(role, size, {role.resizes: given})
        return body, f"memshift_inline_moved({self._layout}, {header}, offset, {total})"

    def _separate(self, role: Allocator, asked: str, total: str, old: str) -> tuple[list[str], str]:
        stays = role.keeps or wraps_aligned(self._context.target, role)
        is_apart = role.observes and not stays
        # The wrapper would leave the header in place while the array moves.
        moves = role.resizes is not None and not role.keeps and not is_apart
        moves = moves and may_notice_moves(self._context.target)
        passes_zero = self._passes_zero(role)
        begin, cases = "memshift_object_begin", [old] * moves + [f"!{asked}"] * passes_zero
        if is_apart:
            begin += "_apart"
        elif cases:
            begin = f"({' || '.join(cases)} ? {begin}_apart : {begin})"
        begin += f"(&pending, {self._layout}, {old}, {total}, {int(role.zeroes)})"
        body = ["memshift_pending pending;", f"size_t wanted = {begin};"]
        if role.stores is not None:
            return self._through_parameter(role, role.stores, body), "error"
        header, unchanged = self._with_size(role, "wanted"), self._calling(self._old_sizes(role))
        if role.clears_from is not None:
            given = f"{old} ? {self._from_size(role.clears_from, 'wanted')} : 0"
            header = self._with_size(role, "wanted", {role.clears_from: given})
        is_new = ""
        if headroom_calls(self._context.target, role) and may_grow(self._context.target):
            is_new = f"wanted > memshift_sum({asked}, {HEADROOM})"
        elif role.observes and stays:
            is_new = f"wanted > {asked}"
        elif is_apart:
            is_new = f"wanted != {self._header_size}"
            body.append(f"/* {self._callee} looks at the size, so it is given the old one. */")
        if is_new and role.clears_from is None and (self._takes_bytes or len(role.size) == 1):
            size = f"{is_new} ? wanted : {asked}"
            size = f"MEMSHIFT_LARGER(wanted, {asked})" if is_new == f"wanted > {asked}" else size
            header = self._with_size(role, size)
        elif is_new:
            header = f"{is_new} ? {header} : {unchanged}"
        if moves:
            body.insert(
                0, "/* The header moves too, so that callers can tell that the array did. */"
            )
        if role.fill is not None:
            fill, condition = f"memshift_object_fill(&pending, {role.fill});", self._filling(role)
            body += [f"#if {condition}", fill, "#endif"] if condition else [fill]
        if passes_zero:
            finish = "memshift_object_finish" + "_or_drop" * (not role.ignores_zero)
            body.append(f"if (!{asked}) {self._returning(f'{finish}(&pending, {unchanged})')}")
        finish = "memshift_object_finish_or_drop" if role.drops else "memshift_object_finish"
        return body, f"{finish}(&pending, {header})"

    def _filling(self, role: Allocator) -> str:
        """The `#if` around the wrapper's poison, if the build alone decides that."""
        tree = self._context.tree
        sites = [op.site for op in role.fills if op.site.path in tree]
        around = (tree.branches_at(site.path, site.offset) for site in sites)
        tests = {b" && ".join(conditions(b for b in e if not tree.is_guard(b))) for e in around}
        is_ours = any(tree.macros.named(word) for test in tests for word in words_of(test))
        is_possible = not (is_ours or b"" in tests or self._context.target.record.site.in_macro)
        return b" || ".join(sorted(tests)).decode() if is_possible else ""

    def _through_parameter(self, role: Allocator, stores: int, body: list[str]) -> list[str]:
        """`header` starts as an address that is no block's, to tell whether anything was stored."""
        out, call = self._names[stores], self._with_size(role, "wanted", {stores: "&header"})
        return [
            *body,
            f"void *header = {out};",
            f"{call};"
            if self._result == "void"
            else f"{declarator(self._result, 'error')} = {call};",
            f"if (header == {out}) memshift_object_finish(&pending, NULL);",
            f"else *{out} = memshift_object_finish(&pending, header);",
        ]

    def _old_sizes(self, role: Allocator) -> dict[int, str]:
        """A resize may be told the old size, which has to be what the block was given."""
        if role.resizes is None or not role.declared or role.prefixed:
            return {}
        target = self._context.target
        own = self._call.callee, callee_name(self._call)
        calls = [c for c in target.usage.allocations if (c.callee, callee_name(c)) == own]
        block = self._names[role.resizes]
        return {
            index: f"{block} ? {self._granted(index, self._as_size(index))} : {self._names[index]}"
            for call in calls
            for index, value in enumerate(call.arguments[: len(self._names)])
            if index not in role.size and _may_be_old_size(target, call, value)
        }

    def _granted(self, index: int, size: str) -> str:
        """The size of the block that the twin asks for, when the program says this one."""
        least = self._header_size
        if self._context.target.inline:
            return self._from_size(index, f"memshift_inline_size({self._layout}, {size})")
        return self._from_size(index, f"MEMSHIFT_LARGER({size}, {least})")

    def freeing(self, name: str, role: Deallocator, typed: TypedFree | None) -> str:
        context = self._context
        size = role.wipe.length if role.wipe else role.size
        size = size_of_free(context.target, typed) if typed else size
        opening, changed = [], {}
        length = "" if size is None else self._as_size(size)
        if size is not None and self._takes_bytes:
            self._name_bytes(size)
            opening, length = [f"size_t whole = {self._total(self._as_size(size))};"], "whole"
            changed[size] = self._from_size(size, length)
        header = self._as_pointer(role.argument)
        if typed and self._is_like("void", "void *"):
            return definer(self._style, "free_with", name, context.layout, self._callee)
        release = f"memshift_object_release({self._layout}, {header});"
        body = [release if typed else f"memshift_release({header});"] * (not context.target.inline)
        if role.wipe:
            most = self._header_size
            wipe = f"memshift_object_memset({self._layout}, {header}, {role.wipe.byte}, {length})"
            if not role.wipe.byte:
                wipe = f"{library_twin(context, 'explicit_bzero')}({header}, {length})"
            body.insert(0, f"if ({header}) {wipe};")
            shorter = f"{length} < {most} ? {length} : {most}"
            changed[role.wipe.length] = self._from_size(role.wipe.length, shorter)
        elif role.size is not None and typed:
            changed[role.size] = self._granted(role.size, length)
        elif role.size is not None:
            released = f"memshift_release_sized({header}, {length})"
            body, changed[role.size] = [], self._from_size(role.size, released)
        returns = "" if self._result == "void" else "return "
        return self._text(name, [*opening, *body, f"{returns}{self._calling(changed)};"])

    def operating(self, name: str, operation: ByteOperation) -> str:
        self._name_bytes(operation.length)
        self._own_result = self._own_result.replace("_Bool", "int")
        arguments = [self._names[index] for index in operation.objects]
        if len(arguments) == 1:
            arguments.append("0" if operation.byte is None else self._names[operation.byte])
        function = "memset" if len(operation.objects) == 1 else operation.name
        listed = ", ".join([self._layout, *arguments, self._total(self._as_size(operation.length))])
        objects = " && ".join(arguments[: len(operation.objects)])
        guard = f"if ({objects}) " * operation.skips_null
        if operation.name == "explicit_bzero":
            return self._text(name, self._wiping(operation))
        call = f"memshift_object_{function}({listed})" + f" {operation.test} 0" * bool(
            operation.test
        )
        body = [f"return {call};" if function == "memcmp" else f"{guard}{call};"]
        return self._text(name, [f"(void){self._callee};"] * self._leaves_unused() + body)

    def _leaves_unused(self) -> bool:
        """Whether the twin takes every call of a static function, which compilers warn about."""
        callee, context = self._call.callee, self._context
        calls = context.program.calls_to.get(callee, ()) if callee and callee.path else ()
        return bool(calls) and all(call in context.target.usage.whole_object for _, call in calls)

    def _wiping(self, operation: ByteOperation) -> list[str]:
        """The project's own function wipes each part, in whatever way it trusts."""
        context, (index,), length = self._context, operation.objects, operation.length
        header, old = self._names[index], f"{context.layout}.old_offset"
        members = f"offsetof({context.spelling}, {context.field})"
        array = f"(({context.spelling} *){header})->{context.field}"
        of_array = {index: f"({self._types[index].removesuffix('restrict')}){array}"}
        if self._takes_exact_bytes():
            members = f"{context.layout}.pointer_offset"
            return [
                f"if (!{header}) return;",
                f"if ({self._names[length]}) {self._calling(of_array)};",
                f"{self._calling({length: self._from_size(length, members)})};",
            ]
        of_array[length] = self._from_size(length, f"whole - {old}")
        head = f"whole < {old} && whole < {members} ? whole : {members}"
        return [
            f"size_t whole = {self._total(self._as_size(length))};",
            f"if (!{header}) return;",
            f"if (whole > {old}) {self._calling(of_array)};",
            f"{self._calling({length: self._from_size(length, head)})};",
        ]


def _may_be_old_size(target: Target, call: Call, value: int) -> bool:
    """One that was kept in a field no longer shows what it measures."""
    body, role = target.usage.body_of(call), target.usage.allocations[call].role
    if not isinstance(body.types[value], Integer):
        return False
    signature, index = target.signature_of(call), call.arguments.index(value)
    types = signature.parameters if signature else ()
    is_alike = len(role.size) == 1 and bool(types) and types[index] == types[role.size[0]]
    is_stored = any(isinstance(body.definitions.get(each), Load) for each in body.sources(value))
    return target.is_sized_by(body, [value]) or (role.observes and is_alike and is_stored)
