"""The text of the typed twins of libc's functions."""

import re

from memshift.csource.style import Style
from memshift.transforms.arrays.edits.context import Context

OWN_WORDS = (
    "pending",
    "wanted",
    "header",
    "object",
    "offset",
    "function",
    "error",
    "wipe",
    "whole",
    "layout",
)
_PARAMETERS = ("total", "count", "size", "byte", "bytes", "to", "from", "alignment")
_FORWARDED = {
    "malloc": ("void *", "size_t total", "malloc", "total"),
    "calloc": ("void *", "size_t count, size_t size", "calloc", "count, size"),
    "realloc": ("void *", "void *object, size_t total", "realloc", "object, total"),
    "reallocarray": (
        "void *", "void *object, size_t count, size_t size", "reallocarray", "object, count, size",
    ),
    "memset": ("void *", "void *object, int byte, size_t total", "memset", "object, byte, total"),
    "bzero": ("void ", "void *object, size_t total", "memset", "object, 0, total"),
    "memcpy": ("void *", "void *to, const void *from, size_t total", "memmove", "to, from, total"),
    "memmove": ("void *", "void *to, const void *from, size_t total", "memmove", "to, from, total"),
    "memcmp": ("int ", "const void *a, const void *b, size_t total", "memcmp", "a, b, total"),
}  # fmt: skip
BYTE_TWINS = {
    "malloc": "alloc",
    "calloc": "alloc_zeroed",
    "realloc": "resize",
    "memset": "fill",
    "memcpy": "copy",
    "memmove": "copy",
    "memcmp": "compare",
}
"""The twins that take the array's bytes, and that a macro of the runtime defines."""


def function_text(context: Context, style: Style, head: str, body: list[str]) -> str:
    text = style.function(f"MEMSHIFT_INLINE {head}", body)
    for word in (*OWN_WORDS, *_PARAMETERS):
        if context.tree.macros.named(word.encode()):
            text = re.sub(rf"\b{word}\b", "memshift_" + word, text)
    return text


def definer(style: Style, kind: str, *arguments: str) -> str:
    """One of the runtime's macros that define a twin."""
    return style.lines(f"MEMSHIFT_DEFINE_{kind.upper()}({', '.join(arguments)})")


def assignment_twin(context: Context) -> str:
    twin, elements = context.function("assign"), context.tail.elements or "0"
    context.helpers[twin] = definer(
        context.style, "assign", twin, context.spelling, context.layout, elements
    )
    return twin


def fill_at_twin(context: Context) -> str:
    """`memset` from an offset in the old layout. The struct's file may not declare libc's."""
    twin, indent = context.function("fill_at"), context.style.indent
    old = f"{context.layout}.old_offset"
    body = [
        f"char *to = (char *)(({context.spelling} *)object)->{context.field};",
        "size_t total = offset + size;",
        f"for (; offset < total && offset < {old}; offset++)",
        f"{indent}((char *)object)[offset] = (char)byte;",
        "for (; offset < total; offset++)",
        f"{indent}to[offset - {old}] = (char)byte;",
    ]
    head = f"void {twin}(void *object, size_t offset, int byte, size_t size)"
    context.helpers[twin] = function_text(context, context.style, head, body)
    return twin


def usable_size_twin(context: Context) -> str:
    twin, array = context.function("usable_size"), f"object->{context.field}"
    body = [f"return object ? {context.macro('OLD_OFFSET')} + memshift_usable_size({array}) : 0;"]
    head = f"size_t {twin}(const {context.spelling} *object)"
    context.helpers[twin] = function_text(context, context.style, head, body)
    return twin


def library_twin(
    context: Context, name: str, takes_bytes: bool = False, result: str = "void"
) -> str:
    """Its name. The definition goes beside the struct. An allocator's twin returns a `result *`."""
    name = name.removeprefix("memshift_")
    suffix = _suffix(name, takes_bytes)
    twin, style = context.function(suffix), context.style
    if name == "free" or (takes_bytes and name in BYTE_TWINS):
        types = [result] * (name in ("malloc", "calloc", "realloc"))
        context.helpers[twin] = definer(style, suffix, twin, *types, context.layout)
        return twin
    returned, parameters, body = _definition(context, name, result)
    if takes_bytes:
        parameters = parameters.replace("size_t total", "size_t bytes")
        body = [f"size_t total = MEMSHIFT_TOTAL({context.layout}, bytes);", *body]
    context.helpers[twin] = function_text(context, style, f"{returned}{twin}({parameters})", body)
    return twin


def _suffix(name: str, takes_bytes: bool) -> str:
    """A twin has libc's name only if it takes libc's size."""
    return BYTE_TWINS.get(name, name + "_array") if takes_bytes else name


def _definition(context: Context, name: str, result: str) -> tuple[str, str, list[str]]:
    layout, cast = "&" + context.layout, f"({result} *)" * (result != "void")
    if name in _FORWARDED:
        returned, parameters, callee, arguments = _FORWARDED[name]
        call = f"memshift_object_{callee}({layout}, {arguments});"
        body = call if returned == "void " else f"return {cast}{call}"
        return f"{result} *" if cast else returned, parameters, [body]
    if name == "place":
        return "void *", "void *object", [f"return memshift_inline_place({layout}, object);"]
    if name == "explicit_bzero":
        body = "void *(*volatile wipe)(const memshift_layout *, void *, int, size_t)"
        wipe = [f"{body} = memshift_object_memset;", f"wipe({layout}, object, 0, total);"]
        return "void ", "void *object, size_t total", wipe
    begin = [
        "memshift_pending pending;",
        f"size_t size = memshift_object_begin(&pending, {layout}, NULL, total, 0);",
    ]
    if name == "posix_memalign":
        return "int ", "void **object, size_t alignment, size_t total", [
            *begin,
            "int error = memshift_aligned_posix_memalign(object, alignment, size);",
            "memshift_object_finish(&pending, error ? NULL : *object);",
            "return error;",
        ]  # fmt: skip
    return f"{result} *", "size_t alignment, size_t total", [
        *begin,
        "void *header = memshift_aligned_memalign(alignment, size);",
        f"return {cast}memshift_object_finish(&pending, header);",
    ]  # fmt: skip
