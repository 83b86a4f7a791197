"""How one column moves a model's predictions overall: partial dependence, or accumulated local effects."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nbkit.data.columns.words import words_of
from nbkit.data.levels import conditions
from nbkit.data.levels.columns import CategoryColumn, Column
from nbkit.data.levels.encoding import EncodedRows, Encoding
from nbkit.data.levels.sampling import draw_rows
from nbkit.data.profile.relations import Target
from nbkit.display import Plottable
from nbkit.errors import InputError, counted, listing

PARTIAL_DEPENDENCE, LOCAL_EFFECTS = "partial dependence", "accumulated local effects"
_MOST_NUMBERS, _MOST_CATEGORIES = 24, 30
_MOST_ROWS, _AVERAGED_ROWS, _CELLS_AT_ONCE = 2**12, 2**9, 2**21
# The share of a column's variance that another must explain to be related to it, and to all but fix it.
_RELATED, _FIXED = 0.1, 0.9
_SENTENCE_WORDS = 6


@dataclass(frozen=True, eq=False, repr=False)
class Effect(Plottable):
    """What `Model.effects` returns: the average prediction at each value of one column.

    Attributes
    ----------
    column : column name
        The column that is varied.
    label : class or cluster
        The class whose probability is shown, or None for regression.
    output : str
        What is predicted, such as ``"probability of yes"``.
    method : str
        ``"partial dependence"``, or ``"accumulated local effects"`` for a column that moves with others.
    typical : float
        The average prediction for the rows as they are.
    ordered : bool
        Whether the values are numbers or dates, and not categories.
    notes : list of str
        What a reader should know, such as that some of the scored rows may not exist.

    Examples
    --------
    >>> import nbkit as nk
    >>> diabetes = nk.example("diabetes")
    >>> table = nk.train(diabetes, "target", learner="linear").effects("bmi", diabetes).to_frame()
    >>> list(table.columns), table["prediction"].is_monotonic_increasing
    (['value', 'prediction', 'rows'], True)
    """

    _view = "models.effect"

    column: Hashable
    label: Any
    output: str
    method: str
    typical: float
    ordered: bool
    notes: list[str]
    _table: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        """Return each ``value``, the average ``prediction`` there, and the ``rows`` at or nearest to it."""
        return self._table.copy()

    @property
    def title(self) -> str:
        """A heading that names the column and the output."""
        return f"How {conditions.title(self.column)} moves the {self.output}"

    def __repr__(self) -> str:
        table = self._table.to_string(index=False, float_format="{:.6g}".format)
        return "\n".join([f"{self.title} ({self.method})", table, *self.notes])


class EffectCurves:
    """The effect of the column at `position` on each of the `outputs`, over `data` or else over drawn rows."""

    def __init__(
        self,
        outputs: Callable[[pd.DataFrame], np.ndarray],
        encoding: Encoding,
        position: int,
        data: pd.DataFrame | None,
    ) -> None:
        self._outputs, self._encoding, self._position = outputs, encoding, position
        self._column = column = encoding.columns[position]
        _refuse_free_text(column)
        self._notes: list[str] = []
        if data is None:
            rows, (values, weights) = draw_rows(encoding, _AVERAGED_ROWS, 0), _training_values(column)
        else:
            rows = encoding.encode(data.sample(min(len(data), _MOST_ROWS), random_state=0))
            values, weights = column.encode(data[column.name].array), np.ones(len(data))
        self._grid, self._counts = self._grid_for(values, weights)
        plain = self._scored(rows)
        self._typical = plain.mean(axis=0)
        is_local = self._is_local(None if data is None else rows)
        self._method = LOCAL_EFFECTS if is_local else PARTIAL_DEPENDENCE
        self._curves = self._accumulated(rows, plain) if is_local else self._averaged(rows, plain)

    def most_moved(self) -> int:
        """The position of the output that the column moves most."""
        centred = self._curves - np.average(self._curves, axis=0, weights=self._counts)
        return int((self._counts @ np.abs(centred)).argmax())

    def effect(self, position: int, label: Any, output: str) -> Effect:
        """The effect on one output. With a `label`, that is a share between 0 and 1."""
        curve = self._curves[:, position] if label is None else np.clip(self._curves[:, position], 0, 1)
        table = pd.DataFrame(
            {"value": self._column.decode(self._grid), "prediction": curve, "rows": self._counts}
        )
        ordered, typical = not isinstance(self._column, CategoryColumn), float(self._typical[position])
        return Effect(self._column.name, label, output, self._method, typical, ordered, self._notes, table)

    def _grid_for(self, values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Choose the values to show, with any gap last, and count the rows of each."""
        if isinstance(self._column, CategoryColumn):
            counts = np.bincount(values.astype(np.intp), weights, len(self._column.counts))
            known = np.flatnonzero(counts[:-1])
            shown = np.sort(known[np.argsort(-counts[known], kind="stable")[:_MOST_CATEGORIES]])
            if not len(shown):
                raise InputError(f"data has no value of {listing([self._column.name])} that training saw.")
            if (labels := pd.Index([*self._column.values, np.nan])).dtype.kind == "f":
                shown = shown[labels.to_numpy()[shown].argsort()]
            if rest := round(counts.sum() - counts[shown].sum()):
                self._notes.append(f"Rare or unseen values are left out ({counted(rest, 'row')}).")
            return shown.astype(float), np.maximum(np.rint(counts[shown]), 1).astype(int)
        present = np.isfinite(values)
        grid = _spread_over(values[present])
        nearest = np.where(present, ((grid[1:] + grid[:-1]) / 2).searchsorted(values), len(grid))
        grid = grid if present.all() else np.r_[grid, np.nan]
        return grid, np.diff(np.rint(np.bincount(nearest, weights, len(grid)).cumsum()), prepend=0).astype(
            int
        )

    def _is_local(self, rows: EncodedRows | None) -> bool:
        """Decide whether rows may only be moved a little, and note where impossible ones are still scored."""
        name = listing([self._column.name])
        if len(self._encoding.columns) == 1:
            return False
        if rows is None:
            self._notes.append(
                f"The other columns were drawn independently. If {name} is correlated with them, the model has "
                "scored rows that cannot exist. Pass data= to use real rows."
            )
            return False
        shares = _related(self._encoding.frame(rows.values, rows.unknown), self._position, self._column)
        related, fixed = (listing(shares.index[shares >= least], 3) for least in (_RELATED, _FIXED))
        if not related:
            return False
        if isinstance(self._column, CategoryColumn) or np.isfinite(self._grid).sum() < 3:
            self._notes.append(
                f"{name} is correlated with {related}. Each row was given every value, so the model has scored "
                "rows that may not exist."
            )
            return False
        self._notes.append(
            f"{name} is correlated with {related}, so each row was moved only to the values next to its own."
            + f" Since {fixed} nearly fixes it, even those rows may not exist, and the two share one effect."
            * bool(fixed)
        )
        return True

    def _averaged(self, rows: EncodedRows, plain: np.ndarray) -> np.ndarray:
        """Give every value to each of some rows, which are picked evenly from the lowest output to the highest."""
        count = min(len(plain), _AVERAGED_ROWS)
        picked = np.argsort(plain[:, -1], kind="stable")[
            ((np.arange(count) + 0.5) * len(plain) / count).astype(int)
        ]
        moved = self._scored(rows, np.tile(picked, len(self._grid)), self._grid.repeat(count))
        return np.asarray(moved.reshape(len(self._grid), count, -1).mean(axis=1))

    def _accumulated(self, rows: EncodedRows, plain: np.ndarray) -> np.ndarray:
        """Add up the mean change over each interval of the grid, in the rows that lie in it (Apley and Zhu)."""
        grid, own = self._grid[np.isfinite(self._grid)], rows.values[self._position]
        present, gaps = np.flatnonzero(np.isfinite(own)), np.flatnonzero(~np.isfinite(own))
        upper = grid.searchsorted(own[present]).clip(1, len(grid) - 1)
        ends = self._scored(rows, np.tile(present, 2), np.r_[grid[upper - 1], grid[upper]])
        rises = pd.DataFrame(ends[len(present) :] - ends[: len(present)]).groupby(upper).mean()
        curves = rises.reindex(range(len(grid)), fill_value=0.0).cumsum().to_numpy(copy=True)
        reached = [np.interp(own[present], grid, curve).mean() for curve in curves.T]
        curves += plain[present].mean(axis=0) - reached
        if len(grid) == len(self._grid):
            return curves
        # A gap has no neighbours, so it is compared with the middle value.
        middle, gaps = len(grid) // 2, gaps if len(gaps) else present
        ends = self._scored(rows, np.tile(gaps, 2), np.repeat([grid[middle], np.nan], len(gaps)))
        return np.vstack([curves, curves[middle] + (ends[len(gaps) :] - ends[: len(gaps)]).mean(axis=0)])

    def _scored(
        self, rows: EncodedRows, at: np.ndarray | None = None, values: np.ndarray | None = None
    ) -> np.ndarray:
        """The outputs for the rows `at` these positions, with `values` in the column."""
        at = np.arange(len(rows.index)) if at is None else at
        parts, step = [], max(_CELLS_AT_ONCE // len(rows.values), 1)
        for start in range(0, len(at), step):
            copies = rows.take(at[start : start + step])
            if values is not None:
                copies.values[self._position] = values[start : start + step]
            parts.append(self._outputs(self._encoding.frame(copies.values, copies.unknown)))
        return np.concatenate(parts).astype(float).reshape(len(at), -1)


def _refuse_free_text(column: Column) -> None:
    if isinstance(column, CategoryColumn) and not column.complete:
        words = np.average([len(words_of(str(value))) for value in column.values], weights=column.counts[:-2])
        if words >= _SENTENCE_WORDS:
            raise InputError(
                f"{listing([column.name])} holds free text, which has no values to compare. "
                'To see which words matter, use nk.explain(model, rows, method="shapley").words().'
            )


def _training_values(column: Column) -> tuple[np.ndarray, np.ndarray]:
    """Values that stand for a column's training rows, and how many rows each stands for."""
    seen = np.flatnonzero(column.counts)
    if isinstance(column, CategoryColumn):
        return seen.astype(float), column.counts[seen]
    sizes = np.maximum(np.rint(column.counts[seen] / column.counts.sum() * _MOST_ROWS), 1).astype(int)
    values = [
        column.draw(level, (np.arange(size) + 0.5) / size)
        for level, size in zip(seen.tolist(), sizes, strict=True)
    ]
    return np.concatenate(values), (column.counts[seen] / sizes).repeat(sizes)


def _spread_over(values: np.ndarray) -> np.ndarray:
    """Pick among all but the outermost values: closely where there are many rows, and leaving no wide gap."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= _MOST_NUMBERS:
        return distinct
    low, high = np.quantile(values, [0.005, 0.995], method="nearest")
    if low < high:
        distinct, counts = (each[(low <= distinct) & (distinct <= high)] for each in (distinct, counts))
    # A value that most rows have still takes only one place.
    ranks = np.minimum(counts, max(np.sort(counts)[:-1].sum() // _MOST_NUMBERS, 1)).cumsum()
    along = sum((each - each[0]) / np.ptp(each) for each in (ranks, distinct))
    return np.unique(distinct[np.searchsorted(along, np.linspace(0, 2, _MOST_NUMBERS))])


def _related(rows: pd.DataFrame, position: int, column: Column) -> pd.Series:
    """The share of one column's variance that each of the others explains, the greatest first."""
    rows = rows[rows.iloc[:, position].notna().to_numpy()]
    own, others = rows.iloc[:, position], rows.drop(columns=[column.name])
    if own.nunique() < 2:
        return pd.Series(dtype=float)
    is_category = isinstance(column, CategoryColumn)
    target = Target(own, "classification") if is_category else Target(own.rank(), "regression")
    shares = [target.explained_by(other) for _, other in others.items()]
    return pd.Series(shares, others.columns).sort_values(ascending=False, kind="stable")
