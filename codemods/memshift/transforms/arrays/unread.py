"""What to do about mentions in code that no parse explained, judged by their tokens alone."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from memshift.core.sites import Site
from memshift.csource.branches import Branch
from memshift.csource.text import SourceText, Token
from memshift.flow.coverage.gathering import Unread
from memshift.ir.declarations import Symbol
from memshift.ir.types import is_untyped, target_of
from memshift.transforms.arrays.target import Target
from memshift.transforms.diagnostics import Diagnostic

_KEYWORDS = (b"if", b"while", b"for", b"switch", b"return", b"sizeof", b"assert", b"defined")
_TESTING = (b"==", b"!=", b"&&", b"||", b"?")


@dataclass
class UnreadVerdict:
    notes: list[Diagnostic] = field(default_factory=list)
    frees: list[Site] = field(default_factory=list)
    """`free` calls that a header may reach."""
    never_built: list[Branch] = field(default_factory=list)
    """Those that would be wrong."""


def judge_unread(target: Target, unread: Iterable[Unread], renames: bool) -> UnreadVerdict:
    verdict = UnreadVerdict()
    causes: dict[str, str] = {}
    for each in sorted(unread, key=lambda each: (each.path, each.offset)):
        text = target.tree[each.path]
        token = text.token_at(each.offset)
        site = Site.at(each.path, each.offset)
        word = token.text.decode(errors="replace")
        if each.dead and not each.never_built:
            if each.need.weight == "layout":
                message = f"`{word}` is left as it is here: {each.reason}"
                verdict.notes.append(Diagnostic("disabled-code", site, message))
            continue
        if each.in_expansion:
            is_harmless = False
        elif each.need.weight == "maybe-object":
            callee = _callee(text, token)
            if callee and callee.text == b"free" and not each.dead:
                verdict.frees.append(Site.at(each.path, callee.start))
                continue
            is_harmless = not (callee and _may_handle_blocks(target, callee.text, each.path))
        else:
            is_harmless = _is_harmless(target, text, token, each, renames)
        if not is_harmless and each.never_built:
            verdict.never_built += each.never_built
        elif not is_harmless:
            message = causes.setdefault(each.path, f"`{word}` is used here, and {each.reason}")
            target.block("unread-code", site, message)
    return verdict


def _callee(text: SourceText, token: Token) -> Token | None:
    """The function that is given what a name holds."""
    is_looked_through = text.token_at(token.end).text in (b"->", b".", *_TESTING)
    return None if is_looked_through else next(text.enclosing_calls(token.start), None)


def _may_handle_blocks(target: Target, word: bytes, path: str) -> bool:
    """Whether a function may free or resize an untyped block, or run over its bytes."""
    name, program = word.decode(errors="surrogateescape"), target.program
    if rule := program.rule_for(Symbol(name)):
        summaries = target.index.summaries
        return bool(
            rule.frees
            or rule.length
            or summaries.deallocators(Symbol(name))
            or summaries.allocator(Symbol(name))
        )
    bodies = program.functions.get(Symbol(name, path)) or program.functions.get(Symbol(name))
    if not bodies:
        return word not in _KEYWORDS
    # No pointer was followed into it, so it is safe only if it can be given no untyped one.
    return any(
        is_untyped(target_of(body.types[each]))
        for body in bodies
        for each in body.function.parameters
    )


def _is_harmless(
    target: Target, text: SourceText, token: Token, each: Unread, renames: bool
) -> bool:
    before, after = text.token_before(token.start), text.token_at(token.end)
    if target.inline and each.path.endswith(".c") and not _sees_definition(target, each.path):
        return True  # all that it can do with the handle is to pass it on, or free it
    if token.text != each.need.word:
        return False
    if token.text == target.array.encode() and each.need.weight == "layout":
        is_member = before.text in (b"->", b".")
        in_offsetof = any(b"offsetof" in call.text for call in text.enclosing_calls(token.start))
        if not is_member and not in_offsetof:
            return after.text != b"[" or each.path != target.record.site.path
        return is_member and after.text == b"[" and not renames
    if each.need.weight == "layout":
        return _is_forward_declaration(text, token)
    return after.text in (b"->", *_TESTING) or before.text == b"!"


def _sees_definition(target: Target, path: str) -> bool:
    return any(path in target.tree.viewers(record.site.path) for record in target.variants)


def _is_forward_declaration(text: SourceText, token: Token) -> bool:
    """`struct T;`, which gives the code nothing to misuse."""
    return (
        text.token_before(token.start).text == b"struct" and text.token_at(token.end).text == b";"
    )
