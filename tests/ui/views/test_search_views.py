"""A score from fewer folds is never shown as if it were whole."""

import copy
import re
from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
from matplotlib.figure import Figure

import nbkit as nk
from nbkit.tuning.curves import Curve, Outcome
from nbkit.ui.views.tuning.search_result import leaderboard
from tests.tuning.support import numbers

GRID = {"max_depth": [1, 2], "learning_rate": [0.1, 0.3], "n_estimators": [20]}


def standing(status, *scores):
    folds = np.array(scores)[:, None]
    curve = Curve(np.array([10, 20]), folds.mean() + np.array([[1.0], [0.0]]))
    return Outcome(status, 20, "", folds, curve)


# The first fold is easy, so both stopped points' own scores are below the winner's 3.
WINNER, NEAR, FAR = standing("completed", 1, 4, 4), standing("stopped", 1.5, 4.0), standing("stopped", 2.0)
UNFITTED = Outcome("stopped", reason="its forecast <misses>")


def raced(*outcomes, maximize=False):
    result = nk.search(numbers(40), "y", GRID, cv=3, stopping=None, cluster="serial", progress=False)
    result = copy.copy(result)
    for name in ("ranking", "tied"):
        vars(result).pop(name, None)
    if maximize:
        outcomes = [each if each.folds is None else replace(each, folds=-each.folds) for each in outcomes]
    result.outcomes, result.maximize = list(outcomes), maximize
    return result


def drawn(result, **view):
    ax = result.plot(Figure().subplots(), **view)
    ax.figure.draw_without_rendering()
    return ax, {each.get_label(): each for each in [*ax.lines, *ax.collections]}


def cells(result):
    rows = re.findall("<tr>(.*?)</tr>", leaderboard(result))[1:]
    return [[re.sub("<.*?>", "", cell) for cell in re.findall("<td.*?>(.*?)</td>", row)][1:4] for row in rows]


def test_the_leaderboard_gives_gaps_and_puts_more_folds_first():
    result = raced(UNFITTED, FAR, NEAR, WINNER)
    assert cells(result) == [
        ["3.0000", "1.414", "● best"],
        ["(+0.25)", "", "● stopped" + "2 of 3 folds, 20 rounds"],
        ["(+1)", "", "● stopped" + "1 of 3 folds, 20 rounds"],
        ["", "", "● not fitted"],
    ]
    assert 'title="its forecast &lt;misses&gt;"' in result._repr_html_()


@pytest.mark.parametrize(
    ("score", "text"),
    [(176_799.2, "176,799"), (12_345.6, "12,346"), (3.1e12, "3,100,000,000,000"), (0.25, "0.25000")],
)
def test_the_summary_spells_a_score_as_the_leaderboard_does(score, text):
    result = raced(UNFITTED, *[standing("completed", 0.5 * score, score, 1.5 * score)] * 3)
    assert cells(result)[0][0] == text
    assert result.summary()[1].startswith(f"Best: rmse {text} with")
    assert "fold noise" in repr(result) and "e+" not in repr(result)


@pytest.mark.parametrize("maximize", [False, True])
def test_the_summary_says_why_the_top_point_looks_better(maximize):
    rows, sign = numbers(60), -1 if maximize else 1
    result = nk.search(rows, "y", trials=2, cv=3, cluster="serial", progress=False)
    result.maximize = maximize
    for lead, is_flattered in ((0.01, True), (0, False), (-0.01, False)):
        top = result.best_score * (1 - sign * lead)
        result.outcomes[result.best_index] = standing("completed", top, top, top)
        why = f"The top point's {cells(result)[0][0]} looks better only because it was picked on the folds"
        assert (why in repr(result)) == is_flattered


def test_the_parameter_plot_shows_gaps_hollow_and_counts_the_unfitted():
    ax, parts = drawn(raced(UNFITTED, FAR, NEAR, WINNER), x="max_depth")
    assert list(parts["stopped*"].get_ydata()) == [4, 3.25]
    assert parts["stopped*"].get_markerfacecolor() == "none" and "stopped" not in parts
    assert list(parts["completed"].get_ydata()) == [3]
    assert [text.get_text().strip() for text in ax.texts] == ["1"] and "not fitted" in parts


