"""A LIME explanation: a few weighted conditions for each row."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from nbkit.errors import counted
from nbkit.explainers.explanation import Explanation
from nbkit.explainers.lime.doubts import SecondOpinion
from nbkit.explainers.lime.surrogate import Surrogates

_ADVICE = 'For reasons that add up, pass method="shapley".'
# What is left is told of from this share of the row's distance, unless it is slight beside the output's spread.
_MUCH_LEFT, _SLIGHT = 0.5, 0.25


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


@dataclass(frozen=True, eq=False, repr=False)
class LimeExplanation(Explanation):
    """What `explain` returns by default.

    A *weight* is how much higher the model's output is, around the row, when a condition holds than when it does
    not. An *effect* compares with a typical row instead: the weight times the share of training rows that do not
    meet the condition. The output is the probability of `label`, a cluster's membership, or the predicted value.

    Examples
    --------
    >>> import nbkit as nk
    >>> iris = nk.example("iris")
    >>> list(nk.explain(nk.train(iris, "target"), iris.iloc[0]).to_frame().columns)
    ['row', 'label', 'feature', 'condition', 'weight', 'error', 'effect']
    """

    method, amount_name = "lime", "effect"

    _surrogates: Surrogates
    _conditions: np.ndarray
    _opinions: dict[int, SecondOpinion]
    _text_columns: np.ndarray  # For each row, the column of a text that was weighed on its own, or -1.
    _rare: dict[int, list[str]]

    @property
    def surrogate(self) -> float | pd.Series:
        """The surrogate's output for the row: `intercept` plus the weights."""
        return self._per_row("surrogate", self._surrogates.predictions)

    @property
    def intercept(self) -> float | pd.Series:
        """The surrogate's output for a row that meets none of the conditions."""
        return self._per_row("intercept", self._surrogates.intercepts)

    @property
    def r2(self) -> float | pd.Series:
        """The local R²: the share of the output's variance around the row that the surrogate explains."""
        return self._per_row("r2", self._surrogates.r2)

    @property
    def misleading(self) -> bool | pd.Series:
        """Whether the conditions probably miss what decides the row. `notes` then says so."""
        return self._per_row("misleading", self._misleads)

    @property
    def unexplained(self) -> float | pd.Series:
        """The share of the distance from `base` to `prediction` that the effects leave.

        It is negative if they go too far, over 1 if together they point the other way, and NaN with no distance.
        """
        return self._per_row("unexplained", self._leftovers()[1])

    @property
    def unexplained_line(self) -> str:
        """A sentence that says so if the effects miss over half of the distance from `base`; otherwise empty."""
        amounts, shares = self._leftovers()
        much = (np.abs(shares) > _MUCH_LEFT) & (np.abs(amounts) > _SLIGHT * self._surrogates.spreads)
        if not much.any():
            return ""
        if len(self) > 1:
            rows = f"{much.sum():,} of {counted(len(self), 'row')}"
            fact = f"In {rows}, the conditions miss over half of the difference from a typical row"
        elif shares[0] > 1:
            fact = "Together the conditions point the other way, so they do not explain that difference"
        elif shares[0] < 0:
            fact = f"The conditions overshoot that difference by {-shares[0]:,.0%}"
        else:
            fact = f"The conditions leave {shares[0]:.0%} of that difference unexplained"
        return f"{fact}. Shapley contributions add up exactly."

    @property
    def notes(self) -> list[str]:
        """What a reader should know: that the conditions may mislead, and of rare or unseen values."""
        if len(self) > 1:
            causes = [
                (
                    int(self._misleads.sum()),
                    f"The conditions may mislead in {{}}: see .misleading. {_ADVICE}",
                ),
                (
                    len(self._rare),
                    "Very rare or unseen values in {}: their effects are uncertain or missing.",
                ),
            ]
            return [
                text.format(f"{count:,} of {counted(len(self), 'row')}") for count, text in causes if count
            ]
        notes = []
        if self._surrogates.spreads[0] == 0:
            notes.append("The model gave the same output for every sample, so no condition has any weight.")
        if self._misleads[0]:
            notes.append(
                f"These conditions may mislead: a finer look at this row finds other causes. {_ADVICE}"
            )
        return notes + self._rare.get(0, [])

    @property
    def method_line(self) -> str:
        """A line that says how the amounts were found."""
        return "Approximate effects (LIME)"

    def to_frame(self) -> pd.DataFrame:
        """Return a line per row and feature, the largest effect first. `error` is the weight's standard error."""
        rows, slots, lead = self._lines()
        columns = {
            "condition": self._texts(rows, slots),
            "weight": self._surrogates.weights[rows, slots],
            "error": self._surrogates.errors[rows, slots],
            "effect": self._parts.amounts[rows, slots],
        }
        return pd.DataFrame(lead | columns)

    def fits(self) -> pd.DataFrame:
        """Return a line per row: `label`, `predicted`, `prediction`, `surrogate`, `intercept` and `r2`."""
        names = ["label", "predicted", "prediction", "surrogate", "intercept", "r2"]
        if len(self) == 1:
            return pd.DataFrame({name: [getattr(self, name)] for name in names}, self.rows)
        return pd.DataFrame({name: getattr(self, name).array for name in names}, self.rows)

    def terms(self) -> list[Term]:
        """Return the weighted conditions of the one row, the largest effect first."""
        fits = self._surrogates
        lines = zip(self.waterfall().steps, fits.weights[0].tolist(), fits.errors[0].tolist(), strict=False)
        return [Term(step.text, weight, error, step.known) for step, weight, error in lines]

    @cached_property
    def _misleads(self) -> np.ndarray:
        found = np.zeros(len(self), dtype=bool)
        for output, opinion in self._opinions.items():
            at = self._explained == output
            rows = (
                self._encoded.values[:, at],
                self._outputs[at],
                self._parts.take(at),
                self._text_columns[at],
            )
            found[at] = opinion.misleads(*rows)
        return found

    def _leftovers(self) -> tuple[np.ndarray, np.ndarray]:
        """What the effects leave of each row's distance from a typical one: as an amount, and as a share."""
        distances = self._outputs - self._parts.bases
        amounts = distances - self._parts.amounts.sum(axis=1)
        return amounts, amounts / np.where(distances == 0, np.nan, distances)

    def _rest_name(self, hidden: int) -> str:
        return "everything else (unexplained)"

    def _plain_texts(self, rows: np.ndarray, slots: np.ndarray) -> np.ndarray:
        return np.asarray(self._conditions[rows, slots])

    def _take(self, at: np.ndarray) -> Self:
        return replace(
            super()._take(at),
            _surrogates=self._surrogates.take(at),
            _conditions=self._conditions[at],
            _text_columns=self._text_columns[at],
            _rare={new: self._rare[old] for new, old in enumerate(at.tolist()) if old in self._rare},
        )
