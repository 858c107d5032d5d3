"""The OpenCL builds that other languages make. Only PyOpenCL's options are read."""

import ast
import re
import warnings
from collections.abc import Iterator

from memshift.transforms.device.builds.model import ANY, DEFAULT, Build, Versions, versions_in
from memshift.transforms.device.corpus import Corpus

_USES_OPENCL = re.compile(rb"(?i:opencl|\bj?ocl\b|clBuildProgram)|-cl-std|\.cl\b|\bcl\.Program")
_BUILDS = re.compile(rb"(?i)build_?program|program::|ProQue|[.:](?:build!?|compile)\(|Kernel\(")
_OLD = frozenset({None, DEFAULT})
_KEEPING = ("append", "extend", "insert", "join", "split", "format", "encode", "list", "str")
_JOINING = (ast.Constant, ast.List, ast.Tuple, ast.JoinedStr, ast.FormattedValue, ast.Starred)
_GENERATORS = ("ElementwiseKernel", "ReductionKernel", "GenericScanKernel")


def other_builds(corpus: Corpus) -> Iterator[Build]:
    for path, text in corpus.other_hosts.items():
        if not (_USES_OPENCL.search(text) and _BUILDS.search(text)):
            continue
        if module := _parsed(text) if path.endswith(".py") else None:
            others = b"\n".join(t for p, t in corpus.other_hosts.items() if p != path)
            for options in _options(module):
                unknown = {None} if _is_set_from_outside(module, options, others) else set()
                yield Build(path, _versions(module, options) | unknown, _written(options))
        else:
            yield Build(path, frozenset({None}))


def _is_set_from_outside(module: ast.Module, options: ast.expr, others: bytes) -> bool:
    """Whether a class's body or another module gives a value to what the options name."""
    classes = (node for node in ast.walk(module) if isinstance(node, ast.ClassDef))
    lines = (
        each for c in classes for each in c.body if isinstance(each, ast.Assign | ast.AnnAssign)
    )
    in_classes = {
        node.id for line in lines for node in ast.walk(line) if isinstance(node, ast.Name)
    }
    for node in ast.walk(options):
        if isinstance(node, ast.Attribute):
            name, before = node.attr, rb"(?:\.|^[ \t]+)"
        elif isinstance(node, ast.Name):
            name, before = node.id, rb"\."
        else:
            continue
        if isinstance(node, ast.Attribute) and name in in_classes:
            return True
        if re.search(rb"(?m)%b%b *\+?=(?!=)" % (before, name.encode()), others):
            return True
    return False


def _parsed(text: bytes) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return None


def _options(module: ast.Module) -> Iterator[ast.expr]:
    """Of each call that builds."""
    for call in (node for node in ast.walk(module) if isinstance(node, ast.Call)):
        name = _callee(call)
        is_method = isinstance(call.func, ast.Attribute) and name in ("build", "compile")
        is_method = is_method and getattr(getattr(call.func, "value", None), "id", "") != "re"
        if is_method or name in _GENERATORS:
            named = (each.value for each in call.keywords if each.arg in ("options", None))
            yield next(iter([*call.args[:is_method], *named]), ast.Constant(""))


def _written(options: ast.AST) -> bytes:
    values = (node.value for node in ast.walk(options) if isinstance(node, ast.Constant))
    return b"\0".join(each.encode(errors="replace") for each in values if isinstance(each, str))


def _versions(module: ast.Module, options: ast.expr, follows: bool = True) -> Versions:
    nodes = list(ast.walk(options))
    names = [ast.unparse(node) for node in nodes if isinstance(node, ast.Name | ast.Attribute)]
    values = [_of_variable(module, name) if follows else frozenset({None}) for name in names]
    if isinstance(options, ast.Name | ast.Attribute):
        return values[0]
    asking = {name: each for name, each in zip(names, values, strict=True) if each - _OLD}
    if versions := versions_in(_written(options)).union(*asking.values()):
        choices = (node for node in nodes if not _keeps_text(node))
        is_chosen = any(
            versions_in(_written(node)) or asking.keys() & map(ast.unparse, ast.walk(node))
            for node in choices
        )
        return frozenset({ANY}) if is_chosen else versions
    return frozenset({None if names else DEFAULT})


def _keeps_text(node: ast.AST) -> bool:
    """Whether its value has all the text of its operands."""
    if isinstance(node, ast.Call):
        return _callee(node) in _KEEPING
    if isinstance(node, ast.BinOp):
        return isinstance(node.op, ast.Add | ast.Mod)
    return isinstance(node, (*_JOINING, ast.Name, ast.Attribute))


def _callee(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))


def _of_variable(module: ast.Module, name: str) -> Versions:
    """Under any of its assignments. What is added to it later may ask for another version."""
    found: set[str | None] = set()
    bindings = 0
    changing = {f.name for f in ast.walk(module) if isinstance(f, ast.FunctionDef)} - {"build"}
    for node in ast.walk(module):
        if isinstance(node, ast.Name | ast.Attribute):
            bindings += isinstance(node.ctx, ast.Store) and _is_named(node, name)
        elif isinstance(node, ast.arg):
            bindings += node.arg == name
        elif isinstance(node, ast.Assign) and any(_is_named(t, name) for t in node.targets):
            bindings -= 1
            found |= _versions(module, node.value, follows=False)
        elif _extends(node, name):
            bindings -= isinstance(node, ast.AugAssign)
            found |= {ANY} if versions_in(_written(node)) else set()
            found |= {DEFAULT} if isinstance(node, ast.Call) and not _keeps_text(node) else set()
        elif isinstance(node, ast.Subscript) and not isinstance(node.ctx, ast.Load):
            found |= {DEFAULT} if _is_named(node.value, name) else set()
        elif isinstance(node, ast.Call) and _callee(node) in changing:
            found |= {DEFAULT} if any(_is_named(each, name) for each in node.args) else set()
    return frozenset(found if found and not bindings else {*found, None})


def _extends(node: ast.AST, name: str) -> bool:
    if isinstance(node, ast.AugAssign):
        return _is_named(node.target, name)
    method = node.func if isinstance(node, ast.Call) else None
    return isinstance(method, ast.Attribute) and _is_named(method.value, name)


def _is_named(node: ast.AST, name: str) -> bool:
    """An attribute goes by its own name, whatever its object is called."""
    if isinstance(node, ast.Attribute):
        return name.endswith(f".{node.attr}")
    return isinstance(node, ast.Name) and node.id == name
