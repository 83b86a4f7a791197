"""What `train` picks when it is given no parameters, and ``"auto"`` rounds."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from xgboost import XGBRegressor

import nbkit as nk


def table(noise, rows=400, seed=0):
    random = np.random.default_rng(seed)
    data = pd.DataFrame(random.normal(size=(rows, 4)), columns=list("abcd"))
    return data.assign(y=np.sin(2 * data["a"]) * data["b"] + data["c"] + random.normal(0, noise, rows))


def test_noisy_rows_get_less_boosting_and_the_picked_parameters_repeat_the_model():
    clean, noisy = (nk.train(table(noise), "y") for noise in (0.05, 5))
    progress = [each.params["learning_rate"] * each.params["n_estimators"] for each in (clean, noisy)]
    assert progress[0] > 3 * progress[1] and clean.learner == "xgboost" and clean.rows == {"train": 400}
    again = nk.train(table(5), "y", params=noisy.params)
    assert again.predict(table(5)).equals(noisy.predict(table(5)))
    assert nk.train(table(5), "y", threads=1).predict(table(5)).equals(noisy.predict(table(5)))


@pytest.mark.parametrize("arguments", [{"learner": "xgboost"}, {"params": {}}])
def test_a_learner_or_parameters_keep_xgboosts_own_settings(arguments):
    data = table(1, 100)
    expected = XGBRegressor().fit(data[list("abcd")], data["y"]).predict(data[list("abcd")])
    assert nk.train(data, "y", **arguments).predict(data).tolist() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("file, target", [("credit-g.arff", "class"), ("heart.csv", "AHD")])
def test_it_beats_the_baseline_on_small_noisy_tables(tables, file, target):
    rows, test = nk.split(nk.load(tables / file), target)
    shares = test[target].value_counts(normalize=True)
    assert nk.train(rows, target).evaluate(test).scores["logloss"] < -0.9 * (shares * np.log(shares)).sum()


def test_rounds_are_picked_on_new_groups_where_there_are_groups():
    random = np.random.default_rng(0)
    data = pd.DataFrame({"who": np.arange(400) // 10, "mark": random.normal(size=40).repeat(10)})
    data["y"] = random.normal(size=40).repeat(10)
    params = {"n_estimators": "auto:200", "learning_rate": 0.1}
    by_group, by_row = (nk.train(data, "y", params=params, groups=each).params for each in ("who", False))
    assert by_group["n_estimators"] < 20 < 100 < by_row["n_estimators"]


@pytest.mark.parametrize("rows", [3, 19, 20])
def test_a_handful_of_rows_is_enough(rows):
    assert np.isfinite(nk.train(table(1, rows), "y", task="regression").predict(table(1, 5))).all()


def test_splines_follow_a_bend_that_a_line_cannot_and_without_bends_are_a_ridge():
    data = table(0.1).assign(y=lambda rows: rows["a"].abs() + rows["b"])
    assert nk.train(data, "y", learner="splines").evaluate(data).scores["r2"] > 0.98
    flags = (data[list("abcd")] > 0).astype(float)
    model = nk.train(flags.assign(y=data["y"]), "y", learner="splines", prepare=False)
    assert model.predict(flags).tolist() == pytest.approx(Ridge(2).fit(flags, data["y"]).predict(flags))
