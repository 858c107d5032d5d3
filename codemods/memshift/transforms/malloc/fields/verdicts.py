"""For each subject: where its memory comes from today, and what each change would make of that."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from memshift.core.model import (
    Change,
    FieldPlan,
    FieldReport,
    Member,
    Move,
    Origin,
    Placement,
    Shape,
    Status,
)
from memshift.core.sites import Site
from memshift.flow.analysis import Analysis
from memshift.ir.types import Struct
from memshift.project.placement import least_bytes
from memshift.transforms.malloc.fields.claims import calls_of, claim_on
from memshift.transforms.malloc.fields.index import FieldSlot
from memshift.transforms.malloc.fields.moves import Goal
from memshift.transforms.malloc.fields.subjects import Key, Subject, innermost
from memshift.transforms.malloc.fields.survey import Path, Survey, Surveys
from memshift.transforms.rule import Claim

Moved = Mapping[Site, tuple[Change, Placement]]
"""By each call, all of whose blocks a change moves."""


class Verdicts:
    def __init__(
        self,
        analysis: Analysis,
        surveys: Surveys,
        claims: Sequence[Claim],
        moved: Moved,
        goals: Mapping[Key, Goal],
    ) -> None:
        self._project, self._tree, self._surveys = analysis.project, analysis.tree, surveys
        self._claims = {FieldSlot(claim.struct, claim.field): claim for claim in claims}
        shifted = (claim for claim in claims if claim.layout == "shifted")
        self._shifting = {site: claim for claim in shifted for site in claim.own_sites}
        self._moved, self._goals = moved, goals

    def plans(self, everything: bool) -> list[FieldPlan]:
        """Of all bulk data, or of what the rules were asked for."""

        settings = self._project.settings
        if not (everything or self._claims or settings.arrays or settings.malloc):
            return []

        def promising(survey: Survey) -> list[Subject]:
            return [each for each in self._chosen(survey, everything) if self._promises(each)]

        self._surveys.read(promising)
        subjects = self._chosen(self._surveys.current, everything)
        return [self._plan(each) for each in sorted(subjects, key=lambda s: (s.site, s.name))]

    def _chosen(self, survey: Survey, everything: bool) -> list[Subject]:
        is_wide = everything or self._project.settings.moves_sites
        others = survey.everything[len(survey.named) :] if is_wide else []
        chosen = [each for each in others if everything or self._is_asked(survey, each)]
        chosen = [each for each in chosen if self._project.in_scope(each.site.path)]
        listed = {each.slot for each in (*survey.named, *chosen)}
        requests = self._project.settings.arrays
        arrays = (
            slot for each in requests for slot in survey.subjects.slots(each.struct, each.field)
        )
        asked = dict.fromkeys((*self._claims, *arrays))
        claimed = survey.of_fields([slot for slot in asked if slot not in listed])
        return [
            *survey.named,
            *chosen,
            *(s for s in claimed if self._project.in_scope(s.site.path)),
        ]

    def _is_asked(self, survey: Survey, subject: Subject) -> bool:
        if subject.key in self._goals or any(self._move(each) for each in survey.paths(subject)):
            return True
        element = innermost(subject.type)
        types = {subject.spelling.rstrip("* "), element.name if isinstance(element, Struct) else ""}
        return bool(self._project.settings.for_allocation(subject.site.path, "", types))

    def _alignment(self, subject: Subject) -> int:
        options = self._project.settings.for_struct(subject.site.path, subject.owner_names)
        return least_bytes(options.placement.alignment)

    def _promises(self, subject: Subject) -> bool:
        """Only a verdict of "every path" has to be sure that no path is missing."""
        paths, alignment = self._surveys.current.paths(subject), self._alignment(subject)
        after = [move.origin if (move := self._move(path)) else path.origin for path in paths]
        is_aligned = all(each.alignment >= alignment for each in after)
        return bool(after) and (is_aligned or all(each.shareable for each in after))

    def _move(self, path: Path) -> Move | None:
        if claim := claim_on(path, self._claims):
            return Move(claim.change.name, path.in_tail(claim.placement))
        if claim := next(filter(None, map(self._shifting.get, calls_of(path))), None):
            origin = replace(
                path.origin, kind=claim.placement.memory, alignment=path.reach.alignment
            )
            return Move(claim.change.name, origin)
        if path.origin.kind in ("libc", "aligned", "new") and path.memory.site in self._moved:
            change, placement = self._moved[path.memory.site]
            return Move(change.name, path.moved(placement))
        return None

    def _is_ruled_out(self, path: Path) -> bool:
        """A struct is split only if the whole graph shows where each object comes from."""
        claim = self._claims.get(path.reach.tail) if path.reach.tail else None
        return claim is not None and claim.layout != "shifted" and path.origin.kind == "unknown"

    def _plan(self, subject: Subject) -> FieldPlan:
        survey, goal = self._surveys.current, self._goals.get(subject.key)
        possible = [path for path in survey.paths(subject) if not self._is_ruled_out(path)]
        paths = [(path.origin, self._move(path)) for path in possible or survey.paths(subject)]
        if subject.named or self._promises(subject):
            paths += ((each, None) for each in self._unread(subject))
        claim = self._claims.get(subject.slot) if isinstance(subject.slot, FieldSlot) else None
        status: Status | None = None
        if goal:
            is_moving = any(move for _, move in paths)
            status = "blocked" if goal.blockers else "convertible" if is_moving else "converted"
        owner = subject.slot.owner.path if isinstance(subject.slot, FieldSlot) else ""
        report = FieldReport(
            name=claim.change.name if claim else subject.name,
            kind=subject.kind,
            path=subject.site.path,
            line=self._tree[subject.site.path].position(subject.site.offset)[0],
            alignment=self._alignment(subject),
            public=subject.kind == "field" and owner in self._project.public_headers,
            status=status,
            named=subject.named,
            blockers=tuple(goal.blockers) if goal else (),
        )
        if claim:
            report = replace(report, shape=self._shape(claim))
        return FieldPlan(report, tuple(dict.fromkeys(paths)))

    def _unread(self, subject: Subject) -> Iterator[Origin]:
        for each in self._surveys.current.unread_writes(subject):
            line, _ = self._tree[each.site.path].position(each.site.offset)
            yield Origin(each.site.path, line, "unread")

    def _shape(self, claim: Claim) -> Shape | None:
        record = self._surveys.current.program.record(claim.struct)
        if record is None:
            return None
        members = tuple(Member(f.name, f.spelling, f.offset, f.size) for f in record.fields)
        if not record.last_field:  # a carved region follows the struct
            own = next(each for each in members if each.name == claim.field)
            members += (replace(own, type=own.type.rstrip("* "), offset=record.size),)
        return Shape(members, claim.layout, claim.placement.memory, claim.placement.alignment)
