"""The batch's own clones. No command here writes to a source or talks back to a remote."""

import hashlib
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from memshift.app.batch.git import answer, clone_from, git
from memshift.app.batch.manifest import Repository
from memshift.app.batch.submodules import add_submodules, submodules_of
from memshift.core.errors import MemshiftError

_IDENTITY = ("-c", "user.name=memshift", "-c", "user.email=memshift@localhost")
_COPY_BRANCH = "memshift-source"


def is_plain_folder(source: str) -> bool:
    is_bare = os.path.isfile(f"{source}/HEAD") and os.path.isdir(f"{source}/objects")
    return os.path.isdir(source) and not is_bare and not os.path.exists(f"{source}/.git")


def make_clone(repository: Repository, clone: Path, output: str) -> None:
    source = repository.source
    if repository.is_local and not os.path.exists(source):
        raise MemshiftError(f"there is nothing at {source}")
    if repository.is_local and is_plain_folder(source):
        if repository.revision:
            raise MemshiftError(f"{source} is not the top of a git repository, so has no revision")
        return _copy_folder(source, clone, output)
    clone_from(source, clone)
    git(clone, "checkout", "--quiet", "--force", "--detach", _commit(clone, repository.revision))
    add_submodules(clone, Path(source) if repository.is_local else None)


def _commit(clone: Path, revision: str | None) -> str:
    for name in (revision, f"origin/{revision}") if revision else ("HEAD",):
        if commit := answer(clone, "rev-parse", "--verify", "--quiet", f"{name}^{{commit}}"):
            return commit
    # A clone has only branches and tags, and this may be a pull request's ref.
    if revision and answer(clone, "fetch", "--quiet", "origin", revision) is not None:
        return "FETCH_HEAD"
    raise MemshiftError(f"it has no revision `{revision or 'HEAD'}`")


def _copy_folder(source: str, clone: Path, output: str) -> None:
    """It gets a history of one commit, so that all sources are alike from here on."""
    try:
        shutil.copytree(
            source, clone, symlinks=True, ignore=lambda at, names: _left_out(at, names, output)
        )
    except shutil.Error as error:
        raise MemshiftError(f"cannot copy it: {error.args[0][0][2]}") from error
    git(clone, "init", "--quiet", "--template=", f"--initial-branch={_COPY_BRANCH}")
    (clone / ".git/info").mkdir(exist_ok=True)
    (clone / ".git/info/attributes").write_text("* -text -filter -ident -working-tree-encoding\n")
    git(clone, "add", "--all")
    _commit_index(clone, "HEAD", "The folder as it was")


def _left_out(folder: str, names: list[str], output: str) -> list[str]:
    """Another repository's config could name programs, and a pipe or socket cannot be copied."""
    paths = {name: os.path.join(folder, name) for name in names}
    kinds = (os.path.isfile, os.path.isdir, os.path.islink)
    return [
        n for n, p in paths.items() if n == ".git" or p == output or not any(k(p) for k in kinds)
    ]


def _commit_index(clone: Path, ref: str, message: str, *parents: str) -> None:
    identity = () if answer(clone, "config", "user.email") else _IDENTITY
    tree = git(clone, "write-tree").decode().strip()
    feed = message.encode(errors="replace")
    commit = git(clone, *identity, "commit-tree", "--no-gpg-sign", *parents, tree, feed=feed)
    git(clone, "update-ref", ref, commit.decode().strip())


def head_of(clone: Path) -> tuple[str, bool]:
    """The commit, and whether it is the source's own."""
    commit, branch = git(clone, "rev-parse", "HEAD", "--abbrev-ref", "HEAD").decode().split()
    return commit, branch != _COPY_BRANCH


def stage(
    clone: Path, commit: str, files: Sequence[str], existed: Mapping[str, bytes]
) -> dict[str, bytes]:
    """The patch of each submodule that has one, and the clone's own under the empty name."""
    patches, remaining = {}, set(files)
    for folder in (*submodules_of(clone), ""):
        prefix = folder and folder + "/"
        own = {file for file in remaining if file.startswith(prefix)}
        remaining -= own
        is_new = {file.removeprefix(prefix): file not in existed for file in own}
        patches[folder] = _patch(clone / folder, "HEAD" if folder else commit, is_new, prefix)
    return {folder: patch for folder, patch in patches.items() if patch}


def _patch(clone: Path, commit: str, is_new: Mapping[str, bool], prefix: str) -> bytes:
    """What the configure step generated is no part of it."""
    git(clone, "read-tree", commit)
    tracked = set(os.fsdecode(git(clone, "ls-files", "-z")).split("\0"))
    names = b"".join(os.fsencode(f) + b"\0" for f in is_new if f in tracked or is_new[f])
    git(clone, "update-index", "--add", "--remove", "-z", "--stdin", feed=names)
    sides = (f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}")
    return git(clone, "diff-index", "--cached", "--patch", "--binary", *sides, commit)


def bundle_branch(clone: Path, commit: str, branch: str, message: str) -> bytes:
    _commit_index(clone, f"refs/heads/{branch}", message, "-p", commit)
    return git(clone, "bundle", "create", "--quiet", "-", f"refs/heads/{branch}")


def clone_bundle(bundle: Path, repository: Repository, target: Path) -> None:
    """Its `origin` is the source, so that the user can push when they choose to."""
    git(
        bundle.parent,
        "clone",
        "--quiet",
        "--origin=origin",
        f"--branch={repository.branch}",
        "--",
        bundle,
        target,
    )
    git(target, "remote", "remove", "origin")
    if not is_plain_folder(repository.source):
        git(target, "remote", "add", "--", "origin", repository.source)


def source_state(repository: Repository, output: str) -> str:
    """Changes when a local source does. A URL is not asked."""
    source = Path(repository.source)
    if not repository.is_local or not source.is_dir():
        return ""
    if not is_plain_folder(repository.source):
        return (
            answer(source, "rev-parse", "--verify", "--quiet", repository.revision or "HEAD") or ""
        )
    return hashlib.sha256(
        ascii(sorted(_file_states(repository.source, output))).encode()
    ).hexdigest()


def _file_states(source: str, output: str) -> Iterator[tuple[str, int, int]]:
    for folder, subfolders, names in os.walk(source):
        subfolders[:] = set(subfolders).difference(_left_out(folder, subfolders, output))
        for name in names:
            status = os.lstat(path := os.path.join(folder, name))
            yield path, status.st_size, status.st_mtime_ns
