"""Judge memshift on fixtures: `python tests/harness.py [-v] [--update] [PATH...]`.

fixtures/README.md describes the directives.
"""

import argparse
import difflib
import io
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from memshift.app.cli.main import main as memshift_main
from memshift.applying import runtime_build

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"
EXPECTATIONS = ("convert", "blocked", "either", "unchanged")
KEYS = (*EXPECTATIONS, "finding", "also", "flags", "has", "lacks", "later")
BY_NAME = ("--array", "--field", "--reaching")
OUTSIDE = "outside/"
DIRECTIVE = re.compile(rb"(?://|#) (%b):(.*)\n" % "|".join(KEYS).encode())
SANITIZED = ["-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-pthread"]
WARNINGS = ["-Wall", "-Wextra"]
ENVIRONMENT = {"ASAN_OPTIONS": "allocator_may_return_null=1", "MEMSHIFT_STATS": "1", "LC_ALL": "C"}
CXX_SUFFIXES = (".cc", ".cpp")
SOURCE_SUFFIXES = (".c", *CXX_SUFFIXES)
HANG_SECONDS = 120


class Wrong(AssertionError):
    """The tool did not do what the fixture says."""


@dataclass(frozen=True)
class Outcome:
    status: int
    stdout: bytes
    stderr: str

    @property
    def text(self):
        return self.stdout.decode(errors="replace") + self.stderr


def memshift(folder, *arguments):
    """Run the command line in this process, which saves starting Python and loading libclang."""
    stdout, stderr = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with chdir(folder), redirect_stdout(stdout), redirect_stderr(stderr):
        try:
            status = memshift_main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
    stdout.flush()
    return Outcome(status, stdout.buffer.getvalue(), stderr.getvalue())


def snapshot(folder):
    """Every file's bytes and every link's target, by relative path."""
    return {
        path.relative_to(folder).as_posix(): (
            os.fsencode(path.readlink()) if path.is_symlink() else path.read_bytes()
        )
        for path in sorted(folder.rglob("*"))
        if (path.is_symlink() or path.is_file()) and ".git" not in path.relative_to(folder).parts
    }


@cache
def runtime_flags():
    return runtime_build.compile_flags(), runtime_build.link_flags()


@dataclass(frozen=True)
class Fixture:
    files: dict
    directives: list
    outside: dict
    """Built with the project, in a folder beside it that memshift is not given."""

    @classmethod
    def read(cls, path):
        contents = snapshot(path) if path.is_dir() else {path.name: path.read_bytes()}
        files, directives = {}, []
        for name, text in contents.items():
            while found := DIRECTIVE.match(text):
                directives.append((found[1].decode(), found[2].decode().strip()))
                text = text[found.end() :]
            files[name] = text
        if any(b'probe.h"' in text for text in files.values()):
            files.setdefault("probe.h", (FIXTURES / "probe.h").read_bytes())
        outside = {name: files.pop(name) for name in list(files) if name.startswith(OUTSIDE)}
        return cls(files, directives, outside)

    def values(self, key):
        return [value for name, value in self.directives if name == key]

    @property
    def expectation(self):
        stated = [(key, value) for key, value in self.directives if key in EXPECTATIONS]
        if len(stated) != 1:
            raise Wrong(f"a fixture needs exactly one of {', '.join(EXPECTATIONS)}")
        return stated[0][0], shlex.split(stated[0][1])

    @property
    def flags(self):
        return shlex.split(" ".join(self.values("flags")))

    @property
    def sources(self):
        """The C and C++ files that no other file includes."""
        included = re.findall(rb'include\s*"(?:.*/)?(.*\.c)"', b"\n".join(self.files.values()))
        names = (name for name in self.files if name.endswith(SOURCE_SUFFIXES))
        return [name for name in names if Path(name).name.encode() not in included]

    def write(self, folder):
        for root, files in ((folder, self.files), (folder.parent, self.outside)):
            for name, text in files.items():
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                (root / name).write_bytes(text)
        if self.flags or any(name.endswith(".h") for name in self.outside):
            (folder / "compile_commands.json").write_text(self._database(folder))

    def edit_later(self, folder):
        """Make the edits that a maintainer would, after the conversion."""
        for edit in self.values("later"):
            old, _, new = edit.encode().partition(b" => ")
            paths = [folder / name for name in self.files if old in (folder / name).read_bytes()]
            if not paths:
                raise Wrong(f"nothing in the {folder.name} matches `later: {edit}`")
            for path in paths:
                path.write_bytes(path.read_bytes().replace(old, new))

    def include_flags(self, folder):
        paths = [*map(Path, self.files), *(folder.parent / name for name in self.outside)]
        return sorted({f"-I{path.parent}" for path in paths if path.suffix == ".h"})

    def _database(self, folder):
        def entry(source):
            flags = flags_for(source, [*self.include_flags(folder), *self.flags])
            compiler = "g++" if source.endswith(CXX_SUFFIXES) else "gcc"
            arguments = [compiler, *flags, "-c", source]
            return {"directory": str(folder), "file": source, "arguments": arguments}

        return json.dumps([entry(source) for source in self.sources])


