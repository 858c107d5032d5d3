"""Small projects with changes written by hand, so that a change can be wrong on purpose."""

import json
import subprocess

from harness import snapshot
from memshift.applying.verify import verify_plan
from memshift.core.model import Change, Edit, IncludeRequest, Plan
from memshift.project.load import load_project
from memshift.project.options import Options


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return root


def write_database(folder, source, *arguments, directory=None):
    entry = {"directory": str(directory or folder), "file": source, "arguments": arguments}
    write(folder, {"compile_commands.json": json.dumps([entry], default=str)})


def shell(command, folder):
    done = subprocess.run(command, shell=True, cwd=folder, capture_output=True, errors="replace")
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


def state(root):
    """Times count too: a build that rewrote an identical file would still have written there."""
    return snapshot(root), {path: path.lstat().st_mtime_ns for path in root.rglob("*")}


def verify(root, changes, **options):
    """`changes` maps a name to its (path, old, new) triples. The project must stay as it is."""
    project = load_project([root], Options(**options))
    built = tuple(_change(project, name, triples) for name, triples in changes.items())
    originals = {edit.path: project.sources[edit.path] for c in built for edit in c.edits}
    before = state(root)
    try:
        return verify_plan(project, Plan((), built, (), originals), lambda message: None)
    finally:
        assert state(root) == before


def outcome(verdict):
    """Each change's name, with the code of its failure or None."""
    failed = {change.name: cause.code for change, cause in verdict.failed}
    return {change.name: None for change in verdict.passed} | failed


def _change(project, name, triples):
    edits = []
    for path, old, new in triples:
        start = project.sources[path].index(old.encode())
        edits.append(Edit(path, start, start + len(old), new.encode()))
    includes = tuple(IncludeRequest(e.path, e.start) for e in edits if b"memshift_" in e.text)
    return Change(name, edits[0].path, 1, tuple(edits), includes, project.units)
