"""The text behind a site, and what can keep it from being edited."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property

from memshift.core.model import RENAME, Edit
from memshift.core.sites import Site, Span
from memshift.csource.device_code import DeviceCode
from memshift.csource.tree import SourceTree
from memshift.flow.array_news import DELETE, NEW
from memshift.flow.graph import Graph
from memshift.ir.ops import Local
from memshift.project.model import Project
from memshift.transforms.diagnostics import Diagnostic
from memshift.transforms.malloc.arguments import expanded, reusing_macro
from memshift.transforms.malloc.blockers import Blocker
from memshift.transforms.malloc.family import FamilyUse
from memshift.transforms.malloc.new_arrays import KEYWORD, end_of_operand


class Editing:
    def __init__(self, project: Project, tree: SourceTree, graph: Graph) -> None:
        self._tree, self._graph = tree, graph
        self._device_code = DeviceCode(tree)
        self.excludes = cache(project.settings.excludes)

    def is_kept(self, path: str, offset: int) -> bool:
        if path not in self._tree:
            return False
        if self._tree[path].kept(offset) or self.excludes(path):
            return True
        return any(start <= offset < end for start, end in self._kept_declarations.get(path, ()))

    @cached_property
    def _marked_files(self) -> set[str]:
        return {path for path, text in self._tree.texts.items() if b"memshift:" in text.data}

    @cached_property
    def _kept_declarations(self) -> dict[str, list[Span]]:
        found = defaultdict(list)
        for function in (body.function for body in self._graph.program.bodies):
            path, offsets = function.site.path, (function.span[0], function.site.offset)
            if path in self._marked_files and any(map(self._tree[path].kept, offsets)):
                found[path].append(function.span)
        return found

    def kept_variables(self) -> Iterator[Blocker]:
        graph = self._graph
        for body, frames in graph.frames_of.items():
            function, path = body.function, body.function.site.path
            if path not in self._marked_files:
                continue
            addressed = [op for op in function.ops if isinstance(op, Local) and op.name]
            variables = [
                *function.variables,
                *((o.name, o.value, o.site.offset) for o in addressed),
            ]
            types = {op.value: op.type for op in addressed}
            for name, value, offset in (v for v in variables if self._tree[path].kept(v[2])):
                message = f"`{name}` holds it, and is to be left alone"
                for frame in frames:
                    node = frame.base + value
                    node = graph.memory.cell(node, None, types[value]) if value in types else node
                    blocks = graph.solver[node] & graph.tokens.starts
                    yield Blocker(Diagnostic("kept", Site.at(path, offset), message), blocks)

    def locate(self, site: Site, *names: str) -> Edit | None:
        """The token, as an edit that changes nothing."""
        tree = self._tree
        for path, offset in ((site.spelled_path, site.spelled_offset), (site.path, site.offset)):
            token = tree[path].token_at(offset) if path in tree else None
            if token and names[0] in (NEW, DELETE):
                found = KEYWORD.match(tree[path].code, offset)
                return Edit(path, offset, found.end(), found[0], RENAME) if found else None
            if token and token.start == offset and token.text.decode(errors="replace") in names:
                return Edit(path, tree[path].start_with_std(offset), token.end, token.text, RENAME)
        return None

    def token_of(self, use: FamilyUse) -> Edit:
        token = self.locate(use.site, use.written, use.name)
        assert token, "what cannot be located is blocked"
        return token

    def obstacle(self, site: Site, *names: str) -> Diagnostic | None:
        token, name = self.locate(site, *names), names[0]
        if token is None and name == DELETE:
            return Diagnostic(
                "freed-by-delete",
                site,
                "`delete` frees it, and not `delete[]`",
                "Write `delete[]`.",
            )
        if token is None:
            message = (
                f"`{name}` has to change here, and is pasted together or spelled by outside code"
            )
            return Diagnostic("macro-conflict", site, message)
        if name == DELETE and not end_of_operand(self._tree[token.path], token):
            message = "this `delete[]` has to change, and is written apart from its operand"
            return Diagnostic("macro-conflict", site, message)
        if self.is_kept(site.path, site.offset) or self.is_kept(token.path, token.start):
            message = f"this `{name}` would have to change, and is to be left alone"
            return Diagnostic("kept", site, message)
        if self._device_code.holds(site):
            message = f"this `{name}` would have to change, and runs on the device"
            return Diagnostic("device-code", site, message)
        if (macro := reusing_macro(self._tree, token)) and not expanded(self._tree, token, b""):
            owner = macro.text.decode(errors="replace")
            message = (
                f"`{owner}` also uses the word `{name}` as a member, a string or part of a name"
            )
            return Diagnostic("macro-conflict", site, message)
        if self._is_redefined(token):
            message = f"`{name}` is a macro in another configuration, which a new name would bypass"
            return Diagnostic("macro-conflict", site, message)
        return None

    def _is_redefined(self, token: Edit) -> bool:
        """`#define strdup _strdup` is only another spelling, and does not count."""
        tree, own = self._tree, self._tree[token.path]
        for macro in tree.macros.named(token.text):
            around = tree.macros.containing(token.path, token.start)
            is_alias = all(word.lstrip(b"_") == token.text for word in macro.words)
            is_bypassed = own.token_at(token.end).text != b"(" and macro.parameters is not None
            if is_alias or is_bypassed or (around and around.name == token.text):
                continue
            is_later = macro.path == token.path and macro.start > token.start
            if is_later or macro.path not in tree.included_by(token.path):
                continue
            undone = re.compile(rb"#\s*undef\s+%b\b" % token.text).search(own.code, 0, token.start)
            if not undone and not any(b.dead for b in tree.branches_at(macro.path, macro.start)):
                return True
        return False