def flags_for(source, flags):
    """Without the other language's standard."""
    is_cxx = source.endswith(CXX_SUFFIXES)
    return [flag for flag in flags if not flag.startswith("-std=") or ("++" in flag) == is_cxx]


def run(command, folder):
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env=os.environ | ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="backslashreplace",
            timeout=HANG_SECONDS,
        )
    except subprocess.TimeoutExpired as error:
        raise Wrong(f"{command[0]} hangs") from error
    if done.returncode:
        cause = next((line for line in done.stderr.splitlines() if "error" in line.lower()), "")
        name = Path(command[0]).name
        raise Wrong(f"{name} exited {done.returncode}: {cause.strip()}\n{done.stderr}")
    return done


def warnings_in(output):
    """By flag, since the wording holds names that a rewrite may change."""
    lines = re.findall(r"^.*: warning: .*$", output, re.MULTILINE)
    return [(line.rpartition(" [-W")[2].rpartition("warning: ")[2], line) for line in lines]


class Program:
    """A fixture's sources in one folder and one configuration."""

    def __init__(self, fixture, folder, flags):
        self.folder = folder
        outside = [f"../{name}" for name in fixture.outside if name.endswith(SOURCE_SUFFIXES)]
        self.sources = [*fixture.sources, *outside]
        self.flags = [*WARNINGS, *fixture.include_flags(folder), *fixture.flags, *flags]
        self.flags += runtime_flags()[0]
        texts = (fixture.files | fixture.outside).values()
        self.has_main = any(re.search(rb"\bmain\s*\(", text) for text in texts)
        self.gcc_output = ""

    def execute(self):
        """Build with gcc's sanitizers and run. A library is only linked."""
        with tempfile.TemporaryDirectory() as scratch:
            program = os.path.join(scratch, "program")
            kind = [] if self.has_main else ["-shared", "-fPIC"]
            command = ["gcc", *SANITIZED, *kind, *self.sources, *self.flags, "-o", program]
            command += ["-lstdc++"] * any(name.endswith(CXX_SUFFIXES) for name in self.sources)
            self.gcc_output = run([*command, *runtime_flags()[1], "-lm"], self.folder).stderr
            return run([program], scratch) if self.has_main else None

    def clang_output(self):
        output = ""
        for is_cxx in (False, True):
            if sources := [s for s in self.sources if s.endswith(CXX_SUFFIXES) == is_cxx]:
                command = ["clang-19", "-fsyntax-only", "-Qunused-arguments", *sources]
                output += run([*command, *flags_for(sources[0], self.flags)], self.folder).stderr
        return output


def check_no_new_warning(compiler, after, compile_original):
    if warnings := warnings_in(after):
        old = Counter(flag for flag, _ in warnings_in(compile_original()))
        gained = Counter(flag for flag, _ in warnings) - old
        if lines := [line for flag, line in warnings if flag in gained]:
            raise Wrong(f"new warning from {compiler}: {lines[-1]}\n{after}")


