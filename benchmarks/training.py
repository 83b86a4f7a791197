"""`nk.train` beside bare `xgboost.train`, on Adult and on ten copies of it.

Both grow the same 100 trees with XGBoost's defaults, on all cores, and the predictions are checked to be equal.
The bare call starts from a frame whose categories and labels were encoded beforehand, off the clock; its time is
that of its QuantileDMatrix and its training. `nk.train` starts from the raw frame, so its time also includes
preparation, the learning curve, the importances and the summaries for explainers. With early stopping, both
score a validation table after every round. Each time is the best of five, taken in turn.

The target is at most 1.15 times the bare time, plus 0.1 s.
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
import xgboost

import nbkit as nk
from benchmarks.common import best_seconds, tables

ROUNDS = 100
PARAMS = {"objective": "binary:logistic"}


def encoded(rows: pd.DataFrame, like: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """Features with the categories of `like`, and 0/1 labels."""
    text = like.drop(columns="income").select_dtypes(exclude="number")
    dtypes = {name: column.astype("category").dtype for name, column in text.items()}
    return rows.drop(columns="income").astype(dtypes), (rows["income"] == ">50K").to_numpy()


def bare(training: tuple, validation: tuple | None) -> xgboost.Booster:
    matrix = xgboost.QuantileDMatrix(*training, enable_categorical=True)
    if validation is None:
        return xgboost.train(PARAMS, matrix, ROUNDS)
    watched = [(matrix, "train"), (xgboost.DMatrix(*validation, enable_categorical=True), "validation")]
    return xgboost.train(
        PARAMS, matrix, ROUNDS, evals=watched, early_stopping_rounds=ROUNDS, verbose_eval=False
    )


def measure(name: str, rows: pd.DataFrame, held: pd.DataFrame | None = None) -> bool:
    """Print one line, and say whether it meets the target."""
    training = encoded(rows, rows)
    theirs = partial(bare, training, None if held is None else encoded(held, rows))
    ours = partial(
        nk.train,
        rows,
        "income",
        learner="xgboost",
        validation=held,
        early_stopping=None if held is None else ROUNDS,
    )
    model = ours()
    expected = theirs().inplace_predict(training[0], iteration_range=(0, model.best_round or ROUNDS))
    np.testing.assert_array_equal(model.predict_proba(rows)[">50K"], expected)
    bare_time, our_time = best_seconds(theirs, ours, repeats=5)
    allowed = 1.15 * bare_time + 0.1
    print(f"{name:<28}{bare_time:>8.2f} s{our_time:>8.2f} s{our_time / bare_time:>8.2f}×{allowed:>8.2f} s")
    return our_time <= allowed


def main() -> None:
    adult = nk.load(tables() / "adult.data", names=tables() / "adult.columns")
    print(f"{'':<28}{'xgboost':>10}{'nbkit':>10}{'ratio':>9}{'allowed':>10}")
    met = [
        measure("Adult", adult),
        measure("Adult × 10", pd.concat([adult] * 10, ignore_index=True)),
        measure("Adult, early stopping", adult.iloc[:26_000], adult.iloc[26_000:]),
    ]
    sys.exit(0 if all(met) else "nk.train took longer than allowed.")


if __name__ == "__main__":
    main()
