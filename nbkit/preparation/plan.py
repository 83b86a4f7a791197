"""A fitted preparation: plain data that says what happens to each column, and applies it."""

from collections.abc import Hashable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from nbkit.data.columns.arrivals import is_strangely_empty
from nbkit.data.columns.blocks import frame_of
from nbkit.data.columns.values import gaps_in
from nbkit.data.frames import without_attrs
from nbkit.plain import name_from_json, name_to_json
from nbkit.preparation.encoders.base import ColumnEncoder, Surprises
from nbkit.preparation.encoders.categories import CategoryEncoder
from nbkit.preparation.encoders.dates import DateEncoder
from nbkit.preparation.encoders.numbers import NumberEncoder, NumberSteps
from nbkit.preparation.encoders.text.encoder import TextEncoder
from nbkit.preparation.encoders.text.model import TextModel
from nbkit.preparation.number_columns import NumberColumns
from nbkit.preparation.supervision import RowKeys

# Attributes of encoders, stored only where they are true.
_SINCE_FORMAT_2 = ("pools_gaps", "from_text", "has_spare")


@dataclass
class ColumnPlan:
    """What happens to one input column. `gaps` counts training rows, and a dropped column has no `encoder`."""

    name: Hashable
    kind: str
    gaps: int = 0
    dropped: str | None = None
    counter: bool = False
    zone: str | None = None
    encoder: ColumnEncoder | None = None
    indicator: bool = False
    estimated: bool = False  # Fitted on a lazy table that had too many distinct values to keep them all.

    @property
    def numbers(self) -> list[NumberSteps]:
        """The steps of its numeric features, which come first among its outputs."""
        return getattr(self.encoder, "numbers", [])

    @property
    def outliers(self) -> int:
        return getattr(self.encoder, "outliers", 0)

    @property
    def leaves_missing(self) -> bool:
        """Whether it is a categorical that some training rows lack, unless it has a spare category."""
        return isinstance(self.encoder, CategoryEncoder) and self.encoder.leaves_missing(self.gaps)

    @property
    def suffixes(self) -> list[str]:
        """What each output column adds to the input's name."""
        return (self.encoder.suffixes if self.encoder else []) + ["_missing"] * self.indicator

    @property
    def states(self) -> list[int | None]:
        """How many values each output column can take, or None where it is continuous."""
        return [*(self.encoder.states if self.encoder else ()), *[2] * self.indicator]

    @property
    def format(self) -> int:
        """The oldest format that can hold it."""
        own = getattr(self.encoder, "__dict__", {})
        return 2 if self.is_text or any(map(own.get, _SINCE_FORMAT_2)) else 1

    @property
    def is_text(self) -> bool:
        """Whether it is known by its words: as free text, or as untidy categories."""
        return isinstance(self.encoder, TextEncoder)

    def filled(self, column: pd.Series, surprises: Surprises, keys: RowKeys | None = None) -> list[Any]:
        """Return the output columns, numbers not yet binned or scaled. Training rows come with their `keys`."""
        if isinstance(self.encoder, TextEncoder):
            outputs, gaps = self.encoder.transform(column, surprises, keys)
        else:
            outputs, gaps = (
                self.encoder.transform(column, surprises) if self.encoder else ([], gaps_in(column))
            )
        if len(gaps) and gaps[0] and gaps.all():
            surprises.empty.append(self.name)
        return [*outputs, np.asarray(gaps, np.uint8)] if self.indicator else outputs

    def __getstate__(self) -> dict[str, Any]:
        """The fields of format 1, in its order. The ids of stored models are digests of these."""
        return {
            "name": self.name,
            "kind": self.kind,
            "gaps": self.gaps,
            "outliers": 0,
            "dropped": self.dropped,
            "counter": self.counter,
            "zone": self.zone,
            "numbers": [],
            "categories": None,
            "indicator": self.indicator,
            "estimated": self.estimated,
            **(self.encoder.stored_fields() if self.encoder else {}),
        }

    def __setstate__(self, fields: dict[str, Any]) -> None:
        numbers = fields["numbers"]
        self.name, self.kind, self.gaps = fields["name"], fields["kind"], fields["gaps"]
        self.dropped, self.counter, self.zone = fields["dropped"], fields["counter"], fields["zone"]
        self.indicator, self.estimated = fields["indicator"], fields.get("estimated", False)
        if "text" in fields:
            self.encoder = TextEncoder(numbers, fields["text"], fields["floors"])
        elif numbers and self.kind == "date":
            self.encoder = DateEncoder(numbers, zone=self.zone)
        elif numbers:
            self.encoder = NumberEncoder(numbers, fields["outliers"], self.kind == "boolean")
        else:
            self.encoder = fields["categories"]
        for key in _SINCE_FORMAT_2:
            if key in fields:
                setattr(self.encoder, key, fields[key])

    def to_state(self) -> dict[str, Any]:
        state = self.__getstate__()
        state["name"], state["gaps"] = name_to_json(self.name), int(self.gaps)
        state["numbers"] = [steps.to_state() for steps in state["numbers"]]
        if state["categories"]:
            state["categories"] = asdict(state["categories"])
        if "text" in state:
            state["text"], state["floors"] = state["text"].to_state(), list(state["floors"])
        if not self.estimated:
            del state["estimated"]
        return state

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        fields, column = dict(state), cls.__new__(cls)
        fields["name"] = name_from_json(state["name"])
        fields["numbers"] = [NumberSteps(**steps) for steps in state["numbers"]]
        fields["categories"] = state["categories"] and CategoryEncoder(**state["categories"])
        if "text" in state:
            fields["text"] = TextModel.from_state(state["text"])
        column.__setstate__(fields)
        return column


