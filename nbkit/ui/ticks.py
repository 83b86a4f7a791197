"""The numbers along an axis, spelled so that large and tiny ones stay short and distinct."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axis import XAxis
from matplotlib.ticker import EngFormatter, ScalarFormatter

LETTER = 0.62  # About the width of a digit, beside the font's size.
_TINY, _LARGE, _VAST = 1e-3, 1e4, 1e15


def tick_labels(ticks: Sequence[float]) -> list[str]:
    """Spell the ticks of one axis.

    >>> tick_labels([950_000, 1_150_000]), tick_labels([0, 2.5e-7]), tick_labels([1_000_001, 1_000_002])
    (['950k', '1.15M'], ['0', '2.5e−7'], ['1,000,001', '1,000,002'])
    """
    largest = max(map(abs, ticks), default=0)
    # Arithmetic leaves a speck where a tick should be 0.
    values = [float(f"{tick:.14g}") if abs(tick) > 1e-12 * largest else 0.0 for tick in ticks]
    if not _TINY <= largest < _VAST:
        labels = [
            np.format_float_scientific(each, trim="-", exp_digits=1).replace("+", "") if each else "0"
            for each in values
        ]
    elif largest >= _LARGE and all(float(f"{each:g}") == each for each in values):  # It keeps six digits.
        labels = list(map(EngFormatter(sep="").format_eng, values))
    else:
        labels = [f"{each:{',' if largest >= _LARGE else ''}.14g}" for each in values]
    return [label.replace("-", "−") for label in labels]


class TickFormatter(ScalarFormatter):
    """`tick_labels` in place of a factor in the corner, and no more labels than fit side by side."""

    def __init__(self) -> None:
        super().__init__(useOffset=False)
        self.set_scientific(False)

    def format_ticks(self, values: Any) -> list[str]:
        labels = super().format_ticks(values)
        if not _TINY <= max(map(abs, values), default=0) < _LARGE:
            labels = tick_labels(values)
        if not isinstance(self.axis, XAxis) or len(values) < 2 or not (step := abs(values[1] - values[0])):
            return labels
        ax, size = self.axis.axes, float(self.axis.get_major_ticks(1)[0].label1.get_fontsize())
        apart = ax.bbox.width * 72 / ax.figure.dpi * step / np.ptp(ax.get_xlim())
        every = math.ceil(max(map(len, labels)) * LETTER * size / max(apart - 2, 1))
        return ["" if round(at / step) % every else text for at, text in zip(values, labels, strict=True)]
