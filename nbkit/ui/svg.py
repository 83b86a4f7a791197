"""Small script-free charts of one quantity against numbers or dates. Their text takes the page's colour."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib import dates
from matplotlib.ticker import MaxNLocator

from nbkit.data.columns.distributions import local_times
from nbkit.data.columns.values import typed
from nbkit.ui import html as h
from nbkit.ui.ticks import tick_labels

_WIDTH, _HEIGHT = 560, 250
_LEAST_LEFT, _LEAST_RIGHT, _TOP, _BOTTOM = 62, 30, 24, 40
_DIGIT, _SHORT_LABEL = 8, 8  # A digit's pixels in a wide font, and the letters that fit between two ticks.


def coordinates(values: pd.Series) -> np.ndarray | None:
    """Numbers as floats, and dates and durations as days, with NaN for a gap. Categories have none."""
    kind, read = typed(values)
    if kind == "date":
        times = pd.Series(local_times(read))
        return np.asarray((times - pd.Timestamp(0)) / pd.Timedelta(days=1), dtype=float)
    if values.dtype.kind == "m":
        return np.asarray(values / pd.Timedelta(days=1), dtype=float)
    if values.dtype.kind not in "iuf":
        return None
    numbers = values.to_numpy(dtype=float, na_value=np.nan)
    return np.where(np.isfinite(numbers), numbers, np.nan)


@dataclass(frozen=True)
class Axis:
    """A range, and the labels of round values in it."""

    low: float
    high: float
    ticks: dict[float, str]

    @classmethod
    def over(cls, positions: Any, like: pd.Series | None = None, margin: float = 0.04) -> Self:
        """Span some `coordinates`, which are labelled as dates or durations if they were `like` that."""
        low, high = float(np.nanmin(positions)), float(np.nanmax(positions))
        room = (high - low) * margin or max(abs(low) / 10, 0.5)
        low, high = low - room, high + room
        if like is not None and like.dtype.kind not in "iufm":
            locator = dates.AutoDateLocator(minticks=2, maxticks=6)
            at = locator.tick_values(*dates.num2date([low, high]))
            times = pd.DatetimeIndex(dates.num2date(at))
            spelling = "%Y-%m-%d" if (times == times.normalize()).all() else "%m-%d %H:%M"
            spelling = (
                "%Y" if times.is_year_start.all() else "%Y-%m" if times.is_month_start.all() else spelling
            )
            labels = list(times.strftime(spelling))
        else:
            whole = bool((np.nan_to_num(positions) % 1 == 0).all())
            unit = " days" if like is not None and like.dtype.kind == "m" else ""
            for bins in (6, 3):
                at = MaxNLocator(bins, steps=[1, 2, 5, 10], integer=whole).tick_values(low, high)
                labels = [label + unit for label in tick_labels(list(at))]
                if max(map(len, labels)) <= _SHORT_LABEL:
                    break
        return cls(
            low, high, {float(t): text for t, text in zip(at, labels, strict=True) if low <= t <= high}
        )

    def within(self, low: float, high: float) -> Self:
        """Leave unlabelled what lies outside these limits."""
        return type(self)(
            self.low, self.high, {at: text for at, text in self.ticks.items() if low <= at <= high}
        )

    @property
    def label_width(self) -> int:
        """The most pixels that a label may take."""
        return _DIGIT * max(map(len, self.ticks.values()), default=0)

    def share(self, positions: Any) -> Any:
        """How far along the axis each position lies, from 0 to 1."""
        return (np.asarray(positions) - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class Chart:
    """Two axes, and marks placed by them."""

    x: Axis
    y: Axis

    def dots(self, x: Any, y: Any, colour: str, opacity: float = 0.8) -> Markup:
        """A dot for each point."""
        return dots(*self._pixels(x, y), colour, opacity)

    def line(self, x: Any, y: Any, colour: str, width: float = 2, dashes: str | None = None) -> Markup:
        """A line through the points."""
        points = " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(*self._pixels(x, y), strict=True))
        style = {"stroke": colour, "stroke_width": width, "stroke_dasharray": dashes}
        return h.tag("polyline", points=points, fill="none", **style)

    def level(self, y: float, colour: str) -> Markup:
        """A dashed line across the chart."""
        return self.line([self.x.low, self.x.high], [y, y], colour, 1, "4 3")

    def floor(self, edges: np.ndarray, shares: np.ndarray, colour: str) -> Markup:
        """Bars between `edges` that rise from the bottom, by `shares` of the chart's height."""
        x, y = self._pixels(edges, self.y.low + shares * (self.y.high - self.y.low))
        bottom = _HEIGHT - _BOTTOM
        bars = (
            f"M{a:.1f} {bottom}V{top:.1f}H{b:.1f}V{bottom}" for a, b, top in zip(x, x[1:], y, strict=False)
        )
        return h.tag("path", d="".join(bars), fill=colour, opacity=0.45)

    def html(self, marks: Iterable[Markup], x_title: str, y_title: str) -> Markup:
        """The whole chart."""
        bottom, (left, right) = _HEIGHT - _BOTTOM, self._sides
        xs, ys = self._pixels(list(self.x.ticks), list(self.y.ticks))
        grid = "".join(f"M{left} {y:.1f}H{right}" for y in ys) + "".join(f"M{x:.1f} {bottom}v4" for x in xs)
        parts = [
            h.tag("path", d=f"{grid}M{left} {bottom}H{right}", stroke="#8886", fill="none"),
            *(
                _text(text, x, bottom + 16, "middle")
                for text, x in zip(self.x.ticks.values(), xs, strict=True)
            ),
            *(_text(text, left - 6, y + 4, "end") for text, y in zip(self.y.ticks.values(), ys, strict=True)),
            _text(h.shortened(x_title, 70), (left + right) / 2, _HEIGHT - 6, "middle"),
            _text(h.shortened(y_title, 90), 0, 12, "start"),
        ]
        return picture(_WIDTH, _HEIGHT, f"{y_title} against {x_title}", *parts, *marks, shrinks=True)

    @property
    def _sides(self) -> tuple[int, int]:
        """Where the marks begin and end, so that every label is whole."""
        overhang = self.x.label_width // 2
        return max(_LEAST_LEFT, self.y.label_width + 6, overhang), _WIDTH - max(_LEAST_RIGHT, overhang)

    def _pixels(self, x: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        left, right = self._sides
        across = left + self.x.share(x) * (right - left)
        return across, _HEIGHT - _BOTTOM - self.y.share(y) * (_HEIGHT - _TOP - _BOTTOM)


def picture(width: int, height: int, description: str, *marks: Markup, shrinks: bool = False) -> Markup:
    """An inline SVG. Unless it `shrinks` to a narrow page, it keeps its size, as it must beside a scale."""
    size = {"width": width, "height": height, "viewBox": f"0 0 {width} {height}"}
    style = (
        f"display:block;overflow:visible;font-size:12px;height:auto;max-width:{'100%' if shrinks else 'none'}"
    )
    return h.tag("svg", *marks, **size, role="img", aria_label=description, style=style)


def dots(x: Iterable[float], y: Iterable[float], colour: str, opacity: float = 0.8) -> Markup:
    """Dots at these pixels, as one path of lines without length, which is far shorter than circles."""
    path = "".join(dict.fromkeys(f"M{a:.0f} {b:.0f}h0" for a, b in zip(x, y, strict=True)))
    return h.tag("path", d=path, stroke=colour, stroke_width=4, stroke_linecap="round", opacity=opacity)


def _text(text: str, x: float, y: float, anchor: str) -> Markup:
    return h.tag("text", text, x=f"{x:.0f}", y=f"{y:.0f}", text_anchor=anchor, fill="currentColor")
