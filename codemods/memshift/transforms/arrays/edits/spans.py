"""Twins of the calls that run from a place in the header on into the array."""

from functools import partial

from memshift.csource.style import Style
from memshift.ir.ops import Call
from memshift.transforms.arrays.edits.context import Context
from memshift.transforms.arrays.edits.twin_places import TwinPlaces
from memshift.transforms.arrays.edits.twins import fill_at_twin, function_text
from memshift.transforms.arrays.uses.spans import DESCRIPTORS
from memshift.transforms.arrays.verdicts import Spanning


def rewrite_spans(context: Context, places: TwinPlaces) -> None:
    target = context.target
    for span in sorted(target.usage.spanning.values(), key=lambda each: each.call.site):
        call, name = span.call, context.program.library_name(span.call.callee)
        if any(each not in target.usage.spanning for each in target.index.calls_at[call.site]):
            message = f"one `{name}` here serves this struct and other things"
            target.block("macro-conflict", call.site, message)
        if name in DESCRIPTORS:
            twin = places.define(call, name, partial(_vectored, context, name))
        elif name != "memset":
            twin = _stream(context, name, span)
        else:
            twin = _fill_from(context, span.member) if span.member else fill_at_twin(context)
        if span.has_offset:
            _split_sum(context, call)
        context.replace_token(call.site, (name.encode(),), twin)


def _stream(context: Context, function: str, span: Spanning) -> str:
    """The file has the bytes of the old layout, which are now in two pieces."""
    const, struct, style = "const " * (function == "fwrite"), context.spelling, context.style
    old, suffix, start, offset = f"{context.layout}.old_offset", "", "object", ""
    before, array = old, f"(({const}{struct} *)object)->{context.field}"
    if span.member:
        suffix, member = f"_from_{span.member}", f"offsetof({struct}, {span.member})"
        header = f"({const}{struct} *)({const}void *)(({const}char *)object - {member})"
        before, array = f"{old} - {member}", f"({header})->{context.field}"
    elif span.has_offset:
        suffix, offset, before = "_at", "size_t offset, ", f"offset < {old} ? {old} - offset : 0"
        start = f"({const}char *)object + (header ? offset : 0)"
        array = f"({const}char *){array} + (offset + header - {old})"
    body = [
        f"size_t total = size * count, header = {before}, bytes;",
        "if (header > total) header = total;",
        f"bytes = {function}({start}, 1, header, stream);",
        "if (bytes == header && total > header)",
        f"{style.indent}bytes += {function}({array}, 1, total - header, stream);",
        "return size ? bytes / size : 0;",
    ]
    name, home = context.function(function + suffix), context.target.record.site
    head = f"size_t {name}({const}void *object, {offset}size_t size, size_t count, FILE *stream)"
    include = (
        ""
        if b"<stdio.h>" in context.tree[home.path].code[: home.offset]
        else "#include <stdio.h>\n"
    )
    context.helpers[name] = include + function_text(context, style, head, body)
    return name


def _vectored(context: Context, function: str, name: str, style: Style) -> str:
    """Still one system call, so a pipe or a socket sees what it did."""
    const, old = "const " * (function == "write"), f"{context.layout}.old_offset"
    array = f"(({const}{context.spelling} *)object)->{context.field}"
    body = [
        "struct iovec parts[2];",
        f"size_t header = size < {old} ? size : {old};",
        f"parts[0].iov_base = {'(void *)' * bool(const)}object;",
        "parts[0].iov_len = header;",
        f"parts[1].iov_base = size > header ? (void *){array} : NULL;",
        "parts[1].iov_len = size - header;",
        f"return {function}v(descriptor, parts, 2);",
    ]
    head = f"ssize_t {name}(int descriptor, {const}void *object, size_t size)"
    return "#include <sys/uio.h>\n" + function_text(context, style, head, body)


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
        cast = text.closing(text.token_at(opener.end))
        is_pointer = cast and text.token_before(cast.start).text == b"*"
        if end and is_pointer and (plus := text.token_at(end)).text == b"+":
            context.edit(site, text, (end, plus.end), ",")
            return
    message = "it starts some way into the object, and its argument does not show how far"
    context.target.block("written-whole", site, message)
