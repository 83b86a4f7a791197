import gc
import pickle
import tracemalloc
import weakref

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import nbkit as nk
from nbkit.learners.xgboost import boosting

ENGINES = pytest.mark.parametrize("engine", ["fast", "lime"])


def assert_same(one, other):
    pd.testing.assert_frame_equal(one.to_frame(), other.to_frame(), check_exact=True)
    pd.testing.assert_frame_equal(one.fits(), other.fits(), check_exact=True)


@pytest.fixture
def scored(monkeypatch):
    """The number of rows in each prediction of any booster."""
    sizes, predict = [], boosting.predict

    def counting(booster, matrix):
        sizes.append(matrix.num_row())
        return predict(booster, matrix)

    monkeypatch.setattr(boosting, "predict", counting)
    return sizes


@ENGINES
def test_a_high_x_has_a_positive_weight_in_y_equals_3x(normal, engine):
    model = nk.train(normal.assign(target=3 * normal["x"]), "target")
    rows = normal.loc[[normal["x"].idxmax(), normal["x"].idxmin()]]
    high, low = nk.explain(model, rows, engine=engine, features=1).to_frame().itertuples()
    assert (high.feature, low.feature, high.label) == ("x", "x", None)
    assert high.weight == pytest.approx(3 * 1.271 / 0.75, rel=0.1)  # A normal's top quartile has mean 1.271.
    assert low.weight < -4


@ENGINES
def test_a_gap_that_decides_the_target_ranks_first(normal, engine):
    data = normal.assign(x=normal["x"].where(np.arange(400) % 5 > 0))
    model = nk.train(data.assign(target=np.where(data["x"].isna(), "yes", "no")), "target")
    first = nk.explain(model, data.iloc[0], engine=engine).to_frame().iloc[0]
    assert (first["condition"], first["label"]) == ("x is missing", "yes")
    assert first["weight"] > 0.9


@ENGINES
def test_two_classes_get_opposite_weights(model, churn, engine):
    yes, no = (nk.explain(model, churn.iloc[3], label=label, engine=engine) for label in ("yes", "no"))
    assert yes.to_frame()["condition"].equals(no.to_frame()["condition"])
    assert yes.to_frame()["weight"].tolist() == pytest.approx((-no.to_frame()["weight"]).tolist(), abs=1e-7)
    assert (yes.prediction + no.prediction, yes.surrogate + no.surrogate) == pytest.approx((1, 1))


def test_each_row_is_explained_for_its_predicted_class():
    wine = nk.example("wine")
    model = nk.train(wine, "target", params={"n_estimators": 10})
    explanation = nk.explain(model, wine)
    assert explanation.label.tolist() == model.predict(wine).tolist()
    assert explanation.prediction.tolist() == pytest.approx(model.predict_proba(wine).max(axis=1).tolist())
    for position in (0, 100, 177):
        assert_same(explanation[position], nk.explain(model, wine.iloc[position]))


def test_clusters_are_explained(normal):
    data = normal.assign(x=normal["x"] / 10 + 5 * (np.arange(400) % 4 == 0))
    model = nk.train(
        data[["x"]].assign(y=data["x"] + data["y"] / 10), learner="kmeans", params={"n_clusters": 2}
    )
    row = {"x": 5, "y": 5}
    explanation = nk.explain(model, row)
    assert explanation.label == model.predict(pd.DataFrame([row]))[0]
    assert f"raises the membership of cluster {explanation.label}" in explanation.sentences()[0]


@ENGINES
def test_a_then_b_then_a_gives_the_same_a_alone_or_in_a_batch(model, churn, engine):
    explainer = nk.Explainer(model)
    first, other, again = (explainer.explain(churn.iloc[row], engine=engine) for row in (7, 8, 7))
    assert_same(first, again)
    assert_same(first, explainer.explain(churn.iloc[[8, 9, 7]], engine=engine)[2])
    assert not first.to_frame()["weight"].equals(other.to_frame()["weight"])
    assert not first.to_frame().equals(explainer.explain(churn.iloc[7], engine=engine, seed=1).to_frame())


