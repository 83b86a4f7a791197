"""Thresholds, calibration and both kinds of interval, on rows that had no say in them.

Each real table is split three ways, for each of five seeds: 64% to train XGBoost's 100 rounds, 16% to adjust on,
and 20% to score. The peers are scikit-learn's classes on the same frozen model, and for intervals the plain
split-conformal method, which gives every row one width. The simulations draw 400 test tables for one fixed model,
whose true scores are those of 400,000 rows.
Name parts to run only those: costs, searched, calibration, widths, scores.
"""

import sys
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import log_loss, make_scorer
from sklearn.model_selection import TunedThresholdClassifierCV

import nbkit as nk
from benchmarks.common import tables

SEEDS, RUNS = range(5), 400
COSTS = {"fn": 10, "fp": 1}
TREES = {"n_estimators": 100, "learning_rate": 0.15}


def three_ways(table: pd.DataFrame, target: str, **options: object) -> Iterator[tuple]:
    for seed in SEEDS:
        rows, test = nk.split(table, target, seed=seed, time=False, groups=False)
        rows, held_out = nk.split(rows, target, seed=seed)
        yield nk.train(rows, target, **(options or {"params": TREES})), held_out, test


def adult() -> pd.DataFrame:
    table = nk.load(tables() / "adult.data", names=tables() / "adult.columns")
    return table.assign(income=(table["income"] == ">50K").astype(int))


def cost(actual: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.mean(10 * (actual > predicted) + (actual < predicted)))


def least_cost(model: nk.Model, test: pd.DataFrame) -> float:
    hits = test["income"].to_numpy()[np.argsort(-model.predict_proba(test)[1].to_numpy())]
    return float((10 * (hits.sum() - hits.cumsum()) + (1 - hits).cumsum()).min() / len(hits))


def searched() -> None:
    found, grid = [], {name: [value] for name, value in TREES.items()}
    official = nk.load(tables() / "adult.test", names=tables() / "adult.columns")
    official["income"] = (official["income"] == ">50K.").astype(int)
    for seed in SEEDS:
        rows, test = nk.split(adult(), "income", seed=seed, time=False, groups=False)
        model = nk.search(rows, "income", grid, cv=3, progress=False).best_model.with_threshold(costs=COSTS)
        found.append(
            {
                len(each): model.evaluate(each).scores["cost"] / least_cost(model, each)
                for each in (test, official)
            }
        )
    print(
        "Adult: the same from a search's out-of-fold rows, by test rows",
        pd.DataFrame(found).round(4),
        sep="\n",
    )


def costs() -> None:
    found = []
    for model, held_out, test in three_ways(adult(), "income"):
        actual, best = test["income"].to_numpy(), least_cost(model, test)
        tuned = model.with_threshold(data=held_out, costs=COSTS)
        scoring = make_scorer(cost, greater_is_better=False)
        peer = TunedThresholdClassifierCV(frozen(model), scoring=scoring, cv="prefit", refit=False)
        peer.fit(chances_of(model, held_out), held_out["income"])
        answers = {
            "0.5": model.predict(test),
            "nbkit": tuned.predict(test),
            "peer": peer.predict(chances_of(model, test)),
        }
        found.append({name: cost(actual, np.asarray(each)) / best for name, each in answers.items()})
    print(
        "Adult: cost over that of the best threshold in hindsight",
        pd.DataFrame(found).round(4),
        sep="\n",
    )


def chances_of(model: nk.Model, rows: pd.DataFrame) -> np.ndarray:
    return model.predict_proba(rows).to_numpy(dtype=float)


def frozen(model: nk.Model) -> FrozenEstimator:
    """An estimator that takes the model's probabilities for its rows, and repeats them."""

    class Repeater(DummyClassifier):
        def predict_proba(self, X: np.ndarray) -> np.ndarray:
            return X

    return FrozenEstimator(Repeater().fit(np.eye(len(model.labels)), model.labels))


def calibration() -> None:
    cases = {
        "Adult, bayes": (adult(), "income", {"learner": "bayes"}),
        "Adult, weighted trees": (
            adult(),
            "income",
            {"params": {"n_estimators": 40, "scale_pos_weight": 10}},
        ),
        "credit-g, trees": (nk.load(tables() / "credit-g.arff"), "class", {}),
        "letter, bayes": (
            letters := nk.load(tables() / "letter.csv"),
            letters.select_dtypes(exclude="number").columns[0],
            {"learner": "bayes"},
        ),
    }
    for name, (table, target, options) in cases.items():
        found = []
        for model, held_out, test in three_ways(table, target, **options):
            own = {"before": model, "nbkit": model.calibrated(held_out)}
            losses = {key: each.evaluate(test).scores["logloss"] for key, each in own.items()}
            for method in ("sigmoid", "isotonic"):
                peer = CalibratedClassifierCV(frozen(model), method=method, cv=2).fit(
                    chances_of(model, held_out), held_out[target]
                )
                losses[method] = log_loss(test[target], peer.predict_proba(chances_of(model, test)))
            found.append(losses)
        print(f"{name}: log-loss", pd.DataFrame(found).mean().round(4).to_dict())


def widths() -> None:
    found, target = [], "median_house_value"
    for model, held_out, test in three_ways(nk.load(tables() / "housing.csv"), target):
        ends = model.with_intervals(held_out).predict_interval(test)
        inside, width = test[target].between(ends["low"], ends["high"]), ends["high"] - ends["low"]
        half = np.quantile((held_out[target] - model.predict(held_out)).abs(), 0.9)
        inside_one = (test[target] - model.predict(test)).abs() <= half
        easy, hard = width <= width.quantile(0.25), width >= width.quantile(0.75)
        parts = {"all": width.notna(), "easy": easy, "hard": hard}
        columns = {"covered": inside, "width": width, "covered by one width": inside_one}
        found.append({f"{c}, {p}": each[at].mean() for c, each in columns.items() for p, at in parts.items()})
        found[-1]["one width"] = 2 * half
    print("Housing: 90% intervals", pd.DataFrame(found).agg(["min", "mean", "max"]).T.round(3), sep="\n")


def drawn(ties: str, task: str, rows: int, seed: int, size: int = 20) -> pd.DataFrame:
    """Rows of a group of `size`, or of nearby times, share half of the variance that the model cannot know."""
    random = np.random.default_rng(seed)
    x, own, shared = random.normal(size=(3, rows))
    key = np.arange(rows) // (size if ties == "groups" else 1)
    shared = lfilter([0.6], [1, -0.8], shared) if ties == "time" else shared[key]
    y = x + (own + shared) / np.sqrt(2)
    return pd.DataFrame({"x": x, "key": key, "y": y if task == "values" else y > 1})


def scores() -> None:
    for ties, rows in (("independent", 300), ("groups", 600), ("time", 600)):
        for task in ("classes", "values"):
            model = nk.train(drawn("independent", task, 2000, 0)[["x", "y"]], "y", learner="linear")
            truth, told = model.evaluate(drawn("independent", task, 400_000, 1)).scores, {ties: "key"}
            told.pop("independent", None)
            covered = []
            for seed in range(2, RUNS + 2):
                found = model.evaluate(drawn(ties, task, rows, seed), **told).intervals
                covered.append({name: low <= truth[name] <= high for name, (low, high) in found.items()})
            print(f"{rows} rows, {ties}: covered", pd.DataFrame(covered).mean().round(3).to_dict())


if __name__ == "__main__":
    warnings.simplefilter("ignore", nk.NbkitWarning)
    for part in (costs, searched, calibration, widths, scores):
        if part.__name__ in sys.argv or not sys.argv[1:]:
            part()
