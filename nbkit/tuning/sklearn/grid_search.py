"""A replacement for scikit-learn's ``GridSearchCV`` that runs on nbkit's scheduler."""

import math
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn import model_selection
from sklearn.base import clone, is_classifier
from sklearn.utils import indexable

from nbkit.annotations import Estimator
from nbkit.backends.cluster import Cluster
from nbkit.backends.sessions import SharedEngines, check_cluster
from nbkit.errors import InputError, SearchError, warn
from nbkit.learners.base import TreeCount
from nbkit.learners.registry import adapter_of
from nbkit.learners.sklearn import private
from nbkit.metrics.registry import MetricLike
from nbkit.process.resources import usable_cores
from nbkit.process.waiting import result_of
from nbkit.tuning.curves import Measure
from nbkit.tuning.execution.journal import ScoreLog
from nbkit.tuning.execution.runner import Runner
from nbkit.tuning.execution.state import SearchPlan, SearchState
from nbkit.tuning.execution.studies.study import Study
from nbkit.tuning.execution.worker import Worker
from nbkit.tuning.folds import FoldPlan, FoldsLike
from nbkit.tuning.sampling.grid import GridSampler, check_size
from nbkit.tuning.sampling.sampler import Proposals
from nbkit.tuning.sampling.sharing import shared_trials
from nbkit.tuning.sklearn.fitter import ArrayFitter, configured, unscored
from nbkit.tuning.sklearn.verbose import FitLines
from nbkit.tuning.stopping.race import Race
from nbkit.tuning.stopping.rule import Criteria
from nbkit.tuning.stopping.selection import StoppingLike, check_stopping, make_rule
from nbkit.tuning.trial import FoldScores, Point


