"""The fixed order of a grid's trials. It depends on the grid alone."""

from collections.abc import Sequence
from numbers import Real

import numpy as np

from nbkit.tuning.trial import Point, Trial

_LEAST_CENTRAL = 8


def ordered(trials: Sequence[Trial], stopping: object) -> list[Trial]:
    """Put a fifth of the trials first for being central, and the rest in order of their likely cost.

    People centre a grid on what they expect to work, and an early good score lets more trials be stopped. The
    cheapest go last, so that no engine is left alone with a long fit at the end. A race has no such end, and
    wants each family together, from its fastest learning rate down.
    """
    central = [trials[at] for at in _centre_first([trial.params for trial in trials])]
    if stopping == "auto":
        ranks = {family: rank for rank, family in enumerate(dict.fromkeys(trial.family for trial in central))}
        return sorted(central, key=lambda trial: (ranks[trial.family], -(trial.rate or 0)))
    stops = stopping is not None
    first = max(len(trials) // 5, _LEAST_CENTRAL) if stops else 0
    return central[:first] + sorted(central[first:], key=lambda trial: -_likely_cost(trial, stops))


def _centre_first(points: Sequence[Point]) -> list[int]:
    """From the middle of the numeric ranges outwards, ties in a fixed shuffled order."""
    distance = np.zeros(len(points))
    for name in dict.fromkeys(name for point in points for name in point):
        numbers = [value if isinstance(value := point.get(name), Real) else None for point in points]
        levels = sorted({number for number in numbers if number is not None and number == number})
        offsets = {level: (rank + 0.5) / len(levels) - 0.5 for rank, level in enumerate(levels)}
        distance += [offsets.get(number, 0.0) ** 2 for number in numbers]  # type: ignore[arg-type]
    shuffled = np.random.RandomState(0).permutation(len(points))
    return shuffled[np.argsort(distance.round(9)[shuffled], kind="stable")].tolist()


def _likely_cost(trial: Trial, stops: bool) -> float:
    numbers = {
        name.rpartition("__")[2]: float(value)
        for name, value in trial.params.items()
        if isinstance(value, Real) and float(value) > 0
    }
    trees = float(max(trial.points))
    if stops and "learning_rate" in numbers:
        # Boosting flattens out, and can be judged, after some multiple of 1 / rate rounds.
        trees = min(trees, 10 / numbers["learning_rate"])
    return trees * numbers.get("max_depth", 6)
