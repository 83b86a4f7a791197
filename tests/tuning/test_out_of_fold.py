"""A search's model is adjusted on its out-of-fold rows, and a search can tune the threshold."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, make_scorer, recall_score
from sklearn.svm import LinearSVC

import nbkit as nk
from nbkit.learners.predictions import Predictions, Rows
from nbkit.learners.problem import Problem
from nbkit.metrics.recorded import NO_ROWS, FittedRecord
from nbkit.metrics.registry import find_metric
from nbkit.metrics.thresholds import TunedMetric, gains_from_tuning

COSTS = {"fn": 10, "fp": 1}
BINARY = Problem("classification", "y", (0, 1))


def table(rows, seed, rare=True):
    random = np.random.default_rng(seed)
    x, z, noise = random.normal(size=(3, rows))
    signal = x + np.abs(z) + noise * (1.5 if rare else np.exp(x / 2))
    return pd.DataFrame({"x": x, "z": z, "y": np.where(signal > 3, "yes", "no") if rare else signal})


def cost(actual, predicted):
    return (10 * ((actual == "yes") & (predicted == "no")) + ((actual == "no") & (predicted == "yes"))).mean()


def search(data, grid, **options):
    return nk.search(data, "y", grid, **{"cv": 3, "cluster": "serial", "progress": False} | options)


def test_a_grids_winner_needs_no_data_until_it_is_stored():
    rows = table(1500, 0)
    rows.loc[::50, "y"] = None
    with pytest.warns(nk.NbkitWarning, match="Left out 30 rows"):
        result = search(rows, {"C": [0.001, 1], "class_weight": ["balanced"]}, learner="linear")
    model, known = result.best_model.with_threshold(costs=COSTS), rows.dropna()
    chances = result.oof_predictions().loc[known.index, "yes"]
    costs = [
        cost(known["y"], np.where(chances >= at, "yes", "no")) for at in (model.threshold, *chances[::9])
    ]
    assert costs[0] <= 1.03 * min(costs)
    assert result.best_model.with_threshold(data=known, costs=COSTS).threshold == model.threshold
    chained, test = result.best_model.calibrated().with_threshold(costs=COSTS), table(3000, 1)
    assert chained.predict_proba(test)["yes"].mean() == pytest.approx((test["y"] == "yes").mean(), abs=0.02)
    assert chained.threshold < 0.15 < 0.3 < model.threshold
    assert (chained.predict(test) == model.predict(test)).mean() > 0.97
    assert len(pickle.dumps(chained)) < rows.memory_usage().sum() / 2
    for stored in (nk.load_model(chained.save("model.nbkit")), pickle.loads(pickle.dumps(chained))):
        assert stored.predict(test).equals(chained.predict(test))
        with pytest.raises(nk.NbkitError, match="its file does not keep them"):
            stored.calibrated()


@pytest.mark.parametrize("dated", [False, True])
def test_a_blend_gets_intervals_from_its_folds(dated, recwarn):
    rows, test = table(1500, 0, rare=False).assign(at=range(1500)), table(3000, 1, rare=False).assign(at=700)
    result = search(rows, {"alpha": [1]}, learner=["linear", "splines"], time="at" if dated else False)
    model = nk.load_model(result.ensemble().with_intervals().save("model.nbkit"))
    ends = model.predict_interval(test)
    assert test["y"].between(ends["low"], ends["high"]).mean() == pytest.approx(0.9, abs=0.035)
    assert any("not guaranteed" in str(each.message) for each in recwarn) == dated
    assert model.widths.rows == (750 if dated else 1500)


def test_an_adjusted_blend_is_still_a_blend():
    rows, test = table(800, 0), table(50, 1)
    blend = search(rows, {"C": [1]}, learner=["linear", "splines"]).ensemble()
    model = nk.load_model(blend.calibrated().with_threshold(costs=COSTS).save("model.nbkit"))
    assert model.members["learner"].tolist() == blend.members["learner"].tolist()
    assert "Members" in model._repr_html_()
    why = nk.explain(model, test, method="shapley", samples=64)
    assert why.label.tolist() == model.predict(test).tolist() != blend.predict(test).tolist()


@pytest.mark.parametrize("metric", ["f1", nk.metric(cost, maximize=False)])
def test_a_tuned_searchs_score_comes_true(metric):
    rows, test = table(2400, 0), table(8000, 1)
    plain, tuned = (
        search(rows, {"C": [1]}, learner="linear", metric=metric, threshold=on) for on in ("auto", True)
    )
    before, after = (each.best_model.evaluate(test, [metric]).scores[each.metric] for each in (plain, tuned))
    assert plain.best_model.threshold is None
    assert tuned.best_model.threshold < 0.35
    assert after > 1.3 * before if tuned.maximize else after < 0.7 * before
    assert tuned.best_score == pytest.approx(after, rel=0.12)


def test_a_scorer_is_tuned_as_its_name_is():
    rows = table(300, 0).assign(y=lambda rows: rows["y"] == "yes")
    named, made = (
        search(rows, {"C": [1]}, learner="linear", metric=each, threshold=True, cv=2)
        for each in ("f1", make_scorer(f1_score))
    )
    assert made.best_score == pytest.approx(named.best_score)


def test_boosters_race_with_a_tuned_threshold():
    grid = {"max_depth": [1, 2, 8], "n_estimators": [10, 20]}
    result = search(table(900, 0), grid, metric="f1", threshold=True)
    assert result.best_score > 0.25
    assert result.ensemble().threshold < 0.4


def test_with_no_grid_f1_tunes_the_threshold_by_itself():
    model = search(table(600, 0), None, learner="linear", metric="f1").best_model
    assert model.threshold < 0.4
    assert "from before" not in repr(model)
    tuned = ["f1_macro", "balanced_accuracy", "matthews_corrcoef", nk.metric(cost, maximize=False)]
    others = [
        "accuracy",
        "recall",
        "auc",
        "logloss",
        "aucpr",
        make_scorer(recall_score),
        lambda model, X, y: 0,
    ]
    assert [each for each in tuned + others if gains_from_tuning(find_metric(each), BINARY)] == tuned


def test_no_row_has_a_say_in_its_own_threshold():
    """On pure noise, the best threshold in hindsight would score about 0.57."""
    random, metric, scores = np.random.default_rng(0), TunedMetric.of(find_metric("balanced_accuracy")), []
    for chances in random.random((100, 80)):
        said = FittedRecord(BINARY, {"outputs": np.column_stack([1 - chances, chances])})
        scores.append(metric.score(Predictions(said, Rows(NO_ROWS, np.arange(80) % 2))))
    assert np.mean(scores) == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    "options",
    [{"threshold": 0.3}, {"threshold": True}, {"threshold": True, "metric": "f1", "learner": LinearSVC()}],
)
def test_a_threshold_that_cannot_be_tuned_is_refused(options):
    with pytest.raises(nk.NbkitError, match="threshold"):
        search(table(100, 0), {"C": [1]}, **{"learner": "linear"} | options)
