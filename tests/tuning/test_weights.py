"""A search with sample weights, against scikit-learn and XGBoost by hand."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from xgboost import XGBClassifier

import nbkit as nk
from nbkit.errors import InputError
from tests.tuning.support import classes, numbers

ALPHAS, FEATURES, FOLDS = [0.1, 300], list("abcd"), KFold(3)
QUIET = {"cluster": "serial", "progress": False, "stopping": None}
RIDGE = {"learner": "linear", "prepare": False, **QUIET}


def weighted(rows=None):
    rows = numbers(90) if rows is None else rows
    return rows.assign(
        w=np.random.default_rng(0).exponential(size=len(rows)) * (np.arange(len(rows)) % 7 > 0)
    )


def search(rows, sample_weight="w", **options):
    return nk.search(
        rows, "y", {"alpha": ALPHAS}, sample_weight=sample_weight, **{"cv": FOLDS, **RIDGE} | options
    )


def ridge(rows, alpha):
    return Ridge(alpha).fit(rows[FEATURES], rows["y"], sample_weight=rows["w"])


def by_hand(rows, alpha, splits):
    parts = ((rows.iloc[kept], rows.iloc[held]) for kept, held in splits)
    return [
        root_mean_squared_error(
            held["y"], ridge(kept, alpha).predict(held[FEATURES]), sample_weight=held["w"]
        )
        for kept, held in parts
    ]


def assert_as_by_hand(result, rows, folds=FOLDS):
    for outcome, alpha in zip(result.outcomes, ALPHAS, strict=True):
        np.testing.assert_allclose(outcome.folds[:, 0], by_hand(rows, alpha, folds.split(rows)))
    assert result.best_model.features == FEATURES
    expected = ridge(rows, result.best_params["alpha"]).predict(rows[FEATURES])
    np.testing.assert_allclose(result.best_model.predict(rows[FEATURES]), expected)


@pytest.mark.parametrize("unlabelled", [False, True])
@pytest.mark.parametrize("form", ["column", "array", "list", "series"])
@pytest.mark.filterwarnings("ignore:.*target:nbkit.NbkitWarning")
def test_weights_reach_fits_scores_and_the_best_model(form, unlabelled):
    rows = weighted().set_axis(np.arange(90)[::-1] * 2)
    if unlabelled:
        rows.loc[rows.index[3::10], ["y", "w"]] = np.nan
    given = {
        "array": rows["w"].to_numpy(),
        "list": rows["w"].tolist(),
        "series": rows["w"].sample(frac=1, random_state=0),
    }
    result = search(rows) if form == "column" else search(rows.drop(columns="w"), given[form])
    assert_as_by_hand(result, rows.dropna())


def test_xgboost_is_weighted_at_every_tree_count():
    rows = weighted(classes(150))
    X, y, w = rows.drop(columns=["y", "w"]), rows["y"], rows["w"]
    result = nk.search(rows, "y", {"n_estimators": [4, 12]}, cv=FOLDS, sample_weight="w", **QUIET)
    for outcome, count in zip(result.outcomes, (4, 12), strict=True):
        for score, (kept, held) in zip(outcome.folds[:, 0], FOLDS.split(X), strict=True):
            model = XGBClassifier(n_estimators=count).fit(X.iloc[kept], y[kept], sample_weight=w[kept])
            expected = log_loss(y[held], model.predict_proba(X.iloc[held]), sample_weight=w[held])
            assert score == pytest.approx(expected, rel=1e-5)
    whole = XGBClassifier(**result.best_params).fit(X, y, sample_weight=w)
    np.testing.assert_allclose(result.best_model.predict_proba(X), whole.predict_proba(X), atol=1e-6)


def test_nested_folds_are_weighted_inside_and_out():
    rows = weighted()
    found = search(rows, nested=2).outer_folds
    for outer, split in zip(found.itertuples(), FOLDS.split(rows), strict=True):
        inside = rows.iloc[split[0]]
        inner = {alpha: np.mean(by_hand(inside, alpha, KFold(2).split(inside))) for alpha in ALPHAS}
        assert outer.inner_score == pytest.approx(min(inner.values()))
        assert [outer.score] == pytest.approx(by_hand(rows, min(inner, key=inner.get), [split]))


def test_weights_follow_their_rows_into_time_order():
    rows = weighted().assign(day=pd.date_range("2024-01-01", periods=90))
    shuffled, folds = rows.sample(frac=1, random_state=0), TimeSeriesSplit(3)
    steps = make_pipeline(make_column_transformer(("passthrough", FEATURES)), Ridge())
    options = {"learner": steps, "cv": folds, "time": "day", "sample_weight": shuffled["w"].to_numpy()}
    result = nk.search(shuffled.drop(columns="w"), "y", {"ridge__alpha": ALPHAS}, **options, **QUIET)
    for outcome, alpha in zip(result.outcomes, ALPHAS, strict=True):
        np.testing.assert_allclose(outcome.folds[:, 0], by_hand(rows, alpha, folds.split(rows)))


def test_the_journal_tells_weights_apart():
    rows = weighted()
    search(rows[[*FEATURES, "y"]], None)
    for each in (rows, rows.assign(w=rows["w"] ** 2)):
        assert_as_by_hand(search(each), each)


def test_a_learner_that_takes_no_weights_is_refused_at_once():
    steps = Pipeline([("last", Ridge())])
    for learner, grid in (
        (KNeighborsRegressor(), {"n_neighbors": [3]}),
        (steps, {"last": [Ridge(), KNeighborsRegressor()]}),
    ):
        with pytest.raises(InputError, match="KNeighborsRegressor takes no sample weights"):
            nk.start_search(weighted(), "y", grid, learner=learner, sample_weight="w", cluster="serial")


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.arange(90) >= 30, "Every sample weight is 0 in one fold"),
        (np.arange(90) - 1, "0 or more"),
        (np.ones(89), "each of 90 rows"),
        ("y", "cannot also be the sample_weight"),
        ("weight", "sample_weight column"),
    ],
)
def test_weights_that_cannot_be_used_are_refused(weights, message):
    with pytest.raises(InputError, match=message):
        search(weighted(), weights)


@pytest.mark.parametrize(("first", "second"), [("w", None), (None, "w")])
def test_an_experiments_report_keeps_weighted_results_apart(first, second):
    def run(sample_weight):
        tables, options = {"one": (weighted(), "y")}, {"report": "report.json", "cv": 3, **RIDGE}
        return nk.experiment(tables, {"alpha": ALPHAS}, sample_weight=sample_weight, **options)

    result = run(first)
    assert result.report.get("sample_weight", "absent") == (first or "absent")
    assert result["one"].best_score == search(weighted(), first, cv=3, resume=False).best_score
    with pytest.raises(InputError, match="has results with sample_weight"):
        run(second)
