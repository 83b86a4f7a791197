"""Grids as users write them, and the points that they stand for."""

import itertools
import json
import math
import os
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from nbkit.errors import InputError, listing
from nbkit.files import PathLike, existing_file
from nbkit.tuning.sampling.sampler import DONE, Sampler
from nbkit.tuning.trial import LEARNER, Point

MAX_POINTS = 100_000

# Each parameter's values, or its distribution.
Line = dict[str, Any]
# A dict of each parameter's values, a list of such dicts, or the path of a grid file.
GridLike = Mapping[str, object] | Sequence[Mapping[str, object]] | PathLike


def grid_entries(grid: Any, datasets: Collection[str] = ()) -> dict[str, Any]:
    """Read a grid or a grid file, and return its grids by ``"all"`` or a data set's name."""
    from_file = isinstance(grid, str | os.PathLike)
    if from_file:
        try:
            grid = json.loads(existing_file(path := grid).read_bytes(), object_pairs_hook=_without_repeats)
        except (json.JSONDecodeError, UnicodeDecodeError) as error:
            raise InputError(f"The grid file {path} is not valid JSON: {error}.") from error
    # A parameter's values may be dicts too, so outside a file the names decide.
    is_named = isinstance(grid, Mapping) and grid and (from_file or bool({"all", *datasets} & set(grid)))
    return dict(grid) if is_named and all(map(_holds_lines, grid.values())) else {"all": grid}


def _holds_lines(entry: Any) -> bool:
    return isinstance(entry, Mapping) or (
        isinstance(entry, list) and all(isinstance(e, Mapping) for e in entry)
    )


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    names = [name for name, _ in pairs]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise InputError(f"The grid file has {listing(sorted(repeated))} twice in one object. Keep one.")
    return dict(pairs)


def grid_lines(grid: Any, dataset: str = "all") -> list[Line]:
    """Check a grid and return its lines. The entry of `dataset`, if there is one, replaces ``"all"``."""
    return entry_lines(grid_entries(grid, [dataset]), dataset)


def entry_lines(entries: dict[str, Any], dataset: str) -> list[Line]:
    """The checked lines that `dataset` gets from `grid_entries`."""
    if dataset not in entries and "all" not in entries:
        wanted = listing(dict.fromkeys([dataset, "all"]))
        raise InputError(f"The grid has no entry for {wanted}, only for {listing(entries)}.")
    grid = entries.get(dataset, entries.get("all"))
    lines = [grid] if isinstance(grid, Mapping) else grid
    if not isinstance(lines, list | tuple) or not all(isinstance(line, Mapping) for line in lines):
        raise InputError(
            f'A grid is a dict of lists such as {{"max_depth": [3, 5]}}, a list of such dicts, or a grid '
            f"file, not {grid!r:.80}."
        )
    checked = [{_name(name): _values(name, values) for name, values in line.items()} for line in lines]
    if not any(checked):
        raise InputError('The grid is empty. Give each parameter its values, as in {"max_depth": [3, 5]}.')
    if not has_distributions(checked):
        check_size(sum(math.prod(map(len, line.values())) for line in checked))
    return checked


def is_distribution(values: Any) -> bool:
    """Whether it is a distribution of ``scipy.stats``, in the older form or the newer."""
    return hasattr(values, "ppf") or hasattr(values, "icdf")


def has_distributions(lines: Iterable[Line]) -> bool:
    return any(is_distribution(values) for line in lines for values in line.values())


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


def _values(name: str, values: Any) -> Any:
    if is_distribution(values):
        return values
    if hasattr(values, "rvs"):
        raise InputError(
            f"The distribution for {name!r} has no quantiles. Pass one of scipy.stats, or a list."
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


class GridSampler(Sampler):
    """Proposes all of a grid's points at once."""

    def __init__(self, points: list[Point], by_learner: bool = False) -> None:
        self._points, self._by_learner = points, by_learner

    def trials_to_come(self) -> int:
        return len(self._points)

    def group_of(self, point: Point) -> Hashable:
        return point[LEARNER] if self._by_learner else None

    def ask(self) -> Sequence[Point] | None:
        points, self._points = self._points, []
        return points or DONE
