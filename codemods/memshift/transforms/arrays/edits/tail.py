"""What `sizeof` counted behind the array's start: its declared elements, and the padding."""

import re
from functools import cached_property

from memshift.csource.branches import branches_of
from memshift.csource.structs import definition_at
from memshift.csource.text import words_of
from memshift.csource.tree import SourceTree
from memshift.ir.declarations import Field, Record
from memshift.ir.types import Array
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.variation import BUILTIN_WORDS, may_be_rebound, written_element

MOST_SPARE = 1 << 20


def has_rows(array: Field) -> bool:
    return isinstance(array.type, Array) and isinstance(array.type.element, Array)


def can_be_named(field: Field) -> bool:
    return not re.search(r"unnamed|anonymous|[,(]", field.spelling) and field.name.isidentifier()


def element_spelling(target: Target) -> str:
    """As the source writes it, macros and all, where it is written in one piece."""
    array, written = target.record.fields[-1], written_element(target).decode()
    is_usable = written and not has_rows(array) and not may_be_rebound(target, written)
    return written if is_usable else array.spelling


def bound_of(target: Target, record: Record) -> str:
    """As it is written. Nothing for a macro that only chooses between `[]` and `[0]`."""
    site = record.last_field or record.site
    text = target.tree.texts.get(site.spelled_path) or target.tree[site.path]
    opener = text.token_at(text.token_at(site.spelled_offset).end)
    closer = text.closing(opener) if opener.text == b"[" else None
    inside = text.code[opener.end : closer.start] if closer else b""
    bound = b" ".join(inside.split())
    is_empty = not record.bound and _is_always_empty(target.tree, bound)
    return "" if is_empty else bound.decode(errors="surrogateescape")


def _is_always_empty(tree: SourceTree, name: bytes) -> bool:
    """Not if an `#if` tests it, since a build may then bring its own."""
    macros = tree.macros.named(name)
    return bool(macros) and all(
        tree[each.path].code[each.body : each.end].strip() in (b"", b"0")
        and not any(name in words_of(branch.condition) for branch in branches_of(tree[each.path]))
        for each in macros
    )


def bytes_of(bound: str, element_size: str) -> str:
    """Nothing for an array with no elements. A macro in the bound may be empty."""
    if bound in ("", "0", "1"):
        return element_size * (bound == "1")
    return f"{bound if bound.isdigit() else f'({bound} + 0)'} * {element_size}"


class Tail:
    """Elements are written out at each size. What that leaves over is *spare*, in the layout."""

    def __init__(self, target: Target, struct: str, field: str) -> None:
        self._target, self._struct, self._field = target, struct, field
        self._variants = [each for each in target.variants if each.last_field and each.fields]
        self._shapes = {(bound_of(target, r), r.fields[-1].spelling) for r in self._variants}
        self._bound = bound_of(target, target.record)
        self._is_small = all((record.bound or 0) <= 1 for record in self._variants)
        is_literal = self._bound.isdigit() or not self._bound
        is_written = len(self._shapes) == 1 and (is_literal or not self._is_small)
        is_written = is_written and not may_be_rebound(target, self._bound)
        self.count = self._bound if is_written and self._bound != "0" else ""
        """How many elements a `sizeof` stands for, as text."""
        fits_spare = len(self._shapes) == 1 and target.record.size < MOST_SPARE
        self.is_known = is_written or self._is_small or fits_spare
        """Otherwise configurations or scopes differ too much for one sum to serve them all."""
        self.has_hidden_bound = len(self._shapes) == 1 and not is_written
        self.size = target.record.fields[-1].size if self.count else 0
        spares = [
            record.size - record.fields[-1].offset - (record.fields[-1].size if self.count else 0)
            for record in self._variants
        ]
        self.least_spare, self.most_spare = min(spares, default=0), max(spares, default=0)
        self.has_spare = bool(self.most_spare) or self.has_hidden_bound

    @property
    def is_builtin(self) -> bool:
        return words_of(self._target.record.fields[-1].spelling.encode()) <= BUILTIN_WORDS

    @cached_property
    def element_size(self) -> str:
        target, site = self._target, self._target.record.site
        definition = definition_at(target.tree, site.path, site.offset)
        span = (definition.opener.end, definition.closer.start) if definition else (0, 0)
        is_nested = re.search(rb"\b(typedef|using)\b|\{", target.tree[site.path].code[slice(*span)])
        array = target.record.fields[-1]
        element = element_spelling(target)
        is_in_scope = (self.is_builtin or not is_nested) and not may_be_rebound(target, element)
        if can_be_named(array) and is_in_scope:
            return f"sizeof({element})"
        return f"sizeof((({self._struct} *)0)->{self._field}[0])"

    @property
    def elements(self) -> str:
        """The bytes of `count` elements."""
        return bytes_of(self.count, self.element_size)

    @property
    def spare(self) -> str:
        hidden = bytes_of(self._bound, self.element_size) * self.has_hidden_bound
        return " + ".join(filter(None, (hidden, str(self.most_spare or "")))) or "0"
