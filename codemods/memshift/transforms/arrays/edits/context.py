"""What the parts of one struct's rewrite share."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, lru_cache

from memshift.core.model import Edit, IncludeRequest, Placement
from memshift.core.sites import Site, Span
from memshift.csource.expansion_edits import Argument, ExpansionEdit
from memshift.csource.names import Names
from memshift.csource.structs import Definition, definition_at
from memshift.csource.style import Style, style_of
from memshift.csource.text import SourceText, Token
from memshift.csource.tree import SourceTree
from memshift.ir.layout_uses import Measure
from memshift.ir.ops import Call
from memshift.transforms.arrays.edits.sharing import Sharing
from memshift.transforms.arrays.edits.tail import Tail
from memshift.transforms.arrays.target import Target
from memshift.transforms.diagnostics import Diagnostic


def display_name(target: Target) -> str:
    definition = own_definition(target)
    fallback = next(iter(target.typedefs), target.type.name) or "anonymous"
    return definition.name if definition and definition.name else target.record.tag or fallback


def own_definition(target: Target) -> Definition | None:
    site = target.record.site
    return None if site.in_macro else definition_at(target.tree, site.path, site.offset)


class Context:
    def __init__(self, target: Target, new_name: str, placement: Placement, names: Names) -> None:
        self.target, self.tree, self.program = target, target.tree, target.program
        self.field, self.placement, self.names = new_name, placement, names
        self.name, self.sharing = display_name(target), Sharing()
        definition = own_definition(target)
        is_named_by_macro = target.record.site.in_macro and not target.record.tag
        has_typedef = bool(
            definition.typedefs if definition else is_named_by_macro and target.typedefs
        )
        self.new_tag = (
            "" if has_typedef or target.record.tag else names.fresh(self.name + "_header")
        )
        self._scope = target.record.scope or ""
        own = self.name if has_typedef else target.record.tag or self.new_tag
        self.spelling = "struct " * (not has_typedef) + self._scope + own
        self._scope += f"{own}::" * target.is_out_of_line
        usage = target.usage
        untyped = usage.untyped_frees or usage.declared_frees or usage.hooked_frees
        self.tracked = bool(untyped) and not target.inline
        self.payload_calls: set[Call] = set()
        """The calls that are given the array's bytes, and not the old total."""
        self.taken_out: set[Measure] = set()
        """The measures whose old values nothing needs."""
        self.dropped: dict[str, list[Span]] = defaultdict(list)
        """By file, the text that went when those measures were taken out of their sums."""
        self.has_spare = False
        """Something relies on the old `sizeof` reaching to the end of the padding."""
        self.counts_spare = False
        """An allocator counts what a twin adds to the array's bytes, as the old `sizeof`."""
        self.has_totals = False
        """The runtime is given old totals, so the layout needs the old offset."""
        self.compares = any(each.operation.name == "memcmp" for each in usage.whole_object.values())
        self.landmark = ""
        """A member that is added where the array began."""
        self.is_c89 = False
        self.header_on_heap = False
        self.expansion_edits: list[ExpansionEdit] = []
        self.edits: list[Edit] = []
        self.notes: list[Diagnostic] = []
        self.includes: list[IncludeRequest] = []
        self.helpers: dict[str, str] = {}
        """The functions to define beside the struct, by name."""
        self.macros: dict[str, str] = {}
        self.aliases: dict[bytes, str] = {}
        """By a macro that hides a function in some builds, the name that its twin has to get."""
        self._functions: dict[tuple[str, str], str] = {}

    @contextmanager
    def because(self, reason: str) -> Iterator[None]:
        """Give this reason to the edits that are made meanwhile, unless they have one."""

        def explained(edit: Edit) -> Edit:
            return edit if edit.reason else replace(edit, reason=reason)

        expanded, edits = len(self.expansion_edits), len(self.edits)
        yield
        fresh = self.expansion_edits[expanded:]
        self.expansion_edits[expanded:] = [replace(e, edit=explained(e.edit)) for e in fresh]
        self.edits[edits:] = map(explained, self.edits[edits:])

    def macro(self, suffix: str) -> str:
        """One of `OLD_OFFSET`, `OLD_SIZE`, `OLD_ARRAY_SIZE` and `ROOM`."""
        if suffix not in self.macros:
            self.macros[suffix] = self.names.fresh(f"{self.stem.upper()}_{suffix}")
        return self.macros[suffix]

    def function(self, suffix: str, text: str = "") -> str:
        """A wrapper's twin goes by its nameless text too: a name may be overloaded, or `alloc`."""
        if (suffix, text) not in self._functions:
            self._functions[suffix, text] = self._scope + self.fresh_function(suffix)
        return self._functions[suffix, text]

    def fresh_function(self, suffix: str) -> str:
        if suffix.lower().startswith(self.stem.lower() + "_"):  # not `note_note_get`
            return self.names.fresh(f"{self.stem}_object{suffix[len(self.stem) :]}")
        plain, longer = f"{self.stem}_{suffix}", f"{self.stem}_object_{suffix}"
        # The text does not show a name that the struct's macro pastes together.
        is_pasted = self.target.record.site.in_macro and self.tree.macros.pasting([plain.encode()])
        return self.names.fresh(longer) if is_pasted else self.names.fresh(plain, longer)

    @cached_property
    def stem(self) -> str:
        """For generated names: that of a separate typedef, if it is the shorter."""
        own = own_definition(self.target)
        typedefs = self.target.typedefs if own and not own.typedefs else []
        return min((each.strip("_") for each in (self.name, *typedefs)), key=len) or "object"

    @cached_property
    def layout(self) -> str:
        return self.function("layout") + "()" * self.target.is_member

    def unqualified(self, code: str) -> str:
        """For text inside the struct's own namespace or class."""
        return re.sub(rf"(?<![\w:]){self._scope}", "", code)

    @cached_property
    def tail(self) -> Tail:
        return Tail(self.target, self.spelling, self.field)

    @property
    def needs_old_offset(self) -> bool:
        return self.has_totals or not self.macros.keys().isdisjoint(("OLD_OFFSET", "OLD_SIZE"))

    @property
    def style(self) -> Style:
        """That of the struct's own file."""
        return self.style_at(self.target.record.site.path)

    def style_at(self, path: str) -> Style:
        return _style(self.tree.root, self.tree[path])

    def spelled(self, site: Site, *expected: bytes) -> tuple[SourceText, Token] | None:
        """The token behind a site. Blocks the change if it is not the project's to edit."""
        for path, offset in ((site.spelled_path, site.spelled_offset), (site.path, site.offset)):
            token = self.tree[path].token_at(offset) if path in self.tree else None
            if token and token.start == offset and token.text in expected:
                if self.tree[site.path].kept(site.offset) or self.tree[path].kept(offset):
                    self.target.block("kept", site, "this line needs an edit, and is marked `keep`")
                return self.tree[path], token
        wanted = expected[0].decode(errors="replace")
        message = (
            f"`{wanted}` has to change here, and is pasted together or spelled by outside code"
        )
        self.target.block("macro-conflict", site, message)
        return None

    def edit(
        self,
        site: Site,
        text: SourceText,
        span: tuple[int, int],
        new: str,
        universal: bool = False,
        private: bool = False,
    ) -> None:
        if text.directive_at(span[0]) is None and text.directives_in(*span):
            self.target.block("unsupported-use", site, "a directive stands inside the expression")
        self._note_if_quoted(site, text, span)
        if self._scope and self.target.is_in_scope(text.path, span[0]) and not site.in_macro:
            new = self.unqualified(new)
        edit = Edit(text.path, *span, new.encode(errors="surrogateescape"))
        self.expansion_edits.append(ExpansionEdit(site, edit, universal, private))

    def pass_last_edit(self, parameter: str, value: str) -> None:
        """In a macro that other structs use too, what names this one becomes an argument."""
        last, home = self.expansion_edits[-1], self.target.record.site
        declares_struct = (last.site.path, last.site.offset) == (home.path, home.offset)
        if self.sharing.is_in_shared_macro(last.site) and not declares_struct:
            name = self.names.shared(parameter, parameter, "object_" + parameter)
            argument = Argument(name.encode(), value.encode())
            self.expansion_edits[-1] = replace(last, argument=argument)

    def _note_if_quoted(self, site: Site, text: SourceText, span: tuple[int, int]) -> None:
        macros = self.tree.macros
        for callee in text.enclosing_calls(span[0]) if self._quoting & text.words else ():
            if callee.text in self._quoting and macros.named(callee.text):
                message = f"`{callee.text.decode()}` makes a string of an argument that changes"
                self.notes.append(Diagnostic("stringified", site, message))

    @property
    def _quoting(self) -> set[bytes]:
        return _quoting_macros(self.tree)

    def replace_token(self, site: Site, old: tuple[bytes, ...], new: str, **kind: bool) -> bool:
        if found := self.spelled(site, *old):
            text, token = found
            self.edit(site, text, (text.start_with_std(token.start), token.end), new, **kind)
        return bool(found)


_style = lru_cache(maxsize=64)(style_of)


@lru_cache(maxsize=1)
def _quoting_macros(tree: SourceTree) -> set[bytes]:
    every = (macro for path in tree.texts for macro in tree.macros.in_file(path))
    bodies = ((m.name, tree[m.path].code[m.body : m.end]) for m in every if m.parameters)
    return tree.macros.leading_to(n for n, body in bodies if b"#" in body.replace(b"##", b""))
