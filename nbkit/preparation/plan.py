"""A fitted preparation: plain data that says what happens to each column, and applies it."""

from collections.abc import Hashable
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nbkit.data.frames import name_from_json, name_to_json, without_attrs
from nbkit.data.values import as_dates, as_numbers
from nbkit.preparation.categories import CategorySteps
from nbkit.preparation.dates import date_part
from nbkit.preparation.numbers import NumberSteps


@dataclass
class Surprises:
    """What a transform met that the fitted steps do not cover."""

    unseen: dict[Hashable, list[str]] = field(default_factory=dict)
    infinite: list[Hashable] = field(default_factory=list)


@dataclass
class ColumnPlan:
    """What happens to one input column. `gaps` and `outliers` count training rows."""

    name: Hashable
    kind: str
    gaps: int = 0
    outliers: int = 0
    dropped: str | None = None
    counter: bool = False
    zone: str | None = None
    numbers: list[NumberSteps] = field(default_factory=list)
    categories: CategorySteps | None = None
    indicator: bool = False
    estimated: bool = False  # Fitted on a lazy table that had too many distinct values to keep them all.

    @property
    def suffixes(self) -> list[str]:
        """What each output column adds to the input's name."""
        numbers = [f"_{steps.part}" if steps.part else "" for steps in self.numbers]
        categories = self.categories.suffixes if self.categories else []
        return [*numbers, *categories, *["_missing"] * self.indicator]

    @property
    def states(self) -> list[int | None]:
        """How many values each output column can take, or None where it is continuous."""
        plain = 2 if self.kind == "boolean" else None
        states = [plain if steps.cuts is None else len(steps.cuts) + 1 for steps in self.numbers]
        if self.categories and self.categories.encode != "onehot":
            states.append(len(self.categories.vocabulary) + (self.categories.encode == "ordinal"))
        return states + [2] * (len(self.suffixes) - len(states))

    def filled(self, column: pd.Series, surprises: Surprises) -> list[Any]:
        """Return the output columns, the numeric ones first and not yet binned or scaled."""
        if self.categories:
            outputs, gaps, unseen = self.categories.apply(column)
            if unseen:
                surprises.unseen[self.name] = unseen
        elif self.numbers:
            features = self._features(column, surprises)
            outputs = [steps.filled(steps.fenced(x)) for steps, x in zip(self.numbers, features, strict=True)]
            gaps = np.isnan(features[0])
        else:
            outputs, gaps = [], column.isna().to_numpy()
        return [*outputs, gaps.astype(np.uint8)] if self.indicator else outputs

    def _features(self, column: pd.Series, surprises: Surprises) -> list[np.ndarray]:
        if self.kind == "date":
            dates = as_dates(column, self.zone)
            return [date_part(dates, str(steps.part)) for steps in self.numbers]
        values = as_numbers(column)
        if (infinite := np.isinf(values)).any():
            surprises.infinite.append(self.name)
            values = np.where(infinite, np.nan, values)
        return [values]

    def to_state(self) -> dict[str, Any]:
        state = asdict(self) | {"name": name_to_json(self.name)}
        return {key: value for key, value in state.items() if key != "estimated" or value}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "ColumnPlan":
        nested: dict[str, Any] = {
            "name": name_from_json(state["name"]),
            "numbers": [NumberSteps(**steps) for steps in state["numbers"]],
            "categories": state["categories"] and CategorySteps(**state["categories"]),
        }
        return cls(**(state | nested))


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

    def apply(self, rows: pd.DataFrame, surprises: Surprises) -> pd.DataFrame:
        outputs = self.filled(rows, surprises)
        for position, _, steps in self.number_outputs:
            outputs[position] = steps.finished(outputs[position])
        prepared = pd.DataFrame(dict(enumerate(outputs)), index=rows.index)
        prepared.columns = self._header.view()
        return prepared

    def filled(self, rows: pd.DataFrame, surprises: Surprises) -> list[Any]:
        """Return every output column, not yet binned or scaled."""
        rows = without_attrs(rows)
        outputs = [output for column in self.used for output in column.filled(rows[column.name], surprises)]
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
