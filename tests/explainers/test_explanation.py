import re
import warnings
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy.special import expit

import nbkit as nk
from nbkit.ui.colours import BLUE, ORANGE
from nbkit.ui.views.explainers import explanation as views

TRICKY = "<b>$x$</b>"
METHODS = pytest.mark.parametrize("method", ["lime", "shapley"])


def text_of(html):
    return unescape(re.sub("<[^>]*>", " ", re.sub("<style>.*?</style>", "", html)))


def test_the_frame_has_a_line_per_row_and_feature_by_effect(model, churn):
    rows = churn.head(3).set_axis(["c", "a", "c"])
    explanation = nk.explain(model, rows, features=4)
    frame = explanation.to_frame()
    assert list(frame) == ["row", "label", "feature", "condition", "weight", "error", "effect"]
    assert "".join(frame["row"]) == "ccccaaaacccc"
    assert (np.diff(frame["effect"].abs().to_numpy().reshape(3, 4)) <= 0).all()
    assert (frame["error"] > 0).all()
    fits = explanation.fits()
    assert fits.index.equals(rows.index)
    assert (fits["surrogate"] - fits["intercept"]).tolist() == pytest.approx(
        frame["weight"].to_numpy().reshape(3, 4).sum(axis=1)
    )
    assert (len(explanation[1:]), explanation[-2].rows.tolist()) == (2, ["a"])


def test_the_summary_turns_all_effects_towards_one_class(model, churn):
    rows = churn.head(200)
    explanation, for_yes = (
        nk.explain(model, rows, features=3),
        nk.explain(model, rows, features=3, label="yes"),
    )
    assert set(explanation.label) == {"yes", "no"}
    pd.testing.assert_frame_equal(explanation.summary(), for_yes.summary())
    top, frame = explanation.summary().iloc[0], for_yes.to_frame()
    weights = frame["effect"][frame["feature"] == top.name]
    assert top.tolist() == pytest.approx(
        [weights.abs().sum() / 200, *np.percentile(weights, [5, 50, 95]), len(weights)]
    )
    assert "probability of yes in 200 rows" in repr(explanation)
    with pytest.raises(nk.NbkitError, match=r"explanation\[0\]"):
        explanation.sentences()


@pytest.mark.parametrize("engine", ["fast", "lime"])
def test_an_effect_is_the_weight_times_the_share_of_rows_that_differ(model, churn, engine):
    frame = nk.explain(model, churn.iloc[0], engine=engine).to_frame().set_index("feature")
    for name in ("contract", "plan", "region"):
        differ = (churn[name] != churn[name].iloc[0]).mean()
        assert frame.loc[name, "effect"] == pytest.approx(frame.loc[name, "weight"] * differ)


def test_a_condition_that_nearly_all_rows_meet_is_no_first_reason(normal):
    data = normal.assign(gain=np.where(np.arange(400) % 50, 0, 1))
    explanation = nk.explain(
        lambda rows: rows["x"] + 20 * rows["gain"], {**normal.max(), "gain": 0}, data=data
    )
    frame = explanation.to_frame()
    assert frame["feature"][:2].tolist() == ["x", "gain"]
    assert frame["weight"][1] < -15 and frame["effect"][1] == pytest.approx(-0.4, abs=0.02)
    assert explanation.sentences()[0].startswith("“x >")
    assert explanation.base == pytest.approx(0.4 + normal["x"].mean(), abs=0.02)


@METHODS
def test_one_row_leads_from_a_typical_row_to_its_prediction(model, churn, method):
    explanation = nk.explain(model, churn.iloc[0], method=method, features=4)
    fall, html = explanation.waterfall(), explanation._repr_html_()
    assert len(fall.steps) == 4 and fall.rest.amount != 0
    assert fall.stops[[0, -1]].tolist() == pytest.approx([explanation.base, fall.end])
    assert "<script" not in html
    for shown in (text_of(html), repr(explanation)):
        assert f"for a typical row, and {explanation.prediction:.3f} for this one" in shown
        assert fall.rest.text in shown
    assert len(explanation.sentences()) == 4
    assert [text_of(html).count(step.text) for step in fall.steps] == [1] * 4


