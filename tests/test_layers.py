"""A module imports only from its own package and from the layers below it."""

import ast
from pathlib import Path

import memshift

PACKAGE = Path(memshift.__file__).parent
LOWEST_FIRST = """
    errors resources interrupts facts model
    limits function_rules kernel_model runtime_build
    fence_rules
    project
    source edits catalog
    frontend
    analysis
    rewrites verify report
    kernel_planner vendor starter
    planner session rewriting
    hooks
    api
    batch
    cli
    __init__ __main__
"""
LAYERS = {name: n for n, line in enumerate(LOWEST_FIRST.splitlines()) for name in line.split()}


def imported(node):
    """What runs, and so nothing under `if TYPE_CHECKING`."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    elif isinstance(node, ast.If) and getattr(node.test, "id", "") == "TYPE_CHECKING":
        yield from (name for child in node.orelse for name in imported(child))
    else:
        yield from (name for child in ast.iter_child_nodes(node) for name in imported(child))


IMPORTS = {
    (path.relative_to(PACKAGE).parts[0].removesuffix(".py"), name)
    for path in PACKAGE.rglob("*.py")
    for name in imported(ast.parse(path.read_bytes()))
}


def test_imports_point_down():
    ours = {(user, name.split(".")[1]) for user, name in IMPORTS if name.startswith("memshift.")}
    assert ("cli", "api") in ours
    assert {(a, b) for a, b in ours if a != b and LAYERS[a] <= LAYERS[b]} == set()


def test_only_the_front_end_touches_clang():
    assert {user for user, name in IMPORTS if name.startswith("clang.")} == {"frontend"}
