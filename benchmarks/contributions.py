"""Shapley values, LIME's warnings and wide tables: ``python -m benchmarks.contributions [part ...]``.

exact. 1,000 raw rows of Adult through `explain` and `to_frame`, beside the library's own call on rows that are
already prepared. Both models have 200 trees.

sampled. The probability of an XGBoost model of Adult, as a function of arrays, for 10 rows. shap's permutation
explainer runs at its default budget and at its least, with its default of 100 background rows and with 400; it
is compiled beforehand. nbkit gets the fewest samples, a power of two, with no more error, and its time includes
set-up. The error is the root mean square difference from nbkit at 262,144 samples, over three seeds.

warnings. The default model on at most 1,000 held-out rows. LIME *disagrees* on a row if its first feature is
not that of the exact contributions. *Against* is the share of predicted positives whose first effect is negative.

blend. The blend that `search` gives for 8,000 rows of Adult.

wide. One row of 5,000 columns by LIME, in a new process. Then `importance(data)` on 500 rows, beside
scikit-learn's permutation importance with one repeat, given an array and the same booster.
"""

import multiprocessing
import resource
import sys
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
import xgboost
from sklearn.inspection import permutation_importance

import nbkit as nk
from benchmarks.common import best_seconds, tables
from benchmarks.explaining import adult, coded
from nbkit.learners.arrays import feature_array

ROWS, SEEDS = 10, 3


def exact() -> None:
    X, y = adult()
    for learner in ("xgboost", "lightgbm"):
        model = nk.train(X.assign(target=y), "target", learner=learner, params={"n_estimators": 200})
        rows = X.head(1000)
        array = feature_array(model.preparer.transform(rows))
        own = {
            "xgboost": lambda m=model, a=array: m.estimator.predict(xgboost.DMatrix(a), pred_contribs=True),
            "lightgbm": partial(model.estimator.predict, array, pred_contrib=True),
        }
        ours, theirs = best_seconds(
            lambda m=model, r=rows: nk.explain(m, r, method="shapley").to_frame(), own[learner]
        )
        print(f"{learner}: {ours:.3f} s, its own call {theirs:.3f} s, {ours / theirs:.2f}×")


def sampled() -> None:
    import shap

    X, y = adult()
    array = coded(X)[0]
    booster = xgboost.XGBClassifier(n_estimators=100, max_depth=4).fit(array, y == ">50K").get_booster()
    rows = array[-ROWS:]

    def probabilities(table: np.ndarray) -> np.ndarray:
        positive = booster.inplace_predict(table)
        return np.c_[1 - positive, positive]

    def ours(data: np.ndarray, samples: int, seed: int) -> np.ndarray:
        options = {"label": 1, "samples": samples, "seed": seed}
        return nk.explain(probabilities, rows, data=data, method="shapley", **options).amounts().to_numpy()

    def theirs(data: np.ndarray, background: int, budget: int, seed: int) -> np.ndarray:
        masker = shap.maskers.Independent(shap.sample(data, background, seed), background)
        explainer = shap.PermutationExplainer(booster.inplace_predict, masker, seed=seed)
        return explainer(rows, max_evals=budget, silent=True).values

    def measured(call, truth: np.ndarray) -> tuple[float, float]:
        errors = [call(seed) - truth for seed in range(SEEDS)]
        return float(np.sqrt(np.mean(np.square(errors)))), best_seconds(partial(call, 0), repeats=2)[0]

    least = 2 * array.shape[1] + 1
    for size, settings in {
        100: [(100, least), (100, 500)],
        4000: [(100, least), (100, 500), (400, least)],
    }.items():
        data = array[:size]
        truth, found = ours(data, 2**18, 99), {}
        for background, budget in settings:
            error, seconds = measured(partial(theirs, data, background, budget), truth)
            for samples in (2**power for power in range(6, 17)):
                found[samples] = found.get(samples) or measured(partial(ours, data, samples), truth)
                if found[samples][0] <= error:
                    break
            print(
                f"{size} rows of data; shap with {background} rows and max_evals={budget}: error {error:.4f}, "
                f"{seconds:.3f} s; samples={samples}: {found[samples][0]:.4f}, {seconds / found[samples][1]:.1f}×"
            )


def warned() -> None:
    X, y = adult()
    named = {
        "Adult": (X.assign(income=y), "income"),
        "Bank": (nk.load(tables() / "bank.csv"), "y"),
        "German credit": (nk.load(tables() / "credit-g.arff"), "class"),
        "Bank, all rows": (nk.load(tables() / "bank-full.csv"), "deposit"),
        "Housing": (nk.load(tables() / "housing.csv"), "median_house_value"),
    }
    for name, (table, target) in named.items():
        train, test = nk.split(table, target, time=False, groups=False)
        model, rows = nk.train(train, target), test.head(1000)
        lime = nk.explain(model, rows)
        first, truth = (
            each.to_frame().drop_duplicates("row")
            for each in (lime, nk.explain(model, rows, method="shapley"))
        )
        differs = first["feature"].to_numpy() != truth["feature"].to_numpy()
        warns = np.array([bool(one.notes) for one in lime])
        against = (first["effect"][first["label"] == model.problem.positive] < 0).mean()
        print(
            f"{name}: warns on {warns.mean():.0%}; disagrees on {differs[warns].mean():.0%} of those and "
            f"{differs[~warns].mean():.0%} of the rest; against {np.nan_to_num(against):.0%}"
        )


def blend() -> None:
    X, y = adult()
    model, rows = nk.search(X.assign(target=y).head(8000), "target").best_model, X.tail(100)
    print(model.learner, len(getattr(model.fitted, "members", ())), "members")
    for method in ("shapley", "lime"):
        calls = [
            partial(nk.explain, model, some, method=method) for some in (rows.iloc[0], rows.iloc[1], rows)
        ]
        first, further, many = best_seconds(*calls, repeats=1)
        print(f"{method}: first row {first:.2f} s, a further row {further:.2f} s, 100 rows {many:.2f} s")


def wide_model(rows: int, columns: int) -> tuple[nk.Model, pd.DataFrame, pd.Series]:
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, columns))).add_prefix("x")
    y = X.iloc[:, 0] + X.iloc[:, -1]
    return nk.train(X.assign(y=y), "y", params={"n_estimators": 20, "max_depth": 3, "max_bin": 16}), X, y


def one_wide_row() -> None:
    model, X, _ = wide_model(300, 5000)
    start = time.perf_counter()
    nk.explain(model, X.iloc[0]).to_frame()
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"One row of 5,000 columns: {seconds:.2f} s; the whole process peaks at {peak / 1e6:.2f} GB")


def wide() -> None:
    process = multiprocessing.get_context("spawn").Process(target=one_wide_row)
    process.start()
    process.join()
    for columns in (100, 300, 900):
        model, X, y = wide_model(500, columns)
        estimator = xgboost.XGBRegressor()
        estimator.load_model(model.estimator.save_raw())
        peer = partial(permutation_importance, estimator, X.to_numpy(), y, n_repeats=1)
        ours, theirs = best_seconds(partial(model.importance, X), peer, repeats=1)
        print(
            f"importance of {columns} columns: {ours:.2f} s, scikit-learn {theirs:.2f} s, {ours / theirs:.2f}×"
        )


def main() -> None:
    warnings.simplefilter("ignore", nk.NbkitWarning)
    parts = {"exact": exact, "sampled": sampled, "warnings": warned, "blend": blend, "wide": wide}
    for name in sys.argv[1:] or parts:
        parts[name]()


if __name__ == "__main__":
    main()
