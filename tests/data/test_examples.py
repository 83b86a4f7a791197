import pandas as pd
import pytest
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

import nbkit as nk


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])
def test_bundled_tables_have_text_labels_last(name):
    table, bunch = nk.example(name), getattr(datasets, f"load_{name}")()
    assert (table.iloc[:, :-1].to_numpy() == bunch.data).all()
    assert table["target"].tolist() == [str(bunch.target_names[code]) for code in bunch.target]


def test_diabetes_is_in_its_own_units():
    assert nk.example("diabetes").loc[0, ["age", "target"]].tolist() == [59, 151]


def test_churn_is_messy_synthetic_and_learnable():
    churn = nk.example("churn")
    assert "Synthetic" in churn.attrs["load_notes"][0]
    assert churn["customer_id"].is_unique and churn["currency"].nunique() == 1 and churn["age"].hasnans
    X = pd.get_dummies(churn[["contract", "tenure_months", "support_calls", "monthly_charge"]])
    scores = cross_val_score(LogisticRegression(max_iter=1000), X, churn["churn"], scoring="roc_auc", cv=3)
    assert 0.75 < scores.mean() < 0.9


def test_churn_is_the_same_each_time_and_survives_a_csv():
    nk.example("churn").to_csv("churn.csv", index=False)
    pd.testing.assert_frame_equal(nk.load("churn.csv"), nk.example("churn"))


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(nk.NbkitError, match="Did you mean 'iris'"):
        nk.example("irris")