@dataclass
class Plan:
    """The plans of all input columns, fitted on `rows` rows, and the user's own fitted imputer, if any."""

    columns: list[ColumnPlan]
    rows: int
    imputer: Any = None

    @cached_property
    def used(self) -> list[ColumnPlan]:
        return [column for column in self.columns if column.encoder or column.indicator]

    @cached_property
    def sources(self) -> dict[Hashable, Hashable]:
        """Each output column's name, and the input column that it comes from."""
        return self.sources_named({column.name: column.name for column in self.used})

    def sources_named(self, names: dict[Hashable, Any]) -> dict[Hashable, Hashable]:
        """Name the outputs after `names`. scikit-learn refuses a mix, so if one name is text, all are."""
        pairs = [(names[column.name], suffix) for column in self.used for suffix in column.suffixes]
        if not any(suffix or isinstance(name, str) for name, suffix in pairs):
            return {name: name for name, _ in pairs}
        own = {name for name, suffix in pairs if not suffix and isinstance(name, str)}
        sources: dict[Hashable, Hashable] = {}
        for name, suffix in pairs:
            output = f"{name}{suffix}"
            while output in sources or (output in own and output != name):
                output += "_"
            sources[output] = name
        return sources

    @cached_property
    def _header(self) -> pd.Index:
        return pd.Index(list(self.sources), tupleize_cols=False)

    @cached_property
    def number_outputs(self) -> list[tuple[int, ColumnPlan, NumberSteps]]:
        """Each numeric feature's position among the outputs, its column and its steps."""
        found, start = [], 0
        for column in self.used:
            found += [(start + offset, column, steps) for offset, steps in enumerate(column.numbers)]
            start += len(column.suffixes)
        return found

    @property
    def spare_codes(self) -> dict[int, int]:
        """The code of each spare category, by its column's position among the outputs."""
        found, start = {}, 0
        for column in self.used:
            if isinstance(column.encoder, CategoryEncoder) and column.encoder.has_spare:
                found[start] = len(column.encoder.vocabulary)
            start += len(column.suffixes)
        return found

    def set_spares(self, wanted: bool) -> bool:
        """Return whether that changed any column."""
        has_changed = False
        for column in self.used:
            if isinstance(column.encoder, CategoryEncoder):
                has_changed |= column.encoder.has_spare != (wanted and column.leaves_missing)
                column.encoder.set_spare(wanted and column.leaves_missing)
        return has_changed

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_layout"}

    @cached_property
    def _layout(self) -> tuple[NumberColumns, list[tuple[int, ColumnPlan]]]:
        """The columns that are prepared together; and the others, each with the position of its first output."""
        names, steps, indicators, others, start = list[Hashable](), [], dict[int, int](), [], 0
        for column in self.used:
            if type(column.encoder) is NumberEncoder and not column.encoder.from_text:
                if column.indicator:
                    indicators[len(names)] = start + 1
                names.append(column.name)
                steps.append(column.encoder.numbers[0])
                start += 1 + column.indicator
            else:
                others.append((start, column))
                start += len(column.suffixes)
        return NumberColumns(names, steps, indicators), others

    def apply(self, rows: pd.DataFrame, surprises: Surprises, keys: RowKeys | None = None) -> pd.DataFrame:
        rows = without_attrs(rows)
        if self.imputer is None:
            numbers, others = self._layout
            block, outputs = numbers.prepared(rows, surprises)
            for start, column in others:
                outputs.update(enumerate(column.filled(rows[column.name], surprises, keys), start))
        else:
            block, outputs = np.zeros((0, len(rows))), dict(enumerate(self.filled(rows, surprises, keys)))
        for position, _, steps in self.number_outputs:
            if position in outputs:
                outputs[position] = steps.finished(outputs[position])
        if surprises.empty or surprises.infinite:
            empty, infinite = set(surprises.empty), set(surprises.infinite)
            surprises.infinite = [column.name for column in self.used if column.name in infinite]
            surprises.empty = [
                column.name
                for column in self.used
                if column.name in empty and is_strangely_empty(len(rows), column.gaps, self.rows)
            ]
        prepared = frame_of(block, outputs, rows.index)
        prepared.columns = self._header.view()
        return prepared

    def filled(self, rows: pd.DataFrame, surprises: Surprises, keys: RowKeys | None = None) -> list[Any]:
        """Return every output column, not yet binned or scaled."""
        rows = without_attrs(rows)
        outputs = [
            output for column in self.used for output in column.filled(rows[column.name], surprises, keys)
        ]
        if self.imputer is not None and len(rows):
            imputed = np.asarray(self.imputer.transform(self.imputer_input(outputs)), dtype=float)
            for position, values in zip(self._imputed_positions(), imputed.T, strict=True):
                outputs[position] = values
        return outputs

    def imputer_input(self, outputs: list[Any]) -> np.ndarray:
        """Stack the numeric features that have no fill of their own."""
        return np.column_stack([outputs[position] for position in self._imputed_positions()])

    def _imputed_positions(self) -> list[int]:
        return [position for position, _, steps in self.number_outputs if steps.fill is None]
