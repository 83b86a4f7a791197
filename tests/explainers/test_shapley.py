import itertools
import math
import pickle
import tracemalloc
from dataclasses import replace

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy.special import expit, softmax
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import nbkit as nk
from nbkit.learners.arrays import feature_array
from nbkit.learners.registry import LEARNERS
from nbkit.models.ensemble import Blend, Member

pytestmark = pytest.mark.filterwarnings("ignore::nbkit.NbkitWarning", "ignore:.*converge")
SMALL = {
    **{key: {"n_estimators": 8} for key in ["xgboost", "lightgbm", "forest", "extra_trees"]},
    **{key: {"max_iter": 8} for key in ["hist", "mlp"]},
    "catboost": {"iterations": 8},
    "kmeans": {"n_clusters": 3},
}
TARGETS = {"binary": "churn", "multiclass": "contract", "regression": "monthly_charge", "clustering": None}
CASES = [
    (name, kind)
    for name, learner in LEARNERS.items()
    for kind in TARGETS
    if ("classification" if kind in ("binary", "multiclass") else kind) in learner.tasks
]


@pytest.fixture(scope="module")
def table(churn):
    return churn.drop(columns="customer_id").head(200)


def trained(table, learner, kind, params=None, **options):
    params = SMALL.get(learner, {}) | (params or {})
    return nk.train(table, TARGETS[kind], learner=learner, params=params, threads=1, **options)


def shapley(model, rows, **options):
    return nk.explain(model, rows, method="shapley", **options)


def wide(explanation, names, column="contribution"):
    return explanation.to_frame().pivot(index="row", columns="feature", values=column)[list(names)].to_numpy()


@pytest.mark.parametrize(("learner", "kind"), CASES)
def test_base_plus_contributions_is_the_output(table, learner, kind):
    model, rows = trained(table, learner, kind), table.head(4)
    explanation = shapley(model, rows, samples=64)
    frame = explanation.to_frame()
    assert list(frame) == ["row", "label", "feature", "value", "contribution", "error"]
    assert len(frame) == 4 * len(model.features)
    total = explanation.base + frame.groupby("row")["contribution"].sum()
    assert total.tolist() == pytest.approx(explanation.output.tolist(), abs=1e-9)
    assert explanation.exact == (learner in ("xgboost", "lightgbm", "catboost", "linear"))
    assert (frame["error"] == 0).all() == explanation.exact

    if kind == "regression":
        assert explanation.scale == "predicted monthly_charge"
        assert total.tolist() == pytest.approx(model.predict(rows).tolist(), rel=1e-5)
        return
    assert explanation.label.tolist() == model.predict(rows).tolist()
    outputs = np.array([shapley(model, rows, label=label, samples=64).output for label in model.labels]).T
    link = {"log-odds": expit, "score": lambda scores: softmax(scores, axis=1)}.get(
        explanation.scale, np.array
    )
    assert link(outputs) == pytest.approx(model.predict_proba(rows).to_numpy(), abs=1e-5)


@pytest.mark.parametrize("kind", ["binary", "multiclass", "regression"])
@pytest.mark.parametrize("learner", ["xgboost", "lightgbm"])
def test_a_boosters_contributions_are_its_librarys_own_summed_by_raw_column(table, learner, kind):
    model, rows = trained(table, learner, kind), table.head(30)
    prepared = model.preparer.transform(rows)
    if learner == "xgboost":
        own = model.estimator.predict(xgboost.DMatrix(feature_array(prepared)), pred_contribs=True)
    else:
        own = model.estimator.predict(feature_array(prepared, dtype=float), pred_contrib=True)
    own = own.reshape(30, -1, prepared.shape[1] + 1)[:, -1]
    summed = (
        pd.DataFrame(own[:, :-1], columns=prepared.columns).T.groupby(model.preparer.source_columns_).sum().T
    )
    explanation = shapley(model, rows, label=model.labels[-1] if model.labels else None)
    assert prepared.shape[1] > summed.shape[1]
    assert wide(explanation, summed.columns) == pytest.approx(summed.to_numpy(), abs=1e-5)
    assert explanation.base.tolist() == pytest.approx(own[:, -1].tolist(), abs=1e-5)


