import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import StackingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC
from xgboost import XGBClassifier, XGBRFClassifier

import nbkit as nk

QUICK = {
    "xgboost": {"n_estimators": 10},
    "linear": {},
    "forest": {"n_estimators": 5},
    "mlp": {"max_iter": 15, "hidden_layer_sizes": (8,), "learning_rate_init": 0.05},
    "svm": {},
    "bayes": {},
}
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def quick(rows, learner, target="y", **options):
    params = QUICK[learner] if isinstance(learner, str) else None
    return nk.train(rows, target, learner=learner, params=params, **options)


@pytest.mark.parametrize("learner", QUICK)
@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], [1, 2, 3], [-1, 1], [0.5, 1.5]], ids=str)
def test_predictions_are_the_users_own_labels(make_table, learner, labels):
    rows = make_table(labels=labels)
    model = quick(rows, learner)
    predicted, chances = model.predict(rows), model.predict_proba(rows)
    assert predicted.dtype == rows["y"].dtype
    assert (predicted == rows["y"]).mean() > 0.55
    assert list(chances.columns) == labels
    # Near its boundary an SVM's own class need not be the most probable one.
    assert (chances.idxmax(axis=1) == predicted).mean() >= (0.85 if learner == "svm" else 1)
    np.testing.assert_allclose(chances.sum(axis=1), 1, atol=1e-6)


@pytest.mark.parametrize("learner", [name for name in QUICK if name != "bayes"])
def test_regression_copes_with_a_target_in_large_units(make_table, learner):
    rows, test = (make_table("regression", seed=seed).eval("y = 1e6 + y * 1e5") for seed in (0, 1))
    assert quick(rows, learner).evaluate(test).scores["r2"] > 0.4


@pytest.mark.parametrize("learner", [*QUICK, XGBRFClassifier(n_estimators=3)], ids=lambda x: str(x)[:7])
@pytest.mark.parametrize(
    "names", [["income [EUR]", "a<b", "$x$", "y"], [0, 1, 2, 3], [2, "b", 0, 1]], ids=str
)
def test_any_column_names_give_the_same_model(make_table, learner, names):
    rows = make_table(rows=120)
    renamed = rows.set_axis(names, axis=1)
    expected = quick(rows, learner).predict_proba(rows)
    model = quick(renamed, learner, names[-1])
    np.testing.assert_allclose(model.predict_proba(renamed), expected, atol=1e-9)
    assert set(model.importance().index) == set(names[:3])


def own_pipeline():
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["plan"]), remainder=SimpleImputer()
    )
    return make_pipeline(columns, LogisticRegression())


@pytest.mark.parametrize("learner", ["xgboost", "linear", "bayes", "unprepared", "pipeline"])
def test_the_shape_of_the_rows_changes_no_prediction(make_table, learner):
    rows = make_table()
    rows.loc[0, "x"] = rows.loc[1, "plan"] = None
    if learner == "unprepared":
        model = quick(rows.astype({"plan": "category"}), "xgboost", prepare=False)
    else:
        model = quick(rows, own_pipeline() if learner == "pipeline" else learner)
    expected = model.predict_proba(rows)

    odd = rows[["y", "plan", "z", "x"]].assign(extra="?").set_axis(["same"] * len(rows))
    found = model.predict_proba(odd)
    assert found.index.equals(odd.index)
    np.testing.assert_array_equal(found, expected)
    for position in range(3):
        row = rows.iloc[position]
        for alone in (row, row.to_dict(), {k: None if pd.isna(v) else v for k, v in row.items()}):
            np.testing.assert_allclose(
                model.predict_proba(alone).iloc[0], expected.iloc[position], atol=1e-12
            )
    assert model.predict(rows.iloc[2]).index.tolist() == [2]
    assert model.predict(rows[:0]).shape == (0,)
    assert model.predict_proba(rows[:0]).shape == (0, 2)
    with pytest.raises(nk.NbkitError, match=r"lacks 1 column.*'z'"):
        model.predict(rows.drop(columns="z"))


@pytest.mark.parametrize("learner", [*QUICK, "unprepared"])
def test_unseen_categories_are_alike_and_warn_once(make_table, learner):
    rows = make_table()
    if learner == "unprepared":
        model = quick(rows.astype({"plan": "category"}), "xgboost", prepare=False)
    else:
        model = quick(rows, learner)
    new = pd.DataFrame({"x": 0.1, "z": 0.0, "plan": pd.Categorical(["c", "z", "d"])})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        chances = model.predict_proba(new)["yes"]
        model.outputs(new)
    assert [warning.category for warning in caught] == [nk.NbkitWarning]
    assert "'c', 'z' in 'plan'" in str(caught[0].message)
    assert chances[0] == pytest.approx(chances[1], abs=1e-12)
    assert chances[0] != chances[2]


def test_a_users_xgboost_takes_text_labels_and_categories(make_table):
    rows = make_table()
    own = nk.train(rows, "y", learner=XGBClassifier(n_estimators=10))
    np.testing.assert_array_equal(own.outputs(rows), quick(rows, "xgboost").outputs(rows))


def test_a_stack_shows_its_methods_only_once_fitted(make_table):
    model = quick(make_table(), StackingClassifier([("only", LogisticRegression())], cv=2))
    assert model.scores["train-logloss"] < 0.6


def test_rows_that_an_unprepared_learner_refuses_get_an_nbkit_error(make_table):
    model = quick(make_table().drop(columns="plan"), "linear", prepare=False)
    with pytest.raises(nk.NbkitError, match="cannot predict these rows: Input X contains NaN"):
        model.predict({"x": None, "z": 1})


def test_probabilities_that_do_not_exist_are_refused(make_table):
    rows = make_table("regression")
    with pytest.raises(nk.NbkitError, match="no probabilities"):
        quick(rows, "linear").predict_proba(rows)
    with pytest.raises(nk.NbkitError, match="SVC gives no probabilities"):
        quick(make_table(), SVC()).predict_proba(rows)


@pytest.mark.parametrize("learner", QUICK)
def test_importance_finds_the_signal_and_survives_pickling(make_table, learner):
    rows = make_table().assign(noise=np.random.default_rng(5).normal(size=300))
    model = pickle.loads(pickle.dumps(quick(rows, learner)))
    for shares in (model.importance(), model.importance(rows)):
        assert shares.index[0] == "x"
        assert shares.sum() == pytest.approx(1)
        assert shares["noise"] < shares["x"] / 2


def test_the_repr_shows_the_task(make_table):
    text = repr(quick(make_table(), "xgboost", validation=0.2))
    assert "binary classification of 'y' (positive: 'yes')" in text
    assert "240 rows × 3 features, 60 held out" in text


@pytest.mark.parametrize("name", ["treshold", "labels", "n_estimators"])
def test_assigning_what_is_no_field_is_an_error(make_table, name):
    model = nk.train(make_table(), "y", params={"n_estimators": 1})
    with pytest.raises(nk.NbkitError, match=f"Model.{name}") as raised:
        setattr(model, name, 0.3)
    assert isinstance(raised.value, AttributeError)
