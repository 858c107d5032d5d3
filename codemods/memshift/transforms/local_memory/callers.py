"""Every call that sizes one kernel's local arguments, in the groups that set them all."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property

from memshift.core.sites import Site
from memshift.transforms.device.c_strings import OPENCL_SIGNS
from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.hosts import file_names, loaders_of, other_loaders_of
from memshift.transforms.device.outline import Routine, routine_of
from memshift.transforms.device.syntax import opener_after
from memshift.transforms.device.tokens import Token, texts
from memshift.transforms.local_memory.calls import Group, WrittenCall, call_with, written_call
from memshift.transforms.local_memory.forwarders import through_function
from memshift.transforms.local_memory.handles import Context, Kernel
from memshift.transforms.local_memory.hosts import Host, untraced
from memshift.transforms.local_memory.merging import require_mergeable
from memshift.transforms.local_memory.setters import Setter

_FINDS_KERNELS = re.compile(rb"(?i)all_kernels|getattr|create_?kernel|kernel(?:::\w+)?\s*\(")
_QUOTED = re.compile(rb"""(?:-D ?|(?i:definitions).*?)\w+=[\\"']+([^\s\\"']+)""")
"""The string that a build gives a macro."""
_KERNEL_FILE = re.compile(rb'\w\.o?cl"')


class Callers:
    def __init__(self, host: Host, kernel: Routine, local: Collection[int]) -> None:
        self._host, self._name, self._local = host, kernel.name, local
        self._loaders = loaders_of(host.corpus, kernel.name.piece)
        self._rivals = self._loaders_of_namesakes()

    def groups(self) -> list[Group]:
        """A function that was read in several configurations has a group in each."""
        self._require_all_seen()
        runs: dict[object, list[WrittenCall]] = defaultdict(list)
        for call in sorted(self._calls(), key=lambda call: call.name.start):
            run = runs[call.setter.body, *texts(call.kernel)]
            # A macro may expand its argument twice.
            if not run or (run[-1].name, run[-1].index) != (call.name, call.index):
                run.append(call)
        count = len(self._local)
        groups = [run[at : at + count] for run in runs.values() for at in range(0, len(run), count)]
        if not groups:
            message = "no code was found that creates it and sets its local arguments"
            raise untraced(self._name, message)
        roles: dict[Token, object] = {}
        for group in groups:
            role = [(call.name, call.index) for call in group]
            if sorted(call.index for call in group) != sorted(self._local):
                raise untraced(group[0].name, "its local arguments are not all set together here")
            if any(roles.setdefault(call.name, role) != role for call in group):
                raise untraced(group[0].name, "which arguments these calls set can vary")
            require_mergeable(self._host, group)
        self._require_no_other_reading(groups)
        return groups

    def _place(self, site: Site) -> Token:
        return self._host.spelling.token_at(site) or self._name

    def _calls(self) -> Iterator[WrittenCall]:
        for setter in self._host.setters:
            for context, case in setter.cases:
                verdicts = set(map(self._is_ours, case.kernels))
                if verdicts <= {False} or case.index not in (None, *self._local):
                    continue
                place = self._place((context[0][1] if context else setter.call).site)
                if None in verdicts:
                    raise untraced(place, "this may be the kernel: its name cannot be read")
                forwarded = context and through_function(self._host, setter, context, case)
                if forwarded and case.index is not None and self._is_fixed(setter, context):
                    yield call_with(self._host, forwarded[0], case.index, forwarded[1])
                    continue
                if any(self._is_ours(k) is False for _, c in setter.cases for k in c.kernels):
                    raise untraced(place, "this call sizes an argument of other kernels too")
                if case.index is None or any(c.index != case.index for _, c in setter.cases):
                    raise untraced(place, "this call may set a local argument, but not always one")
                yield written_call(self._host, setter, case.index, place)

    def _is_fixed(self, setter: Setter, context: Context) -> bool:
        """Whether a forwarder's caller always sizes the same argument of this kernel there."""
        body, call = context[-1]
        cases = [case for each, case in setter.cases if each and each[-1][1].site == call.site]
        value = setter.body.parameter_index(setter.body.plain(setter.call.arguments[3]))
        is_null = setter.body.constant(setter.call.arguments[3]) == 0 or (
            value is not None and body.constant(call.arguments[value]) == 0
        )
        is_ours = all(self._is_ours(kernel) for case in cases for kernel in case.kernels)
        return is_null and is_ours and len({case.index for case in cases}) == 1

    def _require_no_other_reading(self, groups: list[Group]) -> None:
        """The text that changes must mean this kernel in each configuration and instantiation."""
        ours = {call.setter.call.site: call for group in groups for call in group}
        for setter in self._host.setters:
            call = ours.get(setter.call.site)
            for _, case in setter.cases if call else ():
                if call and (case.index != call.index or not all(map(self._is_ours, case.kernels))):
                    raise untraced(call.name, "which argument this call sets can vary")

    def _is_ours(self, kernel: Kernel) -> bool | None:
        if kernel.name is None:
            return None if self._may_load(kernel.path) else False
        if kernel.name != self._name.text or not self._rivals:
            return kernel.name == self._name.text
        if kernel.path in self._loaders | self._rivals:
            return kernel.path in self._loaders
        if not self._may_load(kernel.path):
            return False
        return None if self._is_linked(kernel.path, self._rivals) else True

    def _is_linked(self, path: str, others: set[str]) -> bool:
        return not all(self._host.analysis.programs.are_apart(path, other) for other in others)

    def _is_stranger(self, path: str) -> bool:
        """Whether its program loads the kernel, and must create it through some library."""
        makers = {each.path for each in self._host.handles.made if each.name == self._name.text}
        return (
            bool(makers)
            and self._is_linked(path, self._loaders)
            and not self._is_linked(path, makers)
        )

    def _may_load(self, path: str) -> bool:
        """A program with kernels of its own is taken not to, unless it or its build names this."""
        namers = {each.path for each in self._host.handles.made if each.name == self._name.text}
        known = self._loaders or namers
        if not known or self._is_linked(path, known) or self._is_given_by_option:
            return True
        return not self._is_linked(path, self._host.corpus.derived(_with_own_kernels))

    @cached_property
    def _is_given_by_option(self) -> bool:
        corpus = self._host.corpus
        values = (value for text in corpus.scripts.values() for value in _QUOTED.findall(text))
        names = file_names(corpus, self._name.piece)
        return any(value == self._name.text or names.search(value) for value in values)

    def _loaders_of_namesakes(self) -> set[str]:
        """Kernels of one name are told apart by the files that load them."""
        corpus, name = self._host.corpus, self._name
        devices = (p for p in corpus.matching(self._word) if p.language == "opencl")
        includers = () if name.piece.parts else sorted(corpus.includers(name.piece.path))
        found: set[str] = set()
        for other in corpus.mentions(name.text, (*devices, *map(corpus.file, includers))):
            if other is not name and _may_name_a_function(other):
                theirs = loaders_of(corpus, other.piece)
                is_apart = self._loaders and theirs and not self._loaders & theirs
                if other.piece in corpus.visible(name.piece) or not is_apart:
                    raise untraced(other, "the kernel is declared, defined or called here too")
                found |= theirs
        return found

    @property
    def _word(self) -> re.Pattern[bytes]:
        return re.compile(rb"\b%b\b" % re.escape(self._name.text))

    def _require_all_seen(self) -> None:
        host, name = self._host, self._name
        for path in (p for p, text in host.corpus.other_hosts.items() if self._word.search(text)):
            raise untraced(name, f"{path} names it, and callers in that language are not followed")
        for path in sorted(other_loaders_of(host.corpus, name.piece)):
            if _FINDS_KERNELS.search(host.corpus.other_hosts[path]):
                message = f"{path} may call it, and callers in that language are not followed"
                raise untraced(name, message)
        for path in _copies_in_hex(host.corpus, name):
            raise untraced(name, f"{path} holds a copy of it as bytes, which no build renews")
        for path, text in host.corpus.tree.texts.items():
            is_named = not self._rivals and b'"%b"' % name.text in text.data
            if path not in host.analysis.tree and (is_named or path in self._loaders):
                raise untraced(name, f"{path} may call it, and is outside the paths given")
            if is_named and self._is_stranger(path):
                raise untraced(name, f"{path} names it, and is not seen to create it")
        for unread in (each for each in host.unread if self._may_load(each.path)):
            if host.corpus.file(unread.path).language != "opencl":
                message = f"this may use the kernel, and was not read: {unread.reason}"
                raise untraced(self._place(Site.at(unread.path, unread.offset)), message)
        for site in () if self._rivals else host.strings_given_away.get(name.text, ()):
            if self._may_load(site.path):
                raise untraced(self._place(site), "a library gets its name, and may run it")
        for site, kernels in host.escapes:
            if any(self._is_ours(kernel) is not False for kernel in kernels):
                raise untraced(self._place(site), "the kernel goes to code that is not seen")


def _may_name_a_function(name: Token) -> bool:
    """A macro that is given the name, or stands for it, may define one."""
    routine = routine_of(name)
    if opener_after(name) or (routine and routine.is_macro and routine.body == [name]):
        return True
    return not routine and name.previous.text in (b"(", b",") and name.parent.text == b"("


def _with_own_kernels(corpus: Corpus) -> set[str]:
    """The files that hold one, or name its file."""
    holding = (piece for piece in corpus.matching(OPENCL_SIGNS) if piece.parts)
    return {piece.path for piece in (*holding, *corpus.matching(_KERNEL_FILE))}


def _copies_in_hex(corpus: Corpus, name: Token) -> Iterator[str]:
    """As `xxd -i` writes them."""
    pattern = re.compile(rb"[,\s]*".join(b"0x(?i:%02x)" % byte for byte in name.text))
    for path, text in corpus.tree.texts.items():
        file = os.fsencode(posixpath.basename(path))
        if pattern.search(text.data) and not any(file in each for each in corpus.scripts.values()):
            yield path
