"""A long list of JSON records as a list for each key, with the floats in binary.

Spelling and parsing the floats of thousands of columns would be most of the time that saving and loading take.
"""

import sys
from collections.abc import Iterable
from itertools import chain, repeat
from operator import itemgetter
from typing import Any

import numpy as np

from nbkit.data.columns.blocks import pieces


def transposed(values: list[Any], floats: bytearray) -> Any:
    """Other JSON data, from which `restored` gives back exactly these `values`. It adds to the `floats`.

    >>> transposed([{"name": "age", "cuts": [1.5]}, {"name": "pay", "cuts": []}], bytearray())["tables"]
    [{'name': ['age', 'pay'], 'cuts': {'sizes': [1, 0], 'items': {'offset': 0, 'floats': 1}}}]
    """
    kinds = set(map(type, values))
    if kinds == {float}:
        place = {"offset": len(floats), "floats": len(values)}
        floats += np.array(values, "<f8").tobytes()
        return place
    if kinds == {list}:
        return {
            "sizes": list(map(len, values)),
            "items": transposed(list(chain.from_iterable(values)), floats),
        }
    if kinds != {dict} or not all(values):
        return values
    numbers: dict[tuple[str, ...], int] = {}
    order = [numbers.setdefault(tuple(record), len(numbers)) for record in values]
    groups: list[list[Any]] = [[] for _ in numbers]
    for number, record in zip(order, values, strict=True):
        groups[number].append(record)
    tables = [
        {key: transposed(list(map(itemgetter(key), group)), floats) for key in group[0]} for group in groups
    ]
    return {"order": order, "tables": tables}


def restored(stored: Any, floats: bytes) -> Iterable[Any]:
    """Undo `transposed`. A list is its own form. Records are made one at a time, and can be read only once."""
    if isinstance(stored, list):
        return stored
    if "floats" in stored:
        return np.frombuffer(floats, "<f8", stored["floats"], stored["offset"]).tolist()
    if "sizes" in stored:
        return pieces(list(restored(stored["items"], floats)), stored["sizes"])
    # Python matches interned keys with a function's parameters several times as quickly.
    groups = [
        map(
            dict,
            map(
                zip,
                repeat([*map(sys.intern, table)]),
                zip(*map(restored, table.values(), repeat(floats)), strict=True),
            ),
        )
        for table in stored["tables"]
    ]
    return (next(groups[number]) for number in stored["order"])
