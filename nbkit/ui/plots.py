"""What nbkit's matplotlib pictures share."""

import io
import math
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter

from nbkit.ui.html import shortened
from nbkit.ui.ticks import LETTER, TickFormatter

# From the page's colour to a blue that black text is legible on. Inverted for a dark page, more is still bluer.
SHADES = LinearSegmentedColormap.from_list("shades", ["#f4f8fc", "#5a9fe0"])
_TICK_SIZE = 9


def axes(ax: Axes | None, size: tuple[float, float] = (6.4, 3.8)) -> Axes:
    """Return `ax`, or the axes of a new pyplot figure (which a notebook shows), in nbkit's plain style."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    for axis in (ax.xaxis, ax.yaxis):
        if axis.isDefault_majfmt and type(axis.get_major_formatter()) is ScalarFormatter:
            axis.set_major_formatter(TickFormatter())
            axis.isDefault_majfmt = True  # Dates must still bring their own.
    return ax


def fit_y_title(ax: Axes) -> Axes:
    """On a figure with fixed margins, narrow `ax` if long ticks push its y title over the edge."""
    figure = ax.figure.figure
    if figure.get_layout_engine() is None and (labels := ax.yaxis.get_tightbbox()) and labels.x0 < 0:
        box, shift = ax.get_position(), (2 - labels.x0) / figure.bbox.width
        ax.set_position((box.x0 + shift, box.y0, box.width - shift, box.height))
    return ax


def literal(text: object, limit: int = 40) -> str:
    r"""Make a user's text safe as a label: cut to `limit` characters, and never read as mathematics.

    >>> print(literal("$x$"))
    \$x\$
    """
    return shortened(text, limit).replace("$", r"\$")


def room(ax: Axes) -> tuple[float, float]:
    """About the width and height of `ax` in points, once a layout has made way for long labels on its left."""
    width, height = (side * 72 / ax.figure.dpi for side in (ax.bbox.width, ax.bbox.height))
    longest = max((len(label.get_text()) for label in ax.get_yticklabels()), default=0)
    return width - max(longest - 5, 0) * LETTER * _TICK_SIZE, height


def label_categories(ax: Axes, labels: Sequence[str]) -> None:
    """Label the places 0, 1, … along the x axis: level if they fit, else slanted, and then not all of them."""
    each = room(ax)[0] / len(labels)
    if (max(map(len, labels)) + 1) * LETTER * _TICK_SIZE <= each:
        ax.set_xticks(range(len(labels)), labels, fontsize=_TICK_SIZE)
        return
    every = math.ceil(1.5 * _TICK_SIZE / max(each, 1))
    slanted: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(0, len(labels), every), labels[::every], fontsize=_TICK_SIZE, **slanted)


def legend_above(ax: Axes, **layout: Any) -> None:
    """Put the legend over the axes, where it hides nothing."""
    ax.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), fontsize=9, borderaxespad=0.2, **layout)


def png(figure: Figure, dpi: int = 100) -> bytes:
    """Render a figure without pyplot, which is safe on any thread."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=dpi)
    return buffer.getvalue()
