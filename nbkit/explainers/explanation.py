"""Why a model gave its predictions: what the explanations of every method have in common."""

import operator
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from nbkit.compat.pandas import TEXT, with_usual_text
from nbkit.data.levels import conditions
from nbkit.data.levels.encoding import EncodedRows, Encoding
from nbkit.display import Plottable
from nbkit.errors import InputError, counted, require_whole, unknown
from nbkit.explainers import wording
from nbkit.explainers.parts import Bar, Parts, Waterfall
from nbkit.explainers.words import FILLER, Words
from nbkit.files import PathLike, write_text

_WORDS_NAMED, _LEAST_WORD_SHARE, _SHORT_TEXT = 3, 0.3, 24
_MOST_REASONS = 1000
_FORMULA_STARTS = tuple("=+-@\t\r")


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(Plottable):
    """The explanation of one row or of many. `explain` returns it; ``explanation[i]`` is that of one row.

    Each of a row's values gets an amount: how far it moves the output from `base`, that of a typical row, in
    the units of `scale`. LIME calls the amount an effect, and the method ``"shapley"`` a contribution.

    ``plot()`` draws one row as a waterfall, and many as a beeswarm. For many, ``plot(kind="importance")`` draws
    bars, and ``plot(column="age")`` that column's amounts against its values. ``features=`` limits the lines.

    Examples
    --------
    >>> import nbkit as nk
    >>> iris = nk.example("iris")
    >>> explanation = nk.explain(nk.train(iris, "target"), iris, features=2)
    >>> len(explanation), explanation[0].label
    (150, 'setosa')
    >>> list(explanation.reasons(1).columns)
    ['reason_1', 'strength_1']
    """

    _view = "explainers.explanation"
    method: ClassVar[str]
    amount_name: ClassVar[str]

    subject: wording.Subject
    rows: pd.Index
    scale: str
    _explained: np.ndarray  # For each row, the position in `subject.labels` of the class that is explained.
    _predicted: np.ndarray  # Likewise, of the class that the model predicts.
    _label_given: bool
    _opposed: bool  # Whether there are two classes, and one's output is a constant less the other's.
    _outputs: np.ndarray
    _encoding: Encoding
    _encoded: EncodedRows
    _parts: Parts
    _words: Words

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
    def base(self) -> float | pd.Series:
        """The output for a typical row, in the units of `scale`."""
        return self._per_row("base", self._parts.bases)

    @property
    def notes(self) -> list[str]:
        """What a reader should know before trusting the explanation."""
        raise NotImplementedError

    @property
    def method_line(self) -> str:
        """A line that says how the amounts were found."""
        raise NotImplementedError

    @property
    def unexplained_line(self) -> str:
        """A sentence that says so if the amounts fall far short of the distance from `base`; otherwise empty."""
        return ""

    def to_frame(self) -> pd.DataFrame:
        """Return a line per row and feature, each row's largest amount first."""
        raise NotImplementedError

    def reasons(self, n: int = 3) -> pd.DataFrame:
        """Return a line per row with what speaks most for its label: ``reason_1``, ``strength_1``, and so on.

        A strength is the effect or the contribution. A row with fewer reasons has gaps. For a predicted number,
        the reasons are those that move it to its own side of `base`, so below that their strengths are negative.

        Parameters
        ----------
        n : int, default 3
            How many reasons a row gets at most.
        """
        n, parts = require_whole("n", n, 1, _MOST_REASONS), self._parts
        sides = np.where((self._ends() < parts.bases) & (not self.subject.labels), -1, 1)
        # Rounding leaves tiny amounts on columns that the model ignores.
        least = 1e-9 * np.abs(parts.amounts).max(axis=1, keepdims=True)
        speaks = parts.known & (sides[:, None] * parts.amounts > least)
        places = speaks.cumsum(axis=1) - 1
        rows, slots = np.nonzero(speaks & (places < n))
        texts, strengths = np.full((n, len(self)), None), np.full((n, len(self)), np.nan)
        # A spreadsheet would run a cell that starts like a formula.
        said = [
            f"“{text}”" if text.startswith(_FORMULA_STARTS) else text for text in self._texts(rows, slots)
        ]
        texts[places[rows, slots], rows], strengths[places[rows, slots], rows] = (
            said,
            parts.amounts[rows, slots],
        )
        columns: dict[str, Any] = {}
        for place in range(n):
            columns[f"reason_{place + 1}"] = pd.array(texts[place], dtype=TEXT)
            columns[f"strength_{place + 1}"] = strengths[place]
        return with_usual_text(pd.DataFrame(columns, self.rows))

    def words(self) -> pd.DataFrame:
        """Return the words that drove each text: ``row, feature, word, strength``, the strongest first.

        A positive strength speaks for the row's label. Strengths rank the words of one text, and do not add up.
        """
        labels, names = self.rows.to_flat_index(), self._encoding.names
        lines = [
            (labels[row], names[at], *pair)
            for (row, at), pairs in sorted(self._words.items())
            for pair in pairs
        ]
        return pd.DataFrame(lines, columns=["row", "feature", "word", "strength"])

    def amounts(self) -> pd.DataFrame:
        """Return the effects or contributions as a table: a line per row, and a column per feature.

        With two classes, a positive amount always favours `summary_label`. A feature that was left out is a gap.
        """
        parts, table = self._parts, np.full(self._values.shape, np.nan)
        rows, slots = np.nonzero(parts.known)
        table[rows, parts.columns[rows, slots]] = parts.amounts[rows, slots] * self._signs()[rows] + 0.0
        return pd.DataFrame(table, self.rows, self._encoding.names.rename("feature"))

    def dependence(self, column: Hashable) -> pd.DataFrame:
        """Return each row's ``value`` of one column, beside its effect or contribution as in `amounts`.

        A column of text also gets each row's leading ``word``.

        Parameters
        ----------
        column : column name
            One of the model's features.
        """
        if not pd.api.types.is_hashable(column) or column not in self._encoding.names:
            raise unknown("feature", column, self._encoding.names)
        position = self._encoding.names.get_loc(column)
        amounts = self.amounts().iloc[:, position].to_numpy()
        table = {"value": self._values.iloc[:, position].array, self.amount_name: amounts}
        if any(at == position for _, at in self._words):
            own = enumerate(amounts * self._signs())
            table["word"] = [
                next(iter(self._leading_words(row, position, amount)), None) for row, amount in own
            ]
        return pd.DataFrame(table, self.rows)

    def summary(self) -> pd.DataFrame:
        """Return a line per feature, the most important first.

        `importance` is the mean size of its `amounts`, counting 0 in a row whose explanation leaves the feature
        out. `rows` counts those that have it; `low`, `median` and `high` are the 5th, 50th and 95th
        percentiles of their amounts.
        """
        amounts = self.amounts().dropna(axis=1, how="all")
        low, median, high = np.nanpercentile(amounts.to_numpy(), [5, 50, 95], axis=0).reshape(3, -1)
        columns = {"importance": amounts.abs().sum() / len(self), "low": low, "median": median, "high": high}
        table = pd.DataFrame(columns | {"rows": amounts.count()})
        return table.sort_values("importance", ascending=False, kind="stable")

    @property
    def summary_label(self) -> Hashable | None:
        """The class that positive amounts in `summary` favour, or None if that is each row's own class."""
        position = self._summary_position()
        return None if position is None else self.subject.labels[position]

    def waterfall(self, features: int | None = None, row: int | None = None) -> Waterfall:
        """Return one row's steps from `base` to its output, as the displays show them.

        Parameters
        ----------
        features : int, default None
            How many steps to keep. One more bar holds all that is left.
        row : int, default None
            Among many rows, the position of one. Its steps then favour `summary_label`, as the batch does.
        """
        if row is None and len(self) > 1:
            raise InputError(f"This explains {len(self):,} rows. Pick one first, as in explanation[0].")
        features = None if features is None else require_whole("features", features, 1)
        at, parts = self._position(row or 0), self._parts
        slots = np.flatnonzero(parts.columns[at] >= 0)[:features]
        sign, start, end = self._signs()[at], parts.bases[at], self._ends()[at]
        position, prediction = self._explained[at], self._outputs[at]
        if sign < 0:
            whole = float(self.scale in wording.SHARES)
            start, end, position = whole - start, whole - end, 1 - position
            prediction = self.subject.is_share - prediction
        amounts = sign * parts.amounts[at, slots] + 0.0
        texts, errors = self._texts(np.full(len(slots), at), slots), parts.errors[at, slots].tolist()
        steps = [
            Bar(*step) for step in zip(texts, amounts.tolist(), errors, parts.known[at, slots], strict=True)
        ]
        name = self._rest_name(len(self._encoding.names) - len(slots))
        rest = None if name is None else Bar(name, float(end - start - amounts.sum()))
        label = self.subject.labels[position] if self.subject.labels else None
        return Waterfall(label, float(start), steps, rest, float(end), float(prediction))

    def sentences(self) -> list[str]:
        """Say in a sentence what each value of the one row does, the strongest first."""
        fall = self.waterfall()
        return [wording.sentence(step, self.subject, self.scale, fall.label) for step in fall.steps]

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
        return self._take(np.array(picked))

    def __repr__(self) -> str:
        if len(self) > 1:
            lines = [
                self.unexplained_line,
                self.summary().to_string(float_format="{:.4g}".format, max_rows=25),
            ]
        else:
            fall = self.waterfall(wording.STEPS_SHOWN)
            width = max(len(bar.text) for bar in fall.bars)
            amounts = zip(fall.bars, wording.changes(fall, self.scale), strict=True)
            lines = [wording.journey(fall, self.subject, self.scale), self.unexplained_line]
            lines += [f"  {bar.text:<{width}}  {amount}" for bar, amount in amounts]
        return "\n".join([self.title, *filter(None, lines), self.footer, *self.notes])

    @property
    def title(self) -> str:
        """A heading that names the rows and the output."""
        if len(self) > 1:
            return f"What drives {self.subject.output(self.summary_label)} in {counted(len(self), 'row')}"
        return f"Row {self.rows[0]}: {self.subject.verdict(self.label, self.predicted, self.prediction)}"

    @property
    def footer(self) -> str:
        """The method and, for many rows, the units of the amounts."""
        measure = self.subject.measure(self.scale, self.summary_label)
        return f"{self.method_line}{f', in {measure}' if len(self) > 1 else ''}."

    @cached_property
    def _values(self) -> pd.DataFrame:
        """The rows' raw values. For one row, building a frame takes longer than LIME does."""
        return self._encoding.frame(self._encoded.values, self._encoded.unknown)

    def _ends(self) -> np.ndarray:
        """Each row's output in the units of `scale`."""
        return self._outputs

    def _rest_name(self, hidden: int) -> str | None:
        """Name the bar for all that the shown steps leave, when so many features are `hidden`."""
        return counted(hidden, "other column") if hidden else None

    def _plain_texts(self, rows: np.ndarray, slots: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _texts(self, rows: np.ndarray, slots: np.ndarray) -> list[str]:
        """Spell these parts. A long text is named by the words that push the way that it does as a whole."""
        texts, columns = self._plain_texts(rows, slots).tolist(), self._parts.columns[rows, slots]
        for at, key in enumerate(zip(rows.tolist(), columns.tolist(), strict=True)) if self._words else ():
            words = self._leading_words(*key, self._parts.amounts[rows[at], slots[at]])
            if words and len(self._values.iat[key]) > _SHORT_TEXT:
                texts[at] = conditions.mentions(self._encoding.names[key[1]], words)
        return list(texts)

    def _leading_words(self, row: int, position: int, amount: float) -> list[str]:
        alike = [
            (word, abs(size)) for word, size in self._words.get((row, position), ()) if size * amount > 0
        ]
        alike = [pair for pair in alike if pair[0] not in FILLER] or alike
        return [word for word, size in alike[:_WORDS_NAMED] if size >= _LEAST_WORD_SHARE * alike[0][1]]

    def _lines(self) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
        """The row and the slot of each line of `to_frame`, and its first columns."""
        rows, slots = np.nonzero(self._parts.columns >= 0)
        lead = {
            "row": self.rows.to_flat_index()[rows],
            "label": self._named(self._explained)[rows],
            "feature": self._encoding.names[self._parts.columns[rows, slots]],
        }
        return rows, slots, lead

    def _take(self, at: np.ndarray) -> Self:
        place = {old: new for new, old in enumerate(at.tolist())}
        return replace(
            self,
            rows=self.rows[at],
            _explained=self._explained[at],
            _predicted=self._predicted[at],
            _outputs=self._outputs[at],
            _encoded=self._encoded.take(at),
            _parts=self._parts.take(at),
            _words={
                (place[row], column): pairs for (row, column), pairs in self._words.items() if row in place
            },
        )

    def _position(self, position: int) -> int:
        if not -len(self) <= operator.index(position) < len(self):
            raise IndexError(f"There is no position {position} among {counted(len(self), 'explained row')}.")
        return position % len(self)

    def _summary_position(self) -> int | None:
        if self._opposed and len(self) > 1 and not self._label_given:
            return 1
        return int(self._explained[0]) if self.subject.labels and np.ptp(self._explained) == 0 else None

    def _signs(self) -> np.ndarray:
        """-1 for each row whose label is the opposite of `summary_label`, and otherwise 1."""
        position = self._summary_position()
        return np.ones(len(self)) if position is None else np.where(self._explained == position, 1.0, -1.0)

    def _named(self, positions: np.ndarray) -> pd.Index:
        return pd.Index(self.subject.labels or [None], tupleize_cols=False)[positions]

    def _per_row(self, name: str, values: Any) -> Any:
        return values.tolist()[0] if len(self) == 1 else pd.Series(values, index=self.rows, name=name)
