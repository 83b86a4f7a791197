"""Sets a point beside the winner on the same folds, since an easy first fold would flatter its own score."""

import numpy as np

from nbkit.tuning.curves import Outcome
from nbkit.tuning.result import SearchResult


def is_partial(result: SearchResult, outcome: Outcome) -> bool:
    """Whether it has a score, but from only the first folds."""
    return 0 < outcome.fold_count < result.fold_count


def is_unfitted(outcome: Outcome) -> bool:
    """Whether it was ruled out before any fit."""
    return outcome.status == "stopped" and not outcome.fold_count


def fold_offset(result: SearchResult, outcome: Outcome) -> float:
    """What the folds that it lacks add to the winner's score. NaN if it lacks some, and there is no winner."""
    if not is_partial(result, outcome):
        return 0.0
    folds = result.outcomes[result.best_index].folds if result.ranking else None
    return np.nan if folds is None else result.best_score - float(folds[: outcome.fold_count, 0].mean())


def gap(result: SearchResult, outcome: Outcome) -> float:
    """Its score minus the winner's on the same folds; NaN if either has none."""
    return outcome.score + fold_offset(result, outcome) - result.best_score if result.ranking else np.nan


def gap_text(amount: float) -> str:
    """Spell a gap with its sign and two digits, but in full from 100 on.

    >>> gap_text(0.01234), gap_text(-1234.5)
    ('+0.012', '-1,234')
    """
    return f"{amount:+,.0f}" if 99.5 <= abs(amount) < 1e9 else f"{amount:+.2g}"
