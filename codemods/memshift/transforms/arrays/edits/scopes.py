"""A C++ struct in a namespace or a class. Its helpers stand beside it, in that scope."""

import re
import textwrap

from memshift.core.sites import Site
from memshift.csource.structs import Definition
from memshift.transforms.arrays.edits.context import Context

_CLASS = re.compile(rb"\bclass\b[^;{}]*\Z")
_HIDING = re.compile(rb"\b(private|protected)\s*:")


def layout_definition(context: Context, site: Site, value: str) -> str:
    style, name = context.style_at(site.path), context.layout
    if not context.target.is_member:
        return style.lines(f"static const memshift_layout {name} = {value};")
    # A static data member would need a definition outside the class.
    body = [f"static const memshift_layout layout = {value};", "return layout;"]
    return style.function(f"static const memshift_layout &{name}", body)


def inside_scope(context: Context, definition: Definition, helpers: str) -> str:
    """As they are written beside the struct."""
    record = context.target.record
    if not record.is_scoped:
        return helpers
    is_inside = context.target.is_out_of_line
    if re.search(r"#include|#define \w+\(", helpers) or (is_inside and "enum {" in helpers):
        context.target.block("cxx-class", record.site, "one of its helpers cannot be in its scope")
    text = context.tree[record.site.path]
    if is_inside and _HIDING.search(text.code, definition.opener.end, definition.closer.start):
        context.target.block(
            "cxx-class", record.site, "its helpers would be among its private members"
        )
    line = text.data[text.line_start(definition.keyword.start) : definition.keyword.start]
    margin = line[: len(line) - len(line.lstrip())].decode() + context.style.indent * is_inside
    lines = (
        each if each.startswith("#") else context.unqualified(each) for each in helpers.split("\n")
    )
    return textwrap.indent("\n".join(lines), margin, lambda each: each[0] not in "#\n")


def check_scope(context: Context) -> None:
    """What is written elsewhere has to mean the same there, and may not be private."""
    target, record = context.target, context.target.record
    if not record.is_scoped:
        return
    if record.site.in_macro or record.in_function or len({r.scope for r in target.variants}) > 1:
        target.block("cxx-class", record.site, "its scope is not the same for all its users")
    if (target.usage.backed or target.usage.roomy) and not context.tail.is_builtin:
        message = "a variable needs an array of a type that may have another name there"
        target.block("cxx-class", record.site, message)
    (opener, closer), code = target.scope_span, context.tree[record.site.path].code
    is_closed = _CLASS.search(code, 0, opener) or _HIDING.search(code, opener, closer)
    for edit in context.edits if record.in_class and (is_closed or target.is_out_of_line) else ():
        if context.layout.encode() in edit.text and not target.is_in_scope(edit.path, edit.start):
            message = "a wrapper's twin would stand outside the class, which may hide the struct"
            target.block("cxx-class", record.site, message)
