"""Where the dots of a beeswarm go, for its HTML and its matplotlib picture alike."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from nbkit.compat.pandas import TEXT
from nbkit.data.levels import conditions
from nbkit.explainers.explanation import Explanation
from nbkit.ui.colours import GREY
from nbkit.ui.html import cell_text
from nbkit.ui.svg import coordinates

# From a column's low values to its high ones. Blue and orange stand for directions, so these avoid them.
SHADES = ("#1fae9a", "#5c9bab", "#8f86bb", "#b967c4", "#dd3fb5")
_MOST_DOTS, _MOST_CATEGORIES, _SLICES = 400, 12, 60
_CLEAR_TREND = 0.5


class Swarm(NamedTuple):
    """A line of dots: each row's amount, its height from -1 to 1, and its colour.

    `lowers` and `raises` name the values at the two ends, if any stand out.
    """

    name: str
    amounts: np.ndarray
    heights: np.ndarray
    colours: np.ndarray
    lowers: str = ""
    raises: str = ""


def picked(count: int, most: int = _MOST_DOTS) -> np.ndarray:
    """The positions of the rows that get a dot."""
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


def by_feature(explanation: Explanation, features: list[Hashable]) -> list[Swarm]:
    """A swarm for each feature, coloured by the rows' values."""
    lines = [_known(explanation, name) for name in features]
    reach = reach_of([amounts for _, amounts in lines])
    swarms = []
    for name, (values, amounts) in zip(features, lines, strict=True):
        at, positions = picked(len(amounts)), coordinates(values)
        if positions is None:
            colours, ends = np.full(len(amounts), GREY), _extreme_categories(values, amounts)
        else:
            ranks = (pd.Series(positions).rank() - 0.5) / np.isfinite(positions).sum()
            colours = np.array([*SHADES, GREY])[(ranks * len(SHADES)).fillna(-1).astype(int)]
            ends = _trend(
                ranks, amounts, ("low", "high") if values.dtype.kind in "iufm" else ("early", "late")
            )
        swarms.append(
            Swarm(conditions.title(name), amounts[at], _heights(amounts[at], reach), colours[at], *ends)
        )
    return swarms


def by_category(explanation: Explanation, column: Hashable) -> list[Swarm]:
    """A swarm for each of a column's commonest values, those that raise the output most first."""
    values, amounts = _known(explanation, column)
    names, reach = _names(values), reach_of([amounts])
    groups = {
        name: amounts[names == name] for name in pd.Series(names).value_counts().index[:_MOST_CATEGORIES]
    }
    if (others := ~np.isin(names, list(groups))).any():
        groups["(other values)"] = amounts[others]
    swarms = []
    for name, own in sorted(groups.items(), key=lambda group: -group[1].mean()):
        shown = own[picked(len(own))]
        swarms.append(Swarm(name, shown, _heights(shown, reach), np.full(len(shown), GREY)))
    return swarms


def reach_of(amounts: list[np.ndarray]) -> float:
    """How far from zero an axis must go."""
    return float(max((np.abs(each).max(initial=0) for each in amounts), default=0)) or 1.0


def _known(explanation: Explanation, column: Hashable) -> tuple[pd.Series, np.ndarray]:
    table = explanation.dependence(column).dropna(subset=explanation.amount_name).reset_index(drop=True)
    if (
        "word" in table and table["value"].nunique() > len(table) / 2
    ):  # Free text is grouped by its leading word.
        table["value"] = ("… " + table["word"].astype(TEXT) + " …").fillna("(no telling word)")
    return table["value"], table[explanation.amount_name].to_numpy()


def _names(values: pd.Series) -> np.ndarray:
    return np.array([cell_text(value) or "(missing)" for value in values], dtype=object)


def _heights(amounts: np.ndarray, reach: float) -> np.ndarray:
    """Stack the dots of about the same amount, in turn above and below the line."""
    slices = pd.Series(np.rint(amounts / reach * _SLICES / 2))
    places = slices.groupby(slices).cumcount().to_numpy()
    heights = (places + 1) // 2 * (-1.0) ** places
    return np.asarray(heights / max(np.abs(heights).max(initial=0), 5))


def _trend(ranks: pd.Series, amounts: np.ndarray, ends: tuple[str, str]) -> tuple[str, str]:
    known = ranks.notna().to_numpy()
    if ranks.nunique() < 2 or not np.ptp(amounts[known]):
        return "", ""
    trend = ranks.corr(pd.Series(amounts).rank())
    return ("", "") if abs(trend) < _CLEAR_TREND else ends if trend > 0 else ends[::-1]


def _extreme_categories(values: pd.Series, amounts: np.ndarray) -> tuple[str, str]:
    """The values that, over all their rows, lower and raise the output most."""
    totals = pd.Series(amounts).groupby(_names(values)).agg(["sum", "size"]).query("size > 1")["sum"]
    if len(totals) == 0 or values.nunique() > len(values) / 2:
        return "", ""
    return totals.idxmin() if totals.min() < 0 else "", totals.idxmax() if totals.max() > 0 else ""
