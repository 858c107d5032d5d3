"""Functions that the project defines under libc's names, or that a build may put in their place."""

from collections.abc import Iterator

from memshift.csource.defaults import default_on_the_way
from memshift.csource.tree import SourceTree
from memshift.flow.bodies import Body
from memshift.flow.graph import Graph
from memshift.ir.declarations import Symbol
from memshift.ir.types import target_of
from memshift.project.model import Project
from memshift.transforms.diagnostics import Diagnostic
from memshift.transforms.malloc.blockers import Blocker, Blockers
from memshift.transforms.malloc.family import Family, blocks_in
from memshift.transforms.malloc.meanings import ALLOCATORS, RELEASES


def replaced_functions(project: Project, tree: SourceTree, graph: Graph) -> Iterator[Blocker]:
    """Its own `reallocarray` or `getline` is fine if every build uses it."""
    program = graph.program
    for name in sorted(ALLOCATORS):
        message = f"it is made by a `{name}` that libraries may call in place of libc's"
        for body in program.functions.get(Symbol(name), ()):
            for frame in graph.frames_of.get(body, ()):
                diagnostic = Diagnostic("replaced-allocator", body.function.site, message)
                yield Blocker(diagnostic, blocks_in(graph, graph.solver[frame.result]))
    named = program.rules.named.items()
    freeing = {name for name, rule in named if rule.frees or rule.frees_through}
    for name in sorted(RELEASES | freeing):
        bodies, rule = program.functions.get(Symbol(name), []), program.rules.get(name)
        is_interposed = name in RELEASES and name != "reallocarray"
        if not bodies or not (is_interposed or _may_be_libc(project, tree, graph, bodies)):
            continue
        if name in RELEASES:
            code = "replaced-allocator"
            message = f"it reaches a `{name}` that the project defines in place of libc's"
        else:
            code, message = "library-frees", f"`{name}` may free or resize it"
        freed, through = (
            ((0,), ()) if name in RELEASES or not rule else (rule.frees, rule.frees_through)
        )
        frames = (frame for body in bodies for frame in graph.frames_of.get(body, ()))
        for caller, call in (each for frame in frames for each in frame.callers if each):
            for index, value in enumerate(call.arguments):
                node, target = caller.base + value, target_of(caller.body.types[value])
                if index in through and target:
                    node = graph.memory.cell(node, None, target)
                elif index not in freed:
                    continue
                blocks = blocks_in(graph, graph.solver[node])
                yield Blocker(Diagnostic(code, call.site, message), blocks)


def substitutes(
    tree: SourceTree, graph: Graph, family: Family, blockers: Blockers
) -> Iterator[Blocker]:
    """A wrapper that nothing calls may be there for `-DMY_MALLOC=wrapper`, and share its fate."""
    program, idle = graph.program, 0
    chains = [chain for use in family.uses for chain in use.chains]
    for chain in chains:
        symbol = chain.steps[0].body.function.symbol
        is_used = symbol in program.calls_to or symbol in program.addresses_of
        if symbol and not is_used and (role := graph.summaries.allocator(symbol)) and role.size:
            idle |= chain.blocks
    for chain in chains if idle else ():
        for step in chain.steps if chain.blocks & blockers.blocked else ():
            if macro := default_on_the_way(tree, step.call.site):
                name = macro.name.decode()
                message = f"a build may define `{name}` as its wrapper, and this block has to stay"
                diagnostic = Diagnostic("replaced-allocator", step.call.site, message)
                yield Blocker(diagnostic, idle & ~blockers.blocked, is_guess=True)


def _may_be_libc(project: Project, tree: SourceTree, graph: Graph, bodies: list[Body]) -> bool:
    """Some build or some program of the project may go without these definitions."""
    listed = {unit.path for unit in project.units if unit.listed}
    listed = listed or {unit.path for unit in project.units}
    mains = graph.program.functions.get(Symbol("main"), ())
    return len({main.function.site.path for main in mains}) > 1 or any(
        site.path not in listed
        or not all(map(tree.is_guard, tree.branches_at(site.path, site.offset)))
        for site in (body.function.site for body in bodies)
    )
