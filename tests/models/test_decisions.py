"""Thresholds, calibration and intervals for predictions."""

import json
import pickle
import zipfile

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics as sk
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import nbkit as nk
from nbkit.models.decisions.calibration import Calibration

COSTS = {"fn": 10, "fp": 1}
TREES = {"n_estimators": 20}


def cost_of(actual, said_yes):
    return np.mean(10 * (actual & ~said_yes) + (~actual & said_yes))


def least_cost(actual, chances):
    order = np.argsort(-np.asarray(chances), kind="stable")
    hits = np.asarray(actual)[order]
    return (10 * (hits.sum() - hits.cumsum()) + (~hits).cumsum()).min() / len(hits)


def reloaded(model):
    return nk.load_model(model.save("model.nbkit"))


@pytest.fixture(scope="module")
def parts(make_table):
    return [make_table(rows=rows, seed=seed) for seed, rows in enumerate([500, 2000, 4000])]


@pytest.fixture(scope="module")
def trees(parts):
    """It takes the positive class for far commoner than it is."""
    return nk.train(parts[0], "y", params=TREES | {"scale_pos_weight": 8})


def test_everything_follows_a_stored_threshold(parts, trees):
    test, model = parts[2].head(200), reloaded(trees.with_threshold(0.9))
    expected = np.where(trees.predict_proba(test)["yes"] >= 0.9, "yes", "no")
    assert (trees.threshold, model.threshold) == (None, 0.9)
    assert (expected != trees.predict(test)).sum() > 20
    lazy = dd.from_pandas(test, npartitions=3)
    for answers in (
        model.predict(test),
        model.predict(lazy).compute(),
        model.evaluate(test).predictions()["predicted"],
        model.evaluate(lazy).predictions()["predicted"],
        nk.explain(model, test, samples=64).label,
        nk.explain(model, test, method="shapley").label,
        pickle.loads(pickle.dumps(model)).predict(test),
    ):
        assert answers.tolist() == expected.tolist()
    scores = model.evaluate(test, [sk.make_scorer(sk.accuracy_score)]).scores
    assert scores["accuracy_score"] == scores["accuracy"] == (expected == test["y"]).mean()
    pd.testing.assert_frame_equal(model.predict_proba(test), trees.predict_proba(test))
    assert json.loads(zipfile.ZipFile("model.nbkit").read("model.json"))["format"] == 2
    assert "from a probability of 0.9" in repr(model)


def test_a_scorer_sees_the_threshold_of_an_unprepared_estimator(parts):
    rows = parts[0].drop(columns="plan")
    model = nk.train(rows, "y", learner=LogisticRegression(), prepare=False).with_threshold(0.1)
    scores = model.evaluate(rows, [sk.make_scorer(sk.accuracy_score)]).scores
    assert scores["accuracy_score"] == (model.predict(rows) == rows["y"]).mean()


def test_costs_pick_a_threshold_near_the_best_in_hindsight(parts, trees):
    _, held_out, test = parts
    model, actual = trees.with_threshold(data=held_out, costs=COSTS), test["y"] == "yes"
    cost, evaluation = cost_of(actual, model.predict(test) == "yes"), reloaded(model).evaluate(test)
    assert (
        cost
        < 1.1 * least_cost(actual, trees.predict_proba(test)["yes"])
        < cost_of(actual, trees.predict(test) == "yes")
    )
    own = held_out["y"] == "yes"
    assert cost_of(own, model.predict(held_out) == "yes") < 1.03 * least_cost(
        own, trees.predict_proba(held_out)["yes"]
    )
    assert evaluation.scores["cost"] == pytest.approx(cost)
    assert evaluation.baseline["cost"] == pytest.approx((~actual).mean())
    lazy = dd.from_pandas(held_out, npartitions=2)
    assert trees.with_threshold(data=lazy, costs=COSTS).threshold == model.threshold


