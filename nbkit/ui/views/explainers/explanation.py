"""An explanation as HTML and as a plot: bars for one row, importance and spread for many."""

from typing import Any

import pandas as pd
from markupsafe import Markup

from nbkit.errors import counted
from nbkit.explainers import conditions, wording
from nbkit.explainers.explanation import Explanation
from nbkit.ui import html as h
from nbkit.ui.colours import BLUE, GREY, ORANGE

_FEATURES_SHOWN = 20
_WIDTH = 280
_STYLE = Markup(
    "<style>"
    f".nk .nk-axis{{position:relative;width:{_WIDTH}px;height:16px}}"
    ".nk .nk-axis i{position:absolute;top:2px;height:12px}"
    ".nk .nk-axis b{position:absolute;left:50%;top:-3px;height:22px;border-left:1px solid #888}"
    ".nk .nk-axis u{position:absolute;top:7px;border-top:2px solid;opacity:.8}"
    ".nk .nk-axis s{position:absolute;top:0;height:16px;border-left:2px solid;margin-left:-1px}"
    f".nk .nk-sides{{display:flex;gap:12px;width:{_WIDTH}px}}"
    ".nk .nk-sides span{flex:1;min-width:0;overflow-wrap:anywhere}"
    ".nk .nk-said{margin:6px 0;padding-left:20px}"
    "</style>"
)


def html(explanation: Explanation) -> Markup:
    """The repr of one row or of many."""
    body = _row(explanation) if len(explanation) == 1 else _summary(explanation)
    return h.card(explanation.title, _STYLE, h.notes(explanation.notes), body, subtitle=explanation.fit_line)


def report(explanation: Explanation, rows: int) -> str:
    """A standalone page. For many rows, each of the first `rows` unfolds below the summary."""
    parts = [html(explanation)]
    if len(explanation) > 1 and rows > 0:
        folds = (
            h.tag("details", h.tag("summary", one.title), h.soft(one.fit_line), h.notes(one.notes), _row(one))
            for one in explanation[:rows]
        )
        shown = "Each row" if rows >= len(explanation) else f"The first {counted(rows, 'row')}"
        parts.append(h.card(None, h.heading(shown), *folds))
    return h.page(explanation.title, *parts)


def plot(explanation: Explanation, ax: Any = None, *, features: int = _FEATURES_SHOWN) -> Any:
    """Draw the heaviest `features`: weights ± two standard errors for one row, their spread for many."""
    from nbkit.ui.views.explainers import plots

    draw = plots.row if len(explanation) == 1 else plots.summary
    return draw(explanation, ax, features)


def _row(explanation: Explanation) -> Markup:
    terms = explanation.terms()
    shown = terms[:_FEATURES_SHOWN]
    reach = wording.reach(shown)
    amounts = zip(shown, wording.amounts(shown), strict=True)
    lines = [[term.condition, _bar(term, reach), h.right_aligned(amount)] for term, amount in amounts]
    header = ["Condition", _sides(explanation, explanation.label), h.right_aligned("Weight ± error")]
    said = (h.tag("li", sentence) for sentence in explanation.sentences()[:_FEATURES_SHOWN])
    return h.join([h.table(header, lines), _more(len(terms)), h.tag("ul", *said, class_="nk-said")])


def _summary(explanation: Explanation) -> Markup:
    summary = explanation.summary()
    shown = summary.head(_FEATURES_SHOWN)
    greatest = shown["importance"].max() or 1
    reach = shown[["low", "high"]].abs().max(axis=None) or 1
    importances = wording.aligned(shown["importance"].tolist())
    lows, highs = (wording.aligned(shown[end].tolist(), reach, "+") for end in ("low", "high"))
    lines = []
    for at, (name, line) in enumerate(shown.iterrows()):
        importance = h.join([h.bar(line["importance"] / greatest, colour=GREY), " ", importances[at]])
        ends = h.right_aligned(f"{lows[at]} to {highs[at]}")
        lines.append([conditions.title(name), importance, _spread(line, reach), ends, int(line["rows"])])
    header = ["Feature", "Importance", _sides(explanation, explanation.summary_label), "Spread", "Rows"]
    legend = (
        "Importance is the mean absolute weight. The spread runs from the 5th to the 95th percentile of the "
        "weights, with a mark at the median, in the rows whose explanation has the feature."
    )
    return h.join([h.table(header, lines), _more(len(summary)), h.soft(legend)])


def _sides(explanation: Explanation, label: Any) -> Markup:
    against, towards = explanation.subject.sides(label)
    left = h.tag("span", f"← {against}", style=f"text-align:right;color:{ORANGE}")
    return h.tag("div", left, h.tag("span", f"{towards} →", style=f"color:{BLUE}"), class_="nk-sides")


def _bar(term: wording.Term, reach: float) -> Markup:
    if not term.estimated:
        return _axis()
    colour = GREY if not term.clear else BLUE if term.weight > 0 else ORANGE
    whisker = h.tag("u", style=_span(term.weight - 2 * term.error, term.weight + 2 * term.error, reach))
    return _axis(_block(0, term.weight, reach, colour), whisker)


def _spread(line: pd.Series, reach: float) -> Markup:
    low, high = line["low"], line["high"]
    against = _block(low, min(high, 0), reach, ORANGE) if low < 0 else None
    towards = _block(max(low, 0), high, reach, BLUE) if high > 0 else None
    return _axis(against, towards, h.tag("s", style=f"left:{_percent(line['median'], reach):.1f}%"))


def _axis(*marks: Markup | None) -> Markup:
    return h.tag("div", h.tag("b"), *marks, class_="nk-axis")


def _block(start: float, stop: float, reach: float, colour: str) -> Markup:
    return h.tag("i", style=f"{_span(start, stop, reach)};background:{colour}")


def _span(start: float, stop: float, reach: float) -> str:
    left, right = sorted(_percent(end, reach) for end in (start, stop))
    return f"left:{left:.1f}%;width:{right - left:.1f}%"


def _percent(value: float, reach: float) -> float:
    return 50 + 50 * max(-1, min(1, value / reach))


def _more(features: int) -> Markup:
    rest = features - _FEATURES_SHOWN
    return h.soft(f"… and {counted(rest, 'more feature')}: see to_frame()." if rest > 0 else None)
