"""Expressions that name the array: the rename, `&p->array`, and home-made `offsetof`."""

from memshift.core.sites import Site
from memshift.ir.layout_uses import FieldUse, PastHeader
from memshift.transforms.arrays.edits.context import Context
from memshift.transforms.arrays.edits.sums import end_of_sizeof
from memshift.transforms.arrays.edits.tail import element_spelling
from memshift.transforms.arrays.variation import tail_may_vary


def rewrite_accesses(context: Context) -> None:
    target = context.target
    own = context.program.layout_uses(FieldUse, target.type)
    for site in dict.fromkeys(use.site for use in own if use.field == target.array):
        accesses = [use for use in target.index.field_uses_at[site] if use.field == target.array]
        if context.field != target.array:
            with context.because("rename"):
                _rename(context, site, accesses)
        for access in accesses:
            if access.owner == target.type:
                _keep_meaning(context, access, accesses)
    for use in context.program.layout_uses(PastHeader, target.type):
        _name_array(context, use.site)


def _name_array(context: Context, step: Site) -> None:
    """`p + 1`, `p[1]` and `(char *)p + sizeof *p` get `->array`."""
    target, text = context.target, context.tree[step.spelled_path]
    sign, token = text.token_before(step.spelled_offset), text.token_at(step.spelled_offset)
    end = end_of_sizeof(text, token) if token.text.endswith(b"of") else token.end
    has_tail = any(r.fields and r.fields[-1].offset != r.size for r in target.variants)
    record, is_bytes = target.record, token.text.endswith(b"of")
    is_padded = token.text != b"offsetof" and (has_tail or tail_may_vary(target))
    is_divisible = is_bytes or record.element_size == record.fields[-1].alignment
    if end is None or (is_padded and not is_divisible):
        message = "what follows the struct is not the array's start in every configuration"
        target.block("header-arithmetic", step, message)
    elif context.spelled(step, token.text):
        tail = ""
        if is_padded:  # in some configuration, the struct ends inside the array
            tail = f"({context.macro('OLD_SIZE')} - {context.macro('OLD_OFFSET')})"
            tail += f" / {context.tail.element_size}" * (not is_bytes)
        rest = f"[{tail or 0}" if sign.text == b"[" else tail and f" + {tail}"
        new = f"->{context.field}{rest}"
        context.edit(step, text, (text.token_before(sign.start).end, end), new)


def _spell_type(context: Context, site: Site) -> bool:
    """`typeof(p->array)` gets the array's old type."""
    target, text = context.target, context.tree.texts.get(site.spelled_path)
    callee = next(text.enclosing_calls(site.spelled_offset), None) if text else None
    element, bound = element_spelling(target), context.tail.count
    if not (text and callee and bound and b"typeof" in callee.text) or set(element) & set("(["):
        return False
    opener, name = text.token_at(callee.end), text.token_at(site.spelled_offset)
    if text.unary_end(opener.end) != name.end or context.field != target.array:
        return False
    context.edit(site, text, (opener.end, name.end), f"{element}[{bound}]")
    return True


def _rename(context: Context, site: Site, accesses: list[FieldUse]) -> None:
    target = context.target
    if any(access.owner != target.type for access in accesses):
        message = f"one `{target.array}` here names fields of two structs"
        target.block("macro-conflict", site, message)
    elif _is_pasted_too(context, site):
        message = f"a macro also pastes `{target.array}` or makes a string of it"
        target.block("macro-conflict", site, message)
    else:
        context.replace_token(site, (target.array.encode(),), context.field)


def _is_pasted_too(context: Context, site: Site) -> bool:
    """Whether the bare name is an argument of a macro that uses `#` or `##`."""
    if site.spelled_path not in context.tree:
        return False
    text = context.tree[site.spelled_path]
    if text.token_before(site.spelled_offset).text not in (b"(", b","):
        return False
    callee = next(text.enclosing_calls(site.spelled_offset), None)
    macros = context.tree.macros.reachable_from(callee.text) if callee else []
    return any(b"#" in context.tree[m.path].code[m.body : m.end] for m in macros)


def _keep_meaning(context: Context, access: FieldUse, same_place: list[FieldUse]) -> None:
    target = context.target
    if access.purpose == "other" and not _spell_type(context, access.site):
        message = f"the type of `{target.array}` itself is used, as by `typeof`"
        target.block("unsupported-use", access.site, message)
    if access.null_base:
        _null_base(context, access, access.null_base)
    if access.purpose in ("address", "converted-address") and access.outer:
        if any(other.outer == access.outer and other.owner != target.type for other in same_place):
            target.block("macro-conflict", access.site, "one `&` here serves two structs")
        elif access.purpose == "converted-address":
            context.replace_token(access.outer, (b"&",), "")
        elif "unnamed" in access.spelling or "anonymous" in access.spelling:
            message = "the array's address is taken, and its type has no name"
            target.block("unsupported-use", access.site, message)
        else:
            context.replace_token(access.outer, (b"&",), f"({access.spelling})")


def _null_base(context: Context, access: FieldUse, start: Site) -> None:
    """`((T *)0)->array` would now load a pointer from address 0."""
    target, site = context.target, access.site
    element, text = element_spelling(target), context.tree.texts.get(start.spelled_path)
    opener = text.token_at(start.spelled_offset) if text else None
    closer = text.closing(opener) if text and opener and opener.text == b"(" else None
    arrow = text.token_at(closer.end) if text and closer else None
    if text and arrow and arrow.text == b"->" and not set(element) & set("(["):
        new = f"(({element} *){context.macro('OLD_OFFSET')})"
        context.edit(start, text, (start.spelled_offset, text.token_at(arrow.end).end), new)
        return
    message = "the array's offset is taken from a null pointer; `offsetof` would be understood"
    target.block("unsupported-use", site, message)
