"""The common metrics in plain numpy, quick enough to score every boosting round."""

import numpy as np

from nbkit.learners.predictions import Predictions


def _mean(values: np.ndarray, p: Predictions) -> float:
    return float(values.mean() if p.weights is None else np.average(values, weights=p.weights))


def row_losses(formula: object, p: Predictions) -> np.ndarray | None:
    """Each row's part in a `formula` that is a mean, or to first order a function of one; else ``None``."""
    if formula is logloss:
        tiny = np.finfo(p.outputs.dtype).eps
        return -np.log(p.outputs[np.arange(len(p.truth)), p.truth].clip(tiny, 1 - tiny), dtype=float)
    if formula in (accuracy, error):
        return p.predicted != p.truth
    if formula is mae:
        return np.abs(p.truth - p.outputs)
    if formula not in (mse, rmse, r2):
        return None
    squares = np.square(p.truth - p.outputs)
    if formula is rmse:
        root = _mean(squares, p) ** 0.5
        return (squares / root + root) / 2 if root else squares
    return squares if formula is mse else squares / _spread(p)


def _spread(p: Predictions) -> float:
    return _mean(np.square(p.truth - _mean(p.truth, p)), p)


def logloss(p: Predictions) -> float:
    return _mean(np.asarray(row_losses(logloss, p)), p)


def accuracy(p: Predictions) -> float:
    return _mean(p.predicted == p.truth, p)


def error(p: Predictions) -> float:
    return _mean(p.predicted != p.truth, p)


def mse(p: Predictions) -> float:
    return _mean(np.square(p.truth - p.outputs), p)


def rmse(p: Predictions) -> float:
    return mse(p) ** 0.5


def mae(p: Predictions) -> float:
    return _mean(np.abs(p.truth - p.outputs), p)


def r2(p: Predictions) -> float:
    if len(p.truth) < 2:
        return np.nan
    spread, missed = _spread(p), mse(p)
    return 1 - missed / spread if spread else float(missed == 0)


def confusion(truth: np.ndarray, predicted: np.ndarray, k: int, weights: np.ndarray | None) -> np.ndarray:
    """The weight of rows for each of `k` actual classes (down) and predicted classes (across)."""
    return np.bincount(truth * k + predicted, weights, minlength=k * k).reshape(k, k)


def per_class(counts: np.ndarray, measure: str) -> np.ndarray:
    """Each class's precision, recall or F1 from a confusion matrix; 0 where it is undefined."""
    actual, predicted = counts.sum(axis=1), counts.sum(axis=0)
    whole = {"precision": predicted, "recall": actual, "f1": (actual + predicted) / 2}[measure]
    return np.divide(np.diag(counts), whole, out=np.zeros(len(counts)), where=whole > 0)


def averaged(p: Predictions, measure: str, average: str) -> float:
    """Precision, recall or F1, averaged as scikit-learn does: over the classes that occur or are predicted."""
    if average == "micro":
        return accuracy(p)
    counts = confusion(p.truth, p.predicted, len(p.problem.labels), p.weights)
    scores = per_class(counts, measure)
    if average == "binary":
        return float(scores[1])
    if average == "weighted":
        return float(np.average(scores, weights=counts.sum(axis=1)))
    return float(scores[np.bincount(np.r_[p.truth, p.predicted], minlength=len(counts)) > 0].mean())


def balanced_accuracy(p: Predictions) -> float:
    counts = confusion(p.truth, p.predicted, len(p.problem.labels), p.weights)
    return float(per_class(counts, "recall")[counts.sum(axis=1) > 0].mean())


def auc(p: Predictions) -> float:
    """The area under the ROC curve. Several classes go one against the rest, weighted by their sizes."""
    if p.problem.kind == "binary":
        return _area(p.truth == 1, p.ranking, p.weights)
    return auc_against_rest(p, weighted=True)


def auc_against_rest(p: Predictions, weighted: bool) -> float:
    """The mean area of the classes that occur."""
    sizes = np.bincount(p.truth, weights=p.weights)
    present = np.flatnonzero(sizes)
    areas = [_area(p.truth == code, p.outputs[:, code], p.weights) for code in present]
    return float(np.average(areas, weights=sizes[present] if weighted else None))


def average_precision(p: Predictions) -> float:
    """For two classes, the mean of the precisions at which the positive rows are found."""
    hits, misses = running_totals(p.truth == 1, -p.ranking, p.weights)
    if not hits[-1] or not misses[-1]:
        return np.nan
    return float(np.diff(hits, prepend=0) @ (hits / np.where(hits, hits + misses, 1)) / hits[-1])


def running_totals(
    hit: np.ndarray, ranking: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The weight of the hits, and of the misses, up to each distinct value of `ranking`."""
    order = ranking.argsort()
    ranking, hit = ranking[order], hit[order]
    weight = np.ones(len(hit)) if weights is None else weights[order]
    ends = np.append(np.flatnonzero(ranking[1:] != ranking[:-1]), len(hit) - 1)
    return np.cumsum(weight * hit)[ends], np.cumsum(weight * ~hit)[ends]


def _area(hit: np.ndarray, ranking: np.ndarray, weights: np.ndarray | None) -> float:
    """The chance that a hit outranks a miss, a tie counting half."""
    hits, misses = running_totals(hit, ranking, weights)
    if not hits[-1] or not misses[-1] or np.isnan(ranking.max()):
        return np.nan
    below = (misses + np.append(0, misses[:-1])) / 2
    return float((np.diff(hits, prepend=0) * below).sum() / (hits[-1] * misses[-1]))
