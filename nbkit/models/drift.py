"""`Drift`: how new rows, and a model's predictions for them, differ from training."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import stdtr

from nbkit.data.columns.distributions import Distributions
from nbkit.data.columns.shifts import FALSE_ALARMS, Shift, shifts, short_number, training_rows
from nbkit.data.frames import is_lazy, require_columns, require_frame, without_attrs
from nbkit.data.lazy.passes import header
from nbkit.data.lazy.scanning import SAMPLE_ROWS, Sample, sample_of
from nbkit.display import Plottable
from nbkit.errors import InputError, counted, listing

Outputs = Callable[[pd.DataFrame], np.ndarray]
_SUMMARIZED_ROWS, _FEWEST_ROWS = 5000, 30
# The least move that matters, in standard deviations. A classifier that knows its training rows by heart gives a
# rare class less on fresh rows, so it needs more.
_LEAST_MOVE, _MORE_IF_MEMORIZED = 0.1, 0.3
_SHOWN = 10


@dataclass(frozen=True)
class OutputSummary:
    """The mean and the standard deviation of each of a model's outputs, over so many rows."""

    rows: int
    means: list[float]
    stds: list[float]

    @classmethod
    def of(cls, outputs: np.ndarray) -> Self:
        outputs = np.asarray(outputs, float).reshape(len(outputs), -1)
        return cls(len(outputs), outputs.mean(axis=0).tolist(), outputs.std(axis=0).tolist())

    @classmethod
    def of_training(cls, outputs: Outputs, X: pd.DataFrame) -> Self:
        """Summarize the outputs for a sample of the training rows."""
        return cls.of(outputs(X.iloc[np.random.default_rng(0).permutation(len(X))[:_SUMMARIZED_ROWS]]))

    def shift_to(self, new: "OutputSummary", labels: list[Any], chance: float) -> Shift:
        """Compare the means of the output that has moved most."""
        spread = np.maximum(self.stds, new.stds)
        moves = np.abs(np.subtract(new.means, self.means)) / np.where(spread > 1e-12, spread, np.inf)
        at = 1 if len(labels) == 2 else int(moves.argmax())
        fewest = min(self.rows, new.rows)
        tail = stdtr(fewest, -moves[at] / np.sqrt(1 / self.rows + 1 / new.rows))
        mean = self.means[at]
        sureness = min(self.stds[at] ** 2 / max(mean * (1 - mean), 1e-12), 1) if labels else 0.5
        least = _LEAST_MOVE + _MORE_IF_MEMORIZED * sureness**2
        drifted = fewest >= _FEWEST_ROWS and moves[at] >= least and 2 * tail * len(moves) < chance
        what = f"mean probability of {listing([labels[at]])}" if labels else "mean"
        detail = f"{what} {short_number(new.means[at], 3)}, was {short_number(self.means[at], 3)}"
        # Hellinger's distance between two normal distributions, to be on the columns' scale.
        return Shift(float(np.sqrt(-np.expm1(-(moves[at] ** 2) / 8))), bool(drifted), detail)


@dataclass(repr=False)
class Drift(Plottable):
    """What `Model.drift` returns. ``plot()`` draws the distances.

    Attributes
    ----------
    shifts : dict
        For each of the model's columns, its ``distance``, ``drifted`` and ``detail``.
    predictions : Shift or None
        The same for the model's predictions; ``None`` if they could not be compared, as `notes` then say.
    rows : int
        How many rows there were.
    trained : int or None
        How many rows training had.

    Examples
    --------
    >>> import nbkit as nk
    >>> rows, new = nk.split(nk.example("wine"), "target")
    >>> model = nk.train(rows, "target", learner="linear")
    >>> model.drift(new).columns, model.drift(new.assign(ash=new["ash"] * 1000)).columns
    ([], ['ash'])
    """

    _view = "models.drift"

    shifts: dict[Hashable, Shift]
    predictions: Shift | None
    rows: int
    notes: list[str]
    trained: int | None = None

    @property
    def columns(self) -> list[Hashable]:
        """The columns that have drifted, the furthest first."""
        frame = self.to_frame()
        return frame.index[frame["drifted"]].tolist()

    @property
    def drifted(self) -> bool:
        """Whether any column has drifted, or the predictions have."""
        return any(each and each.drifted for each in [*self.shifts.values(), self.predictions])

    def to_frame(self) -> pd.DataFrame:
        """A row per column, those that have drifted first: ``distance, drifted, detail``."""
        index = pd.Index(list(self.shifts), name="column", tupleize_cols=False)
        frame = pd.DataFrame(map(vars, self.shifts.values()), index)
        return frame.iloc[np.lexsort((-frame["distance"], ~frame["drifted"]))]

    @property
    def too_few_rows(self) -> bool:
        """Whether only a gross change could show, so that what has not drifted may still have changed."""
        return min(self.rows, self.trained or self.rows) < _FEWEST_ROWS

    @property
    def summary(self) -> str:
        """The verdict in a line."""
        moved = f"{len(self.columns) or 'none'} of {counted(len(self.shifts), 'column')} moved"
        if not self.too_few_rows:
            return f"{moved} in {counted(self.rows, 'row')}"
        rows = f"{self.rows}" if self.rows < _FEWEST_ROWS else f"{self.trained} in training"
        lead = f"too few rows ({rows}) to show any but a gross change"
        return f"{lead}; {moved} even so" if self.columns else lead

    @property
    def prediction_line(self) -> str:
        """What became of the predictions; empty if they could not be compared."""
        if self.predictions is None:
            return ""
        verdict = "moved" if self.predictions.drifted else "cannot be judged" if self.too_few_rows else "held"
        return f"The predictions {verdict}: {self.predictions.detail}."

    def __repr__(self) -> str:
        moved = self.columns
        lines = [f"  {name}: {self.shifts[name].detail}" for name in moved[:_SHOWN]]
        lines += [f"  … and {len(moved) - _SHOWN:,} more"] * (len(moved) > _SHOWN)
        return "\n".join(filter(None, [f"Drift: {self.summary}", *lines, self.prediction_line, *self.notes]))


@dataclass(frozen=True)
class DriftCheck:
    """What a model knows of its training, and how it scores rows. `time` is the column that it was split by."""

    distributions: Distributions
    summary: OutputSummary | None
    outputs: Outputs
    labels: list[Any]
    time: Hashable

    def of_table(self, data: Any) -> Drift:
        """Judge a table, by a sample if it is long."""
        if not is_lazy(data):
            return self.of_sample(Sample.of(without_attrs(require_frame(data)), 0, SAMPLE_ROWS))
        require_columns(header(data), self.distributions.names)
        return self.of_sample(sample_of(data[self.distributions.names], SAMPLE_ROWS))

    def of_sample(self, sample: Sample) -> Drift:
        names = self.distributions.names
        rows, chance = require_frame(sample.rows), FALSE_ALARMS / (len(names) + 1)
        require_columns(rows, names)
        notes = [f"This rests on a random {counted(len(rows), 'row')} of them."] * (len(rows) < sample.total)
        predictions = None
        if self.summary is None:
            notes.append(
                "This model keeps no summary of its predictions. To compare those too, train it again."
            )
        else:
            try:
                predictions = self.summary.shift_to(OutputSummary.of(self.outputs(rows)), self.labels, chance)
            except InputError as error:
                notes.append(f"The rows cannot be predicted. {error}")
        found = shifts(self.distributions, rows, chance, self.time)
        trained = training_rows(self.distributions)
        return Drift(dict(zip(names, found, strict=True)), predictions, sample.total, notes, trained)
