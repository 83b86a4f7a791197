import re
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import nbkit as nk
from nbkit.ui.colours import BLUE, ORANGE

TRICKY = "<b>$x$</b>"


def text_of(html):
    return unescape(re.sub("<[^>]*>", " ", re.sub("<style>.*?</style>", "", html)))


def test_the_frame_has_a_line_per_row_and_feature_heaviest_first(model, churn):
    rows = churn.head(3).set_axis(["c", "a", "c"])
    explanation = nk.explain(model, rows, features=4)
    frame = explanation.to_frame()
    assert list(frame) == ["row", "label", "feature", "condition", "weight", "error"]
    assert "".join(frame["row"]) == "ccccaaaacccc"
    assert (np.diff(frame["weight"].abs().to_numpy().reshape(3, 4)) <= 0).all()
    assert (frame["error"] > 0).all()
    fits = explanation.fits()
    assert fits.index.equals(rows.index)
    assert (fits["surrogate"] - fits["intercept"]).tolist() == pytest.approx(
        frame["weight"].to_numpy().reshape(3, 4).sum(axis=1)
    )
    assert (len(explanation[1:]), explanation[-2].rows.tolist()) == (2, ["a"])


def test_the_summary_turns_all_weights_towards_one_class(model, churn):
    rows = churn.head(200)
    explanation, for_yes = (
        nk.explain(model, rows, features=3),
        nk.explain(model, rows, features=3, label="yes"),
    )
    assert set(explanation.label) == {"yes", "no"}
    pd.testing.assert_frame_equal(explanation.summary(), for_yes.summary())
    top, frame = explanation.summary().iloc[0], for_yes.to_frame()
    weights = frame["weight"][frame["feature"] == top.name]
    assert top.tolist() == pytest.approx(
        [weights.abs().sum() / 200, *np.percentile(weights, [5, 50, 95]), len(weights)]
    )
    assert "probability of yes in 200 rows" in repr(explanation)
    with pytest.raises(nk.NbkitError, match=r"explanation\[0\]"):
        explanation.sentences()


def test_one_row_shows_both_predictions_and_a_sentence_per_feature(model, churn):
    explanation = nk.explain(model, churn.iloc[0])
    html = explanation._repr_html_()
    assert len(html.encode()) < 20_000
    assert "<script" not in html
    for shown in (text_of(html), repr(explanation)):
        assert f"model {explanation.prediction:.4f}, surrogate {explanation.surrogate:.4f}" in shown
        assert f"local R² {explanation.r2:.2f}" in shown
    assert len(explanation.sentences()) == len(explanation.to_frame()) > 5
    assert all(sentence in text_of(html) for sentence in explanation.sentences())


def test_many_features_still_fit_in_20_kb():
    data = nk.example("breast_cancer").drop(columns="target")
    html = nk.explain(lambda rows: rows.sum(axis=1), data.iloc[0], data=data, features=30)._repr_html_()
    assert len(html.encode()) < 20_000
    assert "10 more features" in html


@pytest.mark.parametrize(
    ("label", "sides", "colour"), [("in", "← out in →", BLUE), ("out", "← in out →", ORANGE)]
)
def test_bars_point_at_the_class_that_they_favour(normal, label, sides, colour):
    def function(rows):
        return np.where(rows["x"] > 0.6, "in", "out")

    explanation = nk.explain(function, normal.max(), data=normal, label=label, features=1)
    html = explanation._repr_html_()
    assert sides in " ".join(text_of(html).split())
    left = float(re.search(rf'<i style="left:([\d.]+)%[^"]*{colour}', html)[1])
    assert (left == 50) == (label == "in")
    ax = explanation.plot(Figure().subplots())
    assert " ".join(text.get_text() for text in ax.texts) == sides
    assert (ax.patches[0].get_width() > 0) == (label == "in")


def test_a_poor_fit_is_said_plainly_and_a_good_one_is_not(normal):
    poor = nk.explain(lambda rows: np.sin(40 * rows["x"]), normal.head(5), data=normal)
    good = nk.explain(lambda rows: 1.0 * (rows["x"] > normal["x"].quantile(0.75)), normal.max(), data=normal)
    assert good.notes == []
    assert "Poor fit in 5 of 5 rows" in text_of(poor._repr_html_())
    assert "Poor fit: these conditions explain only 0%" in text_of(poor[0]._repr_html_())
    assert "poor fit" in poor[0].plot().get_title()


def test_a_surrogate_far_from_the_model_is_said_plainly(normal):
    explanation = nk.explain(lambda rows: rows["x"], {"x": 50, "y": 0, "z": 0}, data=normal)
    assert explanation.r2 > 0.5
    assert re.match(
        r"Poor fit at this row: the surrogate gives 1\.\d+ where the model gives 50", explanation.notes[0]
    )


@pytest.mark.parametrize("rows", [1, 4])
def test_users_text_stays_text(rows):
    data = pd.DataFrame({TRICKY: [TRICKY, "$\\bad{$"] * 20}, index=[TRICKY] * 40)
    model = nk.train(data.assign(target=data[TRICKY]), "target")
    explanation = nk.explain(model, data.head(rows), label=TRICKY)
    for html in (explanation.to_html(), nk.Explainer(model)._repr_html_()):
        assert "<b>$" not in html
        assert f"{TRICKY} = {TRICKY}" in text_of(html)
    ax = explanation.plot(Figure().subplots())
    ax.figure.savefig("plot.png")
    assert ax.get_yticklabels()[0].get_text().startswith(r"<b>\$x\$</b>")


def test_a_report_is_one_standalone_file(model, churn):
    nk.explain(model, churn.head(8)).save("reports/churn.html", rows=5)
    html = Path("reports/churn.html").read_text(encoding="utf-8")
    assert html.startswith("<!doctype html>")
    assert (html.count("<details>"), "The first 5 rows" in html, "Importance" in html) == (5, True, True)
    assert not re.search("<script|src=|href=|url\\(", html)
