"""The data sets of an experiment: a dict of tables, or a folder with a catalog."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from nbkit.data.frames import require_frame
from nbkit.data.loading import load
from nbkit.data.reading.notes import Notes
from nbkit.data.reading.sources.content import as_utf8
from nbkit.errors import InputError, MissingFileError, listing, unknown
from nbkit.files import PathLike, existing_file

# Gives a table and its target. Reading is put off, so that one bad file fails only its own data set.
Dataset = Callable[[], tuple[pd.DataFrame, Any]]


def named_datasets(datasets: Any) -> dict[str, Dataset]:
    """Name each data set, without reading any."""
    if isinstance(datasets, str | os.PathLike):
        named = _read_catalog(Path(datasets).expanduser())
    elif isinstance(datasets, Mapping):
        named = {str(name): partial(_from_entry, entry) for name, entry in datasets.items()}
    else:
        raise InputError(
            f"datasets is a dict such as {{'iris': (table, 'species')}}, or a catalog folder, "
            f"not {type(datasets).__name__}."
        )
    if not named:
        raise InputError("There are no data sets.")
    return named


def chosen_names(names: Iterable[str], only: Any, exclude: Any, continue_from: str | None) -> list[str]:
    """Apply the filters, each of which must name real data sets."""
    names = list(names)
    only, exclude, first = (_as_names(given) for given in (only, exclude, continue_from))
    for name in (*only, *exclude, *first):
        if name not in names:
            raise unknown("data set", name, names)
    later = names[names.index(first[0]) :] if first else names
    chosen = [name for name in later if name not in exclude and (name in only or not only)]
    if not chosen:
        raise InputError("only, exclude and continue_from leave no data set to run.")
    return chosen


def _as_names(given: Any) -> list[str]:
    return [] if given is None else [given] if isinstance(given, str) else [str(name) for name in given]


def _from_entry(entry: Any) -> tuple[pd.DataFrame, Any]:
    has_target = isinstance(entry, tuple | list) and len(entry) == 2
    table = entry[0] if has_target else entry
    table = require_frame(load(table) if isinstance(table, str | os.PathLike) else table)
    return table, entry[1] if has_target else table.columns[-1]


def _read_catalog(path: Path) -> dict[str, Dataset]:
    catalog = existing_file(path if path.is_file() else path / "all.txt")
    notes = Notes()
    text = as_utf8(catalog.read_bytes(), str(catalog), None, notes).decode()
    notes.issue_warnings()
    named: dict[str, Dataset] = {}
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip("; \t") or line.lstrip().startswith("#"):
            continue
        name, target, numeric, *extra = (part.strip() for part in f"{line};;".split(";"))
        where = f"Line {number} of {catalog}"
        if not name or any(extra) or name in named:
            problem = f"repeats {name!r}" if name in named else "is not name;class column;numeric features"
            raise InputError(f"{where} {problem}: {line!r}.")
        positions = _numeric_positions(numeric, where)
        named[name] = partial(_from_catalog, catalog.parent / name, target, positions)
    return named


def _numeric_positions(text: str, where: str) -> list[int] | None:
    """``None`` stands for all."""
    if text.lower() in ("", "all", "none"):
        return [] if text.lower() == "none" else None
    try:
        positions = json.loads(text)
    except ValueError:
        positions = None
    if not isinstance(positions, list) or not all(type(each) is int and each >= 0 for each in positions):
        raise InputError(
            f"{where} has {text!r} for its numeric features. Write all, none, or a list such as [0, 3]."
        )
    return positions


def _from_catalog(stem: PathLike, target: str, numeric: list[int] | None) -> tuple[pd.DataFrame, Any]:
    file = next((path for path in (Path(f"{stem}.arff"), Path(f"{stem}.csv")) if path.is_file()), None)
    if file is None:
        raise MissingFileError(f"There is neither {stem}.arff nor {stem}.csv.")
    table, last = _from_entry(file)
    features = [name for name in table.columns if name != (target or last)]
    if numeric is not None:
        if outside := [position for position in numeric if position >= len(features)]:
            raise InputError(
                f"{file.name} has {len(features)} features, counted from 0, and no {listing(outside)}."
            )
        table = table.astype({name: "category" for at, name in enumerate(features) if at not in numeric})
    return table, target or last
