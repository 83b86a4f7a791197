"""Says when a column of new rows is unlike the one that training had."""

from collections.abc import Hashable, Iterable

from nbkit.errors import listing

_CHANCE = 1e-4


def is_strangely_empty(rows: int, training_gaps: int, training_rows: int) -> bool:
    """Say whether so many `rows` with nothing but gaps are more than training's share of gaps explains."""
    share = (training_gaps + 1) / (training_rows + 2)
    return rows > 1 and (not training_gaps or share**rows < _CHANCE)


def empty_note(names: Iterable[Hashable]) -> str:
    """Name the columns that arrived empty."""
    return f"Empty in every row, though training had values: {listing(names, 20)}. Check where the rows come from."
