"""A `sizeof` or `offsetof` that the program can observe keeps the value that it had."""

from memshift.core.sites import Site
from memshift.csource.offsets import OFFSETOF, cast_of_offsetof
from memshift.csource.text import SourceText, Token
from memshift.ir.layout_uses import Measure
from memshift.transforms.arrays.edits.context import Context
from memshift.transforms.arrays.edits.sums import end_of_sizeof
from memshift.transforms.arrays.suppliers import reported_measures


def rewrite_sizes(context: Context) -> None:
    target = context.target
    own = context.program.layout_uses(Measure, target.type)
    changed = [m for m in own if m.what not in ("member-offset", "alignment")]
    for site in dict.fromkeys(measure.site for measure in changed):
        measures = target.index.measures_at[site]
        ours = [m for m in measures if m.type is target.type and m.what != "member-offset"]
        for measure in (each for each in ours if not _is_gone(context, each)):
            if measure.what == "array-offset":
                _offset(context, measure, measures)
            elif any((m.type, m.what) != (measure.type, measure.what) for m in measures):
                target.block("macro-conflict", site, "one `sizeof` here measures different things")
            elif not _is_size_of_first_element(context, measure):
                name = "OLD_SIZE" if measure.what == "size" else "OLD_ARRAY_SIZE"
                _replace_sizeof(context, site, _old_value(context, name, measure))


def _is_gone(context: Context, measure: Measure) -> bool:
    site = measure.site
    dropped = context.dropped.get(site.spelled_path, ()) if measure.what == "array-size" else ()
    if measure in context.target.usage.sentinel_sizes:
        return True
    return measure in context.taken_out or any(a <= site.spelled_offset < b for a, b in dropped)


def _old_value(context: Context, name: str, measure: Measure) -> str:
    """A function that builds in its caller's buffer has to ask for the larger size itself."""
    if name == "OLD_ARRAY_SIZE" and context.tail.count.isdigit():  # no layout goes into it
        return context.style_at(measure.site.path).spaced(
            f"({context.tail.count} * {context.tail.element_size})"
        )
    if measure in reported_measures(context.target) and name != "OLD_ARRAY_SIZE":
        return f"({context.macro(name)} + {context.macro('ROOM')})"
    return context.macro(name)


def _is_size_of_first_element(context: Context, measure: Measure) -> bool:
    """For a `[1]`, adding `[0]` is all it takes."""
    target, site, field = context.target, measure.site, measure.parts[0]
    if measure.what != "array-size" or any(record.bound != 1 for record in target.variants):
        return False
    if site.spelled_path != field.spelled_path or site.spelled_path not in context.tree:
        return False
    text = context.tree[site.spelled_path]
    end = end_of_sizeof(text, text.token_at(site.spelled_offset))
    if end is None or not site.spelled_offset < field.spelled_offset < end:
        return False
    if text.token_at(end).text == b"/":  # compilers warn about `sizeof a[0] / sizeof a[0]`
        return False
    name = text.token_at(field.spelled_offset)
    context.edit(field, text, (name.end, name.end), "[0]")
    return True


def _replace_sizeof(context: Context, site: Site, macro: str) -> None:
    if not (found := context.spelled(site, b"sizeof")):
        return
    text, keyword = found
    end = end_of_sizeof(text, keyword)
    if end is None:
        message = "the operand of this `sizeof` is not in the same macro"
        context.target.block("macro-conflict", site, message)
    else:
        context.edit(site, text, (keyword.start, end), macro)
        context.pass_last_edit("old_size", macro)


def _offset(context: Context, measure: Measure, same_place: list[Measure]) -> None:
    target, field = context.target, measure.parts[0]
    if field.spelled_path not in context.tree:
        context.spelled(field, target.array.encode())
        return
    text = context.tree[field.spelled_path]
    callee = next(text.enclosing_calls(field.spelled_offset), None)
    if callee and cast_of_offsetof(context.tree, callee.text) is not None:
        if any(m.parts[:1] == (field,) and m.type != target.type for m in same_place):
            target.block("macro-conflict", field, "one `offsetof` here measures two structs")
        context.spelled(field, target.array.encode())
        _replace_offsetof(context, measure, field, text, callee, private=False)
        return
    # The name is an argument of the project's own macro, which has the `offsetof`.
    macros = context.tree.macros.reachable_from(callee.text) if callee else []
    places = [
        (context.tree[macro.path], offset)
        for macro in macros
        for word in OFFSETOF
        for offset in context.tree[macro.path].occurrences(word, macro.body, macro.end)
    ]
    if not callee or not places or any(m.what != "array-offset" for m in same_place):
        target.block("macro-conflict", field, "the `offsetof` behind this cannot be told apart")
        return
    use = field if field.in_macro else Site(field.path, callee.start, "", 0)
    for body, offset in places:
        _replace_offsetof(context, measure, use, body, body.token_at(offset), private=True)


def _replace_offsetof(
    context: Context, measure: Measure, use: Site, text: SourceText, callee: Token, private: bool
) -> None:
    opener = text.token_at(callee.end)
    closer, arguments = text.closing(opener), text.arguments(opener)
    member = list(text.tokens(*arguments[1])) if len(arguments) == 2 else []
    offset = _old_value(context, "OLD_OFFSET", measure)
    field = measure.parts[0]
    home = context.tree[field.spelled_path]
    is_indexed = home.token_at(home.token_at(field.spelled_offset).end).text == b"["
    cast = cast_of_offsetof(context.tree, callee.text) or ""
    if closer and len(member) == 1 and len(measure.parts) == 1 and not is_indexed:
        context.edit(use, text, (callee.start, closer.end), cast + offset, private=private)
        return
    if closer and member[1:] and member[1].text == b"[" and text.closing(member[1]) == member[-1]:
        element = context.style_at(text.path).spaced(context.tail.element_size)
        start = f"{cast}({offset} + ("
        context.edit(use, text, (callee.start, member[1].end), start, private=private)
        context.edit(use, text, (member[-1].start, closer.end), f") * {element})", private=private)
        return
    message = "`offsetof` names a part of one of the array's elements"
    context.target.block("unsupported-use", use if use.spelled_path else measure.site, message)
