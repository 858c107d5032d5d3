"""The names by which a user can mean a struct."""

from collections import defaultdict

from memshift.csource.tree import SourceTree
from memshift.flow.program import Program
from memshift.ir.types import Pointer, Struct


def names_of_records(
    program: Program, tree: SourceTree, unions: bool = False
) -> dict[Struct, set[str]]:
    """The tag and typedefs of each of the project's structs."""
    names = {
        type_: {type_.name} - {""}
        for type_, variants in program.records.items()
        if variants[0].site.path in tree and (unions or not variants[0].is_union)
    }
    by_tag = defaultdict(list)
    for type_ in names:
        by_tag[type_.name].append(type_)
    for name in (name for name in program.names if name.kind == "typedef"):
        match name.type:
            case Struct(tag, ""):
                for type_ in by_tag[tag]:
                    names[type_].add(name.word)
            case (Struct() as type_) | Pointer(Struct("") as type_):  # the second's only name
                names.get(type_, set()).add(name.word)
    return names
