"""What a rule has against a site, how that becomes a finding, and who has vouched for it."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from memshift.core.catalog import explain
from memshift.core.model import Finding
from memshift.core.sites import Site
from memshift.csource.tree import SourceTree


class Diagnostic(NamedTuple):
    """A finding that still knows its token."""

    code: str
    site: Site
    message: str
    remedy: str = ""
    """In place of the one that its code has."""


def findings(tree: SourceTree, diagnostics: Iterable[Diagnostic]) -> tuple[Finding, ...]:
    """Each cause once, at its first place."""
    ordered = sorted(diagnostics, key=lambda each: (each.site, each.code, each.message))
    places = {(d.code, d.message, d.site.path, d.site.offset): d.remedy for d in ordered}
    counts = Counter((code, message) for code, message, _, _ in places)
    found: dict[tuple[str, str], Finding] = {}
    for (code, message, path, offset), own_remedy in places.items():
        if (code, message) not in found:
            line, column = tree[path].position(offset)
            remedy = own_remedy or " ".join(explain(code).remedy.split())
            sites = counts[code, message]
            found[code, message] = Finding(path, line, code, message, remedy, column, sites)
    return tuple(found.values())


def trust_marker(tree: SourceTree, site: Site) -> Site | None:
    """The `memshift: trust` on a site's line, or alone on the line above it."""
    for path, offset in ((site.path, site.offset), (site.spelled_path, site.spelled_offset)):
        text = tree.texts.get(path)
        if text and (marker := text.marker_for(b"trust", offset)) is not None:
            return Site.at(path, marker)
    return None


def trusted(marker: Site, subject: str, waived: Diagnostic) -> Diagnostic:
    """The note that lists a marker."""
    message = f"trusted for {subject}, against `{waived.code}`: {waived.message}"
    return Diagnostic("trusted", marker, message)


def trust_notes(tree: SourceTree, notes: Iterable[Diagnostic]) -> list[Finding]:
    """One for each marker."""
    first = {note.site: note for note in sorted(notes, reverse=True)}
    return [finding for site in sorted(first) for finding in findings(tree, [first[site]])]
