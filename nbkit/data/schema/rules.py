"""What a schema demands of one column, and the ways in which a column can break that."""

import math
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from nbkit.data.columns.blocks import map_columns
from nbkit.data.columns.kinds import as_meant, is_counter, kind_of
from nbkit.data.columns.summaries import ColumnSummary
from nbkit.data.columns.values import as_dates, as_labels, as_numbers, label_of, typed
from nbkit.data.frames import column_names
from nbkit.errors import InputError, counted, listing, unknown

_KINDS = ("numeric", "boolean", "date", "category", "text", "id", "any")
_MOST_INFERRED_VALUES = 1000
EXAMPLES = 3
REPEATS = "repeats a value"


@dataclass(frozen=True)
class Violation:
    """One broken rule. `examples` pairs the index labels of some of the `rows` with their values."""

    column: Hashable
    problem: str
    rows: int = 0
    examples: tuple[tuple[Hashable, Any], ...] = ()

    @classmethod
    def of(cls, column: pd.Series, problem: str, broken: np.ndarray) -> list["Violation"]:
        """The violation in those rows of `column` that are `broken`, if any are."""
        positions = np.flatnonzero(broken)
        first = column.iloc[positions[:EXAMPLES]]
        examples = tuple(zip(first.index.tolist(), first.tolist(), strict=True))
        return [cls(column.name, problem, len(positions), examples)] if len(positions) else []

    def __str__(self) -> str:
        line = f"{listing([self.column])}: {self.problem}"
        if not self.rows:
            return line
        shown = [f"row {listing([label])}{_aside(value)}" for label, value in self.examples]
        return f"{line} in {counted(self.rows, 'row')}: {', '.join(shown)}{', …' * (self.rows > len(shown))}"