@pytest.mark.filterwarnings("ignore:Categories unseen")
def test_on_adult_the_cost_is_within_3_percent_of_the_best_in_hindsight(adult):
    rows, test = nk.split(adult, "income")
    rows, held_out = nk.split(rows, "income")
    model = nk.train(rows, "income", params=TREES).with_threshold(data=held_out, costs=COSTS)
    best = least_cost(test["income"] == ">50K", model.predict_proba(test)[">50K"])
    assert model.evaluate(test).scores["cost"] == reloaded(model).evaluate(test).scores["cost"] < 1.03 * best


def test_weights_count_as_repeated_rows(parts, trees):
    rows = parts[1].assign(w=np.where(parts[1]["y"] == "yes", 10, 1))
    weighted = trees.with_threshold(data=rows, costs={"fn": 1, "fp": 1}, sample_weight="w")
    assert weighted.threshold == pytest.approx(
        trees.with_threshold(data=rows, costs=COSTS).threshold, abs=0.06
    )
    chances = trees.calibrated(rows, sample_weight="w").predict_proba(rows)["yes"]
    share = np.average(rows["y"] == "yes", weights=rows["w"])
    assert np.average(chances, weights=rows["w"]) == pytest.approx(share, abs=0.005)


@pytest.mark.parametrize("name", ["f1", "balanced_accuracy", "matthews_corrcoef"])
def test_a_metric_picks_a_threshold_near_its_best(parts, trees, name):
    rows, function = parts[1], getattr(sk, name, None) or getattr(sk, f"{name}_score")
    actual, chances = rows["y"] == "yes", trees.predict_proba(rows)["yes"]
    best = max(function(actual, chances >= each) for each in np.linspace(0.05, 0.95, 19))
    model = trees.with_threshold(data=rows, metric=name)
    assert function(actual, model.predict(rows) == "yes") >= 0.985 * best
    assert model.threshold > 0.55


def test_a_users_limit_on_the_recall_is_kept(parts, trees):
    def precision(actual, predicted):
        found = ((actual == "yes") & (predicted == "yes")).sum()
        return found / (predicted == "yes").sum() if found >= 0.8 * (actual == "yes").sum() else 0.0

    model = trees.with_threshold(data=parts[1], metric=nk.metric(precision, maximize=True))
    assert 0.8 <= model.evaluate(parts[1]).scores["recall"] < 0.85


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "Say which threshold"),
        ({"costs": COSTS, "metric": "f1"}, "in one way"),
        ({"value": 30}, "from 0 to 1"),
        ({"value": float("nan")}, "from 0 to 1"),
        ({"value": pd.DataFrame({"y": [1]})}, "Pass rows as data="),
        ({"costs": {"FN": 5, "fp": 1}}, "Did you mean 'fn'"),
        ({"costs": {"fn": 5}}, "nothing to decide"),
        ({"costs": {"fn": "5", "fp": 1}}, "must be a number"),
        ({"metric": "auc"}, "same at every threshold"),
        ({"metric": "average_precision"}, "same at every threshold"),
        ({"costs": COSTS}, "not trained on: pass them as data="),
    ],
)
def test_bad_thresholds_are_refused(trees, arguments, message):
    with pytest.raises(nk.NbkitError, match=message):
        trees.with_threshold(**arguments)


def test_each_adjustment_names_the_task_and_the_rows_that_it_needs(make_table, parts, trees):
    many, values = (
        nk.train(make_table(kind), "y", learner="linear") for kind in ("multiclass", "regression")
    )
    for call, message in (
        (lambda: many.with_threshold(0.3), "positive="),
        (lambda: values.calibrated(), "with_intervals"),
        (lambda: values.predict_interval(parts[0]), "Call with_intervals first"),
        (lambda: values.with_intervals(make_table("regression", 10)), "19 held-out rows"),
        (lambda: trees.with_intervals(parts[1]), "for regression"),
        (lambda: trees.calibrated(parts[1].query("y == 'no'")), "All these rows are 'no'"),
    ):
        with pytest.raises(nk.NbkitError, match=message):
            call()
    with pytest.warns(nk.NbkitWarning, match="rows that the model was trained on"):
        trees.calibrated(parts[0].sample(frac=1, random_state=0))
    with pytest.warns(nk.NbkitWarning, match="the same answer, 'yes'"):
        trees.with_threshold(data=parts[1], metric=nk.metric(lambda a, p: (p == "yes").mean(), maximize=True))


