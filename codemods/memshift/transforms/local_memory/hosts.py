"""The host as the flow engine reads it, in each configuration that bears on its kernels."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from memshift.core.sites import Site
from memshift.flow.analysis import Analysis
from memshift.flow.bodies import Body
from memshift.flow.coverage.gathering import Unread
from memshift.flow.coverage.needs import Need
from memshift.ir import ops
from memshift.ir.declarations import Symbol
from memshift.ir.types import as_value
from memshift.transforms.device.changes import Blocked
from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.tokens import Token
from memshift.transforms.local_memory import api
from memshift.transforms.local_memory.handles import Handles, holds_kernel
from memshift.transforms.local_memory.setters import Escape, escapes_in, setters_in
from memshift.transforms.local_memory.spelling import Spelling

_REMEDY = (
    "Create the kernel with its name written out, and set its local arguments one after the other, "
    "with clSetKernelArg or setArg itself."
)


def untraced(place: Token, message: str) -> Blocked:
    return Blocked(place, "local-caller", message, _REMEDY)


class Host:
    def __init__(self, analysis: Analysis, corpus: Corpus) -> None:
        self.analysis, self.corpus = analysis, corpus
        self.spelling = Spelling(corpus)
        words = [*api.WORDS]
        if any(
            b"cl::" in t.data or b"namespace cl" in t.data for t in analysis.tree.texts.values()
        ):
            words += (name.encode() for name in api.WRAPPERS)
        self._needs = {Need(word, "object") for word in words}
        analysis.cover(self._needs)
        while True:
            self.program = analysis.program
            self.handles = Handles(self.program, self.spelling)
            self.setters = list(setters_in(self.handles))
            self._needs.update(self._further_needs())
            if not analysis.cover(self._needs):
                break

    @cached_property
    def escapes(self) -> list[Escape]:
        return list(escapes_in(self.program, self.handles))

    @cached_property
    def strings_given_away(self) -> dict[bytes | None, list[Site]]:
        """The literals that are arguments of C functions which are not known."""
        program, found = self.program, defaultdict(list)
        for symbol, calls in program.calls_to.items():
            is_known = symbol in program.functions or program.rule_for(symbol)
            for body, call in calls if symbol.is_c and not is_known else ():
                given = (body.definitions.get(body.plain(each)) for each in call.arguments)
                for op in given if not api.creates(program, body, call) else ():
                    if isinstance(op, ops.Text):
                        found[self.spelling.text_of(op)].append(call.site)
        return found

    @cached_property
    def unread(self) -> list[Unread]:
        return [each for each in self.analysis.unread(self._needs) if not each.dead]

    def _further_needs(self) -> Iterator[Need]:
        """The names through which a branch that was not read could get at a kernel."""
        for symbol in self.handles.globals_read:
            yield Need(symbol.name.encode(errors="surrogateescape"), "object", symbol.path)
        for body in self.handles.bodies:
            function = body.function
            for name in _holders(body):
                yield Need(name.encode(errors="surrogateescape"), "object", function.site.path)
            for name, value, _ in function.variables:
                if api.is_handle(body.types[value]):
                    word = name.encode(errors="surrogateescape")
                    yield Need(word, "object", function.site.path, function.span)
        for setter in self.setters:
            site, function = setter.call.site, setter.body.function
            if any(case.may_be_local for _, case in setter.cases) and not site.in_macro:
                for token in self.spelling.token_at(site).next.inside():
                    if token.is_name:
                        yield Need(token.text, "hint", site.path, function.span)


def _holders(body: Body) -> Iterator[str]:
    """The members, variables and functions that hold, take or give a kernel."""
    function = body.function
    signature = (function.result, *(body.types[value] for value in function.parameters))
    if function.name and any(holds_kernel(as_value(t)) for t in signature):
        yield function.name
    for op in function.ops:
        match op:
            case ops.Local(name=name, type=type_) | ops.Global(symbol=Symbol(name), type=type_):
                pass
            case ops.Member(field=field) | ops.Load(field=field) | ops.Store(field=field) if field:
                name, type_ = field.name, field.type
            case _:
                continue
        if name.isidentifier() and holds_kernel(as_value(type_)):
            yield name
