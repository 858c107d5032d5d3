"""What to do about mentions in code that no parse explained, judged by their tokens alone."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from memshift.analysis.arrays.target import Hazard, Target
from memshift.analysis.gather import Unread
from memshift.facts import Site
from memshift.source.text import SourceText, Token

_TESTING = (b"==", b"!=", b"&&", b"||", b"?")


@dataclass
class Verdict:
    notes: list[Hazard] = field(default_factory=list)
    frees: list[Site] = field(default_factory=list)
    """`free` calls that a header may reach."""


def judge_unread(target: Target, unread: Iterable[Unread], renames: bool) -> Verdict:
    verdict = Verdict()
    for each in unread:
        text = target.tree[each.path]
        token = text.token_at(each.offset)
        site = Site(each.path, each.offset, each.path, each.offset)
        word = token.text.decode(errors="replace")
        if each.dead:
            if each.need.weight == "layout":
                message = f"`{word}` is left as it is here: {each.reason}"
                verdict.notes.append(Hazard("disabled-code", site, message))
        elif each.need.weight == "maybe-header":
            callee = next(text.enclosing_calls(each.offset), None)
            if callee and callee.text == b"free" and text.token_at(token.end).text == b")":
                verdict.frees.append(Site(each.path, callee.start, each.path, callee.start))
        elif not _is_harmless(target, text, token, each, renames):
            target.block("unread-code", site, f"`{word}` is used here, and {each.reason}")
    return verdict


def _is_harmless(
    target: Target, text: SourceText, token: Token, each: Unread, renames: bool
) -> bool:
    before, after = text.token_before(token.start), text.token_at(token.end)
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


def _is_forward_declaration(text: SourceText, token: Token) -> bool:
    """`struct T;`, which gives the code nothing to misuse."""
    return (
        text.token_before(token.start).text == b"struct" and text.token_at(token.end).text == b";"
    )
