"""The pieces from which panels are built. Users' text reaches the page only as escaped HTML or as options."""

from dataclasses import replace
from functools import partial
from itertools import zip_longest
from types import SimpleNamespace
from typing import Any

import ipywidgets as w
from matplotlib.figure import Figure

from nbkit.ui.colours import BLUE, RED
from nbkit.ui.html import card, soft
from nbkit.ui.plots import png
from nbkit.ui.widgets.state.traces import Traced

_DARK = "[data-jp-theme-light=false]"
# On a dark page a picture is inverted, and its hue rotated back so that each colour keeps its meaning.
DARK_PICTURES = (
    f"{_DARK} .nk-picture{{filter:invert(1) hue-rotate(180deg) brightness(1.25);mix-blend-mode:lighten}}"
)
_STYLE = (
    "<style>"
    ".nk-box .widget-html-content{min-width:0;line-height:1.45}"
    ".nk-box .jupyter-button{border-radius:3px}"
    ".nk-box .jupyter-button:disabled{opacity:.45}"
    ".nk-box .nk-wide .nk-table td:not(.nk-num),.nk-box .nk-wide .nk-table th{white-space:nowrap}"
    ".nk-box .nk-mono textarea,.nk-box .nk pre{font:12px/1.5 var(--jp-code-font-family,monospace)}"
    ".nk-box .nk pre{margin:0;padding:8px 10px;background:#8881;border:1px solid #8884;border-radius:3px;"
    "white-space:pre-wrap;user-select:all}"
    f".nk-box .nk-error{{border-left:3px solid {RED};background:{RED}1c;padding:4px 8px;margin:4px 0;"
    "white-space:pre-wrap}"
    f".nk-box .nk-busy{{border-left:3px solid {BLUE};padding:1px 8px;margin:4px 0}}"
    ".nk-box .widget-tab-contents{padding:10px 12px}"
    ".nk-box .jupyter-widget-tab>.lm-TabBar .lm-TabBar-tab{flex:0 1 110px}"
    ".nk-box .nk-picture{border-radius:4px;object-fit:contain;align-self:flex-start}"
    ".nk-box .nk .nk-title{margin-top:8px}"
    ".nk-box .widget-hprogress .progress{height:10px;border-radius:5px;overflow:hidden;align-self:center}"
    # Hide the upload button's file count: the panel clears each upload at once, so it would always read (0).
    ".nk-box .nk-upload{font-size:0;display:flex;align-items:center;justify-content:center}"
    ".nk-box .nk-upload i{font-size:13px;margin-right:5px}"
    ".nk-box .nk-upload::after{content:'Upload';font-size:13px}"
    f"{_DARK} .nk-box{{color-scheme:dark}}"
    f"{_DARK} .nk-box .widget-dropdown>select{{appearance:auto;background-image:none;padding-right:0}}"
    f"{DARK_PICTURES}"
    "</style>"
)


def style_sheet() -> w.HTML:
    """The rules for whatever is inside a widget of the class ``nk-box``."""
    return w.HTML(_STYLE, layout={"display": "none"})


def field(label: str, control: Any, width: int = 150, grow: bool = False) -> w.VBox:
    """A control under its label."""
    control.layout.width, control.layout.margin = "100%", "0"
    caption = w.HTML(card(None, soft(label)), layout={"margin": "0 0 2px"})
    layout = {"flex": f"{int(grow)} 1 {width}px", "margin": "0 10px 8px 0", "overflow": "hidden"}
    return w.VBox([caption, control], layout=layout)


def row(*children: Any, align: str = "flex-end") -> w.HBox:
    """Widgets side by side, which wrap on a narrow page."""
    return w.HBox(children, layout={"flex_flow": "row wrap", "align_items": align})


def button(label: str, icon: str = "", primary: bool = False, **options: Any) -> w.Button:
    layout = {"width": "auto", "margin": "0 10px 8px 0", "padding": "0 14px", "flex": "none"}
    style = "primary" if primary else ""
    return w.Button(description=label, icon=icon, button_style=style, layout=layout, **options)


def text() -> w.HTML:
    """A place for a card."""
    return w.HTML(layout={"margin": "2px 0", "min_width": "0"})


def reveal(widget: Any, is_shown: object) -> None:
    widget.layout.display = None if is_shown else "none"


class ImageBox(w.Image):
    """An image that takes no room while it is empty."""

    def __init__(self, width: int) -> None:
        super().__init__(layout={"width": f"{width}px", "max_width": "100%", "display": "none"})
        self.add_class("nk-picture")

    def show(self, image: bytes | None) -> None:
        self.value = image or b""
        reveal(self, image)


def plotted(result: Traced, size: tuple[float, float], **options: Any) -> tuple[Traced, bytes]:
    """Call ``result.plot`` without pyplot, which is not thread-safe. Return the traced call and the PNG."""
    figure = Figure(figsize=size, layout="constrained")
    on_figure = replace(result, value=SimpleNamespace(plot=partial(result.value.plot, figure.add_subplot())))
    return on_figure.call("plot", **options), png(figure, dpi=150)


def show_plots(boxes: list[ImageBox], plots: list[tuple[Traced, bytes]]) -> list[Traced]:
    """Put the results of `plotted` in `boxes`, and empty the remaining boxes. Return the traced calls."""
    for box, image in zip_longest(boxes, [image for _, image in plots]):
        box.show(image)
    return [call for call, _ in plots]


def close_parts(widget: Any) -> None:
    """Free all that `widget` holds: ipywidgets keeps each widget alive until it is closed."""
    for child in getattr(widget, "children", ()):
        child.close()
        close_parts(child)
    for name in ("layout", "style"):
        if hasattr(widget, name):
            getattr(widget, name).close()
