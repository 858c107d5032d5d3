"""Find settings of the preprocessor under which some inactive text is compiled."""

import ast
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import islice, product

from memshift.csource.branches import Branch
from memshift.csource.macros import Macro
from memshift.csource.tree import SourceTree

_DEFINED = re.compile(rb"defined\s*(?:\(\s*(\w+)\s*\)|(\w+))")
_NUMBER = re.compile(rb"\b(0[xX][0-9a-fA-F]+|\d+)[uUlL]*\b")
_NAME = re.compile(rb"\b[A-Za-z_]\w*")
_COMPARED = re.compile(rb"([=!]=\s*)([A-Za-z_]\w*)")
_RESERVED = re.compile(rb"_[_A-Z]")
_TESTS = (b"if", b"ifdef", b"ifndef", b"elif", b"elifdef", b"elifndef")
_TYPE_WORDS = (b"char", b"short", b"int", b"long", b"unsigned", b"float", b"double", b"struct")
_MOST_TRIES = 4096
_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Eq: operator.eq,
    ast.BitAnd: operator.and_, ast.BitOr: operator.or_, ast.NotEq: operator.ne,
    ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge,
}  # fmt: skip

_Values = Mapping[bytes, int | None]


@dataclass(frozen=True)
class Configuration:
    macros: tuple[tuple[bytes, int | None], ...] = ()
    """A value of None means undefined."""
    forced: tuple[Branch, ...] = ()
    """Branches to take whatever their conditions say."""

    def flags(self, tree: SourceTree) -> tuple[str, ...]:
        """For a real compiler. The implementation's own macros are not ours to set."""
        return tuple(
            f"-U{name.decode()}" if value is None else f"-D{_head(tree, name)}={value}"
            for name, value in self.macros
            if not _RESERVED.match(name)
        )

    def assumed(self) -> tuple[str, ...]:
        """The implementation's own macros that it takes to be defined."""
        names = (name for name, value in self.macros if value and _RESERVED.match(name))
        return tuple(name.decode() for name in names if name != b"__cplusplus")

    def drops(self, tree: SourceTree, macro: Macro) -> bool:
        """Code that is for when a macro is undefined may use its name for something else."""
        if (macro.name, None) not in self.macros or len(macro.name) < 2:
            return False
        if macro.parameters is None and macro.words.isdisjoint(_TYPE_WORDS):
            return False  # a value, which the code may still need
        branches = tree.branches_at(macro.path, macro.start)
        tests = (each.condition for branch in branches for each in (*branch.earlier, branch))
        is_optional = not all(map(tree.is_guard, branches))
        return is_optional and not any(macro.name in _NAME.findall(test) for test in tests)

    def for_parser(
        self, tree: SourceTree, files: Iterable[str]
    ) -> tuple[tuple[str, ...], tuple[tuple[str, bytes], ...]]:
        """Flags, and file contents in which `#if` tests stand-ins that nothing can redefine."""
        flags = [f"-D{_stand_in(n).decode()}={v}" for n, v in self.macros if v is not None]
        overlays = []
        for path in files if self.macros or self.forced else ():
            text = tree[path]
            names = [name for name, _ in self.macros if name in text.words]
            forced = [branch for branch in self.forced if branch.path == path]
            if not (names or forced):
                continue
            data = bytearray(text.data)
            for name in names:
                for offset in text.occurrences(name):
                    directive = text.directive_at(offset)
                    if directive and directive.keyword in _TESTS:
                        data[offset : offset + len(name)] = _stand_in(name)
                for macro in tree.macros.named(name):
                    if macro.path == path and self.drops(tree, macro):
                        data[macro.name_start : macro.name_start + len(name)] = _dropped(name)
            for branch in forced:
                for each in (*branch.earlier, branch):
                    _force(data, each, each is branch)
            if data != text.data:
                overlays.append((path, bytes(data)))
        return (*self.flags(tree), *flags), tuple(overlays)


def _head(tree: SourceTree, name: bytes) -> str:
    """A macro that the project defines with parameters is used with arguments."""
    takes_arguments = any(macro.parameters is not None for macro in tree.macros.named(name))
    return name.decode() + "(...)" * takes_arguments


def _stand_in(name: bytes) -> bytes:
    return b"$" + name[1:]


def _dropped(name: bytes) -> bytes:
    return name[:-1] + b"$"


def _force(data: bytearray, branch: Branch, taken: bool) -> None:
    directive = branch.directive
    if directive.keyword != b"else":
        keyword = b"#elif" if branch.earlier else b"#if"
        line = (keyword + (b" 1" if taken else b" 0")).ljust(directive.end - directive.start)
        if len(line) == directive.end - directive.start:
            data[directive.start : directive.end] = line