@pytest.mark.parametrize("bend", [0, 3])
def test_calibration_finds_the_true_probabilities(bend):
    random = np.random.default_rng(0)
    scores = random.normal(size=20_000) * 2
    truth = expit(0.4 * scores - 1 + bend * (scores - 1).clip(0))
    given = np.column_stack([expit(-scores), expit(scores)])
    line = Calibration.fit(given, (random.random(len(truth)) < truth).astype(int), None, False)
    assert bool(line.knots) == bool(bend)
    assert np.abs(line(given)[:, 1] - truth).mean() < 0.015
    assert line.score_behind(line.mapped(np.array([[1.5]]))[0, 0]) == pytest.approx(1.5)


def test_calibration_keeps_the_order_and_its_explanations_add_up(parts, trees):
    _, held_out, test = parts
    model = reloaded(trees.calibrated(held_out))
    before, after = trees.evaluate(test).scores, model.evaluate(test).scores
    assert after["logloss"] < 0.85 * before["logloss"]
    assert after["auc"] == pytest.approx(before["auc"], abs=1e-6)
    chances = model.predict_proba(test.head(20))
    assert model.predict(test.head(20)).tolist() == chances.idxmax(axis=1).tolist()
    assert model.predict_proba(test.iloc[7]).iloc[0].tolist() == chances.iloc[7].tolist()
    pd.testing.assert_frame_equal(model.calibrated(held_out).predict_proba(test.head(20)), chances)
    for method in ("lime", "shapley"):
        why = nk.explain(model, test.head(20), method=method, label="yes", samples=64)
        np.testing.assert_allclose(why.prediction, chances["yes"], rtol=1e-5)
    assert (why.exact, why.scale) == (True, "log-odds")
    np.testing.assert_allclose(expit(why.base + why.amounts().sum(axis=1)), chances["yes"], rtol=1e-4)


@pytest.mark.parametrize("is_bent", [False, True])
def test_a_linear_models_contributions_stay_exact_unless_the_calibration_bends(parts, is_bent):
    held_out = parts[1].assign(y=parts[1]["y"].mask(is_bent & (parts[1].index % 3 == 0), "yes"))
    model, rows = nk.train(parts[0], "y", learner="linear").calibrated(held_out), parts[0].head(20)
    why = nk.explain(model, rows, method="shapley", label="yes", samples=64)
    total = why.base + why.amounts().sum(axis=1)
    assert (why.exact, why.scale) == ((False, "probability") if is_bent else (True, "log-odds"))
    np.testing.assert_allclose(total if is_bent else expit(total), model.predict_proba(rows)["yes"])


@pytest.mark.parametrize("kind", ["binary", "multiclass"])
def test_margins_become_probabilities_as_good_as_scikit_learns(make_table, kind):
    rows, held_out, test = (make_table(kind, 800, seed).drop(columns="plan") for seed in range(3))
    plain = nk.train(rows, "y", learner=LinearSVC(), prepare=False)
    if kind == "binary":
        with pytest.raises(nk.NbkitError, match="Call calibrated first"):
            plain.with_threshold(0.2)
    peer = CalibratedClassifierCV(FrozenEstimator(plain.estimator)).fit(held_out[["x", "z"]], held_out["y"])
    loss = reloaded(plain.calibrated(held_out)).evaluate(test).scores["logloss"]
    assert loss < 1.01 * sk.log_loss(test["y"], peer.predict_proba(test[["x", "z"]]))


def test_a_forests_certainties_are_softened(make_table):
    rows, held_out, test = (make_table("multiclass", 600, seed) for seed in range(3))
    plain = nk.train(rows, "y", learner="forest", params={"n_estimators": 5, "min_samples_leaf": 1})
    evaluation = plain.calibrated(held_out).evaluate(test)
    assert (
        evaluation.scores["logloss"] < evaluation.baseline["logloss"] < plain.evaluate(test).scores["logloss"]
    )


