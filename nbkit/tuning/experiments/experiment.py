"""One grid search over many data sets, sharing the engines."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pandas.api.types import is_hashable

from nbkit.backends.cluster import Cluster
from nbkit.backends.sessions import check_cluster
from nbkit.errors import InputError, SearchError, StorageError, counted, listing, suggestion, warn
from nbkit.files import PathLike
from nbkit.fingerprints import fingerprint
from nbkit.home import workspace_folder, workspace_path
from nbkit.learners.registry import learner_for
from nbkit.metrics.registry import parse_objective
from nbkit.plain import plain_setting
from nbkit.redaction import redacted
from nbkit.tuning.execution.runner import Runner
from nbkit.tuning.execution.state import SearchState
from nbkit.tuning.experiments.catalog import Dataset, chosen_names, named_datasets
from nbkit.tuning.experiments.report import ReportFile, entry_for
from nbkit.tuning.experiments.result import ExperimentResult
from nbkit.tuning.options import USUAL_FOLDS, SearchOptions
from nbkit.tuning.plan import plan_search
from nbkit.tuning.recipes import listed_learners
from nbkit.tuning.refit import Refit
from nbkit.tuning.result import SearchResult
from nbkit.tuning.run import BackgroundRun, total_failure
from nbkit.tuning.sampling.grid import GridLike, Line, entry_lines, grid_entries


def experiment(
    datasets: Mapping[str, object] | PathLike,
    grid: GridLike,
    *,
    only: str | Iterable[str] | None = None,
    exclude: str | Iterable[str] = (),
    continue_from: str | None = None,
    discretize: str | None = None,
    smoothing: str | None = None,
    report: PathLike | None = None,
    cluster: Cluster | int | str | None = None,
    progress: bool = True,
    **search_arguments: object,
) -> ExperimentResult:
    """Search a grid on each of several data sets, and write a JSON report.

    All data sets, seeds and folds share the engines, the heaviest first. A data set that fails is reported,
    and the others go on. Like any search, an experiment that is run again fits only what is missing.

    Parameters
    ----------
    datasets : dict or folder
        Names with ``(table, target)``, where a table is a frame or a path; or a folder with ``all.txt``.
    grid : grid, or dict from ``"all"`` and names to grids, or the path of such a file
        The values to try. A data set's own entry replaces ``"all"``.
    only : name or names, default None
        Run just these data sets. ``None`` runs all.
    exclude : name or names, default ()
        Leave these data sets out.
    continue_from : name, default None
        Skip the data sets before this one.
    discretize : {"width", "quantile", "mdlp"}, default None
        Replace numbers by bins. ``None`` keeps the learner's usual preparation.
    smoothing : {"original", "laplace", "cestnik"}, default None
        For the ``bayes`` learner. ``None`` leaves it to the grid.
    report : path, default None
        The JSON file to add to. ``None`` uses one in the workspace.
    cluster : "serial", int, Cluster or ipyparallel.Client, default None
        Where to fit, as for `search`.
    progress : bool, default True
        Show a widget in a notebook, or a text bar elsewhere.
    **search_arguments
        As for `search`: ``learner``, ``metric``, ``cv``, ``seeds``, ``nested``, ``time``, ``groups`` and the rest.

    Returns
    -------
    ExperimentResult

    Examples
    --------
    >>> import nbkit as nk
    >>> tables = {name: (nk.example(name), "target") for name in ("iris", "wine")}
    >>> list(nk.experiment(tables, {"C": [0.1, 10]}, learner="linear", cv=3, nested=2))
    ['iris', 'wine']
    """
    check_cluster(cluster)
    options = _options(search_arguments, discretize)
    named = named_datasets(datasets)
    entries = grid_entries(grid, named)
    names = chosen_names(named, only, exclude, continue_from)
    for name in entries:
        if name != "all" and name not in named:
            warn(f"The grid's entry {name!r} is for no data set, and is not used. {suggestion(name, named)}")
    fixed = {"smoothing": [smoothing]} if smoothing else {}
    lines = {name: [fixed | line for line in entry_lines(entries, name)] for name in names}
    settings = _settings(options, discretize, smoothing)
    digest = None if report else fingerprint([plain_setting(settings), sorted(named)])[:8]
    with suppress(StorageError):  # The report will say that it cannot be written.
        workspace_folder()
    file = ReportFile(
        report or workspace_path() / "experiments" / f"{settings['model']}-{digest}.json", settings
    )
    return ExperimentRun({name: named[name] for name in names}, lines, options, file, cluster).block(progress)


def _options(arguments: dict[str, Any], discretize: str | None) -> SearchOptions:
    for name in arguments.keys() - SearchOptions.__dataclass_fields__.keys():
        raise InputError(
            f"experiment has no argument {name!r}. {suggestion(name, SearchOptions.__dataclass_fields__)}"
        )
    options = SearchOptions(**arguments).checked()
    if options.budget:
        raise InputError(
            "The data sets of an experiment share the engines, so it takes trials= and no budget=."
        )
    if discretize is None:
        return options
    if not isinstance(options.prepare, Mapping | None):
        raise InputError("With discretize=, prepare= can only be a dict of further settings.")
    return replace(options, prepare={**(options.prepare or {}), "discretize": discretize})


def _settings(options: SearchOptions, discretize: str | None, smoothing: str | None) -> dict[str, Any]:
    """What must be equal for two runs' results to belong in one report."""
    deciding, weight = parse_objective(options.metric).metrics[-1:], options.sample_weight
    return {
        "model": "+".join(listed_learners(options.learner)) or learner_for(options.first_learner).name,
        "estimator": None if isinstance(options.learner, str | None) else options.learner,
        "objective": deciding[0].name if deciding else "default",
        "discretize": discretize or False,
        "smoothing": smoothing,
        "prepare": options.prepare,
        "task": options.task,
        "positive": options.positive,
        "groups": options.groups if is_hashable(options.groups) else "an array",
        **({} if options.time is None else {"time": options.time}),
        **({} if weight is None else {"sample_weight": weight if is_hashable(weight) else "an array"}),
        "stratified": options.stratify,
        "n_folds": USUAL_FOLDS if options.cv is None else options.cv,
        "seeds": options.seeds,
        "nested": options.nested or 0,
    }


