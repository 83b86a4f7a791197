"""Intervals of scores, segments, lift, and whether models differ by more than noise."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats
from scipy.signal import lfilter
from sklearn import metrics as sk

import nbkit as nk
from nbkit.models.evaluation import noise
from nbkit.ui.plots import png


@pytest.fixture(scope="module")
def model(make_table):
    return nk.train(make_table(), "y", learner="linear")


@pytest.fixture(scope="module")
def test(make_table):
    return make_table(rows=1000, seed=1)


def width(ends):
    return ends[1] - ends[0]


def test_intervals_agree_with_scipy(model, test):
    evaluation = model.evaluate(test, ["matthews_corrcoef", sk.make_scorer(sk.accuracy_score)])
    right, actual = model.predict(test) == test["y"], (test["y"] == "yes").to_numpy()
    wilson = stats.binomtest(int(right.sum()), len(right)).proportion_ci(method="wilson")
    assert evaluation.intervals["accuracy"] == pytest.approx(tuple(wilson), abs=2e-4)
    assert evaluation.intervals["accuracy_score"] == pytest.approx(tuple(wilson), abs=0.012)
    chances = model.predict_proba(test)["yes"].to_numpy()
    for name, function in (("auc", sk.roc_auc_score), ("aucpr", sk.average_precision_score)):
        options = {"paired": True, "n_resamples": 80, "method": "percentile", "random_state": 0}
        peer = stats.bootstrap((actual, chances), function, vectorized=False, **options)
        assert width(evaluation.intervals[name]) == pytest.approx(3.92 * peer.standard_error, rel=0.25)
    assert all(low < evaluation.scores[name] < high for name, (low, high) in evaluation.intervals.items())
    assert list(evaluation.intervals) == list(evaluation.scores)
    assert "1,000 independent rows" in repr(evaluation)


def test_a_perfect_score_still_has_room_below_it(model, test):
    easy = test[model.predict(test) == test["y"]].head(40)
    assert model.evaluate(easy).intervals["accuracy"] == pytest.approx((0.907, 1), abs=0.005)
    assert np.isnan(model.evaluate(test.head(1)).intervals["accuracy"]).all()


@pytest.mark.parametrize("right_answers", [{}, {"tp": 2, "tn": 2}, {"tp": 0.1}])
def test_rows_without_a_mistake_may_still_cost(model, test, right_answers):
    priced = model.with_threshold(0.5, costs={"fn": 50, "fp": 5} | right_answers)
    rows = test.assign(easy=test.index.isin(test.index[priced.predict(test) == test["y"]][:21]))
    evaluation = priced.evaluate(rows, by="easy")
    _, score, low, high = evaluation.segment_intervals("cost").loc[True]
    squared = stats.t.ppf(0.975, 20) ** 2
    errors = squared / (21 + squared)  # Wilson's bound for none in 21.
    assert high == pytest.approx((1 - errors) * score + errors * 50)
    assert right_answers.get("tn", 0) - 1e-9 <= low <= score
    assert evaluation.segment_intervals("error").loc[True, "high"] == pytest.approx(errors)
    assert evaluation.segment_intervals("accuracy").loc[True, "low"] == pytest.approx(1 - errors)


def test_rows_that_all_score_alike_give_no_certainty(model, test):
    easy = test[model.predict(test) == test["y"]].head(21)
    ends = model.evaluate(easy, ["matthews_corrcoef"]).intervals
    assert np.isnan(ends.pop("matthews_corrcoef")).all()
    assert all(low < high for low, high in ends.values())
    passed = test[model.predict(test) == "no"].groupby("y").head(10)
    factor = stats.t.ppf(0.975, 19)
    half = factor / (2 * np.sqrt(10 + factor**2))  # Wilson's, around a half of 10.
    assert model.evaluate(passed).intervals["balanced_accuracy"] == pytest.approx((0.5 - half, 0.5 + half))
    exact = pd.DataFrame({"x": np.arange(21) / 2, "y": np.arange(21) / 2})
    evaluation = nk.train(exact, "y", learner=Identity(), prepare=False, task="regression").evaluate(exact)
    assert np.isnan([evaluation.intervals[name] for name in ("mae", "rmse", "r2")]).all()


def test_one_dear_mistake_leaves_a_cost_positive_and_bounded(model, test):
    cheap = test[test["y"] == "no"].head(70)
    missed = test[(test["y"] == "yes") & (model.predict(test) == "no")].head(1)
    evaluation = model.with_threshold(0.5, costs={"fn": 50, "fp": 1}).evaluate(pd.concat([cheap, missed]))
    low, high = evaluation.intervals["cost"]
    assert 0 < low < evaluation.scores["cost"] < high < 15 * evaluation.scores["cost"]


def test_large_tables_take_a_shortcut_to_the_same_intervals(model, make_table, monkeypatch):
    rows = make_table(rows=12_000, seed=2)
    slow = model.evaluate(rows).intervals
    monkeypatch.setattr(noise, "_LARGE_BLOCK", 100)
    quick = model.evaluate(rows).intervals
    assert quick["auc"] != slow["auc"]
    assert [width(each) for each in quick.values()] == pytest.approx(
        [width(each) for each in slow.values()], rel=0.15
    )


def dependent(kind, seed, rows=400):
    """The errors have variance 1, and the rows of a group or of nearby days share most of it."""
    random = np.random.default_rng(seed)
    x, own, shared = random.normal(size=(3, rows))
    group = np.arange(rows) % 20
    shared = shared[group] if kind == "groups" else lfilter([0.6], [1, -0.8], shared)
    return pd.DataFrame(
        {"x": x, "key": group if kind == "groups" else range(rows), "y": x + 0.6 * own + 0.8 * shared}
    )


class Identity:
    def get_params(self, deep=True):
        return {}

    def set_params(self):
        return self

    def fit(self, X, y):
        return self

    def predict(self, X):
        return X["x"].to_numpy()


@pytest.mark.parametrize("kind", ["groups", "time"])
def test_intervals_of_dependent_rows_cover_the_truth(kind):
    model = nk.train(
        dependent(kind, 0), "y", learner=Identity(), prepare=False, task="regression", **{kind: "key"}
    )
    covered = []
    for seed in range(1, 81):
        found = (model.evaluate(dependent(kind, seed), **{kind: each}) for each in (None, False))
        covered.append([low <= 1 <= high for low, high in (each.intervals["rmse"] for each in found)])
    aware, naive = np.mean(covered, axis=0)
    assert naive < 0.85 < 0.88 < aware


def test_groups_come_from_the_split_the_call_or_a_lazy_table():
    table = dependent("groups", 0)
    model = nk.train(table.drop(columns="key"), "y", learner="linear")
    test = nk.split(table, "y", groups="key", test_size=0.5)[1]
    plain, expected = pd.DataFrame(test.to_dict("list")), pytest.approx(model.evaluate(test).intervals["mae"])
    assert "10 groups" in model.evaluate(test.drop(columns="key")).intervals_line
    assert model.evaluate(plain, groups=plain["key"].to_numpy()).intervals["mae"] == expected
    assert model.evaluate(dd.from_pandas(plain, npartitions=2), groups="key").intervals["mae"] == expected
    assert model.evaluate(plain).intervals["mae"] != expected


def test_an_evaluation_pickles_with_its_intervals_and_without_the_rows(model, test):
    evaluation = model.evaluate(test.assign(secret="hunter2"), [lambda model, X, y: model.score(X, y)])
    stored = pickle.dumps(evaluation)
    assert b"hunter2" not in stored
    assert pickle.loads(stored).intervals == evaluation.intervals


def test_a_segments_scores_are_those_of_its_rows(model, test):
    rows = test.assign(team=test["plan"].mask(test["z"] > 1), w=np.arange(1000) % 3)
    evaluation = model.evaluate(rows, by="team", sample_weight="w")
    assert evaluation.segments.index.tolist() == ["b", "d", "f", "(missing)"]
    for name, part in rows.groupby(rows["team"].fillna("(missing)")):
        own = model.evaluate(part, sample_weight="w")
        assert evaluation.segments.loc[name].to_dict() == pytest.approx({"rows": len(part)} | own.scores)
        assert tuple(evaluation.segment_intervals("f1").loc[name, ["low", "high"]]) == own.intervals["f1"]
    lazy = model.evaluate(dd.from_pandas(rows, npartitions=3), by="team", sample_weight="w")
    pd.testing.assert_frame_equal(lazy.segments, evaluation.segments)
    assert "(missing)" in repr(evaluation)
    assert model.evaluate(rows).segments is None


def test_segments_are_bands_crossings_or_the_users_own(model, test):
    rows = test.assign(
        day=pd.date_range("2024-01-01", periods=1000), n=range(1000), store_id=np.arange(1000) % 70
    )
    rows.loc[0, "y"] = None

    def sizes(by):
        with pytest.warns(nk.NbkitWarning, match="Left out 1 row"):
            return model.evaluate(rows, by=by).segments["rows"]

    assert sizes("n").to_dict() == {
        "up to 200": 200,
        "over 200, up to 400": 200,
        "over 400, up to 599": 199,
        "over 599, up to 799": 200,
        "over 799": 200,
    }
    assert sizes("day").index[0] == "up to 2024-07-19"
    assert len(sizes("store_id")) == 70
    assert sizes(["plan", "y"]).to_dict() == rows.groupby(["plan", "y"]).size().to_dict()
    assert sizes((rows["x"] > 0)[::-1]).to_dict() == (rows["x"][1:] > 0).value_counts().to_dict()
    for by, message in (("plans", "Did you mean 'plan'"), (np.zeros(3), "each of the 1,000 rows")):
        with pytest.raises(nk.NbkitError, match=message):
            model.evaluate(rows, by=by)


def test_lift_counts_the_positives_of_each_tenth(model, test, make_table):
    table = model.evaluate(test).lift()
    ranked = (test["y"] == "yes")[model.predict_proba(test)["yes"].sort_values(ascending=False).index]
    positives = ranked.to_numpy().reshape(10, 100).sum(axis=1)
    np.testing.assert_allclose(table["positives"], positives, atol=1e-9)
    np.testing.assert_allclose(table["lift"], positives / positives.mean(), atol=1e-9)
    np.testing.assert_allclose(table["gain"], positives.cumsum() / positives.sum())
    tied = test.sort_values("y").assign(x=0, z=0, plan="b")
    np.testing.assert_allclose(model.evaluate(tied).lift()["lift"], 1)
    many = nk.train(rows := make_table("multiclass"), "y", learner="linear").evaluate(rows)
    assert many.lift(4, label="low")["positives"].sum() == pytest.approx((rows["y"] == "low").sum())
    with pytest.raises(nk.NbkitError, match="label="):
        many.lift()


def test_the_pictures_for_decisions_draw_the_numbers(model, test):
    evaluation = model.with_threshold(0.2, costs={"fn": 10, "fp": 1}).evaluate(test, by="plan")
    drawn = {
        kind: evaluation.plot(Figure().subplots(), kind=kind)
        for kind in ("lift", "gains", "cost", "segments")
    }
    assert [bar.get_height() for bar in drawn["lift"].patches] == evaluation.lift()["lift"].tolist()
    assert np.interp(0.3, *drawn["gains"].lines[0].get_data()) == pytest.approx(evaluation.lift()["gain"][3])
    assert np.interp(0.2, *drawn["cost"].lines[0].get_data()) == pytest.approx(evaluation.scores["cost"])
    assert (
        drawn["segments"].collections[1].get_offsets()[:, 0].tolist() == evaluation.segments["cost"].tolist()
    )
    assert all(png(each.figure, dpi=20) for each in drawn.values())


def test_compare_is_a_paired_test(model, test, make_table):
    others = {"weak": make_table()[["z", "y"]], "alike": make_table(seed=5)}
    others = {name: nk.train(rows, "y", learner="linear") for name, rows in others.items()}
    for name, verdict in (("weak", "more than noise"), ("alike", "within noise")):
        table = nk.compare({"own": model, name: others[name]}, test, "accuracy")
        right = sorted(
            ((each.predict(test) == test["y"]) * 1.0 for each in (model, others[name])), key=np.mean
        )
        row, peer = table.differences.loc["accuracy"].iloc[0], stats.ttest_rel(*right)
        assert (row["low"], row["high"]) == pytest.approx(tuple(peer.confidence_interval()))
        assert row["significant"] == (peer.pvalue < 0.05)
        assert verdict in repr(table)
        assert verdict in table._repr_html_()
    assert type(table[["auc"]].round(2)) is pd.DataFrame
    assert pickle.loads(pickle.dumps(table)).notes == table.notes
    assert nk.compare([model, model], test).notes == ["By logloss, 'linear 1' and 'linear 2' tie."]
    assert nk.compare([model], test).notes == []


def test_a_cached_step_keeps_a_comparison_whole(model, test):
    @nk.step(cache=True)
    def compared(first, second, rows):
        return nk.compare({"usual": first, 2: second}, rows, "f1")

    made, reused = (compared(model, model.with_threshold(0.05), test) for _ in range(2))
    assert nk.Workspace().runs[-1].steps["status"].tolist() == ["reused"]
    pd.testing.assert_frame_equal(reused, made)
    pd.testing.assert_frame_equal(reused.differences, made.differences)
    assert repr(reused) == repr(made)
