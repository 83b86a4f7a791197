"""The noise in a score, by the jackknife: how it moves when each row, group or period is left out in turn."""

import re
import warnings
from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import stdtrit

from nbkit.learners.predictions import Predictions
from nbkit.metrics import formulas
from nbkit.metrics.costs import mean_cost
from nbkit.metrics.recorded import part_of
from nbkit.metrics.registry import Metric, formula_of, is_registered
from nbkit.models.evaluation.dependence import dealt

LEVEL, _EDGEWORTH = 0.95, 1.08
# The allowances for a long tail are approximations, which run away when one unit holds most of the loss.
_LEAST_FREEDOM, _MOST_STRETCH = 7, 1.2
_MOST_BLOCKS, _FEWEST_BLOCKS, _SCORED_ROWS = 100, 24, 1_000_000
_LARGE_BLOCK, _RARE_CLASS = 4000, 30
_NO_NOISE = 1e-12
_SHARES = re.compile(
    r"(balanced_)?accuracy|m?error|auc(pr)?|roc_auc.*|(f1|precision|recall)(_\w+)?|average_precision"
)
_LOSSES = re.compile(r"m?logloss|r?mse|mae|rmsle|mape|neg_.*_(loss|error|deviance)|neg_brier_score")


def score_or_nan(function: Callable[[Predictions], float], p: Predictions) -> float:
    """NaN where a metric cannot judge these rows."""
    try:
        return float(function(p))
    except Exception:  # A user's metric may fail in any way on rows that it was not written for.
        return np.nan