def test_no_display_shows_a_surrogate_outside_0_to_1(normal):
    def either(rows):
        hit = (rows > 0.6).any(axis=1)
        return pd.DataFrame({"no": 1.0 - hit, "yes": 1.0 * hit})

    explanation = nk.explain(either, normal.max(), data=normal)
    assert explanation.surrogate > 1.3 and explanation.waterfall().stops.max() > 1.3
    ax = explanation.plot(Figure().subplots())
    drawn = " ".join(text.get_text() for text in ax.figure.findobj(Text))
    for shown in (repr(explanation), text_of(explanation.to_html()), drawn):
        assert max(map(float, re.findall(r"\d+\.\d+", re.sub(r"[xyz] > \S+", "", shown)))) == 1


@METHODS
def test_a_batch_of_two_classes_is_shown_towards_one(model, churn, method):
    stayers = churn[model.predict(churn) == "no"].head(5)
    explanation, for_yes = (nk.explain(model, stayers, method=method, label=label) for label in (None, "yes"))
    assert set(explanation.to_frame()["label"]) == {"no"} and explanation.summary_label == "yes"
    assert not re.search(r"(probability|odds) of no", explanation.to_html())
    turned, direct = explanation.waterfall(row=2), for_yes[2].waterfall()
    assert turned.label == "yes" and turned.stops == pytest.approx(direct.stops, abs=1e-6)
    assert turned.prediction == pytest.approx(direct.prediction, abs=1e-6)
    assert nk.explain(model, stayers, method=method, label="no").summary_label == "no"


@METHODS
def test_reasons_are_the_strongest_amounts_for_each_rows_label(model, churn, method):
    rows = churn.head(60).set_axis(list("ab") * 30)
    explanation = nk.explain(model, rows, method=method)
    reasons = explanation.reasons(7)
    assert reasons.index.equals(rows.index) and list(reasons)[:3] == ["reason_1", "strength_1", "reason_2"]
    assert reasons["reason_7"].isna().any() and set(explanation.label) == {"yes", "no"}
    for one, (_, line) in zip(explanation, reasons.iterrows(), strict=True):
        speaking = one.to_frame().query(f"{one.amount_name} > 0").head(7)
        assert line.iloc[1::2].dropna().tolist() == speaking[one.amount_name].tolist()
        assert all(
            name in text for name, text in zip(speaking["feature"], line.iloc[::2].dropna(), strict=True)
        )
    with pytest.raises(nk.NbkitError, match="n must be a whole number"):
        explanation.reasons(0)


def test_the_reasons_for_a_low_number_are_what_lowers_it(normal):
    rows = pd.DataFrame({"x": [-3, 3], "y": [1, 1], "z": [0, 0]})
    reasons = nk.explain(lambda X: X["x"] + X["y"], rows, data=normal, method="shapley").reasons(2)
    assert reasons[["reason_1", "reason_2"]].fillna("").to_numpy().tolist() == [
        ["x = -3", ""],
        ["x = 3", "y = 1"],
    ]
    assert reasons["strength_1"].tolist() == pytest.approx([-3, 3], abs=0.2)


@METHODS
def test_no_reason_starts_like_a_formula(normal, method):
    data = normal.rename(columns={"x": "=cmd"}) - 5
    reasons = nk.explain(lambda rows: rows.sum(axis=1), data.head(20), data=data, method=method).reasons()
    texts = reasons.filter(like="reason").stack().dropna()
    assert texts.str.contains("=cmd").any() and not texts.str.match("[-=+@]").any()


