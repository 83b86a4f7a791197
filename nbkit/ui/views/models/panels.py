"""For results that have several pictures: one of them by name, or all of them side by side."""

from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes

from nbkit.errors import unknown
from nbkit.ui.plots import axes

Picture = Callable[[Axes], None]


def draw(pictures: dict[str, Picture], ax: Axes | None, kind: str | None, size: tuple[float, float]) -> Axes:
    """Draw the picture `kind`. Without one, draw the first on `ax`, or all on a new figure of panels of `size`.

    Returns the axes of the first picture drawn.
    """
    if kind is not None and kind not in pictures:
        raise unknown("kind of plot for this result:", kind, pictures)
    chosen = [pictures[kind]] if kind else list(pictures.values())
    panels: Any = [ax]
    if ax is None:
        from matplotlib import pyplot

        across = min(len(chosen), 2)
        down = -(-len(chosen) // across)
        figure = pyplot.figure(figsize=(size[0] * across, size[1] * down), layout="constrained")
        panels = [figure.add_subplot(down, across, place + 1) for place in range(len(chosen))]
    for picture, panel in zip(chosen, panels, strict=False):
        picture(axes(panel))
    return axes(panels[0])


def titled(ax: Axes, title: str, x: str = "", y: str = "") -> None:
    """Title a panel and its axes."""
    ax.set_title(title, loc="left", fontsize="medium", fontweight="bold")
    ax.set(xlabel=x, ylabel=y)
