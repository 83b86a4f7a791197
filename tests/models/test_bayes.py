import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import CategoricalNB

import nbkit as nk


@pytest.mark.parametrize(
    ("smoothing", "for_class", "for_state"),
    [("original", 1 / 5, 1 / 5), ("laplace", 1, 1), ("cestnik", 1 / 2, 1 / 3)],
)
def test_smoothing_adds_to_the_raw_counts(smoothing, for_class, for_state):
    rows = pd.DataFrame({"colour": list("rrgbb"), "y": list("ppppq")})
    model = nk.train(rows, "y", learner="bayes", params={"smoothing": smoothing})
    p = (4 + for_class) * (2 + for_state) / (4 + 3 * for_state)
    q = (1 + for_class) * for_state / (1 + 3 * for_state)
    assert model.predict_proba({"colour": "r"})["p"].item() == pytest.approx(p / (p + q))
    assert model.predict_proba({"colour": None})["p"].item() == pytest.approx(
        (4 + for_class) / (5 + 2 * for_class)
    )


@pytest.mark.parametrize("discretize", ["mdlp", "quantile", "width"])
def test_it_equals_scikit_learns_on_the_same_bins(make_table, discretize):
    rows, weights = make_table("multiclass"), np.linspace(0.5, 2, 300)
    params = {} if discretize == "mdlp" else {"prepare__discretize": discretize}
    model = nk.train(rows, "y", learner="bayes", params=params, sample_weight=weights)
    bins = nk.Preparer(discretize=discretize, encode="ordinal").fit_transform(
        rows.drop(columns="y"), rows["y"]
    )
    sizes = pd.Series(weights).groupby(rows["y"]).sum() + 1
    reference = CategoricalNB(class_prior=list(sizes / sizes.sum())).fit(bins, rows["y"], weights)
    np.testing.assert_allclose(model.predict_proba(rows), reference.predict_proba(bins))


def test_adult_error_is_within_a_point_of_the_published_one(adult, tables):
    test = nk.load(tables / "adult.test", names=tables / "adult.columns").dropna()
    test["income"] = test["income"].str.rstrip(".")
    assert len(test) == 15_060
    for rows in (adult, adult.dropna()):
        error = nk.train(rows, "income", learner="bayes").evaluate(test).scores["error"]
        assert error == pytest.approx(0.1612, abs=0.01)
