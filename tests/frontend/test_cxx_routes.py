"""A free that is lost is still rewritten, so running these fixtures does not show a lost route."""

from pathlib import Path

import pytest

from memshift.csource.tree import SourceTree
from memshift.flow.linker import solve
from memshift.flow.program import Program
from memshift.flow.tokens import Fixed
from memshift.frontend.unit import Request, read_unit
from memshift.ir.declarations import Symbol

FIXTURES = Path(__file__).parents[2] / "fixtures"


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("cxx/route_*.cpp")), ids=lambda p: p.stem)
def test_the_struct_is_followed_to_every_free(path):
    tree = SourceTree(path.parent, {path.name: path.read_bytes()})
    reading = read_unit(Request(path.name, ("-x", "c++", "-std=c++20", f"-I{FIXTURES}")), tree)
    program = Program([reading])
    graph = solve(program, {type_: set() for type_ in program.records if type_.name == "Wave"})
    frees = [each for each in graph.invocations if each.callee == Symbol("free")]
    reached = {
        each.call.site
        for each in frees
        if graph.tokens.among(graph.solver[each.arguments[0].node], Fixed)
    }
    assert reading.problems == []
    assert len(reached) == path.read_bytes().count(b"std::free")
