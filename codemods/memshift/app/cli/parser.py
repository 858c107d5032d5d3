"""The command line's grammar."""

import argparse

from memshift.project.rule_flags import add_rules

_EXIT_STATUS = (
    "exit status: 0 done, or nothing to do; 1 diff or check found changes; 2 bad usage or input; "
    "3 something asked for was blocked or failed verification"
)
_FORMATS = ("text", "json", "sarif", "github")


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

    _add_init(command("init", "write a commented memshift.toml from a scan"))
    scan = command("scan", "show what can be converted, and what blocks the rest")
    diff = command("diff", "show the changes, or pipe them as a patch, and write nothing")
    apply = command("apply", "verify the changes by compiling a copy, then write them")
    undo = command("undo", "restore the files that the last apply changed")
    check = command("check", "for hooks and CI: report what the rules would change")
    for rewriter in (scan, diff, apply, check):
        add_rules(rewriter)
        _add_project_options(rewriter)
    _add_verification(diff).add_argument(
        "--verify", action="store_true", help="compile a copy first; the three above imply it"
    )
    _add_verification(apply)
    for rewriter in (diff, apply):
        add = rewriter.add_argument
        add("--html", metavar="FILE", help="also write the review as one web page")
        add("--vendor", metavar="DIR", help="copy the runtime to DIR, and wire it into the build")
    apply.add_argument(
        "-i", "--interactive", action="store_true", help="accept or skip each change"
    )
    undo.add_argument("path", nargs="?", default=".", metavar="PATH", help="a place in the project")
    _add_check(check)
    _add_batch(command("batch", "migrate each repository of a manifest, in a clone"))

    runtime = command("runtime", "print the flags to build against the runtime, or export it")
    runtime.add_argument("--cflags", action="store_true", help="print the compiler flags")
    runtime.add_argument("--libs", action="store_true", help="print the linker flags")
    runtime.add_argument("--export", metavar="DIR", help="copy its sources and build files to DIR")

    explain = command("explain", "say what a finding means, with an example and the remedy")
    explain.add_argument("code", nargs="?", metavar="CODE", help="leave it out to list them all")
    return parser


def _add_project_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="limits what is asked for (default: this folder)")
    _add_analysis_options(parser)
    add("--format", choices=_FORMATS, default="text", help="of the report (default: text)")


def _add_analysis_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-p", dest="database", metavar="DIR", help="the folder of compile_commands.json")
    add("-j", "--jobs", type=int, metavar="N", help="parallel jobs (default: every usable CPU)")
    add("--no-cache", dest="cache", action="store_false", help="reuse nothing from earlier runs")


def _add_verification(parser: argparse.ArgumentParser) -> "argparse._ArgumentGroup":
    group = parser.add_argument_group("verification")
    group.add_argument("--build", metavar="CMD", help="also build the copy, before and after")
    group.add_argument("--test", metavar="CMD", help="also test the copy, before and after")
    group.add_argument(
        "--leaks",
        action=argparse.BooleanOptionalAction,
        help="--test must compare leaks, or must not (default: it does where it can)",
    )
    return group


def _add_init(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", nargs="?", default=".", metavar="PATH", help="the project")
    parser.add_argument("--build", metavar="CMD", help="record compile_commands.json from this")
    parser.add_argument("--force", action="store_true", help="replace those files if they exist")
    _add_analysis_options(parser)


def _add_check(parser: argparse.ArgumentParser) -> None:
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--fix", action="store_true", help="verify and write the changes, in whichever files")
    mode("--write-baseline", action="store_true", help="accept all that the project has now")
    source = parser.add_mutually_exclusive_group().add_argument
    source("--baseline", metavar="FILE", default=True, help="default: memshift-baseline.json")
    source("--no-baseline", dest="baseline", action="store_false", help="accept nothing")
    _add_verification(parser)


def _add_batch(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("manifest", metavar="MANIFEST", help="a TOML file that lists the repositories")
    add("-o", "--output", metavar="DIR", default="memshift-batch", help="default: %(default)s")
    add("--branch", metavar="NAME", help="also commit each result to this branch of a clone")
    add("-j", "--jobs", type=int, metavar="N", help="repositories at a time (default: each CPU)")
    add("--scheduler", metavar="ADDRESS", help="run the jobs on this Dask scheduler's workers")
    add("--fresh", action="store_true", help="also redo what an earlier run finished")
    add("--format", choices=_FORMATS[:2], default="text", help="of the summary (default: text)")
    add = parser.add_argument_group("for repositories that do not set their own").add_argument
    add("--timeout", type=float, metavar="SECONDS", help="the time limit (default: 1800)")
    add("--configure", metavar="CMD", help="run this in the clone first")
    add("--vendor", metavar="DIR", help="copy the runtime to DIR, and wire it into the build")
    _add_verification(parser)
    add_rules(parser)
