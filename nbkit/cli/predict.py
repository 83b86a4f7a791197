"""``nbkit predict``: a model's answers for a file of any size."""

import argparse
import sys
from typing import Any

from nbkit.cli.arguments import BAD_INPUT, DRIFTED, add_reading_options, reading_options, require_writable
from nbkit.errors import counted, require_whole

_EXIT_CODES = (
    f"The output appears whole or not at all. The exit code is 0, {BAD_INPUT} for bad input, {DRIFTED} for drift "
    "with --fail-on-drift, and 1 for any other failure."
)


def add_command(commands: Any) -> None:
    predict = commands.add_parser("predict", help="score a file of any size", epilog=_EXIT_CODES)
    add = predict.add_argument
    add("model", help="a model's file")
    add("file", nargs="+", help="a table that nk.load reads: a path, a glob or a URL")
    add("-o", "--output", required=True, metavar="OUT", help="a .csv, .csv.gz or .parquet file")
    add("--keep", action="extend", nargs="+", metavar="COLUMN", help="columns to copy; by default the ids")
    add("--reasons", type=int, default=0, metavar="N", help="add the N strongest reasons for each row")
    add("--method", choices=["shapley", "lime"], help="for reasons; by default shapley where it is exact")
    add("--level", type=float, default=0.9, help="of the intervals, if the model has them (0.9)")
    add("--fail-on-drift", action="store_true", help="write nothing if the rows have drifted")
    add("--trusted", action="store_true", help="allow a model that holds Python code")
    add_reading_options(predict)
    predict.set_defaults(run=_run, bad_input=BAD_INPUT, when_stopped="Nothing was written.")


def _run(options: argparse.Namespace) -> int:
    from nbkit.cli.scoring import Answers, DriftRefused, FileScorer
    from nbkit.data.loading import read_options
    from nbkit.data.reading.notes import Notes
    from nbkit.data.reading.sources.locations import resolve_sources
    from nbkit.data.streaming import require_table_name
    from nbkit.models.loading import load_model

    require_table_name(options.output)
    require_whole("--reasons", options.reasons, 0)
    sources = resolve_sources(options.file)
    require_writable(options.output, [options.model, options.names, *(each.location for each in sources)])
    model = load_model(options.model, trusted=options.trusted)
    reading = read_options(Notes(), None, like=model, drop=None, **reading_options(options))
    answers = Answers(model, options.reasons, options.method, options.level)
    try:
        drift = FileScorer(answers, sources, reading, options.keep).write(
            options.output, options.fail_on_drift
        )
    except DriftRefused as refusal:
        print(
            f"{refusal.drift}\nnbkit: error: The rows have drifted, so nothing was written.", file=sys.stderr
        )
        return DRIFTED
    method = f", with reasons by {answers.method}" if options.reasons else ""
    print(f"Wrote {counted(drift.rows, 'row')} to {options.output}{method}.", flush=True)
    print(drift, file=sys.stderr if drift.drifted else sys.stdout)
    return 0
