"""Whether the host spins on a flag while the kernel that writes it runs."""

import re
from collections.abc import Iterator

from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.outline import Routine, outline_of, routine_of
from memshift.transforms.device.piece import Piece
from memshift.transforms.device.syntax import (
    base_name,
    call_around,
    declaration_of,
    expression_from,
    opener_after,
    postfix_end,
    statement_end,
    statement_start,
    type_before,
    type_words,
)
from memshift.transforms.device.tokens import NOTHING, Token, texts

# A loop that launches, waits or copies reads the flag between kernels.
_WAITS = re.compile(
    rb"<<<|.*(Synchronize|Memcpy|LaunchKernel).*|clFinish|clWaitForEvents|clEnqueue.*"
)
_DEVICE_POINTER = re.compile(rb"\w*HostGetDevicePointer\w*")
_NO_VARIABLES = frozenset({b"NULL", b"nullptr", b"true", b"false", b"this"})
_LAUNCH_MACRO_ARGUMENTS = 5


def polled_at(corpus: Corpus, flag: Token, surely: bool = False) -> Token:
    """The host's read of the flag in a waiting loop. False if none is seen.

    Members of one name may be the same unless their structs are seen to differ, or for `surely`,
    only if they are seen not to.
    """
    names = [flag] if flag else []
    for name in names:
        uses = list(_same_variable(corpus, name, surely))
        if polling := next((use for use in uses if _is_polling(corpus, use)), None):
            return polling
        sources = (*_arguments_for(corpus, name), *(s for use in uses for s in _aliases(use)))
        names += dict.fromkeys(source for source in sources if source and source not in names)
    return NOTHING


def _same_variable(corpus: Corpus, name: Token, surely: bool) -> Iterator[Token]:
    if local := _local_declaration(name):
        uses = corpus.mentions(name.text, [name.piece])
        yield from (token for token in uses if _local_declaration(token) is local)
        return
    mentions = corpus.mentions(name.text, corpus.visible(name.piece))
    uses = [token for token in mentions if not _local_declaration(token)]
    scopes = {token.parent for token in uses if type_before(token) and token.parent.text != b"("}
    ours = _owners(name, scopes)
    for token in uses:
        theirs = _owners(token, scopes)
        if not scopes or (ours & theirs and not (surely and len(ours | theirs) > 1)):
            yield token


def _local_declaration(name: Token) -> Token:
    declaration = NOTHING if name.previous.text in (b".", b"->") else declaration_of(name)
    return declaration if declaration and routine_of(declaration) else NOTHING


def _owners(use: Token, scopes: set[Token]) -> set[Token]:
    """The braces of the structs whose member it could be. A false one stands for the file."""
    if use.previous.text not in (b".", b"->"):
        return {declaration.parent} if (declaration := declaration_of(use)) else scopes
    receiver = use.previous.previous
    while receiver.text == b"]" and receiver.partner:
        receiver = receiver.partner.previous
    words = type_words(receiver)
    return {brace for brace in scopes if words & _struct_names(brace)} or scopes - {NOTHING}


def _struct_names(brace: Token) -> set[bytes]:
    tagged = brace.previous.previous.text in (b"struct", b"class")
    return {brace.partner.next.text, *[brace.previous.text] * tagged} if brace else set()


def _variable(expression: list[Token]) -> Token:
    """`tail` in `&ring->tail[i]`. False for the result of a call."""
    name = base_name(expression)
    chain = (t for t in name.through(postfix_end(name)) if t.is_name and t.parent is name.parent)
    last = [NOTHING, *chain][-1]
    return NOTHING if opener_after(last) or last.text in _NO_VARIABLES else last


def _aliases(use: Token) -> Iterator[Token]:
    """The names that are given the same address here."""
    if use.next.text == b"=" and (use.previous.text != b"*" or declaration_of(use) is use):
        yield _variable(expression_from(use.next.next))
    first = statement_start(use)
    for token in first.through(use):
        if token.text == b"=" and _variable(expression_from(token.next)) is use:
            address = texts(expression_from(token.next))
            if token.previous.is_name and b"[" not in address and token.next.text != b"*":
                yield token.previous
    callee, _ = call_around(use)
    if _DEVICE_POINTER.fullmatch(callee.text):
        yield from map(_variable, use.parent.items()[:2])


def _arguments_for(corpus: Corpus, name: Token) -> Iterator[Token]:
    """What callers and launches pass, if the name is a parameter."""
    routine = routine_of(name)
    if not routine or name.text not in routine.parameter_names:
        return
    index = routine.parameter_names.index(name.text)
    launchers = corpus.matching(re.compile(re.escape(routine.name.text)))
    hosts = [piece for piece in launchers if not piece.parts]
    for use in corpus.mentions(routine.name.text, dict.fromkeys([name.piece, *hosts])):
        if call_around(use)[0].text == b"hipLaunchKernelGGL":
            yield from map(_variable, use.parent.items()[_LAUNCH_MACRO_ARGUMENTS + index :][:1])
        elif routine_of(use) and (opener := opener_after(use)):
            yield from map(_variable, opener.items()[index:][:1])
    if routine.is_kernel and name.piece.language == "opencl":
        yield from (token for host in hosts for token in _svm_arguments(host, index))


def _svm_arguments(host: Piece, index: int) -> Iterator[Token]:
    for call in outline_of(host).named.get(b"clSetKernelArgSVMPointer", ()):
        arguments = call.next.items()
        if len(arguments) == 3 and texts(arguments[1]) == [b"%d" % index]:
            yield _variable(arguments[2])


def _is_polling(corpus: Corpus, use: Token) -> bool:
    routine = routine_of(use)
    if not routine or routine.is_macro or routine.is_kernel or use.piece.language == "opencl":
        return False
    return _is_in_waiting_loop(use) and not _runs_on_device(corpus, routine)


def _runs_on_device(corpus: Corpus, routine: Routine) -> bool:
    macros = (m for word in routine.qualifiers for m in corpus.routines(word, routine.name.piece))
    hidden = (token.text for macro in macros if macro.is_macro for token in macro.body)
    return not {b"__device__", b"__global__"}.isdisjoint({*routine.qualifiers, *hidden})


def _is_in_waiting_loop(use: Token) -> bool:
    for opener in use.ancestors():
        if opener.previous.text in (b"while", b"for") and opener.text == b"(":
            return _only_waits(opener)
        if opener.previous.text == b"if" and b"break" in texts(_body(opener)):
            loops = (block.previous.partner for block in opener.ancestors())
            loop = next((o for o in loops if o.previous.text in (b"while", b"for")), NOTHING)
            return bool(loop) and _only_waits(loop)
    return False


def _body(condition: Token) -> list[Token]:
    before, after = condition.previous.previous, condition.partner.next
    if after.text == b";" and before.text == b"}" and before.partner.previous.text == b"do":
        return before.partner.inside()
    return list(after.through(statement_end(after)))


def _only_waits(condition: Token) -> bool:
    counts = condition.previous.text == b"for" and condition.partner.previous.text != b";"
    return not counts and not any(_WAITS.fullmatch(token.text) for token in _body(condition))