def check_behaviour(original, rewritten, heap):
    try:
        expected = original.execute()
    except Wrong as error:
        raise Wrong(f"the fixture itself is broken: {error}") from error
    done = rewritten.execute()
    check_no_new_warning("gcc", rewritten.gcc_output, lambda: original.gcc_output)
    check_no_new_warning("clang", rewritten.clang_output(), original.clang_output)
    if done is None:
        return
    if done.stdout != expected.stdout:
        raise Wrong(f"printed {done.stdout!r}, not {expected.stdout!r}")
    if re.search(r"probe_offset=[1-9]", done.stderr):
        raise Wrong("a probed pointer is not 128-byte aligned")
    if not re.search(r"\blive_blocks=0 ", done.stderr):
        raise Wrong(f"blocks were still live at exit: {done.stderr.strip()[-200:]}")
    if heap and not re.search(rf"\b{heap}_allocations=[1-9]", done.stderr):
        raise Wrong(f"the runtime made no allocation from the {heap} heap")


def check_patterns(fixture, files):
    result = "\n".join(text.decode("latin-1") for name, text in files.items() if name != "probe.h")
    for key in ("has", "lacks"):
        for pattern in fixture.values(key):
            if bool(re.search(pattern, result, re.MULTILINE)) != (key == "has"):
                raise Wrong(f"fails `{key}: {pattern}`")


def patch_between(before, after):
    lines = (
        line
        for name in sorted(before.keys() | after.keys())
        for line in difflib.diff_bytes(
            difflib.unified_diff,
            *(files.get(name, b"").splitlines(keepends=True) for files in (before, after)),
            *(os.fsencode(f"{side}/{name}") for side in "ab"),
            n=0,
        )
    )
    return b"".join(line if line.endswith(b"\n") else line + b"\n" for line in lines)


def check_golden(path, patch, update):
    """Each array fixture that converts has its patch beside it, so that none grows unseen."""
    golden = path.with_suffix(".patch")
    expected = golden.read_bytes() if golden.exists() else b""
    if path.parent != FIXTURES / "arrays" or patch == expected:
        return
    if not update:
        change = patch_between({golden.name: expected}, {golden.name: patch})
        advice = "if that is meant, run `python tests/harness.py --update fixtures/arrays`"
        raise Wrong(f"the patch is not {golden.name}: {advice}\n{change.decode(errors='replace')}")
    if patch:
        golden.write_bytes(patch)
    else:
        golden.unlink()


def codes_in(outcome):
    return re.findall(r"^\S.*?: (?:note: )?([a-z]+(?:-[a-z]+)*): ", outcome.text, re.MULTILINE)


def first_cause(outcome):
    unhelpful = re.compile(r": (note|blocked|convertible|converted): |^memshift: (?!error)|^ |^$")
    return next((line for line in outcome.text.splitlines() if not unhelpful.search(line)), "")


def check_status(expectation, arguments, outcome, changed, fixture):
    if outcome.status not in (0, 3):
        raise Wrong(f"exited {outcome.status}: {first_cause(outcome)}")
    if "Left out after failing verification" in outcome.text:
        raise Wrong(f"the rewrite failed verification: {first_cause(outcome)}")
    # A rule that works site by site may convert some sites and block others.
    may_block = expectation == "either" or fixture.values("finding")
    if expectation == "either":
        expectation = "convert" if changed else "blocked"
    if expectation == "convert" and not changed:
        raise Wrong(f"not converted: {first_cause(outcome)}")
    if expectation in ("blocked", "unchanged") and changed:
        raise Wrong("it had to stay untouched")
    named = any(argument.partition("=")[0] in BY_NAME for argument in arguments)
    allowed = {
        "convert": (0, 3) if may_block else (0,),
        "blocked": (3,) if named else (0, 3),
        "unchanged": (0,),
    }
    if outcome.status not in allowed[expectation]:
        raise Wrong(f"exited {outcome.status}: {first_cause(outcome)}")
    if expectation == "blocked" and "blocked" not in codes_in(outcome):
        raise Wrong("nothing was reported as blocked")
    for code in fixture.values("finding"):
        if code not in codes_in(outcome):
            raise Wrong(f"no finding `{code}`: {first_cause(outcome)}")


