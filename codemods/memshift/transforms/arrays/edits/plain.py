"""Where every size is a plain sum, write what a person would: `Wave_alloc(n * sizeof(double))`."""

import re
from collections.abc import Iterator
from itertools import pairwise

from memshift.core.sites import Site
from memshift.csource.text import SourceText, Token, words_of
from memshift.flow.roles import callee_name
from memshift.ir.layout_uses import Assignment, FieldUse, Measure
from memshift.ir.ops import Call
from memshift.transforms.arrays.edits import twins
from memshift.transforms.arrays.edits.context import Context
from memshift.transforms.arrays.edits.old_layout import element_spelling, formulas

_TWINS = {"malloc": "alloc", "calloc": "alloc_zeroed", "realloc": "resize"}
_ARITHMETIC = {b"+", b"-", b"*", b"/", b"->", b"."}
_UNCHANGED = ("member-offset", "alignment")
_Replacement = tuple[int, int, str]


def rewrite_plainly(context: Context) -> bool:
    """Rewrites every allocation and its size, or nothing."""
    target, program, usage = context.target, context.program, context.target.usage
    measures = program.layout_uses(Measure, target.type)
    by_place = {(m.site.path, m.site.offset): m for m in measures if m.what not in _UNCHANGED}
    if (
        context.tracked
        or target.inline
        or usage.whole_object
        or usage.backed
        or len(target.variants) > 1
        or len(by_place) != len(usage.allocations)
        or formulas(context, target.record, "") is None
        or program.layout_uses(Assignment, target.type)
        or any(use.null_base for use in program.layout_uses(FieldUse, target.type))
    ):
        return False
    plans = {call: _plan(context, call, by_place) for call in usage.allocations}
    if not all(plans.values()):
        return False
    context.is_plain = True
    for call, replacements in plans.items():
        twin = twins.library_twin(context, _TWINS[callee_name(call)])
        context.replace_token(call.site, (callee_name(call).encode(),), twin)
        for start, end, new in replacements or ():
            site = Site(call.site.path, start, call.site.path, start)
            context.edit(site, context.tree[site.path], (start, end), new)
    return True


def _plan(
    context: Context, call: Call, measures: dict[tuple[str, int], Measure]
) -> list[_Replacement] | None:
    text = context.tree[call.site.path]
    name = callee_name(call)
    if name not in _TWINS or call.site.in_macro or not context.target.is_libc(call):
        return None
    opener = text.token_at(call.site.offset + len(name))
    spans = text.arguments(opener) if opener.text == b"(" else []
    if len(spans) != len(call.arguments) or text.directives_in(spans[0][0], spans[-1][1]):
        return None
    if any(
        context.tree.macros.named(word.text) and word.text != b"offsetof"
        for word in text.enclosing_calls(opener.start)
    ):
        return None
    size, replacements = spans[-1], []
    if name == "calloc":
        if text.code[slice(*spans[0])].strip() != b"1":
            return None
        replacements.append((spans[0][0], text.token_at(size[0]).start, ""))
    terms = _terms(context, text, size)
    own = [term for term in terms or () if (text.path, term[0].start) in measures]
    if not terms or len(terms) < 2 or len(own) != 1 or own[0] not in (terms[0], terms[-1]):
        return None
    payload = _without(context, text, terms, own[0], measures[text.path, own[0][0].start])
    return None if payload is None else replacements + payload


def _terms(context: Context, text: SourceText, span: tuple[int, int]) -> list[list[Token]] | None:
    """The tokens of each summand. None if an operator binds more loosely than `+`."""
    terms: list[list[Token]] = [[]]
    depth = 0
    for token in text.tokens(*span):
        depth -= token.text in (b")", b"]")
        is_other = not token.is_word and token.text not in (*_ARITHMETIC, b"(", b")", b"[", b"]")
        if not depth and (is_other or _may_hide_an_operator(context, token)):
            return None
        if not depth and token.text == b"+":
            terms.append([])
        else:
            terms[-1].append(token)
        depth += token.text in (b"(", b"[")
    return terms if all(terms) else None


