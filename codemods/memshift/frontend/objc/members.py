"""What the project's classes and protocols declare."""

from memshift.frontend import flatten, kinds
from memshift.frontend.objc.bodies import Bodies
from memshift.frontend.objc.messages import method_symbol
from memshift.frontend.reader import TopLevel, UnitReader
from memshift.frontend.syntax import nodes_of
from memshift.ir.declarations import Name, Prototype
from memshift.ir.types import Code


def declare_members(reader: UnitReader, lowering: Bodies, tops: list[TopLevel]) -> None:
    """Before any body is lowered."""
    clang, types, reading = reader.syntax.clang, lowering.types, reader.reading
    for top in tops:
        kind, cursor = top.node.kind, top.node.cursor
        if kind in kinds.METHODS:
            selector, count = reader.syntax.name(cursor), clang.Cursor_getNumArguments(cursor)
            lowering.selectors.add(selector)
            result = types.of(clang.getCursorResultType(cursor))
            written = (
                clang.getCursorType(clang.Cursor_getArgument(cursor, i)) for i in range(count)
            )
            code = Code(result, tuple(map(types.of_parameter, written)), False)
            reading.prototypes.append(Prototype(method_symbol(selector), top.path, code))
        elif kind in (kinds.PROPERTY, kinds.INSTANCE_VARIABLE):
            name = reader.syntax.name(cursor)
            reading.names.append(Name(name, top.path, types.of_cursor(cursor), "extern"))
        elif kind == kinds.SYNTHESIS:
            rows, digest = flatten.flatten(cursor)
            for accessor in lowering.accessors(nodes_of(rows), (top.span[0], top.span[0])):
                reader.add(accessor, top._replace(span=accessor.span), digest)
