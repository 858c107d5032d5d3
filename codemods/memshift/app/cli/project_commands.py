"""`check`, `init` and `undo`."""

import argparse
import sys

from memshift.app import api
from memshift.app.cli.console import BLOCKED, FOUND_CHANGES, say
from memshift.app.cli.meter import Meter
from memshift.project.rule_flags import options_from
from memshift.report.annotations import annotate_check, render_annotations
from memshift.report.check_text import render_check, render_notes
from memshift.report.json_report import render_check_json
from memshift.report.terminal import Style, printable, printable_lines
from memshift.report.wording import count, some


def check(arguments: argparse.Namespace) -> int:
    with Meter() as meter:
        result = api.check(
            arguments.paths,
            options_from(arguments),
            fix=arguments.fix,
            baseline=arguments.baseline,
            write_baseline=arguments.write_baseline,
            progress=meter.tell,
        )
    if arguments.format == "json":
        sys.stdout.write(render_check_json(result))
    elif arguments.format != "text":
        sys.stdout.write(render_annotations(arguments.format, result.root, annotate_check(result)))
    elif arguments.write_baseline:
        accepted = count(result.accepted, "violation")
        print(f"Accepted {accepted} in {printable(str(result.baseline))}. Commit that file.")
    else:
        say(render_notes(result, Style.of(sys.stderr)))
        sys.stdout.write(render_check(result, Style.of(sys.stdout)))
    if not result.ok:
        return BLOCKED
    return FOUND_CHANGES if result.violations else 0


def init(arguments: argparse.Namespace) -> int:
    options = options_from(arguments)
    with Meter() as meter:
        started = api.init(arguments.path, options, force=arguments.force, progress=meter.tell)
    print(printable_lines(started.summary, ""))
    return 0


def undo(arguments: argparse.Namespace) -> int:
    with Meter() as meter:
        files = api.undo(arguments.path, progress=meter.tell)
    print(f"Restored {count(len(files), 'file')}: {some(files)}." if files else "Nothing to undo.")
    return 0
