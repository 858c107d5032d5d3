"""Follow a kernel's handle through the host, to each call that sets one of its arguments."""

import re
from collections.abc import Iterator
from functools import cached_property

from memshift.transforms.device.c_strings import string_value
from memshift.transforms.device.changes import Blocked
from memshift.transforms.device.constants import meaning_of
from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.outline import Routine, declared_name, outline_of, routine_of
from memshift.transforms.device.piece import Piece
from memshift.transforms.device.syntax import (
    call_around,
    declaration_of,
    expression_from,
    type_before,
    without_casts,
)
from memshift.transforms.device.tokens import Token, texts, written

_CREATES = re.compile(
    rb"clCreateKernel|cl::(?:Kernel|make_kernel)|namespace\s+cl\b|compute::kernel"
)
_HARMLESS = re.compile(
    rb"cl(?:Enqueue(?:NDRangeKernel|Task)|(?:Release|Retain)Kernel|GetKernel\w*Info"
    rb"|SetKernel(?:ArgSVMPointer|ExecInfo))|if|while|assert"
)
_TESTS = (b"==", b"!=", b"!", b"&&", b"||")
_NULLS = ([b"NULL"], [b"0"], [b"nullptr"])
_REMEDY = (
    "Create the kernel with clCreateKernel and its name, into a variable of its own, and set its "
    "local arguments together with clSetKernelArg."
)


def untraced(place: Token, message: str) -> Blocked:
    return Blocked(place, "local-caller", message, _REMEDY)


class Hosts:
    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus

    def mentions(self, name: bytes) -> list[Token]:
        pieces = self._corpus.matching(re.compile(re.escape(name)))
        return self._corpus.mentions(name, filter(_is_host, pieces))

    def calls_of(self, routine: Routine) -> list[Token]:
        calls = []
        for token in self.mentions(routine.name.text):
            if token is routine.name or (not routine_of(token) and token.next.text == b"("):
                continue
            if token.next.text != b"(" or routine.is_macro:
                raise untraced(token, f"`{token.label}` handles kernels, and is no plain function")
            calls.append(token)
        return calls

    @cached_property
    def _creators(self) -> list[Token]:
        pieces = [piece for piece in self._corpus.matching(_CREATES) if _is_host(piece)]
        words = (b"clCreateKernel", b"clCreateKernelsInProgram", b"Kernel", b"KernelFunctor")
        found = (
            t for word in (*words, b"make_kernel") for t in self._corpus.mentions(word, pieces)
        )
        return [t for t in found if routine_of(t) or t.previous.text in (b"::", b"=")]

    def creations(self, kernel: bytes, paths: set[str] | None) -> Iterator[Token]:
        """The calls whose result is this kernel: clCreateKernel's, or a helper's around it."""
        for call in self._creators:
            if paths is not None and call.piece.path not in paths:
                continue
            if call.text != b"clCreateKernel" or call.next.text != b"(":
                raise untraced(call, f"`{call.label}` may make this kernel, and is not followed")
            yield from self._creations(call, 1, kernel, ())

    def _creations(
        self, call: Token, index: int, kernel: bytes, helpers: tuple[Routine, ...]
    ) -> Iterator[Token]:
        given = without_casts(next(iter(call.next.items()[index:]), []))
        while (
            len(given) == 1 and given[0].is_name and (value := meaning_of(self._corpus, given[0]))
        ):
            if value[0].is_name:
                break
            given = without_casts(value)
        helper = routine_of(call)
        if given and all(token.text[:1] == b'"' for token in given):
            if b"".join(string_value(token.spelling) for token in given) == kernel:
                yield call
        elif (
            helper
            and helper not in helpers
            and texts(given) in ([n] for n in helper.parameter_names)
        ):
            inner = helper.parameter_names.index(given[0].text)
            calls = self.calls_of(helper)
            made = [
                c for use in calls for c in self._creations(use, inner, kernel, (*helpers, helper))
            ]
            if made and not Handle(self, call, helper).only_returned():
                raise untraced(
                    call, f"`{helper.name.label}` does more with a kernel than return it"
                )
            yield from made
        else:
            raise untraced(call, "the name of the kernel that this call creates cannot be read")


def _is_host(piece: Piece) -> bool:
    return not piece.parts and piece.language != "opencl"


