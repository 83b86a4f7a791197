"""Moves constraints from the user's columns to the positions of the prepared ones."""

from collections.abc import Mapping
from typing import Any

from nbkit.errors import InputError, unknown
from nbkit.learners.predictions import Rows


def monotone_signs(parameter: str, constraints: Any, rows: Rows) -> Any:
    """A sign for each prepared column. Text is in the library's own syntax, and stays as it is."""
    sources = _sources(rows)
    if not isinstance(constraints, Mapping):
        _require_positions_kept(parameter, sources, rows)
        return constraints if isinstance(constraints, str) else tuple(int(sign) for sign in constraints)
    signs = [0] * len(sources)
    for name, sign in constraints.items():
        # A date's first feature is the time itself; the month and the weekday go round.
        signs[_positions(name, sources)[0]] = int(sign)
    return tuple(signs)


def position_groups(parameter: str, groups: Any, rows: Rows) -> Any:
    """Groups of columns, given by name or by position, as lists of positions. Text stays as it is."""
    sources = _sources(rows)
    if isinstance(groups, str) or not any(
        name in sources or isinstance(name, str) for g in groups for name in g
    ):
        _require_positions_kept(parameter, sources, rows)
        return groups if isinstance(groups, str) else [[int(i) for i in group] for group in groups]
    return [[position for name in group for position in _positions(name, sources)] for group in groups]


def _sources(rows: Rows) -> list[Any]:
    return list(rows.prepared.columns if rows.preparer is None else rows.preparer.source_columns_.values())


def _positions(name: Any, sources: list[Any]) -> list[int]:
    if name not in sources:
        raise unknown("feature in the constraints:", name, dict.fromkeys(sources))
    return [position for position, source in enumerate(sources) if source == name]


def _require_positions_kept(parameter: str, sources: list[Any], rows: Rows) -> None:
    if rows.preparer is not None and not len(set(sources)) == len(sources) == rows.preparer.n_features_in_:
        raise InputError(
            f"{parameter} counts columns by position, but preparation dropped or split some. "
            "Name the columns instead, as in {'age': 1} or [['age', 'plan']]."
        )
