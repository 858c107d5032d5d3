"""`init`: a first `memshift.toml`, written from a scan."""

import os
import shlex
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from memshift.applying.edits.disk import replace_file
from memshift.applying.edits.places import place_of
from memshift.core.errors import MemshiftError
from memshift.core.model import ArrayReport, FieldReport, Progress
from memshift.project.build_systems import BuildSystem, find_build_systems
from memshift.project.config import CONFIG_NAME
from memshift.project.database import DATABASE_NAME
from memshift.project.model import Project
from memshift.project.options import Options
from memshift.project.placement import profiles
from memshift.project.tree import walk_project
from memshift.report import field_text
from memshift.report.result import Result
from memshift.report.terminal import printable
from memshift.report.wording import count

_WIDTH = 100


@dataclass(frozen=True, kw_only=True)
class Started:
    path: Path
    scan: Result
    summary: str
    """What was written, and what to do next."""


def write_database(project: Project, options: Options, progress: Progress) -> Path:
    from memshift.applying.verify.recording import record_database

    assert options.build
    if options.database is not None:
        raise MemshiftError("--build records a compile database, so it cannot be combined with -p")
    contents, path = record_database(project, options.build, progress), project.root / DATABASE_NAME
    if path.is_symlink():  # what it leads to is a build folder's own
        path.unlink()
    replace_file(path, contents)
    return path


def write_starter_config(project: Project, scan: Result, options: Options) -> Started:
    system = next(iter(find_build_systems(walk_project(project.root, project.scope))), None)
    advice = _database_advice(scan, system)
    lines = [
        *_comment("Written by `memshift init`. An option on the command line wins over this file."),
        "version = 1",
        "",
        *_arrays(scan.arrays),
        *_fields(scan.fields),
        *_other_rules(scan),
        *_project(project, options, system, advice),
    ]
    path = place_of(project.root, CONFIG_NAME)
    replace_file(path, "".join(line + "\n" for line in lines).encode())
    statuses = [array.status for array in scan.arrays]
    listed = count(len({unit.path for unit in project.units if unit.listed}), "source")
    proposed = sum(map(field_text.is_movable, scan.fields))
    summary = [
        *[f"Wrote {project.root / DATABASE_NAME}, for {listed}."] * bool(options.build),
        f"Wrote {path}: {count(statuses.count('convertible'), 'trailing array')} to convert, "
        f"{statuses.count('blocked'):,} blocked.",
        *[f"It proposes {count(proposed, 'field')} to move."] * bool(proposed),
        *filter(None, [advice]),
        "Read it, then run `memshift diff` to see the changes and `memshift apply` to make them.",
    ]
    return Started(path=path, scan=scan, summary="\n".join(summary))


def _database_advice(scan: Result, system: BuildSystem | None) -> str:
    if not any(note.code == "inferred-flags" for note in scan.notes):
        return ""
    recording = f"memshift init --force --build {shlex.quote(system.build) if system else 'CMD'}"
    command = (system and system.make_database) or recording
    how = f"With {system.name}, run" if system else "Run"
    return f"There is no {DATABASE_NAME}, so flags are guessed. {how} `{command}` to get one."


def _comment(text: str, indent: str = "") -> list[str]:
    prefix = indent + "# "
    return textwrap.wrap(
        printable(text),
        _WIDTH,
        initial_indent=prefix,
        subsequent_indent=prefix,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _quoted(text: str) -> str:
    import tomlkit  # only `init` should wait for it

    # TOML cannot hold a byte that is not UTF-8.
    return tomlkit.string(text.encode(errors="backslashreplace").decode()).as_string()


def _arrays(arrays: Sequence[ArrayReport]) -> Iterator[str]:
    yield from _comment('The trailing arrays to convert. "STRUCT.FIELD=NEW" also renames one.')
    yield "arrays = ["
    namesakes: dict[str, list[ArrayReport]] = defaultdict(list)
    for array in arrays:
        namesakes[array.name].append(array)
    for name, group in namesakes.items():
        for array in group:
            yield from _comment(f"{array.path}:{array.line}: {_verdict(array)}", "    ")
        # A name asks for every struct that has it, and a blocked one would then fail each run.
        is_off = any(array.status == "blocked" for array in group)
        yield f"    {'# ' * is_off}{_quoted(name)},"
    yield "]"
    yield from (
        "# Or every one that can be converted, also in new code:",
        "# all_arrays = true",
        "",
    )


def _verdict(array: ArrayReport) -> str:
    if array.status == "converted":
        return "already converted"
    if array.status == "blocked":
        first = array.blockers[0]
        cause = first.message.partition("\n")[0]
        return f"blocked by {first.code} at {first.path}:{first.line}: {cause}"
    uses = {"access": array.accesses, "allocation": array.allocations, "free": array.frees}
    return ", ".join(count(number, noun) for noun, number in uses.items())


def _fields(fields: Sequence[FieldReport]) -> Iterator[str]:
    """They are proposed and not asked for, since who frees each has not been looked at."""
    yield from _comment(
        "The data to move, with every allocation that it can hold. Uncomment yours."
    )
    yield "fields = ["
    for each in (each for each in fields if each.kind != "trailing-array"):
        origins = "; ".join(field_text.origin_lines(each))
        yield from _comment(
            f"{each.path}:{each.line}: {field_text.verdict(each)}: {origins}", "    "
        )
        if field_text.is_movable(each) or each.shareable == "all":
            yield f"    # {_quoted(each.name)},"
    yield from ("]", "# Or all that reaches these functions:", '# reaching = ["cudaMemcpy"]', "")


def _other_rules(scan: Result) -> Iterator[str]:
    yield from _comment("Move the malloc family too. `memshift scan --malloc` lists its sites.")
    yield from ("# malloc = true", "")
    if scan.fences:
        yield from _comment(f"Update fence calls. The scan found {len(scan.fences):,}.")
        yield from ("# fences = true", "")
    if scan.local_memory:
        kernels = count(len(scan.local_memory), "kernel")
        yield from _comment(
            f"Fuse the local arguments of OpenCL kernels. The scan found {kernels}."
        )
        yield from ("# pack_local = true", "")
    yield from _comment(f"How blocks are aligned: {', '.join(profiles())}.")
    yield '# profile = "gpu-cache-line"'
    yield from _comment('Their heap: "aligned", or "usm" for unified shared memory.')
    yield from ('# memory = "aligned"', "")
    if any(blocker.code == "public-layout" for blocker in scan.blockers):
        yield from _comment("Convert structs in public headers too. Their users must be rebuilt.")
        yield from ("# break_abi = true", "")


def _project(
    project: Project, options: Options, system: BuildSystem | None, advice: str
) -> Iterator[str]:
    yield from _comment("Code to leave alone, as patterns of .gitignore. It is still analysed.")
    yield from ('# exclude = ["third_party/"]', "")
    yield from _comment(advice or f"The folder of {DATABASE_NAME}, if it is in no usual place.")
    if options.database is None:
        yield '# database = "build"'
    else:
        yield f"database = {_quoted(os.path.relpath(options.database, project.root))}"
    yield ""
    yield from _comment("`apply` always compiles a copy. With these it also builds and tests it.")
    yield f"# build = {_quoted(options.build or (system.build if system else 'make'))}"
    yield f"# test = {_quoted((system and system.test) or 'make check')}"
