"""Objects that no allocation makes: variables, and members of other types."""

from collections.abc import Iterator

from memshift.flow.bodies import Body
from memshift.flow.tokens import Variable
from memshift.ir.layout_uses import Instance, Measure
from memshift.ir.ops import Call, Copy, Global, Local, Phi, Shift
from memshift.ir.types import Array, Struct, Type, target_of
from memshift.transforms.arrays.checks.array_uses import array_uses
from memshift.transforms.arrays.checks.registry import Solved, check
from memshift.transforms.arrays.checks.roomy_variables import roomy_variables
from memshift.transforms.arrays.checks.sentinels import is_sentinel, judge_sentinels
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.verdicts import Backed, Verdict
from memshift.transforms.diagnostics import Diagnostic


@check
def members(target: Target, solved: Solved) -> Iterator[Verdict]:
    """Comes first, since the later checks count the variables and fills that it finds."""
    pending: list[Type] = [target.type]
    for inner in pending:
        for record in target.index.embedders(inner):
            owner = f"`{record.type.name}`" if record.type.name else "another struct or union"
            if inner is target.type and (roomy := roomy_variables(target, record)):
                yield from roomy
            elif (
                not record.is_union and inner is target.type and is_sentinel(target, solved, record)
            ):
                yield from list(judge_sentinels(target, record))
            elif not record.is_union:
                yield Diagnostic("by-value", record.site, f"it is embedded in {owner}")
            elif record.type not in pending:
                pending.append(record.type)
                others = (field for field in record.fields if not isinstance(field.type, Struct))
                if any(field.size > target.split.fixed_size for field in others):
                    message = f"{owner} overlays its array with other data"
                    yield Diagnostic("overlapping-cast", record.site, message)
    for union in pending[1:]:
        yield from _by_value(target, union)


@check
def variables(target: Target, solved: Solved) -> Iterator[Verdict]:
    """One whose array may be touched gets storage for it."""
    tokens = target.graph.tokens
    instances = target.program.layout_uses(Instance, target.type)
    touched = _touched(target)
    for instance in instances:
        if instance.variable and not touched & tokens.known(Variable(instance.variable)):
            continue
        if instance.declaration is None:
            yield Diagnostic(
                "by-value", instance.site, f"it exists outside the heap: {instance.what}"
            )
        elif _is_jumped_over(target, instance):
            message = f"{instance.what} cannot be given an array: a jump skips its declaration"
            yield Diagnostic("by-value", instance.site, message)
        elif instance.is_definition:
            yield Backed(instance)
    named = {site for instance in instances for site in (instance.variable, instance.site)}
    for body in target.index.bodies.get(target.type, ()):
        copies = (
            op for op in body.function.ops if isinstance(op, Local) and op.type is target.type
        )
        for op in (op for op in copies if op.site not in named and not _is_only_assigned(body, op)):
            if touched & tokens.known(Variable(op.site)):
                yield Diagnostic("by-value", op.site, "the array of a temporary copy is used")


def _is_jumped_over(target: Target, instance: Instance) -> bool:
    """A `case` or a `goto` that leads to a use of it would skip its new initializer too."""
    for body in () if instance.is_static else target.index.bodies.get(target.type, ()):
        for op in body.function.ops if body.function.holds(instance.site) else ():
            if isinstance(op, Local) and op.site == instance.variable:
                users = (each for each in body.users.get(op.value, ()) if not isinstance(each, Phi))
                before = body.reachable(0, op.block.__eq__) if op.block else set()
                if any(each.block in before for each in users):
                    return True
    return False


def _touched(target: Target) -> int:
    """The tokens of all that reaches the array, or outside code."""
    graph, bits = target.graph, 0
    for body, _, value in array_uses(target):
        for frame in graph.frames_of.get(body, ()):
            bits |= graph.solver[frame.base + value]
    return bits | graph.solver[graph.out_of_sight]


def _is_only_assigned(body: Body, literal: Local) -> bool:
    """A compound literal that is assigned at once supplies zeros, and needs no array."""
    users = body.users.get(literal.value, ())
    return not any(
        isinstance(op, Call) or (isinstance(op, Copy) and op.target == literal.value)
        for op in users
    )


def _by_value(target: Target, union: Type) -> Iterator[Verdict]:
    """A union that is only ever pointed at is just a way to cast."""
    for type_ in (union, Array(union, None)):
        for measure in target.program.layout_uses(Measure, type_):
            if measure.what == "size":
                yield Diagnostic(
                    "by-value", measure.site, "the size of a union that holds it is used"
                )
    for body in target.index.bodies.get(union, ()):
        for op in body.function.ops:
            if isinstance(op, (Local, Global, Shift)) and target_of(body.types[op.value]) is union:
                yield Diagnostic("by-value", op.site, "a union that holds it exists by value")
            elif isinstance(op, Copy) and op.type is union:
                yield Diagnostic("by-value", op.site, "a union that holds it is assigned")
