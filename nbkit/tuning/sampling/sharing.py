"""Which points one fit can serve: those that differ only in how many trees they have."""

import math
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

from nbkit.errors import InputError, is_whole
from nbkit.learners.base import Learner, TreeCount
from nbkit.tuning.sampling.ordering import ordered
from nbkit.tuning.trial import Point, Trial

MAX_TREES = 100_000


def shared_trials(
    describe: Callable[[Point], tuple[Learner, TreeCount | None]],
    stopping: object,
    points: Sequence[Point],
    start: int,
) -> list[Trial]:
    """Group points, whose positions begin at `start`, into trials in the order to run them.

    ``describe(point)`` gives its learner, and its tree count if longer fits hold it.
    """
    trials: dict[Any, Trial] = {}
    for position, point in enumerate(points, start):
        learner, trees = describe(point)
        name, count, rate, group = trees or (None, 1, None, None)
        if not is_whole(count, 1):
            name, count = None, 1  # The learner will refuse it in its own words.
        elif count > MAX_TREES:
            raise InputError(f"{name}={count:,} is past the limit of {MAX_TREES:,} trees.")
        params = {key: value for key, value in point.items() if learner.aliases.get(key, key) != name}
        params |= {name: group} if name and group else {}  # Counts of other groups grow other trees.
        others = {
            key: value
            for key, value in params.items()
            if learner.aliases.get(key, key) != learner.rate_parameter
        }
        rate = float(rate) if isinstance(rate, Real) and 0 < float(rate) < math.inf else None
        trial = trials.setdefault((name, _identity(params)), Trial(params, name, {}, rate, _identity(others)))
        trial.points.setdefault(int(count), []).append(position)
    return ordered(list(trials.values()), stopping)


def _identity(params: Point) -> tuple[Any, ...]:
    """Tells 1 from 1.0 and True, which learners do too. Other objects count by who they are."""
    plain = (str, int, float, bool, type(None))
    return tuple(
        (name, repr(value) if type(value) in plain else id(value)) for name, value in sorted(params.items())
    )
