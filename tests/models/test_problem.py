import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

import nbkit as nk
from nbkit.models.training.task import define_problem


def table(values):
    return pd.DataFrame({"x": np.arange(len(values)) % 7, "y": values})


@pytest.mark.parametrize(
    ("values", "options", "kind"),
    [
        (["a", "b", "a"], {}, "binary"),
        ([0.5, 1.5, 0.5], {}, "binary"),
        ([1, 2, 3], {}, "multiclass"),
        (range(11), {}, "regression"),
        ([1, 2, 3], {"task": "regression"}, "regression"),
        ([1, 2, 3], {"metric": "rmse"}, "regression"),
        ([1, 2, 3], {"learner": Ridge()}, "regression"),
        ([1, 2, 3], {"learner": "xgboost", "params": {"objective": "count:poisson"}}, "regression"),
        (range(11), {"metric": "validation:accuracy"}, "multiclass"),
        (range(11), {"learner": LogisticRegression()}, "multiclass"),
        (range(11), {"learner": "bayes"}, "multiclass"),
        (range(11), {"positive": 3}, "binary"),
        (np.arange(11) / 3, {"task": "classification"}, "multiclass"),
    ],
)
def test_the_task(values, options, kind):
    assert define_problem(table(values), "y", **options)[0].kind == kind


@pytest.mark.parametrize(
    ("values", "target", "options", "message"),
    [
        ("ab", "yy", {}, "Did you mean 'y'"),
        ("aa", "y", {}, "constant"),
        ("ab", "y", {"task": "clasification"}, "Did you mean 'classification'"),
        ("ab", "y", {"task": "regression"}, "holds labels"),
        ("ab", "y", {"positive": "A"}, "Did you mean 'a'"),
        ("ab", "y", {"learner": "kmeans"}, "has no target"),
        ("ab", "y", {"learner": "xgbost"}, "Did you mean 'xgboost'"),
        ("ab", "y", {"learner": LogisticRegression}, r"instance of it: LogisticRegression\(\)"),
        ("ab", None, {"learner": "bayes"}, "needs a target"),
        (
            [1, 2],
            "y",
            {"learner": Ridge(), "metric": "auc"},
            "'auc' is for classification, but the learner Ridge",
        ),
        ([1.5, 2, np.inf], "y", {"task": "regression"}, "infinite in 1 row"),
        ([f"id{i}" for i in range(1001)], "y", {}, "1,001 classes"),
    ],
)
def test_refusals(values, target, options, message):
    with pytest.raises(nk.NbkitError, match=message):
        define_problem(table(list(values)), target, **options)


def test_one_class_against_the_rest(make_table):
    rows = make_table("multiclass")
    model = nk.train(rows, "y", positive="low", learner="linear")
    recoded = rows.assign(y=rows["y"] == "low")
    by_hand = nk.train(recoded, "y", learner="linear")
    assert model.labels == ["not low", "low"]
    np.testing.assert_allclose(model.predict_proba(rows)["low"], by_hand.predict_proba(rows)[True], atol=1e-6)
    assert model.evaluate(rows).scores == pytest.approx(by_hand.evaluate(recoded).scores, abs=1e-6)
    with pytest.warns(nk.NbkitWarning, match="count as 'not low': 'other'"):
        model.evaluate(rows.replace({"y": {"mid": "other"}}))
    with pytest.raises(nk.NbkitError, match=r"never saw: .*'low\.'"):
        model.evaluate(rows.assign(y=rows["y"] + "."))


@pytest.mark.parametrize("learner", ["xgboost", "linear"])
def test_a_number_against_the_rest_stays_a_number(make_table, learner):
    rows = make_table(labels=[1, 2, 3])
    assert set(nk.train(rows, "y", positive=3, learner=learner).predict(rows)) == {3, "not 3"}


def test_intervals_are_labels_by_their_text(make_table):
    rows = make_table("regression")
    rows["y"] = pd.cut(rows["y"], [0, 1, 9])
    model = nk.train(rows, "y", learner="linear")
    assert model.labels == ["(0, 1]", "(1, 9]"]
    assert model.evaluate(rows).scores["accuracy"] > 0.7
