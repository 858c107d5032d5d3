"""`scan`, `diff` and `apply`: options in, a report and an exit status out."""

import argparse
import os
import re
import sys
from pathlib import Path

from memshift.app import api
from memshift.app.cli.console import BLOCKED, FOUND_CHANGES, line, say
from memshift.app.cli.meter import Meter
from memshift.applying.edits.disk import replace_file
from memshift.core.errors import MemshiftError
from memshift.project.rule_flags import options_from
from memshift.project.tree import is_code
from memshift.report.annotations import annotate_result, render_annotations
from memshift.report.json_report import render_json
from memshift.report.terminal import Style
from memshift.report.text import Command, render_text

_REVIEW_PAGE = re.compile(rb"<!DOCTYPE html>.*<title>memshift review", re.DOTALL | re.IGNORECASE)
_LONGEST_HEAD = 4096


def run(arguments: argparse.Namespace) -> int:
    command: Command = arguments.command
    page = Path(arguments.html) if command != "scan" and arguments.html else None
    if page:  # before anything is written
        _check_page(page)
    with Meter() as meter:
        result = _result(arguments, meter)
    _print(result, command, arguments.format)
    if page:
        from memshift.report.review_page import render_review_page

        replace_file(page, render_review_page(result, command))
        say(line(f"wrote the review to {page}"))
    if command != "scan" and not result.ok:
        return BLOCKED
    return FOUND_CHANGES if command == "diff" and result.files else 0


def _check_page(page: Path) -> None:
    if page.is_dir() or not os.path.isdir(page.parent):
        raise MemshiftError(f"--html {page}: name a file in a folder that exists")
    if page.is_file():
        with page.open("rb") as file:
            start = file.read(_LONGEST_HEAD)
        # mktemp and the shell's `>` make an empty file first.
        is_placeholder = not start and not is_code(page.resolve().name)
        if not (is_placeholder or _REVIEW_PAGE.match(start)):
            raise MemshiftError(f"--html {page}: that file exists, and is no earlier review page")


def _result(arguments: argparse.Namespace, meter: Meter) -> api.Result:
    options = options_from(arguments)
    if arguments.command == "scan":
        return api.scan(arguments.paths, options, progress=meter.tell)
    if arguments.command == "diff":
        verify = any((arguments.verify, options.build, options.test, options.leaks))
        return api.diff(arguments.paths, options, verify=verify, progress=meter.tell)
    from memshift.app.cli.interactive import ask_about_each

    choose = meter.paused()(ask_about_each) if arguments.interactive else None
    return api.apply(arguments.paths, options, choose=choose, progress=meter.tell)


def _print(result: api.Result, command: Command, form: str) -> None:
    if form == "json":
        sys.stdout.write(render_json(result, command))
    elif form != "text":
        annotations = annotate_result(result, is_written=command == "apply")
        sys.stdout.write(render_annotations(form, result.root, annotations))
    elif command == "diff":
        if sys.stdout.isatty():
            from memshift.report.review_text import render_changes

            sys.stdout.write(render_changes(result, Style.of(sys.stdout)))
        else:
            sys.stdout.buffer.write(result.patch)
        sys.stdout.flush()
        say(render_text(result, command, Style.of(sys.stderr)))
    else:
        sys.stdout.write(render_text(result, command, Style.of(sys.stdout)))