class GridSearchCV(model_selection.GridSearchCV):
    """scikit-learn's ``GridSearchCV``, with the same arguments and results, that fits each tree only once.

    Candidates that differ only in their number of trees share one fit per fold. This holds for XGBoost and for
    scikit-learn's forests and boosting, alone or at the end of a pipeline. The first steps of a pipeline are
    fitted once per fold for all the candidates that leave them alone. No journal is kept.

    Parameters
    ----------
    estimator, param_grid, scoring, refit, cv, verbose, error_score, return_train_score
        As in scikit-learn, with its defaults. `pre_dispatch` is accepted and has nothing to limit.
    n_jobs : int, default None
        How many fits run at once (two a core at most), on threads or on local engines that later calls reuse.
        ``None`` is one.
    stopping : "auto", "median" or MedianStopping, default None
        Stop losing candidates between folds. Their remaining scores are NaN, and they rank last.
    cluster : "serial", int, Cluster or ipyparallel.Client, default None
        Where to fit, in place of `n_jobs`.
    timeout : float, default None
        A fit that takes more seconds than this has failed, and gets `error_score`. ``None`` waits for it.

    Examples
    --------
    >>> import nbkit as nk
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> nk.GridSearchCV(SVC(), {"C": [0.01, 10]}).fit(*load_iris(return_X_y=True)).best_params_
    {'C': 10}
    """

    def __init__(
        self,
        estimator: Estimator,
        param_grid: Mapping[str, object] | Sequence[Mapping[str, object]],
        *,
        scoring: MetricLike | None = None,
        n_jobs: int | None = None,
        refit: bool | str | Callable[..., int] = True,
        cv: FoldsLike | None = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        stopping: StoppingLike | None = None,
        cluster: Cluster | int | str | None = None,
        timeout: float | None = None,
    ) -> None:
        super().__init__(estimator, param_grid, scoring=scoring, n_jobs=n_jobs, refit=refit, cv=cv)
        self.verbose, self.pre_dispatch, self.error_score = verbose, pre_dispatch, error_score
        self.return_train_score, self.stopping, self.cluster = return_train_score, stopping, cluster
        self.timeout = timeout

    def fit(self, X: ArrayLike, y: ArrayLike | None = None, **params: object) -> Self:
        """Cross-validate every candidate, then refit the best. `params` are fit parameters and ``groups``."""
        private.validate_params(self)
        scorer, deciding = private.get_scorers(self)
        self._check_own_arguments(scorer)
        if private.has_callbacks(self, deep=False):
            return super().fit(
                X, y, **params
            )  # Callbacks follow each candidate's own fit, so none is shared.
        X, y = indexable(X, y)
        routed = private.route_params(self, private.take_params(X, params=params))
        cv = model_selection.check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        splits = list(cv.split(X, y, **routed.splitter.split))
        check_size(len(grid := model_selection.ParameterGrid(self.param_grid)))
        points = list(grid)
        if not splits or not points:
            raise InputError("No fits were performed: there are no folds, or no candidates.")
        if self.verbose:
            fits = len(points) * len(splits)
            print(f"Fitting {len(splits)} folds for each of {len(points)} candidates, totalling {fits} fits")

        fit_params, score_params = dict(routed.estimator.fit), dict(routed.scorer.score)
        scoring = (scorer, self.refit, self.error_score, self.return_train_score)
        fitter = ArrayFitter(clone(self.estimator), X, y, splits, *scoring, fit_params, score_params)
        records = self._cross_validate(fitter, points)
        self.n_splits_, self.multimetric_ = len(splits), isinstance(records[0]["test_scores"], dict)
        if callable(self.scoring) and self.multimetric_:
            private.check_refit(self, records[0]["test_scores"])
            deciding = self.refit
        with warnings.catch_warnings():
            if self.stopping:
                warnings.filterwarnings("ignore", "One or more of the .* scores are non-finite")
            self.cv_results_ = private.format_results(self, points, len(splits), records)
        self.scorer_ = private.named_scorers(scorer)
        self._choose(deciding)
        if self.refit:
            self._refit_best(X, y, fit_params)
        return self

    def _check_own_arguments(self, scorer: Any) -> None:
        check_cluster(self.cluster)
        check_stopping(self.stopping)
        is_seconds = isinstance(self.timeout, Real) and not isinstance(self.timeout, bool)
        if self.timeout is not None and not (is_seconds and self.timeout > 0):
            raise InputError(f"timeout must be the seconds that one fit may take, not {self.timeout!r}.")
        own = [name for name in ("stopping", "cluster", "timeout") if getattr(self, name) is not None]
        if own and private.has_callbacks(self, deep=False):
            raise InputError(
                f"Callbacks follow every fit in scikit-learn's own loop, which has no {own[0]}=. "
                "Leave that out, or the callbacks."
            )
        if getattr(self.stopping, "metric", None) is not None:
            raise InputError(
                "GridSearchCV stops on the score that refit names. Leave out the rule's metric=."
            )
        if (
            self.stopping
            and isinstance(scorer, private.MultimetricScorer)
            and not isinstance(self.refit, str)
        ):
            raise InputError("With several metrics, stopping needs refit= to name the one that decides.")

    def _cross_validate(self, fitter: ArrayFitter, points: list[Point]) -> list[dict[str, Any]]:
        """scikit-learn's record of each candidate's fit on each fold."""
        adapter, rows = adapter_of(fitter.estimator), private.count_rows(fitter.X)
        # Any other fit parameter, such as a model to go on from, could change what a tree count means.
        can_share = all(name.endswith("sample_weight") for name in fitter.fit_params)
        frees_gil = _is_library_scorer(fitter.scorer)

        def count_of(point: Point) -> TreeCount | None:
            nonlocal frees_gil
            estimator = configured(fitter.estimator, point)
            is_watched = private.has_callbacks(estimator)
            frees_gil = frees_gil and not is_watched and adapter.frees_gil(estimator)
            return adapter.truncated_count(estimator, rows) if can_share and not is_watched else None

        group = partial(shared_trials, lambda point: (adapter, count_of(point)), self.stopping)
        proposals = Proposals(GridSampler(points), group)
        proposals.extend()
        lines = FitLines(self.verbose, points, len(fitter.splits), self.return_train_score)
        score, log = Measure("score", maximize=True), _FitRecords(lines)
        criteria = Criteria(
            (score,), make_rule(self.stopping, False, score, Race(score, score)), every_fold=True
        )
        folds = FoldPlan(list(fitter.splits), list(range(len(fitter.splits))))
        worker, cells = Worker(fitter, True, None), _count_cells(fitter.X)
        plan = SearchPlan("GridSearchCV", proposals, criteria, folds, worker, cells, self.timeout, frees_gil)
        search = SearchState(plan, log)
        engines = min(effective_n_jobs(self.n_jobs), 2 * usable_cores())
        # Only a fit in another process can be ended.
        usual = SharedEngines(engines) if engines > 1 or self.timeout else "serial"
        runner = Runner([search], self.cluster or usual)
        try:
            result_of(runner.finished)
        finally:
            runner.stop()
        for note in search.notes:
            warn(note)
        record = partial(log.record, search.final, error_score=self.error_score)
        records = [record(at, fold) for at in range(len(points)) for fold in folds.final]
        private.report_failures(records, self.error_score)
        return _with_equal_keys(records, self.return_train_score)

    def _choose(self, deciding: Any) -> None:
        if self.refit or not self.multimetric_:
            self.best_index_ = private.select_best(self.refit, deciding, self.cv_results_)
            self.best_params_ = self.cv_results_["params"][self.best_index_]
            if not callable(self.refit):
                self.best_score_ = self.cv_results_[f"mean_test_{deciding}"][self.best_index_]

    def _refit_best(self, X: Any, y: Any, fit_params: dict[str, Any]) -> None:
        self.best_estimator_, started = configured(self.estimator, self.best_params_), time.perf_counter()
        self.best_estimator_.fit(*((X,) if y is None else (X, y)), **fit_params)
        self.refit_time_ = time.perf_counter() - started
        if hasattr(self.best_estimator_, "feature_names_in_"):
            self.feature_names_in_ = self.best_estimator_.feature_names_in_