def judge(path, scratch, log=None, update=False):
    """Return `converted`, `blocked` or `unchanged`, or raise Wrong. `log` takes the details."""
    fixture = Fixture.read(path)
    expectation, arguments = fixture.expectation
    original, project = scratch / "original", scratch / "project"
    fixture.write(original)
    fixture.write(project)
    before = snapshot(project)
    # Fixtures run side by side, so each takes one core.
    command = ["-j1", *arguments]
    if log:
        log(memshift(project, "diff", *command).stdout.decode(errors="replace"))
    applied = memshift(project, "apply", *command)
    if log:
        log(applied.text)
    after = snapshot(project)
    check_status(expectation, arguments, applied, after != before, fixture)
    if after == before:
        check_golden(path, b"", update)
        return "blocked" if "blocked" in codes_in(applied) else "unchanged"

    check_patterns(fixture, {name: after[name] for name in fixture.files})
    heap = "usm" if re.search(r"\busm\b", " ".join(arguments)) else "aligned"
    # A memshift.toml may choose either heap, and the sites that run may be the blocked ones.
    is_partial = expectation == "either" and "blocked" in codes_in(applied)
    wanted = None if "memshift.toml" in fixture.files or is_partial else heap
    rewritten = shutil.copytree(project, scratch / "rewrite", symlinks=True)
    fixture.edit_later(original)
    fixture.edit_later(rewritten)
    for flags in [[], *map(shlex.split, fixture.values("also"))]:
        programs = (Program(fixture, folder, flags) for folder in (original, rewritten))
        check_behaviour(*programs, wanted)
    again = memshift(project, "apply", *command)
    if snapshot(project) != after:
        raise Wrong(f"a second run changed it again\n{again.text}")
    if again.status not in (0, applied.status):
        raise Wrong(f"a second run exited {again.status}: {first_cause(again)}\n{again.text}")
    check_golden(path, patch_between(before, after), update)
    return "converted"


def find_fixtures(path):
    """A fixture is a source file in a rule's folder, or a folder in it."""
    if path.is_file():
        return [path]
    if path == FIXTURES:
        return [f for rule in sorted(path.iterdir()) if rule.is_dir() for f in find_fixtures(rule)]
    stated = [key for key, _ in Fixture.read(path).directives if key in EXPECTATIONS]
    if path.parent != FIXTURES and len(stated) <= 1:
        return [path]
    children = (c for c in sorted(path.iterdir()) if c.is_dir() or c.suffix in SOURCE_SUFFIXES)
    return [fixture for child in children for fixture in find_fixtures(child)]


def report(path, verbose, update):
    details = []
    with tempfile.TemporaryDirectory() as scratch:
        try:
            word = judge(path, Path(scratch), details.append if verbose else None, update)
            why = ""
        except Wrong as error:
            word, why = "WRONG", str(error)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            summary = f"{error!r} at {Path(place.filename).name}:{place.lineno}"
            word, why = "CRASHED", f"{summary}\n{traceback.format_exc()}"
    why = why if verbose else why.partition("\n")[0]
    return word, "".join(details) + f"{word:10}{path.parent.name}/{path.name} {why}".rstrip()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, default=[FIXTURES], metavar="PATH")
    parser.add_argument("-v", "--verbose", action="store_true", help="show the diff and the report")
    parser.add_argument("--update", action="store_true", help="write the golden patches anew")
    parser.add_argument("-j", "--jobs", type=int, help="fixtures at a time")
    arguments = parser.parse_args()
    for path in arguments.paths:
        if not path.exists():
            parser.error(f"{path}: no such fixture")
    for compiler in ("gcc", "clang-19"):
        if not shutil.which(compiler):
            parser.error(f"{compiler} is missing: run scripts/setup")
    fixtures = [fixture for path in arguments.paths for fixture in find_fixtures(path.resolve())]
    runtime_flags()
    tally = Counter()
    with ProcessPoolExecutor(arguments.jobs) as pool:
        judging = partial(report, verbose=arguments.verbose, update=arguments.update)
        for word, text in pool.map(judging, fixtures):
            tally[word] += 1
            print(text, flush=True)
    print(", ".join(f"{count} {word.lower()}" for word, count in sorted(tally.items())))
    return 1 if not fixtures or tally["WRONG"] or tally["CRASHED"] else 0


if __name__ == "__main__":
    sys.exit(main())
