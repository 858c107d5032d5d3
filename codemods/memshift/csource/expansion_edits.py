"""Turn edits of expanded code into edits of the text that spells it.

A token in a macro's body is edited in place only if every use of the macro wants that edit.
Otherwise the uses that want it get a twin of the macro, and the others keep the original.
Uses whose edits differ only in an `Argument` share one twin, which takes that first.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from memshift.core.model import Edit
from memshift.core.sites import Site
from memshift.csource.branches import Branch, branches_of
from memshift.csource.macros import Macro
from memshift.csource.mentions import Mention, Mentions
from memshift.csource.realign import realigned, value_kept_in_line
from memshift.csource.text import SourceText, Token, words_of
from memshift.csource.tree import SourceTree


class Argument(NamedTuple):
    """A part of an edit's text that a twin of the macro can take as a parameter."""

    parameter: bytes
    value: bytes


@dataclass(frozen=True)
class ExpansionEdit:
    site: Site
    edit: Edit
    universal: bool = False
    """It is right for every expansion, whether that asked for it or not."""
    private: bool = False
    """It can be right for this use of the macro alone."""
    argument: Argument | None = None


@dataclass
class Respelled:
    edits: list[Edit] = field(default_factory=list)
    refused: list[tuple[Site, str]] = field(default_factory=list)
    redirected: set[Mention] = field(default_factory=set)
    """The macro uses that now name a twin."""
    in_bodies: set[Mention] = field(default_factory=set)
    """The macro uses that rely on an edit of the original."""

    def clashes_with(self, other: "Respelled") -> bool:
        """A twin is a copy of the macro as it was, without the other change's edits."""
        return bool(self.redirected & other.in_bodies or other.redirected & self.in_bodies)


def respell(
    edits: Iterable[ExpansionEdit],
    tree: SourceTree,
    mentions: Mentions,
    twin_name: Callable[[str], str],
    shared_name: Callable[[str, Hashable], str] | None = None,
    predefined: Container[bytes] = (),
) -> Respelled:
    """`shared_name` has to give the same name whenever its second argument is the same.

    The twins of the `predefined` macros replace an earlier definition, if there is one.
    """
    arguments: dict[Mention, dict[Edit, Argument]] = defaultdict(dict)
    result = Respelled()
    by_use: dict[Mention, set[Edit]] = defaultdict(set)
    universal, private = set(), set()
    for each in _outermost(tree, list(dict.fromkeys(edits))):
        if tree.macros.containing(each.edit.path, each.edit.start):
            by_use[each.site.path, each.site.offset].add(each.edit)
            if each.argument:
                arguments[each.site.path, each.site.offset][each.edit] = each.argument
            universal |= {each.edit} if each.universal else set()
            private |= {each.edit} if each.private else set()
        else:
            result.edits.append(each.edit)
    outright = {(edit.path, edit.start): edit for edit in result.edits}
    for use, own in by_use.items():
        if _renames_a_macro(tree, {*own, outright[use]} if use in outright else own):
            reason = "a name here is a macro in one configuration and a function in another"
            result.refused.append((Site.at(*use), reason))
    shared = {
        edit
        for edit in set().union(*by_use.values()) - private
        if edit in universal
        or all(edit in by_use.get(use, ()) for use in _uses(edit, tree, mentions))
    }
    result.edits += sorted(shared)
    twins = _Twins(tree, twin_name, shared_name, shared, predefined, result)
    for use, own in sorted(by_use.items()):
        if own <= shared:
            result.in_bodies.add(use)
        else:
            twins.redirect(use, frozenset(own - shared), arguments[use])
    return result


def is_local(macro: Macro) -> bool:
    """Whether a source file defines it, and so no header that a build could force in."""
    return macro.path.endswith((".c", ".cc", ".cpp", ".cxx"))


def separator(text: SourceText, opener: Token) -> bytes:
    """What follows a new first argument, where the old one may be on the next line."""
    return b"," if text.data[opener.end : opener.end + 1].isspace() else b", "


def _renames_a_macro(tree: SourceTree, edits: set[Edit]) -> bool:
    """Whether one edit takes away the name of a macro whose body another edit is in."""
    names = (tree[edit.path].data[edit.start : edit.end] for edit in edits)
    macros = (macro for name in names for macro in tree.macros.reachable_from(name))
    return any(_is_in(edit, macro) for macro in macros for edit in edits)


def _is_undefined_before(text: SourceText, macro: Macro) -> bool:
    directives = map(text.directive_at, text.occurrences(macro.name, 0, macro.start))
    return any(directive and directive.keyword == b"undef" for directive in directives)


def _outermost(tree: SourceTree, wanted: list[ExpansionEdit]) -> list[ExpansionEdit]:
    """Without the edits of text that another one replaces."""
    wide: dict[str, list[ExpansionEdit]] = defaultdict(list)
    for each in wanted:
        if tree[each.edit.path].token_at(each.edit.start).end < each.edit.end:
            wide[each.edit.path].append(each)
    return [each for each in wanted if not any(_covers(w, each) for w in wide[each.edit.path])]