@pytest.mark.parametrize(
    ("learner", "params", "scale"),
    [
        ("xgboost", {"objective": "count:poisson"}, "logarithm of the predicted monthly_charge"),
        ("xgboost", {"booster": "gblinear"}, "predicted monthly_charge"),
        ("xgboost", {"booster": "dart", "rate_drop": 0.5}, "predicted monthly_charge"),
        (
            "lightgbm",
            {"boosting_type": "rf", "subsample": 0.5, "subsample_freq": 1},
            "predicted monthly_charge",
        ),
        ("lightgbm", {"linear_tree": True}, "predicted monthly_charge"),
    ],
)
def test_the_scale_follows_the_boosters_settings(table, learner, params, scale):
    numbers = table[["age", "tenure_months", "support_calls", "monthly_charge"]].dropna()
    model = trained(numbers, learner, "regression", params)
    explanation = shapley(model, numbers.head(5))
    output = np.exp(explanation.output) if "logarithm" in scale else explanation.output
    assert explanation.scale == scale
    assert output.tolist() == pytest.approx(model.predict(numbers.head(5)).tolist(), rel=1e-5)


@pytest.mark.parametrize("learner", ["xgboost", "lightgbm", "catboost"])
def test_a_tiny_target_keeps_its_units(table, learner):
    tiny = table.assign(monthly_charge=table["monthly_charge"] * 1e-9)
    model = trained(tiny, learner, "regression")
    outputs = shapley(model, tiny.head(3)).output.tolist()
    assert outputs == pytest.approx(model.predict(tiny.head(3)).tolist(), rel=1e-5, abs=0)


@pytest.mark.parametrize("with_data", [False, True])
def test_a_linear_model_is_measured_from_the_training_means(table, with_data):
    model = trained(table, "linear", "regression")
    prepared = model.preparer.transform(table)
    terms = (prepared - prepared.mean()) * model.estimator.coef_
    expected = terms.T.groupby(model.preparer.source_columns_).sum().T
    explanation = shapley(model, table, data=table if with_data else None)
    assert wide(explanation, expected.columns) == pytest.approx(expected.to_numpy(), abs=1e-9)
    assert explanation.base.iloc[0] == pytest.approx(model.predict(table).mean())


@pytest.mark.parametrize(
    ("estimator", "scale"),
    [
        (LogisticRegression(), "log-odds"),
        (RidgeClassifier(), "score"),
        (xgboost.XGBClassifier(n_estimators=5, n_jobs=1), "log-odds"),
        (lightgbm.LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1), "log-odds"),
        (catboost.CatBoostClassifier(5, thread_count=1, verbose=0, allow_writing_files=False), "log-odds"),
    ],
)
def test_a_bare_estimator_is_exact_too(normal, estimator, scale):
    estimator.fit(normal, 1 * (normal["x"] > normal["y"]))
    explanation = shapley(estimator, normal.head(5), data=normal, label=1)
    assert (explanation.exact, explanation.scale) == (True, scale)
    output = expit(explanation.output) if scale == "log-odds" else explanation.output
    assert output.tolist() == pytest.approx(explanation.prediction.tolist(), abs=1e-5)


def tangled(X):
    return expit(X[:, 0] * X[:, 1] + np.maximum(X[:, 2], X[:, 3]) * X[:, 4] + 3 * (X[:, 5] > 1.5) - X[:, 6])


def enumerated(function, row, table):
    """Shapley's formula, over every set of columns."""
    width = len(row)
    worth = {
        kept: function(np.where(kept, row, table)).mean() for kept in itertools.product((0, 1), repeat=width)
    }
    values = np.zeros(width)
    for kept, at in itertools.product(worth, range(width)):
        if not kept[at]:
            gain = worth[(*kept[:at], 1, *kept[at + 1 :])] - worth[kept]
            values[at] += gain / (width * math.comb(width - 1, sum(kept)))
    return values


@pytest.mark.parametrize("size", [20, 100, 3000])
def test_sampled_values_agree_with_enumeration_within_their_errors(size):
    table = np.random.default_rng(0).normal(size=(size, 8))
    table[:, 1] += table[:, 0]
    truth, names = (
        np.array([enumerated(tangled, row, table) for row in table[:8]]),
        [f"x{n}" for n in range(8)],
    )
    distances = []
    for seed in range(6):
        explanation = shapley(tangled, table[:8], data=table, seed=seed)
        values, errors = wide(explanation, names), wide(explanation, names, "error")
        assert (values[:, 7] == 0).all() and errors.max() < 0.03
        distances.append(np.abs(values - truth)[:, :7] / (errors[:, :7] + 1e-12))
    assert np.max(distances) < 4.5 and np.mean(np.less(distances, 2)) > 0.92 and np.median(distances) > 0.2


