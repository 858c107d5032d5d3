"""Twins of the calls that run from a place in the header on into the array."""

from memshift.ir.ops import Call
from memshift.transforms.arrays.edits.context import Context
from memshift.transforms.arrays.edits.twins import fill_at_twin, function_text


def rewrite_spans(context: Context) -> None:
    target = context.target
    for _, call, member in sorted(target.usage.spanning.values(), key=lambda each: each.call.site):
        name = context.program.library_name(call.callee)
        if any(each not in target.usage.spanning for each in target.index.calls_at[call.site]):
            message = f"one `{name}` here serves this struct and other things"
            target.block("macro-conflict", call.site, message)
        if name != "memset":
            twin = _stream(context, name, member)
        elif member:
            twin = _fill_from(context, member)
        else:
            twin = fill_at_twin(context)
            _split_sum(context, call)
        context.replace_token(call.site, (name.encode(),), twin)


def _stream(context: Context, function: str, member: str) -> str:
    """The file gets the bytes of the old layout, in two pieces."""
    name = context.function(f"{function}_from_{member}" if member else function)
    style, home = context.style, context.target.record.site
    const, struct = "const " * ("write" in function), context.spelling
    before, header = context.macro("OLD_OFFSET"), f"({const}{struct} *)object"
    if member:
        before += f" - offsetof({struct}, {member})"
        start = f"({const}char *)object - offsetof({struct}, {member})"
        header = f"({const}{struct} *)({const}void *)({start})"
    array = f"({header})->{context.field}"
    body = [
        f"size_t total = size * count, header = total < {before} ? total : {before};",
        f"size_t bytes = {function}(object, 1, header, stream);",
        "if (bytes == header && total > header)",
        f"{style.indent}bytes += {function}({array}, 1, total - header, stream);",
        "return size ? bytes / size : 0;",
    ]
    head = f"size_t {name}({const}void *object, size_t size, size_t count, FILE *stream)"
    includes = "#include <stdio.h>\n" * (
        b"<stdio.h>" not in context.tree[home.path].code[: home.offset]
    )
    context.helpers[name] = includes + function_text(context, style, head, body)
    return name


def _fill_from(context: Context, member: str) -> str:
    offset, fill = f"offsetof({context.spelling}, {member})", fill_at_twin(context)
    twin = context.function(f"fill_from_{member}")
    body = [f"{fill}((char *)to - {offset}, {offset}, byte, size);", "return to;"]
    head = f"void *{twin}(void *to, int byte, size_t size)"
    context.helpers[twin] = function_text(context, context.style, head, body)
    return twin


def _split_sum(context: Context, call: Call) -> None:
    """`(char *)object + offset` becomes two arguments."""
    site = call.site
    text = context.tree.texts.get(site.spelled_path)
    opener = text.token_at(text.token_at(site.spelled_offset).end) if text else None
    if text and opener and opener.text == b"(" and text.token_at(opener.end).text == b"(":
        end = text.unary_end(opener.end)
        if end and (plus := text.token_at(end)).text == b"+":
            context.edit(site, text, (end, plus.end), ",")
            return
    message = "`memset` starts some way into the object, and its argument does not show how far"
    context.target.block("written-whole", site, message)
