"""XGBoost's own TreeSHAP."""

from typing import Any

import xgboost

from nbkit.learners.contributions import Contributions
from nbkit.learners.xgboost.matrices import plain_errors


def booster_contributions(
    booster: xgboost.Booster, rows: Any, linear: bool, rounds: int = 0, **options: Any
) -> Contributions:
    """The contributions of the first `rounds`, or of all. `options` are those of a ``DMatrix``."""
    with plain_errors("XGBoost cannot explain these rows"):
        matrix = xgboost.DMatrix(rows, enable_categorical=True, **options)
        table = booster.predict(
            matrix, pred_contribs=True, validate_features=False, iteration_range=(0, rounds)
        )
    return Contributions.of_table(table, rows.shape[1], from_zero=linear)


def native_contributions(model: Any, rows: Any) -> Contributions | None:
    """The contributions of a booster or of one of XGBoost's estimators, from the trees that it predicts by."""
    if isinstance(model, xgboost.Booster):
        return booster_contributions(model, rows, linear=False)
    if not isinstance(model, xgboost.XGBModel):
        return None
    linear = model.booster == "gblinear"
    rounds = 0 if linear else getattr(model, "best_iteration", -1) + 1
    return booster_contributions(model.get_booster(), rows, linear, rounds, missing=model.missing)
