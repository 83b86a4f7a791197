"""`search` and `start_search`."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from nbkit.annotations import PerRow, Table
from nbkit.backends.cluster import Cluster
from nbkit.backends.sessions import check_cluster
from nbkit.data.joining import with_target_column
from nbkit.learners.registry import LearnerLike
from nbkit.metrics.registry import MetricLike
from nbkit.preparation.preparer import PrepareLike
from nbkit.tuning.files.listing import about_search
from nbkit.tuning.folds import FoldsLike
from nbkit.tuning.options import SearchOptions
from nbkit.tuning.plan import plan_search
from nbkit.tuning.result import SearchResult
from nbkit.tuning.run import SearchRun
from nbkit.tuning.sampling.grid import GridLike
from nbkit.tuning.sampling.sampler import Sampler
from nbkit.tuning.stopping.selection import StoppingLike


def search(
    data: Table | np.ndarray,
    target: PerRow,
    grid: GridLike | Sampler | None = None,
    *,
    learner: LearnerLike | Sequence[LearnerLike] | None = None,
    budget: float | None = None,
    trials: int | None = None,
    sampler: str | None = None,
    task: str | None = None,
    positive: Hashable = None,
    metric: MetricLike | None = None,
    threshold: bool | str = "auto",
    cv: FoldsLike | None = None,
    stratify: bool = True,
    time: Hashable = None,
    groups: PerRow = None,
    seeds: int | Iterable[int] = (0,),
    nested: FoldsLike | None = None,
    prepare: PrepareLike | None = None,
    stopping: StoppingLike | None = "auto",
    timeout: float | None = None,
    sample_weight: PerRow = None,
    cluster: Cluster | int | str | None = None,
    resume: bool = True,
    progress: bool = True,
) -> SearchResult:
    """Find a good model: a blend from a portfolio of learners, or the best point of your grid.

    The result is the same on any number of engines. Each finished piece is journalled in the workspace, so
    after an interrupt or a crash, or with a wider grid, the same call fits only what is missing.

    Parameters
    ----------
    data : DataFrame or array
        Raw rows. Each fold is prepared from its own training rows.
    target : column name, Series or array
        The column to predict, or a value for each row.
    grid : dict of lists or distributions, list of such dicts, or path of a grid file, default None
        The values to try. ``prepare__<setting>`` varies a setting of the preparation. ``None`` races a portfolio
        that is sized to the table, and blends the best.
    learner : str, scikit-learn estimator or a list of those, default None
        What to fit, as for `train`. ``None`` is the portfolio's learners, or with a grid, XGBoost.
    budget : float, default None
        Seconds for the whole search. With no grid, or with distributions, it draws points until they are up.
    trials : int, default None
        The most trials to run. ``None`` runs the whole grid, the portfolio, or 30 draws from distributions.
    sampler : {"tpe", "random"}, default None
        How points are drawn. ``None`` is Optuna's TPE, but takes a grid of lists whole.
    task, positive, prepare : default None
        As for `train`: the task, the class of interest, and changes to the learner's usual preparation.
    metric : name, objective string or scorer, default None
        What ranks the points. ``None`` is ``logloss`` or ``rmse``. Scores keep their natural sign.
    threshold : bool or "auto", default "auto"
        For two classes, score each point at the threshold that suits `metric`, chosen on other rows than are
        scored, and give the model its own. ``"auto"`` does so with no grid, for ``f1``, a cost and the like.
    cv : int or scikit-learn splitter, default None
        The number of folds, or what makes them. ``None`` is 5; with no grid, a large table gets 3.
    stratify : bool, default True
        Keep the classes' shares in each fold of a numeric `cv`.
    time : column name or False, default None
        Each fold is scored on later rows than it trains on. ``None`` follows the split that `data` came from,
        or else the table, as `split` does. ``False`` uses no time.
    groups : column name, array or False, default None
        Rows of a group stay in one fold, and its column is not used as a feature. ``None`` and ``False`` are
        as for `time`.
    seeds : int or ints, default (0,)
        Each seed shuffles the folds of a numeric `cv` once more; scores are means over them all.
    nested : int or splitter, default None
        The inner folds of a nested validation, whose outer folds are `cv`. ``None`` does not nest.
    stopping : "auto", "median", MedianStopping or None, default "auto"
        ``"auto"`` spares trials that might still win. ``None`` fits every point in full.
    timeout : float, default None
        Fail a point if one of its fits takes more seconds than this. ``None`` waits for as long as it takes.
    sample_weight : column name or array, default None
        Each row's weight in the fits, the scores and `best_model`. Its column is no feature. ``None`` weighs
        all alike.
    cluster : "serial", int, Cluster or ipyparallel.Client, default None
        Where to fit. ``None`` runs small work in this process, and larger work on local engines that later
        calls reuse.
    resume : bool, default True
        Reuse the journal's scores.
    progress : bool, default True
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
        learner,
        task,
        positive,
        metric,
        cv,
        stratify,
        groups,
        seeds,
        nested,
        prepare,
        stopping,
        resume,
        time,
        timeout,
        sample_weight,
        budget,
        trials,
        sampler,
        threshold,
    )
    return _start(data, target, grid, options, cluster).block(progress)


def start_search(
    data: Table | np.ndarray,
    target: PerRow,
    grid: GridLike | Sampler | None = None,
    *,
    learner: LearnerLike | Sequence[LearnerLike] | None = None,
    budget: float | None = None,
    trials: int | None = None,
    sampler: str | None = None,
    task: str | None = None,
    positive: Hashable = None,
    metric: MetricLike | None = None,
    threshold: bool | str = "auto",
    cv: FoldsLike | None = None,
    stratify: bool = True,
    time: Hashable = None,
    groups: PerRow = None,
    seeds: int | Iterable[int] = (0,),
    nested: FoldsLike | None = None,
    prepare: PrepareLike | None = None,
    stopping: StoppingLike | None = "auto",
    timeout: float | None = None,
    sample_weight: PerRow = None,
    cluster: Cluster | int | str | None = None,
    resume: bool = True,
) -> SearchRun:
    """Start a `search` in the background, and leave the kernel free. Bad arguments are refused at once.

    The parameters and their defaults are those of `search`, without ``progress``.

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
        learner,
        task,
        positive,
        metric,
        cv,
        stratify,
        groups,
        seeds,
        nested,
        prepare,
        stopping,
        resume,
        time,
        timeout,
        sample_weight,
        budget,
        trials,
        sampler,
        threshold,
    )
    # The user goes on working, and may change a global that the learner reads, while this one runs.
    return _start(data, target, grid, options, cluster, detached=cluster != "serial")


def _start(
    data: Any, target: Any, grid: Any, options: SearchOptions, cluster: Any, detached: bool = False
) -> SearchRun:
    check_cluster(cluster)
    data, target = with_target_column(data, target)
    planned = plan_search(data, target, grid, options, detached=detached)
    return SearchRun(*planned, cluster, about_search(data, target, options))
