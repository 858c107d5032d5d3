"""Building a program with the runtime for Windows, and running it."""

from memshift.core.resources import RUNTIME_INCLUDE_DIR
from runtime.targets import TARGETS
from runtime.toolchain import LIBRARY_SOURCE, run, stats_of


def run_in_wine(folder, *arguments, runtime=(f"-I{RUNTIME_INCLUDE_DIR}", LIBRARY_SOURCE)):
    """What it prints. It must leave no block behind."""
    mingw, program = TARGETS["mingw"], folder / "program.exe"
    run(*mingw.compiler, "-w", *arguments, *runtime, "-o", program)
    done = mingw.run(program)
    assert stats_of(done)["live_blocks"] == 0
    return done.stdout.replace("\r", "")
