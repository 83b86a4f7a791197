"""A report's sentences, in words that need no statistics."""

from typing import Any, NamedTuple

import numpy as np

from nbkit.data.columns.distributions import Bins
from nbkit.data.levels.conditions import short
from nbkit.data.splitting.structure import PartRecord
from nbkit.errors import counted
from nbkit.models.decisions.adjusted import Adjusted
from nbkit.models.evaluation.segments import coarse
from nbkit.ui.report.findings import Findings

_FEW_ROWS, _FEW_OF_A_CLASS, _NAMED = 200, 30, 4
_OUTCOMES = {"fn": "a missed case", "fp": "a false alert", "tp": "a found case", "tn": "a rightly passed row"}


class Score(NamedTuple):
    """A metric's everyday name, what it means, and whether it is a share."""

    name: str
    meaning: str
    is_share: bool = True

    def spelled(self, value: float) -> str:
        return percent(value) if self.is_share else amount(value)


def quoted(value: Any) -> str:
    return f"“{value}”"


def percent(share: float) -> str:
    """A share that is neither none nor all never reads as one of those."""
    if not np.isfinite(share):
        return "–"
    if 0 < share < 0.0005 or 0.9995 <= share < 1:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{share:z.{int(0 < share < 0.095 or 0.985 < share < 1)}%}"


def amount(value: float) -> str:
    return f"{short(value, 3):,.15g}" if np.isfinite(value) else "–"


def joined(parts: list[str], most: int = _NAMED, word: str = "and") -> str:
    parts = [*parts[:most], f"{len(parts) - most:,} more"] if len(parts) > most + 1 else parts
    return f" {word} ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def scores(found: Findings) -> dict[str, Score]:
    """The scores to show, by their metric's name."""
    yes, cost = quoted(found.model.problem.positive), {}
    if found.evaluation.costs:
        cost = {"cost": Score("Cost per row", "The average cost of its answers, at the stated prices", False)}
    right = Score("Right answers", "The share of all rows that it gets right")
    known = {
        "binary": cost
        | {
            "recall": Score("Cases found", f"Of the rows that really are {yes}, the share that it calls so"),
            "precision": Score("Right alerts", f"Of the rows that it calls {yes}, the share that really are"),
            "accuracy": right,
            "auc": Score(
                "Ranking (AUC)", f"How often it rates a {yes} row above another row; a coin gets 50%"
            ),
        },
        "multiclass": {
            "accuracy": right,
            "balanced_accuracy": Score("Right per class", "The same, with each class counting alike"),
        },
        "regression": {
            "mae": Score("Average miss", "How far a prediction is from the truth, on average (MAE)", False),
            "rmse": Score(
                "Miss, large ones weighing more", "The root of the mean squared miss (RMSE)", False
            ),
            "r2": Score("Variation explained", "How much of the spread between rows it accounts for (R²)"),
        },
        "clustering": {
            "silhouette": Score(
                "Separation", "Near 1, clusters lie far apart; near 0, they run together", False
            )
        },
    }
    return known[found.kind]


def title(found: Findings) -> str:
    model = found.model
    return (
        f"{counted(len(model.labels), 'cluster')} of similar rows"
        if model.target is None
        else f"Predicting {model.target}"
    )


def summary(found: Findings) -> list[str]:
    """The result in a few sentences."""
    evaluation, rows = found.evaluation, counted(len(found.rows), "row")
    score, baseline = evaluation.scores, evaluation.baseline
    if found.kind == "clustering":
        return [f"On {rows}, the clusters' separation is {amount(score['silhouette'])}, on a scale up to 1."]
    if found.kind == "regression":
        metric = "mae"
        lines = [
            f"On {rows}, the model misses {quoted(found.model.target)} by {amount(score['mae'])} on average. "
            f"Always guessing the usual value misses by {amount(baseline['mae'])}."
        ]
    elif found.kind == "multiclass" or not np.isfinite(score["auc"]):
        metric = "accuracy"
        lines = [
            f"On {rows}, the model is right {percent(score['accuracy'])} of the time. "
            f"Always giving the commonest answer is right {percent(baseline['accuracy'])} of the time."
        ]
    else:
        metric, lines = "auc", _binary_summary(found)
    (low, high), sign = evaluation.intervals[metric], 1 if evaluation.maximize[metric] else -1
    if np.isnan(low):
        return [*lines, "These rows are too few, or score too much alike, to say how much of that is luck."]
    gains = sign * (np.array([low, high]) - baseline[metric])
    if (gains > 0).all():
        return [*lines, "It does better than guessing, by too much for that to be luck."]
    worse = "It does worse than guessing, and should not be used as it is."
    return [
        *lines,
        worse if (gains < 0).all() else "These rows do not show that it does better than guessing.",
    ]


def _binary_summary(found: Findings) -> list[str]:
    evaluation, yes = found.evaluation, quoted(found.model.problem.positive)
    score, top = evaluation.scores, percent(evaluation.lift()["gain"].iloc[0])
    lead = f"Of {counted(len(found.rows), 'row')}, {percent(found.mean(found.actual))} are {yes}."
    lines = [
        f"{lead} The model finds {percent(score['recall'])} of those, and when it says {yes} it is right "
        f"{percent(score['precision'])} of the time."
        if evaluation.predicted.any()
        else f"{lead} The model calls none of them {yes}, since none is likely enough."
    ]
    lines.append(f"The tenth of rows that it rates highest holds {top} of all {yes} rows.")
    if evaluation.costs:
        lines.append(
            f"Following it costs {amount(score['cost'])} a row, against {amount(evaluation.baseline['cost'])} "
            "for the cheaper of always and never acting."
        )
        if score["cost"] < evaluation.baseline["cost"] <= evaluation.intervals["cost"][1]:
            lines[-1] += " With so few rows, that saving is uncertain."
    return lines


