"""The text of the typed twins of libc's functions."""

import re

from memshift.transforms.arrays.edits.context import Context

OWN_WORDS = ("pending", "wanted", "header", "object", "offset", "function", "error", "wipe")
_PARAMETERS = ("total", "count", "size", "byte", "bytes", "to", "from", "alignment")
_FORWARDED = {
    "malloc": ("void *", "size_t total", "malloc", "total"),
    "calloc": ("void *", "size_t count, size_t size", "calloc", "count, size"),
    "realloc": ("void *", "void *object, size_t total", "realloc", "object, total"),
    "reallocarray": (
        "void *", "void *object, size_t count, size_t size", "reallocarray", "object, count, size",
    ),
    "free": ("void ", "void *object", "free", "object"),
    "memset": ("void *", "void *object, int byte, size_t total", "memset", "object, byte, total"),
    "bzero": ("void ", "void *object, size_t total", "memset", "object, 0, total"),
    "memcpy": ("void *", "void *to, const void *from, size_t total", "memmove", "to, from, total"),
    "memmove": ("void *", "void *to, const void *from, size_t total", "memmove", "to, from, total"),
    "memcmp": ("int ", "const void *a, const void *b, size_t total", "memcmp", "a, b, total"),
}  # fmt: skip


def function_text(context: Context, head: str, body: list[str]) -> str:
    lines = "".join(f"{context.indent}{line}\n" for line in body)
    text = f"MEMSHIFT_INLINE {head}\n{{\n{lines}}}\n"
    for word in (*OWN_WORDS, *_PARAMETERS):
        if context.tree.macros.named(word.encode()):
            text = re.sub(rf"\b{word}\b", "memshift_" + word, text)
    return text


def library_twin(context: Context, name: str) -> str:
    """Its name. The definition goes beside the struct."""
    name = name.removeprefix("memshift_")
    twin = context.function(name)
    if twin not in context.helpers:
        head, body = _definition(context, name, twin)
        context.helpers[twin] = function_text(context, head, body)
    return twin


def _definition(context: Context, name: str, twin: str) -> tuple[str, list[str]]:
    layout = "&" + context.layout
    if name in _FORWARDED:
        result, parameters, callee, arguments = _FORWARDED[name]
        call = f"memshift_object_{callee}({layout}, {arguments});"
        return f"{result}{twin}({parameters})", [call if result == "void " else "return " + call]
    if name in ("alloc", "alloc_zeroed", "resize"):
        callee, first = {"alloc": ("malloc", ""), "alloc_zeroed": ("calloc", "1, ")}.get(
            name, ("realloc", "object, ")
        )
        total = f"sizeof({context.spelling}) + bytes"
        head = f"void *{twin}({'void *object, ' * (name == 'resize')}size_t bytes)"
        return head, [f"return memshift_object_{callee}({layout}, {first}{total});"]
    if name == "place":
        return f"void *{twin}(void *object)", [f"return memshift_inline_place({layout}, object);"]
    if name == "explicit_bzero":
        return f"void {twin}(void *object, size_t total)", [
            "void *(*volatile wipe)(const memshift_layout *, void *, int, size_t) =",
            f"{context.indent}memshift_object_memset;",
            f"wipe({layout}, object, 0, total);",
        ]
    if name == "assign":
        spelling, size = context.spelling, context.macro("OLD_SIZE")
        head = f"void {twin}({spelling} *to, const {spelling} *from)"
        return head, [f"memshift_object_assign({layout}, to, from, {size});"]
    begin = [
        "memshift_pending pending;",
        f"size_t size = memshift_object_begin(&pending, {layout}, NULL, total, 0);",
        "void *header = memshift_aligned_memalign(alignment, size);",
    ]
    if name == "posix_memalign":
        return f"int {twin}(void **object, size_t alignment, size_t total)", [
            *begin[:2],
            "int error = memshift_aligned_posix_memalign(object, alignment, size);",
            "memshift_object_finish(&pending, error ? NULL : *object);",
            "return error;",
        ]
    finish = "return memshift_object_finish(&pending, header);"
    return f"void *{twin}(size_t alignment, size_t total)", [*begin, finish]
