"""What C++ templates say before their types are filled in, where no instantiation says more."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from memshift.facts import Access, Fact, Reading


def pattern_facts(readings: Iterable[Reading]) -> Iterator[Fact]:
    """All of a template that nothing instantiates; of another, what `if constexpr` left out."""
    cxx = [(reading, reading.templates) for reading in readings if reading.templates]
    instantiated = {site for _, templates in cxx for site in templates.instantiated}
    patterns = [pair for _, templates in cxx for pair in templates.patterns.items()]
    facts = (fact for reading, _ in cxx if patterns for fact in reading.facts)
    covered = {fact.site for fact in facts if isinstance(fact, Access)}
    for site, pattern in patterns:
        if site not in instantiated:
            yield from pattern
            continue
        accesses = (fact for fact in pattern if isinstance(fact, Access))
        yield from (replace(each, base=()) for each in accesses if each.site not in covered)