@pytest.mark.filterwarnings("ignore::nbkit.NbkitWarning")
def test_every_row_of_a_long_batch_equals_itself_alone(model, churn):
    batch = nk.explain(model, churn)
    for position in range(0, len(churn), 97):
        assert_same(batch[position], nk.explain(model, churn.iloc[position]))


def test_a_row_may_come_in_any_form(model, churn):
    row, before = churn.iloc[0], churn.copy()
    forms = [
        churn.iloc[[0]],
        churn.iloc[[0], ::-1],
        row.to_dict(),
        [row.to_dict()],
        row[list(model.features)].tolist(),
    ]
    for form in forms:
        assert_same(nk.explain(model, form), nk.explain(model, row))
    pd.testing.assert_frame_equal(churn, before)


def test_a_model_scores_its_neighbourhood_once(model, churn, scored):
    for position in range(3):
        nk.explain(
            model, churn.iloc[position], seed=77, label=["yes", "no"][position % 2], features=4 + position
        )
    assert [size for size in scored if size > 100] == [2**14]


def test_explaining_keeps_no_model_alive(normal):
    model = nk.train(normal, "z", params={"n_estimators": 2})
    explanation, reference = nk.explain(model, normal.iloc[0]), weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None
    assert len(explanation) == 1


BONUS = {"above": 9.0}


def with_bonus(rows):
    return rows.assign(x=rows["x"] + 50 * (rows["x"] > BONUS["above"]) * (rows["y"] > 1))


def test_a_model_whose_code_changes_for_a_few_samples_is_scored_again(normal, monkeypatch):
    learner = make_pipeline(FunctionTransformer(with_bonus), LinearRegression())
    model, row = nk.train(normal.assign(target=normal["x"]), "target", learner=learner), normal.max()
    before = nk.explain(model, row)
    monkeypatch.setitem(BONUS, "above", 2.0)
    after = nk.explain(model, row)
    assert_same(after, nk.explain(model, row, data=normal))
    assert not after.to_frame().equals(before.to_frame())


def test_a_model_whose_booster_is_replaced_in_place_is_scored_again(normal):
    model, other = (nk.train(normal.assign(t=normal[name]), "t", params={"n_estimators": 5}) for name in "xz")
    nk.explain(model, normal.max())
    model.estimator.load_model(other.estimator.save_raw())
    assert_same(nk.explain(model, normal.max()), nk.explain(other, normal.max()))


def test_an_estimator_fitted_again_is_scored_again(normal):
    estimator = LinearRegression().fit(normal, normal["x"])
    explainer = nk.Explainer(estimator, normal)
    assert explainer.explain(normal.max()).to_frame()["feature"][0] == "x"
    estimator.fit(normal, normal["z"])
    assert explainer.explain(normal.max()).to_frame()["feature"][0] == "z"


def test_an_explainer_and_its_explanations_can_be_pickled(model, churn):
    explanation = nk.explain(model, churn.head(3))
    assert_same(pickle.loads(pickle.dumps(nk.Explainer(model))).explain(churn.head(3)), explanation)
    assert_same(pickle.loads(pickle.dumps(explanation)), explanation)


@pytest.fixture
def plans(normal):
    return normal.assign(plan=["trial"] + ["basic", "pro", "pro"] * 133)


def plan_value(rows):
    return rows["x"] + rows["plan"].map({"basic": 0, "pro": 1}).fillna(30)


@ENGINES
def test_an_unseen_category_is_reported_and_has_no_sure_weight(plans, engine):
    with pytest.warns(nk.NbkitWarning, match="never occurred in training: 'plan = gold'"):
        explanation = nk.explain(
            plan_value, {"x": 1, "y": 0, "z": 0, "plan": "gold"}, data=plans, engine=engine
        )
    line = explanation.to_frame().set_index("condition").loc["plan = gold"]
    assert explanation.prediction == 31
    assert abs(line["weight"]) < line["error"] < np.inf
    assert "“plan = gold” never occurred in training, so its weight cannot be estimated." in explanation.notes
    assert "no estimate" in repr(explanation)


@ENGINES
def test_a_very_rare_category_has_no_sure_weight(plans, engine):
    explanation = nk.explain(plan_value, plans.iloc[0], data=plans, engine=engine)
    term = explanation.terms()[0]
    assert (term.condition, term.clear) == ("plan = trial", False)
    assert term.weight == pytest.approx(29.3, rel=0.2)
    assert "“plan = trial” occurs in only 1 training row, so its weight is uncertain." in explanation.notes


