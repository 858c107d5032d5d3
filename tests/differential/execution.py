"""Build a project with the driver and the sanitizers, and record every run of its programs."""

import os
import re
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from differential.project import OUTSIDE, UNTOLD_MACRO
from memshift.core.resources import RUNTIME_DIR, RUNTIME_INCLUDE_DIR

_SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
_ERRORS = ["implicit-function-declaration", "incompatible-pointer-types", "int-conversion"]
_WRAPPED = ["malloc", "calloc", "realloc", "posix_memalign", "mmap", "free"]
_ENVIRONMENT = {
    # Fresh bytes must differ from zero as a float too, which the default 0xbe hardly does.
    "ASAN_OPTIONS": "allocator_may_return_null=1:leak_check_at_exit=0:symbolize=0:exitcode=99"
    ":max_malloc_fill_size=65536:malloc_fill_byte=65",
    "UBSAN_OPTIONS": "symbolize=0:exitcode=99",
    "MEMSHIFT_STATS": "1",
    "MEMSHIFT_PROVIDER": "host",
    "LC_ALL": "C",
}
_RUN = re.compile(r"^@run (\d+) \d+\n(.*?)\n@(returned|exited|killed) ([^\n]*)", re.M | re.S)
_PROBE = re.compile(r"^probe_offset=(\d+)\n", re.M)
_NOISE = re.compile(r"^(live_blocks=|==\d+==WARNING: AddressSanitizer failed to alloc).*\n", re.M)
_REPORT = re.compile(r"(?:ERROR: \w+Sanitizer|runtime error|^memshift): [^\n]*", re.M)


class BuildError(Exception):
    pass


@dataclass(frozen=True)
class Run:
    output: str
    ending: str
    report: str = ""
    """The first line from a sanitizer or from the runtime."""
    offsets: tuple[int, ...] = ()
    """Where each probed array starts in its page."""
    live_blocks: int = 0
    """The most that any counter saw left. It stays 0 if the program called `exit`."""
    usm_allocations: int = 0


class Toolchain:
    def __init__(self, compiler, folder):
        self._compiler, self._driver = compiler, folder / "driver.o"
        source = Path(__file__).with_name("driver.c")
        self._compile(folder, "-c", f"-I{RUNTIME_DIR / 'src'}", source, "-o", self._driver)
        self._link_flags = ["-fuse-ld=gold", *(f"-Wl,--wrap={name}" for name in _WRAPPED)]
        if "clang" in compiler:
            # Its static sanitizer runtime takes longer to link than a batch takes to run.
            self._link_flags += ["-shared-libasan", f"-Wl,-rpath,{self._clang_runtime(folder)}"]

    def run(self, folder, entries, wanted):
        """The runs of each wanted program, by its index. In run n, the nth allocation fails."""
        table = folder.with_name("entries.c")
        declarations = "".join(f"int {entry}(void);\n" for entry in entries)
        table.write_text(f"{declarations}int (*const entries[])(void) = {{{', '.join(entries)}}};")
        sources = sorted(path.name for path in folder.glob("*.c"))
        sources += sorted(folder.with_name(OUTSIDE).glob("*.c"))
        binary = folder.with_suffix(".bin")
        self._compile(
            folder,
            *(*_SANITIZERS, *(f"-Werror={name}" for name in _ERRORS)),
            *("-Dmain=project_main", f"-D{UNTOLD_MACRO}", f"-I{RUNTIME_INCLUDE_DIR}"),
            *("-I.", *sources, table),
            *(self._driver, *self._link_flags, "-pthread", "-ldl", "-o", binary),
        )
        done = subprocess.run(
            [binary, *map(str, wanted)],
            env=os.environ | _ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            check=True,
        )
        runs = defaultdict(list)
        for index, *parts in _RUN.findall(done.stdout.decode("latin-1")):
            runs[int(index)].append(_parse_run(*parts))
        return runs

    def _clang_runtime(self, folder):
        """`-print-runtime-dir` names a folder that Debian does not have."""
        resources = Path(self._compile(folder, "-print-resource-dir").strip())
        return next(resources.glob("lib/*/libclang_rt.asan*.so")).parent

    def _compile(self, folder, *arguments):
        command = [self._compiler, *arguments]
        environment = os.environ | {"LC_ALL": "C"}
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise BuildError(done.stderr)
        return done.stdout


def _parse_run(text, how, figures):
    status, *counts = map(int, figures.split())
    libc_blocks, runtime_blocks, leaks, usm_allocations = counts or (0, 0, 0, 0)
    report = _REPORT.search(text)
    return Run(
        output=_NOISE.sub("", _PROBE.sub("", text)),
        ending=f"{how} {status}",
        report=report[0] if report else "",
        offsets=tuple(map(int, _PROBE.findall(text))),
        live_blocks=max(libc_blocks, runtime_blocks, leaks, key=abs),
        usm_allocations=usm_allocations,
    )
