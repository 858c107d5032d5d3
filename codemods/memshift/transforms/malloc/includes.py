"""Which file is to include the runtime's header for an edit."""

import re
from collections import defaultdict
from functools import cache, cached_property

from memshift.core.model import IncludeRequest
from memshift.csource.directives import read_directives
from memshift.csource.tree import SourceTree
from memshift.flow.program import Program
from memshift.transforms.malloc.editing import Editing

_C_OR_CXX = re.compile(r"(?i)\.(c|cc|cpp|cxx|h|hh|hpp|hxx|inc|inl)\Z")


class Includes:
    def __init__(self, tree: SourceTree, editing: Editing) -> None:
        self._tree, self._editing = tree, editing
        self._hosts = cache(self._find_hosts)
        self._directives = cache(lambda path: read_directives(tree[path].data))

    def at(self, path: str, offset: int, below: tuple[str, ...] = ()) -> list[IncludeRequest]:
        hosts = () if path in below else self._hosts(path)
        requests = [each for host in hosts for each in self.at(*host, (*below, path))]
        return requests or [IncludeRequest(path, offset)]

    def _find_hosts(self, path: str) -> list[tuple[str, int]]:
        """Where a fragment is included. It has its declarations from there, and may be part of a
        function."""
        places = self._included_at.get(path, [])
        if any(
            not _C_OR_CXX.search(host) or self._editing.is_kept(host, at) for host, at in places
        ):
            return []
        stands_alone = Program.is_header(path) or any(
            directive.keyword == b"include" for directive in self._tree[path].directives
        )
        is_nested = any(
            not directive.between_declarations
            for host, at in places
            for directive in self._directives(host)
            if at <= directive.start <= self._tree[host].line_end(at)
        )
        return places if is_nested or not stands_alone else []

    @cached_property
    def _included_at(self) -> dict[str, list[tuple[str, int]]]:
        found = defaultdict(list)
        for host, includes in self._tree.includes.items():
            text = self._tree[host]
            for offset, path in includes:
                directive = text.directive_at(text.data.find(b"#", offset))
                if directive and directive.keyword == b"include":
                    found[path].append((host, directive.start))
        return found
