"""Large and tiny numbers are legible on every axis."""

import copy
import re
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import nbkit as nk
from nbkit.tuning.curves import Outcome
from nbkit.ui import svg
from nbkit.ui.plots import axes
from nbkit.ui.ticks import tick_labels

SPANS = [(1.05e6, 1.17e6), (7e4, 1.5e5), (-3e9, 2e9), (1e-8, 9e-8), (1.7e9, 1.7e9 + 60), (0.99991, 0.99999)]


def sales():
    random = np.random.default_rng(0)
    x = random.uniform(0, 10, 300)
    days = pd.date_range("2024-01-01", periods=300)
    return pd.DataFrame({"x": x, "day": days, "y": 1e6 + 2e5 * x + random.normal(0, 1.4e5, 300)})


def x_labels(ax):
    """Those in view, which must stand apart and need no factor in the corner."""
    ax.figure.draw_without_rendering()
    low, high = ax.get_xlim()
    shown = [
        each for each in ax.get_xticklabels() if each.get_text() and low <= each.get_position()[0] <= high
    ]
    assert all(a.get_window_extent().x1 < b.get_window_extent().x0 for a, b in pairwise(shown))
    assert not ax.xaxis.get_offset_text().get_text()
    return [each.get_text() for each in shown]


@pytest.mark.parametrize(
    ("ticks", "labels"),
    [
        ([1.05e6, 1.1e6, 1.15e6], "1.05M 1.1M 1.15M"),
        ([-5e4, 0, 5e4], "−50k 0 50k"),
        ([2010, 2020], "2010 2020"),
        ([-0.1, 1.4e-17, 0.1 + 0.2], "−0.1 0 0.3"),
        ([5e-5, 1e-4], "5e−5 1e−4"),
        ([1e20, 1.5e20], "1e20 1.5e20"),
        ([1.7e9, 1.7e9 + 20], "1,700,000,000 1,700,000,020"),
    ],
)
def test_ticks_are_short_and_distinct(ticks, labels):
    assert tick_labels(ticks) == labels.split()


@pytest.mark.parametrize("span", SPANS)
def test_a_chart_has_room_for_its_labels(span):
    axis = svg.Axis.over(np.array(span))
    chart = svg.Chart(axis, axis).html([], "", "")
    up, across = (
        [(int(x), 7.7 * len(text)) for x, text in re.findall(rf'x="(\d+)"[^>]*"{end}"[^>]*>([^<]+)<', chart)]
        for end in ("end", "middle")
    )
    assert len(up) == len(across) == len(set(axis.ticks.values())) >= 2
    assert all(x >= width for x, width in up)
    ends = [0, *(x + side * width / 2 for x, width in across for side in (-1, 1)), 560]
    assert ends == sorted(ends)


@pytest.mark.parametrize("span", SPANS)
@pytest.mark.parametrize("width", [3.5, 6.4])
def test_a_plot_s_labels_stand_apart(span, width):
    ax = axes(Figure(figsize=(width, 3)).subplots())
    ax.plot(span, span)
    labels = x_labels(ax)
    assert len(labels) == len(set(labels)) >= 2


def test_effects_and_segments_of_millions():
    rows = sales()
    model = nk.train(rows[["x", "y"]], "y", learner="linear")
    assert ">1.5M<" in model.effects("x")._repr_html_()
    ax = model.evaluate(rows, by="day").plot(
        Figure((6.4, 3), layout="constrained").subplots(), kind="segments"
    )
    assert {"100k", "120k"} <= set(x_labels(ax))


def test_dates_stay_dates():
    ax = axes(Figure().subplots())
    ax.plot(pd.to_datetime(["2020-01-01", "2025-01-01"]), [0, 1])
    assert "2022" in x_labels(ax)


@pytest.mark.parametrize("scores", [(170_017, 588_376), (0.094301, 0.094309)])
def test_a_search_s_y_title_is_whole_within_fixed_margins(scores):
    rows, grid = sales()[["x", "y"]], {"alpha": [1, 2]}
    result = copy.copy(nk.search(rows, "y", grid, learner="linear", cv=3, cluster="serial", progress=False))
    result.outcomes = [Outcome("completed", folds=np.full((3, 1), each)) for each in scores]
    ax = result.plot(Figure(figsize=(6.4, 3.1)).add_axes((0.12, 0.19, 0.86, 0.7)), x="alpha")
    ax.figure.draw_without_rendering()
    assert ax.yaxis.label.get_window_extent().x0 >= 0
    assert ax.get_position().x1 == pytest.approx(0.98)
