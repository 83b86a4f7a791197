"""Preparation inside `train` and `search` sees training rows only."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import nbkit as nk

pytestmark = pytest.mark.filterwarnings("ignore::nbkit.NbkitWarning")

TRAINING = 300
SETTINGS = [{}, {"impute": "mean", "outliers": "clip"}, {"discretize": "mdlp"}, {"discretize": "quantile"}]


class OneFold:
    def split(self, X, y=None, groups=None):
        yield np.arange(TRAINING), np.arange(TRAINING, len(X))

    def get_n_splits(self, X=None, y=None, groups=None):
        return 1


@pytest.fixture
def table():
    return nk.example("churn").head(400)


def tampered(table):
    """The same training rows, beside held-out rows with other numbers, categories, gaps and labels."""
    held = table[TRAINING:]
    changes = {"age": held["age"] * 1000, "data_gb": np.nan, "plan": "gold", "currency": "USD"}
    return pd.concat([table[:TRAINING], held.assign(**changes, churn=held["churn"].to_numpy()[::-1])])


@pytest.mark.parametrize("settings", SETTINGS)
def test_held_out_rows_do_not_reach_what_a_fold_fits(table, settings, monkeypatch):
    fitted_on, fit = [], LogisticRegression.fit

    def recording_fit(self, X, y):
        fitted_on.append(np.array(X))
        return fit(self, X, y)

    monkeypatch.setattr(LogisticRegression, "fit", recording_fit)
    options = {"learner": LogisticRegression(), "prepare": nk.Preparer(**settings), "cv": OneFold()}
    scores = [
        nk.search(data, "churn", {"C": [1.0]}, cluster="serial", resume=False, **options).best_score
        for data in (table, tampered(table))
    ]
    alone = nk.Preparer(**settings).fit_transform(
        table[:TRAINING].drop(columns="churn"), table["churn"][:TRAINING]
    )
    before, after = (matrix for matrix in fitted_on if len(matrix) == TRAINING)
    np.testing.assert_array_equal(before, alone)
    np.testing.assert_array_equal(after, alone)
    assert scores[0] != scores[1]


def test_validation_rows_do_not_reach_the_model(table):
    first, second = (
        nk.train(table[:TRAINING], "churn", learner="linear", validation=data[TRAINING:])
        for data in (table, tampered(table))
    )
    pd.testing.assert_frame_equal(first.predict_proba(table), second.predict_proba(table))


def test_a_grid_varies_the_preparation(table):
    grid = {"prepare__discretize": [None, "width"], "prepare__impute": ["median", 0]}
    result = nk.search(table, "churn", grid, learner="linear", cv=2, stopping=None, cluster="serial")
    assert result.to_frame()["score"].nunique() == 4
