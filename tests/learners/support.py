"""Tables for the tests of learners."""

import numpy as np
import pandas as pd


def mixed(kind="binary", rows=300, seed=0):
    """Numbers and categories, both with gaps, under names that some libraries refuse. The target is noisy."""
    random = np.random.default_rng(seed)
    x, plan = random.normal(size=rows), random.choice(['a,"1"', "b:{2}", "c[3]", None], rows)
    y = 2 * x + 2 * pd.isna(plan) - (plan == "c[3]") + random.normal(0, 1.5, rows)
    gappy = np.where(random.random(rows) < 0.2, np.nan, random.normal(size=rows))
    targets = {
        "regression": y,
        "binary": np.where(y > 0.5, "yes", "no"),
        "multiclass": np.array(["low", "mid", "high"])[np.digitize(y, [-1, 1])],
    }
    return pd.DataFrame({"x": x, "plan": pd.array(plan, "str"), "size[m]": gappy, "y": targets[kind]})


def outputs_of(estimator, X):
    """What a plain scikit-learn estimator says, in the form of `Model.outputs`."""
    return estimator.predict_proba(X) if hasattr(estimator, "predict_proba") else estimator.predict(X)
