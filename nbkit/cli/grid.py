"""``nbkit grid``: experiments for batch jobs."""

import argparse
import json
from typing import Any

import nbkit as nk
from nbkit.errors import counted


def add_command(commands: Any) -> None:
    grid = commands.add_parser("grid", help="search a grid over a catalog of data sets")
    actions = grid.add_subparsers(required=True, metavar="ACTION")

    dump = actions.add_parser("dump", help="list the points of a grid file")
    dump.add_argument("grid", help="a JSON grid file")
    dump.add_argument("--dataset", help="list only the points that this data set gets")
    dump.set_defaults(run=_dump)

    search = actions.add_parser("search", help="run or resume an experiment")
    search.add_argument("catalog", help="a folder with all.txt and the data files")
    search.add_argument("grid", help="a JSON grid file")
    search.add_argument("-o", "--output", default="report.json", help="the report to add to (report.json)")
    search.add_argument(
        "--learner",
        default="xgboost",
        help="xgboost, lightgbm, catboost, hist, extra_trees, linear, forest, mlp, svm or bayes",
    )
    search.add_argument("--task", choices=["classification", "regression"], help="by default inferred")
    search.add_argument("--metric", help="by default logloss or rmse")
    search.add_argument("--folds", type=int, default=5, help="the folds; with --nested, the outer ones (5)")
    search.add_argument("--nested", type=int, metavar="FOLDS", help="the inner folds of a nested validation")
    search.add_argument("--seeds", type=int, nargs="+", default=[0], help="each shuffles the folds once (0)")
    search.add_argument("--no-stratify", action="store_true", help="ignore the classes when making folds")
    search.add_argument("--time", metavar="COLUMN", help="make folds that look ahead; by default decided")
    search.add_argument("--groups", metavar="COLUMN", help="keep groups in one fold; by default decided")
    search.add_argument("--independent", action="store_true", help="look for no time, groups or copies")
    search.add_argument("--discretize", choices=["width", "quantile", "mdlp"])
    search.add_argument("--smoothing", choices=["original", "laplace", "cestnik"], help="for bayes")
    search.add_argument("--stopping", choices=["auto", "median", "none"], default="auto")
    search.add_argument("--only", nargs="+", metavar="NAME", help="run just these data sets")
    search.add_argument("--exclude", nargs="+", metavar="NAME", default=[], help="leave these data sets out")
    search.add_argument("--continue", dest="continue_from", metavar="NAME", help="start at this data set")
    where = search.add_mutually_exclusive_group()
    where.add_argument("--engines", type=int, metavar="N", help="start N engines; 0 runs in this process")
    where.add_argument("--connect", metavar="FILE", help="join the cluster of this ipcontroller-client.json")
    search.add_argument("--launcher", help="local, mpi, slurm, pbs, ssh, or another of ipyparallel's")
    search.add_argument(
        "--launcher-option",
        action="append",
        default=[],
        type=_launcher_option,
        metavar="NAME=VALUE",
        help='such as queue=short; a list or a mapping is JSON: engines={"host": 8}',
    )
    search.add_argument(
        "--controller-ip", metavar="ADDRESS", help="where engines on other hosts reach this one"
    )
    search.add_argument("--quiet", action="store_true", help="show no progress bar")
    search.set_defaults(run=_search)

    report = actions.add_parser("report", help="show a report as a table")
    report.add_argument("report", nargs="?", default="report.json")
    report.set_defaults(run=_report)


def _launcher_option(text: str) -> tuple[str, Any]:
    name, is_pair, value = text.partition("=")
    if not is_pair or name in ("n", "launcher"):
        raise argparse.ArgumentTypeError(f"expected a launcher's NAME=VALUE, not {text!r}")
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value


def _dump(options: argparse.Namespace) -> int:
    from nbkit.tuning.sampling.grid import entry_lines, grid_entries, grid_points

    entries = grid_entries(options.grid)
    for name in [options.dataset] if options.dataset else entries:
        points = grid_points(entry_lines(entries, name))
        print(f"{name}: {counted(len(points), 'point')}")
        for number, point in enumerate(points, 1):
            print(f"{number:>6}  {json.dumps(point, ensure_ascii=False)}")
    return 0


def _search(options: argparse.Namespace) -> int:
    shared = ("learner", "task", "metric", "nested", "seeds", "discretize", "smoothing", "only", "exclude")
    undecided = False if options.independent else None
    result = nk.experiment(
        options.catalog,
        options.grid,
        **{name: getattr(options, name) for name in (*shared, "continue_from")},
        cv=options.folds,
        time=options.time or undecided,
        groups=options.groups or undecided,
        stratify=not options.no_stratify,
        stopping=None if options.stopping == "none" else options.stopping,
        report=options.output,
        cluster=_cluster(options),
        progress=not options.quiet,
    )
    print(f"{result}\nThe report is in {options.output}.")
    return 1 if result.errors else 0


def _cluster(options: argparse.Namespace) -> Any:
    if options.connect:
        return nk.Cluster.connect(options.connect)
    if options.engines == 0:
        return "serial"
    if options.engines is None and options.launcher is None and not options.launcher_option:
        return None
    address = {"controller_ip": options.controller_ip} if options.controller_ip else {}
    settings = address | dict(options.launcher_option)
    return nk.Cluster(options.engines, launcher=options.launcher or "local", **settings)


def _report(options: argparse.Namespace) -> int:
    from nbkit.tuning.experiments.report import read_report
    from nbkit.tuning.experiments.result import report_text

    print(report_text(read_report(options.report)))
    return 0