def _with_constants(condition: bytes, tree: SourceTree | None) -> bytes:
    """In `KIND == KIND_FLOAT`, only the first is a setting."""

    def value_of(match: re.Match[bytes]) -> bytes:
        macros = tree.macros.named(match[2]) if tree else []
        bodies = [tree[m.path].code[m.body : m.end].strip() for m in macros if tree]
        return match[1] + bodies[0] if len(bodies) == 1 and bodies[0].isdigit() else match[0]

    return _COMPARED.sub(value_of, condition)


def solve(
    base: Configuration,
    branches: Sequence[Branch],
    tree: SourceTree | None = None,
    undefined: Set[bytes] = frozenset(),
) -> Configuration | None:
    """`base`, with the fewest macros defined that make every branch the one taken."""
    wanted = [
        (_with_constants(each.condition, tree), each is b)
        for b in branches
        for each in (*b.earlier, b)
    ]
    try:
        tests = [(_parsed(condition), truth) for condition, truth in wanted]
    except (SyntaxError, ValueError):
        return None
    text = b" ".join(condition for condition, _ in wanted)
    names = sorted(set(_NAME.findall(_NUMBER.sub(b"", text))) - {b"defined"})
    numbers = {_integer(n) + step for n in _NUMBER.findall(text) for step in (0, 1, -1)}
    candidates = [None, 1, *sorted(number for number in numbers if number > 1), 0]
    free = [name for name in names if name not in undefined]
    for choice in islice(_choices(len(free), candidates), _MOST_TRIES):
        values = dict.fromkeys(names) | dict(zip(free, choice, strict=True))
        try:
            if all(bool(_evaluate(test, values)) == truth for test, truth in tests):
                return Configuration(
                    tuple(sorted({**dict(base.macros), **values}.items())), base.forced
                )
        except KeyError:  # a function-like macro, or an operator that conditions hardly use
            return None
    return None


def is_opt_in(branch: Branch) -> bool:
    """Whether it is compiled only if a macro is defined that is not the compiler's own."""
    tests = b" ".join(each.condition for each in (*branch.earlier, branch))
    return needs_one_of(
        branch, {name for name in _NAME.findall(tests) if not _RESERVED.match(name)}
    )


def needs_one_of(branch: Branch, macros: Set[bytes]) -> bool:
    return _truth_without(branch.condition, macros) is False or any(
        _truth_without(each.condition, macros) for each in branch.earlier
    )


def _truth_without(condition: bytes, undefined: Set[bytes]) -> bool | None:
    """None if it depends on other macros, or on none of these."""
    if undefined.isdisjoint(_NAME.findall(condition)):
        return None
    try:
        return _partial_truth(_parsed(condition), dict.fromkeys(undefined))
    except (SyntaxError, ValueError):
        return None


def _partial_truth(test: ast.expr, values: _Values) -> bool | None:
    match test:
        case ast.UnaryOp(op=ast.Invert(), operand=operand):
            truth = _partial_truth(operand, values)
            return None if truth is None else not truth
        case ast.BoolOp(op=joiner, values=parts):
            truths = {_partial_truth(part, values) for part in parts}
            decisive = isinstance(joiner, ast.Or)
            return decisive if decisive in truths else None if None in truths else not decisive
    try:
        return bool(_evaluate(test, values))
    except KeyError:
        return None


def _choices(count: int, candidates: list[int | None]) -> Iterator[tuple[int | None, ...]]:
    yield from product(candidates[:2], repeat=count)
    yield from product(candidates, repeat=count)


def _integer(digits: bytes) -> int:
    return int(digits, 16 if digits[1:2] in (b"x", b"X") else 8 if digits[:1] == b"0" else 10)


def _parsed(condition: bytes) -> ast.expr:
    text = _NUMBER.sub(lambda match: b"%d" % _integer(match[1]), condition)
    text = _NAME.sub(lambda m: m[0] if m[0] == b"defined" else b"v_" + m[0], text)
    text = _DEFINED.sub(lambda match: b"d" + (match[1] or match[2])[1:], text)
    # `~` has the precedence of C's `!`, which Python's `not` lacks.
    text = re.sub(rb"!(?!=)", b"~", text).replace(b"&&", b" and ").replace(b"||", b" or ")
    return ast.parse(b" ".join(text.split()), mode="eval").body


def _evaluate(test: ast.expr, values: _Values) -> int:
    match test:
        case ast.Constant(value=int(number)):
            return number
        case ast.Name(id=name):
            value = values[name[2:].encode()]
            return int(value is not None) if name[0] == "d" else value or 0
        case ast.UnaryOp(op=ast.Invert(), operand=operand):
            return not _evaluate(operand, values)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_evaluate(operand, values)
        case ast.BoolOp(op=joiner, values=parts):
            return (all if isinstance(joiner, ast.And) else any)(
                _evaluate(p, values) for p in parts
            )
        case ast.BinOp(left=left, op=sign, right=right):
            return _OPERATORS[type(sign)](_evaluate(left, values), _evaluate(right, values))
        case ast.Compare(left=left, ops=[comparison], comparators=[right]):
            return _OPERATORS[type(comparison)](_evaluate(left, values), _evaluate(right, values))
    raise KeyError(type(test))
