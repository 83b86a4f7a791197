"""A quick model, whose errors show whether neighbouring rows give each other's targets away."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from nbkit.data.columns.targets import infer_task
from nbkit.data.columns.values import as_dates, as_labels, as_numbers, typed

ROWS = 3000
_FEATURES, _CLASSES, _TREES = 16, 4, 12
_TREND_DEGREE, _SHIFTING_FEATURES = 7, 8


class Gap(NamedTuple):
    """The model's error on rows held out at random, its error on rows held out properly, and the evidence.

    `z` counts standard errors: how surely the second error is the larger.
    """

    flattered: float
    honest: float
    z: float

    def exceeds(self, ratio: float, z: float) -> bool:
        return self.honest > ratio * self.flattered and self.z > z


class Probe:
    """Predicts the target `y` of a few thousand rows from the columns of `X` that say most about it."""

    def __init__(self, X: pd.DataFrame, y: pd.Series) -> None:
        self.measure, self._unit = "root Brier score", 1.0
        if infer_task(y) == "classification":
            codes = pd.factorize(y)[0]
            common = np.argsort(-np.bincount(codes), kind="stable")[:_CLASSES]
            self._y = (codes[:, None] == common[: 1 if len(common) == 2 else None]).astype(float)
        else:
            values = _floats(y)
            values = np.clip(values, *np.quantile(values[np.isfinite(values)], [0.002, 0.998]))
            self.measure, self._unit = "RMSE", float(values.std()) or 1.0
            self._y = (values[:, None] - values.mean()) / self._unit
        self._X = np.column_stack([np.zeros(len(y)), *(_feature(column) for _, column in X.items())])

    def neighbours_in_time(self, times: np.ndarray) -> Gap:
        """Hold out stretches of time, and see how much the row before would have told of each row's error.

        A smooth trend is taken out first: a birth date has one too, and it flatters nothing.
        """
        order = np.argsort(times, kind="stable")
        ranks = pd.Series(times).rank().to_numpy() / len(times)
        trend = np.polynomial.legendre.legvander(2 * ranks - 1, _TREND_DEGREE)
        # A column that only restates the time, such as its year, would bring back the trend's steps.
        X = self._strongest(np.abs(_correlations(self._X, ranks[:, None])) < 0.9)
        both = np.column_stack([trend, X])
        y = self._y - trend @ _ridge(both, self._y)[: trend.shape[1]]
        errors = _held_out_errors(X, y, (ranks * 16).astype(int) % 2 == 0)
        errors -= trend @ _ridge(trend, errors)
        return self._shared(errors[order], np.ones(len(order) - 1, bool))

    def neighbours_in_groups(self, groups: np.ndarray) -> Gap:
        """Hold out whole groups, and see how much one row of a group would have told of another's error."""
        random = np.random.default_rng(0)
        half = (random.permutation(groups.max() + 1) % 2 == 0)[groups]
        order = np.lexsort((random.random(len(groups)), groups))
        errors = _held_out_errors(self._strongest(), self._y, half)
        errors -= np.where(half[:, None], errors[half].mean(axis=0), errors[~half].mean(axis=0))
        return self._shared(errors[order], np.diff(groups[order]) == 0)

    def look_ahead(self, times: np.ndarray) -> list[Gap]:
        """Score the latest fifth after training on the rest, and compare with trees and two lines that saw it."""
        is_late = times > np.quantile(times, 0.8, method="lower")
        half = np.random.default_rng(0).random(len(times)) < 0.5
        if min((is_late & half).sum(), (is_late & ~half).sum()) < 5:
            return []
        X, y = np.column_stack([self._strongest(), _standardized(times)]), self._y
        # The time is left to the trees: a line would extend a trend that the user's trees cannot.
        ahead = y[is_late] - _predicted(X[~is_late], y[~is_late], X[is_late], slice(-1))
        scored = is_late & half
        within = y[scored] - _predicted(X[~scored], y[~scored], X[scored], slice(-1))
        # On few rows, a shift in level or in a feature's weight shows sooner in a line through the errors.
        late = np.column_stack([np.ones(len(ahead)), _standardized(times[is_late]), X[is_late, :-1]])
        shifts = [_left_out_errors(late[:, :width], ahead) for width in (2, _SHIFTING_FEATURES + 2)]
        return [self._paired(within, ahead[half[is_late]]), *(self._paired(each, ahead) for each in shifts)]

    def _paired(self, flattered: np.ndarray, honest: np.ndarray) -> Gap:
        before, after = (np.square(errors).sum(axis=1) for errors in (flattered, honest))
        z = (after - before).mean() / ((after - before).std() or 1) * np.sqrt(len(after))
        return Gap(self._unit * before.mean() ** 0.5, self._unit * after.mean() ** 0.5, z)

    def _shared(self, errors: np.ndarray, paired: np.ndarray) -> Gap:
        """`paired` says which rows are neighbours of the next."""
        size = float(np.sqrt(np.square(errors).sum(axis=1).mean()))
        if paired.sum() < 10 or size < 1e-6:
            return Gap(1.0, 1.0, 0.0)
        errors = np.clip(errors, -3 * size, 3 * size)
        products = (errors[1:] * errors[:-1]).sum(axis=1)[paired]
        share = float(np.clip(products.mean() / np.square(errors).sum(axis=1).mean(), 0, 0.99))
        z = products.mean() / (np.sqrt(np.square(products).mean()) or 1) * np.sqrt(len(products))
        return Gap(self._unit * size * (1 - share) ** 0.5, self._unit * size, z)

    def _strongest(self, usable: np.ndarray | bool = True) -> np.ndarray:
        X = self._X * usable
        strength = np.maximum(np.abs(_correlations(X, self._y)), np.abs(_correlations(np.abs(X), self._y)))
        return X[
            :, np.argsort(-strength, kind="stable")[: min(_FEATURES, max(np.count_nonzero(strength), 1))]
        ]


