"""Settles how to hold a table's rows out: from the arguments, from what `split` recorded, or from the rows."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from nbkit.data.frames import group_labels, require_column, without_attrs
from nbkit.data.lazy.hashing import row_hashes
from nbkit.data.lazy.passes import header
from nbkit.data.splitting.copies import compared_columns
from nbkit.data.splitting.detection import Evidence, date_columns, detect, id_columns, time_values
from nbkit.data.splitting.structure import PartRecord, Structure, packed
from nbkit.errors import InputError, listing, warn

KINDS = ("time", "groups", "copies")
# Beyond this, the record on a part names its columns and does not repeat them.
_MOST_RECORDED_ROWS = 1_000_000


@dataclass(frozen=True, eq=False)
class Holdout:
    """A `structure`, with each row's time (NaN if unknown) and the number of its group or of its set of copies."""

    structure: Structure = field(default_factory=Structure)
    times: np.ndarray | None = None
    members: np.ndarray | None = None
    is_new: bool = False  # Found just now, so the user has yet to hear of it.

    def take(self, rows: np.ndarray) -> Self:
        times, members = (None if each is None else each[rows] for each in (self.times, self.members))
        return replace(self, times=times, members=members)

    def announce(self) -> None:
        """Warn of a choice that was just made for the user."""
        if self.is_new:
            warn(self.structure.line())

    def record_on(self, part: pd.DataFrame, record: PartRecord) -> pd.DataFrame:
        """Give `part`, whose rows these are, the record of how it was split."""
        codes: dict[str, Any] = {}
        structure = self.structure
        if self.times is not None and len(part) <= _MOST_RECORDED_ROWS:
            codes["time"] = pd.factorize(self.times, sort=True)[0] + 1
        if "groups" in structure.kinds and (len(part) <= _MOST_RECORDED_ROWS or structure.groups is None):
            codes["groups"] = self.members
        part = part.copy(deep=False)
        part.attrs = replace(record, rows=packed(part, record.target, codes) if codes else {}).attrs(
            part.attrs
        )
        return part


def stated_structure(
    columns: Any, record: PartRecord | None, target: Hashable, time: Any, groups: Any
) -> Structure:
    """What the arguments say and, where they are ``None``, what the `record` does."""
    structure = record.structure if record else Structure()
    if record and record.target != target:
        structure = replace(structure, tried=())
    for kind, given, replaced in (("time", time, ["time"]), ("groups", groups, ["groups", "copies"])):
        if given is None:
            continue
        structure = structure.without(*replaced)
        off = tuple(each for each in structure.off if each not in replaced)
        if given is False:
            structure = replace(structure, off=(*off, *replaced))
        else:
            name: Any = {kind: _column_name(columns, kind, given, target)}
            structure = replace(structure.without("copies"), off=off, why="", **name)
            structure = replace(structure, kinds=(*structure.kinds, kind))
    return structure


def open_kinds(structure: Structure, record: PartRecord | None, target: Hashable) -> list[str]:
    """The kinds that the rows have yet to be examined for."""
    known = [*structure.off, *["copies"] * bool(record and record.target == target)]
    return [] if structure.kinds else [kind for kind in KINDS if kind not in known]


def examined(structure: Structure, evidence: Evidence, target: Hashable, kinds: Collection[str]) -> Structure:
    """`structure` with what the evidence shows."""
    if finding := detect(evidence, target, kinds, structure.tried):
        names: Any = {finding.kind: finding.column}
        if finding.kind == "copies":
            names = {"compared": tuple(compared_columns(evidence.sample, target))}
        return replace(structure, kinds=(finding.kind,), why=finding.why, **names)
    dates = date_columns(evidence.sample, target) if "time" in kinds else []
    ids = id_columns(evidence.sample, target) if "groups" in kinds else []
    return replace(structure, tried=tuple(dict.fromkeys([*structure.tried, *dates, *ids])))


