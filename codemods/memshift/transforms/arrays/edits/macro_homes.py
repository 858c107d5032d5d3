"""A struct that a macro declares. Its use gets a twin of the macro, so other uses keep theirs."""

from dataclasses import replace

from memshift.core.model import Edit, IncludeRequest
from memshift.core.sites import Site
from memshift.csource.structs import end_of_declaration, marker
from memshift.csource.text import SourceText, words_of
from memshift.transforms.arrays.edits.context import Context
from memshift.transforms.arrays.edits.twin_places import place_before


def rewrite_field_in_macro(context: Context, site: Site) -> None:
    target, home = context.target, context.target.record.site
    text, use = context.tree.texts.get(site.spelled_path), context.tree[site.path]
    macro = context.tree.macros.containing(site.spelled_path, site.spelled_offset)
    opener = text.token_at(site.spelled_offset + len(target.array)) if text else None
    closer = text.closing(opener) if text and opener and opener.text == b"[" else None
    bound = text.code[opener.end : closer.start] if text and opener and closer else b""
    if not (text and macro and closer) or words_of(bound) & set(macro.parameters or ()):
        message = f"the name or the bound of `{target.array}` is a macro's argument"
        target.block("unsupported-declaration", site, message)
        return
    is_nested = text.token_at(closer.end).text == b"["
    pointer = f"(*{context.field})" if is_nested else f"*{context.field}"
    pointer = f"{context.landmark}, {pointer}" if context.landmark else pointer
    context.edit(site, text, (site.spelled_offset, closer.end), pointer)
    names = "/".join(filter(None, dict.fromkeys((target.record.tag, *target.typedefs))))
    field, end = (
        f"{names}.{target.array}" if home.in_macro else target.array,
        _end_of_use(use, site),
    )
    context.edits.append(Edit(site.path, end, end, b" " + marker(field, bound)))
    if not home.in_macro:
        keep_private(context, site)


def _end_of_use(text: SourceText, site: Site) -> int:
    end = text.end_of_calls(site.offset)
    return text.token_at(end).end if text.token_at(end).text == b";" else end


def keep_private(context: Context, use: Site) -> None:
    """Even a macro's only use leaves it as it is, since the next one would not be converted."""
    context.expansion_edits[:] = [
        replace(each, private=True)
        if (each.site.path, each.site.offset) == (use.path, use.offset)
        else each
        for each in context.expansion_edits
    ]


def add_helpers_to_macro(context: Context, site: Site, macros: str, helpers: str) -> None:
    """They follow the use, or go into the macro if that has more to declare."""
    tree, use = context.tree, context.tree[site.path]
    macro = tree.macros.containing(site.spelled_path, site.spelled_offset)
    if macro is None or context.new_tag or context.target.record.in_function:
        message = "a macro declares the struct with no name, or inside a function"
        context.target.block("unsupported-declaration", site, message)
        return
    text = tree[macro.path]
    closer = text.closing(text.token_at(text.code.find(b"{", site.spelled_offset, macro.end)))
    semicolon = text.code.find(b";", closer.end, macro.end) if closer else -1
    if semicolon >= 0 and text.token_at(semicolon + 1).text:
        if "#" in helpers or words_of(helpers.encode()) & set(macro.parameters or ()):
            message = "the struct's helpers cannot be written inside the macro that declares it"
            context.target.block("unsupported-declaration", site, message)
        lines = ["", *filter(None, helpers.splitlines())]
        new = f" \\\n{context.style.indent}".join(lines)
        is_last = text.data[semicolon + 1 :].lstrip(b" \t").startswith(b"\\")
        context.edit(site, text, (semicolon + 1, semicolon + 1), new + " \\\n   " * (not is_last))
        start = place_before(use, site.offset)
        context.edits += [Edit(site.path, start, start, macros.encode())] * bool(macros)
    else:
        end = _end_of_use(use, site)
        if semicolon < 0 and (last := end_of_declaration(use, use.end_of_calls(site.offset))):
            end = last.end
        rest = use.code[end : use.line_end(end)].strip()
        end = end if rest else use.line_end(end)
        new = f"\n\n{macros}{helpers}".rstrip("\n") + "\n" * bool(rest)
        mark = [e for e in context.edits if (e.path, e.start, e.end) == (site.path, end, end)]
        context.edits[:] = [edit for edit in context.edits if edit not in mark]
        joined = b"".join(edit.text for edit in mark) + new.encode(errors="surrogateescape")
        context.edits.append(Edit(site.path, end, end, joined))
    keep_private(context, site)
    context.includes.append(IncludeRequest(site.path, site.offset))
