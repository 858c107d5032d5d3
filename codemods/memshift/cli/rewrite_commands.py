"""`scan`, `diff` and `apply`: options in, a report and an exit status out."""

import argparse
import sys
from dataclasses import fields

from memshift import api
from memshift.report.json_report import render_json
from memshift.report.terminal import Style, printable
from memshift.report.text import render_text

_FOUND_CHANGES = 1
_BLOCKED = 3


def run(arguments: argparse.Namespace) -> int:
    command = arguments.command
    names = {field.name for field in fields(api.Options)}
    options = api.Options(**{k: v for k, v in vars(arguments).items() if k in names})
    if command == "scan":
        result = api.scan(arguments.paths, options)
    elif command == "diff":
        verify = any((arguments.verify, options.build, options.test, options.leaks))
        result = api.diff(arguments.paths, options, verify=verify, progress=_show_progress)
    else:
        result = api.apply(arguments.paths, options, progress=_show_progress)

    if arguments.format == "json":
        sys.stdout.write(render_json(result, command))
    elif command == "diff":
        sys.stdout.buffer.write(result.patch)
        sys.stdout.flush()
        sys.stderr.write(render_text(result, command, Style.of(sys.stderr)))
    else:
        sys.stdout.write(render_text(result, command, Style.of(sys.stdout)))

    if command != "scan" and not result.ok:
        return _BLOCKED
    return _FOUND_CHANGES if command == "diff" and result.files else 0


def _show_progress(message: str) -> None:
    print(f"memshift: {printable(message)}", file=sys.stderr)
