import ast
import tomllib
from collections import Counter
from pathlib import Path

import pytest

from memshift.core.catalog import Explanation, explain, explanations
from memshift.core.errors import MemshiftError
from memshift.core.resources import RULES_DIR
from memshift.report.explanations import render_explanation, render_page
from memshift.report.terminal import Style

CHECKOUT = Path(__file__).parents[2]


def test_the_findings_page_is_current():
    page = (CHECKOUT / "docs/findings.md").read_text("utf-8")
    assert page == render_page(explanations().values()), "run scripts/make-findings-page"


def test_each_code_is_explained_once_and_in_full():
    files = (RULES_DIR / "findings").glob("*.toml")
    codes = Counter(code for path in files for code in tomllib.loads(path.read_text("utf-8")))
    assert set(codes.values()) == {1}
    assert [
        e.code for e in explanations().values() if not (e.title and e.meaning and e.remedy)
    ] == []


def literal_codes(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Finding":
            given = [*node.args[2:3], *(k.value for k in node.keywords if k.arg == "code")]
            yield from (code.value for code in given if isinstance(code, ast.Constant))


def test_each_code_that_the_source_spells_out_is_explained():
    used = {code for path in (CHECKOUT / "codemods").rglob("*.py") for code in literal_codes(path)}
    assert "inferred-flags" in used
    assert used - set(explanations()) == set()


def test_prose_is_filled_and_code_keeps_its_layout():
    entry = Explanation(code="c", title="T", meaning="a\nb", example="if (x)\n  y;", remedy="Do.")
    assert render_explanation(entry, Style()) == (
        "c: T\n\na b\n\nExample\n\n    if (x)\n      y;\n\nRemedy\n\nDo.\n"
    )


def test_a_marker_is_not_broken_across_lines():
    remedy = "word " * 19 + "`//\nmemshift: trust`"
    entry = Explanation(code="c", title="T", meaning="a", example="", remedy=remedy)
    assert render_explanation(entry, Style()).endswith("word\n`// memshift: trust`\n")


def test_an_unknown_code_suggests_a_near_one():
    with pytest.raises(MemshiftError, match="Did you mean `inferred-flags`"):
        explain("infered_flags")
