"""Which columns have moved since training."""

from typing import Any

from markupsafe import Markup

from nbkit.models.drift import Drift
from nbkit.ui.colours import GREY, ORANGE
from nbkit.ui.html import and_more, bar, card, notes, soft, soft_span, stacked, table, tag

_SHOWN, _DRAWN = 12, 20
_UNJUDGED = "cannot tell"


def html(drift: Drift) -> Markup:
    frame = drift.to_frame()
    shown, longest = frame.head(max(_SHOWN, min(len(drift.columns), 50))), max(frame["distance"].max(), 0.3)
    unmoved = _UNJUDGED if drift.too_few_rows else "steady"
    rows = [
        (
            stacked(str(name), tag("b", "moved") if drifted else soft_span(unmoved)),
            stacked(f"{distance:.2f}", bar(distance / longest, 64, ORANGE if drifted else GREY)),
            detail if drifted else soft_span(detail),
        )
        for name, distance, drifted, detail in shown.itertuples(name=None)
    ]
    line = drift.prediction_line
    predictions = notes([line]) if drift.predictions and drift.predictions.drifted else soft(line)
    body = table(["column", "distance", "largest difference"], rows)
    rest = and_more(len(frame) - len(shown), " in to_frame()")
    summary = drift.summary.capitalize()
    lead = notes([summary]) if drift.too_few_rows else soft(summary)
    return card("Drift", lead, predictions, body, rest, *map(soft, drift.notes))


def plot(drift: Drift, ax: Any = None) -> Any:
    from nbkit.ui.plots import axes, literal

    frame = drift.to_frame().head(_DRAWN)
    bars = list(zip(map(literal, frame.index), frame["distance"], frame["drifted"], strict=True))
    if drift.predictions:
        bars.insert(0, ("(predictions)", drift.predictions.distance, drift.predictions.drifted))
    ax = axes(ax, (6.4, 1.3 + 0.26 * len(bars)))
    unmoved = _UNJUDGED if drift.too_few_rows else "within chance, or slight"
    for drifted, colour, label in ((True, ORANGE, "moved"), (False, GREY, unmoved)):
        if places := [at for at, each in enumerate(bars) if each[2] == drifted]:
            ax.barh(places, [bars[at][1] for at in places], color=colour, label=label)
    ax.set_yticks(range(len(bars)), [each[0] for each in bars])
    ax.set(ylim=(len(bars) - 0.4, -0.6), xlim=(0, max(0.3, 1.05 * max(each[1] for each in bars))))
    ax.set_xlabel("distance from training (0 is the same, 1 is nothing in common)")
    ax.set_title(drift.summary.capitalize(), loc="left", fontsize=10, wrap=True)
    ax.legend(frameon=False, loc="lower right")
    return ax
