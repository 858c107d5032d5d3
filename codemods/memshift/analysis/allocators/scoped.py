"""Whether a function frees its block on every way out, so that nobody else can have freed it.

Facts have no order, so this reads the function's tokens, and says no to whatever is not plain.
"""

import re
from dataclasses import dataclass

from memshift.analysis.allocators.scene import Scene
from memshift.csource.text import SourceText, Token
from memshift.facts import Call

_ASSIGNED = re.compile(rb"(?<![\w.>])(\w+)\s*=\s*(?:\([^()]*\)\s*)?$")
_LOOPS = (b"for", b"while", b"do")
_JUMPS = frozenset((b"return", b"goto", b"break", b"continue"))
_LEAVES = re.compile(rb"\w*(?:return|goto|throw|longjmp|exit)\w*", re.IGNORECASE)
_GIVES_UP = re.compile(rb"_?exit\s*\(\s*(?:-?[1-9]\d*|EXIT_FAILURE)\s*\)")
_CHANGES = re.compile(rb"[\s)]*(?:[-+]?=(?!=)|\+\+|--)")
_STORES = re.compile(rb"(?<![=!<>])=(?!=)|\+\+|--|(?<!&)&(?!&)")
_MEASURES = re.compile(rb"\bsizeof[\s(*]*$")
_NOT_MACROS = (*_LOOPS, b"if", b"switch", b"return", b"sizeof", b"assert")


@dataclass
class _Block:
    head: bytes = b""
    freed: bool = False


def is_scoped(scene: Scene, call: Call) -> bool:
    """For `v = malloc(n)`, where `v` is a local that holds the block until a `free(v)`."""
    site, program = call.site, scene.program
    functions = [f for f in program.functions.get(call.function, ()) if f.site.path == site.path]
    span = next((f.span for f in functions if f.span[0] < site.offset < f.span[1]), None)
    if site.in_macro or not site.path.endswith(".c") or not span:
        return False
    text = scene.tree[site.path]
    assigned = _ASSIGNED.search(text.code, max(span[0], site.offset - 200), site.offset)
    holders = (node for node in program.local_closure([call.node]) if node[0] == "l")
    if not assigned or assigned[1] not in {node.split(":")[1].encode() for node in holders}:
        return False
    return _Scope(scene, call, text, span, Token(assigned[1], assigned.start(1))).holds()