class ExperimentRun(BackgroundRun[ExperimentResult]):
    """Adds each data set to the report as soon as it is over."""

    def __init__(
        self,
        datasets: dict[str, Dataset],
        lines: dict[str, list[Line]],
        options: SearchOptions,
        report: ReportFile,
        cluster: Any,
    ) -> None:
        self._lines, self._report = lines, report
        self._results: dict[str, SearchResult] = {}
        self._errors: dict[str, str] = {}
        self._refits: dict[str, Refit] = {}
        searches, problems = [], {}
        for name, dataset in datasets.items():
            try:
                search, self._refits[name] = plan_search(*dataset(), lines[name], options, name)
                searches.append(search)
            except Exception as error:
                problems[name] = error
        if not searches:
            raise next(iter(problems.values()))
        for name, problem in problems.items():
            self._fail(name, problem)
        super().__init__(Runner(searches, cluster, self._record))

    def snapshot(self) -> ExperimentResult:
        results = {name: self._results[name] for name in self._lines if name in self._results}
        return ExperimentResult(results, dict(self._errors), self._report.content, self._report.path)

    def _record(self, search: SearchState) -> None:
        name = str(search.name)
        if error := total_failure(search):
            self._fail(name, error)
        else:
            self._results[name] = SearchResult(search, self._refits[name])
            self._report.add(name, entry_for(self._results[name], self._lines[name]))

    def _fail(self, name: str, error: Exception) -> None:
        self._errors[name] = str(error)
        self._report.add(name, error=redacted(str(error)))

    def _concluded(self, result: ExperimentResult) -> ExperimentResult:
        if self._report.problem:
            warn(self._report.problem)
        if result.errors:
            name, error = next(iter(result.errors.items()))
            failed = counted(len(result.errors), "data set")
            text = f"{failed} failed: {listing(result.errors)}. {name}: {error}"
            if not result:
                raise SearchError(text)
            warn(text)
        for name, each in result.items():
            for text in each.warnings():
                warn(f"{name}: {text}")
        return result
