"""A learner's own exact split of its raw score among its columns."""

from typing import Any, NamedTuple, Self

import numpy as np

from nbkit.learners.scaling import TargetScale


class Contributions(NamedTuple):
    """`base` plus the sum of `values` over their last axis is the raw score, before any link function.

    `values` has the shape (rows, scores, columns), and `base` (rows, scores). There is one score for a value or
    for the second of two classes, and otherwise one for each class. Trees measure from their average training
    row. Values that are `from_zero` do not: each depends on its own column alone, and is yet to be centred.
    """

    values: np.ndarray
    base: np.ndarray
    from_zero: bool = False

    @classmethod
    def of_table(cls, table: Any, columns: int, from_zero: bool = False) -> Self:
        """Read a booster's answer, which has for each row and score the `columns` and then the base."""
        table = np.asarray(table, dtype=float).reshape(len(table), -1, columns + 1)
        return cls(table[:, :, :-1], table[:, :, -1], from_zero)

    def unscaled(self, scale: TargetScale | None) -> Self:
        """The same in the units of the user's target."""
        if scale is None:
            return self
        return self._replace(values=self.values * scale.unit, base=self.base * scale.unit + scale.offset)


def linear_contributions(estimator: Any, rows: Any) -> Contributions | None:
    """Each coefficient times its value, if `estimator` is one of scikit-learn's linear models."""
    kind = type(estimator)
    is_linear = kind.__module__.startswith("sklearn.linear_model.") or (
        kind.__module__.startswith("sklearn.")
        and kind.__name__ in ("LinearSVC", "LinearSVR", "LinearDiscriminantAnalysis")
    )
    if not is_linear or not isinstance(getattr(estimator, "coef_", None), np.ndarray):
        return None
    if not hasattr(estimator, "intercept_"):
        return None
    values = np.asarray(rows, dtype=float)[:, None, :] * np.atleast_2d(estimator.coef_)
    return Contributions(values, np.broadcast_to(estimator.intercept_, values.shape[:2]), from_zero=True)