def _floats(column: pd.Series) -> np.ndarray:
    if typed(column)[0] == "date":
        return (as_dates(column) - np.datetime64(0, "us")) / np.timedelta64(1, "D")
    return as_numbers(column)


def _feature(column: pd.Series) -> np.ndarray:
    """A column as standard scores, in which gaps and far outliers cannot upset a linear model."""
    value_type, column = typed(column)
    values = as_labels(column)[0].astype(float) if value_type == "label" else _floats(column)
    known = np.isfinite(values)
    return _standardized(np.where(known, values, np.median(values[known]) if known.any() else 0)).clip(-4, 4)


def _standardized(values: np.ndarray) -> np.ndarray:
    values = values / (np.abs(values).max() or 1)
    return (values - values.mean()) / (values.std() or 1)


def _correlations(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each column's strongest correlation with a column of `y`."""
    X, y = X - X.mean(axis=0), y - y.mean(axis=0)
    scale = np.outer(np.linalg.norm(X, axis=0), np.linalg.norm(y, axis=0))
    return np.abs(X.T @ y / np.where(scale > 1e-9, scale, np.inf)).max(axis=1)


def _ridge(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.linalg.solve(X.T @ X + 0.1 * np.eye(X.shape[1]), X.T @ y)


def _left_out_errors(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """A ridge regression's error on each row, had it been fitted on all the others."""
    solved = np.linalg.solve(X.T @ X + 5 * np.eye(X.shape[1]), X.T)
    return (y - X @ (solved @ y)) / (1 - (X * solved.T).sum(axis=1))[:, None]


def _held_out_errors(X: np.ndarray, y: np.ndarray, half: np.ndarray) -> np.ndarray:
    errors = np.empty_like(y)
    for held in (half, ~half):
        errors[held] = y[held] - _predicted(X[~held], y[~held], X[held])
    return errors


def _predicted(X: np.ndarray, y: np.ndarray, new: np.ndarray, linear: slice = slice(None)) -> np.ndarray:
    """A ridge regression on the `linear` columns, and extremely randomized trees on what that leaves."""
    from sklearn.tree import ExtraTreeRegressor

    known, asked = (np.column_stack([np.ones(len(rows)), rows[:, linear]]) for rows in (X, new))
    weights = _ridge(known, y)
    rest, X, new = y - known @ weights, X.astype(np.float32), new.astype(np.float32)
    trees = (ExtraTreeRegressor(min_samples_leaf=3, random_state=seed).fit(X, rest) for seed in range(_TREES))
    return asked @ weights + np.mean([tree.predict(new).reshape(len(new), -1) for tree in trees], axis=0)
