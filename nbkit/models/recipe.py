"""From a learner and its parameters to a fitted learner. `train` and the search both fit through here."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from nbkit.errors import InputError, suggestion, unknown
from nbkit.models import learners, xgboost_params
from nbkit.models.fitted import Fitted, prepared_quietly
from nbkit.models.fitting import fit_estimator
from nbkit.models.metrics import Metric, find_metric, is_registered, resolve_metric, resolve_metrics
from nbkit.models.predictions import Rows
from nbkit.models.problem import Problem
from nbkit.preparation.preparer import Preparer

PREPARE = "prepare__"
_PREPARE_NAMES = tuple(Preparer().get_params())


@dataclass(eq=False)
class Recipe:
    """A learner with its settings and its preparation, not yet fitted.

    `params` named ``prepare__<setting>`` go to the preparer. `seed` goes to every ``random_state`` that
    is ``None``. `threads` goes to XGBoost and to ``forest``, and changes no result.
    """

    learner: Any
    problem: Problem
    params: Mapping[str, Any] | None = None
    prepare: Any = None
    seed: int = 0
    threads: int | None = None

    @property
    def name(self) -> str:
        return learners.learner_name(self.learner)

    @cached_property
    def _base(self) -> Any:
        if isinstance(self.seed, bool) or not isinstance(self.seed, Integral) or not 0 <= self.seed < 2**32:
            raise InputError(f"seed must be a whole number from 0 to 2**32 - 1, not {self.seed!r}.")
        if isinstance(self.learner, str):
            return learners.named_estimator(self.learner, self.problem.task)
        learners.task_of_learner(self.learner)
        return self.learner

    @cached_property
    def _is_prepared(self) -> bool:
        if self.prepare is not False and not isinstance(self.prepare, Mapping | Preparer | bool | None):
            raise InputError(
                f"prepare takes a Preparer, a dict of its settings, or False; not {self.prepare!r}."
            )
        if isinstance(self.learner, str) or not learners.prepares_itself(self._base):
            return self.prepare is not False
        if self.prepare not in (None, False):
            raise InputError(
                f"Your {self.name} gets the frame as it is, so prepare= has no effect. "
                "Make nk.Preparer(...) its first step instead."
            )
        return False

    def check(self) -> None:
        """Refuse parameters and preparation settings that cannot be used."""
        self.check_names([*self._split_params[0], *(PREPARE + name for name in self._split_params[1])])
        if self.threads is not None and (not isinstance(self.threads, Integral) or self.threads < 1):
            raise InputError(f"threads must be a whole number, 1 or more, not {self.threads!r}.")
        _ = self.preparer, self.rounds

    def check_names(self, names: Iterable[str]) -> None:
        """Refuse a parameter that neither the learner nor its preparation has."""
        valid = list(self._base.get_params())
        if learners.is_xgboost(self._base):
            valid += [*xgboost_params.NATIVE_ONLY, *xgboost_params.ALIASES]
        settings = [PREPARE + name for name in _PREPARE_NAMES]
        for name in names:
            if name in valid or (self._is_prepared and name in settings):
                continue
            if name in settings:
                raise InputError(f"{name} has no effect, because this learner gets the frame as it is.")
            if self._is_prepared and str(name).startswith(f"{PREPARE}impute__"):
                continue
            # The steps of a pipeline may be swapped by the same grid, and bring other parameters.
            if self._swapped_step(name):
                continue
            near = [f"{PREPARE}{name}"] if name in _PREPARE_NAMES else valid + settings * self._is_prepared
            near = [each for each in valid if each.endswith(f"__{name}")] or near
            hint = f"Did you mean {near[0]!r}?" if len(near) == 1 else suggestion(name, near)
            why = " (with no target, the rows are clustered)" if self.learner == "kmeans" else ""
            raise InputError(f"Unknown parameter {name!r} for {self.name}{why}. {hint}")

    def _swapped_step(self, name: str) -> bool:
        step, _, rest = str(name).partition("__")
        part = (self.params or {}).get(step)
        return rest in getattr(part, "get_params", dict)()

    @cached_property
    def _split_params(self) -> tuple[dict[str, Any], dict[str, Any]]:
        if not isinstance(self.params, Mapping | None):
            raise InputError(f"params must be a dict, such as {{'max_depth': 4}}, not {self.params!r}.")
        own: dict[str, Any] = {}
        preparation = {}
        aliases = xgboost_params.ALIASES if learners.is_xgboost(self._base) else {}
        for name, value in (self.params or {}).items():
            if self._is_prepared and str(name).startswith(PREPARE):
                preparation[name.removeprefix(PREPARE)] = value
            elif (usual := aliases.get(name, name)) in own:
                raise InputError(f"The parameter {usual!r} is given twice, under two of its names. Keep one.")
            else:
                own[usual] = clone(value, safe=False)
        return own, preparation

    @cached_property
    def estimator(self) -> Any:
        """The unfitted estimator, with the parameters set."""
        estimator = clone(self._base)
        if self.learner == "forest":
            estimator.n_jobs = -1
        try:
            estimator.set_params(**self._split_params[0])
        except ValueError:
            self.check_names(self.params or ())
            raise
        learners.seed_unseeded(estimator, int(self.seed))
        if self.threads is not None and (self.learner == "forest" or learners.is_xgboost(estimator)):
            estimator.n_jobs = self.threads
        if self.learner == "xgboost" and estimator.booster == "gblinear":  # Its usual updater races.
            estimator.set_params(updater=self._split_params[0].get("updater", "coord_descent"))
        return estimator

    @cached_property
    def preparer(self) -> Preparer | None:
        """The unfitted preparer, or ``None`` if the learner gets the frame as it is."""
        if not self._is_prepared:
            return None
        if isinstance(self.prepare, Preparer):
            preparer = clone(self.prepare)
        else:
            given = self.prepare if isinstance(self.prepare, Mapping) else {}
            for name in set(given).difference(_PREPARE_NAMES):
                raise unknown("preparation setting", name, _PREPARE_NAMES)
            preparer = Preparer(**{**learners.preparation_for(self.name, self.estimator), **given})
        preparer.set_params(**{name: clone(v, safe=False) for name, v in self._split_params[1].items()})
        if preparer.check_settings().imputer is not None:
            preparer = clone(preparer)  # The imputer may still be the user's own object.
            learners.seed_unseeded(preparer, int(self.seed))
        return preparer

    @property
    def rounds(self) -> int | None:
        """How many boosting rounds nbkit steps through; ``None`` for a learner that is fitted in one call."""
        if not learners.is_plain_xgboost(self.estimator):
            return None
        rounds = self.estimator.get_num_boosting_rounds()
        if isinstance(rounds, bool) or not isinstance(rounds, Integral) or rounds < 1:
            raise InputError(f"n_estimators must be a whole number, 1 or more, not {rounds!r}.")
        return int(rounds)

    @property
    def has_probabilities(self) -> bool:
        """Whether the fitted learner will give probabilities. A stack shows no methods until it is fitted."""
        shown = self.estimator if hasattr(self.estimator, "predict") else type(self.estimator)
        return isinstance(self.learner, str) or hasattr(shown, "predict_proba")

    def metrics(self, spec: Any) -> list[Metric]:
        """Every metric in `spec`. One that has a setting among XGBoost's parameters takes it from there."""
        found = resolve_metrics(spec, self.problem)
        if not learners.is_xgboost(self.estimator):
            return found
        return [
            find_metric(xgboost_params.with_setting(each.name, self.estimator))
            if is_registered(each)
            else each
            for each in found
        ]

    def metric(self, spec: Any) -> Metric:
        """The deciding metric of `spec`. By default a classifier without probabilities gets accuracy."""
        if not spec and self.problem.task == "classification" and not self.has_probabilities:
            spec = "accuracy"
        if not spec and learners.is_xgboost(self.estimator):
            spec = xgboost_params.own_metric(self.estimator)
        found = self.metrics(spec)
        if not self.has_probabilities:
            for each in found:
                each.refuse_without_probabilities(self.problem, self.name)
        return resolve_metric(found, self.problem)

    def training_rows(
        self, X: pd.DataFrame, y: np.ndarray, weights: np.ndarray | None = None, *, quiet: bool = True
    ) -> Rows:
        """Fit a copy of the preparer on raw rows, and prepare them."""
        if self.preparer is None:
            return Rows(X, y, X, None, weights)
        preparer, known = clone(self.preparer), None if self.problem.task == "clustering" else y
        if quiet:
            return Rows(preparer.fit_quietly(X, known).transform_quietly(X), y, X, preparer, weights)
        return Rows(preparer.fit_transform(X, known), y, X, preparer, weights)

    def fit(self, rows: Rows, estimator: Any = None) -> Fitted:
        """Fit a copy of the estimator on prepared rows. An `estimator` that is passed is fitted in place.

        That lets a caller grow one with ``warm_start``.
        """
        if self.rounds is not None:
            return self._boost(rows, self.rounds)
        estimator = clone(self.estimator) if estimator is None else estimator
        return fit_estimator(
            estimator, self.problem, rows, self.name if isinstance(self.learner, str) else None
        )

    def _boost(self, rows: Rows, rounds: int) -> Fitted:
        from nbkit.models.boosting import Boosting, categories_of, training_matrix

        boosting = Boosting(self.estimator, self.problem, rows, training_matrix(self.estimator, rows))
        boosting.step(rounds)
        return replace(
            boosting.fitted, categories=categories_of(rows.prepared) if rows.preparer is None else None
        )


def held_out_rows(training: Rows, X: pd.DataFrame, y: np.ndarray, weights: np.ndarray | None = None) -> Rows:
    """Prepare raw rows, without a warning, as `training` was prepared."""
    return Rows(prepared_quietly(training.preparer, X), y, X, training.preparer, weights)
