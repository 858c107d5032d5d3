"""The `memshift` command. Each subcommand imports only what it needs, to start fast."""

import argparse
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from memshift.app.cli.console import (
    BAD_INPUT,
    FAILED_AFTER_WRITING,
    INTERNAL_ERROR,
    discard,
    line,
    say,
)
from memshift.app.cli.parser import build_parser
from memshift.core.collector import seldom_collecting
from memshift.core.errors import MemshiftError
from memshift.core.interrupts import Interrupted, interruptible
from memshift.core.writes import has_written
from memshift.report.terminal import Style, printable, printable_lines

_KILLED_BY = 128
_SIGPIPE = 13


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None and sys.getfilesystemencoding() != "utf-8" and not sys.flags.utf8_mode:
        # Sources, databases and configurations name files in UTF-8, whatever the locale says.
        os.execv(sys.executable, [sys.executable, "-Xutf8", "-Pm", "memshift", *sys.argv[1:]])
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    has_written.clear()
    try:
        with interruptible(), seldom_collecting():
            status = _dispatch(_parse(argv))
            if argv is None:
                gc.freeze()  # the process is about to end, and need not free its objects first
        sys.stdout.flush()
        return status
    except MemshiftError as error:
        return _fail(str(error))
    except BrokenPipeError:
        discard(sys.stdout)
        return _KILLED_BY + _SIGPIPE
    except OSError as error:
        if error.filename is None:
            discard(sys.stdout)
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except KeyboardInterrupt as stop:
        say(line("interrupted"))
        return _KILLED_BY + (stop.number if isinstance(stop, Interrupted) else signal.SIGINT)
    except Exception:
        # Python would exit with 1, which a script takes for "diff found changes".
        sys.excepthook(*sys.exc_info())
        say(line("internal error: this is a fault in memshift"))
        return INTERNAL_ERROR


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = build_parser()
    arguments, rest = parser.parse_known_args(argv)
    # argparse takes only the first run of paths, and leaves those that follow an option.
    if rest and (not hasattr(arguments, "paths") or any(word[:1] == "-" for word in rest)):
        parser.error(f"unrecognized arguments: {printable(' '.join(rest))}")
    if rest:
        arguments.paths += rest
    if not arguments.command and not arguments.version:
        parser.print_help(sys.stderr)
        parser.exit(BAD_INPUT)
    return arguments


def _dispatch(arguments: argparse.Namespace) -> int:
    if arguments.version:
        from importlib.metadata import version

        print(f"memshift {version('memshift')}")
    elif arguments.command == "runtime":
        _runtime(arguments.cflags, arguments.libs, arguments.export)
    elif arguments.command == "explain":
        _explain(arguments.code)
    elif arguments.command in ("check", "init", "undo"):
        from memshift.app.cli.project_commands import check, init, undo

        return {"check": check, "init": init, "undo": undo}[arguments.command](arguments)
    elif arguments.command == "batch":
        from memshift.app.cli.batch_command import batch

        return batch(arguments)
    else:
        from memshift.app.cli.rewrite_commands import run

        return run(arguments)
    return 0


def _runtime(cflags: bool, libs: bool, export: str | None) -> None:
    if not (cflags or libs or export):
        raise MemshiftError("`memshift runtime` needs --cflags, --libs or --export DIR")
    if export and (cflags or libs):
        raise MemshiftError("--cflags and --libs describe the installed runtime, not an export")
    from memshift.applying import runtime_build
    from memshift.core.processes import join_command
    from memshift.project.compilers import configured_compiler

    if export:
        runtime_build.export_runtime(Path(export))
        has_written.set()
        print(f"Exported the runtime to {printable(export)}.")
        return
    flags = runtime_build.compile_flags() if cflags else []
    if libs:
        flags += runtime_build.link_flags(configured_compiler("c"))
    sys.stdout.buffer.write(os.fsencode(join_command(flags)) + b"\n")


def _explain(code: str | None) -> None:
    from memshift.core.catalog import explain, explanations
    from memshift.report.explanations import render_explanation, render_index

    if code is None:
        sys.stdout.write(render_index(explanations().values()))
    else:
        sys.stdout.write(render_explanation(explain(code), Style.of(sys.stdout)))


def _fail(message: str) -> int:
    label = Style.of(sys.stderr).paint("error:", "red")
    say(f"memshift: {label} {printable_lines(message, '    ')}\n")
    if not has_written.is_set():
        return BAD_INPUT
    say(line("files had been written before this error"))
    return FAILED_AFTER_WRITING
