"""LIME beside the lime package: ``python -m benchmarks.explaining [speed | accuracy]``.

Speed. Both explain the same XGBoost model of 100 trees with 10 features and their default samples. lime gets
what suits it best: a float array with categories as codes, and the booster's own predict. nbkit gets that
array and the estimator, or the raw frame and the `Model` that holds the booster. "1,000 rows" includes
set-up; lime's time is its set-up plus ten times that of 100 rows, since it does the same work for each.
Breast cancer has 569 rows, so the others are jittered copies. "Further row" is the mean of 50 single calls.

Accuracy. The reference is lime at 200,000 samples. Breast cancer and diabetes, scaled, get the same bins
from both, so lime runs on its own; on Adult it gets nbkit's through `to_lime`. The error of an explanation
is the norm of its differences from the reference over the norm of the reference, on the features that both
chose; "same" is the share of those features. Each row has its own seeds. "Covered" is the share of weights
within two errors of the reference, first with the reference's own sampling error added, then without it.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from lime.lime_tabular import LimeTabularExplainer
from xgboost import XGBClassifier, XGBRegressor

import nbkit as nk
from benchmarks.common import best_seconds, tables

REFERENCE_SAMPLES = 200_000
ROWS, SEEDS = 4, 4


def adult() -> tuple[pd.DataFrame, pd.Series]:
    table = nk.load(tables() / "adult.data", names=tables() / "adult.columns")
    return table.drop(columns="income"), table["income"]


def example(name: str) -> tuple[pd.DataFrame, pd.Series]:
    table = nk.example(name)
    X = table.drop(columns="target")
    return X / X.std(), table["target"]  # No whole numbers, which lime alone would sample as fractions.


def coded(X: pd.DataFrame) -> tuple[np.ndarray, list[int]]:
    """The table as lime needs it, and the positions of its categories. A gap gets the last code."""
    text = X.select_dtypes(exclude="number").columns
    codes = {name: pd.factorize(X[name], sort=True, use_na_sentinel=False)[0] for name in text}
    return X.assign(**codes).to_numpy(float), [X.columns.get_loc(name) for name in text]


def thousand_rows(X: pd.DataFrame) -> pd.DataFrame:
    if len(X) >= 1000:
        return X.head(1000)
    rows = pd.concat([X, X], ignore_index=True).head(1000)
    return rows * np.random.default_rng(0).normal(1, 0.01, rows.shape)


def speed(name: str, X: pd.DataFrame, y: pd.Series) -> None:
    array, categorical = coded(X)
    rows = thousand_rows(X)
    array_rows = array[:1000] if categorical else rows.to_numpy()
    estimator = XGBClassifier(n_estimators=100).fit(array, pd.factorize(y)[0])
    model = nk.train(X.assign(target=y), "target", params={"n_estimators": 100})
    series = [rows.iloc[position] for position in range(50)]

    def lime_set_up() -> LimeTabularExplainer:
        return LimeTabularExplainer(array, categorical_features=categorical, random_state=0)

    def cases(booster, fresh, warm):
        def predict(samples: np.ndarray) -> np.ndarray:
            positive = booster.inplace_predict(samples)
            return np.c_[1 - positive, positive]

        lime = lime_set_up()
        set_up, hundred, batch, *singles = best_seconds(
            lime_set_up,
            lambda: [lime.explain_instance(row, predict) for row in array_rows[:100]],
            fresh,
            *warm.values(),
        )
        lime_batch, lime_row = set_up + 10 * hundred, hundred / 100
        print(f"    1,000 rows: {batch:.3f} s, lime {lime_batch:.1f} s, {lime_batch / batch:.0f}×")
        for call, seconds in zip(warm, singles, strict=True):
            each = seconds / len(series)
            print(f"    further row, {call}: {each * 1e3:.2f} ms, lime {lime_row * 1e3:.0f} ms, ", end="")
            print(f"{lime_row / each:.0f}×")

    print(f"{name}\n  estimator and array")
    explainer = nk.Explainer(estimator, array, categorical=categorical)
    cases(
        estimator.get_booster(),
        lambda: nk.explain(estimator, array_rows, data=array, categorical=categorical).to_frame(),
        {"Explainer": lambda: [explainer.explain(row) for row in array_rows[:50]]},
    )
    print("  Model and raw frame")
    seeds, of_model = iter(range(1, 100)), nk.Explainer(model, X)
    cases(
        model.estimator,
        lambda: nk.explain(model, rows, data=X, seed=next(seeds)).to_frame(),
        {
            "Explainer": lambda: [of_model.explain(row) for row in series],
            "nk.explain": lambda: [nk.explain(model, row) for row in series],
        },
    )


def accuracy(name: str, X: pd.DataFrame, y: pd.Series) -> None:
    regression = y.nunique() > 10
    label = None if regression else 1
    if len(X.select_dtypes(exclude="number").columns):
        explainer = nk.Explainer(nk.train(X.assign(target=pd.factorize(y)[0]), "target"))
        (lime, predict), encoded = explainer.to_lime(), explainer.encode(X.head(ROWS))
    else:
        estimator = XGBRegressor() if regression else XGBClassifier()
        estimator.fit(X.to_numpy(), y if regression else pd.factorize(y)[0])
        explainer, encoded = nk.Explainer(estimator, X), X.to_numpy()
        lime = LimeTabularExplainer(encoded, "regression" if regression else "classification", random_state=0)
        predict = estimator.predict if regression else estimator.predict_proba
    names = explainer.distributions.names

    def lime_weights(row: int, features: int, samples: int) -> pd.Series:
        found = lime.explain_instance(encoded[row], predict, num_features=features, num_samples=samples)
        return pd.Series({names[position]: weight for position, weight in found.local_exp[1]})

    def ours(row: int, **options) -> pd.DataFrame:
        return explainer.explain(X.iloc[row], label=label, **options).to_frame().set_index("feature")

    for features in (5, 10):
        scores, covered = [], []
        for row in range(ROWS):
            reference = lime_weights(row, features, REFERENCE_SAMPLES)
            noise = ours(row, features=features, engine="lime", feature_selection="none")["error"]
            noise *= np.sqrt(5000 / REFERENCE_SAMPLES)
            many = ours(row, features=features, samples=2**18)["weight"]
            for seed in range(row * SEEDS, (row + 1) * SEEDS):
                fast = ours(row, features=features, seed=seed)
                weights = fast["weight"], lime_weights(row, features, 5000), many
                scores.append([figure for found in weights for figure in compared(found, reference)])
                both = fast.assign(gap=(fast["weight"] - reference).abs(), noise=noise).dropna(subset="gap")
                covered.append(
                    np.c_[
                        both["gap"] <= 2 * np.hypot(both["error"], both["noise"]),
                        both["gap"] <= 2 * both["error"],
                    ]
                )
        fast_error, fast_same, lime_error, lime_same, many_error, _ = np.mean(scores, axis=0)
        with_noise, without = np.concatenate(covered).mean(axis=0)
        print(
            f"{name}, {features} features: error {fast_error:.1%} (same {fast_same:.0%}), "
            f"lime {lime_error:.1%} (same {lime_same:.0%}), ratio {fast_error / lime_error:.2f}; "
            f"at 262,144 samples {many_error:.1%}; covered {with_noise:.0%}, {without:.0%}"
        )


def compared(weights: pd.Series, reference: pd.Series) -> tuple[float, float]:
    """The relative error on the features that both chose, and their share."""
    gaps = (weights - reference).dropna()
    return float(np.linalg.norm(gaps) / np.linalg.norm(reference[gaps.index])), len(gaps) / len(reference)


def main() -> None:
    warnings.simplefilter("ignore", nk.NbkitWarning)
    parts = sys.argv[1:] or ["speed", "accuracy"]
    classification = {"Adult": adult(), "Breast cancer": example("breast_cancer")}
    if "speed" in parts:
        for name, (X, y) in classification.items():
            speed(name, X, y)
    if "accuracy" in parts:
        for name, (X, y) in {**classification, "Diabetes": example("diabetes")}.items():
            accuracy(name, X, y)


if __name__ == "__main__":
    main()