def left_out_scores(p: Predictions, metrics: Sequence[Metric], units: np.ndarray) -> dict[str, np.ndarray]:
    """Each metric's value without each unit, or block of units. Only their spread is meaningful."""
    found, slow, quick = {}, {}, dict[str, Callable[[Predictions], float]]()
    with warnings.catch_warnings(action="ignore"):
        for each in metrics:
            formula = formula_of(each)
            if (means := _left_out_means(formula, p, units)) is not None:
                found[each.name] = means
            elif each.name == "aucpr" and is_registered(each) and p.problem.kind == "binary":
                quick[each.name] = formulas.average_precision  # It moves alike, and needs no booster.
            elif formula or getattr(each.function, "func", None) is mean_cost:
                quick[each.name] = formula or each.function
            else:
                slow[each.name] = each.function
        blocks = dealt(units, int(np.clip(_SCORED_ROWS // len(units), _FEWEST_BLOCKS, _MOST_BLOCKS)))
        found |= _from_blocks(p, quick, blocks) if _are_large(p, blocks) else _rescored(p, quick, blocks)
        return found | _rescored(p, slow, dealt(units, _FEWEST_BLOCKS))


def _left_out_means(formula: object, p: Predictions, units: np.ndarray) -> np.ndarray | None:
    if formula is formulas.r2 or (losses := formulas.row_losses(formula, p)) is None:
        return None
    weights = np.ones(len(units)) if p.weights is None else p.weights
    sums, sizes = np.bincount(units, weights * losses), np.bincount(units, weights)
    return np.asarray((sums.sum() - sums) / (sizes.sum() - sizes))


def _rescored(
    p: Predictions, functions: dict, blocks: np.ndarray, alone: bool = False
) -> dict[str, np.ndarray]:
    if not functions:
        return {}
    parts = (part_of(p, np.flatnonzero((blocks == at) == alone)) for at in range(blocks.max() + 1))
    scores = np.array([[score_or_nan(each, part) for each in functions.values()] for part in parts])
    return dict(zip(functions, scores.T, strict=True))


def _are_large(p: Predictions, blocks: np.ndarray) -> bool:
    """Whether the blocks are of one size, and each has enough of every class to be scored by itself."""
    sizes = np.bincount(blocks)
    if len(sizes) < _FEWEST_BLOCKS or sizes.min() < max(_LARGE_BLOCK, 0.9 * sizes.max()):
        return False
    classes = len(p.problem.labels)
    return (
        not classes
        or np.bincount(blocks * classes + p.truth, None, classes * len(sizes)).min() >= _RARE_CLASS
    )


def _from_blocks(p: Predictions, functions: dict, blocks: np.ndarray) -> dict[str, np.ndarray]:
    """On large blocks a score is as good as the mean of theirs, which takes one pass over the rows."""
    own = _rescored(p, functions, blocks, alone=True)
    return {name: (scores.sum() - scores) / (len(scores) - 1) for name, scores in own.items()}


def widest_noise(
    left_out: Sequence[np.ndarray], level: float = LEVEL, has_tail: bool = False
) -> tuple[float, float]:
    """The standard error and Student's factor, from whichever of the `left_out_scores` gives more room."""
    found = []
    for scores in (each[np.isfinite(each)] for each in left_out):
        if (count := len(scores)) < 2:
            return np.nan, np.nan
        freedom, stretch, spread = count - 1.0, 1.0, scores.std()
        if has_tail and spread:
            # A few units hold much of a loss. Its variance is then less sure (Satterthwaite), and its mean is
            # skewed (the Edgeworth term of a two-sided interval).
            skew, kurtosis = (np.mean(((scores - scores.mean()) / spread) ** power) for power in (3, 4))
            freedom = min(freedom, max(2 * count / (kurtosis - (count - 3) / (count - 1)), _LEAST_FREEDOM))
            stretch = min(1 + _EDGEWORTH * skew**2 / count, _MOST_STRETCH)
        found.append((float(spread * np.sqrt(count - 1)), float(stretch * stdtrit(freedom, (1 + level) / 2))))
    return max(found, key=lambda pair: pair[0] * pair[1])


def interval(
    metric: Metric, score: float, left_out: Sequence[np.ndarray], p: Predictions, units: Sequence[np.ndarray]
) -> tuple[float, float]:
    """An interval that keeps to the metric's range. Rows that all score alike never make it a single point."""
    name = metric.name if is_registered(metric) else ""
    error, factor = widest_noise(left_out, has_tail=not _SHARES.fullmatch(name))
    if not np.isfinite([score, error]).all():
        return np.nan, np.nan
    if _SHARES.fullmatch(name):
        is_edge = error < _NO_NOISE or not 0 < score < 1
        return _wilson(score, _trials(name, p, units) if is_edge else score * (1 - score) / error**2, factor)
    prices = getattr(metric.function, "keywords", {}).get("prices") if name == "cost" else None
    is_loss = name == "r2" or bool(_LOSSES.fullmatch(name)) or bool(prices and min(prices) >= 0)
    low, high = _around(score, factor * error, float(name == "r2") if is_loss else None)
    is_flat = error <= _NO_NOISE * abs(score)
    if prices and (is_flat or not formulas.error(p)):
        # Outcomes that these rows lack may have up to Wilson's share, and any of the prices.
        trials = _trials(name, p, units)
        unseen = _wilson(0, trials, float(stdtrit(max(trials - 1, 1), (1 + LEVEL) / 2)))[1]
        cheapest, dearest = (score + unseen * (price - score) for price in (min(prices), max(prices)))
        return min(low, cheapest), max(high, dearest)
    # Nothing says how large a miss of any other kind would be.
    return (np.nan, np.nan) if is_flat else (low, high)


def _around(score: float, margin: float, origin: float | None) -> tuple[float, float]:
    """With an `origin` that the score cannot pass, the margin is on the logarithmic scale."""
    if origin is None or score == origin:
        return score - margin, score + margin
    stretch = np.exp(min(margin / abs(score - origin), 20))
    low, high = sorted([origin + (score - origin) / stretch, origin + (score - origin) * stretch])
    return float(low), float(high)


def _wilson(share: float, trials: float, factor: float) -> tuple[float, float]:
    pull = factor**2 / trials
    middle = (share + pull / 2) / (1 + pull)
    half = np.sqrt(max(pull * share * (1 - share), 0) + pull**2 / 4) / (1 + pull)
    return float(np.clip(middle - half, 0, share)), float(np.clip(middle + half, share, 1))


def _trials(name: str, p: Predictions, units: Sequence[np.ndarray]) -> int:
    """How many independent chances a score had to go wrong."""
    rows = np.ones(len(p.truth), bool)
    if p.problem.task == "classification" and not re.fullmatch("accuracy|m?error|cost", name):
        codes = p.predicted if name.startswith("precision") else p.truth
        sizes = np.bincount(codes)
        is_of_positives = p.problem.kind == "binary" and name.startswith(("precision", "recall", "f1"))
        rows = codes == (1 if is_of_positives else np.where(sizes, sizes, np.inf).argmin())
    return max(min(int(np.count_nonzero(np.bincount(each[rows]))) for each in units), 1)
