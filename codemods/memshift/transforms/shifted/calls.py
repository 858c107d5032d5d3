"""Edits of one call's text: its name, its arguments, and what stands around it."""

from typing import NamedTuple

from memshift.core.model import Edit
from memshift.core.sites import Site, Span
from memshift.csource.expansion_edits import ExpansionEdit
from memshift.csource.text import SourceText
from memshift.flow.roles import callee_name
from memshift.ir.ops import Call
from memshift.project.model import Project
from memshift.transforms.malloc.editing import Editing
from memshift.transforms.shifted.subject import Verdicts


class Written(NamedTuple):
    """A call as some file spells it."""

    text: SourceText
    span: Span
    arguments: list[Span]


class CallEditor:
    def __init__(self, project: Project, editing: Editing, verdicts: Verdicts) -> None:
        self._project, self._editing = project, editing
        self._tree, self._verdicts = verdicts.tree, verdicts
        self.edits: list[ExpansionEdit] = []

    def written(self, call: Call) -> Written | None:
        """Blocks the change if no one text holds the callee and its arguments."""
        site, first = call.site, call.start or call.site
        places = (
            (site.spelled_path, site.spelled_offset, first.spelled_path, first.spelled_offset),
            (site.path, site.offset, first.path, first.offset),
        )
        for index, (path, offset, first_path, start) in enumerate(places):
            if path not in self._tree or first_path != path or start > offset:
                continue
            text = self._tree[path]
            name = text.token_at(offset)
            aliases = self._tree.macros.named(name.text) if index else ()
            opener = text.token_at(name.end)
            while call.start and opener.text == b")":
                opener = text.token_at(opener.end)
            spans = text.arguments(opener) if opener.text == b"(" else []
            is_alias = all(macro.parameters is None for macro in aliases)
            is_whole = text.directive_at(start) == text.directive_at(offset)
            if spans and len(spans) == len(call.arguments) and is_alias and is_whole:
                return Written(text, (start, spans[-1][1] + 1), [_trimmed(text, s) for s in spans])
        message = f"the call of `{callee_name(call)}` is spread over a macro and its use"
        self._verdicts.block("macro-conflict", site, message)
        return None

    def rename(self, site: Site, old: tuple[str, ...], new: str, reason: str) -> None:
        if obstacle := self._editing.obstacle(site, *old):
            self._verdicts.blockers[obstacle] = None
        elif token := self._editing.locate(site, *old):
            self.add(site, Edit(token.path, token.start, token.end, _encoded(new), reason))

    def wrap(self, site: Site, text: SourceText, span: Span, around: str, reason: str) -> None:
        """`around` has `{}` where the text goes."""
        before, after = around.split("{}")
        if text.directive_at(span[0]) is None and text.directives_in(*span):
            message = "a directive stands inside the expression"
            self._verdicts.block("unsupported-use", site, message)
        for place, new in zip(span, (before, after), strict=True):
            if new:
                self.add(site, Edit(text.path, place, place, _encoded(new), reason))

    def add(self, site: Site, edit: Edit) -> None:
        is_kept = self._editing.is_kept
        if is_kept(site.path, site.offset) or is_kept(edit.path, edit.start):
            self._verdicts.block("kept", site, "this line needs an edit, and is to be left alone")
        # Code outside may expand a public macro, and has no shift defined.
        is_public = edit.path in self._project.public_headers
        self.edits.append(ExpansionEdit(site, edit, private=is_public))


def _trimmed(text: SourceText, span: Span) -> Span:
    return text.token_at(span[0]).start, text.token_before(span[1]).end


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
