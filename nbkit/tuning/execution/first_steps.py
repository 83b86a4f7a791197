"""Fits the first steps of a pipeline once a fold, for all the points that leave them as they are."""

import copy
import pickle
import random
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import cloudpickle
import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state

from nbkit.fingerprints import Unfingerprintable
from nbkit.fingerprints.hasher import Hasher
from nbkit.learners.inspection import nested_settings, parts
from nbkit.learners.registry import is_library_object
from nbkit.learners.sklearn import private
from nbkit.tuning.execution.cache import FoldCache
from nbkit.tuning.trial import Point

Step = tuple[str, Any]
# Gives a fresh copy of X and y.
Source = Callable[[], tuple[Any, Any]]


@dataclass(frozen=True)
class _Start:
    """A pipeline's first `steps`, fitted in `seconds`, and what they made of the `training` and `scored` rows.

    Rows are kept as pickles. So no later step can change them, and each copy has the layout in memory of the
    original, on which the last digits of sums depend. A set of `scored` rows that they refuse is left out.
    """

    steps: list[Step]
    training: bytes
    scored: dict[str, bytes]
    seconds: float
    in_place: bool

    @property
    def cells(self) -> int:
        learned = sum(part.nbytes if isinstance(part, np.ndarray) else 64 for part in parts(self.steps))
        return (learned + len(self.training) + sum(map(len, self.scored.values()))) // 8


class _Transformed(BaseEstimator):
    """Stands for fitted steps, on one set of rows: whatever it is given, it answers with `rows()`."""

    def __init__(self, rows: Callable[[], Any]) -> None:
        self.rows = rows

    def transform(self, X: Any) -> Any:
        return self.rows()


class FirstSteps:
    """One fit of a `point` on a `fold`, which takes from `cache` what other points have fitted.

    Parameters
    ----------
    scored
        The rows that will be scored, by name, if only the predictions for them will be looked at.
    reuses_rows
        Whether rows are predicted again without being copied, so that a step that changes them would show.
    scores_training
        Whether the very rows that were fitted on will be scored too.

    Attributes
    ----------
    seconds_saved
        How much longer the whole fit would have taken.
    """

    def __init__(
        self,
        cache: FoldCache,
        fold: int,
        point: Point,
        scored: Mapping[str, Callable[[], Any]],
        reuses_rows: bool = False,
        scores_training: bool = False,
    ) -> None:
        self._cache, self._fold, self._point, self._scored = cache, fold, point, scored
        self._reuses_rows, self._scores_training = reuses_rows or scores_training, scores_training
        self._ready: dict[str, list[Step]] = {}
        self.seconds_saved = 0.0

    def fit(self, estimator: Any, source: Source, params: Mapping[str, Any], form: Hashable = None) -> None:
        """Do what ``estimator.fit(*source(), **params)`` does; then call `turn_to` before any prediction.

        On a fold, the rows of one `form` must be equal.
        """
        started, start = time.perf_counter(), self._shared_start(estimator, source, params, form)
        if start is None:
            X, y = source()
            estimator.fit(*((X,) if y is None else (X, y)), **params)
            return
        self.seconds_saved = start.seconds - (time.perf_counter() - started)
        rest = Pipeline(estimator.steps[len(start.steps) :], memory=estimator.memory)
        rest.fit(*pickle.loads(start.training), **_params_of(rest.steps, params))
        if self._scored and len(start.scored) == len(self._scored) and not start.in_place:
            stand_ins = {name: _stand_in(rows, rest) for name, rows in start.scored.items()}
            self._ready = {name: [(start.steps[0][0], each), *rest.steps] for name, each in stand_ins.items()}
        else:
            estimator.steps = copy.deepcopy(start.steps) + rest.steps

    def turn_to(self, estimator: Any, name: str) -> None:
        """Say which of the `scored` rows the fitted estimator will be asked about from now on."""
        if self._ready:
            estimator.steps = self._ready[name]

    def _shared_start(
        self, estimator: Any, source: Source, params: Mapping[str, Any], form: Hashable
    ) -> _Start | None:
        start = None
        for first, end in pairwise([0, *self._cuts(estimator, params)]):
            try:
                settings = cloudpickle.dumps(_params_of(estimator.steps[:end], self._point))
            except Exception:  # A value's own pickling may raise anything.
                break

            def make(before: Any = start, first: int = first, end: int = end) -> tuple[_Start | None, int]:
                made = self._extended(before, estimator, first, end, source, params)
                return made, made.cells if made else 0

            longer = self._cache.get(("first steps", self._fold, form, end, settings), make)
            if longer is None:
                break
            start = longer
        if start and self._reuses_rows and _works_in_place(estimator):
            start = replace(start, in_place=True)
        return None if start and start.in_place and self._scores_training else start

    def _cuts(self, estimator: Any, params: Mapping[str, Any]) -> list[int]:
        """The places of the steps that the point sets. What comes before each is the same in other points."""
        # A subclass may fit in its own way, as one that resamples does. Routing looks at all steps at once.
        if type(estimator) is not Pipeline or (params and get_config()["enable_metadata_routing"]):
            return []
        if estimator.verbose or private.has_callbacks(estimator) or _transforms_params(estimator, params):
            return []
        places = {name: place for place, (name, _) in enumerate(estimator.steps)}
        named = [key.partition("__")[0] for key in (*self._point, *params)]
        # Anything else is a setting of the pipeline itself, or a mistake that its own fit will name.
        if len(places) < len(estimator.steps) or not set(named) <= set(places) or set(params) & set(places):
            return []
        cuts = sorted({places[name] for name in named[: len(self._point)]})
        return [cut for cut in cuts if _working(estimator.steps[:cut])]

    def _extended(
        self,
        before: _Start | None,
        estimator: Pipeline,
        first: int,
        end: int,
        source: Source,
        params: Mapping[str, Any],
    ) -> _Start | None:
        """`before` with the steps from `first` to `end` fitted after it; ``None`` if they cannot be shared."""
        X, y = pickle.loads(before.training) if before else source()
        steps = clone(estimator.steps[first:end], safe=False)
        part = Pipeline([*steps, (estimator.steps[end][0], "passthrough")], memory=estimator.memory)
        digest, draws = self._scores_training and _digest((X, y)), _random_states()
        started = time.perf_counter()
        transformed = part.fit_transform(X, y, **_params_of(steps, params))
        seconds, steps = time.perf_counter() - started, part.steps[:-1]
        if _is_random(part, has_drawn=draws != _random_states()):
            return None
        in_place = self._scores_training and (transformed is X or not digest or digest != _digest((X, y)))
        try:
            training, users = pickle.dumps((transformed, y), 5), copy.deepcopy(steps)
        except Exception:
            return None
        scored = {}
        for name in before.scored if before else self._scored:
            # Rows that the steps refuse are left to the scorer, which reports the error.
            with suppress(Exception):
                rows = transformed = pickle.loads(before.scored[name]) if before else self._scored[name]()
                digest = self._reuses_rows and _digest(rows)
                for step in _working(users):
                    transformed = step.transform(transformed)
                in_place |= self._reuses_rows and (not digest or digest != _digest(rows))
                scored[name] = pickle.dumps(transformed, 5)
        if before:
            steps, seconds, in_place = (
                before.steps + steps,
                before.seconds + seconds,
                before.in_place or in_place,
            )
        return _Start(steps, training, scored, seconds, in_place)


