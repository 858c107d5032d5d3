"""What several structs go through. They share one twin of it, which takes what differs."""

from collections import Counter
from collections.abc import Sequence

from memshift.core.sites import Site
from memshift.csource.structs import end_of_declaration
from memshift.csource.text import SourceText
from memshift.ir.declarations import Symbol
from memshift.ir.layout_uses import Measure
from memshift.ir.ops import Call
from memshift.transforms.arrays.target import Target


class Sharing:
    def __init__(self, targets: Sequence[Target] = ()) -> None:
        self._callees: Counter[Symbol | None] = Counter()
        self._places: Counter[tuple[str, int]] = Counter()
        self._declarations: dict[Symbol, list[Site]] = {}
        for target in targets:
            usage = target.usage
            calls = [*usage.allocations, *usage.typed_frees, *usage.whole_object]
            sites = [each.site for each in target.program.layout_uses(Measure, target.type)]
            sites += [call.site for call in calls]
            self._places.update({(s.spelled_path, s.spelled_offset) for s in sites if s.in_macro})
            self._callees.update({call.callee for call in calls if not target.inline})

    def is_in_shared_macro(self, site: Site) -> bool:
        return self._places[site.spelled_path, site.spelled_offset] > 1

    def home_of_twin(self, target: Target, call: Call) -> Site | None:
        """The end of a shared wrapper's declaration, if a twin that follows it serves this call."""
        callee, tree, site = call.callee, target.tree, call.site
        if not (callee and callee.is_c and self._callees[callee] > 1) or target.inline:
            return None
        if callee not in self._declarations:
            self._declarations[callee] = _declarations(target, callee)
        seen = [
            each for each in self._declarations[callee] if each.path in tree.included_by(site.path)
        ]
        first = min(seen, key=lambda each: each.path == site.path, default=None)
        return first if first and (first.path != site.path or first.offset <= site.offset) else None


def _declarations(target: Target, callee: Symbol) -> list[Site]:
    """The end of the first in each file that we may add to, if every build has it."""
    program, tree, project = target.program, target.tree, target.analysis.project
    paths = [each.path for each in program.prototypes.get(callee, ())]
    paths += [body.function.site.path for body in program.functions.get(callee, ())]
    return [
        Site.at(path, end)
        for path in dict.fromkeys(paths)
        if path in tree and path not in project.public_headers
        if project.in_scope(path) and not project.settings.excludes(path)
        if (end := _end_of_first(target, tree[path], callee))
        if all(map(tree.is_guard, tree.branches_at(path, end)))
    ]


def _end_of_first(target: Target, text: SourceText, callee: Symbol) -> int | None:
    name = callee.name.encode()
    start = next((at for at in text.occurrences(name) if not text.directive_at(at)), None)
    if start is None or any(text.enclosing_calls(start)):
        return None
    place = Site.at(text.path, start)
    if around := next((b.function for b in target.program.bodies if b.function.holds(place)), None):
        return around.span[1] if around.symbol == callee else None
    is_called = text.token_at(start + len(name)).text == b"("
    semicolon = end_of_declaration(text, start) if is_called else None
    return semicolon.end if semicolon and b"{" not in text.code[start : semicolon.end] else None
