"""How a table's rows depend on each other, and the record of that which `split` leaves on its parts."""

import base64
import zlib
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from nbkit.data.columns.summaries import ColumnSummary
from nbkit.data.columns.targets import Task, infer_task, task_of
from nbkit.data.frames import is_lazy
from nbkit.data.lazy.hashing import value_hashes
from nbkit.data.lazy.passes import header
from nbkit.errors import listing
from nbkit.plain import name_from_json, name_to_json

KEY = "holdout"
_MOST_TASK_VALUES = 20


@dataclass(frozen=True)
class Structure:
    """What holding out must respect.

    Attributes
    ----------
    kinds
        Those of ``"time"``, ``"groups"`` and ``"copies"`` that apply. With none, rows are independent.
    time, groups
        The columns, where they have names.
    why
        The evidence, if nbkit found this by itself.
    off, tried
        The kinds that the user switched off, and the columns that were examined and showed nothing.
    compared
        The columns in which copies agree.
    """

    kinds: tuple[str, ...] = ()
    time: Hashable = None
    groups: Hashable = None
    why: str = ""
    off: tuple[str, ...] = ()
    tried: tuple[Hashable, ...] = ()
    compared: tuple[Hashable, ...] = ()

    @property
    def how(self) -> str:
        """How rows are held out, as words that follow "held out"."""
        time, groups = ("" if name is None else f" ({listing([name])})" for name in (self.time, self.groups))
        if {"time", "groups"} <= set(self.kinds):
            return f"by time{time} and group{groups}, so only later rows of new groups are scored"
        if "time" in self.kinds:
            return f"by time{time}, so only later rows are scored"
        if "groups" in self.kinds:
            return f"by group{groups}, so only new groups are scored"
        return "at random, each together with its copies" if self.kinds else "at random"

    def line(self, rows: str = "Rows", call: str = "") -> str:
        """How some `rows` were held out and, if that was chosen for the user, why and how to undo it.

        `call` names the function that can undo it, where that is not the one that gave the score.
        """
        undo = ("time=False" if "time" in self.kinds else "groups=False") + (call and f" to {call}")
        choice = f" That is because {self.why}. To undo it, pass {undo}." if self.why else ""
        return f"{rows} were held out {self.how}.{choice}"

    def without(self, *kinds: str) -> Self:
        """The same, less some kinds."""
        kept = tuple(kind for kind in self.kinds if kind not in kinds)
        names = {kind: None for kind in ("time", "groups") if kind in kinds}
        return replace(self, kinds=kept, why=self.why if kept == self.kinds else "", **names)  # type: ignore[arg-type]


@dataclass(frozen=True)
class PartRecord:
    """What a part of a split knows of itself. It is plain data in the frame's ``attrs``.

    Attributes
    ----------
    part
        ``"train"`` or ``"test"``.
    values
        The whole table's target values, if they make a regression that a part could be mistaken not to be.
    order
        A checksum of the index, if `split` shuffled rows that had been in the order of that index.
    rows
        Each row's time and group, which outlast the dropping of their columns. See `packed`.
    """

    structure: Structure
    target: Hashable = None
    part: str = "train"
    values: tuple[float, ...] = ()
    order: int | None = None
    rows: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, data: Any) -> Self | None:
        """The record on a frame, in memory or lazy."""
        stored = (header(data) if is_lazy(data) else data).attrs.get(KEY)
        if not stored:
            return None
        fields: Any = map(name_from_json, stored["structure"])
        target, structure = name_from_json(stored["target"]), Structure(*fields)
        return cls(
            structure, target, stored["part"], tuple(stored["values"]), stored["order"], stored["rows"]
        )

    def attrs(self, others: Mapping[Any, Any]) -> dict[Any, Any]:
        """The ``attrs`` that hold this record beside `others`."""
        structure = [name_to_json(value) for value in vars(self.structure).values()]
        names = {"structure": structure, "target": name_to_json(self.target), "values": list(self.values)}
        return {**others, KEY: vars(self) | names}

    def codes(self, kind: str, data: pd.DataFrame) -> np.ndarray | None:
        """The rank in time or the group of each row of `data`, if its rows can still be told."""
        if kind not in self.rows:
            return None
        stored, keys, codes = (
            _unpacked(self.rows["keys"]),
            _index_keys(data.index),
            _unpacked(self.rows[kind]),
        )
        if np.array_equal(stored, keys):
            return codes
        if (known := pd.Index(stored)).is_unique and (positions := known.get_indexer(keys)).min() >= 0:
            return codes[positions]
        is_renumbered = len(keys) == len(stored) and self.rows["check"] == _check(data, self.target)
        return codes if is_renumbered else None


def packed(part: pd.DataFrame, target: Hashable, codes: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """Each row's codes, and keys to find it by, as text: pandas would copy an array at every step."""
    arrays = {"keys": _index_keys(part.index), **codes}
    texts = {name: base64.b64encode(array.astype("<u4").tobytes()).decode() for name, array in arrays.items()}
    return texts | {"check": _check(part, target)}


def task_values(target: ColumnSummary) -> tuple[float, ...]:
    """The `PartRecord.values` of a whole table's target."""
    is_borderline = target.exact and target.value_type == "number" and target.distinct <= _MOST_TASK_VALUES
    return tuple(target.values.tolist()) if is_borderline and task_of(target) == "regression" else ()


def whole_table_task(data: pd.DataFrame, target: Hashable) -> Task:
    """The task of the table that `data` was split from, unless its target has been recoded since."""
    task, record = infer_task(data[target]), PartRecord.of(data)
    if task == "classification" and record and record.target == target and record.values:
        present = set(data[target].dropna().unique()) if data[target].dtype.kind in "iuf" else set()
        if present <= set(record.values) and 2 * len(present) >= len(record.values):
            return "regression"
    return task


def without_record(data: pd.DataFrame) -> pd.DataFrame:
    """The frame as it would be had it not come from `split`."""
    if KEY in data.attrs:
        data = data.copy(deep=False)
        del data.attrs[KEY]
    return data


def index_checksum(index: pd.Index) -> int:
    return zlib.crc32(_index_keys(index).tobytes())


def _index_keys(index: pd.Index) -> np.ndarray:
    is_numbered = isinstance(index.dtype, np.dtype) and index.dtype.kind in "iu"
    return (index if is_numbered else pd.util.hash_pandas_object(index)).to_numpy().astype(np.uint32)


def _check(data: pd.DataFrame, target: Hashable) -> int:
    return zlib.crc32(value_hashes(data[target] if target in data.columns else data.iloc[:, 0]).tobytes())


def _unpacked(text: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), "<u4").astype(np.int64)
