import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.cluster import DBSCAN, KMeans
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

import nbkit as nk

pytestmark = pytest.mark.filterwarnings("error")
HIGH = {"x": 2.0, "y": 0.0, "z": 0.0}


def sides(data):
    return np.where(data["x"] > 0.6, "high", "low")


def first(explanation):
    line = explanation.to_frame().iloc[0]
    return line["label"], line["feature"], line["weight"] > 0


@pytest.mark.parametrize(
    ("estimator", "output"),
    [
        (LogisticRegression(), "probability"),
        (make_pipeline(StandardScaler(), LogisticRegression()), "probability"),
        (RidgeClassifier(), "score"),
        (SVC(kernel="linear"), "score"),
    ],
)
@pytest.mark.parametrize("fitted_on", [pd.DataFrame, np.asarray])
def test_classifiers(normal, estimator, output, fitted_on):
    explanation = nk.explain(estimator.fit(fitted_on(normal), sides(normal)), HIGH, data=normal, samples=512)
    assert first(explanation) == ("high", "x", True)
    assert f"raises the {output} of high" in explanation.sentences()[0]


@pytest.mark.parametrize("method", ["predict", "predict_proba", "decision_function"])
def test_a_method_of_an_estimator_keeps_its_classes(normal, method):
    estimator = LogisticRegression().fit(normal, sides(normal))
    assert first(nk.explain(getattr(estimator, method), HIGH, data=normal)) == ("high", "x", True)


def test_the_predicted_class_follows_the_estimators_own_threshold(normal):
    estimator = FixedThresholdClassifier(LogisticRegression(), threshold=0.001).fit(normal, sides(normal))
    explanation = nk.explain(estimator, normal, data=normal)
    assert explanation.label.tolist() == estimator.predict(normal).tolist()
    assert explanation.prediction.min() < 0.1


@pytest.mark.parametrize(
    ("function", "label"),
    [
        (lambda rows: rows["x"], None),
        (lambda rows: rows[["x"]].to_numpy(), None),
        (lambda rows: rows["x"] > 0.6, True),
        (sides, "high"),
        (lambda rows: np.c_[rows["x"] < 0.6, rows["x"] >= 0.6], 1),
        (lambda rows: pd.DataFrame({"in": rows["x"] > 0.6, "out": rows["x"] <= 0.6}), "in"),
    ],
)
def test_functions(normal, function, label):
    assert first(nk.explain(function, HIGH, data=normal)) == (label, "x", True)


@pytest.mark.parametrize("estimator", [KMeans(2, random_state=0), GaussianMixture(2, random_state=0)])
def test_clusterers(normal, estimator):
    data = normal.assign(x=normal["x"] + 10 * (np.arange(400) % 4 == 0))
    pipeline = make_pipeline(estimator).fit(data)
    explanation = nk.explain(pipeline, data.iloc[0], data=data)
    assert first(explanation) == (pipeline.predict(data)[0], "x", True)
    assert "membership of cluster" in explanation.sentences()[0]


def test_a_pipeline_gets_raw_columns_and_never_the_target(normal):
    X = normal.assign(plan=["pro", "basic"] * 200)
    columns = make_column_transformer((OneHotEncoder(), make_column_selector(dtype_exclude="number")))
    pipeline = make_pipeline(columns, LinearRegression()).fit(X, 4.0 * (X["plan"] == "pro"))
    data = X.assign(target=1).iloc[:, ::-1]
    term = nk.explain(pipeline, data.iloc[0], data=data).terms()[0]
    assert (term.condition, term.weight) == ("plan = pro", pytest.approx(4, abs=0.01))


def test_xgboost_with_its_own_categories(normal):
    X = normal.assign(plan=pd.Categorical(["pro", "basic"] * 200))
    estimator = xgboost.XGBClassifier(n_estimators=5, enable_categorical=True).fit(X, X["plan"] == "pro")
    for model in (estimator, estimator.get_booster()):
        explanation = nk.explain(model, X.iloc[0], data=X)
        assert explanation.terms()[0].condition == "plan = pro"
        assert explanation.prediction == estimator.predict_proba(X)[0, 1]


def test_codes_in_an_array_can_be_categories():
    data = np.c_[np.arange(200) % 10, np.arange(200.0)]
    explanation = nk.explain(lambda rows: 1.0 * (rows[:, 0] == 4), data[4], data=data, categorical=[0])
    assert explanation.terms()[0][:2] == ("x0 = 4", pytest.approx(1, abs=0.01))


def test_a_function_that_changes_its_input_harms_nothing(normal):
    def careless(rows):
        rows.iloc[:, 0] *= 2
        return rows.pop("x")

    explainer = nk.Explainer(careless, normal)
    expected = nk.explain(lambda rows: 2 * rows["x"], HIGH, data=normal).to_frame()
    assert all(explainer.explain(HIGH).to_frame().equals(expected) for _ in range(2))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda data: LinearRegression(), "not fitted"),
        (lambda data: LinearRegression, "the class LinearRegression"),
        (lambda data: "model.nbkit", "a str is none of those"),
        (lambda data: DBSCAN().fit(data), "cannot score new rows"),
        (
            lambda data: LinearRegression().fit(data.to_numpy()[:, :2], data["z"]),
            "takes 2 columns, but data has 3",
        ),
        (lambda data: LinearRegression().fit(data.add_prefix("w"), data["z"]), "lacks 3 columns"),
        (lambda data: LinearRegression().fit(data, data), "must give 1 number for each"),
        (lambda data: lambda rows: rows["age"], r"could not score the rows \(KeyError: 'age'\)"),
        (lambda data: lambda rows: 3.0, "must give 1 number for each"),
        (lambda data: lambda rows: rows["x"].where(rows["x"] > 0), "missing or infinite"),
    ],
)
def test_what_cannot_be_explained_is_refused_with_the_cause(normal, make, message):
    with pytest.raises(nk.NbkitError, match=message):
        nk.explain(make(normal), HIGH, data=normal)


def test_an_estimator_needs_data_and_regression_has_no_label(normal):
    estimator = LinearRegression().fit(normal, normal["x"])
    with pytest.raises(nk.NbkitError, match="data="):
        nk.explain(estimator, HIGH)
    with pytest.raises(nk.NbkitError, match="predicts a number"):
        nk.explain(estimator, HIGH, data=normal, label=1)
