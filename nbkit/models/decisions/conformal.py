"""Conformal intervals for any regressor: quantiles of held-out errors, in units of each row's expected error."""

from collections.abc import Hashable
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.feature_selection import r_regression

from nbkit.errors import InputError, counted, warn
from nbkit.learners.base import PartReader
from nbkit.learners.fitted import Fitted
from nbkit.learners.predictions import Rows
from nbkit.learners.problem import Problem
from nbkit.learners.registry import DEFAULT_LEARNER, learner_for, open_fitted
from nbkit.models.evaluation.dependence import dealt
from nbkit.models.evaluation.scoring import Scored
from nbkit.models.inputs import feature_columns
from nbkit.preparation.preparer import Preparer

NOT_GUARANTEED = (
    "These rows are dated, so the intervals' coverage is not guaranteed: it holds only while later errors "
    "are like those of the rows that set the widths. Check it on new rows."
)
_FOLDER = "intervals/"
_PROBLEM = Problem("regression", "error")
_TREES = {"n_estimators": 60, "learning_rate": 0.1, "max_depth": 4}
_FOLDS, _FEWEST_ROWS, _FEWEST_FOR_TREES, _MOST_ROWS = 4, 19, 60, 100_000
_LEAST_ROOT, _KEPT_RANKS, _MOST_NUMBERS = 0.2, 400, 100


class Difficulty(NamedTuple):
    """Predicts the root of a row's error, over the usual one. `trust` is how much of that held true."""

    preparer: Preparer
    fitted: Fitted
    trust: float

    def __call__(self, rows: pd.DataFrame, predicted: np.ndarray) -> np.ndarray:
        roots = self.fitted.outputs(self.preparer.transform_quietly(_with_prediction(rows, predicted)))
        return _sizes(roots, self.trust)


@dataclass(frozen=True)
class Widths:
    """`errors` are the scaled errors that have these `ranks`, from 1, among those of so many `rows`."""

    ranks: list[int]
    errors: list[float]
    rows: int
    never_negative: bool
    is_dated: bool
    difficulty: Difficulty | None

    @classmethod
    def fit(cls, scored: Scored, features: list[Any], is_dated: bool) -> Self:
        """Each error is scaled by a `Difficulty` that has not seen it, nor any of its group or period."""
        p = scored.predictions
        assert p.rows.raw is not None
        kept = np.arange(len(p.truth)) if p.weights is None else np.flatnonzero(p.weights)
        if len(kept) < _FEWEST_ROWS:
            raise InputError(
                f"Intervals need {_FEWEST_ROWS} held-out rows or more, and there are {len(kept)}."
            )
        if is_dated:
            warn(NOT_GUARANTEED)
        if len(kept) > _MOST_ROWS:
            kept = np.sort(np.random.default_rng(0).choice(kept, _MOST_ROWS, replace=False))
        errors, difficulty = p.truth[kept] - p.outputs[kept], None
        folds = dealt(scored.dependence.take(kept).units(len(kept))[0], _FOLDS)
        if len(kept) >= _FEWEST_FOR_TREES and folds.any() and errors.any():
            rows = _with_prediction(feature_columns(p.rows.raw, features).iloc[kept], p.outputs[kept])
            difficulty, sizes = _fit_difficulty(rows, errors, folds)
            errors = errors / sizes
        ranks = _kept_ranks(len(errors))
        is_positive = bool((p.truth >= 0).all())
        return cls(
            ranks.tolist(),
            np.sort(errors)[ranks - 1].tolist(),
            len(errors),
            is_positive,
            is_dated,
            difficulty,
        )

    def ends(self, level: Any) -> tuple[float, float]:
        """The scaled errors that leave out as many rows below as above. They never exclude the prediction."""
        if isinstance(level, bool) or not isinstance(level, Real) or not 0 < float(level) < 1:
            raise InputError(f"level must be a share between 0 and 1, such as 0.9, not {level!r}.")
        outside = int((self.rows + 1) * (1 - float(level)) / 2 + 1e-9)
        if not outside:
            raise InputError(
                f"The widths rest on {counted(self.rows, 'row')}, which allow a level of "
                f"{np.floor(1e5 * (1 - 2 / (self.rows + 1)) + 1e-6) / 1e5:g} at most. "
                "Lower it, or give with_intervals more rows."
            )
        at = int(np.searchsorted(self.ranks, outside, side="right")) - 1
        return min(self.errors[at], 0.0), max(self.errors[-1 - at], 0.0)

    def around(self, rows: pd.DataFrame, predicted: np.ndarray, level: float) -> pd.DataFrame:
        """The interval of each of the `rows`, which have the model's features and no other column."""
        below, above = self.ends(level)
        sizes = self.difficulty(rows, predicted) if self.difficulty and len(rows) else 1.0
        low, high = predicted + below * sizes, predicted + above * sizes
        if self.never_negative:
            low = np.maximum(low, np.minimum(predicted, 0))
        intervals = pd.DataFrame({"low": low, "high": high}, rows.index)
        if self.is_dated:
            intervals.attrs["notes"] = [NOT_GUARANTEED]
        return intervals

    @property
    def lines(self) -> list[str]:
        """What the intervals rest on, in words."""
        return [f"Its intervals rest on the errors of {counted(self.rows, 'row')}."] + [
            NOT_GUARANTEED
        ] * self.is_dated

    def to_state(self, parts: dict[str, Any]) -> dict[str, Any]:
        if self.difficulty is None:
            return vars(self).copy()
        (preparer, fitted, trust), own = self.difficulty, dict[str, Any]()
        difficulty = {"preparation": preparer.to_state(), "learner": fitted.to_state(own), "trust": trust}
        parts |= {_FOLDER + name: part for name, part in own.items()}
        return vars(self) | {"difficulty": difficulty}

    @classmethod
    def from_state(cls, state: dict[str, Any], part: PartReader) -> Self:
        """Undo `to_state`."""
        if own := state["difficulty"]:
            fitted = open_fitted(own["learner"], _PROBLEM, lambda name: part(_FOLDER + name))
            state = state | {
                "difficulty": Difficulty(Preparer.from_state(own["preparation"], None), fitted, own["trust"])
            }
        return cls(**state)