@METHODS
@pytest.mark.parametrize("column", ["age", "plan", "signup_date"])
def test_a_column_is_drawn_against_its_values(model, churn, method, column):
    rows = churn.head(80)
    explanation = nk.explain(model, rows, method=method, label="yes")
    table, frame = explanation.dependence(column), explanation.to_frame().query("feature == @column")
    assert table["value"].dropna().tolist() == rows[column].dropna().tolist()
    assert table[explanation.amount_name].tolist() == frame[explanation.amount_name].tolist()
    ax = explanation.plot(Figure().subplots(), column=column)
    assert sum(len(dots.get_offsets()) for dots in ax.findobj(PathCollection)) == 80
    assert "<svg" in views.dependence(explanation, column)
    with pytest.raises(nk.NbkitError, match="Did you mean 'age'"):
        explanation.plot(column="agee")


def test_many_rows_are_drawn_as_a_beeswarm_or_as_importance(model, churn):
    explanation = nk.explain(model, churn.head(50), method="shapley")
    top = explanation.summary().head(3)
    swarm = explanation.plot(Figure().subplots(), features=3)
    assert [label.get_text() for label in swarm.get_yticklabels()] == top.index.tolist()
    assert swarm.collections[0].get_offsets()[:, 0].tolist() == explanation.amounts()[top.index[0]].tolist()
    bars = explanation.plot(Figure().subplots(), kind="importance", features=3)
    assert [bar.get_width() for bar in bars.patches] == top["importance"].tolist()


def test_many_features_still_fit_in_20_kb():
    data = nk.example("breast_cancer").drop(columns="target")
    html = nk.explain(lambda rows: rows.sum(axis=1), data.iloc[0], data=data, features=30)._repr_html_()
    assert len(html.encode()) < 20_000
    assert html.count("<i ") == 12 + 1


@pytest.mark.parametrize(
    ("label", "sides", "colour"), [("in", "← out in →", BLUE), ("out", "← in out →", ORANGE)]
)
def test_bars_point_at_the_class_that_they_favour(normal, label, sides, colour):
    def function(rows):
        return np.where(rows["x"] > 0.6, "in", "out")

    explanation = nk.explain(function, normal.max(), data=normal, label=label, features=1)
    html = explanation._repr_html_()
    assert sides in " ".join(text_of(html).split())
    start, end = map(float, re.findall(r'<s style="left:([\d.]+)%', html))
    assert (start < end) == (label == "in") and f"background:{colour}" in html
    ax = explanation.plot(Figure().subplots())
    assert " ".join(text.get_text() for text in ax.texts) == sides
    assert (ax.patches[0].get_width() > 0) == (label == "in")


def test_a_warning_shows_only_where_the_conditions_mislead_and_says_what_to_do(normal):
    rows = pd.DataFrame({"x": [50, 1.3], "y": [0, 0], "z": [0, 0]})
    explanation = nk.explain(lambda rows: rows["x"], rows, data=normal)
    assert explanation.misleading.tolist() == [True, False] and explanation[1].notes == []
    assert "may mislead in 1 of 2 rows" in text_of(explanation._repr_html_())
    assert 'method="shapley"' in explanation[0].notes[0]
    assert "may mislead" in explanation[0].plot(Figure().subplots()).get_title()


def test_every_display_says_when_most_of_the_distance_is_unexplained(normal):
    rows = pd.DataFrame({"x": [5, 1.3], "y": [0, 0], "z": [0, 0]})
    both = nk.explain(lambda rows: rows["x"], rows, data=normal)
    share = 1 - both[0].to_frame()["effect"].sum() / (5 - both[0].base)
    assert both.unexplained[0] == pytest.approx(share) and share > 0.7
    drawn = " ".join(both[0].plot(Figure().subplots()).get_xlabel().split())
    for shown in (repr(both[0]), text_of(both[0]._repr_html_()), text_of(both.to_html()), drawn):
        assert f"leave {share:.0%} of that difference unexplained" in shown
    assert "In 1 of 2 rows" in repr(both) and "In 1 of 2 rows" in both._repr_html_()
    assert both[1].unexplained_line == ""


