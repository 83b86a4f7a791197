"""Script-free HTML in which every plain string is escaped. Only `Markup` passes through as it is."""

import base64
import datetime
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup, escape

from nbkit.ui.colours import BLUE, ORANGE

_SHORT_CELL, _SIDE_BY_SIDE = 24, 5
# Text takes the page's colour and greys are translucent, so one sheet serves light and dark themes.
_STYLE = Markup(
    "<style>"
    ".nk{font:13px/1.45 system-ui,sans-serif;color:var(--jp-ui-font-color1,inherit);overflow-x:auto}"
    ".nk .nk-title{font-weight:600;font-size:14px}"
    ".nk .nk-head{font-weight:600;margin-top:10px}"
    ".nk .nk-soft{opacity:.72}"
    f".nk .nk-note{{border-left:3px solid {ORANGE};padding:1px 8px;margin:4px 0}}"
    "div.nk table.nk-table{border-collapse:collapse;table-layout:auto;margin:6px 0;"
    "font-size:13px;color:inherit}"
    "div.nk table.nk-table tr{background:none}"
    "div.nk table.nk-table td,div.nk table.nk-table th{padding:3px 8px;text-align:left;line-height:1.45;"
    "vertical-align:middle;max-width:36em;overflow-wrap:break-word;border-bottom:1px solid #8884}"
    "div.nk table.nk-table .nk-num{text-align:right;font-variant-numeric:tabular-nums;white-space:nowrap}"
    "div.nk table.nk-table th.nk-num{white-space:normal}"
    "div.nk table.nk-table th{vertical-align:bottom}"
    ".nk .nk-whole{white-space:nowrap}"
    ".nk .nk-prose{min-width:16em}"
    ".nk .nk-small{font-size:12px}"
    "</style>"
)


def tag(name: str, *children: object, **attributes: object) -> Markup:
    """Build an element. ``class_`` stands for ``class``, and ``stroke_width`` for ``stroke-width``.

    >>> str(tag("b", "a<b", class_="x"))
    '<b class="x">a&lt;b</b>'
    """
    pairs = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{name}{pairs}>{join(children)}</{name}>")


def join(parts: Iterable[object]) -> Markup:
    """Join parts, escaping those that are not `Markup` and skipping ``None``."""
    return Markup("").join(escape(part) for part in parts if part is not None)


def card(title: str | None, *parts: object, subtitle: str | None = None) -> Markup:
    """Wrap the parts of one repr, with its style sheet. MathJax leaves the dollar signs inside it alone."""
    head = tag("div", title, class_="nk-title") if title else None
    return tag("div", _STYLE, head, soft(subtitle), *parts, class_="nk tex2jax_ignore mathjax_ignore")


def heading(text: str) -> Markup:
    """Title a section of a card."""
    return tag("div", text, class_="nk-head")


def soft(text: str | None) -> Markup:
    """A quiet line of secondary text."""
    return tag("div", text, class_="nk-soft") if text else Markup()


def soft_span(text: str) -> Markup:
    """Secondary text within a line."""
    return tag("span", text, class_="nk-soft")


def unbroken(*parts: object) -> Markup:
    """Parts that stay on one line."""
    return tag("span", *parts, class_="nk-whole")


def stacked(main: object, *below: object) -> Markup:
    """A cell of two lines, the second smaller. Tables that use it fit a narrow page."""
    return tag("div", main) + tag("div", *below, class_="nk-small")


def and_more(rest: int, where: str = "") -> Markup:
    """A line that counts the items left out, if there are any. `where` says how to see them."""
    return soft(f"… and {rest:,} more{where}" if rest > 0 else None)


def right_aligned(text: str) -> Markup:
    """A cell of text that lines up with a column of numbers."""
    return tag("div", text, class_="nk-num")


def png_uri(image: bytes) -> str:
    """The ``src`` of an image that is embedded in the page."""
    return f"data:image/png;base64,{base64.b64encode(image).decode()}"


def shortened(value: object, limit: int) -> str:
    """The text of `value`, cut to `limit` characters with an ellipsis."""
    text = str(value)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def notes(lines: Iterable[str]) -> Markup:
    """Lines that the reader should not miss."""
    return join(tag("div", line, class_="nk-note") for line in lines)


def bar(share: float, width: int = 80, colour: str = BLUE) -> Markup:
    """A horizontal bar, `share` of `width` pixels long."""
    style = f"display:inline-block;height:10px;width:{share * width:.1f}px;background:{colour}"
    return tag("span", style=style)


