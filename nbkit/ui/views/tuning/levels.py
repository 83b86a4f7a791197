"""A parameter's values as the places along an axis."""

from numbers import Real
from typing import Any

import numpy as np

from nbkit.errors import unknown
from nbkit.redaction import redacted
from nbkit.tuning.result import SearchResult
from nbkit.ui.plots import literal

_MOST_LEVELS, _BANDS = 12, 6


def levels_of(result: SearchResult, name: str) -> tuple[list[str], np.ndarray]:
    """A parameter's values as labels, numbers in order, and each point's place among them."""
    if name not in result.parameters:
        raise unknown("parameter", name, result.parameters)
    values = [redacted(point).get(name, "(default)") for point in result.points]
    values = _banded(values) if result.is_drawn else values
    by_label = {str(value): value for value in values}
    numbers = {label: value for label, value in by_label.items() if isinstance(value, Real)}
    labels = sorted(by_label, key=lambda label: numbers.get(label, np.inf))
    place = {label: position for position, label in enumerate(labels)}
    shown = [f"{by_label[label]:.4g}" if isinstance(by_label[label], float) else label for label in labels]
    return [literal(label, 20) for label in shown], np.array([place[str(value)] for value in values])


def _banded(values: list[Any]) -> list[Any]:
    """Draws from a distribution hardly repeat, so each stands for the median of its band of neighbours."""
    numbers = np.sort([value for value in values if isinstance(value, Real)])
    if len(set(numbers)) <= max(_MOST_LEVELS, len(numbers) // 2):
        return values
    bands = np.array_split(numbers, _BANDS)
    middle = {number: band[len(band) // 2].item() for band in bands for number in band}
    return [middle.get(value, value) if isinstance(value, Real) else value for value in values]
