"""``nbkit search``: from a file to a model and its report."""

import argparse
from pathlib import Path
from typing import Any

import nbkit as nk
from nbkit.cli.arguments import BAD_INPUT, add_reading_options, reading_options, require_writable
from nbkit.errors import InputError, counted, unknown


def add_command(commands: Any) -> None:
    search = commands.add_parser("search", help="find a model for a file, and write it with its report")
    add = search.add_argument
    add("file", nargs="+", help="a table that nk.load reads: a path, a glob or a URL")
    add("--target", required=True, metavar="COLUMN", help="the column to predict")
    add("-o", "--output", required=True, metavar="MODEL", help="the model's file")
    add("--report", metavar="FILE", help="the report's page; by default the model's name with .html")
    add("--budget", type=float, metavar="SECONDS", help="search for so long")
    add("--trials", type=int, metavar="N", help="the most trials to run")
    add("--learner", action="extend", nargs="+", metavar="NAME", help="by default the portfolio's")
    add("--grid", metavar="FILE", help="a JSON grid file, in place of the portfolio")
    add("--task", choices=["classification", "regression"], help="by default inferred")
    add("--positive", metavar="LABEL", help="the class of interest")
    add("--metric", help="by default logloss or rmse")
    add(
        "--test-size", type=float, default=0.2, metavar="SHARE", help="the rows held out for the report (0.2)"
    )
    add("--time", metavar="COLUMN", help="hold out later rows; by default decided")
    add("--groups", metavar="COLUMN", help="hold out whole groups; by default decided")
    add("--independent", action="store_true", help="look for no time, groups or copies")
    add("--drop", action="extend", nargs="+", metavar="COLUMN", help="columns to leave out")
    add("--include-rows", action="store_true", help="allow a model that keeps training rows, such as an SVM")
    add("--quiet", action="store_true", help="show no progress bar")
    add_reading_options(search)
    search.set_defaults(run=_run, bad_input=BAD_INPUT)


def _run(options: argparse.Namespace) -> int:
    from nbkit.data.reading.sources.locations import resolve_sources

    inputs = [options.names, options.grid, *(each.location for each in resolve_sources(options.file))]
    require_writable(options.output, inputs)
    page = options.report or str(Path(options.output).with_suffix(".html"))
    require_writable(page, [options.output, *inputs])
    learners = options.learner or [None]
    if "svm" in learners and not options.include_rows:
        raise InputError(
            "An SVM keeps training rows, which its file would show. To allow it, pass --include-rows."
        )
    data = nk.load(options.file, drop=options.drop, **reading_options(options))
    undecided = False if options.independent else None
    structure = {"time": options.time or undecided, "groups": options.groups or undecided}
    train, test = nk.split(data, options.target, test_size=options.test_size, **structure)
    result = nk.search(
        train,
        options.target,
        options.grid,
        learner=learners if learners[1:] else learners[0],
        positive=_label(options.positive, data[options.target]),
        progress=not options.quiet,
        **{name: getattr(options, name) for name in ("budget", "trials", "task", "metric")},
    )
    print(result, flush=True)
    model = result.best_model
    model.save(options.output, include_rows=options.include_rows)
    print(f"\nOn {counted(len(test), 'held-out row')}:\n{model.evaluate(test)}\n")
    print(f"The model is in {options.output}.", flush=True)
    nk.report(model, test, page)
    print(f"The report is in {page}.")
    return 0


def _label(text: str | None, target: Any) -> Any:
    """The target's value that a word of the command line spells, such as 1 or True."""
    from nbkit.data.columns.spellings import spelling_key

    if text is None:
        return None
    labels = target.dropna().unique().tolist()
    alike = [each for each in labels if spelling_key(str(each)) == spelling_key(text)]
    if not alike:
        raise unknown("label", text, labels)
    return text if text in alike else alike[0]