def test_chains_agree_in_either_order(parts, trees):
    _, held_out, test = parts
    first = trees.with_threshold(data=held_out, costs=COSTS)
    moved = first.calibrated(held_out)
    for again in (moved, moved.calibrated(test)):
        assert again.predict(test).equals(first.predict(test))
    last = trees.calibrated(held_out).with_threshold(data=held_out, costs=COSTS)
    assert last.threshold == pytest.approx(1 / 11, abs=0.04)
    assert (last.predict(test) == first.predict(test)).mean() > 0.98
    assert trees.with_threshold(0.3).calibrated(held_out).threshold == 0.3


def noisy(rows, seed):
    random = np.random.default_rng(seed)
    x, plan = random.normal(size=rows), random.choice(["calm", "wild"], rows)
    errors = np.where(plan == "wild", 3, 0.3) * (random.exponential(size=rows) - 1)
    return pd.DataFrame({"x": x, "plan": plan, "y": 2 * x + errors})


def covered(model, rows, level=0.9):
    ends = model.predict_interval(rows, level)
    return rows[model.target].between(ends["low"], ends["high"])


def test_intervals_cover_easy_and_hard_rows_alike():
    plain, test = nk.train(noisy(500, 0), "y", learner="linear"), noisy(6000, 2)
    model = plain.with_intervals(noisy(3000, 1))
    for level in (0.5, 0.9, 0.98):
        assert covered(model, test, level).mean() == pytest.approx(level, abs=0.025)
    assert covered(model, test).groupby(test["plan"]).mean().between(0.86, 0.94).all()
    ends = model.predict_interval(test)
    widths = (ends["high"] - ends["low"]).groupby(test["plan"]).median()
    assert widths["wild"] > 6 * widths["calm"]
    assert model.predict(test).between(ends["low"], ends["high"]).all()
    assert model.predict(test).equals(plain.predict(test))
    for same in (
        reloaded(model).predict_interval(test[["plan", "x"]]),
        model.predict_interval(dd.from_pandas(test, npartitions=2)).compute(),
        pd.concat([model.predict_interval(test.iloc[0]), model.predict_interval(test[:0]), ends[1:]]),
    ):
        pd.testing.assert_frame_equal(same, ends)
    assert ends.attrs == {}


def test_few_rows_give_the_textbooks_order_statistics():
    rows = pd.DataFrame({"x": np.arange(39) % 7, "y": np.arange(39.0) - 19})
    model = nk.train(rows.assign(y=rows["y"] * 2)[2:-2], "y", learner=DummyRegressor()).with_intervals(rows)
    assert model.predict_interval({"x": 1}, 0.9).iloc[0].tolist() == [-18, 18]
    assert model.predict_interval({"x": 1}, 0.95).iloc[0].tolist() == [-19, 19]
    for level, message in ((0.99, "level of 0.95 at most"), (90, "such as 0.9")):
        with pytest.raises(nk.NbkitError, match=message):
            model.predict_interval(rows, level)


def test_90_percent_intervals_on_housing(tables):
    rows, test = nk.split(nk.load(tables / "housing.csv"), "median_house_value")
    rows, held_out = nk.split(rows, "median_house_value")
    model = nk.train(rows, "median_house_value", params=TREES).with_intervals(held_out)
    assert 0.88 <= covered(model, test).mean() <= 0.92
    ends, errors = model.predict_interval(test), model.evaluate(test).predictions()["error"].abs()
    by_width = errors.groupby(pd.qcut(ends["high"] - ends["low"], 4), observed=True).mean()
    assert by_width.iloc[-1] > 2 * by_width.iloc[0]
    assert ends["low"].min() >= 0


def test_on_a_dated_table_coverage_is_not_guaranteed():
    table = noisy(300, 0).assign(day=pd.date_range("2024-01-01", periods=300))
    rows, later = nk.split(table, "y", time="day")
    with pytest.warns(nk.NbkitWarning, match="coverage is not guaranteed"):
        model = reloaded(nk.train(rows, "y", learner="linear").with_intervals(later))
    with pytest.warns(nk.NbkitWarning, match="coverage is not guaranteed"):
        assert "not guaranteed" in model.predict_interval(later).attrs["notes"][0]
    assert "not guaranteed" in repr(model)
