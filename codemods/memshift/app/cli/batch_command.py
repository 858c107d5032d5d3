"""`batch`, with its progress bar."""

import argparse
import shutil
import sys
from collections.abc import Sequence

from memshift.app.batch import api
from memshift.app.cli.console import BLOCKED, show_progress
from memshift.project.rule_flags import options_from
from memshift.report.batch_reports import render_batch_json, render_batch_table, tally
from memshift.report.terminal import Style

_BAR_WIDTH = 30
_CLEAR_LINE = "\r\x1b[K"


def batch(arguments: argparse.Namespace) -> int:
    has_bar = sys.stderr.isatty()
    try:
        result = api.run_batch(
            arguments.manifest,
            options_from(arguments),
            output=arguments.output,
            configure=arguments.configure,
            branch=arguments.branch,
            timeout=arguments.timeout,
            scheduler=arguments.scheduler,
            fresh=arguments.fresh,
            watch=_draw_bar if has_bar else _log_latest,
        )
    finally:
        sys.stderr.write(_CLEAR_LINE * has_bar)
        sys.stderr.flush()
    if arguments.format == "json":
        sys.stdout.write(render_batch_json(result))
    else:
        sys.stdout.write(render_batch_table(result, Style.of(sys.stdout)))
    return 0 if result.ok else BLOCKED


def _draw_bar(results: Sequence[api.RepositoryResult], total: int) -> None:
    filled = "#" * (_BAR_WIDTH * len(results) // total)
    line = f"[{filled:-<{_BAR_WIDTH}}] {len(results):,}/{total:,} {tally(results)}"
    sys.stderr.write(_CLEAR_LINE + line[: shutil.get_terminal_size().columns - 1])
    sys.stderr.flush()


def _log_latest(results: Sequence[api.RepositoryResult], total: int) -> None:
    if results and not results[-1].reused:
        show_progress(f"{len(results):,}/{total:,} {results[-1].name}: {results[-1].status}")
