"""Building and running C programs against the runtime."""

import os
import re
import subprocess

from memshift.core.resources import RUNTIME_DIR, RUNTIME_INCLUDE_DIR

C_TESTS = RUNTIME_DIR / "tests"
LIBRARY_SOURCE = RUNTIME_DIR / "src" / "memshift.c"
INCLUDE = f"-I{RUNTIME_INCLUDE_DIR}"
CLANG = "clang-19"
WARNINGS = ["-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Werror"]
ASAN = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]

_ENVIRONMENT = {
    "ASAN_OPTIONS": "allocator_may_return_null=1",
    "TSAN_OPTIONS": "allocator_may_return_null=1 halt_on_error=1",
    "MEMSHIFT_PROVIDER": "host",
    "MEMSHIFT_STATS": "1",
}


def attempt(*command, cwd=None, **environment):
    return subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env=os.environ | _ENVIRONMENT | {name: str(value) for name, value in environment.items()},
        capture_output=True,
        text=True,
        timeout=300,
    )


def run(*command, **options):
    return succeeded(attempt(*command, **options))


def succeeded(done):
    assert done.returncode == 0, (
        f"{done.args} exited {done.returncode}:\n{done.stdout}{done.stderr}"
    )
    return done


def cases_of(program):
    return re.findall(r"\bCASE\((\w+)\)", (C_TESTS / f"{program}.c").read_text())


def stats_of(done):
    """The statistics, which must be the last line of stderr and appear once."""
    assert done.stderr.count("live_blocks=") == 1, done.stderr
    fields = dict(field.split("=") for field in done.stderr.splitlines()[-1].split())
    return {name: int(value) if value.isdigit() else value for name, value in fields.items()}
