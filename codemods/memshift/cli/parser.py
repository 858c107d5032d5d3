"""The command line's grammar."""

import argparse
from typing import Any

from memshift.cli.kernel_options import add_kernel_options

_EXIT_STATUS = (
    "exit status: 0 done, or nothing to do; 1 diff found changes; 2 bad usage or input; "
    "3 something asked for was blocked or failed verification"
)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="memshift",
        description="Make old C ready to share memory with a GPU.",
        epilog=_EXIT_STATUS,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="store_true", help="print the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    scan = command("scan", "show what can be converted, and what blocks the rest")
    diff = command("diff", "print a patch for `git apply`, and write nothing")
    apply = command("apply", "verify the changes by compiling a copy, then write them")
    for rewriter in (scan, diff, apply):
        _add_rules(rewriter)
        _add_project_options(rewriter)
    _add_verification(diff).add_argument(
        "--verify", action="store_true", help="compile a copy first; the three above imply it"
    )
    _add_verification(apply)

    runtime = command("runtime", "print the flags to build against the runtime, or export it")
    runtime.add_argument("--cflags", action="store_true", help="print the compiler flags")
    runtime.add_argument("--libs", action="store_true", help="print the linker flags")
    runtime.add_argument("--export", metavar="DIR", help="copy its sources and build files to DIR")

    explain = command("explain", "say what a finding means, with an example and the remedy")
    explain.add_argument("code", nargs="?", metavar="CODE", help="leave it out to list them all")
    return parser


def _repeatable(destination: str, metavar: str) -> dict[str, Any]:
    return {"action": "append", "default": [], "dest": destination, "metavar": metavar}


def _alignment(text: str) -> int | str:
    """What is no number goes on as text, to be judged with the same words as in the config."""
    try:
        return int(text, 0)
    except ValueError:
        return text


def _add_rules(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("rules").add_argument
    add(
        "--array",
        **_repeatable("arrays", "STRUCT.FIELD[=NEW]"),
        help="convert this trailing array, and with NEW rename it; repeatable",
    )
    add("--all-arrays", action="store_true", help="convert every trailing array that can be")
    add("--malloc", action="store_true", help="move the malloc family to the runtime")
    add(
        "--malloc-function",
        **_repeatable("malloc_functions", "GLOB"),
        help="--malloc, but only inside these functions; repeatable",
    )
    add(
        "--malloc-type",
        **_repeatable("malloc_types", "TYPE"),
        help="--malloc, but only for elements of this type; repeatable",
    )
    add("--round-buffers", action="store_true", help="round the sizes given to clCreateBuffer")
    add(
        "--layout",
        choices=("separate", "inline"),
        help="give each array a block of its own (default), or align it inside its header's block",
    )
    add("--break-abi", action="store_true", help="convert structs in public headers too")

    add = parser.add_argument_group("placement").add_argument
    add("--memory", choices=("aligned", "usm"), help="the heap to use (default: aligned)")
    add("--align", type=_alignment, metavar="N|page", help="a power of two (default: 128)")
    add("--profile", metavar="NAME", help="gpu-cache-line, opencl-zero-copy or metal")
    add_kernel_options(parser)


def _add_project_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="limits what is asked for (default: this folder)")
    add("-p", dest="database", metavar="DIR", help="the folder of compile_commands.json")
    add("-j", "--jobs", type=int, metavar="N", help="parallel jobs (default: every usable CPU)")
    add("--no-cache", dest="cache", action="store_false", help="reuse nothing from earlier runs")
    add("--format", choices=("text", "json"), default="text", help="of the report (default: text)")


def _add_verification(parser: argparse.ArgumentParser) -> "argparse._ArgumentGroup":
    group = parser.add_argument_group("verification")
    group.add_argument("--build", metavar="CMD", help="also build the copy, before and after")
    group.add_argument("--test", metavar="CMD", help="also test the copy, before and after")
    group.add_argument("--leaks", action="store_true", help="fail if the tests leak more after")
    return group