def _covers(outer: ExpansionEdit, inner: ExpansionEdit) -> bool:
    one, other = outer.edit, inner.edit
    inside = one.start <= other.start and other.end <= one.end and other.start < one.end
    inside = inside and one.start < other.end
    same_use = not outer.site.in_macro or outer.site.offset == inner.site.offset
    return inside and same_use and (one.start, one.end) != (other.start, other.end)


def _uses(edit: Edit, tree: SourceTree, mentions: Mentions) -> list[Mention]:
    macro = tree.macros.containing(edit.path, edit.start)
    assert macro
    return mentions.find(macro.name, macro.path)


class _Twins:
    def __init__(
        self,
        tree: SourceTree,
        name: Callable[[str], str],
        shared_name: Callable[[str, Hashable], str] | None,
        shared: set[Edit],
        predefined: Container[bytes],
        result: Respelled,
    ) -> None:
        self._shared_name, self._predefined = shared_name, predefined
        self._parameters: dict[Edit, bytes] = {}
        self._tree, self._name, self._shared, self._result = tree, name, shared, result
        self._made: dict[tuple[bytes, frozenset[Edit], bool], bytes] = {}
        self._copied: set[Hashable] = set()
        self._user = ""
        """The file whose use of a macro is being redirected."""

    def redirect(
        self, use: Mention, edits: frozenset[Edit], arguments: Mapping[Edit, Argument]
    ) -> None:
        path, offset = use
        token, self._user = self._tree[path].token_at(offset), path
        if self._within(token.text, edits) != edits:
            site = Site(path, offset, path, offset)
            self._result.refused.append(
                (site, "the macro that needs the edit is chosen indirectly")
            )
            return
        passed = {edit: each for edit, each in arguments.items() if edit in edits}
        values = dict(passed.values())
        is_shared = bool(passed and self._shared_name) and len(values) == len({*passed.values()})
        is_shared = is_shared and self._can_pass(self._tree[path], token, frozenset(passed))
        for edit, (parameter, value) in passed.items() if is_shared else ():
            general = replace(edit, text=edit.text.replace(value, parameter))
            edits, self._parameters[general] = edits - {edit} | {general}, parameter
        renaming = self._renaming(self._tree[path], token, edits, is_shared, values)
        self._result.edits += [replace(each, reason=min(edits).reason) for each in renaming]
        self._result.redirected.add(use)

    def _renaming(
        self,
        text: SourceText,
        use: Token,
        edits: frozenset[Edit],
        is_shared: bool,
        values: Mapping[bytes, bytes] = {},
    ) -> list[Edit]:
        twin = Edit(text.path, use.start, use.end, self._twin(use.text, edits, is_shared))
        return [twin, *self._leading(text, use, [values.get(e, e) for e in self._taken_by(edits)])]

    def _taken_by(self, edits: frozenset[Edit]) -> list[bytes]:
        return sorted({self._parameters[edit] for edit in edits if edit in self._parameters})

    def _leading(self, text: SourceText, name: Token, words: list[bytes]) -> list[Edit]:
        opener = text.token_at(name.end)
        listed = b", ".join(words) + separator(text, opener)
        return [Edit(text.path, opener.end, opener.end, listed)] if words else []

    def _can_pass(
        self,
        text: SourceText,
        use: Token,
        edits: frozenset[Edit],
        outer: frozenset[bytes] = frozenset(),
    ) -> bool:
        """Whether each macro on the way is ours alone, and is given its arguments where named."""
        tree, outer = self._tree, outer | {use.text}
        return text.token_at(use.end).text == b"(" and all(
            macro.parameters
            and not _test_for_a_default(tree, macro)
            and all(
                self._can_pass(tree[macro.path], Token(word, at), inner, outer)
                for word in macro.words - outer
                if (inner := self._within(word, edits))
                for at in tree[macro.path].occurrences(word, macro.body, macro.end)
            )
            for macro in tree.macros.named(use.text)
        )

    def _within(self, name: bytes, edits: frozenset[Edit]) -> frozenset[Edit]:
        macros = self._tree.macros.reachable_from(name)
        return frozenset(edit for edit in edits if any(_is_in(edit, macro) for macro in macros))

    def _twin(self, name: bytes, edits: frozenset[Edit], is_shared: bool) -> bytes:
        key = name, edits, is_shared
        if key not in self._made:
            if is_shared and self._shared_name:
                copied = self._within(name, frozenset(self._shared))
                twin = self._shared_name(name.decode(), (name, edits, copied)).encode()
            else:
                twin = self._name(name.decode()).encode()
            self._made[key] = twin
        for macro in self._tree.macros.named(name):
            is_seen = not is_local(macro) or macro.path in self._tree.viewers(self._user)
            # A header's macro may lead to one that each of its users defines.
            if is_seen and (copy := (key, macro, self._user)) not in self._copied:
                self._copied.add(copy)
                self._define(macro, self._made[key], edits, is_shared)
                if name not in self._predefined:
                    self._follow_the_build(macro, self._made[key])
        return self._made[key]

    def _follow_the_build(self, macro: Macro, twin: bytes) -> None:
        """A build that brings its own macro skips the default, and the twin beside it."""
        text, definitions = self._tree[macro.path], self._tree.macros.named(macro.name)
        branch = _test_for_a_default(self._tree, macro)
        if branch is None:
            return
        lacking, rest = b"!defined(%b)" % twin, b"\n#define %b %b\n#endif\n" % (twin, macro.name)
        if_defined = b"#if defined(%b) && %b%b" % (macro.name, lacking, rest)
        # Another definition may still follow, with a twin of its own.
        alias = if_defined if len(definitions) > 1 else b"#if %b%b" % (lacking, rest)
        reason = "a build that defines the macro itself keeps its definition"
        first = (*branch.earlier, branch)[0]
        group = [each for each in branches_of(text) if (*each.earlier, each)[0] == first]
        own = [each.start for each in definitions if each.path == macro.path]
        bare = (each for each in group if not any(each.start <= at < each.end for at in own))
        added = [Edit(macro.path, each.end, each.end, alias, reason) for each in bare]
        if group[-1].condition != b"1":
            # A second twin of the group could add no second `#else`, so this repeats the test.
            skipped = b" && ".join(b"!(%b)" % each.condition for each in group)
            skipped = re.sub(rb"^!\(!(defined \w+)\)$", rb"\1", skipped)
            start, new = first.directive.start, b"#if %b\n%b#endif\n" % (skipped, alias)
            if skipped == b"defined " + macro.name:
                new = if_defined
            added.append(Edit(macro.path, start, start, new, reason))
        self._result.edits += [each for each in added if each not in self._result.edits]

    def _define(self, macro: Macro, twin: bytes, edits: frozenset[Edit], is_shared: bool) -> None:
        text = self._tree[macro.path]
        taken = {(edit.path, edit.start, edit.end) for edit in edits if edit.start < edit.end}
        shared = {edit for edit in self._shared if (edit.path, edit.start, edit.end) not in taken}
        own = [edit for edit in edits | shared if _is_in(edit, macro)]
        for word in sorted(macro.words - {macro.name}):
            if inner := self._within(word, edits):
                for at in text.occurrences(word, macro.body, macro.end):
                    own += self._renaming(text, Token(word, at), inner, is_shared)
        name_end = macro.name_start + len(macro.name)
        own.append(Edit(macro.path, macro.name_start, name_end, twin))
        own += self._leading(text, Token(macro.name, macro.name_start), self._taken_by(edits))
        own += value_kept_in_line(text, macro.body, len(twin) - len(macro.name))
        end = macro.start + len(text.code[macro.start : macro.end].rstrip())
        if text.data[end : macro.end].strip()[:1] not in (b"", b"/"):
            end = macro.end
        copy, position = [], macro.start
        for edit in realigned(text, sorted(own)):
            if edit.start >= position:
                copy += [text.data[position : edit.start], edit.text]
                position = edit.end
        definition = b"".join([*copy, text.data[position:end]]).replace(b"\r\n", b"\n")
        if macro.name in self._predefined or _is_undefined_before(text, macro):
            definition = b"#undef %b\n%b" % (twin, definition)
        reason = "a copy of the macro, for the uses that have to change"
        added = Edit(macro.path, macro.end, macro.end, b"\n" + definition, reason)
        self._result.edits += [added] * (added not in self._result.edits)


def _test_for_a_default(tree: SourceTree, macro: Macro) -> Branch | None:
    """The `#if` by which a build can leave the macro's definition out."""
    branches = tree.branches_at(macro.path, macro.start)
    for branch in (each for each in branches if not tree.is_guard(each)):
        tested = words_of(b" ".join(each.condition for each in (*branch.earlier, branch)))
        if macro.name in tested:
            return branch
        if branch is branches[-1] and b"defined" in tested:
            others = (m for m in tree.macros.named(macro.name) if m != macro)
            is_open = branch.condition.startswith((b"!", b"1")) and not any(others)
            return branch if is_open and not is_like_a_guard(tree, branch) else None
    return None


def is_like_a_guard(tree: SourceTree, branch: Branch) -> bool:
    """Whether it sets the flag that it tests, so that it is read once."""
    flags = (each for word in words_of(branch.condition) for each in tree.macros.named(word))
    return any(
        not flag.words and flag.path == branch.path and branch.start <= flag.start < branch.end
        for flag in flags
    )


def _is_in(edit: Edit, macro: Macro) -> bool:
    return edit.path == macro.path and macro.body <= edit.start < macro.end
