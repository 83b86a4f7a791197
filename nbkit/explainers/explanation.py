"""Why a model gave its predictions: a few weighted conditions for each row."""

import operator
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from nbkit.display import Plottable
from nbkit.errors import InputError, counted
from nbkit.explainers import wording
from nbkit.explainers.lime.surrogate import Surrogates
from nbkit.files import PathLike, write_text


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(Plottable):
    """The explanation of one row or of many. `explain` returns it; ``explanation[i]`` is that of one row.

    A weight is how much higher the model's output is, around the row, when a condition holds than when it
    does not. The output is the probability of `label`, the membership of a cluster, or the predicted value.

    Examples
    --------
    >>> import nbkit as nk
    >>> iris = nk.example("iris")
    >>> explanation = nk.explain(nk.train(iris, "target"), iris, features=2)
    >>> len(explanation), explanation[0].label
    (150, 'setosa')
    >>> list(explanation.to_frame().columns)
    ['row', 'label', 'feature', 'condition', 'weight', 'error']
    """

    _view = "explainers.explanation"

    subject: wording.Subject
    rows: pd.Index
    _features: pd.Index
    _explained: np.ndarray  # For each row, the position in `subject.labels` of the class that is explained.
    _predicted: np.ndarray  # Likewise, of the class that the model predicts.
    _outputs: np.ndarray
    _surrogates: Surrogates
    _conditions: np.ndarray
    _rare: dict[int, list[str]]

    @property
    def label(self) -> Hashable | pd.Series:
        """The class or cluster that is explained, or None for regression. A Series if there are many rows."""
        return self._per_row("label", self._named(self._explained))

    @property
    def predicted(self) -> Hashable | pd.Series:
        """The class or cluster that the model predicts, or None for regression."""
        return self._per_row("predicted", self._named(self._predicted))

    @property
    def prediction(self) -> float | pd.Series:
        """The model's output for the row: the probability of `label`, or the predicted value."""
        return self._per_row("prediction", self._outputs)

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
    def notes(self) -> list[str]:
        """What a reader should know before trusting the weights: poor fits, and rare or unseen values."""
        fits = self._surrogates
        poor = fits.r2 < wording.POOR_R2
        tolerance = np.maximum(fits.spreads, 1e-9 * np.abs(self._outputs))
        far = np.abs(fits.predictions - self._outputs) > tolerance
        if len(self) > 1:
            return wording.batch_notes(len(self), int(poor.sum()), int(far.sum()), len(self._rare))
        fit = wording.fit_notes(self.r2, self.prediction, self.surrogate, far[0], fits.spreads[0] == 0)
        return fit + self._rare.get(0, [])

    def to_frame(self) -> pd.DataFrame:
        """Return a line per row and feature, the heaviest first, with each weight's standard error."""
        fits = self._surrogates
        rows, slots = np.nonzero(fits.columns >= 0)
        columns = {
            "row": self.rows.to_flat_index()[rows],
            "label": self._named(self._explained)[rows],
            "feature": self._features[fits.columns[rows, slots]],
            "condition": self._conditions[rows, slots],
            "weight": fits.weights[rows, slots],
            "error": fits.errors[rows, slots],
        }
        return pd.DataFrame(columns)

    def fits(self) -> pd.DataFrame:
        """Return a line per row: `label`, `predicted`, `prediction`, `surrogate`, `intercept` and `r2`."""
        names = ["label", "predicted", "prediction", "surrogate", "intercept", "r2"]
        if len(self) == 1:
            return pd.DataFrame({name: [getattr(self, name)] for name in names}, self.rows)
        return pd.DataFrame({name: getattr(self, name).array for name in names}, self.rows)

    def summary(self) -> pd.DataFrame:
        """Return a line per feature, the most important first.

        `importance` is the mean absolute weight, counting 0 in a row whose explanation leaves the feature
        out. `rows` counts those that have it; `low`, `median` and `high` are the 5th, 50th and 95th
        percentiles of their weights. With two classes, a positive weight always favours `summary_label`.
        """
        weights = self.to_frame()
        if len(self.subject.labels) == 2:
            turned = np.where(self._explained == self._summary_position(), 1, -1)
            weights["weight"] *= turned[np.nonzero(self._surrogates.columns >= 0)[0]]
        groups = weights.assign(size=weights["weight"].abs()).groupby("feature", sort=False)
        quantiles = {"low": 0.05, "median": 0.5, "high": 0.95}
        spread = {name: groups["weight"].quantile(at) for name, at in quantiles.items()}
        importance = groups["size"].sum() / len(self)
        table = pd.DataFrame({"importance": importance, **spread, "rows": groups.size()})
        return table.sort_values("importance", ascending=False, kind="stable")

    @property
    def summary_label(self) -> Hashable | None:
        """The class that positive weights in `summary` favour, or None if that is each row's own class."""
        position = self._summary_position()
        return None if position is None else self.subject.labels[position]

    def terms(self) -> list[wording.Term]:
        """Return the weighted conditions of the one row, the heaviest first."""
        if len(self) > 1:
            raise InputError(f"This explains {len(self):,} rows. Pick one first, as in explanation[0].")
        fits = self._surrogates
        parts = self._conditions[0], fits.weights[0].tolist(), fits.errors[0].tolist(), fits.support[0] > 0
        return [wording.Term(*term) for term in zip(*parts, strict=True)][: (fits.columns[0] >= 0).sum()]

    def sentences(self) -> list[str]:
        """Say in a sentence what each condition of the one row does."""
        return [wording.sentence(term, self.subject.output(self.label)) for term in self.terms()]

    def to_html(self, *, rows: int = 100) -> str:
        """Return a standalone, script-free report.

        Parameters
        ----------
        rows : int, default 100
            With many rows, how many get a section of their own below the summary.
        """
        return str(self._view_module().report(self, rows))

    def save(self, path: PathLike, *, rows: int = 100) -> Path:
        """Write the report of `to_html` to a file, and return its path.

        Parameters
        ----------
        path : str or Path
            The HTML file to write. An existing one is replaced.
        rows : int, default 100
            With many rows, how many get a section of their own below the summary.
        """
        write_text(path, self.to_html(rows=rows))
        return Path(path).expanduser()

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Self]:
        return (self[position] for position in range(len(self)))

    def __getitem__(self, position: int | slice) -> Self:
        """Pick a row, or a slice of rows, by position."""
        picked = range(len(self))[position] if isinstance(position, slice) else [self._position(position)]
        if not len(picked):
            raise InputError("That slice holds no rows.")
        at = np.array(picked)
        return replace(
            self,
            rows=self.rows[at],
            _explained=self._explained[at],
            _predicted=self._predicted[at],
            _outputs=self._outputs[at],
            _surrogates=self._surrogates.take(at),
            _conditions=self._conditions[at],
            _rare={new: self._rare[old] for new, old in enumerate(picked) if old in self._rare},
        )

    def __repr__(self) -> str:
        if len(self) > 1:
            table = self.summary().to_string(float_format="{:.4g}".format, max_rows=25)
        else:
            terms = self.terms()
            width = max((len(term.condition) for term in terms), default=0)
            amounts = zip(terms, wording.amounts(terms), strict=True)
            table = "\n".join(f"  {term.condition:<{width}}  {amount}" for term, amount in amounts)
        return "\n".join([self.title, self.fit_line, table, *self.notes])

    @property
    def title(self) -> str:
        """A heading that names the rows and the output."""
        if len(self) > 1:
            return f"What drives {self.subject.output(self.summary_label)} in {counted(len(self), 'row')}"
        return f"Row {self.rows[0]}: {self.subject.verdict(self.label, self.predicted, self.prediction)}"

    @property
    def fit_line(self) -> str:
        """A line on how near the surrogate comes to the model."""
        if len(self) > 1:
            gap = np.abs(self._surrogates.predictions - self._outputs)
            return wording.batch_fit(self._surrogates.r2, gap)
        output = self.subject.output(self.label).removeprefix("the ")
        return f"{output[0].upper()}{output[1:]}: {wording.row_fit(self.prediction, self.surrogate, self.r2)}"

    def _position(self, position: int) -> int:
        if not -len(self) <= operator.index(position) < len(self):
            raise IndexError(f"There is no position {position} among {counted(len(self), 'explained row')}.")
        return position % len(self)

    def _summary_position(self) -> int | None:
        if self.subject.labels and np.ptp(self._explained) == 0:
            return int(self._explained[0])
        return 1 if len(self.subject.labels) == 2 else None

    def _named(self, positions: np.ndarray) -> pd.Index:
        return pd.Index(self.subject.labels or [None], tupleize_cols=False)[positions]

    def _per_row(self, name: str, values: Any) -> Any:
        return values.tolist()[0] if len(self) == 1 else pd.Series(values, index=self.rows, name=name)
