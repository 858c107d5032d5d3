"""What the C says about the names through which Python reaches it."""

from memshift.flow.program import Program
from memshift.ir.declarations import Symbol
from memshift.ir.types import VOID, Array, Code, Floating, Integer, Pointer, Struct, Type


def notation(type_: Type | None) -> str:
    """A C type as `values` writes types, so that it compares with those of ctypes and cffi."""
    match type_:
        case None:
            return ""
        case Pointer(target):
            return "*" + notation(target)
        case Array(element):
            return "[" + notation(element)
        case Struct(name, path, distinction):
            return f"{{{name}@{path}{distinction and '@' + distinction}"
        case Integer(size):
            return f"i{size}"
        case Floating(size):
            return f"f{size}"
        case Code():
            return "("
    return "void" if type_ is VOID else "?"


class Interface:
    """The types of the project's functions, variables and fields, by their plain names."""

    def __init__(self, program: Program) -> None:
        self._program, resolve = program, program.resolve
        self.functions: dict[str, Code] = {}
        self.variables: dict[str, Type] = {}
        self._named: dict[str, Type] = {}
        self._structs = {notation(type_): type_ for type_ in program.records}
        for name in program.names:
            if name.kind == "typedef":
                self._named.setdefault(name.word, resolve(name.type))
            else:
                self.variables[name.word] = resolve(name.type)
        for struct in program.records:
            self._named.setdefault(struct.name, struct)
        for symbol, prototypes in program.prototypes.items():
            code = resolve(prototypes[-1].type)
            if symbol == Symbol(symbol.name) and isinstance(code, Code):
                self.functions[symbol.name] = code
        for symbol, (body, *_) in program.functions.items():
            if symbol == Symbol(symbol.name):
                parameters = tuple(body.types[value] for value in body.function.parameters)
                self.functions[symbol.name] = Code(resolve(body.function.result), parameters, False)

    def defines(self, function: str) -> bool:
        return Symbol(function) in self._program.functions

    def result(self, function: str) -> str:
        return notation(self.functions[function].result) if function in self.functions else ""

    def parameter(self, function: str, index: int) -> str:
        parameters = self.functions[function].parameters if function in self.functions else ()
        return "".join(map(notation, parameters[index : index + 1]))

    def variable(self, name: str) -> str:
        return notation(self.variables.get(name))

    def type_named(self, name: str) -> str:
        return notation(self._named.get(name))

    def field(self, struct: str, name: str) -> str:
        return notation(self._field(self._structs.get(struct), name))

    def _field(self, type_: Type | None, name: str) -> Type | None:
        record = self._program.record(type_)
        for field in record.fields if record else ():
            inner = self._field(field.type, name) if field.name[0] == "<" else None
            if inner or field.name == name:
                return inner or self._program.resolve(field.type)
        return None
