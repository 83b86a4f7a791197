import itertools

import numpy as np
import pandas as pd
import pytest
from lime.lime_tabular import LimeTabularExplainer
from scipy.special import expit
from sklearn.linear_model import LinearRegression

import nbkit as nk

TABLE = np.random.default_rng(0).lognormal(sigma=0.4, size=(1000, 12))
ROW = np.resize([2.0, 2.0, 0.5], 12)
SLOPES = 2.5 * (-0.8) ** np.arange(12)


def value(rows):
    return (rows - 1) @ SLOPES + 2 * (rows[:, 0] > 1.2) * (rows[:, 1] - rows[:, 2])


def probabilities(rows):
    positive = expit(value(rows))
    return np.c_[1 - positive, positive]


def weights_of(explanation):
    return explanation.to_frame().set_index("feature")["weight"]


@pytest.mark.parametrize("features", [5, 10])
@pytest.mark.parametrize("mode", ["classification", "regression"])
def test_weights_converge_to_those_of_lime(mode, features):
    function, label = (value, None) if mode == "regression" else (probabilities, 1)
    lime, explainer = LimeTabularExplainer(TABLE, mode, random_state=0), nk.Explainer(function, TABLE)

    def lime_weights(samples):
        found = lime.explain_instance(ROW, function, num_features=features, num_samples=samples)
        return pd.Series({f"x{position}": weight for position, weight in found.local_exp[1]}), found

    def error(weights):
        return np.linalg.norm((weights - reference).dropna()) / np.linalg.norm(reference)

    reference, found = lime_weights(200_000)
    many = explainer.explain(ROW, label=label, features=features, samples=100_000)
    assert set(weights_of(many).index[: features - 1]) <= set(reference.index)
    assert error(weights_of(many)) < 0.015
    assert many.r2 == pytest.approx(found.score, abs=0.01)
    assert many.surrogate == pytest.approx(found.local_pred[0], abs=0.02 * reference.abs().max())
    ours = [explainer.explain(ROW, label=label, features=features, seed=seed) for seed in range(4)]
    theirs = [lime_weights(5000)[0] for _ in range(4)]
    assert np.mean([error(weights_of(one)) for one in ours]) < np.mean([error(one) for one in theirs]) / 2


def test_weights_are_the_weighted_regression_over_every_combination():
    shares = {"a": [0.5, 0.3, 0.2], "b": [0.9, 0.1], "c": [0.25, 0.75]}
    data = pd.DataFrame(
        {name: np.repeat(range(len(p)), np.multiply(p, 100).astype(int)) for name, p in shares.items()}
    )
    row = {"a": 1, "b": 1, "c": 0}

    def function(rows):
        return 5.0 * ((rows["a"] == 1) & (rows["b"] == 1) & (rows["c"] == 0)) + rows["a"] * rows["c"]

    grid = pd.DataFrame(itertools.product(range(3), range(2), range(2)), columns=list(shares))
    matches = grid == pd.Series(row)
    kernel = np.sqrt(np.exp(-(~matches).sum(axis=1) / (0.75**2 * 3)))
    mass = kernel * np.prod([np.take(p, grid[name]) for name, p in shares.items()], axis=0)
    exact = LinearRegression().fit(matches, function(grid), mass)

    explanation = nk.explain(function, row, data=data, samples=2**16)
    assert weights_of(explanation)[list(shares)].tolist() == pytest.approx(exact.coef_, abs=0.003)
    assert explanation.intercept == pytest.approx(exact.intercept_, abs=0.003)
    assert explanation.r2 == pytest.approx(exact.score(matches, function(grid), mass), abs=0.003)


@pytest.mark.parametrize(("engine", "seeds", "rows"), [("fast", 20, 20), ("lime", 30, 1)])
def test_two_errors_cover_the_limit_about_95_times_in_100(engine, seeds, rows):
    explainer = nk.Explainer(probabilities, TABLE)

    def frame(**options):
        explanation = explainer.explain(TABLE[:rows], label=1, features=12, **options)
        return explanation.to_frame().set_index(["row", "feature"]).sort_index()

    limit = frame(samples=2**19, seed=1000)["weight"]
    found = [frame(seed=seed, engine=engine) for seed in range(seeds)]
    distances = pd.concat([(one["weight"] - limit).abs() / one["error"] for one in found])
    assert 0.92 < (distances < 2).mean() < 0.985
    assert 0.6 < (distances < 1).mean() < 0.8


def test_few_features_are_chosen_by_what_they_explain_and_many_by_their_weight():
    data = pd.DataFrame(TABLE[:, :7]).assign(rare=["yes"] * 10 + ["no"] * 990)
    explainer = nk.Explainer(
        lambda rows: rows[list(range(7))].gt(1).sum(axis=1) + 2 * (rows["rare"] == "yes"), data
    )
    assert "rare" not in weights_of(explainer.explain(data.iloc[0], features=6))
    assert weights_of(explainer.explain(data.iloc[0], features=7)).index[0] == "rare"


def test_a_wide_table_finds_its_few_real_features():
    data = np.random.default_rng(0).normal(size=(200, 300))
    explanation = nk.explain(lambda rows: rows[:, 7] - 2 * rows[:, 250], np.full(300, 2.0), data=data)
    assert weights_of(explanation).index[:2].tolist() == ["x250", "x7"]
    assert weights_of(explanation).iloc[2:].abs().max() < 0.1


def test_a_late_column_of_a_very_wide_table_keeps_its_whole_weight():
    data = np.random.default_rng(0).normal(size=(100, 1100))
    explanation = nk.explain(lambda rows: rows[:, -1], np.full(1100, 2.0), data=data, samples=1024)
    alone = nk.explain(lambda rows: rows[:, -1], [2.0], data=data[:, -1:])
    assert weights_of(explanation)["x1099"] == pytest.approx(weights_of(alone)["x0"], rel=0.02)


def test_a_constant_model_has_no_weights_and_says_so(normal):
    explanation = nk.explain(lambda rows: np.full(len(rows), 0.1), normal.iloc[0], data=normal)
    assert weights_of(explanation).tolist() == [0, 0, 0]
    assert explanation.surrogate == 0.1
    assert explanation.notes == [
        "The model gave the same output for every sample, so no condition has any weight."
    ]


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_the_scale_of_the_output_does_not_matter(scale):
    plain = nk.explain(value, TABLE[0], data=TABLE)
    scaled = nk.explain(lambda rows: (value(rows) + 1e6) * scale, TABLE[0], data=TABLE)
    assert (weights_of(scaled) / scale).tolist() == pytest.approx(weights_of(plain).tolist(), rel=1e-4)
    assert scaled.r2 == pytest.approx(plain.r2)
