"""Where another definition of a macro could do something else with a pointer.

Reading a unit again for each definition of each macro near a pointer is slow, and most of them
only cast, test or assert.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import chain

from memshift.csource.macros import Macro
from memshift.csource.tree import SourceTree
from memshift.csource.varying_macros import MacroUse, VaryingMacros
from memshift.flow.coverage.ledger import Ledger, compiles
from memshift.flow.coverage.needs import Need
from memshift.flow.coverage.variants import BuildVariant, Variants
from memshift.project.flags import parse_flags

_ONLY_READ = (b"->", b"==", b"!=")
_ASSERTING = (b"NDEBUG", None)


class Expansions:
    def __init__(self, tree: SourceTree, ledger: Ledger, variants: Variants) -> None:
        self.varying = VaryingMacros(tree)
        self._tree, self._ledger, self._variants = tree, ledger, variants
        self._leading = cache(lambda word: tree.macros.leading_to([word]))
        self._defining = cache(self._variants_defining)

    def unexpanded(
        self, path: str, offset: int, need: Need | None
    ) -> Iterator[tuple[Macro | None, list[BuildVariant]]]:
        """Each definition that bears on a place and that no reading has expanded there, with the
        variants that might. None stands for the `assert` that `NDEBUG` turns off."""
        uses = self.varying.around(path, offset)
        compiling = self._ledger.compiling(path, offset) if uses else []
        if not compiling:
            return
        base = min((variant for variant, _ in compiling), key=lambda each: each.path != path)
        lowering = self._ledger.lowering(path, offset)
        if any(use.name == b"assert" for use in uses) and "-DNDEBUG" in parse_flags(base.unit):
            if not any(_ASSERTING in variant.configuration.macros for variant, _ in lowering):
                macros = (*base.configuration.macros, _ASSERTING)
                asserting = replace(base.configuration, macros=macros)
                yield None, [BuildVariant(base.unit, base.path, asserting)]
        bearing = (self._bearing_on(use, path, offset, need) for use in uses)
        included = self._tree.included_by(base.path)
        for macro in dict.fromkeys(chain.from_iterable(bearing)):
            if macro.path in included and not any(
                compiles(reading, macro.path, macro.body) for _, reading in lowering
            ):
                active = [
                    v for v, reading in compiling if compiles(reading, macro.path, macro.body)
                ]
                yield macro, active[:1] or self._defining(base, macro)

    def _variants_defining(self, base: BuildVariant, macro: Macro) -> list[BuildVariant]:
        return list(self._variants.reconfigured(base, macro.path, macro.body))

    def _bearing_on(self, use: MacroUse, path: str, offset: int, need: Need | None) -> list[Macro]:
        """A pointer that is only looked through, or only perhaps an object, has to be passed on
        or stored before a definition matters to it."""
        text, varying = self._tree[path], self.varying
        definitions = varying.conditional_definitions(use.name)
        if need is None or need.weight == "layout":
            return definitions
        token = text.token_at(offset)
        is_read = token.text == need.word and text.token_at(token.end).text in _ONLY_READ
        if need.weight == "object" and not is_read:
            return definitions
        if varying.acts(text.code[use.start + len(use.name) : use.end]):
            return definitions
        telling = self._leading(need.word) if offset == use.start else set()
        return [m for m in definitions if varying.is_acting(m) or not telling.isdisjoint(m.words)]