def _may_hide_an_operator(context: Context, token: Token) -> bool:
    """Whether it is a macro that can expand to more than one summand."""
    for macro in context.tree.macros.reachable_from(token.text):
        body = bare = context.tree[macro.path].code[macro.body : macro.end]
        while (flatter := re.sub(rb"\([^()]*\)", b" ", bare)) != bare:
            bare = flatter
        is_open = re.search(rb"[-+]", bare) or words_of(bare) & set(macro.parameters or ())
        if macro.name != b"offsetof" and (is_open or re.search(rb"[<>?&|^]", body)):
            return True
    return False


def _outermost(term: list[Token]) -> Iterator[Token]:
    depth = 0
    for token in term:
        depth -= token.text in (b")", b"]")
        if not depth:
            yield token
        depth += token.text in (b"(", b"[")


def _is_size(context: Context, term: list[Token]) -> bool:
    """Whether a factor makes the term a `size_t`, unless a cast could narrow that factor."""
    words = [token.text for token in _outermost(term)]
    return any(
        word in (b"sizeof", b"strlen") and before in (b"*", b"/")
        for before, word in pairwise([b"*", *words])
        if not context.tree.macros.named(word)
    )


def _removal(
    context: Context, terms: list[list[Token]], own: list[Token]
) -> list[_Replacement] | None:
    """Take a summand out, and leave each partial sum its type."""
    if any(token.text == b"-" for term in terms for token in _outermost(term)):
        return None  # what is left could go below zero
    if own is not terms[0]:
        return [(terms[-2][-1].end, own[-1].end, "")]
    first = terms[1]
    if len(terms) == 2 or any(_is_size(context, term) for term in terms[1:3]):
        return [(own[0].start, first[0].start, "")]
    # The size made the whole sum a `size_t`: without it, `len + 1` would wrap at 32 bits.
    if not any(
        token.text in (b"*", b"/") or context.tree.macros.named(token.text)
        for token in _outermost(first)
    ):
        return [(own[0].start, first[0].start, "(size_t)")]
    last = first[-1]
    return [
        (own[0].start, first[0].start, "(size_t)("),
        (last.start, last.end, last.text.decode(errors="surrogateescape") + ")"),
    ]


def _without(
    context: Context, text: SourceText, terms: list[list[Token]], own: list[Token], measure: Measure
) -> list[_Replacement] | None:
    record = context.target.record
    array, written = record.fields[-1], text.code[own[0].start : own[-1].end]
    is_offset = measure.what == "array-offset"
    shape = (
        rb"offsetof\s*\([\w\s]+,\s*\w+\s*\)"
        if is_offset
        else rb"sizeof\s*(\([\w\s*>.-]+\)|\*\s*\w+)"
    )
    if measure.what == "array-size" or not re.fullmatch(shape, written):
        return None
    if not is_offset and (record.size != array.offset + array.size or (record.bound or 0) > 1):
        return None
    removal = _removal(context, terms, own)
    if is_offset or not record.bound:
        return removal
    element = f"sizeof({element_spelling(context)})"
    other = terms[own is terms[0]] if len(terms) == 2 else own
    words = b" ".join(token.text for token in other)
    one = re.escape(b" ".join(re.findall(rb"\w+|\S", element.encode())))
    less_one = rb"\( \w+ - 1 \)"
    if removal and re.fullmatch(rb"%b \* %b|%b \* %b" % (less_one, one, one, less_one), words):
        opener, count, *_, closer = other[:5] if other[0].text == b"(" else other[-5:]
        if not _may_hide_an_operator(context, count):
            return [*removal, (opener.start, closer.end, count.text.decode())]
    return [(own[0].start, own[-1].end, element)]
