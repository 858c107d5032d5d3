"""Where another definition of a macro could send a block somewhere new.

Reading a unit again for each definition of each macro near a pointer is slow, and most of them
only cast, test or assert.
"""

import re
from collections.abc import Iterable

from memshift.analysis.gather import Gatherer
from memshift.analysis.needs import Need
from memshift.analysis.varying_macros import VaryingMacros
from memshift.csource.macros import Macro
from memshift.facts import Site
from memshift.project.function_rules import FunctionRule, shipped_rules

_CALLED = re.compile(rb"\b([A-Za-z_]\w*)\s*\(")
_STORES = re.compile(rb"[^-+*/%&|^<>=!]=[^=]|\breturn\b")
_INERT = frozenset((
    b"if", b"while", b"for", b"switch", b"sizeof", b"offsetof", b"assert", b"typeof", b"__typeof__",
    b"__attribute__", b"__declspec", b"void", b"abort", b"exit", b"return",
))  # fmt: skip


class Expansions:
    def __init__(self, gatherer: Gatherer) -> None:
        self._tree, self._mentions = gatherer.tree, gatherer.mentions
        self._varying = VaryingMacros(gatherer.tree)
        self._active: dict[bytes, bool] = {}
        self._sites: dict[Need, list[Site]] = {}

    def sites(self, needs: Iterable[Need]) -> set[Site]:
        weighty = [need for need in needs if need.weight != "hint"]
        for need in weighty:
            if need not in self._sites:
                places = filter(self._matters, self._mentions.of(need))
                self._sites[need] = [Site(path, offset, path, offset) for path, offset in places]
        return {site for need in weighty for site in self._sites[need]}

    def _matters(self, place: tuple[str, int]) -> bool:
        path, offset = place
        text = self._tree[path]
        token = text.token_at(offset)
        if text.token_at(token.end).text in (b"->", b"."):
            return False
        around = [use.name for use in self._varying.around(path, offset)]
        if any(map(self._may_act, around)):
            return True
        # One definition may drop an argument that another evaluates.
        callee = next(text.enclosing_calls(offset), None) if around else None
        return callee is not None and not self._is_inert(callee.text)

    def _may_act(self, name: bytes) -> bool:
        if name not in self._active:
            self._active[name] = any(map(self._acts, self._tree.macros.reachable_from(name)))
        return self._active[name]

    def _acts(self, macro: Macro) -> bool:
        tree = self._tree
        is_fixed = all(map(tree.is_guard, tree.branches_at(macro.path, macro.start)))
        if is_fixed or macro.name == b"offsetof":
            return False
        body = tree[macro.path].code[macro.body : macro.end]
        called = set(_CALLED.findall(body))
        is_alias = macro.parameters is None and body.strip() in macro.words
        return is_alias or bool(_STORES.search(body)) or not all(map(self._is_inert, called))

    def _is_inert(self, word: bytes) -> bool:
        rule = shipped_rules().get(word.decode(errors="replace"))
        is_plain = rule is not None and rule == FunctionRule(rule.ignores, rule.length)
        return word in _INERT or is_plain or bool(self._tree.macros.named(word))
