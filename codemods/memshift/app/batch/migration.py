"""One repository, from its source to a patch."""

import os
from dataclasses import replace
from pathlib import Path

from memshift.app import api
from memshift.app.batch import clones
from memshift.app.batch.git import git_environment, run
from memshift.app.batch.jobs import Job, Outcome, failure
from memshift.app.batch.manifest import Repository
from memshift.applying.verify.diagnostics import last_lines
from memshift.applying.verify.shell import run_shell
from memshift.core.errors import MemshiftError
from memshift.project.config import CONFIG_NAME
from memshift.report.batch_result import RepositoryResult, RepositoryStatus
from memshift.report.json_report import render_json
from memshift.report.result import Result
from memshift.report.review_page import render_review_page

_SUBJECT = "Make memory ready to share with a GPU"


def work_on(job: Job, scratch: Path) -> Outcome:
    clone = scratch / "clone" / job.repository.name
    clone.parent.mkdir()
    try:
        if job.packed is None:
            clones.make_clone(job.repository, clone, job.output)
        else:
            run("tar", ["--no-same-owner", "-xzf", "-"], clone.parent, job.packed)
        if job.only_pack:
            packed = run("tar", ["-czf", "-", clone.name], clone.parent)
            return replace(failure(job, "unchanged", ""), packed=packed)
        return _migrate(job.repository, clone)
    except (MemshiftError, OSError) as error:
        return failure(
            job, "failed", str(error).replace(f"{clone}{os.sep}", "").replace(str(clone), ".")
        )


def _migrate(repository: Repository, clone: Path) -> Outcome:
    commit, is_original = clones.head_of(clone)
    if command := repository.configure:
        ran = run_shell(command, clone, git_environment() | {"PWD": str(clone)}, None)
        if ran.status != 0:
            raise MemshiftError(f"`{command}` {ran.ending}\n{last_lines(ran.output)}".strip())
    if not (clone / CONFIG_NAME).exists():  # or one above $TMPDIR would be taken for the project's
        (clone / CONFIG_NAME).unlink(missing_ok=True)
        (clone / CONFIG_NAME).touch()
    given = repository.options
    options = replace(
        given,
        database=given.database and clone / given.database,
        vendor=given.vendor and os.path.join(clone, given.vendor),
        cache=False,
        untrusted=True,
    )
    applied = replace(api.apply(clone, options), root=Path(repository.name))
    patches = clones.stage(clone, commit, applied.files, applied.originals) if applied.files else {}
    patch, bundle, obstacle = b"".join(patches.values()), b"", ""
    if repository.branch and (submodule := next(filter(None, patches), "")):
        obstacle = f"no branch can hold the edits in the submodule {submodule}: apply the patch"
    elif patch and repository.branch:
        listed = "".join(f"- {name}\n" for name in applied.changes)
        message = f"{_SUBJECT}\n\nmemshift made and compiled these changes:\n\n{listed}"
        bundle = clones.bundle_branch(clone, commit, repository.branch, message)
    is_whole = applied.ok and not obstacle
    status: RepositoryStatus = "blocked" if not is_whole else "changed" if patch else "unchanged"
    result = RepositoryResult(
        name=repository.name,
        status=status,
        message=obstacle or _remark(applied),
        commit=commit if is_original else None,
        changes=len(applied.changes),
        files=len(applied.files),
        blockers=len(applied.blockers),
    )
    report = render_json(applied, "apply").encode()
    return Outcome(result, patch, report, render_review_page(applied, "diff"), bundle)


def _remark(applied: Result) -> str:
    """What keeps the result from being all that it seems."""
    findings = [each.finding for each in applied.failures]
    findings += () if applied.ok else applied.blockers
    findings += (note for note in applied.notes if note.code in ("did-not-compile", "no-sources"))
    if not findings:
        return ""
    first = findings[0]
    message = "there is no C or C++ file" if first.code == "no-sources" else first.message
    return f"{first.path}{f':{first.line}' if first.line else ''}: {first.code}: {message}".lstrip(
        ": "
    )