def test_conditions_that_go_too_far_or_the_wrong_way_are_told_of(normal):
    rows = pd.DataFrame({"x": [0.75, 0.75], "y": [-0.35, -2.5], "z": [0, 0]})
    too_far, wrong_way = nk.explain(lambda rows: 2 * rows["x"] + rows["y"], rows, data=normal)
    assert too_far.unexplained < -0.5 and f"by {-too_far.unexplained:.0%}." in repr(too_far)
    assert wrong_way.unexplained > 1 and "point the other way" in repr(wrong_way)


def test_the_first_later_week_of_a_store_is_said_to_be_mostly_unexplained(tables):
    sales = nk.load(tables / "store_sales.csv")
    train, test = nk.split(sales, "Weekly_Sales", time="Date")
    explanation = nk.explain(nk.train(train, "Weekly_Sales", params={"n_estimators": 40}), test.iloc[0])
    assert re.search(r"leave [5-9]\d% of that difference unexplained", repr(explanation))


@METHODS
def test_a_category_in_the_wrong_case_suggests_the_right_one(method):
    rows = pd.DataFrame({"plan": ["Pro-Plus", "basic"] * 20, "x": [1, 2, 3, 4, 5] * 8})
    model = nk.train(rows.assign(y=rows["plan"] == "basic"), "y", learner="linear")
    with pytest.warns(nk.NbkitWarning, match=r"in 'plan' \(did you mean 'Pro-Plus'\?\)"):
        model.predict({"plan": "pro plus", "x": 1})
    with warnings.catch_warnings(action="ignore"):
        wrong, other = nk.explain(model, pd.DataFrame({"plan": ["BASIC", "gold"], "x": 1}), method=method)
    assert wrong.notes[-1].endswith("Did you mean 'basic'?") and "Did you mean" not in other.notes[-1]


@pytest.mark.parametrize("label", ["no", "yes"])
def test_a_value_unlike_the_rest_of_its_bin_is_warned_of(normal, label):
    def chances(rows):
        yes = expit(6 * (rows["x"] > 1.5) + rows["y"] / 4 - 2)
        return pd.DataFrame({"no": 1 - yes, "yes": yes})

    rows = pd.DataFrame({"x": [0.8, 2.0], "y": [1.5, 1.5], "z": [0, 0]})
    explanation = nk.explain(chances, rows, data=normal, label=label)
    assert (explanation.amounts()["x"] * (1 if label == "yes" else -1) > 0.1).all()
    assert explanation.misleading.tolist() == [True, False]


def test_on_adult_first_lines_seldom_argue_against_and_warnings_are_few(adult):
    model, rows = (
        nk.train(adult.head(8000), "income", params={"n_estimators": 30, "max_depth": 4}),
        adult.tail(500),
    )
    explanation = nk.explain(model, rows)
    first = explanation.to_frame().drop_duplicates("row")
    assert (first.query("label == '>50K'")["effect"] < 0).mean() < 0.1
    assert 0 < explanation.misleading.mean() < 0.3


@METHODS
@pytest.mark.parametrize("rows", [1, 4])
def test_users_text_stays_text(rows, method):
    data = pd.DataFrame({TRICKY: [TRICKY, "$\\bad{$"] * 20}, index=[TRICKY] * 40)
    model = nk.train(data.assign(target=data[TRICKY]), "target")
    explanation = nk.explain(model, data.head(rows), label=TRICKY, method=method)
    for html in (explanation.to_html(), nk.Explainer(model)._repr_html_()):
        assert "<b>$" not in html
        assert f"{TRICKY} = {TRICKY}" in text_of(html)
    ax = explanation.plot(Figure().subplots())
    ax.figure.savefig("plot.png")
    assert ax.get_yticklabels()[rows == 1].get_text().startswith(r"<b>\$x\$</b>")


def test_a_report_is_one_standalone_file(model, churn):
    nk.explain(model, churn.head(8)).save("reports/churn.html", rows=5)
    html = Path("reports/churn.html").read_text(encoding="utf-8")
    assert html.startswith("<!doctype html>")
    assert (html.count("<details>"), "The first 5 rows" in html, "Importance" in html) == (5, True, True)
    assert not re.search("<script|src=|href=|url\\(", html)