def test_a_gap_that_training_never_had_is_not_put_in_a_bin(normal):
    with pytest.warns(nk.NbkitWarning, match="'x is missing'"):
        explanation = nk.explain(lambda rows: rows["x"].fillna(9), {"x": None, "y": 0, "z": 0}, data=normal)
    assert explanation.prediction == 9
    assert "x is missing" in explanation.to_frame()["condition"].tolist()


def test_a_mostly_zero_column_of_adult_gets_useful_bins(adult):
    model = nk.train(adult.head(8000), "income", params={"n_estimators": 20})
    rows = pd.DataFrame([{**adult.iloc[0], "capital-gain": gain} for gain in (0, 2174, 99_999)])
    frame = nk.explain(model, rows, label=">50K").to_frame().query("feature == 'capital-gain'")
    assert frame["condition"].iloc[0] == "capital-gain = 0"
    assert frame["condition"].is_unique
    assert frame["weight"].iloc[0] < -0.1 < 0.4 < frame["weight"].iloc[-1]


def test_memory_does_not_grow_with_rows_times_samples(normal):
    rows = pd.concat([normal] * 10)
    explainer = nk.Explainer(lambda rows: rows["x"], normal)
    explainer.explain(normal)
    tracemalloc.start()
    explainer.explain(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(rows) * 2**14 / 8  # One bit for each pair of a row and a sample.


def test_a_long_batch_shows_progress(normal, monkeypatch, capsys):
    from tqdm import tqdm

    monkeypatch.setattr(
        "nbkit.explainers.lime.neighbourhood.progress_bar", lambda text, total, unit: tqdm(total=total)
    )
    nk.explain(lambda rows: rows["x"], normal, data=normal)
    assert "400/400" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "yess"}, "Unknown label 'yess'. Did you mean 'yes'"),
        ({"label": ["yes"]}, "one class"),
        ({"engine": "lim"}, "Did you mean 'lime'"),
        ({"features": 0}, "features must be a whole number, at least 1"),
        ({"features": ["plan"]}, "features must be a whole number"),
        ({"samples": 10}, "samples must be"),
        ({"samples": 10**9}, "Pass samples="),
        ({"seed": None}, "seed must be"),
        ({"kernel_width": 2}, "need engine='lime'"),
        ({"engine": "lime", "kernel_with": 2}, "Did you mean 'kernel_width'"),
        ({"engine": "lime", "random_state": 2}, "Pass seed="),
        ({"rows": {"plan": "pro"}}, "lacks"),
        ({"rows": [1, 2]}, "must have the model's"),
        ({"rows": 3}, "Expected a DataFrame"),
        ({"categorical": ["plan"]}, "data="),
    ],
)
def test_bad_arguments_are_refused_before_sampling(model, churn, scored, options, message):
    with pytest.raises(nk.NbkitError, match=message):
        nk.explain(model, **{"rows": churn.iloc[0], "seed": 99, **options})
    assert sum(scored) <= 1


def test_no_rows_are_refused(model, churn):
    with pytest.raises(nk.NbkitError, match="no rows"):
        nk.explain(model, churn.head(0))


@ENGINES
@pytest.mark.parametrize("with_data", [False, True])
def test_numbers_held_as_text_are_explained_as_those_numbers(engine, with_data):
    random = np.random.default_rng(0)
    numbers = pd.DataFrame({"price": random.integers(500, 9000, 200) * 1.0, "x": random.normal(size=200)})
    numbers["y"] = numbers["price"] / 1000 + numbers["x"]
    explanations, summaries = [], []
    for table in (numbers.assign(price=numbers["price"].map("${:,.0f}".format)), numbers):
        model = nk.train(table, "y", params={"n_estimators": 10}, threads=1)
        data = table if with_data else None
        summaries.append(model.distributions.to_state())
        explanations.append(nk.explain(model, table.iloc[0], data=data, engine=engine, samples=512))
    assert summaries[0] == summaries[1] and summaries[0]["columns"][0]["kind"] == "number"
    assert_same(*explanations)
