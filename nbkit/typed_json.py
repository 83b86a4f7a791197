"""Plain Python values as JSON, with their exact types. What JSON lacks is ``{"type": …, "value": …}``."""

import base64
import datetime as dt
import decimal
import math
import zoneinfo
from collections import Counter, OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from nbkit.compat.pandas import zone_key, zone_named
from nbkit.errors import FormatError, InputError


class Unstorable(InputError, TypeError):
    """A value that has no form as plain data."""


def refuse(value: object) -> NoReturn:
    """Raise the error for a value of a type that cannot be stored."""
    raise Unstorable(f"a value of type {type(value).__name__} cannot be stored")


def _unknown_type(tree: dict[str, Any]) -> NoReturn:
    raise FormatError(f"A stored value has the unknown type {tree['type']!r}.")


def _zone_name(zone: dt.tzinfo | None) -> object:
    if isinstance(zone, dt.timezone):
        return zone.utcoffset(None).total_seconds()
    return zone.key if isinstance(zone, zoneinfo.ZoneInfo) else zone


def _zone(name: str | float | None) -> dt.tzinfo | None:
    if isinstance(name, str):
        return zoneinfo.ZoneInfo(name)
    return None if name is None else dt.timezone(dt.timedelta(seconds=name))


def _moment(kind: Any) -> tuple[Callable[[Any], Any], Callable[[Any], Any]]:
    return (
        lambda moment: [moment.replace(tzinfo=None).isoformat(), _zone_name(moment.tzinfo), moment.fold],
        lambda parts: kind.fromisoformat(parts[0]).replace(tzinfo=_zone(parts[1]), fold=parts[2]),
    )


def _timestamp(parts: list[Any]) -> pd.Timestamp:
    instant, zone = pd.Timestamp(parts[0]), (zone_named if isinstance(parts[1], str) else _zone)(parts[1])
    return instant if zone is None else instant.tz_localize("UTC").tz_convert(zone)


def _period(parts: list[Any]) -> pd.Period:
    return pd.Period(ordinal=parts[0], freq=parts[1])


def _array(parts: list[Any]) -> np.ndarray:
    dtype, shape, items = parts
    if dtype == "|O":
        return np.fromiter(items, object, len(items)).reshape(shape)
    return np.array(items, dtype).reshape(shape)


def _array_parts(array: np.ndarray) -> list[Any]:
    if array.dtype.kind in "VT":
        refuse(array.dtype)
    items = array.astype(np.int64) if array.dtype.kind in "mM" else array
    return [array.dtype.str, list(array.shape), items.ravel().tolist()]


# For each type: its name, how to make it simpler values, and how to rebuild it from them.
_FORMS: dict[type, tuple[str, Callable[[Any], Any], Callable[[Any], Any]]] = {
    float: ("float", repr, float),
    complex: ("complex", repr, complex),
    tuple: ("tuple", list, tuple),
    set: ("set", list, set),
    frozenset: ("frozenset", list, frozenset),
    dict: ("dict", lambda mapping: [list(pair) for pair in mapping.items()], dict),
    Counter: ("Counter", dict, Counter),
    OrderedDict: ("OrderedDict", dict, OrderedDict),
    range: ("range", lambda span: [span.start, span.stop, span.step], lambda parts: range(*parts)),
    bytes: ("bytes", lambda data: base64.b64encode(data).decode(), base64.b64decode),
    type(Path()): ("path", str, Path),
    decimal.Decimal: ("decimal", str, decimal.Decimal),
    dt.date: ("date", dt.date.isoformat, dt.date.fromisoformat),
    dt.time: ("time", *_moment(dt.time)),
    dt.datetime: ("datetime", *_moment(dt.datetime)),
    dt.timedelta: ("timedelta", lambda d: [d.days, d.seconds, d.microseconds], lambda p: dt.timedelta(*p)),
    type(pd.NA): ("pandas.NA", lambda _: None, lambda _: pd.NA),
    type(pd.NaT): ("pandas.NaT", lambda _: None, lambda _: pd.NaT),
    pd.Timestamp: ("pandas.Timestamp", lambda t: [t.asm8, zone_key(t.tz) or _zone_name(t.tz)], _timestamp),
    pd.Timedelta: ("pandas.Timedelta", lambda d: d.asm8, pd.Timedelta),
    pd.Period: ("pandas.Period", lambda p: [p.ordinal, p.freqstr], _period),
    pd.Interval: ("pandas.Interval", lambda i: [i.left, i.right, i.closed], lambda p: pd.Interval(*p)),
    np.ndarray: ("numpy.array", _array_parts, _array),
    np.generic: ("numpy.scalar", lambda item: _array_parts(np.asarray(item)), lambda p: _array(p)[()]),
}
_BUILDERS = {name: build for name, _, build in _FORMS.values()}


def to_json(value: Any, other: Callable[[Any], Any] = refuse) -> Any:
    """Turn `value` into JSON data. `other` is asked for any part that is not plain.

    >>> to_json([1, (2.5, None)])
    [1, {'type': 'tuple', 'value': [2.5, None]}]
    """
    kind = np.generic if isinstance(value, np.generic) else type(value)
    if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
        return value
    if kind is list:
        return [to_json(item, other) for item in value]
    if kind is np.ndarray and other is not refuse and not value.dtype.hasobject:
        return other(value)
    if kind not in _FORMS:
        return other(value)
    name, simplify, _ = _FORMS[kind]
    return {"type": name, "value": to_json(simplify(value), other)}


def from_json(tree: Any, other: Callable[[dict[str, Any]], Any] = _unknown_type) -> Any:
    """Undo `to_json`."""
    if isinstance(tree, list):
        return [from_json(item, other) for item in tree]
    if not isinstance(tree, dict):
        return tree
    if tree["type"] not in _BUILDERS:
        return other(tree)
    return _BUILDERS[tree["type"]](from_json(tree["value"], other))