class Handle:
    """Names stand for variables: two members of one name count as one, which can only refuse."""

    def __init__(self, hosts: Hosts, creation: Token, helper: Routine | None = None) -> None:
        self._hosts, self._helper = hosts, helper
        self.setters: dict[Token, bytes] = {}
        """Each `clSetKernelArg`, with how it spells the kernel."""
        self.arrivals: set[Token] = set()
        """The last token of each expression whose value is this kernel."""
        self.sources: list[list[Token]] = []
        """Each expression that is stored in a variable which holds it."""
        self._followed: set[object] = set()
        self._is_kept = False
        self._value(creation, creation.next.partner)

    def only_returned(self) -> bool:
        return not (self.setters or self._is_kept)

    def _value(self, first: Token, last: Token) -> None:
        self.arrivals.add(last)
        before, (callee, index) = first.previous, call_around(first)
        is_argument = before.text in (b"(", b",") and last.next.text in (b")", b",")
        if before.text in _TESTS or last.next.text in (*_TESTS, b"?"):
            return
        if is_argument and callee.text == b"clSetKernelArg" and not index:
            self.setters[callee] = written(list(first.through(last)))
        elif is_argument and _HARMLESS.fullmatch(callee.text):
            return
        elif is_argument and before.partner is last.next and not callee.is_name:
            self._value(before, last.next)
        elif is_argument and (functions := self._definitions(callee)):
            self._into_parameter(first, functions, index)
        elif before.text == b"=" and last.next.text in (b";", b",", b")"):
            self._into_variable(before)
        elif before.text == b"return" and (routine := routine_of(first)):
            self._out_of(routine)
        else:
            raise untraced(first, "the kernel is used here in a way that cannot be followed")

    def _definitions(self, callee: Token) -> list[Routine]:
        pieces = (
            {token.piece: None for token in self._hosts.mentions(callee.text)} if callee else {}
        )
        return [r for piece in pieces for r in outline_of(piece).routines.get(callee.text, [])]

    def _first_time(self, key: object) -> bool:
        is_new = key not in self._followed
        self._followed.add(key)
        return is_new

    def _out_of(self, routine: Routine) -> None:
        if routine is self._helper or not self._first_time(routine):
            return
        self.sources += (expression_from(t.next) for t in routine.body if t.text == b"return")
        for call in self._hosts.calls_of(routine):
            self._value(_whole_lvalue(call), call.next.partner)

    def _into_parameter(self, argument: Token, functions: list[Routine], index: int) -> None:
        for function in (each for each in functions if self._first_time((each, index))):
            calls = self._hosts.calls_of(function)
            parameter = declared_name(next(iter(function.parameters[index:]), []))
            if not parameter or b"&" in texts(function.parameters[index]):
                raise untraced(
                    argument, f"`{function.name.label}` takes the kernel, and is not followed"
                )
            setters = len(self.setters)
            self._uses(parameter, [t for t in function.body if t.text == parameter.text], [])
            if len(self.setters) > setters:  # one that only launches may serve other kernels too
                self.sources += (items[0] for c in calls if (items := c.next.items()[index:]))

    def _into_variable(self, equals: Token) -> None:
        name, subscript = equals.previous, []
        if name.text == b"]":
            name, subscript = name.partner.previous, name.partner.inside()
        is_member = name.previous.text in (b".", b"->")
        is_indirect = _whole_lvalue(name).previous.text == b"*" and not type_before(name)
        if not name.is_name or is_indirect or (subscript and not _is_constant(subscript)):
            raise untraced(name, "the kernel is stored in a place that cannot be followed")
        declaration = declaration_of(name)
        is_local = not is_member and declaration and routine_of(declaration)
        if subscript and is_local and declaration.parent.text == b"(":
            raise untraced(name, "the kernel is stored in an array of the caller's")
        self._is_kept |= not is_local
        if not self._first_time((declaration if is_local else name.text, *texts(subscript))):
            return
        if is_local:
            uses = [
                t
                for t in outline_of(name.piece).named[name.text]
                if declaration_of(t) is declaration
            ]
            uses = [t for t in uses if t.previous.text not in (b".", b"->")]
        else:
            uses = [t for t in self._hosts.mentions(name.text) if not _is_other_local(t)]
        self._uses(name, uses, subscript)
        if equals.parent.text == b"(" and equals.parent.previous.text not in (b"if", b"for", b"("):
            raise untraced(name, "the kernel is stored and used in one expression")

    def _uses(self, name: Token, uses: list[Token], subscript: list[Token]) -> None:
        for use in uses:
            last = use.next.partner if subscript and use.next.text == b"[" else use
            if (
                use.previous.text not in (b".", b"->")
                and type_before(use)
                and last.next.text != b"="
            ):
                continue
            given = use.next.inside() if last is not use else []
            if _is_other_element(given, subscript) or (given and type_before(use)):
                continue
            if last.next.text == b"=":
                self.sources.append(expression_from(last.next.next))
                continue
            setters = len(self.setters)
            self._value(_whole_lvalue(use), last)
            if len(self.setters) > setters and texts(given) != texts(subscript):
                raise untraced(use, f"this may be the kernel in `{name.label}`, or another one")


def strangers(handles: list[Handle]) -> Iterator[Token]:
    """Where something else gets into a variable that holds the kernel."""
    ours = {token for handle in handles for token in handle.arrivals}
    for source in (source for handle in handles for source in handle.sources if source):
        bare = source[1:-1] if source[0].text == b"{" else source
        if source[-1] not in ours and bare and texts(without_casts(bare)) not in _NULLS:
            yield source[0]


def _is_constant(subscript: list[Token]) -> bool:
    return len(subscript) == 1 and (subscript[0].text.isdigit() or subscript[0].text.isupper())


def _is_other_element(given: list[Token], ours: list[Token]) -> bool:
    if not _is_constant(given) or texts(given) == texts(ours):
        return False
    return given[0].text.isdigit() == ours[0].text.isdigit()


def _is_other_local(token: Token) -> bool:
    declaration = declaration_of(token)
    is_member = token.previous.text in (b".", b"->")
    return not is_member and bool(declaration and routine_of(declaration))


def _whole_lvalue(name: Token) -> Token:
    """The `a` of `a[i].b->name`."""
    while name.previous.text in (b".", b"->", b"::"):
        name = name.previous.previous
        while name.text in (b"]", b")") and name.partner:
            name = name.partner.previous if name.partner.previous.is_name else name.partner
    return name
