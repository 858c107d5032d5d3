"""Stop a write at each of its calls to the system, in each way."""

import errno
import itertools
import os
import signal

import pytest

from app.sample import write
from harness import memshift, snapshot
from memshift.applying.edits import write_files
from memshift.core.errors import MemshiftError

OLD = {"a.c": b"int a;\n", "src/b.c": b"int b;\n", "src/link.c": b"int b;\n"}
CHANGES = {"a.c": b"long a;\n", "src/b.c": b"", "new/deep/c.c": b"int c;\n"}
NEW = OLD | CHANGES | {"src/link.c": b""}
CALLS = ("fsync", "replace", "link", "mkdir", "chown", "unlink", "utime")


def killed():
    os.kill(os.getpid(), signal.SIGKILL)


def interrupted():
    raise KeyboardInterrupt


def disk_full():
    raise OSError(errno.ENOSPC, "No space left on device")


def stopped_at(root, step, fault, is_lasting):
    """Whether the write got that far. A child does it, so that it can be killed."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] != 0
    steps = itertools.count()

    def faulty(real):
        def call(*arguments, **options):
            now = next(steps)
            if now == step or (is_lasting and now > step):
                fault()
            return real(*arguments, **options)

        return call

    try:
        for name in CALLS:
            setattr(os, name, faulty(getattr(os, name)))
        write_files(root, {"a.c": OLD["a.c"], "src/b.c": OLD["src/b.c"]}, CHANGES)
    except (MemshiftError, KeyboardInterrupt):
        pass
    finally:
        os._exit(int(next(steps) > step))


@pytest.mark.parametrize(
    ("fault", "is_lasting"),
    [(killed, False), (interrupted, False), (disk_full, False), (disk_full, True)],
)
def test_the_tree_is_old_or_new_or_the_next_run_recovers_it(tmp_path, fault, is_lasting):
    recoveries = 0
    for step in itertools.count():
        root = write(tmp_path.resolve() / str(step), {"a.c": "int a;\n", "src/b.c": "int b;\n"})
        (root / "src/link.c").hardlink_to(root / "src/b.c")
        was_stopped = stopped_at(root, step, fault, is_lasting)
        is_whole = snapshot(root) in (OLD, NEW)
        assert is_whole or fault is killed or is_lasting
        after = memshift(root, "scan")
        assert after.status == 0, after.text
        assert is_whole or "interrupted-write" in after.text
        assert snapshot(root) in (OLD, NEW)
        assert (root / "src/link.c").samefile(root / "src/b.c")
        recoveries += not is_whole
        if not was_stopped:
            break
    assert step > 15
    assert snapshot(root) == NEW
    assert recoveries or not (fault is killed or is_lasting)
