import numpy as np
import pytest
from lime.lime_tabular import LimeTabularExplainer
from sklearn.linear_model import Lasso, LogisticRegression

import nbkit as nk


@pytest.fixture
def estimator(normal):
    return LogisticRegression().fit(normal.to_numpy(), normal["x"] + normal["y"] / 2 > 0)


@pytest.mark.parametrize(
    ("set_up", "per_row"),
    [
        ({}, {}),
        ({"kernel_width": 0.6, "feature_selection": "highest_weights"}, {"num_features": 2}),
        ({}, {"distance_metric": "manhattan", "model_regressor": Lasso(0.01), "num_samples": 700}),
    ],
)
def test_the_engine_gives_the_numbers_of_lime_used_directly(normal, estimator, set_up, per_row):
    lime = LimeTabularExplainer(normal.to_numpy(), random_state=5, **set_up)
    theirs = lime.explain_instance(normal.to_numpy()[0], estimator.predict_proba, **per_row)
    ours = nk.explain(
        estimator, normal.iloc[0], data=normal, label=True, engine="lime", seed=5, **set_up, **per_row
    )
    assert ours.to_frame()["feature"].tolist() == [normal.columns[at] for at, _ in theirs.local_exp[1]]
    assert ours.to_frame()["weight"].tolist() == pytest.approx([weight for _, weight in theirs.local_exp[1]])
    assert (ours.r2, ours.surrogate) == pytest.approx((theirs.score, theirs.local_pred[0]))


def test_both_engines_agree_on_a_messy_table(model, churn):
    row = churn[churn[list(model.features)].isna().any(axis=1)].iloc[0]
    fast, lime = (
        nk.explain(model, row, features=99, engine=engine).to_frame().set_index("condition").sort_index()
        for engine in ("fast", "lime")
    )
    assert fast.index.equals(lime.index)
    assert ((fast["weight"] - lime["weight"]).abs() < 4 * np.hypot(fast["error"], lime["error"])).all()


def test_to_lime_hands_over_a_working_explainer(model, churn):
    explainer = nk.Explainer(model)
    lime, predict = explainer.to_lime()
    ours = explainer.explain(churn.iloc[0], label="yes", engine="lime").to_frame()
    theirs = lime.explain_instance(explainer.encode(churn.iloc[0]), predict, labels=[1]).as_list()
    assert (type(lime), lime.class_names) == (LimeTabularExplainer, ["no", "yes"])
    assert dict(theirs) == pytest.approx(dict(zip(ours["condition"], ours["weight"], strict=True)))
    assert predict(explainer.encode(churn.head(50))) == pytest.approx(
        model.predict_proba(churn.head(50)).to_numpy()
    )
    with pytest.raises(nk.NbkitError, match="unseen categories in 'plan'"):
        explainer.encode({**churn.iloc[0], "plan": "gold"})


def test_other_bins_get_their_own_conditions(normal):
    data = normal.assign(x=np.arange(400), plan=["a", "b"] * 200)

    def explained(**options):
        return nk.explain(
            lambda rows: 2.0 * rows["x"], data.iloc[399], data=data, engine="lime", **options
        ).terms()

    assert int(explained(discretizer="decile")[0].condition.removeprefix("x > ")) == pytest.approx(
        359, abs=10
    )
    assert explained(discretizer="entropy")[0].condition.startswith("x > ")
    slopes = explained(discretize_continuous=False)
    assert slopes[0][:2] == ("x (per standard deviation)", pytest.approx(2 * data["x"].std(), rel=0.03))
    assert "plan = b" in [term.condition for term in slopes]


def test_other_bins_refuse_gaps(model, churn):
    with pytest.raises(nk.NbkitError, match="cannot take the gaps"):
        nk.explain(model, churn.iloc[0], engine="lime", discretizer="decile")


def test_a_lasso_path_may_keep_fewer_features(normal):
    options = {"engine": "lime", "feature_selection": "lasso_path", "features": 3, "samples": 300}
    explanation = nk.explain(
        lambda rows: 1.0 * (rows["x"] > normal["x"].quantile(0.75)), normal.head(9), data=normal, **options
    )
    assert [len(one.terms()) for one in explanation] == explanation.to_frame().groupby("row").size().tolist()
    assert len({len(one.terms()) for one in explanation}) > 1
    assert explanation.summary()["rows"]["x"] == 9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"distance_metric": "nope"}, "lime could not.*'metric' parameter"),
        ({"kernel_width": "wide"}, "lime could not.*wide"),
        ({"num_samples": 1}, "at least 64"),
    ],
)
def test_bad_values_of_options_are_refused(normal, options, message):
    with pytest.raises(nk.NbkitError, match=message):
        nk.explain(lambda rows: rows["x"], normal.iloc[0], data=normal, engine="lime", **options)
