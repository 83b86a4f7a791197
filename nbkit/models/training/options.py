"""The arguments of `train`, and what they come to on one table."""

from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import pandas as pd

from nbkit.data.splitting.holdout import Holdout
from nbkit.data.splitting.structure import PartRecord, Structure
from nbkit.errors import InputError, require_whole, warn
from nbkit.learners.predictions import Rows
from nbkit.metrics.registry import merged, parse_objective
from nbkit.models.inputs import Labelled
from nbkit.models.training.monitoring import Monitor
from nbkit.models.training.pages import Pages
from nbkit.models.training.recipe import Recipe
from nbkit.models.training.task import define_problem
from nbkit.models.training_span import TrainingSpan

_VALIDATION_SHARE = 0.2


@dataclass(frozen=True)
class TrainOptions:
    """The arguments of `train` that are not part of a `Recipe`."""

    target: Any
    task: str | None
    positive: Any
    metric: Any
    metrics: Any
    early_stopping: Any
    verbose: Any
    validation: Any
    weight: Any
    checkpoint: Any
    time: Any
    groups: Any

    def settle(self, draft: Recipe, table: pd.DataFrame) -> tuple[Recipe, Monitor, Labelled]:
        """Give `draft` the task that these options and the target's values call for, and check everything."""
        asked = {"task": self.task, "positive": self.positive, "metric": self.metric, "params": draft.params}
        problem, X, y = define_problem(table, self.target, learner=draft.learner, **asked)
        recipe = replace(draft, problem=problem)
        recipe.check()
        monitor = self._monitor(recipe)
        for name, value in {"early_stopping": monitor.patience, "checkpoint": self.checkpoint}.items():
            if value is not None and recipe.rounds is None:
                own = name == "early_stopping" and hasattr(recipe.estimator, name)
                fix = "Pass params={'early_stopping': True} for its own kind." if own else "Leave it out."
                raise InputError(
                    f"{name} needs a booster's rounds, but {recipe.name} is fitted in one go. {fix}"
                )
        if self.checkpoint is not None:
            recipe.adapter.checkpoint_state()  # Refuses a learner that keeps none.
        return recipe, monitor, Labelled(X, y)

    def validation_for(self, recipe: Recipe) -> Any:
        """The argument `validation`; or a share of the rows, if some are needed and none were given."""
        segment = parse_objective(self.metric).segment or (self._patience(recipe) and "validation")
        return _VALIDATION_SHARE if self.validation is None and segment == "validation" else self.validation

    def warn_of_default(self, validation: Any) -> None:
        """Say so if `validation` was not asked for."""
        if validation is not None and self.validation is None:
            warn(f"No validation= was given, so {validation:.0%} of the rows are held out for validation.")

    def validation_line(self, validation: Any, structure: Structure) -> str:
        """How the validation rows were held out. `validation` is a table, a share or ``None``."""
        if validation is None or isinstance(validation, Real):
            return "" if validation is None else structure.line("The validation rows")
        record = PartRecord.of(validation)
        if record and record.part == "test":
            return record.structure.line("The validation rows", "split")
        return "The validation rows are as you gave them: nbkit did not hold them out."

    def _patience(self, recipe: Recipe) -> int | None:
        own = recipe.adapter.own_monitoring(recipe.estimator)[1]
        return _rounds("early_stopping", own if self.early_stopping is None else self.early_stopping)

    def _monitor(self, recipe: Recipe) -> Monitor:
        """Merge the metrics that `train` was given with those among the learner's own parameters."""
        listed = sorted(self.metrics, key=str) if isinstance(self.metrics, set | frozenset) else self.metrics
        others = recipe.metrics(listed)
        own = recipe.metrics(recipe.adapter.own_monitoring(recipe.estimator)[0])
        objective = parse_objective(metric := self.metric or own[-1:])
        every = merged([*own, *others, *recipe.metrics(metric), recipe.metric(metric)])
        recipe.metric(every)
        log_every = objective.frequency
        if self.verbose is not None:
            log_every = (log_every or 1) if self.verbose is True else _rounds("verbose", self.verbose)
        return Monitor(every, objective.segment, self._patience(recipe), log_every)


@dataclass(frozen=True)
class TrainingSet:
    """All that a fit needs. `segments` has the prepared ``train`` rows, and maybe the ``validation`` rows.

    For a lazy table these are samples: `totals` counts each segment's rows, and `pages` holds those to train on.
    """

    recipe: Recipe
    monitor: Monitor
    segments: dict[str, Rows]
    span: TrainingSpan
    totals: dict[str, int] = field(default_factory=dict)
    pages: Pages | None = None
    holdout: Holdout = field(default_factory=Holdout)  # Of the ``train`` rows.

    def drop_spares(self) -> None:
        """Prepare all its rows again, with gaps in place of the spare categories."""
        preparer = self.segments["train"].preparer.set_spares(False)
        for name, rows in self.segments.items():
            self.segments[name] = replace(rows, prepared=preparer.transform_quietly(rows.raw))
        if self.pages:
            self.pages.drop_spares()


def _rounds(argument: str, value: Any) -> int | None:
    if value is None or value is False:
        return None
    return require_whole(argument, value, 0, expected="a number of rounds, such as 10") or None