def purpose(found: Findings) -> list[str]:
    """What is predicted, from what, and how that becomes a decision."""
    model, names = found.model, [quoted(name) for name in found.importance.index]
    target, labels = quoted(model.target), [quoted(label) for label in model.labels]
    job = {
        "binary": f"says whether {target} is {' or '.join(labels[::-1])}",
        "multiclass": f"says which of {len(labels):,} classes {target} is ({joined(labels, 6)})",
        "regression": f"estimates {target}",
        "clustering": f"puts it in one of {counted(len(labels), 'cluster')}",
    }[found.kind]
    lines = [
        f"For each row of a table, the model {job}. It goes by {counted(len(names), 'column')}: "
        f"{joined(names, 8)}. It learned from {counted(model.rows['train'], 'row')}."
    ]
    return [*lines, _rule(found)] if found.kind == "binary" and found.expected is not None else lines


def _rule(found: Findings) -> str:
    cut, yes = Adjusted.of(found.model.fitted).cut, quoted(found.model.problem.positive)
    rule = (
        f"It gives each row a chance of {yes}, and says {yes} from {percent(cut.value if cut else 0.5)} up."
    )
    if not (cut and cut.costs):
        return rule
    prices = joined(
        [f"{amount(cut.costs[name])} for {text}" for name, text in _OUTCOMES.items() if cut.costs[name]]
    )
    return f"{rule} {'That keeps the cost low, at' if cut.goal else 'The stated costs are'} {prices}."


def method(found: Findings, were_trained_on: bool) -> list[str]:
    """How the rows were held out, and what the ranges allow for."""
    record, rows = PartRecord.of(found.rows), counted(len(found.rows), "row")
    if were_trained_on:
        how = f"These {rows} are those that the model learned from, so it will do worse on new ones."
    elif record and record.part == "test":
        how = f"These {rows} were set aside before training. They were held out {record.structure.how}."
    else:
        how = (
            f"These {rows} were supplied for this report. Its figures hold only if the model never saw them."
        )
    if found.kind == "clustering":
        return [how]
    guess = "the average of the training rows" if found.kind == "regression" else "the commonest answer"
    guess += " (for the cost, the cheaper one)" * bool(found.evaluation.costs)
    basis = found.evaluation.dependence.in_words(len(found.rows))
    return [
        how,
        f"The baseline ignores every column and always gives {guess}. Other test rows would give somewhat other "
        f"figures: each likely range is a 95% interval, from {basis}.",
    ]


def limits(found: Findings) -> list[str]:
    """What the reader should not rely on."""
    model, evaluation = found.model, found.evaluation
    lines = [note for note in evaluation.notes if "baseline" not in note]
    if model.threshold is not None and evaluation.scores["accuracy"] < evaluation.baseline["accuracy"]:
        lines.append(
            "It gives fewer right answers than the baseline, since it is set to avoid one kind of mistake."
        )
    own = Adjusted.of(model.fitted)
    if len(found.rows) in (each.rows for each in (own.cut, own.calibration, model.widths) if each):
        lines.append(
            "It was tuned on as many rows as were tested. If those are these, the figures flatter it."
        )
    if len(found.rows) < _FEW_ROWS:
        lines.append(f"The test has only {counted(len(found.rows), 'row')}, so its figures are rough.")
    if model.task == "classification":
        sizes = np.bincount(evaluation.truth, minlength=len(model.labels))
        if rare := [
            quoted(model.labels[at]) for at in np.flatnonzero((sizes > 0) & (sizes < _FEW_OF_A_CLASS))
        ]:
            lines.append(
                f"Under {_FEW_OF_A_CLASS} test rows are {joined(rare)}, which says little about those."
            )
    for each in found.segmentings:
        if weak := [quoted(name) for name in each.table.index[each.table["is_weak"]]]:
            lines.append(f"It does worse than usual where {quoted(each.name)} is {joined(weak, word='or')}.")
    if len(found.importance) > 3 and found.importance.iloc[0] > 0.7:
        lines.append(
            f"It leans mostly on {quoted(found.importance.index[0])}. Make sure that this is known at the time of "
            "predicting, and is no result of what is predicted."
        )
    if model.span.time is not None or evaluation.dependence.times is not None:
        lines.append(
            "The rows are dated. It may do worse the further ahead it is used, so test it again on new rows."
        )
    lines.append(
        f"It knows only rows like those that it learned from{_ranges(found)}. For others it may be far off."
    )
    lines.append("It finds patterns, not causes: changing a column need not change the outcome.")
    return lines


def _ranges(found: Findings) -> str:
    """The extremes are single rows' values, so they are given roughly."""
    columns = {each.name: each for each in found.model.distributions.columns}
    numbers = [each for name in found.leading_columns if isinstance(each := columns[name], Bins)]
    spans = [
        f"{quoted(each.name)} ran from about {_roughly(each.lows[0], each)} to {_roughly(each.highs[-1], each)}"
        for each in numbers
        if each.kind == "number" and len(each.lows) > 2
    ]
    return f", in which {joined(spans[:3])}" if spans else ""


def _roughly(value: float, bins: Bins) -> str:
    return f"{coarse(value, bins.highs[-1] - bins.lows[0], digits=2):,.15g}"
