"""Git's commands, run so that neither a hook nor the caller's own repository has a part."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from memshift.applying.verify.diagnostics import last_lines
from memshift.core.errors import MemshiftError
from memshift.core.paths import decoded
from memshift.core.toolchain import on_path

# Under a hook, these would point every command at the user's own repository.
_PLACE_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")


def git_environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name not in _PLACE_VARIABLES}
    return kept | {"GIT_TERMINAL_PROMPT": "0"}


def run(program: str, words: Sequence[str | Path], folder: Path, feed: bytes = b"") -> bytes:
    if not (found := on_path(program)):
        raise MemshiftError(f"a batch needs {program}: install it")
    done = subprocess.run(
        [found, *words], cwd=folder, env=git_environment(), input=feed, capture_output=True
    )
    if done.returncode:
        raise MemshiftError(last_lines(decoded(done.stderr), 3) or f"{program} failed")
    return done.stdout


def git(folder: Path, *words: str | Path, feed: bytes = b"") -> bytes:
    # A relative hooks path in the user's config would name files of the clone.
    return run("git", ["-c", f"core.hooksPath={os.devnull}", *words], folder, feed)


def answer(folder: Path, *words: str) -> str | None:
    try:
        return os.fsdecode(git(folder, *words)).strip()
    except MemshiftError:
        return None


def clone_from(source: str | Path, clone: Path) -> None:
    """With nothing checked out."""
    options = ("--quiet", "--no-local", "--no-checkout", "--template=", "--origin=origin")
    git(clone.parent, "clone", *options, "--", source, clone)