def test_a_pipeline_is_sampled_towards_the_truth(normal):
    model = nk.train(
        normal.assign(t=3 * normal["x"] - normal["y"]),
        "t",
        learner=make_pipeline(StandardScaler(), LinearRegression()),
    )
    explanation = shapley(model, normal.head(5))
    assert not explanation.exact
    assert wide(explanation, "xyz") == pytest.approx(
        ((normal - normal.mean()) * [3, -1, 0]).head(5).to_numpy(), abs=0.06
    )


@pytest.mark.parametrize("learner", ["xgboost", "forest"])
def test_a_row_gets_the_same_values_alone_again_and_after_pickling(table, learner):
    model, rows = trained(table, learner, "binary"), table.head(40).assign(plan=["gold", "basic"] * 20)
    batch = shapley(model, rows)
    for alone in (shapley(model, rows.iloc[36]), shapley(pickle.loads(pickle.dumps(model)), rows.iloc[[36]])):
        pd.testing.assert_frame_equal(
            pickle.loads(pickle.dumps(batch))[36].to_frame(), alone.to_frame(), check_exact=True
        )
    assert "never saw the value of 'plan' in 20 of 40 rows" in batch.notes[0] and batch[1].notes == []
    assert batch[0].to_frame().set_index("feature").loc["plan", "value"] == "gold"


def test_a_changed_function_is_scored_again(normal):
    slope = [1]
    explainer = nk.Explainer(lambda rows: slope[0] * (rows["x"] + 1), normal)
    first = explainer.explain(normal.iloc[0], method="shapley").base
    slope[0] = 5
    assert explainer.explain(normal.iloc[0], method="shapley").base == pytest.approx(5 * first)


def test_many_unknown_categories_reach_the_model_as_they_are():
    data = pd.DataFrame({"id": [f"k{n}" for n in range(3000)], "x": np.arange(3000) % 7})
    explanation = shapley(
        lambda rows: rows["id"].str[1:].astype(int) + rows["x"], {"id": "k9000", "x": 3}, data=data
    )
    line = explanation.to_frame().iloc[0]
    assert line["value"] == "k9000" and line["contribution"] == pytest.approx(7500, abs=4 * line["error"])


def test_sampling_holds_little_memory_and_makes_few_calls(normal):
    sizes = []

    def function(rows):
        sizes.append(len(rows))
        return rows["x"] * rows["y"]

    tracemalloc.start()
    shapley(function, pd.concat([normal] * 2), data=normal)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sum(sizes) > 1e6 and len(sizes) < 40 and peak < 20e6


@pytest.mark.parametrize("method", ["lime", "shapley"])
@pytest.mark.parametrize("stored", [False, True])
def test_a_rows_label_is_the_models_own_decision(table, method, stored):
    if stored:
        model = trained(table, "xgboost", "binary").with_threshold(0.1)
    else:
        model = nk.train(
            table, "churn", learner=FixedThresholdClassifier(LogisticRegression(), threshold=0.1)
        )
    rows = table.head(20)
    assert (model.predict(rows) != model.predict_proba(rows).idxmax(axis=1)).any()
    assert nk.explain(model, rows, method=method, samples=64).label.tolist() == model.predict(rows).tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "shap"}, "Did you mean 'shapley'"),
        ({"engine": "lime"}, "has no option 'engine'"),
        ({"kernel_width": 2}, "has no option 'kernel_width'"),
        ({"samples": 3}, "samples must be"),
        ({"samples": 10**9}, "Pass samples="),
        ({"features": 0}, "features must be"),
    ],
)
def test_bad_arguments_are_refused(model, churn, options, message):
    with pytest.raises(nk.NbkitError, match=message):
        nk.explain(model, churn.iloc[0], **{"method": "shapley"} | options)


def test_a_blend_is_sampled_and_adds_up_to_its_probability(table):
    parts = [trained(table, learner, "binary") for learner in ("lightgbm", "linear")]
    members = [Member(each.learner, {}, 0.5, each.fitted, each.preparer) for each in parts]
    blend = replace(parts[0], fitted=Blend.of(members, parts[0].features), preparer=None)
    explanation = shapley(blend, table.head(3), label="yes")
    mean = sum(each.predict_proba(table.head(3))["yes"] for each in parts) / 2
    assert (explanation.scale, explanation.exact) == ("probability", False)
    assert (explanation.base + explanation.amounts().sum(axis=1)).tolist() == pytest.approx(mean.tolist())
