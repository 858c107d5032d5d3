"""Which structs are shifted: those that ask for the layout, carved tails, and earlier runs'."""

from collections.abc import Iterator, Set
from dataclasses import replace
from functools import cached_property

from memshift.core.errors import MemshiftError
from memshift.csource.shifts import Marker
from memshift.csource.structs import definition_at
from memshift.csource.text import SourceText
from memshift.flow.analysis import Analysis
from memshift.ir.declarations import Record
from memshift.ir.types import Struct
from memshift.project.array_requests import ArrayRequest
from memshift.transforms.arrays.index import Index
from memshift.transforms.arrays.selection import candidates
from memshift.transforms.shifted.carving.regions import Carving, find_carvings
from memshift.transforms.shifted.subject import MALLOC_ALIGNMENT, Subject, Verdicts
from memshift.transforms.struct_names import names_of_records


class Selection:
    """Of the program as far as it has been read."""

    def __init__(self, analysis: Analysis, markers: list[Marker], survey: bool) -> None:
        self.program, self._tree, self._survey = analysis.program, analysis.tree, survey
        self._project, self._settings = analysis.project, analysis.project.settings
        self.index = Index(self.program)
        self._converted = {(each.path, each.definition) for each in analysis.converted}
        self._names = names_of_records(self.program, self._tree)
        self._markers: dict[Struct, list[Marker]] = {}
        for marker in markers:
            named = [type_ for type_, names in self._names.items() if marker.struct in names]
            for near in (self._tree.included_by(marker.path), self._tree.viewers(marker.path)):
                if seen := [type_ for type_ in named if type_.path in near]:
                    self._markers.setdefault(seen[0], []).append(marker)
                    break

    def takes(self, record: Record) -> bool:
        """Whether a declared array is this rule's."""
        options = self._settings.for_struct(record.site.path, self._names[record.type])
        return options.shifted or record.type in self._markers

    def takes_request(self, request: ArrayRequest) -> bool:
        """Whether it names a carved tail."""
        return any(
            request.field in carving.fields
            for type_, carving in self.carvings.items()
            if request.struct in self._names[type_] and self._project.in_scope(type_.path)
        )

    @cached_property
    def carvings(self) -> dict[Struct, Carving]:
        """A struct that has an array, or had one, is aligned by that."""
        named = {request.struct for request in self._settings.arrays}
        everything = self._survey or self._settings.all_arrays
        plain = {
            type_
            for type_, names in self._names.items()
            if everything or type_ in self._markers or names & named
            for record in self.program.records[type_][:1]
            if not (record.last_field and (record.bound or 0) <= 1)
            if (record.site.path, record.site.offset) not in self._converted
        }
        return find_carvings(self.program, plain)

    def subjects(self) -> list[Subject]:
        found = [subject for subject in self._wanted() if subject.requests]
        return sorted(found, key=lambda subject: subject.record.site)

    def earlier(self) -> list[Subject]:
        """Those that are shifted already, whatever is asked now."""
        return [
            self.subject(type_, markers[0].array)
            for type_, markers in self._markers.items()
            if markers[0].array or type_ in self.carvings
        ]

    def _wanted(self) -> Iterator[Subject]:
        everything = self._survey or self._settings.all_arrays
        asks = self._settings.shifts or self._markers
        open_ended = (
            {r.type for r in candidates(self.index, self._tree)} if everything and asks else ()
        )
        for type_ in self._names:
            records = self.program.records[type_]
            if not self._project.in_scope(records[0].site.path):
                continue
            record = next((each for each in records if each.last_field), None)
            array = record.fields[-1].name if record and asks and self.takes(record) else ""
            is_named = array and self._requests_for(type_, {array})
            if array and (is_named or type_ in open_ended):
                yield self._asking(self.subject(type_, array), {array})
            elif carving := self.carvings.get(type_):
                yield self._asking(self.subject(type_, ""), set(carving.fields))

    def _requests_for(self, type_: Struct, fields: Set[str]) -> dict[str, ArrayRequest]:
        own = (each for each in self._settings.arrays if each.struct in self._names[type_])
        return {request.field: request for request in own if request.field in fields}

    def _asking(self, subject: Subject, fields: Set[str]) -> Subject:
        options = self._settings.for_struct(subject.record.site.path, subject.words)
        if self._survey or options.wanted_by_all:
            subject.requests = dict.fromkeys(sorted(fields))
        for field, request in self._requests_for(subject.type, fields).items():
            if request.new_name:
                raise MemshiftError(
                    f"`{request.struct}.{field}` cannot be renamed: "
                    f"{'the shifted layout' if subject.array else 'aligning a carved tail'} "
                    "leaves the struct as it is"
                )
            subject.requests[field] = request
        return subject

    def subject(self, type_: Struct, array: str) -> Subject:
        records, words = self.program.records[type_], self._names[type_]
        variants = sorted(records, key=lambda record: not record.last_field)
        record, tree = variants[0], self._tree
        home, markers = record.site, self._markers.get(type_, [])
        definition = None if home.in_macro else definition_at(tree, home.path, home.offset)
        typedef = next(iter(definition.typedefs), "") if definition else ""
        name = typedef or type_.name or min(words, default="anonymous")
        is_class = record.is_scoped or tree[home.path].token_before(home.offset).text == b"class"
        is_tagged = record.tag and not (typedef or is_class)
        spelling = f"struct {name}" if is_tagged else (record.scope or "") + name
        options = self._settings.for_struct(home.path, words)
        placement = markers[0].placement if markers else options.placement
        if placement.alignment != "page":
            alignments = (placement.alignment, MALLOC_ALIGNMENT, *(r.alignment for r in variants))
            placement = replace(placement, alignment=max(alignments))
        carving = None if array else self.carvings[type_]
        verdicts = Verdicts(tree, name)
        subject = Subject(
            variants, name, spelling, words, array, carving, placement, markers, {}, verdicts
        )
        sites = (home, subject.site_of(array)) if array else (home,)
        if options.keep or any(tree[site.path].kept(site.offset) for site in sites):
            verdicts.block("kept", sites[-1], "it is marked to be left alone")
        is_hidden = record.in_class and _is_private(tree[home.path], home.offset)
        if record.in_function or is_hidden or not type_.name:
            why = "a function declares it" if record.in_function else "it has no tag or typedef"
            why = "its class keeps it private" if is_hidden else why
            remedy = "Declare the struct at file scope, with a name."
            message = f"its shift cannot be defined, since {why}"
            verdicts.block("unsupported-declaration", home, message, remedy)
        return subject


def _is_private(text: SourceText, offset: int) -> bool:
    """Of what a class declares at a place."""
    token, depth = text.token_before(offset), 0
    while token.text and depth >= 0:
        if not depth and token.text in (b"public", b"protected", b"private"):
            return token.text != b"public"
        depth += (token.text == b"}") - (token.text == b"{")
        token = text.token_before(token.start)
    while token.text not in (b"class", b"struct", b"union", b""):
        token = text.token_before(token.start)
    return token.text == b"class"
