"""A declared deallocator is given the block that its allocator returned, and that block's size."""

from memshift.core.model import Edit, IncludeRequest
from memshift.csource.style import style_of
from memshift.csource.tree import SourceTree
from memshift.flow.bodies import Body
from memshift.flow.roles import Deallocator, callee_name
from memshift.ir.functions import Function
from memshift.ir.ops import Call
from memshift.transforms.malloc.pieces import Piece
from memshift.transforms.shifted.calls import CallEditor
from memshift.transforms.shifted.subject import Verdicts

UNSHIFT = "memshift_unshift"
REASON = "a shifted object starts inside its block"


def is_unshifted(body: Body, call: Call, role: Deallocator) -> bool:
    given = body.definitions.get(body.plain(call.arguments[role.argument]))
    return isinstance(given, Call) and callee_name(given) == UNSHIFT


def unshift_at_top(
    tree: SourceTree, function: Function, role: Deallocator, verdicts: Verdicts
) -> Piece:
    text, names, signature = tree[function.site.path], function.parameter_names, function.signature
    if any(text.occurrences(UNSHIFT.encode(), *function.span)):
        return Piece()
    changed = [index for index in (role.size, role.argument) if index is not None]
    opener = text.token_at(text.code.find(b"{", function.site.offset))
    if function.site.in_macro or not signature or not function.first_statement:
        message = f"`{function.name}` has to look the block up first, and a macro defines it"
        verdicts.block("macro-conflict", function.site, message)
        return Piece()
    start = function.first_statement.offset
    while (directive := text.directive_at(text.token_before(start).start)) and (
        directive.keyword.startswith(b"if")
    ):
        start = directive.start
    # A declaration above the first statement may read a parameter, so this is one too.
    is_read = any(any(text.occurrences(names[i].encode(), opener.end, start)) for i in changed)
    start = text.token_at(opener.end).start if is_read else start
    if directive := text.directive_at(start):
        start = directive.start
    steps = []
    for index in changed:
        type_, block = signature.parameters[index], names[role.argument]
        if type_.rstrip().endswith("const") or (index == role.size and "const" in type_):
            message = f"`{function.name}` has to change its parameter `{names[index]}`, a const"
            verdicts.block("unshiftable-allocator", function.site, message, "Drop that `const`.")
        cast = "" if type_ in ("size_t", "void *") else f"({type_})"
        if index == role.size:
            steps.append(f"{names[index]} = {cast}memshift_unshifted_size({block}, {names[index]})")
        else:
            steps.append(f"{block} = {cast}{UNSHIFT}({'(void *)' * ('const' in type_)}{block})")
    if is_read:
        steps = [f"MEMSHIFT_UNUSED const void *memshift_block = ({', '.join(steps)})"]
    style = style_of(tree.root, text)
    blank = text.data[text.line_start(start) : start]
    gap = " " if blank.strip() else "\n" + blank.decode()
    lead = style.indent * text.data.startswith(b"#", text.token_at(start).start)
    new = "".join(lead + style.spaced(f"{step};") + gap for step in steps)
    edit = Edit(text.path, start, start, new.encode(errors="surrogateescape"), REASON)
    return Piece([edit], [IncludeRequest(text.path, function.span[0])])


def unshift_arguments(editor: CallEditor, call: Call, role: Deallocator, shift: str) -> None:
    """`shift` is that of the one struct that the call frees, and only a sized call needs it."""
    if written := editor.written(call):
        text, spans = written.text, written.arguments
        editor.wrap(call.site, text, spans[role.argument], UNSHIFT + "({})", REASON)
        if role.size is not None:
            request = f"memshift_shifted_request({{}}, {shift})"
            editor.wrap(call.site, text, spans[role.size], request, REASON)
