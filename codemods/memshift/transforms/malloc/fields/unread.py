"""The text that a verdict rests on, and where unread text could store another pointer."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from fnmatch import translate
from itertools import pairwise

from memshift.core.sites import Site
from memshift.csource.mentions import Form
from memshift.csource.text import SourceText, Token
from memshift.csource.tree import SourceTree
from memshift.flow.analysis import Analysis
from memshift.flow.bodies import Body
from memshift.flow.coverage.needs import Need
from memshift.ir.declarations import Symbol
from memshift.ir.functions import Function
from memshift.ir.ops import Call, Local, Math, Op, Value
from memshift.ir.types import Struct
from memshift.project.model import Project
from memshift.transforms.diagnostics import Diagnostic
from memshift.transforms.malloc.fields.index import FieldSlot
from memshift.transforms.malloc.fields.network import Network, Slot
from memshift.transforms.malloc.fields.tokens import Block, Source
from memshift.transforms.malloc.fields.tracer import Traced

_CHANGES = re.compile(rb"\s*(?:\+\+|--|[-+]=|=(?!=)(?!\s*(?:0|NULL|nullptr)\s*[;,)]))")
_ACCESS_PATH = rb"(?:[\w\s.*(]|->|\[[^][]*\]|\)(?=\s*(?:\.|->)))*"
_TAKEN = re.compile(rb"(?:(?<![\w\])&])\s*&(?!&)|\*\s*\)\s*&|\+\+|--)%b\Z" % _ACCESS_PATH)
_DECLARATION = rb"(\w+)(?:[\s*]|\bconst\b)+\b%b\s*[,;)=]"
_CXX_SUFFIXES = (".cu", ".hip", ".cc", ".cpp", ".cxx")
_C_LINKAGE = re.compile(rb'extern\s*"C"|BEGIN_DECLS')
_LONGEST_ACCESS = 120


class Trail:
    """The names that the pointers of one subject pass through."""

    def __init__(
        self,
        network: Network,
        keys: Iterable[Traced | Slot],
        sources: Iterable[Source],
        numbers: Callable[[Function, bool], list[Need]],
    ) -> None:
        self._network = network
        self.holders: set[Need] = set()
        """Text can only read these, unless it assigns them or takes their address."""
        self.others: set[Need] = set()
        self.owners: dict[Need, set[Struct]] = defaultdict(set)
        """For a member's name."""
        self.homes: dict[Need, set[str]] = defaultdict(set)
        """For a function's name, the files that define it. Another program means its own."""
        self.sites: set[Site] = set()
        """Where a macro makes the pointer, so that its other definitions matter."""
        values: dict[Body, set[Value]] = defaultdict(set)
        for key in keys:
            if isinstance(key, Traced):
                values[key.body].add(key.value)
                is_passed = key.value in key.body.function.parameters and not key.context
                if is_passed and (symbol := key.body.function.symbol):
                    self._add_function(key.body, symbol, "any")
            elif isinstance(key, FieldSlot):
                self._add_field(key)
            elif isinstance(key, Symbol) and not key.scope:
                self.holders.add(Need(_word(key.name), "object", key.path))
        for body, own in values.items():
            self._add_body(body, own)
            aligns = any(self._aligns(body, body.definitions.get(each)) for each in own)
            self.others.update(numbers(body.function, aligns))
        for block in (each for each in sources if isinstance(each, Block)):
            for call in (block.call, *block.role.inner):
                self._add_wrapper(call)

    @property
    def needs(self) -> set[Need]:
        return self.holders | self.others

    def _add_field(self, slot: FieldSlot) -> None:
        record, owner = self._network.program.record(slot.owner), slot.owner
        names = [slot.name] if slot.name else [f.name for f in (record.fields if record else ())]
        for need in (Need(_word(name), "object", owner.path, None, "member") for name in names):
            self.holders.add(need)
            self.owners[need].update(self._named(owner))
        holders = [owner]  # a list in braces sets a member without naming it
        for each in holders:
            holders += self._network.index.embedders.get(each, set()).difference(holders)
            if each.name:
                self.others.add(Need(_word(each.name), "object", each.path, None, "initializer"))

    def _named(self, struct: Struct) -> Iterator[Struct]:
        """An anonymous member's fields are its owner's."""
        members = self._network.index.embedded.get(struct, ())
        outer = [each.owner for each in members if not each.name.isidentifier()]
        yield from [each for owner in outer for each in self._named(owner)] or [struct]

    def _add_body(self, body: Body, values: set[Value]) -> None:
        function = body.function
        path, span, ops = function.site.path, function.span, map(body.definitions.get, values)
        names = {name for name, value, _ in function.variables if value in values}
        names.update(op.name for op in function.ops if isinstance(op, Local) and op.name)
        pairs = zip(function.parameter_names, function.parameters, strict=False)
        names.update(name for name, value in pairs if value in values)
        self.holders.update(Need(_word(name), "object", path, span) for name in names if name)
        self.sites.update(op.site for op in ops if isinstance(op, Call) and op.site.in_macro)
        if function.symbol and not values.isdisjoint(body.returned):
            self._add_function(body, function.symbol, "definition")
            self.others.add(Need(b"return", "object", path, span))

    def _aligns(self, body: Body, op: Op | None) -> bool:
        if isinstance(op, Call):
            role = self._network.summaries.allocator_at(body, op)
            return role is not None and role.alignment is not None
        return isinstance(op, Math) and op.operator == "&"

    def _add_function(self, body: Body, symbol: Symbol, form: Form) -> None:
        self.others.add(need := Need(_word(symbol.name), "object", symbol.path, None, form))
        self.homes[need].add(body.function.site.path)

    def _add_wrapper(self, call: Call) -> None:
        for body in self._network.program.functions.get(call.callee, ()) if call.callee else ():
            sources = (each for value in body.returned for each in body.sources(value))
            self._add_body(body, body.copies(sources))


