import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.base import BaseEstimator, RegressorMixin

import nbkit as nk

pytestmark = pytest.mark.filterwarnings("ignore::nbkit.NbkitWarning")
TRICKY = "<b>$x$</b>"


class Formula(RegressorMixin, BaseEstimator):
    def __init__(self, formula):
        self.formula = formula

    def fit(self, X, y):
        return self

    def predict(self, X):
        return np.asarray(self.formula(X), dtype=float)


def model_of(formula, table):
    return nk.train(table.assign(t=np.arange(len(table)) / 7), "t", learner=Formula(formula), prepare=False)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "x": rng.normal(size=500),
            "y": np.where(rng.random(500) < 0.1, np.nan, rng.uniform(1, 3, 500)),
            "plan": rng.choice(["basic", TRICKY, None], 500, p=[0.6, 0.3, 0.1]),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, 500), "D"),
        }
    )


def mixed(X):
    return X["x"] ** 2 * X["y"].fillna(9) + 2 * (X["plan"] == "basic") + X["day"].dt.day_of_year / 100


@pytest.mark.parametrize("with_data", [True, False])
@pytest.mark.parametrize("column", ["x", "y", "plan", "day"])
def test_an_independent_column_gets_its_partial_dependence(table, column, with_data):
    effect = model_of(mixed, table).effects(column, table if with_data else None)
    frame = effect.to_frame()
    expected = [mixed(table.assign(**{column: value})).mean() for value in frame["value"]]
    assert list(frame) == ["value", "prediction", "rows"] and effect.method == "partial dependence"
    assert frame["prediction"].tolist() == pytest.approx(expected, rel=1e-9 if with_data else 0.15)
    assert frame["rows"].sum() == 500 and frame["value"].dtype == table[column].dtype
    assert frame["rows"][frame["value"].isna()].sum() == table[column].isna().sum()
    assert (effect.notes == []) if with_data else ("rows that cannot exist" in effect.notes[0])

    html, ax = effect._repr_html_(), effect.plot(Figure().subplots())
    assert "<svg" in html and "<script" not in html and TRICKY not in html
    ax.figure.savefig("effect.png")
    assert f"How {column} moves the predicted t" in ax.get_title("left") and effect.title in repr(effect)


@pytest.mark.parametrize(
    "spell",
    [
        lambda days: days.dt.strftime("%Y-%m-%d"),
        lambda days: days.dt.to_period("D"),
        lambda days: days - days.min(),
    ],
)
def test_dates_of_any_type_are_drawn_as_a_line(table, spell):
    rows = table[["x"]].assign(day=spell(table["day"]))
    assert "<polyline" in nk.train(rows, "x", learner="linear").effects("day", rows)._repr_html_()


def test_a_correlated_number_is_moved_only_a_little(table):
    rows = table[["x"]].assign(twin=table["x"] + np.random.default_rng(1).normal(0, 0.4, 500))

    def wild_where_no_row_is(X):
        return 3 * X["x"] + 1000 * ((X["x"] - X["twin"]).abs() > 2)

    effect = model_of(wild_where_no_row_is, rows).effects("x", rows)
    frame = effect.to_frame()
    assert effect.method == "accumulated local effects" and "correlated with 'twin'" in effect.notes[0]
    assert frame["prediction"].tolist() == pytest.approx((3 * frame["value"]).tolist(), abs=0.02)


def test_a_correlated_category_says_that_rows_may_not_exist(table):
    rows = table[["x"]].assign(side=np.where(table["x"] > 0, "right", "left"))
    assert "may not exist" in model_of(lambda X: X["x"], rows).effects("side", rows).notes[0]


def test_classes_get_a_probability():
    iris = nk.example("iris")
    model, column = nk.train(iris, "target", learner="linear"), "petal length (cm)"
    curves = [model.effects(column, iris, label=label).to_frame()["prediction"] for label in model.labels]
    assert all(curve.between(0, 1).all() for curve in curves)
    assert curves[0].is_monotonic_decreasing and curves[2].is_monotonic_increasing
    two = nk.train(iris.tail(100), "target", learner="linear")
    assert two.effects(column).output == f"probability of {two.problem.positive}"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"column": "plann"}, "Did you mean 'plan'"),
        ({"column": ["x"]}, "Unknown feature"),
        ({"column": "x", "data": pd.DataFrame({"x": [1]})}, "data lacks 3 columns"),
        ({"column": "x", "label": "yes"}, "predicts a number"),
    ],
)
def test_bad_arguments_are_refused(table, arguments, message):
    with pytest.raises(nk.NbkitError, match=message):
        model_of(mixed, table).effects(**arguments)


@pytest.mark.parametrize("learner", ["xgboost", "linear"])
def test_importance_swaps_a_raw_columns_features_together(table, learner):
    wide = table.join(pd.DataFrame(np.random.default_rng(2).normal(size=(500, 55))).add_prefix("n")).head(200)
    params = {"n_estimators": 5} if learner == "xgboost" else None
    model = nk.train(wide.assign(t=mixed(wide)), "t", learner=learner, params=params)
    rows = wide.iloc[np.random.default_rng(0).permutation(200)].reset_index(drop=True)
    moved = {
        name: (
            model.predict(rows.assign(**{name: rows[name].array.take(np.roll(range(200), -1))}))
            - model.predict(rows)
        )
        .abs()
        .mean()
        for name in table
    }
    shares = model.importance(wide)[list(table)]
    assert (shares / shares.sum()).tolist() == pytest.approx(
        [each / sum(moved.values()) for each in moved.values()]
    )
