"""Schemas: what a table must look like, and checking that it does."""

import json
import os
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Protocol, cast

import pandas as pd

from nbkit.annotations import Table
from nbkit.data.columns.distributions import Distributions
from nbkit.data.columns.summaries import ColumnSummary, summarize_columns
from nbkit.data.frames import as_pandas, column_names, is_lazy, require_frame, without_attrs
from nbkit.data.lazy.passes import header
from nbkit.data.lazy.scanning import SAMPLE_ROWS, sample_of, scan
from nbkit.data.schema.lazy import lazy_violations
from nbkit.data.schema.rules import ColumnRule, Violation, violations_by_column
from nbkit.data.schema.training import training_violations
from nbkit.display import Displayable
from nbkit.errors import FormatError, InputError, counted, suggestion
from nbkit.files import PathLike, check_format_version, existing_file, write_text
from nbkit.plain import name_from_json, name_to_json

_FORMAT = 1


class SchemaError(InputError):
    """A table that breaks its schema. `violations` holds every broken rule."""

    def __init__(self, violations: list[Violation]) -> None:
        super().__init__(violations)
        self.violations = violations

    def __str__(self) -> str:
        head = f"The table breaks its schema in {counted(len(self.violations), 'way')}."
        lines = [f"- {violation}" for violation in self.violations]
        return "\n".join([f"{head} Correct the table, or relax the schema.", *lines])

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each violation: ``column, problem, rows, examples``."""
        return pd.DataFrame([vars(violation) for violation in self.violations])


class Schema(Displayable):
    """The columns that a table must have, and what each may hold.

    Parameters
    ----------
    columns : dict or list
        Maps each column's name to its kind (``numeric``, ``boolean``, ``date``, ``category``, ``text``,
        ``id`` or ``any``), or to a dict with any of ``kind``, ``min``, ``max``, ``values`` (those allowed),
        ``gaps`` (whether they are allowed) and ``unique``. A list only names the columns.
    extra : bool, default False
        Whether other columns are allowed.

    Examples
    --------
    >>> import nbkit as nk
    >>> nk.Schema({"age": {"kind": "numeric", "min": 0, "gaps": False}, "plan": "category"})
    Schema of 2 columns
      age: numeric, min=0, gaps=False
      plan: category
    """

    _view = "data.schema"

    def __init__(self, columns: Mapping[Any, Any] | Iterable[Hashable], *, extra: bool = False) -> None:
        if isinstance(as_pandas(columns), pd.DataFrame):
            raise InputError("To make a schema from a table, call Schema.infer(table).")
        if not pd.api.types.is_list_like(columns):
            raise InputError(f"A schema needs a dict of rules or a list of column names, not {columns!r}.")
        specs = columns if isinstance(columns, Mapping) else dict.fromkeys(columns, "any")
        self.columns = {name: ColumnRule.written(name, spec) for name, spec in specs.items()}
        self.extra = bool(extra)

    @classmethod
    def infer(cls, data: Table, *, ranges: bool = True) -> "Schema":
        """Describe a table: its columns, kinds and vocabularies, and where gaps occur.

        Parameters
        ----------
        data : DataFrame, or a dask frame
            The table that later ones must resemble.
        ranges : bool, default True
            Also demand that numbers stay within the range that they have here.
        """
        if is_lazy(data):
            return cls.from_summaries(scan(data, "Inferring a schema", sample=0).features(), ranges=ranges)
        return cls.from_summaries(summarize_columns(require_frame(data)), ranges=ranges)

    @classmethod
    def from_summaries(cls, summaries: Iterable[ColumnSummary], *, ranges: bool = True) -> "Schema":
        """Infer a schema from a table's column summaries."""
        return cls({summary.name: ColumnRule.inferred(summary, ranges) for summary in summaries})

    def updated(self, changes: Mapping[Any, Mapping[str, Any]]) -> "Schema":
        """Return a copy with some rules changed or added, as in ``{"age": {"max": 120}}``."""
        specs: dict[Any, Any] = {name: rule.to_state() for name, rule in self.columns.items()}
        for name, change in changes.items():
            specs[name] = specs.get(name, {}) | dict(change) if isinstance(change, Mapping) else change
        return Schema(specs, extra=self.extra)

    def violations(self, data: Table) -> list[Violation]:
        """List every rule that `data` breaks. The order of its columns is free."""
        data = as_pandas(data)
        names = column_names(header(data) if is_lazy(data) else require_frame(data))
        present = set(names)
        rules = {name: rule for name, rule in self.columns.items() if name in present}
        broken = (
            lazy_violations(data, rules)
            if is_lazy(data)
            else violations_by_column(without_attrs(data), rules)
        )
        extra = [name for name in names if name not in self.columns]
        found = []
        for name in self.columns:
            if name in present:
                found += broken[name]
            else:
                hint = suggestion(name, extra[:100])
                found.append(Violation(name, f"is missing. {hint}" if hint[:3] == "Did" else "is missing"))
        return found if self.extra else found + [Violation(name, "is not in the schema") for name in extra]

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each column: ``kind, min, max, values, gaps, unique``."""
        index = pd.Index(list(self.columns), name="column", tupleize_cols=False)
        return pd.DataFrame([vars(rule) for rule in self.columns.values()], index=index, dtype=object)

    def to_state(self) -> dict[str, Any]:
        """Return the schema as JSON data."""
        columns = [{"name": name_to_json(name)} | rule.to_state() for name, rule in self.columns.items()]
        return {"format": _FORMAT, "extra": self.extra, "columns": columns}

    @classmethod
    def from_state(cls, state: Any, what: str = "The stored schema") -> "Schema":
        """Undo `to_state`."""
        check_format_version(state.get("format") if isinstance(state, dict) else None, _FORMAT, what)
        try:
            specs = [{**column} for column in state["columns"]]
            columns = {name_from_json(spec.pop("name")): spec for spec in specs}
        except (KeyError, TypeError) as error:
            raise FormatError(f'{what} needs "columns": a list of objects, each with a "name".') from error
        return cls(columns, extra=state.get("extra", False))

    def save(self, path: PathLike) -> None:
        """Write the schema as a JSON file that people can edit."""
        write_text(path, json.dumps(self.to_state(), indent=2, ensure_ascii=False) + "\n")

    @classmethod
    def load(cls, path: PathLike) -> "Schema":
        """Read a file that `save` wrote."""
        content = existing_file(path).read_bytes()
        try:
            state = json.loads(content)
        except ValueError as error:
            raise FormatError(f"{path} is not a JSON schema file: {error}.") from error
        return cls.from_state(state, str(path))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Schema) and (self.columns, self.extra) == (other.columns, other.extra)

    def __repr__(self) -> str:
        lines = [f"Schema of {counted(len(self.columns), 'column')}{', others allowed' * self.extra}"]
        for name, rule in list(self.columns.items())[:60]:
            demands = rule.to_state()
            if rule.values is not None and len(rule.values) > 5:
                demands["values"] = [*rule.values[:4], f"{len(rule.values) - 4:,} more"]
            kind = demands.pop("kind")
            lines.append(f"  {name}: {', '.join([kind, *(f'{k}={v!r}' for k, v in demands.items())])}")
        rest = len(self.columns) - 60
        return "\n".join([*lines, f"  … and {rest:,} more"] if rest > 0 else lines)


class Trained(Protocol):
    """A `Model`, which this package cannot name."""

    distributions: Distributions


def check(data: Table, schema: Schema | Trained | Mapping[Any, Any] | PathLike) -> pd.DataFrame:
    """Return `data` if it meets the schema; otherwise raise one error that lists every violation.

    Parameters
    ----------
    data : DataFrame, or a dask frame
        The table to check.
    schema : Schema, Model, dict or path
        A schema, the dict to make one from, or a file that `Schema.save` wrote. A model demands its columns,
        readable and not emptied, and no more new categories than chance would bring.

    Examples
    --------
    >>> import pandas as pd, nbkit as nk
    >>> nk.check(pd.DataFrame({"age": [39, -1]}), {"age": {"min": 0}, "plan": "category"})
    Traceback (most recent call last):
    nbkit.data.schema.checking.SchemaError: The table breaks its schema in 2 ways. Correct the table, or relax ...
    - 'age': is below the minimum 0 in 1 row: row 1 (-1)
    - 'plan': is missing
    """
    table = data if is_lazy(data) else require_frame(data)
    if isinstance(known := getattr(schema, "distributions", None), Distributions):
        rows = sample_of(table, SAMPLE_ROWS).rows if is_lazy(table) else without_attrs(table)
        violations = Schema(known.names, extra=True).violations(rows) + training_violations(known, rows)
    elif isinstance(schema, str | os.PathLike):
        violations = Schema.load(schema).violations(table)
    else:
        violations = (schema if isinstance(schema, Schema) else Schema(cast(Any, schema))).violations(table)
    if violations:
        raise SchemaError(violations)
    return data
