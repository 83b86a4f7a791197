"""Rounds for an estimator that only its own ``fit`` can grow, alone or at the end of a pipeline.

Such a fit cannot pause after a round. So it runs ahead in ever longer stretches, and its rounds are then
replayed one by one. A fit that is stopped early has grown at most a few times the trees that it keeps.
"""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from nbkit.errors import as_input_error
from nbkit.learners.base import FitData, StagedFit
from nbkit.learners.fitted import Fitted
from nbkit.learners.inspection import last_step, with_last_step
from nbkit.learners.predictions import Predictions, Rows, most_likely
from nbkit.learners.problem import Problem
from nbkit.learners.sklearn.fitted import FittedEstimator, estimator_input
from nbkit.learners.sklearn.learner import EstimatorLearner, Form, TruncatedFit

# Gives what ``predict_proba`` or a regressor's ``predict`` would, for ever more rounds.
Replay = Callable[[int], np.ndarray]
# How many times longer each stretch is than the last, if it goes on from that one and if it starts again.
CONTINUED, RESTARTED = 2, 4
_SHORTEST_STRETCH = 25


class Growth:
    """Grows copies of an unfitted `estimator` on the rows that reach it. `options` go to its ``fit``.

    Attributes
    ----------
    total
        The rounds that the estimator asks for.
    stride
        `CONTINUED` or `RESTARTED`; ``None`` if it must grow all its rounds at once.
    before
        The steps that a pipeline needs in front of it.
    """

    total: int
    stride: int | None = CONTINUED
    before: Sequence[tuple[str, Any]] = ()

    def __init__(self, estimator: Any, X: Any, y: Any, options: Mapping[str, Any]) -> None:
        self.estimator, self.X, self.y, self.options = estimator, X, y, options
        self.grown: Any = None
        self.rounds = 0

    def grow(self, rounds: int) -> None:
        """Make `grown` an estimator with so many rounds. It has `self.rounds` now."""
        raise NotImplementedError

    def cut(self, rounds: int) -> Any:
        """A fitted estimator of the first `rounds`, which later growth leaves alone."""
        raise NotImplementedError

    def replay(self, X: Any) -> Replay:
        """Predicts `X` with the first rounds of whatever is `grown` by then, at the cost of the new ones."""
        raise NotImplementedError

    def reach(self, rounds: int, may_stop: bool) -> None:
        """Grow to the end of the stretch that holds these rounds."""
        if self.grown is not None and rounds <= self.rounds:
            return
        goal = self.total
        while may_stop and self.stride and goal // self.stride >= max(rounds, _SHORTEST_STRETCH):
            goal //= self.stride
        self.grow(goal)
        self.rounds = goal


class _Recorder(BaseEstimator):
    """Stands at the end of a pipeline, and hands over the rows that reach it."""

    def fit(self, X: Any, y: Any, **options: Any) -> "_Recorder":
        self.given_ = X, y, options
        return self

    def predict(self, X: Any) -> Any:
        return X


class GrowingLearner(EstimatorLearner):
    """A learner whose estimator, or the last step of it, may have a `Growth`."""

    def growth(self, estimator: Any) -> type[Growth] | None:
        """What grows the estimator's last step; ``None`` if that just fits itself."""
        return None

    def rounds_are_final(self, estimator: Any) -> bool:
        """Whether later rounds leave earlier ones alone, so that they can be replayed."""
        return True

    def fit(self, estimator: Any, problem: Problem, rows: Rows) -> Fitted:
        if self.growth(estimator) is None:
            return super().fit(estimator, problem, rows)
        return self.begin(estimator, problem, FitData(rows, may_stop=False)).freeze()

    def start(self, estimator: Any, problem: Problem, data: FitData) -> StagedFit:
        if self.growth(estimator) is None or self.rounds(estimator) is None:
            return super().start(estimator, problem, data)
        return self.begin(copy.deepcopy(estimator), problem, data)

    def begin(self, estimator: Any, problem: Problem, data: FitData) -> StagedFit:
        """Fit any first steps, and grow the first stretch. The estimator may be changed."""
        kind: Any = self.growth(estimator)
        made: list[Any] = []

        def fit(whole: Any, source: Callable[[], Any], options: Mapping[str, Any], form: Form) -> Any:
            first = with_last_step(whole, recorder := _Recorder())
            if type(whole) is Pipeline:
                self.shortcuts.fit(first, source, options, form)
            else:
                recorder.fit(*source(), **options)
            growth = kind(last_step(whole, exact=True)[1], *recorder.given_)
            growth.reach(1, data.may_stop)
            made.extend([first, growth])
            return with_last_step(first, growth.grown, growth.before)

        fitted = self.fit_through(fit, estimator, problem, data.training)
        if not isinstance(fitted, FittedEstimator):  # A single class needs no trees.
            return TruncatedFit(lambda rounds: None, fitted, data)
        return _GrowingFit(fitted, made[0], made[1], data)


class _GrowingFit(StagedFit):
    """`first` is the estimator with a recorder for its last step. `like` has all but the right trees."""

    def __init__(self, like: FittedEstimator, first: Any, growth: Growth, data: FitData) -> None:
        self.like, self.data, self._first, self._growth = like, data, first, growth
        self._replays: dict[str, Replay] = {}
        self._name = type(growth.estimator).__name__

    @property
    def fitted(self) -> Fitted:  # type: ignore[override]
        return self.freeze()

    def advance(self, rounds: int = 1) -> None:
        self.rounds += rounds
        with as_input_error(f"{self._name} could not be fitted"):
            self._growth.reach(self.rounds, self.data.may_stop)

    def predictions(self, name: str) -> Predictions:
        rows = self.data.scored[name]
        with as_input_error(f"{self._name} cannot predict these rows"):
            if name not in self._replays:
                X = self._first.predict(estimator_input(rows.prepared, self.like.nameless))
                self._replays[name] = self._growth.replay(X)
            return _Replayed(self, rows, self.like.shaped(self._replays[name](self.rounds)))

    def keep(self) -> None:
        """Any round can be cut out later."""

    def freeze(self, rounds: int | None = None) -> Fitted:
        last = self._growth.cut(rounds or self.rounds or self._growth.rounds)
        return replace(self.like, estimator=with_last_step(self._first, last, self._growth.before))


class _Replayed(Predictions):
    """Cuts an estimator out of the fit only if a scorer asks for it."""

    def __init__(self, fit: _GrowingFit, rows: Rows, outputs: np.ndarray) -> None:
        self._fit, self.rows, self.problem, self.outputs = fit, rows, fit.like.problem, outputs
        self.truth, self.weights = rows.truth, rows.weights

    @cached_property
    def fitted(self) -> Fitted:  # type: ignore[override]
        return self._fit.freeze()

    @cached_property
    def predicted(self) -> np.ndarray:
        return self.outputs if self.problem.task == "regression" else most_likely(self.outputs)

    @cached_property
    def ranking(self) -> np.ndarray:
        return self.outputs[:, 1]
