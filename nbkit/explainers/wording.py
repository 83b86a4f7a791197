"""What explanations say in words."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nbkit.errors import counted

POOR_R2 = 0.5


class Term(NamedTuple):
    """A weighted condition. It is not `estimated` if all the samples met it, or none."""

    condition: str
    weight: float
    error: float
    estimated: bool

    @property
    def clear(self) -> bool:
        """Whether the weight is more than two errors from zero."""
        return self.estimated and abs(self.weight) > 2 * self.error


@dataclass(frozen=True)
class Subject:
    """What a model outputs."""

    task: str
    labels: list[Any]
    quantity: str

    def output(self, label: Any) -> str:
        """Name the output for `label`. None stands for each row's own predicted class or cluster."""
        if not self.labels:
            return f"the {self.quantity}"
        own = "the predicted cluster" if self.task == "clustering" else "the predicted class"
        return f"the {self.quantity} of {own if label is None else self._name(label)}"

    def sides(self, label: Any) -> tuple[str, str]:
        """Name what a negative weight favours, and what a positive one does."""
        if not self.labels:
            return "lower", "higher"
        if label is None:
            return ("other clusters" if self.task == "clustering" else "other classes"), "predicted"
        others = [other for other in self.labels if other != label]
        return self._name(others[0]) if len(others) == 1 else f"not {self._name(label)}", self._name(label)

    def verdict(self, label: Any, predicted: Any, prediction: float) -> str:
        """Say what the model predicts, and which label is explained if that is another."""
        if not self.labels:
            return f"the {self.quantity} is {number(prediction)}"
        verdict = f"the model predicts {self._name(predicted)}"
        return verdict if label == predicted else f"{verdict}; the weights are for {self._name(label)}"

    def _name(self, label: Any) -> str:
        if self.task == "clustering":
            return f"cluster {label}"
        return str(label) if isinstance(label, str | bool) else f"class {label}"


def number(value: float, digits: int = 4) -> str:
    """Spell a number with significant `digits`, and without an exponent unless it is extreme.

    >>> number(0.87654), number(-123456.7), number(0.00001234), number(0.5, 3)
    ('0.8765', '−123,457', '0.00001234', '0.500')
    """
    return _fixed(value, _decimals(value, digits))


def amounts(terms: list[Term]) -> list[str]:
    """Spell each weight with its error, all to the same decimal place."""
    known = [term for term in terms if term.estimated]
    heaviest = max((abs(term.weight) for term in known), default=0)
    finest = min((term.error for term in known), default=0)
    heaviest = max(heaviest, finest)
    decimals = min(max(_decimals(heaviest, 3), _decimals(finest, 1)), _decimals(heaviest, 5))

    def amount(term: Term) -> str:
        return f"{_fixed(term.weight, decimals, '+')} ± {_fixed(term.error, decimals)}"

    return [amount(term) if term.estimated else "no estimate" for term in terms]


def aligned(values: list[float], greatest: float | None = None, sign: str = "") -> list[str]:
    """Spell numbers to the decimal place that gives the `greatest` three digits."""
    decimals = _decimals(greatest or max(map(abs, values)), 3)
    return [_fixed(value, decimals, sign) for value in values]


def reach(terms: list[Term]) -> float:
    """Return how far from zero a chart must go. It is capped, so one wide error cannot flatten the bars."""
    known = [term for term in terms if term.estimated]
    heaviest = max((abs(term.weight) for term in known), default=0)
    widest = max((abs(term.weight) + 2 * term.error for term in known), default=0)
    return min(widest, 1.5 * heaviest) or 1.0


def sentence(term: Term, output: str) -> str:
    """Say what one condition does to the `output`."""
    if not term.estimated:
        return f"“{term.condition}” has no estimate: training had too few rows to compare it with."
    if not term.clear:
        return f"“{term.condition}” has no clear effect on {output}."
    verb = "raises" if term.weight > 0 else "lowers"
    return f"“{term.condition}” {verb} {output} by {number(abs(term.weight), 2)}."


def row_fit(prediction: float, surrogate: float, r2: float) -> str:
    """Put one row's two predictions and its R² in a line."""
    decimals = _decimals(max(abs(prediction), abs(surrogate)), 4)
    both = f"model {_fixed(prediction, decimals)}, surrogate {_fixed(surrogate, decimals)}"
    return f"{both} · local R² {_share(r2)}"


def batch_fit(r2: np.ndarray, gaps: np.ndarray) -> str:
    """Put the fits of many rows in a line."""
    return (
        f"Local R²: median {_share(float(np.median(r2)))}, lowest {_share(r2.min())} · "
        f"median distance from the surrogate's prediction to the model's: {number(float(np.median(gaps)), 2)}"
    )


def fit_notes(r2: float, prediction: float, surrogate: float, far: bool, flat: bool) -> list[str]:
    """Say plainly what is wrong with one row's fit."""
    notes = []
    if flat:
        notes.append("The model gave the same output for every sample, so no condition has any weight.")
    if r2 < POOR_R2:
        notes.append(
            f"Poor fit: these conditions explain only {max(0, float(_share(r2))):.0%} of how the model's "
            "output varies around this row. Read the weights as rough hints."
        )
    if far:
        notes.append(
            f"Poor fit at this row: the surrogate gives {number(surrogate, 3)} where the model gives "
            f"{number(prediction, 3)}, so the weights miss part of what decides it."
        )
    return notes


def batch_notes(rows: int, poor: int, far: int, rare: int) -> list[str]:
    """Count the rows whose explanations need care."""
    causes = [
        (poor, f"Poor fit in {{}}: the local R² is below {POOR_R2}. Read those weights as rough hints."),
        (far, "Poor fit at the row itself in {}: the surrogate's prediction is far from the model's."),
        (rare, "Very rare or unseen values in {}: their weights are uncertain or missing."),
    ]
    return [text.format(f"{count:,} of {counted(rows, 'row')}") for count, text in causes if count]


def _share(r2: float) -> str:
    """Round an R² to two decimals, but never up to `POOR_R2`: a poor fit must read as below it."""
    return f"{min(r2, POOR_R2 - 0.01) if r2 < POOR_R2 else r2:.2f}"


def _decimals(value: float, digits: int) -> int:
    return max(0, digits - 1 - math.floor(math.log10(abs(value)))) if value else 0


def _fixed(value: float, decimals: int, sign: str = "") -> str:
    extreme = decimals > 10 or abs(value) >= 1e15
    return (f"{value:{sign}.3g}" if extreme else f"{value:{sign}z,.{decimals}f}").replace("-", "−")
