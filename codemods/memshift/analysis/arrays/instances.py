"""Objects that no allocation makes: variables, and members of other types."""

from memshift.analysis.arrays.target import Target
from memshift.analysis.walk import flood
from memshift.facts import (
    Access,
    Assignment,
    Instance,
    Measure,
    Record,
    Value,
    plain_name,
    stored_type,
)


def check_instances(target: Target) -> None:
    """A variable whose array may be touched gets storage for it. Needs the uses to be known."""
    program = target.program
    instances = [each for each in program.all(Instance) if each.type == target.type]
    touched = _touched_headers(target) if instances else set()
    for instance in instances:
        target.needs.nodes([instance.node] if instance.node else [], "header")
        addresses = [value.node for value in program.addresses_of.get(instance.node, ())]
        if instance.node and not _may_be_touched(target, addresses, touched):
            continue
        if instance.declaration is None:
            target.block("by-value", instance.site, f"it exists outside the heap: {instance.what}")
        elif instance.is_definition:
            target.usage.backed[instance] = None
    for value in program.addresses_of.get("", ()):
        if target.is_pointer(value.type) and value.node in touched:
            target.block("by-value", value.site, "the array of a temporary copy is used")
    _check_members(target)


def _touched_headers(target: Target) -> set[str]:
    program, record = target.program, target.record
    found = {node for a in program.all(Access) if a.record == target.type for node in a.base}
    for call in target.usage.whole_object:
        length = call.arguments[op.length] if (op := program.roles.byte_operation(call)) else None
        if length is None or length.constant is None or length.constant > target.head:
            found.update(node for argument in call.arguments for node in argument.nodes)
    if record.size > record.fields[-1].offset:
        found.update(n for a in program.all(Assignment) if a.type == target.type for n in a.objects)
    return found


def _may_be_touched(target: Target, addresses: list[str], touched: set[str]) -> bool:
    for node in flood(target.program, target.needs, addresses, forward=True):
        uses = target.program.used_in.get(node, ())
        # The address of a member that is a struct can lead back to the whole.
        if node in touched or any(u.operation == "member" and u.type[1] == "{" for u in uses):
            return True
    return False


def _check_members(target: Target) -> None:
    program, inner = target.program, {target.type, *target.views}
    for record in program.all(Record):
        members = [field for field in record.fields if stored_type(field.type) in inner]
        name = plain_name(record.type)
        owner = f"`{name}`" if name.isidentifier() else "another struct or union"
        if record.type in target.views:
            target.needs.word(name, "hint", record.site.path)
            if any(f.type[0] != "{" and f.size > target.head for f in record.fields):
                message = f"{owner} overlays its array with other data"
                target.block("overlapping-cast", record.site, message)
        elif members:
            target.block("by-value", record.site, f"it is embedded in {owner}")
    for measure in program.all(Measure):
        if measure.what == "size" and stored_type(measure.type) in target.views:
            target.block("by-value", measure.site, "the size of a union that holds it is used")
    for value in program.all(Value) if target.views else ():
        if value.operation in ("object", "shift") and stored_type(value.type[1:]) in target.views:
            target.block("by-value", value.site, "a union that holds it exists by value")