def cell_text(value: object) -> str:
    """Spell one value for a table: four significant digits, and nothing for a gap.

    >>> [cell_text(value) for value in (0.123456, 32561, 12345.678, float("nan"), True)]
    ['0.1235', '32,561', '12,346', '', 'True']
    """
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value)
    if math.isnan(value):
        return ""
    if isinstance(value, Integral) or 1e4 <= abs(float(value)) < 1e15:
        whole = round(float(value)) if not isinstance(value, Integral) else int(value)
        return f"{whole:,}" if abs(whole) >= 10_000 else str(whole)
    return f"{float(value):.4g}"


def value_text(value: object) -> str:
    """Spell one of the user's own values, which unlike a statistic is not rounded.

    >>> [value_text(value) for value in (1889.5, 123456.78, 0.1 + 0.2, 2024.0, 1e-9)]
    ['1889.5', '123,456.78', '0.3', '2024', '1e-09']
    """
    if not isinstance(value, float | np.floating) or math.isnan(value):
        return cell_text(value)
    # By way of its text, a 32-bit 0.1 stays 0.1. Fifteen digits leave out the noise of arithmetic.
    number = float(str(value))
    return f"{number:{',' if abs(number) >= 10_000 else ''}.15g}"


def table(
    header: Sequence[object], rows: Iterable[Sequence[object]], spell: Callable[[object], str] = cell_text
) -> Markup:
    """A table whose columns of numbers are right-aligned. A cell is a value to `spell`, or `Markup`."""
    body = [list(row) for row in rows]
    classes = [
        "nk-num" if any(isinstance(row[i], Real) and not isinstance(row[i], bool) for row in body) else None
        for i in range(len(header))
    ]

    def line(name: str, cells: Sequence[object]) -> Markup:
        texts = (cell if isinstance(cell, Markup) else spell(cell) for cell in cells)
        pairs = zip(texts, classes, strict=True)
        return tag("tr", *(tag(name, text, class_=kind or _wrapping(name, text)) for text, kind in pairs))

    lines = (line("td", row) for row in body)
    return tag("table", tag("thead", line("th", header)), tag("tbody", *lines), class_="nk-table")


def _wrapping(element: str, text: str) -> str | None:
    """On a narrow page, a table should scroll before its rows grow tall."""
    if element == "th" or isinstance(text, Markup) or text.isalnum():
        return None
    return "nk-whole" if len(text) <= _SHORT_CELL else "nk-prose"


def frame_table(frame: pd.DataFrame, *, index: bool = False, limit: int = 20) -> Markup:
    """The first `limit` rows of a frame, and a line that counts the rest."""
    header = [frame.index.name or "", *frame.columns] if index else list(frame.columns)
    shown = table(header, frame.head(limit).itertuples(index=index, name=None))
    return shown + and_more(len(frame) - limit)


def scores_table(frame: pd.DataFrame, limit: int = 20) -> Markup:
    """A frame with a column for each score. A few rows stand side by side instead, which is far narrower."""
    if len(frame) > min(_SIDE_BY_SIDE, frame.shape[1]):
        return frame_table(frame.reset_index(allow_duplicates=True), limit=limit)
    names = (", ".join(map(cell_text, each)) if isinstance(each, tuple) else each for each in frame.index)
    corner = ", ".join(str(name) for name in frame.index.names if name is not None)
    return table([corner, *names], ([str(name), *column] for name, column in frame.items()))


def facts(values: Mapping[str, object]) -> Markup:
    """Values under their names, in a line that wraps."""
    items = (
        tag("div", tag("div", name, class_="nk-soft nk-small"), cell_text(each))
        for name, each in values.items()
    )
    return tag("div", *items, style="display:flex;flex-wrap:wrap;gap:4px 20px;margin:8px 0")


def data_table(rows: pd.DataFrame) -> Markup:
    """Some of the user's own rows, with their values as they are."""
    columns = (column.array for _, column in rows.items())  # itertuples would widen 32-bit floats.
    return table([str(name) for name in rows.columns], zip(*columns, strict=True), value_text)


def page(title: str, *parts: object) -> str:
    """A standalone document that follows the reader's light or dark setting."""
    head = Markup('<meta charset="utf-8"><meta name="color-scheme" content="light dark">')
    return f"<!doctype html>{tag('html', tag('head', head, tag('title', title)), tag('body', *parts))}"


def settings(params: Mapping[str, Any]) -> Markup:
    """Parameters in one quiet cell: as many as fit, and all of them on hovering."""
    text = ", ".join(f"{name}={value}" for name, value in params.items())
    return tag("div", soft_span(shortened(text, 72)), title=text, class_="nk-prose nk-small")