def _params_of(steps: Sequence[Step], params: Mapping[str, Any]) -> dict[str, Any]:
    names = {name for name, _ in steps}
    return {key: value for key, value in params.items() if key.partition("__")[0] in names}


def _transforms_params(pipeline: Pipeline, params: Mapping[str, Any]) -> bool:
    """Whether fit parameters, such as validation rows, may have to pass through the first steps."""
    names = pipeline.transform_input
    return names != Pipeline([]).transform_input or any(key.endswith(tuple(names or ())) for key in params)


def _working(steps: Sequence[Step]) -> list[Any]:
    return [step for _, step in steps if step is not None and step != "passthrough"]


def _stand_in(rows: bytes, rest: Pipeline) -> _Transformed:
    """A library's lone model only reads its rows, and a booster goes on from its sums for the same object."""
    if len(_estimators_in(rest)) == 2 and is_library_object(rest[-1]) and not _works_in_place(rest):
        kept = pickle.loads(rows)
        return _Transformed(lambda: kept)
    return _Transformed(lambda: pickle.loads(rows))


def _estimators_in(estimator: Any) -> list[Any]:
    return [part for part in nested_settings(estimator) if hasattr(part, "fit")]


def _works_in_place(estimator: Any) -> bool:
    flags = ("copy", "copy_X", "copy_x")
    return any(getattr(part, flag, None) is False for part in _estimators_in(estimator) for flag in flags)


def _digest(rows: Any) -> str | None:
    with suppress(Unfingerprintable):
        return Hasher().fingerprint(rows)
    return None


def _random_states() -> tuple[bytes, Any]:
    return pickle.dumps(check_random_state(None).get_state(legacy=False)), random.getstate()


def _is_random(steps: Pipeline, has_drawn: bool) -> bool:
    """Whether another fit might come out otherwise. Many steps without a seed, such as PCA, seldom draw."""
    own = [part for part in _estimators_in(steps) if not is_library_object(part)]
    if any(getattr(part, "random_state", 0) is None for part in own):
        return True  # It may have a generator of its own.
    # A draw may have been another thread's, so it counts only if something here could have made it.
    could_draw = bool(own) or any(
        callable(part) or hasattr(part, "cv") or getattr(part, "random_state", 0) is None
        for part in nested_settings(steps)
        if not isinstance(part, type)
    )
    return has_drawn and could_draw
