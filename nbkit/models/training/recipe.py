"""From a learner and its parameters to a fitted learner. `train` and the search both fit through here."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from nbkit.data.splitting.holdout import Holdout
from nbkit.errors import MAX_SEED, InputError, require_whole, suggestion
from nbkit.learners.base import FitData, Learner
from nbkit.learners.fitted import Fitted
from nbkit.learners.predictions import Rows, prepared_quietly
from nbkit.learners.problem import Problem
from nbkit.learners.registry import LIBRARIES, adapter_of, learner_for
from nbkit.learners.seeding import seed_unseeded
from nbkit.metrics.registry import Metric, find_metric, is_registered, resolve_metric, resolve_metrics
from nbkit.models.training.auto_rounds import RoundPicker, most_auto_rounds
from nbkit.preparation.fitting import differs_from_format_1
from nbkit.preparation.preparer import SETTING_NAMES, Preparer, preparer_from
from nbkit.preparation.supervision import RowKeys, Supervision

PREPARE = "prepare__"


@dataclass(eq=False)
class Recipe:
    """A learner with its settings and its preparation, not yet fitted.

    `params` named ``prepare__<setting>`` go to the preparer. `seed` goes to every ``random_state`` that
    is ``None``. `threads` goes to the learners that can use several, and changes no result.
    """

    learner: Any
    problem: Problem
    params: Mapping[str, Any] | None = None
    prepare: Any = None
    seed: int = 0
    threads: int | None = None

    @cached_property
    def adapter(self) -> Learner:
        return learner_for(self.learner)

    @property
    def name(self) -> str:
        return self.adapter.name

    @cached_property
    def _base(self) -> Any:
        require_whole("seed", self.seed, 0, MAX_SEED)
        if (task := self.problem.task) not in self.adapter.tasks:
            needs_target = "It needs a target: name the column to predict."
            fix = needs_target if task == "clustering" else "Choose another."
            raise InputError(
                f"The learner {self.name} does {' and '.join(self.adapter.tasks)}, not {task}. {fix}"
            )
        return self.adapter.create(task)

    @cached_property
    def _is_prepared(self) -> bool:
        if not self.adapter.prepares_itself():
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
        if self.threads is not None:
            require_whole("threads", self.threads, 1)
        _ = self.preparer, self.rounds
        self.adapter.check_problem(self.estimator, self.problem)

    def check_names(self, names: Iterable[str]) -> None:
        """Refuse a parameter that neither the learner nor its preparation has."""
        valid = [*self._base.get_params(), *self.adapter.other_params]
        settings = [PREPARE + name for name in SETTING_NAMES]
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
            near = [f"{PREPARE}{name}"] if name in SETTING_NAMES else valid + settings * self._is_prepared
            near = [each for each in valid if each.endswith(f"__{name}")] or near
            hint = f"Did you mean {near[0]!r}?" if len(near) == 1 else suggestion(name, near)
            why = " (with no target, the rows are clustered)" if self.problem.task == "clustering" else ""
            raise InputError(f"Unknown parameter {name!r} for {self.name}{why}. {hint}")

    def _swapped_step(self, name: str) -> bool:
        step, _, rest = str(name).partition("__")
        part: Any = (self.params or {}).get(step)
        return hasattr(part, "get_params") and rest in (*part.get_params(), *adapter_of(part).other_params)

    @cached_property
    def _split_params(self) -> tuple[dict[str, Any], dict[str, Any]]:
        if not isinstance(self.params, Mapping | None):
            raise InputError(f"params must be a dict, such as {{'max_depth': 4}}, not {self.params!r}.")
        own: dict[str, Any] = {}
        preparation = {}
        for name, value in (self.params or {}).items():
            if self._is_prepared and str(name).startswith(PREPARE):
                preparation[name.removeprefix(PREPARE)] = value
            elif (usual := name if self._swapped_step(name) else self.adapter.aliases.get(name, name)) in own:
                raise InputError(f"The parameter {usual!r} is given twice, under two of its names. Keep one.")
            else:
                own[usual] = clone(value, safe=False)
        if self.auto_parameter:
            own[self.adapter.aliases.get(self.auto_parameter, self.auto_parameter)] = most_auto_rounds(
                (self.params or {})[self.auto_parameter]
            )
        return own, preparation

    @cached_property
    def auto_parameter(self) -> str | None:
        """The parameter that leaves the number of rounds to held-out rows. `rounds` is then the most to try."""
        counts = self.adapter.round_parameter
        found = (name for name, value in (self.params or {}).items() if most_auto_rounds(value))
        return next((name for name in found if self.adapter.aliases.get(name, name) == counts), None)

    def round_picker(self, data: FitData, objective: Metric, adapter: Learner | None = None) -> RoundPicker:
        """Begin a fit of ``"auto"`` rounds on a fold, through its own adapter or a variant of that."""
        count, adapter = self.adapter.rounds(self.estimator), adapter or self.adapter
        assert count is not None
        fit = adapter.start(self.estimator, self.problem, data)
        return RoundPicker(fit, self.guide(objective), count.value, count.rate)

    def guide(self, objective: Metric) -> Metric:
        """A smooth loss by which to judge rounds: the `objective`, unless that is jumpy."""
        return objective if objective.smooth else resolve_metric(None, self.problem)

    @cached_property
    def estimator(self) -> Any:
        """The unfitted estimator, with the parameters set."""
        estimator = clone(self._base)
        try:
            estimator.set_params(**self._split_params[0])
        except ValueError:
            self.check_names(self.params or ())
            raise
        self.adapter.configure(estimator, self._split_params[0], int(self.seed), self.threads)
        return estimator

    @cached_property
    def preparer(self) -> Preparer | None:
        """The unfitted preparer, or ``None`` if the learner gets the frame as it is."""
        if not self._is_prepared:
            return None
        preparer = preparer_from(self.prepare, self.adapter.preparation(self.estimator))
        assert preparer is not None
        preparer.set_params(**{name: clone(v, safe=False) for name, v in self._split_params[1].items()})
        if preparer.check_settings().imputer is not None:
            preparer = clone(preparer)  # The imputer may still be the user's own object.
            seed_unseeded(preparer, int(self.seed))
        return preparer

    @property
    def rounds(self) -> int | None:
        """How many boosting rounds nbkit steps through; ``None`` for a learner that is fitted in one call."""
        count = self.adapter.rounds(self.estimator)
        return count and require_whole(count.parameter, count.value, 1)

    @property
    def booster_params(self) -> dict[str, Any]:
        """If the learner is a booster's estimator, the parameters that the user set on it. Its trees lack them."""
        if not any(each.owns(self.learner) for each in LIBRARIES) or not self.rounds:
            return {}
        usual = type(self.learner)().get_params()
        return {k: v for k, v in self.learner.get_params(deep=False).items() if repr(v) != repr(usual.get(k))}

    @property
    def has_probabilities(self) -> bool:
        return self.adapter.has_probabilities(self.estimator)

    def metrics(self, spec: Any) -> list[Metric]:
        """Every metric in `spec`. One that has a setting among the learner's parameters takes it from there."""
        return [
            find_metric(self.adapter.metric_name(each.name, self.estimator)) if is_registered(each) else each
            for each in resolve_metrics(spec, self.problem)
        ]

    def metric(self, spec: Any) -> Metric:
        """The deciding metric of `spec`. By default a classifier without probabilities gets accuracy."""
        if not spec and self.problem.task == "classification" and not self.has_probabilities:
            spec = "accuracy"
        found = self.metrics(spec or self.adapter.default_metric(self.estimator))
        if not self.has_probabilities:
            for each in found:
                each.refuse_without_probabilities(self.problem, self.name)
        return resolve_metric(found, self.problem)

    def training_rows(
        self,
        X: pd.DataFrame,
        y: np.ndarray,
        weights: np.ndarray | None = None,
        keys: RowKeys | None = None,
        *,
        quiet: bool = True,
    ) -> Rows:
        """Fit a copy of the preparer on raw rows, and prepare them, with out-of-fold scores for text."""
        if self.preparer is None:
            return Rows(X, y, X, None, weights)
        keys = keys or RowKeys.apart(len(X))
        preparer = self.fitted_preparer(X, y, weights, keys, quiet=quiet)
        prepared = (preparer.transform_quietly if quiet else preparer.transform_training)(X, keys)
        return Rows(prepared, y, X, preparer, weights)

    def differs_from_format_1(self, X: pd.DataFrame, parts: Sequence[np.ndarray]) -> bool:
        """Whether `training_rows` encodes any of these parts of `X` in a way that format 1 did not."""
        spares = self.adapter.wants_spare_categories()
        return bool(self.preparer and differs_from_format_1(X, parts, self.preparer.check_settings(), spares))

    def supervision(self, y: np.ndarray, weights: np.ndarray | None, keys: RowKeys) -> Supervision:
        """What the preparer may know of the training rows."""
        return Supervision(None if self.problem.task == "clustering" else y, self.problem.task, weights, keys)

    def fitted_preparer(
        self, X: pd.DataFrame, y: np.ndarray, weights: np.ndarray | None, keys: RowKeys, *, quiet: bool = True
    ) -> Preparer:
        """A copy of the preparer, fitted on raw rows. It needs their `keys` again to prepare those rows."""
        preparer = clone(self.preparer)
        (preparer.fit_quietly if quiet else preparer.fit)(X, self.supervision(y, weights, keys))
        return preparer.set_spares(self.adapter.wants_spare_categories())

    def fit(self, rows: Rows) -> Fitted:
        """Fit a copy of the estimator on prepared rows."""
        return self.adapter.fit(clone(self.estimator), self.problem, rows)


def held_out_rows(training: Rows, X: pd.DataFrame, y: np.ndarray, weights: np.ndarray | None = None) -> Rows:
    """Prepare raw rows, without a warning, as `training` was prepared."""
    return Rows(prepared_quietly(training.preparer, X), y, X, training.preparer, weights)


def keys_of(holdout: Holdout) -> RowKeys | None:
    """The keys that keep a group, or a row's copies, together while text is scored."""
    return None if holdout.members is None else RowKeys(holdout.members, "groups" in holdout.structure.kinds)


def spare_codes(rows: Rows) -> dict[int, int]:
    """The code of each spare category among the prepared columns, by position."""
    return {} if rows.preparer is None else rows.preparer.plan_.spare_codes