class _Scope:
    def __init__(
        self, scene: Scene, call: Call, text: SourceText, span: tuple[int, int], variable: Token
    ) -> None:
        self._tree, self._macros, self._text, self._span = scene.tree, scene.tree.macros, text, span
        self._variable, self._name = variable, re.escape(variable.text)
        calls = scene.outside.calls_in[call.function]
        self._callees = {c.site.spelled_offset for c in calls if c.site.spelled_path == text.path}
        self._frees = {
            each.site.offset
            for each in calls
            if not each.site.in_macro and each.callee
            if any(use.name == "free" for use in scene.family.at_call.get(each, ()))
        }
        self._blocks = [_Block()]
        self._shared = False
        """Something other than the variable may hold the block by now."""
        self._left_early = False
        self._wanted_labels: set[bytes] = set()
        self._labels: set[bytes] = set()

    def holds(self) -> bool:
        text, start = self._text, self._variable.start
        mentions = list(text.occurrences(self._variable.text, *self._span))
        if any(map(self._is_address, mentions)) or not self._opens_plainly():
            return False
        end = self._final_free()
        if end is None or text.directives_in(start, end) or self._wanted_labels - self._labels:
            return False
        elsewhere = (offset for offset in mentions if not start <= offset <= end)
        return not self._left_early or all(map(self._goes_nowhere, elsewhere))

    def _opens_plainly(self) -> bool:
        """The statement runs once each time that its block does."""
        code, end = self._text.code, self._variable.start
        start = max(code.rfind(mark, self._span[0], end) for mark in (b";", b"{", b"}")) + 1
        depth = 0
        for token in self._text.tokens(start, end):
            depth += (token.text == b"(") - (token.text == b")")
            if depth < 0 or token.text in _LOOPS or self._macros.named(token.text):
                return False
        is_argument = any(word.text != b"if" for word in self._text.enclosing_calls(end))
        self._shared = is_argument or bool(re.search(rb"[^=!]=[\s(]*$", code[start:end]))
        return next(self._text.enclosing_calls(end), Token(b"", 0)).text != b"for"

    def _final_free(self) -> int | None:
        text, blocks = self._text, self._blocks
        for token in text.tokens(self._variable.end, self._span[1]):
            if token.text == b"{":
                blocks.append(_Block(self._head_of(token)))
            elif token.text == b"}":
                blocks.pop()
                if not blocks:
                    return None
            elif token.start in self._frees and (level := self._level_freed(token)) is not None:
                if level == 0:
                    return token.start
                blocks[level].freed = True
            elif token.is_word and not self._passes(token):
                return None
        return None

    def _head_of(self, brace: Token) -> bytes:
        before = self._text.token_before(brace.start)
        if before.text != b")":
            return before.text
        return next(self._text.enclosing_calls(before.start), before).text

    def _level_freed(self, free: Token) -> int | None:
        """The block that this call frees the variable in, on no condition but its being set."""
        code, name = self._text.code, self._name
        if not re.compile(rb"\s*\(\s*(?:\([^()]*\)\s*)?%b\s*\)" % name).match(code, free.end):
            return None
        guard = rb"if\s*\(\s*%b\s*(?:!=\s*(?:NULL|0)\s*)?\)\s*" % name
        before = code[max(self._span[0], free.start - 400) : free.start]
        if re.search(rb"[;{}:]\s*%b\{\s*$" % guard, before) and len(self._blocks) > 1:
            return len(self._blocks) - 2
        return len(self._blocks) - 1 if re.search(rb"[;{}:]\s*(?:%b)?$" % guard, before) else None

    def _passes(self, word: Token) -> bool:
        """Whether the way to the final free is still certain after this word."""
        text, after = self._text, self._text.token_at(word.end)
        is_label = after.text == b":" and text.token_before(word.start).text in b";{}:"
        if word.text == b"case" or is_label:
            self._labels.add(word.text)
            for block in self._blocks:
                block.freed = False
        self._shared |= is_label or word.text in _LOOPS
        if any(block.freed for block in self._blocks):
            return True
        if word.text == self._variable.text:
            is_measured = _MEASURES.search(text.code, max(0, word.start - 40), word.start)
            self._shared |= not is_measured and not self._is_tested(word.start)
            return not self._may_change(word)
        hidden = {w for macro in self._macros.reachable_from(word.text) for w in macro.words}
        if self._variable.text in hidden:
            return False
        if word.text in _JUMPS and self._stays_within(word.text, after):
            return True
        leaves = word.text in _JUMPS or hidden & _JUMPS or self._leaves(word)
        if not leaves and not any(b"longjmp" in each for each in hidden):
            return True
        self._left_early = True
        statement_end = text.code.find(b";", word.end)
        returned = any(text.occurrences(self._variable.text, word.end, statement_end))
        return not self._shared and not returned

    def _leaves(self, word: Token) -> bool:
        """By a function such as `longjmp`, or by a library's macro such as `Py_RETURN_NONE`."""
        may_run = self._text.token_at(word.end).text == b"(" or (
            self._text.token_before(word.start).text in (b";", b"{", b"}", b")", b"else")
            and self._text.token_at(word.end).text == b";"
        )
        is_failure = _GIVES_UP.match(self._text.code, word.start)
        return may_run and not is_failure and bool(_LEAVES.fullmatch(word.text))

    def _stays_within(self, jump: bytes, after: Token) -> bool:
        if jump == b"goto" and self._shared:
            self._wanted_labels.add(after.text)
            return True
        heads = {b"break": (*_LOOPS, b"switch"), b"continue": _LOOPS}.get(jump, ())
        return any(block.head in heads for block in self._blocks)

    def _may_change(self, mention: Token) -> bool:
        text = self._text
        if text.token_at(mention.end).text in (b"[", b"->"):
            return False
        if _CHANGES.match(text.code, mention.end) or self._before(mention.start) in (b"++", b"--"):
            return True
        # A macro can clear its argument.
        callee = next(text.enclosing_calls(mention.start), None)
        if not callee or callee.text in _NOT_MACROS or callee.start in self._callees:
            return False
        macros = self._macros.reachable_from(callee.text)
        bodies = (self._tree[macro.path].code[macro.body : macro.end] for macro in macros)
        return not macros or any(map(_STORES.search, bodies))

    def _before(self, offset: int) -> bytes:
        while (token := self._text.token_before(offset)).text == b"(":
            offset = token.start
        return token.text

    def _is_address(self, offset: int) -> bool:
        after = self._text.token_at(offset + len(self._variable.text)).text
        return self._before(offset) == b"&" and after not in (b"[", b"->")

    def _is_tested(self, offset: int) -> bool:
        after = self._text.token_at(offset + len(self._variable.text)).text
        return self._before(offset) in (b"!", b"==", b"!=", b"if") or after in (b"==", b"!=")

    def _goes_nowhere(self, offset: int) -> bool:
        """A declaration, an assignment, a test or a free."""
        text = self._text
        callee = next(text.enclosing_calls(offset), None)
        is_set = text.token_at(offset + len(self._variable.text)).text == b"="
        is_declared = not callee and text.token_before(offset).text == b"*"
        is_freed = callee is not None and callee.start in self._frees
        return is_set or is_declared or is_freed or self._is_tested(offset)
