"""The arguments of a search that do not depend on the table."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from sklearn.base import clone

from nbkit.errors import InputError, require_whole, unknown
from nbkit.learners.registry import DEFAULT_LEARNER, learner_for
from nbkit.metrics.registry import parse_objective
from nbkit.tuning.folds import check_folds, checked_seeds
from nbkit.tuning.recipes import listed_learners
from nbkit.tuning.sampling.grid import MAX_POINTS
from nbkit.tuning.stopping.selection import check_stopping

USUAL_FOLDS = 5
_SAMPLERS = ("tpe", "random")


@dataclass(frozen=True)
class SearchOptions:
    """The arguments of `search` that do not depend on the table."""

    learner: Any = None
    task: str | None = None
    positive: Any = None
    metric: Any = None
    cv: Any = None
    stratify: bool = True
    groups: Any = None
    seeds: Any = (0,)
    nested: Any = None
    prepare: Any = None
    stopping: Any = "auto"
    resume: bool = True
    time: Any = None
    timeout: float | None = None
    sample_weight: Any = None
    budget: float | None = None
    trials: int | None = None
    sampler: str | None = None
    threshold: Any = "auto"

    def checked(self) -> "SearchOptions":
        """Refuse what would be wrong on any table, and return a copy that later changes cannot reach."""
        seeds = checked_seeds(self.seeds)
        check_folds(USUAL_FOLDS if self.cv is None else self.cv, self.nested, seeds)
        if self.learner is not None and not listed_learners(self.learner):
            learner_for(self.learner)
        check_stopping(self.stopping)
        self._check_limits()
        if not isinstance(self.threshold, bool) and not (
            isinstance(self.threshold, str) and self.threshold == "auto"
        ):
            raise InputError(
                f"threshold must be True, False or 'auto', not {self.threshold!r}. "
                "To set a number, call with_threshold on the search's model."
            )
        if parse_objective(self.metric).segment == "train":
            raise InputError(
                f"A search is judged on held-out rows, so {self.metric!r} would reward overfitting. "
                "Use the validation segment, or the metric's name alone."
            )
        learner, prepare = clone(self.learner, safe=False), clone(self.prepare, safe=False)
        cv = list(self.cv) if isinstance(self.cv, Iterator) else self.cv
        return replace(self, learner=learner, prepare=prepare, seeds=seeds, cv=cv)

    def _check_limits(self) -> None:
        for name, what in (("timeout", "one fit"), ("budget", "the whole search")):
            value = getattr(self, name)
            is_seconds = isinstance(value, Real) and not isinstance(value, bool) and float(value) > 0
            if value is not None and not (is_seconds and (name == "timeout" or math.isfinite(value))):
                raise InputError(f"{name} must be the seconds that {what} may take, not {value!r}.")
        if self.trials is not None:
            require_whole("trials", self.trials, 1, MAX_POINTS)
        if self.sampler not in (None, *_SAMPLERS):
            raise unknown("sampler", self.sampler, _SAMPLERS)
        if self.budget and self.nested is not None:
            raise InputError(
                "A budget would give the folds of a nested search unequal numbers of trials. Pass trials= instead."
            )

    @property
    def first_learner(self) -> Any:
        """The learner, or the first of several."""
        learner = DEFAULT_LEARNER if self.learner is None else self.learner
        return next(iter(listed_learners(learner).values()), learner)
