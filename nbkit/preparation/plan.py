"""A fitted preparation: plain data that says what happens to each column, and applies it."""

from collections.abc import Hashable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from nbkit.data.columns.arrivals import is_strangely_empty
from nbkit.data.columns.values import gaps_in
from nbkit.data.frames import without_attrs
from nbkit.plain import as_json, name_from_json, name_to_json
from nbkit.preparation.encoders.base import ColumnEncoder, Surprises
from nbkit.preparation.encoders.categories import CategoryEncoder
from nbkit.preparation.encoders.dates import DateEncoder
from nbkit.preparation.encoders.numbers import NumberEncoder, NumberSteps
from nbkit.preparation.encoders.text.encoder import TextEncoder
from nbkit.preparation.encoders.text.model import TextModel
from nbkit.preparation.supervision import RowKeys

_STORED = "name kind gaps outliers dropped counter zone numbers categories indicator estimated"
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
        return 2 if self.is_text or any(getattr(self.encoder, key, False) for key in _SINCE_FORMAT_2) else 1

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
        own = {"numbers": [], "categories": None, **(self.encoder.stored_fields() if self.encoder else {})}
        return {key: own[key] if key in own else getattr(self, key) for key in _STORED.split()} | own

    def __setstate__(self, fields: dict[str, Any]) -> None:
        numbers, outliers, self.encoder = fields["numbers"], fields["outliers"], fields["categories"]
        vars(self).update({key: fields[key] for key in fields.keys() & self.__dataclass_fields__.keys()})
        if "text" in fields:
            self.encoder = TextEncoder(numbers, fields["text"], fields["floors"])
        elif numbers and self.kind == "date":
            self.encoder = DateEncoder(numbers, zone=self.zone)
        elif numbers:
            self.encoder = NumberEncoder(numbers, outliers, self.kind == "boolean")
        for key in fields.keys() & _SINCE_FORMAT_2:
            setattr(self.encoder, key, fields[key])

    def to_state(self) -> dict[str, Any]:
        fields = self.__getstate__() | {"name": name_to_json(self.name)}
        return {key: as_json(value, _plain) for key, value in fields.items() if key != "estimated" or value}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        column = cls(name_from_json(state["name"]), state["kind"])
        numbers = [NumberSteps(**steps) for steps in state["numbers"]]
        categories = state["categories"] and CategoryEncoder(**state["categories"])
        text = {"text": TextModel.from_state(state["text"])} if "text" in state else {}
        column.__setstate__(
            state | text | {"name": column.name, "numbers": numbers, "categories": categories}
        )
        return column


def _plain(part: Any) -> Any:
    if isinstance(part, TextModel):
        return part.to_state()
    return asdict(part) if hasattr(part, "__dataclass_fields__") else part


@dataclass
class Plan:
    """The plans of all input columns, fitted on `rows` rows, and the user's own fitted imputer, if any."""

    columns: list[ColumnPlan]
    rows: int
    imputer: Any = None

    @cached_property
    def used(self) -> list[ColumnPlan]:
        return [column for column in self.columns if column.suffixes]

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

    def set_spares(self, wanted: bool) -> None:
        for column in self.used:
            if isinstance(column.encoder, CategoryEncoder):
                column.encoder.set_spare(wanted and column.leaves_missing)

    def apply(self, rows: pd.DataFrame, surprises: Surprises, keys: RowKeys | None = None) -> pd.DataFrame:
        outputs = self.filled(rows, surprises, keys)
        if surprises.empty:
            gaps = {column.name: column.gaps for column in self.used}
            surprises.empty = [
                name for name in surprises.empty if is_strangely_empty(len(rows), gaps[name], self.rows)
            ]
        for position, _, steps in self.number_outputs:
            outputs[position] = steps.finished(outputs[position])
        prepared = pd.DataFrame(dict(enumerate(outputs)), index=rows.index)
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
