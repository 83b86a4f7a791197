"""A report's tables and charts."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from nbkit.errors import counted
from nbkit.explainers.explainer import explain
from nbkit.ui import html as h
from nbkit.ui import svg
from nbkit.ui.colours import BLUE, GREY
from nbkit.ui.report import wording
from nbkit.ui.report.findings import SEGMENT_ROWS, Driver, Findings, Segmenting
from nbkit.ui.report.wording import amount, percent, quoted

_CLASSES, _COLUMNS, _ROWS = 12, 8, 2


def paragraphs(lines: Iterable[str]) -> Markup:
    return h.join(h.tag("p", line) for line in lines)


def _block(*parts: object) -> Markup:
    """Parts that a printer keeps on one page."""
    return h.tag("div", *parts, class_="nk-block")


def _figures(header: list[Any], rows: Iterable[list[Any]], first: int = 1) -> Markup:
    """A table whose cells, after the `first` so many, are figures that are already spelled."""

    def aligned(cells: list[Any]) -> list[Any]:
        return [
            *cells[:first],
            *(each if isinstance(each, Markup) else h.right_aligned(each) for each in cells[first:]),
        ]

    return h.table(aligned(header), map(aligned, rows))


def _range(score: wording.Score, low: float, high: float) -> str:
    return f"{score.spelled(low)} to {score.spelled(high)}" if np.isfinite([low, high]).all() else "–"


def _output(found: Findings, value: float) -> str:
    return amount(value) if found.kind == "regression" else percent(value)


def _name(value: Any) -> str:
    return h.shortened(value if isinstance(value, str) else h.cell_text(value), 40)


def quality(found: Findings) -> list[Markup]:
    evaluation, rows = found.evaluation, []
    for name, score in wording.scores(found).items():
        row = [
            h.tag("div", h.tag("b", score.name), h.soft(score.meaning)),
            score.spelled(evaluation.scores[name]),
        ]
        if evaluation.baseline:
            is_undefined = name == "precision" and not evaluation.baseline[name]
            baseline = "–" if is_undefined else score.spelled(evaluation.baseline[name])
            row += [_range(score, *evaluation.intervals[name]), baseline]
        rows.append(row)
    table = _figures(["", "Model", "Likely range", "Baseline"][: len(rows[0])], rows)
    if found.kind == "regression":
        return [table, _misses(found), _bands(found)]
    if found.kind == "binary":
        return [table, _outcomes(found), _gains(found) if found.actual.any() else Markup()]
    return [table, _classes(found)]


def _outcomes(found: Findings) -> Markup:
    (tn, fp), (fn, tp) = found.evaluation.confusion_matrix().to_numpy()
    no, yes = (quoted(_name(label)) for label in found.model.labels)
    rows = [
        [f"Really {yes}", f"{tp:,.0f} found", f"{fn:,.0f} missed"],
        [f"Really {no}", f"{fp:,.0f} false alerts", f"{tn:,.0f} rightly passed"],
    ]
    return _figures(["", f"It says {yes}", f"It says {no}"], rows)


def _gains(found: Findings) -> Markup:
    shares, yes = np.linspace(0, 1, 51), quoted(found.model.problem.positive)
    axis = svg.Axis(0, 1, {at: f"{at:.0%}" for at in np.linspace(0, 1, 6)})
    chart = svg.Chart(axis, axis)
    marks = [
        chart.line([0, 1], [0, 1], GREY, 1, "4 3"),
        chart.line(shares, np.interp(shares, *found.evaluation.gains()), BLUE),
    ]
    picture = chart.html(marks, "Share of rows looked at, highest rated first", f"Share of {yes} rows found")
    return _block(
        picture, h.soft("The blue line follows the model's order. The dashed one picks rows at random.")
    )


def _misses(found: Findings) -> Markup:
    half, most = np.quantile(np.abs(found.actual - found.evaluation.predicted), [0.5, 0.9])
    lines = [
        f"Half of the predictions are within {amount(half)} of the truth, and nine in ten within {amount(most)}."
    ]
    if (widths := found.model.widths) and widths.rows:
        ends = widths.around(found.rows[found.model.features], found.evaluation.predicted, 0.9)
        width = (ends["high"] - ends["low"]).median()
        inside = found.mean(
            (ends["low"].to_numpy() <= found.actual) & (found.actual <= ends["high"].to_numpy())
        )
        lines.append(
            f"Each prediction comes with a range that should hold the truth nine times in ten. Here it does for "
            f"{percent(inside)} of the rows, and it is typically {amount(width)} wide."
            + " For later dates, that is not guaranteed."
            * widths.is_dated
        )
    return paragraphs(lines)


def _bands(found: Findings) -> Markup:
    """The truth against the prediction, for groups of rows."""
    predicted, count = found.evaluation.predicted, min(len(found.rows) // 10, 15)
    if count < 3:
        return Markup()
    groups = np.array_split(np.argsort(predicted, kind="stable"), count)
    x = np.array([predicted[at].mean() for at in groups])
    low, middle, high = np.array([np.quantile(found.actual[at], [0.1, 0.5, 0.9]) for at in groups]).T
    chart = svg.Chart(svg.Axis.over(x), svg.Axis.over(np.r_[low, high, x]))
    marks = [chart.line([x[0], x[-1]], [x[0], x[-1]], GREY, 1, "4 3")]
    marks += [
        chart.line([at, at], ends, BLUE, 1) for at, ends in zip(x, zip(low, high, strict=True), strict=True)
    ]
    picture = chart.html(
        [*marks, chart.dots(x, middle, BLUE, 1)], "Predicted", f"Actual {found.model.target}"
    )
    caption = (
        "Each bar spans the truth for four in five of a group of rows with like predictions, and its dot is their "
        "middle. A perfect model would lie on the dashed line."
    )
    return _block(picture, h.soft(caption))


def _classes(found: Findings) -> Markup:
    if found.kind == "clustering":
        sizes = np.bincount(found.evaluation.predicted)
        largest = np.argsort(-sizes, kind="stable")[:_CLASSES]
        rows = ([f"Cluster {at}", f"{sizes[at]:,}", percent(sizes[at] / sizes.sum())] for at in largest)
        return _figures(["", "Rows", "Share"], rows) + h.and_more(len(sizes) - _CLASSES)
    table = found.evaluation.by_class().query("rows > 0").sort_values("recall", kind="stable")
    lines = [
        [_name(label), f"{size:,}", percent(recall), percent(precision)]
        for label, size, precision, recall, _ in table.head(_CLASSES).itertuples()
    ]
    header = ["Class, hardest first", "Rows", "Found", "Right when predicted"]
    return _figures(header, lines) + h.and_more(len(table) - _CLASSES)


def segments(found: Findings) -> list[Markup]:
    if not found.segmentings:
        return [paragraphs([f"There are too few rows to compare segments of {SEGMENT_ROWS} or more."])]
    lead = "An overall figure can hide a weak spot. Any segment in bold does clearly worse than the whole."
    return [paragraphs([lead]), *(_segmenting(found, each) for each in found.segmentings)]


def _segmenting(found: Findings, segmenting: Segmenting) -> Markup:
    score, table = wording.scores(found)[found.segment_metric], segmenting.table
    actual = (
        "Actual average"
        if found.kind == "regression"
        else f"Really {quoted(_name(found.model.problem.positive))}"
    )
    names = {"actual": actual, "expected": "Predicted", "recall": "Cases found"}
    names = {column: name for column, name in names.items() if column in table}
    rows = [
        [
            h.tag("b" if row["is_weak"] else "span", _name(label)),
            f"{row['rows']:,}",
            *(_output(found, row[column]) for column in names),
            score.spelled(row["score"]),
            _range(score, row["low"], row["high"]),
        ]
        for label, row in zip(table.index, table.to_dict("records"), strict=True)
    ]
    rest = (
        f"Smaller segments, with {counted(segmenting.left_out, 'row')} in all, are left out."
        if segmenting.left_out
        else None
    )
    header = [_name(segmenting.name), "Rows", *names.values(), score.name, "Likely range"]
    return _block(_figures(header, rows), h.soft(rest))


def drivers(found: Findings) -> list[Markup]:
    top = found.importance.head(_COLUMNS)
    if not top.any():
        return [paragraphs(["No column moves its predictions for these rows."])]
    header, top = ["Column", "Share", ""], top[top > 0]
    rows = [[_name(name), percent(share), h.bar(share / top.max(), 220)] for name, share in top.items()]
    lead = "How much the predictions rest on each column, found by scrambling one column at a time:"
    if found.is_exact:
        lead = (
            "Each prediction splits exactly into a part for each column. These are the columns' shares of those "
            "parts, beside a rougher second opinion from another method (LIME):"
        )
        header.append("Second opinion")
        for row, share in zip(rows, found.shares("lime").reindex(top.index, fill_value=0), strict=True):
            row.append(percent(share))
    parts = [
        _block(paragraphs([lead]), _figures(header, rows), h.and_more(len(found.importance) - len(rows)))
    ]
    if found.drivers:
        tables = h.tag("div", *(_driver(found, each) for each in found.drivers), class_="nk-grid")
        parts.append(
            _block(paragraphs(["The average prediction as one column changes and the others stay:"]), tables)
        )
    return parts


def _driver(found: Findings, driver: Driver) -> Markup:
    everything = pd.concat([each.table["prediction"] for each in found.drivers])
    low, high = min(everything.min(), 0), max(everything.max(), 0)
    rows = [
        [_name(value), _output(found, prediction), h.bar((prediction - low) / (high - low or 1), 80)]
        for value, prediction in zip(driver.table["value"], driver.table["prediction"], strict=True)
    ]
    output = "Predicted" if driver.label is None else f"Chance of {quoted(h.shortened(driver.label, 14))}"
    return _figures([_name(driver.column), output, ""], rows)


def examples(found: Findings) -> list[Markup]:
    if not (groups := found.example_groups()):
        return [paragraphs(["There are too few rows to describe typical ones without giving any away."])]
    profiles = [found.profile(at) for at in groups.values()]
    rows = [[_name(name), *(_name(each[name]) for each in profiles)] for name in profiles[0]]
    results = {"Rows": [f"{len(at):,}" for at in groups.values()]}
    if found.expected is not None:
        about = "average" if found.kind == "regression" else quoted(_name(found.model.problem.positive))
        for word, values in (("Predicted", found.expected), ("Actual", found.actual)):
            results[f"{word} {about}"] = [_output(found, found.mean(values, at)) for at in groups.values()]
    elif found.kind != "clustering":
        right = found.evaluation.predicted == found.evaluation.truth
        results["Right answers"] = [percent(found.mean(right, at)) for at in groups.values()]
    rows += [[h.tag("b", name), *cells] for name, cells in results.items()]
    which = (
        "the highest, middle and lowest predictions"
        if found.expected is not None
        else "each common prediction"
    )
    lead = f"What is typical of the rows with {which}. These are middle or commonest values, and no real row."
    return [_block(paragraphs([lead]), _figures(["", *map(_name, groups)], rows))]


def real_rows(found: Findings) -> Markup:
    """A few rows with their reasons: the highest, the lowest and the worst predictions."""
    made, picks = found.evaluation.predictions().reset_index(drop=True), {}
    if found.expected is None:
        picks["A typical answer"] = made.drop_duplicates("predicted").index[: 2 * _ROWS].to_numpy()
    else:
        order = np.argsort(found.expected, kind="stable")
        picks = {"Among the highest": order[::-1][:_ROWS], "Among the lowest": order[:_ROWS]}
    if "error" in made:
        picks["A large mistake"] = made["error"].abs().nlargest(_ROWS).index.to_numpy()
    cases = {int(at): case for case, positions in picks.items() for at in positions}
    reasons = (
        explain(found.model, found.rows.iloc[list(cases)], method="shapley").reasons().filter(like="reason")
    )
    shown = [name for name in ("predicted", "actual") if name in made]
    rows = [
        [
            _name(found.rows.index[at]),
            case,
            *(_name(made.loc[at, name]) for name in shown),
            "; ".join(why.dropna()),
        ]
        for (at, case), (_, why) in zip(cases.items(), reasons.iterrows(), strict=True)
    ]
    header = ["Row", "", *(name.capitalize() for name in shown), "Main reasons"]
    return _block(paragraphs(["Some real rows:"]), h.table(header, rows))
