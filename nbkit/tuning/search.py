"""`search` and `start_search`."""

import copy
from collections.abc import Iterable
from typing import Any

import pandas as pd

from nbkit.backends.sessions import check_cluster
from nbkit.tuning.options import SearchOptions
from nbkit.tuning.plan import plan_search
from nbkit.tuning.result import SearchResult
from nbkit.tuning.run import SearchRun
from nbkit.tuning.sampling.grid import GridSampler, grid_lines, grid_points
from nbkit.tuning.sampling.sampler import Sampler


def search(
    data: pd.DataFrame,
    target: Any,
    grid: Any,
    *,
    learner: Any = "xgboost",
    task: str | None = None,
    positive: Any = None,
    metric: Any = None,
    cv: Any = 5,
    stratify: bool = True,
    groups: Any = None,
    seeds: int | Iterable[int] = (0,),
    nested: Any = None,
    prepare: Any = None,
    stopping: Any = "auto",
    cluster: Any = None,
    resume: bool = True,
    progress: bool = True,
) -> SearchResult:
    """Cross-validate every point of a grid, stopping those that cannot win.

    The result is the same on any number of engines. Each finished piece is journalled in the workspace, so
    after an interrupt or a crash, or with a wider grid, the same call fits only what is missing.

    Parameters
    ----------
    data : DataFrame
        Raw rows. Each fold is prepared from its own training rows.
    target : column name
    grid : dict of lists, list of such dicts, or path of a grid file
        ``prepare__<setting>`` varies a setting of the preparation.
    learner : str or scikit-learn estimator
    task, positive, prepare
        As for `train`.
    metric : name, objective string or scorer, optional
        By default ``logloss`` or ``rmse``. Scores keep their natural sign.
    cv : int or scikit-learn splitter
    stratify : bool
        Keep the classes' shares in each fold of a numeric `cv`.
    groups : column name or array, optional
        Rows of a group stay in one fold. A column named here is not used as a feature.
    seeds : ints
        Each seed shuffles the folds of a numeric `cv` once more; scores are means over them all.
    nested : int or splitter, optional
        The inner folds of a nested validation, whose outer folds are `cv`.
    stopping : "auto", "median", MedianStopping or None
        ``"auto"`` spares trials that might still win. ``None`` fits every point in full.
    cluster : None, "serial", int, Cluster or ipyparallel.Client
        ``None`` runs small work in this process, and larger work on local engines that later calls reuse.
    resume : bool
        Reuse the journal's scores.
    progress : bool
        Show a widget in a notebook, or a text bar elsewhere.

    Returns
    -------
    SearchResult

    Examples
    --------
    >>> import nbkit as nk
    >>> result = nk.search(nk.example("wine"), "target", {"max_depth": [1, 3], "n_estimators": [5, 50]})
    >>> result.best_params["n_estimators"]
    50
    """
    options = SearchOptions(
        learner, task, positive, metric, cv, stratify, groups, seeds, nested, prepare, stopping, resume
    )
    return _start(data, target, grid, options, cluster).block(progress)


def start_search(
    data: pd.DataFrame,
    target: Any,
    grid: Any,
    *,
    learner: Any = "xgboost",
    task: str | None = None,
    positive: Any = None,
    metric: Any = None,
    cv: Any = 5,
    stratify: bool = True,
    groups: Any = None,
    seeds: int | Iterable[int] = (0,),
    nested: Any = None,
    prepare: Any = None,
    stopping: Any = "auto",
    cluster: Any = None,
    resume: bool = True,
) -> SearchRun:
    """Start a `search` in the background, and leave the kernel free. Bad arguments are refused at once.

    Returns
    -------
    SearchRun
        A live widget, with ``stop()`` and ``result()``; ``await run`` waits without blocking widgets.

    Examples
    --------
    >>> import nbkit as nk
    >>> run = nk.start_search(nk.example("diabetes"), "target", {"alpha": [1, 1000]}, learner="linear")
    >>> run.result().best_params
    {'alpha': 1}
    """
    options = SearchOptions(
        learner, task, positive, metric, cv, stratify, groups, seeds, nested, prepare, stopping, resume
    )
    # The user goes on working, and may change a global that the learner reads, while this one runs.
    return _start(data, target, grid, options, cluster, detached=cluster != "serial")


def _start(
    data: pd.DataFrame, target: Any, grid: Any, options: SearchOptions, cluster: Any, detached: bool = False
) -> SearchRun:
    check_cluster(cluster)
    sampler = copy.deepcopy(grid) if isinstance(grid, Sampler) else GridSampler(grid_points(grid_lines(grid)))
    return SearchRun(*plan_search(data, target, sampler, options, detached=detached), cluster)
