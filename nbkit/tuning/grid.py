"""Grids as users write them, and the points that they stand for."""

import itertools
import json
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from nbkit.errors import InputError, listing
from nbkit.files import existing_file

MAX_POINTS = 100_000

Line = dict[str, Sequence[Any]]
Point = dict[str, Any]


def read_grid(grid: Any) -> Any:
    """Return the content of a grid file, or `grid` itself if it is not a path."""
    if not isinstance(grid, str | os.PathLike):
        return grid
    try:
        return json.loads(existing_file(grid).read_bytes(), object_pairs_hook=_without_repeats)
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"The grid file {grid} is not valid JSON: {error}.") from error


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    names = [name for name, _ in pairs]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise InputError(f"The grid file has {listing(sorted(repeated))} twice in one object. Keep one.")
    return dict(pairs)


def is_by_dataset(grid: Any) -> bool:
    """Whether `grid` maps ``"all"`` and data sets' names to lines, as a grid file does."""

    def holds_lines(entry: Any) -> bool:
        lines = [entry] if isinstance(entry, Mapping) else entry
        return isinstance(lines, list) and bool(lines) and all(map(is_line, lines))

    def is_line(line: Any) -> bool:
        return isinstance(line, Mapping) and all(isinstance(values, list) for values in line.values())

    return (
        isinstance(grid, Mapping) and bool(grid) and ("all" in grid or all(map(holds_lines, grid.values())))
    )


def grid_lines(grid: Any, dataset: str | None = None) -> list[Line]:
    """Check a grid and return its lines. The entry of `dataset`, if there is one, replaces ``"all"``."""
    grid = read_grid(grid)
    if is_by_dataset(grid):
        if dataset not in grid and "all" not in grid:
            wanted = f'{dataset!r} or "all"' if dataset else '"all"'
            raise InputError(f"The grid has no entry for {wanted}, only for {listing(grid)}.")
        grid = grid.get(dataset, grid.get("all"))
    lines = [grid] if isinstance(grid, Mapping) else grid
    if not isinstance(lines, list | tuple) or not all(isinstance(line, Mapping) for line in lines):
        raise InputError(
            f'A grid is a dict of lists such as {{"max_depth": [3, 5]}}, a list of such dicts, or a grid '
            f"file, not {grid!r:.80}."
        )
    checked = [{_name(name): _values(name, values) for name, values in line.items()} for line in lines]
    if not any(checked):
        raise InputError('The grid is empty. Give each parameter its values, as in {"max_depth": [3, 5]}.')
    check_size(sum(math.prod(map(len, line.values())) for line in checked))
    return checked


def check_size(points: int) -> None:
    """Refuse a grid with more points than the limit."""
    if points > MAX_POINTS:
        raise InputError(
            f"The grid has {points:,} points, and the limit is {MAX_POINTS:,}. Search a coarser grid first, "
            "then a finer one around its winner."
        )


def _name(name: Any) -> str:
    if not isinstance(name, str):
        raise InputError(f"A grid's keys are parameter names, not {name!r}.")
    return name


def _values(name: str, values: Any) -> Sequence[Any]:
    if hasattr(values, "rvs"):
        raise InputError(
            f"The grid has a distribution for {name!r}. List its values, or draw some with .rvs."
        )
    if isinstance(values, np.ndarray | pd.Series | pd.Index):
        values = values.tolist()
    if isinstance(values, set | frozenset):
        values = sorted(values, key=lambda value: (0, value) if isinstance(value, Real) else (1, repr(value)))
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable) or hasattr(values, "fit"):
        return [values]
    if not isinstance(values, range):
        values = [
            v.item() if isinstance(v, np.generic) else v for v in itertools.islice(values, MAX_POINTS + 1)
        ]
    if not values:
        raise InputError(f"The grid is empty: {name!r} has no values.")
    return values


def grid_points(lines: Iterable[Line]) -> list[Point]:
    """Every point, in the order of scikit-learn's ``ParameterGrid``, so that ties fall the same way."""
    points = []
    for line in lines:
        names = sorted(line)
        for values in itertools.product(*(line[name] for name in names)):
            point = dict(zip(names, values, strict=True))
            points.append({name: point[name] for name in line})
    return points


def centre_first(points: Sequence[Point]) -> list[int]:
    """Order points from the middle of their numeric ranges outwards, ties in a fixed shuffled order.

    People centre a grid on what they expect to work, and an early good score lets more trials be stopped.
    """
    distance = np.zeros(len(points))
    for name in dict.fromkeys(name for point in points for name in point):
        numbers = [value if isinstance(value := point.get(name), Real) else None for point in points]
        levels = sorted({number for number in numbers if number is not None and number == number})
        offsets = {level: (rank + 0.5) / len(levels) - 0.5 for rank, level in enumerate(levels)}
        distance += [offsets.get(number, 0.0) ** 2 for number in numbers]  # type: ignore[arg-type]
    shuffled = np.random.RandomState(0).permutation(len(points))
    return shuffled[np.argsort(distance.round(9)[shuffled], kind="stable")].tolist()
