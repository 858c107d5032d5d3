"""Text that was not read, and that could allocate a carved object or cross its gaps."""

from collections.abc import Iterator, Mapping, Set

from memshift.core.sites import Site
from memshift.csource.branches import Branch
from memshift.flow.analysis import Analysis
from memshift.flow.bodies import Body
from memshift.flow.coverage.needs import Need
from memshift.ir.ops import Value
from memshift.transforms.diagnostics import Diagnostic
from memshift.transforms.shifted.subject import Subject, Verdicts


def check_unread(
    analysis: Analysis, subject: Subject, pointers: Mapping[Body, Set[Value]], verdicts: Verdicts
) -> list[Branch]:
    """`pointers` lead into an object. Returns the never-built branches that would block."""
    home, closed = subject.record.site.path, list[Branch]()
    regions = [Need(_word(name), "object", home, form="member") for name in subject.fields]
    for unread in (*analysis.unread(regions), *analysis.unread_text(_variables(pointers))):
        text = analysis.tree[unread.path]
        after = text.token_at(text.token_at(unread.offset).end)
        if unread.need.span and after.text == b"->":
            continue  # that member has a need of its own, if it is a region
        closed += unread.never_built
        if not unread.dead:
            word = unread.need.word.decode(errors="replace")
            message = f"`{word}` is used here, and {unread.reason}"
            verdicts.doubt(Diagnostic("unread-code", Site.at(unread.path, unread.offset), message))
    return closed


def _variables(pointers: Mapping[Body, Set[Value]]) -> Iterator[Need]:
    for body, values in pointers.items():
        function = body.function
        named = [(name, value) for name, value, _ in function.variables]
        named += zip(function.parameter_names, function.parameters, strict=False)
        for name in {name for name, value in named if name and value in values}:
            yield Need(_word(name), "object", function.site.path, function.span)


def _word(name: str) -> bytes:
    return name.encode(errors="surrogateescape")
