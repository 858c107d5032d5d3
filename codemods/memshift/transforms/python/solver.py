"""Evaluate the loaded modules until no set of values grows."""

import libcst as cst

from memshift.transforms.python.expressions import evaluate
from memshift.transforms.python.flow import Flow
from memshift.transforms.python.statements import execute
from memshift.transforms.python.syntax import Scope, parameters_of
from memshift.transforms.python.values import UNKNOWN


def solve(flow: Flow) -> None:
    _run(flow)
    for file in list(flow.files.values()):
        for node, scope in file.scopes.items():
            if isinstance(node, cst.FunctionDef | cst.Lambda) and node not in flow.called:
                _call_from_outside(flow, node, scope)
    _run(flow)


def _call_from_outside(flow: Flow, function: cst.FunctionDef | cst.Lambda, scope: Scope) -> None:
    for parameter in parameters_of(function):
        cell = ("variable", scope, parameter.name.value)
        if not flow.cells.read(cell) or parameter.default:
            flow.cells.add(cell, [UNKNOWN])


def _run(flow: Flow) -> None:
    for node in flow.cells.pending():
        if isinstance(node, cst.BaseExpression):
            flow.cells.add(node, evaluate(flow, node))
        else:
            execute(flow, node)
