"""What nbkit's matplotlib pictures share."""

import io

from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from nbkit.ui.html import shortened

# From the page's colour to a blue that black text is legible on. Inverted for a dark page, more is still bluer.
SHADES = LinearSegmentedColormap.from_list("shades", ["#f4f8fc", "#5a9fe0"])


def axes(ax: Axes | None, size: tuple[float, float] = (6.4, 3.8)) -> Axes:
    """Return `ax`, or the axes of a new pyplot figure (which a notebook shows), in nbkit's plain style."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(text: object, limit: int = 40) -> str:
    r"""Make a user's text safe as a label: cut to `limit` characters, and never read as mathematics.

    >>> print(literal("$x$"))
    \$x\$
    """
    return shortened(text, limit).replace("$", r"\$")


def png(figure: Figure, dpi: int = 100) -> bytes:
    """Render a figure without pyplot, which is safe on any thread."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=dpi)
    return buffer.getvalue()
