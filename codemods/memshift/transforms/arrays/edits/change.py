"""One struct's rewrite, whole."""

from collections.abc import Hashable
from dataclasses import dataclass

from memshift.core.model import Edit, IncludeRequest
from memshift.core.sites import Site
from memshift.csource.expansion_edits import Respelled, respell
from memshift.transforms.arrays.edits.accesses import rewrite_accesses
from memshift.transforms.arrays.edits.assignments import rewrite_assignments
from memshift.transforms.arrays.edits.calls import rewrite_calls
from memshift.transforms.arrays.edits.context import Context
from memshift.transforms.arrays.edits.declaration import rewrite_declaration
from memshift.transforms.arrays.edits.old_layout import place_landmark
from memshift.transforms.arrays.edits.overridable import check_defaults_stay
from memshift.transforms.arrays.edits.payloads import rewrite_payload_sizes
from memshift.transforms.arrays.edits.scopes import check_scope
from memshift.transforms.arrays.edits.shadowed import alias_shadowed_calls
from memshift.transforms.arrays.edits.sizes import rewrite_sizes
from memshift.transforms.arrays.edits.storage import add_storage
from memshift.transforms.arrays.edits.stored_sizes import undeclared_sizes


@dataclass(frozen=True)
class Rewrite:
    edits: tuple[Edit, ...]
    includes: tuple[IncludeRequest, ...]
    macros: Respelled


def rewrite_array(context: Context, unread_frees: list[Site]) -> Rewrite:
    """What cannot be rewritten joins the target's hazards, and then the result is of no use."""
    context.tracked |= bool(unread_frees) and not context.target.inline
    with context.because("the array is now a pointer, so this would mean something else"):
        rewrite_accesses(context)
    accesses = len(context.expansion_edits)
    with context.because("counts the array's bytes alone"):
        rewrite_payload_sizes(context)
    with context.because("keeps the size or offset of the old layout"):
        rewrite_sizes(context)
    check_defaults_stay(context, (each.site for each in context.expansion_edits[accesses:]))
    rewrite_calls(context, unread_frees)
    for blocker in undeclared_sizes(context.target):
        context.target.add(blocker)
    with context.because("copies the elements, and not the pointer to them"):
        rewrite_assignments(context)
    alias_shadowed_calls(context)
    place_landmark(context)
    with context.because("gives a variable storage for its array"):
        add_storage(context)
    with context.because("the array becomes a pointer"):
        rewrite_declaration(context)
    check_scope(context)

    def shared_name(macro: str, text: Hashable) -> str:
        return context.names.shared(text, macro + ("_OBJECT" if macro.isupper() else "_object"))

    aliases = dict(context.aliases)

    def twin_name(macro: str) -> str:
        if macro.encode() in aliases:
            return aliases.pop(macro.encode())
        if macro.encode() in context.aliases:
            message = f"`{macro}` is a macro in some builds, and would need two twins"
            context.target.block("macro-conflict", None, message)
        stem = context.stem.upper() if macro.isupper() else context.stem
        if macro.startswith(stem + "_"):
            return context.names.fresh(macro + ("_OBJECT" if macro.isupper() else "_object"))
        return context.names.fresh(f"{stem}_{macro.lstrip('_')}")

    macros = respell(
        context.expansion_edits,
        context.tree,
        context.target.analysis.mentions,
        twin_name,
        shared_name,
        predefined=context.aliases,
    )
    for site, message in macros.refused:
        context.target.block("macro-conflict", site, message)
    # The twin of a default would be left out along with it.
    sites = (each.site for each in context.expansion_edits)
    check_defaults_stay(context, (s for s in sites if (s.path, s.offset) in macros.redirected))
    edits = tuple(dict.fromkeys((*context.edits, *macros.edits)))
    return Rewrite(edits, tuple(dict.fromkeys(context.includes)), macros)
