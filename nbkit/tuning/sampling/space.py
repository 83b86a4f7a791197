"""Draws points from a space: grid lines that may hold distributions."""

import copy
from collections import deque
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from nbkit.errors import InputError
from nbkit.tuning.sampling.grid import Line, is_distribution
from nbkit.tuning.sampling.sampler import DONE, NOT_YET, Observation, Sampler
from nbkit.tuning.trial import LEARNER, Point

# A point is drawn without the results of so many points before it. More would keep more engines at work, and
# teach the sampler later. It must not depend on the engines, or the points would.
LAG = 6
_RANDOM_FIRST, _RANDOM_LAG = 8, 64
# Quantiles of exactly 0 and 1 may be infinite, or lie outside a discrete distribution.
_EDGE = 1e-6
_MOST_REPEATS = 200


class Space:
    """Draws distinct points from `lines`, at random or with Optuna's TPE.

    TPE sees each distribution as its quantiles from 0 to 1, so any distribution will do, and shapes the draws.
    """

    def __init__(
        self, lines: Sequence[Line], method: str, seed: int, random_first: int = _RANDOM_FIRST
    ) -> None:
        self._lines, self._method, self._seed, self._random_first = list(lines), method, seed, random_first
        self._random = np.random.default_rng(seed)
        self._study: Any = None
        self._open: deque[Any] = deque()
        self._seen: set[Hashable] = set()

    def __deepcopy__(self, memo: dict[int, Any]) -> "Space":
        """The lines are the user's own objects, which are only read."""
        other = copy.copy(self)
        vars(other).update(copy.deepcopy(vars(self), memo | {id(self._lines): self._lines}))
        return other

    def examples(self) -> list[Point]:
        """Points that hold each listed value, and the median of each distribution."""
        return [
            {
                name: _quantile(name, values, 0.5) if is_distribution(values) else values[at % len(values)]
                for name, values in line.items()
            }
            for line in self._lines
            for at in range(
                min(max((len(v) for v in line.values() if not is_distribution(v)), default=1), 100)
            )
        ]

    def draw(self) -> Point | None:
        """A point that is new; ``None`` if there seem to be none left."""
        for attempt in range(_MOST_REPEATS):
            # TPE would keep proposing its favourite.
            trial = self._ask() if self._method == "tpe" and not attempt else None
            point, key = self._point(trial)
            if key not in self._seen:
                self._seen.add(key)
                self._open.append(trial)
                return point
            if trial:
                self._study.tell(trial, state=_optuna().trial.TrialState.FAIL)
        return None

    def tell(self, seen: Observation) -> None:
        """Hear how the earliest point not yet told has ended."""
        if not (trial := self._open.popleft()):
            return
        if seen.status == "completed":
            self._study.tell(trial, seen.loss)
            return
        # TPE ranks these behind the completed ones: by how far they got, and then by their loss.
        if np.isfinite(seen.loss):
            trial.report(seen.loss, seen.folds)
        self._study.tell(trial, state=_optuna().trial.TrialState.PRUNED)

    def _ask(self) -> Any:
        if self._study is None:
            optuna, level = _optuna(), _optuna().logging.get_verbosity()
            sampler = optuna.samplers.TPESampler(seed=self._seed, n_startup_trials=self._random_first)
            optuna.logging.set_verbosity(optuna.logging.WARNING)  # It announces each new study.
            self._study = optuna.create_study(sampler=sampler)
            optuna.logging.set_verbosity(level)
        return self._study.ask()

    def _point(self, trial: Any) -> tuple[Point, Hashable]:
        """A point, and what tells it from others."""
        number = self._choice(trial, "line", self._lines)
        point, key = {}, [number]
        for name, values in self._lines[number].items():
            if is_distribution(values):
                share = trial.suggest_float(f"{number} {name}", 0, 1) if trial else self._random.random()
                key.append(value := _quantile(name, values, share))
            else:
                key.append(at := self._choice(trial, f"{number} {name}", values))
                value = values[at]
            point[name] = value
        return point, tuple(key)

    def _choice(self, trial: Any, name: str, values: Sequence[Any]) -> int:
        if not trial or len(values) == 1:
            return int(self._random.integers(len(values)))
        is_ordered = isinstance(values, range) or all(type(value) in (int, float) for value in values)
        if is_ordered:
            return int(trial.suggest_int(name, 0, len(values) - 1))
        return int(trial.suggest_categorical(name, list(range(len(values)))))


class SpaceSampler(Sampler):
    """Proposes a space's points one by one."""

    def __init__(self, lines: Sequence[Line], method: str, seed: int, by_learner: bool = False) -> None:
        self._space, self._by_learner = Space(lines, method, seed), by_learner
        self._learns, self._asked, self._told = method == "tpe", 0, 0

    def ask(self) -> Sequence[Point] | None:
        # Random draws wait too, or an endless sampler would run ahead of the work for ever.
        if self._asked >= max(self._told + (LAG if self._learns else _RANDOM_LAG), _RANDOM_FIRST):
            return NOT_YET
        self._asked += 1
        point = self._space.draw()
        return DONE if point is None else [point]

    def tell(self, trial: list[Observation]) -> None:
        self._told += 1
        self._space.tell(trial[0])

    def examples(self) -> Sequence[Point]:
        return self._space.examples()

    def group_of(self, point: Point) -> Hashable:
        return point[LEARNER] if self._by_learner else None


def _quantile(name: str, distribution: Any, share: float) -> Any:
    share = float(np.clip(share, _EDGE, 1 - _EDGE))
    try:
        value = float((distribution.ppf if hasattr(distribution, "ppf") else distribution.icdf)(share))
    except TypeError as error:
        raise InputError(
            f"The distribution for {name!r} lacks its arguments, as in loguniform(0.01, 1)."
        ) from error
    if not np.isfinite(value):
        raise InputError(f"The distribution for {name!r} gives no numbers. Check its arguments.")
    # A distribution of the newer form has both methods, whether it is discrete or not.
    if not hasattr(distribution, "pdf") or (hasattr(distribution, "pmf") and distribution.pmf(value) > 0):
        return round(value) if value.is_integer() else value
    short = float(f"{value:.4g}")  # Easier to read and to type.
    return short if 0 < (moved := distribution.cdf(short)) < 1 and abs(moved - share) < 1e-3 else value


def _optuna() -> Any:
    import optuna

    return optuna
