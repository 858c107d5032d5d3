"""The definitions of macros that bear on a place, and that no reading has expanded there."""

from dataclasses import replace
from functools import cache

from memshift.core.sites import Site
from memshift.csource.branches import Branch
from memshift.csource.macro_effects import Concern, Definitions, MacroEffects
from memshift.csource.macros import Macro
from memshift.csource.members import Members
from memshift.csource.mentions import Mention
from memshift.csource.opposites import are_opposite
from memshift.csource.tree import SourceTree
from memshift.csource.varying_macros import ABSENT, VaryingMacros
from memshift.flow.coverage.borrowers import borrowers
from memshift.flow.coverage.ledger import Ledger, compiles
from memshift.flow.coverage.needs import Need, Weight
from memshift.flow.coverage.variants import BuildVariant, Variants
from memshift.ir.functions import Reading
from memshift.ir.types import Array
from memshift.project.flags import parse_flags

_ASSERTING = (b"NDEBUG", None)
_CONCERNS: dict[Weight, Concern] = {
    "layout": "named",
    "object": "converted",
    "maybe-object": "passed",
}


class Expansions:
    def __init__(
        self, tree: SourceTree, ledger: Ledger, variants: Variants, members: Members
    ) -> None:
        self.varying = VaryingMacros(tree)
        self._tree, self._ledger, self._variants = tree, ledger, variants
        arrays = {
            field.name.encode(errors="surrogateescape")
            for record in ledger.records
            for field in record.fields
            if isinstance(field.type, Array)
        }
        readings = ledger.readings.values()
        names = (name for reading in readings for name in reading.names if name.kind == "typedef")
        typedefs = {name.word.encode(errors="surrogateescape") for name in names}
        harmless = borrowers(readings, max((each.pointer_size for each in readings), default=8))
        self._effects = MacroEffects(tree, self.varying, members, arrays, harmless, typedefs)
        self._on_the_way = cache(self.varying.on_the_way)
        self._lacks_asserts = cache(lambda unit: "-DNDEBUG" in parse_flags(unit))

    def bearing_on(self, place: Mention, need: Need) -> Definitions:
        if need.form == "number":
            macros = self._tree.macros.reachable_from(self._tree[place[0]].token_at(place[1]).text)
            return frozenset(each for each in macros if each.name in self.varying.conditional)
        if need.site:
            return self.replacing(need.site)
        if need.form == "initializer" and need.weight != "hint":
            return self.replacing(Site.at(*place))
        if need.weight == "hint" or need.form not in ("any", "member"):
            return frozenset()
        return self._effects.bearing_on(
            *place, need.word, need.form == "member", _CONCERNS[need.weight]
        )

    def replacing(self, site: Site) -> Definitions:
        """Those that could put something else where a macro has put this token."""
        if site.path not in self._tree:
            return frozenset()
        name = self._tree[site.path].token_at(site.offset).text
        if name not in self.varying.names:
            return frozenset()
        inner = self._tree.macros.containing(site.spelled_path, site.spelled_offset)
        found = self._on_the_way(name, inner) if inner else self.varying.definitions(name)
        return found.union(filter(None, (self.varying.absence(macro.name) for macro in found)))

    def is_expanded(self, place: Mention, macro: Macro | None) -> bool:
        """Whether some reading has understood the place with this definition."""
        for variant, reading in self._ledger.lowering(*place):
            if self._has(variant, reading, macro) and self._understands(reading, *place):
                return True
        return False

    def _understands(self, reading: Reading, path: str, offset: int) -> bool:
        if not reading.problems:
            return True
        start, end = self.varying.use_at(path, offset) or (offset, offset + 1)
        if any(each.path == path and start <= each.offset < end for each in reading.problems):
            return False
        tokens = self._tree[path].tokens(start, end)
        return any((path, token.start) in reading.understood for token in tokens)

    def failures(self, place: Mention, macro: Macro | None) -> list[Reading]:
        """The readings of the place with a definition that is not `is_expanded`."""
        return [each[1] for each in self._ledger.lowering(*place) if self._has(*each, macro)]

    def _has(self, variant: BuildVariant, reading: Reading, macro: Macro | None) -> bool:
        if macro and macro.start == ABSENT:
            return not self._in_force(reading, macro.name)
        if macro:
            is_there = compiles(reading, macro.path, macro.body)
            is_there = is_there and not variant.configuration.drops(self._tree, macro)
            return is_there and not self._overriding(reading, macro)
        return _ASSERTING in variant.configuration.macros or not self._lacks_asserts(variant.unit)

    def _in_force(self, reading: Reading, name: bytes) -> list[Macro]:
        return [m for m in self._tree.macros.named(name) if compiles(reading, m.path, m.body)]

    def _overriding(self, reading: Reading, macro: Macro) -> Branch | None:
        """The branch that has defined it anew, further down in the same file."""
        tree = self._tree
        for other in tree.macros.named(macro.name):
            is_later = other.path == macro.path and other.start > macro.start
            if is_later and compiles(reading, other.path, other.body):
                around = tree.branches_at(other.path, other.start)
                if around and around[-1] not in tree.branches_at(macro.path, macro.start):
                    return around[-1]
        return None

    def _excludes(self, place: Mention, macro: Macro) -> bool:
        """Whether the text alone shows that the definition is never in force there."""
        if place[0] != macro.path or macro.start == ABSENT:
            return False
        ones, others = (
            self._tree.branches_at(*place),
            self._tree.branches_at(macro.path, macro.start),
        )
        pairs = zip(ones, others, strict=False)
        return place[1] < macro.start or any(a in b.earlier or b in a.earlier for a, b in pairs)

    def variants_with(self, place: Mention, macro: Macro | None) -> list[BuildVariant]:
        """Those that might expand it there, likeliest first. Empty if it can never be in force."""
        compiling = self._ledger.compiling(*place)
        compiling = [each for each in compiling if each[0].path == place[0]] or compiling
        seeing = (
            self._tree.includers(macro.path)
            if macro and macro.start != ABSENT
            else self._tree.texts
        )
        bases = [variant for variant, _ in compiling if variant.path in seeing]
        if not bases or (macro and self._excludes(place, macro)):
            return []
        if active := [each for each in compiling if self._has(*each, macro)]:
            return [min(active, key=lambda each: len(each[1].problems))[0]]
        base = min(bases, key=lambda each: len(self._ledger.readings[each].problems))
        reading = self._ledger.readings[base]
        if macro and macro.start == ABSENT:
            defined = self._in_force(reading, macro.name)[0]
            around = self._tree.branches_at(defined.path, defined.start)
            is_optional = around and not self._tree.is_guard(around[-1])
            return self._variants.avoiding(base, around[-1]) if is_optional else []
        if macro and compiles(reading, macro.path, macro.body):
            branch = self._overriding(reading, macro)
            return self._variants.avoiding(base, branch) if branch else []
        if macro and are_opposite(self._tree, base.path, (macro.path, macro.start), place):
            return []
        if macro:
            return self._variants.reconfigured(base, macro.path, macro.body)
        macros = tuple(sorted({*base.configuration.macros, _ASSERTING}, key=lambda m: m[0]))
        return [base._replace(configuration=replace(base.configuration, macros=macros))]
