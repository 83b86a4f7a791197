"""An explanation as HTML and as a plot: a waterfall for one row, importance and a beeswarm for many.

`waterfall`, `summary` and `dependence` each give one script-free chart, to be put in any `nbkit.ui.html.card`.
"""

from collections.abc import Hashable
from typing import Any

import numpy as np
from markupsafe import Markup

from nbkit.data.levels import conditions
from nbkit.errors import InputError, counted, require_whole, unknown
from nbkit.explainers import wording
from nbkit.explainers.explanation import Explanation
from nbkit.explainers.parts import Waterfall
from nbkit.ui import html as h
from nbkit.ui import svg
from nbkit.ui.colours import BLUE, GREY, ORANGE, colour_of
from nbkit.ui.views.explainers import swarms

_WIDTH, _SWARM_HEIGHT = 260, 22
_SCATTERED_ROWS = 1500
_STYLE = Markup(
    "<style>"
    # The bars take a share of the width, so that on a narrow page the conditions keep most of it.
    "div.nk .nk-fall table.nk-table{width:100%;max-width:720px}"
    ".nk .nk-fall th:nth-child(2){width:34%}"
    ".nk .nk-axis{position:relative;height:16px}"
    ".nk .nk-axis i{position:absolute;top:2px;height:12px;min-width:1px}"
    ".nk .nk-axis b{position:absolute;top:-10px;height:13px;border-left:1px solid #888}"
    ".nk .nk-axis s{position:absolute;top:3px;margin-left:-5px;border:5px solid;border-radius:50%}"
    ".nk .nk-sides{display:flex;gap:12px}"
    ".nk .nk-sides span{flex:1;min-width:0;overflow-wrap:anywhere}"
    f".nk .nk-ends{{display:flex;justify-content:space-between;width:{_WIDTH}px;font-size:11px;line-height:1.2}}"
    "</style>"
)


def html(explanation: Explanation) -> Markup:
    """The repr of one row or of many."""
    if len(explanation) == 1:
        parts = [waterfall(explanation)]
    else:
        leading = explanation.summary().index[:1].tolist()
        parts = [h.tag("div", explanation.unexplained_line), summary(explanation)]
        for column in leading:
            parts += [
                h.heading(f"{conditions.title(column)}, value by value"),
                dependence(explanation, column),
            ]
    return h.card(explanation.title, h.notes(explanation.notes), *parts, h.soft(explanation.footer))


def report(explanation: Explanation, rows: int) -> str:
    """A standalone page. For many rows, each of the first `rows` unfolds below the summary."""
    parts = [html(explanation)]
    if len(explanation) > 1 and rows > 0:
        folds = []
        for at, one in enumerate(explanation[:rows]):
            chart = _waterfall(one, explanation.waterfall(wording.STEPS_SHOWN, at))
            folds.append(h.tag("details", h.tag("summary", one.title), h.notes(one.notes), chart))
        shown = "Each row" if rows >= len(explanation) else f"The first {counted(rows, 'row')}"
        parts.append(h.card(None, h.heading(shown), *folds))
    return h.page(explanation.title, *parts)


def plot(
    explanation: Explanation,
    ax: Any = None,
    *,
    kind: str | None = None,
    column: Hashable | None = None,
    features: int = wording.STEPS_SHOWN,
) -> Any:
    """Draw the top `features` as a ``waterfall``, a ``beeswarm`` or their ``importance``; or one `column`."""
    from nbkit.ui.views.explainers import plots

    pictures = {"waterfall": plots.waterfall, "beeswarm": plots.beeswarm, "importance": plots.importance}
    if kind is not None and kind not in pictures:
        raise unknown("kind of plot for an explanation:", kind, pictures)
    if column is not None:
        if kind is not None:
            raise InputError("column= draws a picture of its own. Leave out kind=.")
        return plots.dependence(explanation, ax, column)
    draw = pictures[kind or ("waterfall" if len(explanation) == 1 else "beeswarm")]
    return draw(explanation, ax, require_whole("features", features, 1))


def waterfall(
    explanation: Explanation, row: int | None = None, features: int = wording.STEPS_SHOWN
) -> Markup:
    """One row's steps from a typical output to its own. Among many, `row` is its position."""
    fall = explanation.waterfall(features, row)
    return _STYLE + _waterfall(explanation[row or 0], fall)


def summary(explanation: Explanation, features: int = wording.STEPS_SHOWN) -> Markup:
    """The importance of the strongest `features`, beside a beeswarm of their amounts."""
    importances = explanation.summary()["importance"]
    shown = importances.head(features)
    if not len(shown):
        return Markup()
    lines, sizes = swarms.by_feature(explanation, shown.index.tolist()), wording.aligned(shown.tolist())
    reach, greatest = swarms.reach_of([line.amounts for line in lines]), shown.max() or 1
    rows = []
    for line, importance, size in zip(lines, shown, sizes, strict=True):
        bar = h.stacked(size, h.bar(importance / greatest, 64, GREY))
        rows.append([line.name, bar, _swarm(line, reach) + _ends(line.lowers, line.raises)])
    header = ["Column", "Importance", _sides(explanation, explanation.summary_label)]
    shades = (h.tag("span", "●", style=f"color:{shade}") for shade in swarms.SHADES)
    legend = h.tag(
        "div",
        "Each dot is a row: the further from the line, the more its value matters. ",
        h.unbroken("Low values ", *shades, " high values"),
        "; categories are grey. Importance is the mean distance from the line.",
        class_="nk-soft",
    )
    more = h.and_more(len(importances) - len(shown), ": see summary().")
    return h.join([_STYLE, h.table(header, [*rows, ["", "", _ruler(reach)]]), more, legend])


