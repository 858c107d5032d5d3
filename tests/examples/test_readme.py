"""The README's blocks, run as they are written on a project made from its first example."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from app.sample import commit, write
from applying.verify.trial import shell

CHECKOUT = Path(__file__).resolve().parents[2]
README = (CHECKOUT / "README.md").read_text()
MAKEFILE = """\
solver: wave.c
\t$(CC) $(CPPFLAGS) -o $@ wave.c $(LDLIBS)
check: solver
\t./solver
"""
BUF = """\
#include <stdlib.h>
#include "buf.h"
void buf_init(struct buf *b, size_t n) { b->n = n, b->v = calloc(n, sizeof(float)); }
#include <string.h>
static void *dup_bytes(const void *p, size_t n) { return memcpy(malloc(n), p, n); }
void buf_copy(struct buf *to, const struct buf *from)
{
    to->v = dup_bytes(from->v, from->n * sizeof(float));
}
int main(void)
{
    struct buf a, b;
    buf_init(&a, 4);
    a.v[3] = 2;
    buf_copy(&b, &a);
    int is_wrong = b.v[3] != 2;
    free(a.v);
    free(b.v);
    return is_wrong;
}
"""


def block(language, holding=""):
    blocks = re.findall(rf"```{language}\n(.*?)```", README, re.DOTALL)
    (found,) = (text for text in blocks if holding in text)
    return found


def example(sign):
    return [line[1:] for line in block("diff").splitlines() if line.startswith(sign)]


def typed(commands, folder):
    """Each command's status."""
    lines = commands.splitlines()
    return [subprocess.run(line, shell=True, cwd=folder).returncode for line in lines]


@pytest.fixture(autouse=True)
def memshift_on_path(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


@pytest.fixture
def solver(tmp_path):
    declaration, *statements = example("-")
    lines = ["#include <stdlib.h>", declaration, "int main(void)", "{", "    int n = 5;"]
    source = "\n".join([*lines, *statements, "    return 0;", "}", ""])
    return commit(write(tmp_path / "solver", {"wave.c": source, "Makefile": MAKEFILE}))


def test_the_first_screen_prints_what_it_shows(tmp_path):
    header = "#include <stddef.h>\nstruct buf { size_t n; float *v; };\n"
    write(tmp_path, {"buf.h": header, "buf.c": BUF})
    # `pip install` has tests of its own.
    _, _install, *steps = re.split(r"^\$ ", block("console"), flags=re.MULTILINE)
    for command, _, shown in (step.partition("\n") for step in steps):
        assert shown in shell(command, tmp_path)
    shell("MEMSHIFT_PROVIDER=host ./a.out", tmp_path)


def test_an_array_is_converted_and_tested(solver):
    assert typed(block("sh", "--array Wave"), solver) == [1, 0]
    assert set(example("+")) <= set((solver / "wave.c").read_text().splitlines())


def test_review_apply_and_undo(solver):
    *applying, undoing = block("sh", "memshift undo").splitlines()
    assert typed("\n".join(applying), solver) == [0, 1, 0]
    assert "Wave_alloc" in (solver / "review.html").read_text()
    shell("make check", solver)
    assert typed(undoing, solver) == [0]
    assert shell("git diff", solver) == ""


def test_the_hook_is_offered_and_takes_those_arguments(solver):
    (hook,) = yaml.safe_load(block("yaml"))["repos"][0]["hooks"]
    offered = yaml.safe_load((CHECKOUT / ".pre-commit-hooks.yaml").read_text())
    (entry,) = (each["entry"] for each in offered if each["id"] == hook["id"])
    assert typed(" ".join([entry, *hook["args"], "wave.c"]), solver) == [1]


def test_the_batch(solver, tmp_path):
    write(tmp_path, {"batch.toml": block("toml")})
    assert typed(block("sh", "memshift batch"), tmp_path) == [0]
    (patch,) = (tmp_path / "memshift-batch").rglob("*.patch")
    assert "Wave_alloc" in patch.read_text()


def test_the_demo():
    output = shell("scripts/demo", CHECKOUT)
    assert output.count("strongest frequency: 5") >= 2
    assert "wDataPtr" in output


@pytest.mark.parametrize(
    "page", [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles}