def _with_prediction(rows: pd.DataFrame, predicted: np.ndarray) -> pd.DataFrame:
    return rows.set_axis([f"x{at}" for at in range(rows.shape[1])], axis=1).assign(
        level=predicted.astype(float)
    )


def _sizes(roots: np.ndarray, trust: float) -> np.ndarray:
    return np.square(np.maximum(1 + trust * (roots.astype(float) - 1), _LEAST_ROOT))


def _fit_difficulty(
    rows: pd.DataFrame, errors: np.ndarray, folds: np.ndarray
) -> tuple[Difficulty | None, Any]:
    """Also give each row's size of error, as predicted by the other `folds`. Roots keep outliers from ruling."""
    adapter, roots = learner_for(DEFAULT_LEARNER), np.sqrt(np.abs(errors))
    roots /= roots.mean()
    params = _TREES | {"min_child_weight": int(np.clip(len(rows) // 25, 10, 50))}
    estimator = clone(adapter.create("regression")).set_params(**params)
    adapter.configure(estimator, params, 0, None)
    preparer = Preparer(**adapter.preparation(estimator)).set_params(text=None)
    try:
        prepared = preparer.fit_quietly(rows).transform_quietly(rows)
    except InputError:  # No column tells one row from another.
        return None, 1.0

    def fitted_on(some: np.ndarray) -> tuple[Preparer, Fitted, pd.DataFrame]:
        own, features = preparer, prepared
        if idle := _idle_columns(prepared[some], roots[some], preparer):
            own = clone(preparer).fit_quietly(rows.drop(columns=idle))
            features = own.transform_quietly(rows)
        return (
            own,
            adapter.fit(clone(estimator), _PROBLEM, Rows(features[some], roots[some], None, own)),
            features,
        )

    guesses = np.empty(len(rows))
    for fold in range(folds.max() + 1):
        _, fitted, features = fitted_on(folds != fold)
        guesses[folds == fold] = fitted.outputs(features[folds == fold])
    trust = float(np.clip((guesses - 1) @ (roots - 1) / (np.square(guesses - 1).sum() or 1), 0, 1))
    if not trust:
        return None, 1.0
    return Difficulty(*fitted_on(folds >= 0)[:2], trust), _sizes(guesses, trust)


def _idle_columns(prepared: pd.DataFrame, roots: np.ndarray, preparer: Preparer) -> list[Hashable]:
    """Of very many raw columns of numbers, all but those whose values or deviations go most with the errors."""
    is_number = np.array([dtype.kind == "f" for dtype in prepared.dtypes])
    if is_number.sum() <= _MOST_NUMBERS:
        return []
    numbers = prepared.iloc[:, is_number]
    centred = np.nan_to_num((numbers - numbers.mean()).to_numpy())
    strengths = np.maximum(*(np.abs(r_regression(each, roots)) for each in (centred, np.abs(centred))))
    ranked = [
        preparer.source_columns_[name] for name in numbers.columns[np.argsort(-strengths, kind="stable")]
    ]
    kept = {"level", *ranked[:_MOST_NUMBERS]}
    return [name for name in ranked if name not in kept]


def _kept_ranks(rows: int) -> np.ndarray:
    """Ranks that are the same from either end, and closest together in the tails."""
    lower = np.unique(np.geomspace(1, (rows + 1) // 2, _KEPT_RANKS).round().astype(int))
    return np.r_[lower, rows + 1 - lower[::-1]]
