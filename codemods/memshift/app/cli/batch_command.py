"""`batch`, with its progress bar."""

import argparse
import sys
from collections.abc import Sequence

from memshift.app.batch import api
from memshift.app.cli.console import BLOCKED
from memshift.app.cli.meter import Meter
from memshift.core.progress import stage
from memshift.project.rule_flags import options_from
from memshift.report.batch_reports import render_batch_json, render_batch_table, tally
from memshift.report.terminal import Style


def batch(arguments: argparse.Namespace) -> int:
    with Meter() as meter, stage("migrating") as migrating:

        def watch(results: Sequence[api.RepositoryResult], total: int) -> None:
            migrating.done, migrating.total = len(results), total
            migrating.detail = tally(results)
            if results and not results[-1].reused and not meter.has_bar:
                meter.tell(f"{len(results):,}/{total:,} {results[-1].name}: {results[-1].status}")

        result = api.run_batch(
            arguments.manifest,
            options_from(arguments),
            output=arguments.output,
            configure=arguments.configure,
            branch=arguments.branch,
            timeout=arguments.timeout,
            scheduler=arguments.scheduler,
            fresh=arguments.fresh,
            watch=watch,
        )
    if arguments.format == "json":
        sys.stdout.write(render_batch_json(result))
    else:
        sys.stdout.write(render_batch_table(result, Style.of(sys.stdout)))
    return 0 if result.ok else BLOCKED