@dataclass(frozen=True)
class ColumnRule:
    """The demands on one column. What is left at its default is not checked."""

    kind: str = "any"
    min: Any = None
    max: Any = None
    values: tuple[str, ...] | None = None
    gaps: bool = True
    unique: bool = False

    @classmethod
    def written(cls, name: Hashable, spec: Any) -> "ColumnRule":
        """Read a rule as users write it: a kind, or a dict of this class's fields."""
        if isinstance(spec, ColumnRule):
            return spec
        if isinstance(spec, str) and spec in _KINDS:
            return cls(spec)
        spec = {"kind": spec} if isinstance(spec, str) else spec
        where = f"for column {listing([name])}:"
        if not isinstance(spec, Mapping):
            raise InputError(
                f"Bad rule {where} write a kind, or a dict like {{'kind': 'numeric', 'min': 0}}."
            )
        keys = [field.name for field in fields(cls)]
        if strange := [key for key in spec if key not in keys]:
            raise unknown(f"rule {where}", strange[0], keys)
        rule = cls(**spec)
        if rule.kind not in _KINDS:
            raise unknown(f"kind {where}", rule.kind, _KINDS)
        try:
            return rule._normalized()
        except (TypeError, ValueError) as error:
            raise InputError(f"Bad rule {where} {error}.") from error

    @classmethod
    def inferred(cls, summary: ColumnSummary, ranges: bool) -> "ColumnRule":
        """Demand what the summarized column shows. Ids, counters and dates move on, so they get no range."""
        kind = kind_of(summary)
        if kind == "id" and as_meant(summary) is not summary:
            kind = "text"  # Amounts such as $1,200 may well repeat.
        gaps = summary.missing > 0
        if kind == "numeric" and ranges and not summary.infinite and not is_counter(summary):
            return cls(kind, summary.tally.values.item(0), summary.tally.values.item(-1), gaps=gaps)
        rule = cls("any" if kind == "empty" else kind, gaps=gaps)
        if kind == "category" and summary.distinct <= _MOST_INFERRED_VALUES:
            return replace(rule, values=tuple(label_of(value) for value in summary.values.sort_values()))
        return replace(rule, unique=kind == "id" and summary.exact and summary.distinct == summary.count)

    def to_state(self) -> dict[str, Any]:
        """Return the kind, and the demands that are made, as JSON data."""
        made = {key: value for key, value in vars(self).items() if value != getattr(ColumnRule, key)}
        return {"kind": self.kind} | made | ({} if self.values is None else {"values": list(self.values)})

    def violations(self, column: pd.Series) -> list[Violation]:
        """Check a column, or one chunk of it."""
        checks = self._checks(column, column.isna().to_numpy())
        return [each for problem, broken in checks for each in Violation.of(column, problem, broken)]

    def surely_admits(self, low: float, high: float, has_gaps: bool, is_boolean: bool) -> bool:
        """Whether the ends of a column of numbers are enough to show that it has no `violations`."""
        return (
            (self.kind in ("numeric", "any") or (self.kind == "boolean" and is_boolean))
            and self.values is None
            and not self.unique
            and (self.gaps or not has_gaps)
            and (self.min is None or low >= self.min)
            and (self.max is None or high <= self.max)
        )

    def _normalized(self) -> "ColumnRule":
        if not isinstance(self.gaps, bool) or not isinstance(self.unique, bool):
            raise TypeError("gaps and unique must be True or False")
        if self.values is not None and not pd.api.types.is_list_like(self.values):
            raise TypeError("values must be a list")
        values = self.values
        if values is not None:
            labels = [label_of(value) for value in values]
            values = tuple(sorted(labels) if isinstance(values, set | frozenset) else labels)
        if self.min is None and self.max is None:
            return replace(self, values=values)
        if self.kind not in ("numeric", "date", "any"):
            raise ValueError(f"min and max are for numbers and dates, not for the kind {self.kind!r}")
        kind = "date" if self.kind == "date" else "numeric"
        low, high = (None if bound is None else _bound(bound, kind) for bound in (self.min, self.max))
        if low is not None and high is not None and low > high:
            raise ValueError(f"min {low} is above max {high}")
        return replace(self, kind=kind, min=low, max=high, values=values)

    def _checks(self, column: pd.Series, gaps: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        if not self.gaps:
            yield "has gaps", gaps
        if self.kind in ("numeric", "date"):
            yield from self._range_checks(column, gaps)
        elif self.kind == "boolean":
            yield "is not true or false", ~gaps & ~np.isin(as_numbers(column, strict=False), [0, 1])
        elif self.kind == "text" and typed(column)[0] != "label":
            yield "is not text", ~gaps
        if self.values is not None:
            positions, labels = as_labels(column)
            strange = np.append(~pd.Index(labels, dtype=object).isin(self.values), False)[positions]
            met = [labels[position] for position in pd.unique(positions[strange])]
            yield f"has values that are not allowed ({listing(met, 5)})", strange
        if self.unique:
            yield REPEATS, ~gaps & typed(column)[1].duplicated().to_numpy()

    def _range_checks(self, column: pd.Series, gaps: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        is_date = self.kind == "date"
        values = as_dates(column, strict=False) if is_date else as_numbers(column, strict=False)
        unread = np.isnan(values) & ~gaps
        if unread.any():
            yield "is not a date" if is_date else "is not a number", unread
        elif not is_date and pd.api.types.infer_dtype(column) == "string":
            yield "holds numbers as text", ~gaps
        comparable: Any = np.datetime64 if is_date else float
        if self.min is not None:
            yield f"is below the minimum {self.min}", values < comparable(self.min)
        if self.max is not None:
            if is_date and len(self.max) == len("2024-12-31"):
                values = values.astype("datetime64[D]")  # The last day counts to its end.
            yield f"is above the maximum {self.max}", values > comparable(self.max)


def violations_by_column(
    data: pd.DataFrame, rules: Mapping[Hashable, ColumnRule]
) -> dict[Hashable, list[Violation]]:
    """Check each column of `data` that has a rule."""

    def of_column(name: Hashable, column: pd.Series) -> list[Violation]:
        return rules[name].violations(column) if name in rules else []

    def of_block(names: list[Hashable], block: np.ndarray) -> list[list[Violation]]:
        lows, highs = (each.reduce(block, axis=1).tolist() for each in (np.fmin, np.fmax))
        found, is_boolean = (
            zip(names, lows, highs, np.isnan(block).any(axis=1).tolist(), strict=True),
            block.dtype == bool,
        )
        return [
            []
            if name not in rules or rules[name].surely_admits(low, high, has_gaps, is_boolean)
            else of_column(name, data[name])
            for name, low, high, has_gaps in found
        ]

    return dict(zip(column_names(data), map_columns(data, of_column, of_block), strict=True))


def _bound(bound: Any, kind: str) -> Any:
    """Return a limit as JSON data: a number, or a date in ISO text."""
    if kind == "date":
        moment = as_dates(pd.Series([bound], dtype=object), strict=False)[0]
        if np.isnat(moment):
            raise ValueError(f"the limit {bound!r} is not a date like '2024-12-31'")
        return pd.Timestamp(moment).isoformat().removesuffix("T00:00:00")
    if not isinstance(bound, Real) or math.isnan(bound):
        raise ValueError(f"the limit {bound!r} is not a number")
    return None if math.isinf(bound) else np.asarray(bound).item()


def _aside(value: Any) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    return f" ({listing([value[:40] + '…' if isinstance(value, str) and len(value) > 40 else value])})"
