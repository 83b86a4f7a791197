"""The rows that a model is adjusted on: the user's own, or a search's out-of-fold ones."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from nbkit.data.columns.distributions import Bins, Distributions
from nbkit.data.frames import as_pandas
from nbkit.data.splitting.holdout import settle_holdout
from nbkit.errors import InputError, warn
from nbkit.models.decisions.adjusted import Adjusted
from nbkit.models.evaluation.scoring import Scored, TableScorer

OutOfFold = Callable[[], Scored]


@dataclass(frozen=True)
class HeldOutSource:
    """Gives what the learner itself, without adjustments, says of rows that it was not trained on."""

    scorer: TableScorer
    out_of_fold: OutOfFold | None
    distributions: Distributions
    training_rows: int

    def __call__(self, call: str, data: Any, weight: Any = None) -> Scored:
        data = as_pandas(data)
        if data is None and weight is not None:
            raise InputError("sample_weight goes with data. A search's own rows keep the search's weights.")
        if data is None and self.out_of_fold is None:
            raise InputError(
                f"{call} needs rows with the target that the model was not trained on: pass them as data=, as "
                "from nk.split. Only a model that comes straight from a search has out-of-fold rows of its own, "
                "and its file does not keep them."
            )
        if self.out_of_fold and (data is None or (weight is None and self.are_training_rows(data))):
            return self.out_of_fold()
        if self.are_training_rows(data):
            warn(
                f"These are the rows that the model was trained on, where it does better than it will on new "
                f"ones, so {call} will be too sure of it. Pass rows that were held out, as from nk.split."
            )
        return replace(self.scorer, fitted=Adjusted.of(self.scorer.fitted).learned)(data, weight)

    def is_dated(self, scored: Scored, rows: pd.DataFrame | None) -> bool:
        """Whether the training or the split went by time, or else the user's `rows` prove to have one."""
        if self.scorer.span.time is not None or scored.dependence.times is not None:
            return True
        target = self.scorer.fitted.problem.target
        return rows is not None and settle_holdout(rows, target, None, None, ["time"]).times is not None

    def are_training_rows(self, data: Any) -> bool:
        """Whether the table is as long as the training table, and its columns are spread exactly alike."""
        target, names = self.scorer.fitted.problem.target, self.distributions.names
        if not isinstance(data, pd.DataFrame) or not {target, *names} <= set(data.columns):
            return False
        if not data.columns.is_unique or data[target].count() != self.training_rows:
            return False
        known = [each for each in self.distributions.columns if isinstance(each, Bins) or each.complete]
        found = Distributions.from_frame(
            data.loc[data[target].notna().to_numpy(), [each.name for each in known]]
        )
        return bool(known) and all(
            one.counts == other.counts
            and np.allclose(getattr(one, "means", 0), getattr(other, "means", 0), 1e-9, 0)
            for one, other in zip(known, found.columns, strict=True)
        )
