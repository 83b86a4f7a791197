"""One grid search over many data sets, sharing the engines."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from pandas.api.types import is_hashable

from nbkit.backends.choice import check_cluster
from nbkit.errors import InputError, SearchError, counted, listing, suggestion, warn
from nbkit.files import PathLike
from nbkit.fingerprints import fingerprint
from nbkit.home import workspace_folder
from nbkit.models.learners import learner_name
from nbkit.models.metrics import parse_objective
from nbkit.models.plain import plain_setting
from nbkit.tuning.catalog import Dataset, chosen_names, named_datasets
from nbkit.tuning.experiment_result import ExperimentResult
from nbkit.tuning.grid import Line, entry_lines, grid_entries
from nbkit.tuning.plan import Options, Refit, plan_search
from nbkit.tuning.report import Report, entry_for
from nbkit.tuning.result import SearchResult
from nbkit.tuning.run import Run, total_failure
from nbkit.tuning.runner import Runner
from nbkit.tuning.study import Study


def experiment(
    datasets: Any,
    grid: Any,
    *,
    only: str | Iterable[str] | None = None,
    exclude: str | Iterable[str] = (),
    continue_from: str | None = None,
    discretize: str | None = None,
    smoothing: str | None = None,
    report: PathLike | None = None,
    cluster: Any = None,
    progress: bool = True,
    **search_arguments: Any,
) -> ExperimentResult:
    """Search a grid on each of several data sets, and write a JSON report.

    All data sets, seeds and folds share the engines, the heaviest first. A data set that fails is reported,
    and the others go on. Like any search, an experiment that is run again fits only what is missing.

    Parameters
    ----------
    datasets : dict or folder
        Names with ``(table, target)``, where a table is a frame or a path; or a folder with ``all.txt``.
    grid : grid, or dict from ``"all"`` and names to grids, or the path of such a file
    only, exclude : name or names
    continue_from : name
        Skip the data sets before this one.
    discretize : {"width", "quantile", "mdlp"}, optional
    smoothing : {"original", "laplace", "cestnik"}, optional
        For the ``bayes`` learner.
    report : path, optional
        The JSON file to add to; by default one in the workspace.
    cluster, progress, **search_arguments
        As for `search`: ``learner``, ``metric``, ``cv``, ``seeds``, ``nested``, ``stopping`` and the rest.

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
    path = (
        report
        or workspace_folder()
        / "experiments"
        / f"{settings['model']}-{fingerprint([plain_setting(settings), sorted(named)])[:8]}.json"
    )
    run = ExperimentRun(
        {name: named[name] for name in names}, lines, options, Report(path, settings), cluster
    )
    return run.block(progress)


def _options(arguments: dict[str, Any], discretize: str | None) -> Options:
    for name in arguments.keys() - Options.__dataclass_fields__.keys():
        raise InputError(
            f"experiment has no argument {name!r}. {suggestion(name, Options.__dataclass_fields__)}"
        )
    options = Options(**arguments).checked()
    if discretize is None:
        return options
    if not isinstance(options.prepare, Mapping | None):
        raise InputError("With discretize=, prepare= can only be a dict of further settings.")
    return replace(options, prepare={**(options.prepare or {}), "discretize": discretize})


def _settings(options: Options, discretize: str | None, smoothing: str | None) -> dict[str, Any]:
    """What must be equal for two runs' results to belong in one report."""
    deciding = parse_objective(options.metric).metrics[-1:]
    return {
        "model": learner_name(options.learner),
        "estimator": None if isinstance(options.learner, str) else options.learner,
        "objective": deciding[0].name if deciding else "default",
        "discretize": discretize or False,
        "smoothing": smoothing,
        "prepare": options.prepare,
        "task": options.task,
        "positive": options.positive,
        "groups": options.groups if is_hashable(options.groups) else "an array",
        "stratified": options.stratify,
        "n_folds": options.cv,
        "seeds": options.seeds,
        "nested": options.nested or 0,
    }


class ExperimentRun(Run[ExperimentResult]):
    """Adds each data set to the report as soon as it is over."""

    def __init__(
        self,
        datasets: dict[str, Dataset],
        lines: dict[str, list[Line]],
        options: Options,
        report: Report,
        cluster: Any,
    ) -> None:
        self._lines, self._report = lines, report
        self._results: dict[str, SearchResult] = {}
        self._errors: dict[str, str] = {}
        self._refits: dict[str, Refit] = {}
        studies, problems = [], {}
        for name, dataset in datasets.items():
            try:
                study, self._refits[name] = plan_search(*dataset(), lines[name], options, name)
                studies.append(study)
            except Exception as error:
                problems[name] = error
        if not studies:
            raise next(iter(problems.values()))
        for name, problem in problems.items():
            self._fail(name, problem)
        super().__init__(Runner(studies, cluster, self._record))

    def snapshot(self) -> ExperimentResult:
        results = {name: self._results[name] for name in self._lines if name in self._results}
        return ExperimentResult(results, dict(self._errors), self._report.content, self._report.path)

    def _record(self, study: Study) -> None:
        name = str(study.name)
        if error := total_failure(study):
            self._fail(name, error)
        else:
            self._results[name] = SearchResult(study, self._refits[name])
            self._report.add(name, entry_for(self._results[name], self._lines[name]))

    def _fail(self, name: str, error: Exception) -> None:
        self._errors[name] = str(error)
        self._report.add(name, error=str(error))

    def _concluded(self, result: ExperimentResult) -> ExperimentResult:
        if result.errors:
            name, error = next(iter(result.errors.items()))
            text = (
                f"{counted(len(result.errors), 'data set')} failed: {listing(result.errors)}. {name}: {error}"
            )
            if not result:
                raise SearchError(text)
            warn(text)
        for name, each in result.items():
            for text in each.warnings():
                warn(f"{name}: {text}")
        return result
