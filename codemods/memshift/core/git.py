"""Questions to git, which a user need not have."""

import subprocess
from pathlib import Path

from memshift.core.toolchain import on_path


def ask_git(folder: Path, *words: str, feed: bytes = b"") -> bytes:
    """What it prints. Nothing, without git or outside a work tree."""
    if not (git := on_path("git")):
        return b""
    return subprocess.run([git, *words], cwd=folder, input=feed, capture_output=True).stdout