def settle_holdout(
    data: pd.DataFrame, target: Hashable, time: Any, groups: Any, kinds: Collection[str] = KINDS
) -> Holdout:
    """How to hold out rows of a table in memory. Only the `kinds` given are looked for in the rows."""
    record, table = PartRecord.of(data), with_index_columns(data)
    structure, is_new = stated_structure(table, record, target, time, groups), False
    if kinds := [kind for kind in open_kinds(structure, record, target) if kind in kinds]:
        structure = examined(structure, Evidence.of(table), target, kinds)
        is_new = bool(structure.kinds)
    arrays: dict[str, Any] = {}
    for kind in structure.kinds:
        given = {"time": time, "groups": groups}.get(kind)
        arrays[kind] = _row_values(table, kind, structure, given, record)
        if arrays[kind] is None:
            _warn_of_loss(structure, kind)
            structure = structure.without(kind)
    return Holdout(structure, arrays.get("time"), arrays.get("groups", arrays.get("copies")), is_new)


def lazy_structure(data: Any, target: Hashable, time: Any, groups: Any) -> Structure:
    """What the arguments and the record say of a dask frame, whose time and groups must be columns."""
    if not pd.api.types.is_hashable(groups):
        raise InputError("On a lazy table, groups must be the name of a column.")
    structure = stated_structure(header(data), PartRecord.of(data), target, time, groups)
    for kind in ("time", "groups"):
        if kind in structure.kinds and getattr(structure, kind) not in header(data).columns:
            _warn_of_loss(structure, kind)
            structure = structure.without(kind)
    return structure


def _warn_of_loss(structure: Structure, kind: str) -> None:
    warn(
        f"This table was split {structure.how}, but its rows can no longer be matched with that. "
        f"Keep the column, or pass {kind}=."
    )


def with_index_columns(data: pd.DataFrame) -> pd.DataFrame:
    """The table with the named levels of its index as columns. An unnamed index of dates is called ``index``."""
    table = without_attrs(data)
    for level, name in enumerate(data.index.names):
        if name is None and isinstance(data.index, pd.DatetimeIndex | pd.PeriodIndex):
            name = "index"
        if name is not None and name not in table.columns:
            table = table.copy(deep=False)
            table[name] = data.index.get_level_values(level)
    return table


def required_times(column: pd.Series) -> np.ndarray:
    """`time_values`, or an error for a column that has no order."""
    if (times := time_values(column)) is None:
        raise InputError(
            f"The time column {listing([column.name])} holds text such as {listing(column.dropna()[:1])}. "
            "It must hold dates, numbers or ordered categories: convert it with pandas.to_datetime."
        )
    return times


def _column_name(columns: pd.DataFrame, kind: str, given: Any, target: Hashable) -> Hashable:
    """The column that an argument names; ``None`` for an array of groups."""
    is_name = pd.api.types.is_hashable(given) and (given in columns or not pd.api.types.is_list_like(given))
    if kind == "groups" and not is_name:
        return None
    if given is True:
        raise InputError(f"{kind} takes a column's name, False, or None to decide from the table; not True.")
    name = require_column(columns, given, f"{kind} column").name
    if kind == "groups" and name == target:
        raise InputError("groups cannot be the target: every fold would hold out classes it never saw.")
    return name


def _row_values(table: pd.DataFrame, kind: str, structure: Structure, given: Any, record: Any) -> Any:
    if kind == "copies":
        return pd.factorize(
            row_hashes(table[[name for name in structure.compared if name in table.columns]])
        )[0]
    if kind == "groups" and given is not None:
        return group_labels(table, given)
    if (name := getattr(structure, kind)) is not None and name in table.columns:
        return required_times(table[name]) if kind == "time" else _found_groups(table[name])
    codes = record and record.codes(kind, table)
    return np.where(codes, codes, np.nan) if kind == "time" and codes is not None else codes


def _found_groups(column: pd.Series) -> np.ndarray:
    """A row without an id is a group of its own."""
    codes = pd.factorize(column, sort=True)[0]
    return np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)
