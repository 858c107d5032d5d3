"""Questions to git, which a user need not have."""

import os
import subprocess
from pathlib import Path

from memshift.core.toolchain import on_path


def ask_git(folder: Path, *words: str, feed: bytes = b"") -> bytes:
    """What it prints. Nothing, without git or outside a work tree."""
    if not (git := on_path("git")):
        return b""
    return subprocess.run([git, *words], cwd=folder, input=feed, capture_output=True).stdout


def repository_of(work_tree: Path) -> Path | None:
    """The folder that all its linked work trees share. Under a hook, git would name the hook's."""
    folder = work_tree / ".git"
    try:
        if folder.is_file():
            folder = work_tree / os.fsdecode(folder.read_bytes().removeprefix(b"gitdir:").strip())
        if (folder / "commondir").is_file():
            folder /= os.fsdecode((folder / "commondir").read_bytes().strip())
        return folder.resolve(strict=True)
    except (OSError, ValueError):
        return None