def numbers_in(tree: SourceTree, function: Function, aligns: bool) -> list[Need]:
    """The names that may give an alignment, or an offset that is 0 in only some configurations."""
    if (path := function.site.path) not in tree:
        return []
    text, found = tree[path], []
    has_branches = bool(text.directives_in(*function.span))
    for before, token in pairwise(text.tokens(*function.span)):
        if has_branches and token.is_word and before.text in (b"+", b"+=", b"["):
            found.append(Need(token.text, "hint", path, function.span))
        macros = tree.macros.reachable_from(token.text) if tree.macros.named(token.text) else ()
        values = {tree[m.path].code[m.body : m.end].strip(b"() \t\r\n") for m in macros}
        numbers = {each for each in values if each[:1].isdigit()}
        if (b"0" in numbers or (aligns and numbers)) and not text.directive_at(token.start):
            found.append(Need(b"", "hint", form="number", site=Site.at(path, token.start)))
    return found


def unread_writes(
    analysis: Analysis, trail: Trail, names: Mapping[Struct, Set[str]], is_table: bool
) -> Iterator[Diagnostic]:
    """With `is_table`, a store in an element counts too."""
    tree = analysis.tree
    expansions = [Need(b"", "object", site=site) for site in trail.sites]
    for unread in analysis.unread((*trail.needs, *expansions)):
        need, text = unread.need, tree[unread.path]
        token = text.token_at(unread.offset)
        if unread.dead or _is_of_another(text, token, trail.owners.get(need, set()), names):
            continue
        homes = trail.homes.get(need)
        if homes and all(_cannot_link(analysis, home, unread.path) for home in homes):
            continue
        if need not in trail.holders or _may_write(tree, text, token, need.word, is_table):
            message = f"code that was not read may give it other memory: {unread.reason}"
            yield Diagnostic("unread-code", Site.at(unread.path, unread.offset), message)


def unreadable_writes(project: Project, trail: Trail, site: Site) -> Iterator[Diagnostic]:
    """In files that are not among the sources, and so have no site of their own."""
    for file in (each for each in project.unreadable if each.is_c):
        words = (re.escape(need.word) for need in trail.holders if need.span is None)
        if any(re.search(rb"\b%b%b" % (word, _CHANGES.pattern), file.text) for word in words):
            message = f"{file.path} may give it other memory, and {file.cause}"
            yield Diagnostic("unread-code", site, message, file.remedy)