def dependence(explanation: Explanation, column: Hashable) -> Markup:
    """One column's amounts against its values."""
    table, label = (
        explanation.dependence(column).dropna(subset=explanation.amount_name),
        explanation.summary_label,
    )
    x, y = svg.coordinates(table["value"]), table[explanation.amount_name].to_numpy()
    if x is None or np.isnan(x).all():
        lines = swarms.by_category(explanation, column)
        reach = swarms.reach_of([line.amounts for line in lines])
        rows = [[h.shortened(line.name, 40), _swarm(line, reach)] for line in lines]
        return _STYLE + h.table(["Value", _sides(explanation, label)], [*rows, ["", _ruler(reach)]])
    gaps, at = np.isnan(x), np.flatnonzero(~np.isnan(x))
    at = at[swarms.picked(len(at), _SCATTERED_ROWS)]
    chart = svg.Chart(svg.Axis.over(x[at], table["value"]), svg.Axis.over(np.r_[0, y[at]]))
    sides = ((at[y[at] > 0], BLUE), (at[y[at] < 0], ORANGE), (at[y[at] == 0], GREY))
    marks = [chart.level(0, GREY), *(chart.dots(x[side], y[side], colour) for side, colour in sides)]
    measure = f"Change in {explanation.subject.measure(explanation.scale, label)}"
    missing = (
        f"Missing in {counted(int(gaps.sum()), 'row')}: {_signed(y[gaps].mean())} on average."
        if gaps.any()
        else None
    )
    return chart.html(marks, conditions.title(column), measure) + h.soft(missing)


def _waterfall(explanation: Explanation, fall: Waterfall) -> Markup:
    stops = 100 * svg.Axis.over(fall.stops).share(fall.stops)
    start, end = (h.tag("b", text, class_="nk-num") for text in wording.ends(fall, explanation.scale))

    def axis(*marks: Markup) -> Markup:
        return h.tag("div", *marks, class_="nk-axis")

    def mark(name: str, at: float) -> Markup:
        return h.tag(name, style=f"left:{at:.1f}%")

    lines = [[h.tag("b", "A typical row"), axis(mark("s", stops[0])), h.right_aligned(start)]]
    for at, (bar, amount) in enumerate(zip(fall.bars, wording.changes(fall, explanation.scale), strict=True)):
        left, right = sorted(stops[at : at + 2])
        colour = colour_of(bar.amount if bar.clear and bar is not fall.rest else 0)
        style = f"left:{left:.1f}%;width:{right - left:.1f}%;background:{colour}"
        lines.append(
            [h.join([bar.text]), axis(mark("b", stops[at]), h.tag("i", style=style)), h.right_aligned(amount)]
        )
    lines.append(
        [h.tag("b", "This row"), axis(mark("b", stops[-1]), mark("s", stops[-1])), h.right_aligned(end)]
    )
    lead = h.tag("div", wording.journey(fall, explanation.subject, explanation.scale))
    chart = h.tag("div", h.table(["", _sides(explanation, fall.label), ""], lines), class_="nk-fall")
    return lead + h.tag("div", h.tag("b", explanation.unexplained_line)) + chart


def _sides(explanation: Explanation, label: Any) -> Markup:
    against, towards = explanation.subject.sides(label)
    left = h.tag("span", f"← {against}", style=f"text-align:right;color:{ORANGE}")
    return h.tag("div", left, h.tag("span", f"{towards} →", style=f"color:{BLUE}"), class_="nk-sides")


def _swarm(line: swarms.Swarm, reach: float) -> Markup:
    x, y = _WIDTH / 2 * (1 + line.amounts / reach), _SWARM_HEIGHT / 2 + line.heights * (_SWARM_HEIGHT / 2 - 2)
    zero = h.tag("path", d=f"M{_WIDTH // 2} -3v{_SWARM_HEIGHT + 6}", stroke="#888")
    dots = (
        svg.dots(x[line.colours == each], y[line.colours == each], each) for each in np.unique(line.colours)
    )
    return svg.picture(_WIDTH, _SWARM_HEIGHT, f"The rows' amounts for {line.name}", zero, *dots)


def _ruler(reach: float) -> Markup:
    return _ends(_signed(-reach), "0", _signed(reach))


def _ends(*texts: str) -> Markup:
    """Short labels spread out under a swarm."""
    return h.tag("div", *(h.soft_span(h.shortened(text, 21)) for text in texts), class_="nk-ends")


def _signed(amount: float) -> str:
    return wording.aligned([amount], sign="+")[0]