@pytest.mark.parametrize(
    ("maximize", "texts"), [(False, {"3", "+0.25", "+1"}), (True, {"-3", "-0.25", "-1"})]
)
def test_the_heat_map_hatches_gaps(maximize, texts):
    ax, _ = drawn(raced(UNFITTED, FAR, NEAR, WINNER, maximize=maximize), x="max_depth", y="learning_rate")
    assert {text.get_text() for text in ax.texts} == texts | {"not fitted"}
    assert sorted(ax.images[0].get_array().compressed()) == [0, 0.25, 1]
    assert len([patch for patch in ax.patches if patch.get_hatch()]) == 2


def test_a_completed_point_stands_for_its_cell():
    result = raced(NEAR, standing("completed", 2, 5, 5), FAR, WINNER)
    result.points = [point | {"learning_rate": at // 2} for at, point in enumerate(result.points)]
    ax, _ = drawn(result, x="n_estimators", y="learning_rate")
    assert {text.get_text() for text in ax.texts} == {"3", "4"}


def test_curves_on_fewer_folds_end_at_their_gap():
    _, parts = drawn(raced(UNFITTED, FAR, NEAR, WINNER))
    assert sorted(line[-1, 1] for line in parts["stopped*"].get_segments()) == [3.25, 4]
    assert parts["best"].get_ydata()[-1] == 3 and "stopped" not in parts


def test_before_a_winner_nothing_passes_for_whole():
    result = raced(UNFITTED, FAR, replace(NEAR, status="pending"), Outcome("pending"))
    assert [row[0] for row in cells(result)] == ["(2.7500)", "(2.0000)", ""]
    assert {"stopped*", "under way*"} <= drawn(result)[1].keys()
    assert "stopped*" not in drawn(result, x="max_depth")[1]
    ax, _ = drawn(result, x="max_depth", y="learning_rate")
    assert {text.get_text() for text in ax.texts} == {"not fitted", "stopped", "pending"}


TUPLES = [(2**n, 16, 8)[: 1 + n % 3] for n in range(2, 10)]


@pytest.mark.parametrize("size", [(4.4, 3.5), (6.4, 3.8)])
@pytest.mark.parametrize(
    ("across", "up"),
    [([1, 2], [1, 2]), (np.geomspace(1e-4, 1, 8), range(8)), (range(10), TUPLES), (TUPLES, range(40))],
)
def test_no_labels_overprint(finished, size, across, up):
    result = copy.copy(finished)
    result.points = [{"max_depth": x, "learning_rate": y} for x, y in product(across, up)]
    result.outcomes = [WINNER, *([NEAR, UNFITTED, standing("completed", 2, 5, 5.1)] * 110)][
        : len(result.points)
    ]
    for view in ({"x": "max_depth", "y": "learning_rate"}, {"x": "max_depth"}):
        figure = Figure(figsize=size, layout="constrained")
        ax = result.plot(figure.subplots(), **view)
        figure.draw_without_rendering()
        level = [label for label in ax.get_xticklabels() if not label.get_rotation()]
        for labels in (level, ax.get_yticklabels(), ax.texts):
            boxes = [label.get_window_extent() for label in labels]
            assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
        slanted = ax.transData.transform([(at, 0) for at in ax.get_xticks()])[:, 0] * 72 / figure.dpi
        assert np.diff(slanted).min() * np.sin(np.pi / 4) >= 9  # A line's height.
        legend = ax.get_legend()
        assert figure.bbox.containsx(legend.get_window_extent().x1)
        if "y" in view:  # The winner's score is in its cell, or else in the legend.
            assert {"3", "best, 3"} & {text.get_text() for text in [*ax.texts, *legend.get_texts()]}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NBKIT_HOME", str(tmp_path_factory.mktemp("workspace")))
        return raced()
