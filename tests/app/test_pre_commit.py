"""The real pre-commit installs the hooks from a copy of this repository."""

import json
import subprocess
import sys

from app.sample import commit, edit, write
from applying.verify.trial import shell
from end_to_end.test_installation import copy_of_checkout


def test_check_rejects_and_fix_repairs(tmp_path, monkeypatch):
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "hooks"))
    ours = commit(copy_of_checkout(tmp_path / "memshift"))
    hooks = [{"id": f"memshift-{name}", "args": ["--malloc"]} for name in ("check", "fix")]
    revision = shell("git rev-parse HEAD", ours).strip()
    config = {"repos": [{"repo": str(ours), "rev": revision, "hooks": hooks}]}
    files = {
        ".pre-commit-config.yaml": json.dumps(config),
        "take.c": "#include <stdlib.h>\nint *take(void) { return NULL; }\n",
        "give.c": "#include <stdlib.h>\nint *take(void);\nint main(void) { free(take()); }\n",
    }
    root = commit(write(tmp_path / "project", files))

    def hook(name):
        command = [sys.executable, "-m", "pre_commit", "run", f"memshift-{name}"]
        done = subprocess.run([*command, "--files", "take.c"], cwd=root, capture_output=True)
        return done.returncode, done.stdout.decode()

    edit(root / "take.c", "NULL", "malloc(40)")
    status, output = hook("check")
    assert status == 1
    assert "take.c:2:26: libc-allocation" in output
    assert "files were modified by this hook" in hook("fix")[1]
    assert "memshift_free(take())" in (root / "give.c").read_text()
    assert hook("check")[0] == 0
