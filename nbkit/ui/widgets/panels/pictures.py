"""Draws results for panels."""

from dataclasses import replace
from functools import partial
from itertools import zip_longest
from types import SimpleNamespace
from typing import Any

from matplotlib.figure import Figure

from nbkit.ui.plots import png
from nbkit.ui.widgets.frontend.parts import ImageBox
from nbkit.ui.widgets.state.traces import Traced

Plot = tuple[Traced, bytes]


def plotted(result: Traced, size: tuple[float, float], **options: Any) -> Plot:
    """Call ``result.plot`` without pyplot, which is not thread-safe. Return the traced call and the PNG."""
    figure = Figure(figsize=size, layout="constrained")
    on_figure = replace(result, value=SimpleNamespace(plot=partial(result.value.plot, figure.add_subplot())))
    return on_figure.call("plot", **options), png(figure, dpi=150)


def show_plots(boxes: list[ImageBox], plots: list[Plot]) -> list[Traced]:
    """Put the results of `plotted` in `boxes`, and empty the remaining boxes. Return the traced calls."""
    for box, image in zip_longest(boxes, [image for _, image in plots]):
        box.show(image)
    return [call for call, _ in plots]
