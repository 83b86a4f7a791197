"""The arguments of a search that do not depend on the table."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from sklearn.base import clone

from nbkit.errors import InputError
from nbkit.learners.registry import DEFAULT_LEARNER, learner_for
from nbkit.metrics.registry import parse_objective
from nbkit.tuning.folds import check_folds, checked_seeds
from nbkit.tuning.stopping.selection import check_stopping


@dataclass(frozen=True)
class SearchOptions:
    """The arguments of `search` that do not depend on the table."""

    learner: Any = DEFAULT_LEARNER
    task: str | None = None
    positive: Any = None
    metric: Any = None
    cv: Any = 5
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

    def checked(self) -> "SearchOptions":
        """Refuse what would be wrong on any table, and return a copy that later changes cannot reach."""
        seeds = checked_seeds(self.seeds)
        check_folds(self.cv, self.nested, seeds)
        learner_for(self.learner)
        check_stopping(self.stopping)
        is_seconds = isinstance(self.timeout, Real) and not isinstance(self.timeout, bool)
        if self.timeout is not None and not (is_seconds and self.timeout > 0):
            raise InputError(f"timeout must be the seconds that one fit may take, not {self.timeout!r}.")
        if parse_objective(self.metric).segment == "train":
            raise InputError(
                f"A search is judged on held-out rows, so {self.metric!r} would reward overfitting. "
                "Use the validation segment, or the metric's name alone."
            )
        learner, prepare = clone(self.learner, safe=False), clone(self.prepare, safe=False)
        cv = list(self.cv) if isinstance(self.cv, Iterator) else self.cv
        return replace(self, learner=learner, prepare=prepare, seeds=seeds, cv=cv)
