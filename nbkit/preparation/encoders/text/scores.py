"""Ridge regressions of the target on TF-IDF vectors: one for each fold, fitted without that fold's rows."""

from typing import Any

import numpy as np

FOLDS = 5
_MOST_STEPS = 100
_LEAST_RELEVANCE = 0.2


def fold_weights(X: Any, sizes: np.ndarray, sums: np.ndarray, short: bool) -> np.ndarray:
    """Return the weights by term, fold and output.

    `X` has a row for each distinct text. `sizes` is the weight of its rows in each fold, and `sums` the total
    of their centred targets, by fold and output. The penalty is the one that predicts the first output best.
    """
    others, sums_of_others = (each.sum(axis=1, keepdims=True) - each for each in (sizes, sums))
    # Centred on all rows, the other folds would lean away from this fold's mean, and so give it away.
    means = sums_of_others.sum(axis=0) / np.maximum(others.sum(axis=0), 1e-9)[:, None]
    sums_of_others = sums_of_others - others[..., None] * means
    # The repeats of a label are exact, so they can bear a light penalty and are worth a close solution.
    penalties, tolerance = ((0.2, 2.0, 20.0), 1e-3) if short else ((2.0, 10.0), 1e-2)
    ridge = _Ridge(X, others, tolerance, by_relevance=not short)
    tried = [ridge.solve(sums_of_others[..., 0], penalty) for penalty in penalties]
    errors = [((scores := X @ each) * (sizes * scores - 2 * sums[..., 0])).sum() for each in tried]
    best = int(np.argmin(errors))
    rest = [ridge.solve(sums_of_others[..., at], penalties[best]) for at in range(1, sums.shape[2])]
    return np.stack([tried[best], *rest], axis=2)


class _Ridge:
    """Solves all folds at once by conjugate gradients, so that they share each pass over `X`."""

    def __init__(self, X: Any, sizes: np.ndarray, tolerance: float, by_relevance: bool) -> None:
        self._X, self._sizes, self._tolerance = X, sizes.astype(np.float32), tolerance
        self._diagonal = self._with_values(X.data**2).T @ self._sizes
        self._holds = self._with_values(np.ones_like(X.data)) if by_relevance else None

    def _with_values(self, values: np.ndarray) -> Any:
        return type(self._X)((values, self._X.indices, self._X.indptr), self._X.shape)

    def _relevance(self, sums: np.ndarray) -> Any:
        """How far the rows that hold a term lie from the mean. Such terms are shrunk less."""
        if self._holds is None:
            return 1.0
        return np.abs(self._holds.T @ sums) / (self._holds.T @ self._sizes + 4) * 2 + _LEAST_RELEVANCE

    def solve(self, sums: np.ndarray, penalty: float) -> np.ndarray:
        X, sums = self._X, sums.astype(np.float32)
        penalties = penalty / self._relevance(sums)
        residual, diagonal = X.T @ sums, self._diagonal + penalties
        weights, direction = np.zeros_like(residual), residual / diagonal
        first = error = _dots(residual, direction)
        for _ in range(_MOST_STEPS):
            # A fold stops by itself, or the labels of its own rows could move its weights through the others.
            if not (active := error > self._tolerance**2 * first).any():
                break
            change = X.T @ (self._sizes * (X @ direction)) + penalties * direction
            step = np.divide(error, _dots(direction, change), out=np.zeros_like(error), where=active)
            weights += step * direction
            residual -= step * change
            scaled, before = residual / diagonal, error
            error = _dots(residual, scaled)
            direction = scaled + np.divide(error, before, out=np.zeros_like(error), where=active) * direction
        return weights


def _dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", left, right)
