"""LightGBM's own TreeSHAP."""

from typing import Any

import lightgbm
import numpy as np

from nbkit.learners.contributions import Contributions


def native_contributions(model: Any, rows: Any) -> Contributions | None:
    """The contributions of a booster or of one of LightGBM's estimators. Linear trees have none."""
    booster = model.booster_ if isinstance(model, lightgbm.LGBMModel) else model
    if not isinstance(booster, lightgbm.Booster):
        return None
    if any(booster.params.get(name) for name in ("linear_tree", "linear_trees")):
        return None
    table = np.asarray(booster.predict(rows, pred_contrib=True))
    kinds = {booster.params.get(name) for name in ("boosting", "boosting_type", "boost")}
    if kinds & {"rf", "random_forest"}:  # A forest predicts its trees' mean, but LightGBM gives their sum.
        table = table / booster.current_iteration()
    return Contributions.of_table(table, rows.shape[1])