class _FitRecords(ScoreLog):
    """Collects scikit-learn's record of each fit."""

    def __init__(self, lines: FitLines) -> None:
        self._lines = lines
        self._details: dict[tuple[int, int], dict[str, Any]] = {}

    def keep(self, entries: Sequence[FoldScores]) -> None:
        for trial, fold, scores in entries:
            for count, scored in scores.items():
                for at in trial.points[count]:
                    self._add(at, fold, scored.extra)  # type: ignore[attr-defined]

    def _add(self, position: int, fold: int, details: dict[str, Any]) -> None:
        self._details[position, fold] = details
        self._lines.show(position, fold, details)

    def record(self, study: Study, position: int, fold: int, error_score: Any) -> dict[str, Any]:
        outcome = study.outcomes[position]
        # Folds that an idle engine ran ahead of the verdict must not show, or timing would.
        if outcome.status == "stopped" and fold >= outcome.steps:
            return unscored(np.nan, None)
        if (position, fold) not in self._details:
            if error_score == "raise":
                raise SearchError(f"With {study.points[position]}: {outcome.reason}")
            self._add(position, fold, unscored(error_score, outcome.reason))
        return dict(self._details[position, fold])


def _is_library_scorer(scorer: Any) -> bool:
    """Whether none of it is the user's own code, which may not be safe on threads."""
    scorers = private.named_scorers(scorer)
    made = map(private.scorer_parts, scorers.values() if isinstance(scorers, dict) else [scorers])
    return private.sees_only_predictions(scorer) and all(
        str(getattr(each.function, "__module__", "")).startswith("sklearn.") for each in made if each
    )


def _count_cells(X: Any) -> int:
    return int(
        X.nnz if sparse.issparse(X) else math.prod(getattr(X, "shape", None) or [private.count_rows(X)])
    )


def _with_equal_keys(records: list[dict[str, Any]], has_train_scores: bool) -> list[dict[str, Any]]:
    """With several metrics, give each of them the one number that a missing fit has."""
    scores = (each["test_scores"] for each in records)
    names = next((list(each) for each in scores if isinstance(each, dict)), None)
    for record in records:
        if not has_train_scores:
            record.pop("train_scores", None)
        for key in record.keys() & {"test_scores", "train_scores"}:
            if names and not isinstance(record[key], dict):
                record[key] = dict.fromkeys(names, record[key])
    return records