def _cannot_link(analysis: Analysis, home: str, other: str) -> bool:
    """Whether a file cannot mean a function that `home` defines. C++ has to ask for C's names."""
    if analysis.programs.are_apart(home, other):
        return True
    if not (home.endswith(".c") and other.endswith(_CXX_SUFFIXES)):
        return False
    texts = (analysis.tree[path] for path in analysis.tree.included_by(other))
    return not any(_C_LINKAGE.search(text.data) for text in texts)


def _is_of_another(
    text: SourceText, member: Token, owners: Set[Struct], names: Mapping[Struct, Set[str]]
) -> bool:
    """Whether it is taken from a variable that its function declares as some other struct."""
    access = text.token_before(member.start)
    base = text.token_before(access.start)
    is_nested = text.token_before(base.start).text in (b"->", b".")
    if not owners or access.text not in (b"->", b".") or not base.is_word or is_nested:
        return False
    pattern = re.compile(_DECLARATION % re.escape(base.text))
    declared = pattern.findall(text.code, text.code.rfind(b"\n}", 0, base.start) + 1, base.start)
    words = {word.decode(errors="replace") for word in declared} - {"return", "else"}
    meant = [[struct for struct, own in names.items() if word in own] for word in words]
    is_named = all(names.get(each) for each in owners)
    return is_named and bool(meant) and all(each and owners.isdisjoint(each) for each in meant)


def _may_write(tree: SourceTree, text: SourceText, token: Token, word: bytes, rows: bool) -> bool:
    if token.text != word:
        macros = tree.macros.reachable_from(token.text)
        inside = (
            (tree[m.path], at)
            for m in macros
            for at in tree[m.path].occurrences(word, m.body, m.end)
        )
        places = [(text, token), *((own, own.token_at(at)) for own, at in inside)]
        return not places[1:] or any(_is_changed(tree, *each, rows) for each in places)
    return _is_changed(tree, text, token, rows)


def _is_changed(tree: SourceTree, text: SourceText, token: Token, is_table: bool) -> bool:
    end = token.end
    while is_table and (after := text.token_at(end)).text == b"[":
        if _CHANGES.match(text.code, end := (text.closing(after) or after).end):
            return True
    end = token.end
    while text.token_at(end).text == b")" and not _CHANGES.match(text.code, end):
        end = text.token_at(end).end
    if _CHANGES.match(text.code, end):
        return True
    if text.token_at(token.end).text not in (b",", b")", b";"):
        return False
    if _TAKEN.search(text.code, max(0, token.start - _LONGEST_ACCESS), token.start):
        return True
    callee = next(text.enclosing_calls(token.start), Token(b"", 0)).text
    bodies = (tree[m.path].code[m.body : m.end] for m in tree.macros.reachable_from(callee))
    return callee in (b"swap", b"exchange") or any(re.search(rb"[^=!<>]=[^=]|&", b) for b in bodies)


def _word(name: str) -> bytes:
    return name.encode(errors="surrogateescape")


def words_matching(tree: SourceTree, glob: str) -> list[Need]:
    pattern = re.compile(translate(glob).encode(errors="surrogateescape"))
    words = {word for text in tree.texts.values() for word in text.words if pattern.match(word)}
    return [Need(word, "object") for word in sorted(words)]


def unread_calls(analysis: Analysis, glob: str) -> Iterator[tuple[str, Site]]:
    for unread in analysis.unread_text(words_matching(analysis.tree, glob)):
        text = analysis.tree[unread.path]
        token, before = text.token_at(unread.offset), text.token_before(unread.offset)
        is_declared = before.is_word and before.text not in (b"return", b"else", b"do")
        if text.token_at(token.end).text[:1] in (b"(", b"<") and not (unread.dead or is_declared):
            yield unread.need.word.decode(errors="replace"), Site.at(unread.path, unread.offset)
