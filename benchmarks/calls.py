"""Every public call beside its plain pandas, scikit-learn or booster equivalent.

    python -m benchmarks.calls [PART ...] [TABLE ...]

The parts are tables, linear, boosters, judging, searching and keeping. The tables are drawn from a seed: small is
600 × 12 and large 150,000 × 20, a third of their columns categories and another third numbers with gaps; wide is
400 × 5,000 numbers. Both sides start from the same raw frame and use all cores. Each time is the best of up to
five runs, taken in turn. The target is at most twice the plain time.
"""

import os
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from itertools import count
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import skops.io
from lightgbm import LGBMClassifier
from scipy.stats import chi2_contingency, ks_2samp
from sklearn import metrics
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV, train_test_split
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import DMatrix, XGBClassifier

import nbkit as nk
from benchmarks.common import best_seconds

SHAPES = {"small": (600, 12), "large": (150_000, 20), "wide": (400, 5000)}
Pairs = Iterator[tuple[str, Callable[[], object], Callable[[], object]]]


class Table:
    """Rows to train on, and a quarter as many to test on. `y` is a class, and `amount` a number to predict."""

    def __init__(self, rows: int, columns: int, seed: int = 2027) -> None:
        random, self.is_wide = np.random.default_rng(seed), columns > rows
        values = random.normal(size=(rows + rows // 4, columns))
        amount = values[:, :9] @ random.normal(size=9) + random.normal(size=len(values))
        X = pd.DataFrame(values).add_prefix("v")
        self.labels = [] if self.is_wide else list(X.columns[2::3])
        self.numbers = [name for name in X.columns if name not in self.labels]
        for at, name in enumerate(self.labels):
            X[name] = "kind " + pd.qcut(X[name], 3 + 2 * at, labels=False).astype(str)
        for name in [] if self.is_wide else X.columns[1::3]:
            X[name] = X[name].round(1).mask(random.random(len(X)) < 0.1)
        whole = pd.concat([X, pd.Series(amount > 0.5, name="y").astype(int)], axis=1)
        self.train, self.test, self.X, self.new = whole[:rows], whole[rows:], X[:rows], X[rows:]
        self.y, self.truth, self.amount = self.train["y"], self.test["y"], pd.Series(amount, name="y")
        self.dtypes = {name: X[name].astype("category").dtype for name in self.labels}

    def pipeline(self, *last: object) -> Pipeline:
        """The steps of a default `Preparer`, in scikit-learn."""
        steps = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
        if self.labels:
            one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
            steps = make_column_transformer((steps, self.numbers), (one_hot, self.labels))
        return make_pipeline(steps, *last)

    def coded(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows as a booster takes them."""
        return rows.astype(self.dtypes) if self.dtypes else rows


def tables(t: Table) -> Pairs:
    def described() -> object:
        return t.train.describe(include="all"), t.train.duplicated().sum()

    def ranges() -> tuple:
        numbers = t.X[t.numbers]
        return numbers.min(), numbers.max(), t.X.isna().any(), {n: t.X[n].unique() for n in t.labels}

    def checked() -> object:
        numbers, strange = t.X[t.numbers], [~t.X[name].isin(known[name]).all() for name in t.labels]
        return (numbers < low).any(), (numbers > high).any(), t.X.isna().any() & ~gaps, strange

    def cleaned() -> object:
        kept = t.X.loc[:, t.X.nunique() > 1]
        return kept.fillna({**kept.median(numeric_only=True), **{n: kept[n].mode()[0] for n in t.labels}})

    def batched() -> object:
        rows, order = t.pipeline().fit_transform(t.X), np.random.default_rng(0).permutation(len(t.X))
        return [(rows[at], t.y.iloc[at]) for at in np.array_split(order, -(-len(order) // 256))]

    schema, (low, high, gaps, known) = nk.Schema.infer(t.X), ranges()
    preparer, steps = nk.Preparer().fit(t.X), t.pipeline().fit(t.X)
    yield "profile", partial(nk.profile, t.train), described
    related = partial(t.X.corrwith, t.y, numeric_only=True)
    yield "profile, with a target", partial(nk.profile, t.train, "y"), lambda: (described(), related())
    yield "Schema.infer", partial(nk.Schema.infer, t.X), ranges
    yield "check", partial(nk.check, t.X, schema), checked
    yield "split", partial(nk.split, t.train, "y"), partial(train_test_split, t.train, stratify=t.y)
    yield "clean", partial(nk.clean, t.X), cleaned
    yield "Preparer.fit", partial(nk.Preparer().fit, t.X), partial(t.pipeline().fit, t.X)
    yield "Preparer.transform", partial(preparer.transform, t.new), partial(steps.transform, t.new)
    yield "batches", lambda: list(nk.batches(t.train, "y", size=256)), batched


def linear(t: Table) -> Pairs:
    def opened() -> object:
        return skops.io.load("plain.skops", trusted=trusted)

    ours = partial(nk.train, t.train, "y", learner="linear")
    plain = partial(t.pipeline(LogisticRegression(max_iter=1000)).fit, t.X, t.y)
    model, fitted, row = ours(), plain(), t.new.iloc[:1]
    np.testing.assert_allclose(model.predict_proba(t.new), fitted.predict_proba(t.new), atol=0.02)
    yield "train, linear", ours, plain
    yield "predict, linear", partial(model.predict, t.new), partial(fitted.predict, t.new)
    yield "predict, linear, one row", partial(model.predict, row), partial(fitted.predict, row)
    yield "predict_proba, linear", partial(model.predict_proba, t.new), partial(fitted.predict_proba, t.new)
    yield "to_sklearn().predict", partial(model.to_sklearn().predict, t.new), partial(fitted.predict, t.new)
    yield "save, linear", partial(model.save, "linear.nbkit"), partial(skops.io.dump, fitted, "plain.skops")
    trusted = skops.io.get_untrusted_types(file="plain.skops")
    yield "load_model, linear", partial(nk.load_model, "linear.nbkit"), opened
    clusters = partial(t.pipeline(KMeans(n_init=10)).fit, rows := t.X.iloc[:10_000])
    yield "train, kmeans", partial(nk.train, rows), clusters


def boosters(t: Table) -> Pairs:
    def fit(estimator: object) -> object:
        return estimator.fit(t.coded(t.X), t.y)

    def contributions() -> object:
        return booster.get_booster().predict(
            DMatrix(t.coded(few), enable_categorical=True), pred_contribs=True
        )

    few, rounds = t.new.iloc[:1000], {"n_estimators": 5 if t.is_wide else 50}
    train = partial(nk.train, t.train, "y")
    ours = partial(train, learner="xgboost", params=rounds)
    plain = partial(fit, XGBClassifier(**rounds, enable_categorical=True))
    model, booster, row = ours(), plain(), t.new.iloc[:1]
    yield "train, xgboost", ours, plain
    yield "predict, xgboost", partial(model.predict, t.new), lambda: booster.predict(t.coded(t.new))
    yield "predict, xgboost, one row", partial(model.predict, row), lambda: booster.predict(t.coded(row))
    yield "save, xgboost", partial(model.save, "trees.nbkit"), partial(booster.save_model, "plain.ubj")
    opened = partial(XGBClassifier().load_model, "plain.ubj")
    yield "load_model, xgboost", partial(nk.load_model, "trees.nbkit"), opened
    yield "explain, shapley", partial(nk.explain, model, few, method="shapley"), contributions
    plain = partial(fit, LGBMClassifier(**rounds, verbosity=-1))
    yield "train, lightgbm", partial(train, learner="lightgbm", params=rounds), plain
    rounds = {"max_iter": rounds["n_estimators"], "early_stopping": False}
    plain = partial(fit, HistGradientBoostingClassifier(**rounds))
    yield "train, hist", partial(train, learner="hist", params=rounds), plain
    trees = {"n_estimators": 20, "max_depth": 8}
    plain = partial(t.pipeline(RandomForestClassifier(**trees, n_jobs=-1)).fit, t.X, t.y)
    yield "train, forest", partial(train, learner="forest", params=trees), plain


def judging(t: Table) -> Pairs:
    def scores() -> object:
        shares = fitted.predict_proba(t.new)[:, 1]
        of_shares = metrics.log_loss, metrics.roc_auc_score, metrics.average_precision_score
        of_classes = metrics.accuracy_score, metrics.precision_score, metrics.recall_score, metrics.f1_score
        return [f(t.truth, shares) for f in of_shares] + [f(t.truth, shares > 0.5) for f in of_classes]

    def tested() -> object:
        counts = ([rows[name].value_counts().sort_index() for rows in (t.X, t.new)] for name in t.labels)
        numbers = ks_2samp(t.X[t.numbers], t.new[t.numbers], method="asymp", nan_policy="omit")
        return numbers, [chi2_contingency(pair) for pair in counts], fitted.predict_proba(t.new).mean()

    model = nk.train(t.train, "y", learner="linear")
    fitted = t.pipeline(LogisticRegression(max_iter=1000)).fit(t.X, t.y)
    frozen, few = FrozenEstimator(fitted), t.new.iloc[:4096]
    yield "evaluate", partial(model.evaluate, t.test), scores
    yield "compare", partial(nk.compare, [model, model], t.test), lambda: (scores(), scores())
    plain = partial(CalibratedClassifierCV(frozen).fit, t.new, t.truth)
    yield "calibrated", partial(model.calibrated, t.test), plain
    tuned = TunedThresholdClassifierCV(fitted, scoring="f1", cv="prefit", refit=False)
    ours = partial(model.with_threshold, data=t.test, metric="f1")
    yield "with_threshold", ours, partial(tuned.fit, t.new, t.truth)
    yield "drift", partial(model.drift, t.new), tested
    plain = partial(partial_dependence, fitted, few, ["v0"], grid_resolution=24)
    yield "effects", partial(model.effects, "v0", few), plain
    if not t.is_wide:  # There scikit-learn takes minutes.
        plain = partial(permutation_importance, fitted, few, t.truth.iloc[: len(few)], n_repeats=1)
        yield "importance(data)", partial(model.importance, few), plain
    amounts, held = t.amount[: len(t.X)], t.test.assign(y=t.amount)
    model, ridge = nk.train(t.X, amounts, learner="linear"), t.pipeline(Ridge()).fit(t.X, amounts)
    ours = partial(model.with_intervals, held)
    yield "with_intervals", ours, lambda: np.quantile(np.abs(held["y"] - ridge.predict(t.new)), 0.9)
    yield "predict_interval", partial(ours().predict_interval, t.new), partial(ridge.predict, t.new)


def searching(t: Table) -> Pairs:
    def plain() -> object:
        return GridSearchCV(steps, steps_grid, **settings).fit(t.X, t.y)

    steps, grid = t.pipeline(LogisticRegression(max_iter=1000)), {"C": [0.01, 0.1, 1]}
    steps_grid, settings = (
        {"logisticregression__C": grid["C"]},
        {"cv": 2, "scoring": "neg_log_loss", "n_jobs": -1},
    )
    asked = {"learner": "linear", "cv": 2, "resume": False, "progress": False}
    for kind in (GridSearchCV, nk.GridSearchCV):  # Starts the workers of both.
        kind(LogisticRegression(), grid, **settings).fit(t.X[["v0"]][:100], t.y[:100])
    yield "search", lambda: nk.search(t.train, "y", grid, **asked).best_model, plain
    yield "experiment", partial(nk.experiment, {"one": (t.train, "y")}, grid, **asked), plain
    yield "GridSearchCV", lambda: nk.GridSearchCV(steps, steps_grid, **settings).fit(t.X, t.y), plain


def keeping(t: Table) -> Pairs:
    def total(rows: pd.DataFrame, turn: int) -> int:
        return len(rows) + turn

    def changed() -> pd.DataFrame:
        return t.train.rename(columns={"y": f"y{next(turns)}"})

    t.train.to_csv("rows.csv", index=False)
    yield "load, CSV", partial(nk.load, "rows.csv"), partial(pd.read_csv, "rows.csv")
    datasets, turns = nk.Workspace().datasets, count(1)
    yield (
        "datasets.add",
        lambda: datasets.add("rows", changed()),
        lambda: changed().to_parquet("rows.parquet"),
    )
    yield "datasets.get", partial(datasets.get, "rows"), partial(pd.read_parquet, "rows.parquet")
    yield "load, Parquet", partial(nk.load, "rows.parquet"), partial(pd.read_parquet, "rows.parquet")
    ours, plain = nk.step(cache=True)(total), joblib.Memory("joblib", verbose=0).cache(total)
    yield "step, a hit", partial(ours, t.train, 0), partial(plain, t.train, 0)
    yield "step, a miss", lambda: ours(t.train, next(turns)), lambda: plain(t.train, next(turns))


PARTS = {part.__name__: part for part in (tables, linear, boosters, judging, searching, keeping)}


def measure(pairs: Pairs, table: str) -> None:
    """Print a line for each call. The first run says how many more are affordable."""
    for name, ours, plain in pairs:
        first = best_seconds(ours, plain, repeats=1)
        own, other = np.minimum(first, best_seconds(ours, plain, repeats=min(int(1.2 / sum(first)), 4)))
        mark = "  above 2×" * bool(own > 2 * other)
        print(
            f"{name:<28}{table:<7}{1e3 * own:>9.1f} ms{1e3 * other:>9.1f} ms{own / other:>7.2f}×{mark}",
            flush=True,
        )


def main(asked: list[str]) -> None:
    if strange := set(asked) - {*PARTS, *SHAPES}:
        sys.exit(f"Unknown: {', '.join(strange)}. Choose from {', '.join([*PARTS, *SHAPES])}.")
    warnings.simplefilter("ignore")
    for name in nk.__all__:  # Imports stay off the clock.
        getattr(nk, name)
    print(f"{'':<35}{'nbkit':>12}{'plain':>12}")
    for table in [name for name in SHAPES if name in asked] or SHAPES:
        rows = Table(*SHAPES[table])
        for part in [name for name in PARTS if name in asked] or PARTS:
            measure(PARTS[part](rows), table)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, chdir(folder):
        os.environ["NBKIT_HOME"] = str(Path(folder) / "workspace")
        main(sys.argv[1:])
