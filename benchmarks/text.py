"""`nk.train` on text, beside skrub's `tabular_pipeline` and TF-IDF with logistic regression.

Each contender is fitted once on three quarters of a table, and scored on the rest. Its time includes predicting.
All have their defaults, but the TF-IDF has word pairs and sublinear counts, and its regression has C=10.

The targets are an AUC of 0.94 on the reviews, and an RMSE within 3% of skrub's on the salaries.
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from skrub import tabular_pipeline

import nbkit as nk
from benchmarks.common import tables

Fit = Callable[[pd.DataFrame, pd.Series], Any]


def nbkit(X: pd.DataFrame, y: pd.Series) -> nk.Model:
    return nk.train(X.assign(target=y), "target")


def tf_idf() -> Any:
    words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    return make_pipeline(make_column_transformer((words, "reviewText")), LogisticRegression(C=10))


def compare(table: pd.DataFrame, target: str, contenders: dict[str, Fit]) -> pd.DataFrame:
    """Each contender's scores and seconds."""
    X, X_test, y, y_test = train_test_split(table.drop(columns=target), table[target], random_state=0)
    results = {}
    for name, fit in contenders.items():
        start = time.perf_counter()
        model = fit(X, y)
        if y.nunique() == 2:
            shares = pd.DataFrame(model.predict_proba(X_test)).iloc[:, 1]
            scores = {"auc": roc_auc_score(y_test, shares), "log-loss": log_loss(y_test, shares)}
        else:
            scores = {"rmse": root_mean_squared_error(y_test, model.predict(X_test))}
        results[name] = scores | {"seconds": time.perf_counter() - start}
    frame = pd.DataFrame(results).T
    print(frame.round(4), end="\n\n")
    return frame


def main() -> int:
    reviews = nk.load(tables() / "app_reviews.csv").fillna({"reviewText": ""})
    peers = {"skrub": tabular_pipeline("classifier").fit, "TF-IDF": tf_idf().fit}
    auc = compare(reviews, "Positive", {"nk.train": nbkit, **peers})["auc"]
    salaries = nk.load(tables() / "salaries.csv").drop(columns="is_eval")
    peers = {"skrub": tabular_pipeline("regressor").fit}
    rmse = compare(salaries, "current_annual_salary", {"nk.train": nbkit, **peers})["rmse"]
    return int(auc["nk.train"] < 0.94 or rmse["nk.train"] > 1.03 * rmse["skrub"])


if __name__ == "__main__":
    sys.exit(main())
