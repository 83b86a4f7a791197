"""The pieces from which panels are built. Users' text reaches the page only as escaped HTML or as options."""

from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from typing import Any

import ipywidgets as w
import traitlets
from markupsafe import Markup

from nbkit.ui.html import card, tag

# On a dark page a picture is inverted, and its hue rotated back so that each colour keeps its meaning.
DARK_PICTURES = Markup(
    "<style>[data-jp-theme-light=false] .nk-picture"
    "{filter:invert(1) hue-rotate(180deg) brightness(1.25);mix-blend-mode:lighten}</style>"
)
_PIXEL = "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg'/%3E"
_STYLE, _SCRIPT = (files(__package__).joinpath(name).read_text("utf-8") for name in ("style.css", "page.js"))
Controls = Mapping[str, Any]


def page_setup() -> w.HTML:
    """The style and the script that a widget of the class ``nk-box`` needs."""
    # A browser runs no script element that is put in as HTML, but it does run an image's handler.
    loader = tag("img", src=_PIXEL, onload=_SCRIPT, alt="")
    return w.HTML(tag("style", Markup(_STYLE)) + DARK_PICTURES + loader, layout={"display": "none"})


def field(label: str, control: Any, width: int = 150, grow: bool = False) -> Any:
    """Put a label above a control."""
    control.description, control.layout.flex = label, f"{int(grow)} 1 {width}px"
    return control.add_class("nk-field")


def row(*children: Any) -> w.HBox:
    """Widgets side by side, which wrap on a narrow page."""
    return w.HBox(children).add_class("nk-row")


def button(label: str, icon: str = "", primary: bool = False, **options: Any) -> w.Button:
    return w.Button(description=label, icon=icon, button_style="primary" if primary else "", **options)


def checkbox(label: str) -> w.Checkbox:
    return w.Checkbox(description=label, indent=False)


def text() -> w.HTML:
    """A place for a card."""
    return w.HTML(layout={"min_width": "0"})


def invitation(words: str) -> Markup:
    """What an empty panel shows: what to do first."""
    return card(None, tag("div", words, class_="nk-empty"))


def reveal(widget: Any, is_shown: object) -> None:
    widget.layout.display = None if is_shown else "none"


def offer(choice: Any, options: Sequence[Any]) -> None:
    """Give a list other options. It keeps its choice if that is among them, and otherwise takes the first."""
    if list(choice.options) != list(options):
        chosen, choice.options = choice.label, options
        labels = _labels(choice)
        choice.index = labels.index(chosen) if chosen in labels else 0 if labels else None


def settings_of(controls: Controls) -> dict[str, Any]:
    """What the controls show, as plain data."""
    return {name: each.label if hasattr(each, "index") else each.value for name, each in controls.items()}


def apply_settings(controls: Controls, settings: Mapping[str, Any]) -> None:
    """The opposite of `settings_of`. A choice that is no longer on offer is left out."""
    for name, control in controls.items():
        if (shown := settings.get(name)) is None:
            continue
        if isinstance(control, w.SelectMultiple):
            control.label = [each for each in shown if each in _labels(control)]
        elif not hasattr(control, "index"):
            control.value = shown
        elif shown in _labels(control):
            control.label = shown


def _labels(choice: Any) -> list[str]:
    return [each[0] if isinstance(each, tuple) else str(each) for each in choice.options]


class NumberBox(w.Text):
    """A number as it was typed. The stock boxes drop a decimal point, or clip to their limits, in silence."""

    value = traitlets.CUnicode().tag(sync=True)

    def __init__(self, value: object = "", **options: Any) -> None:
        super().__init__(str(value), continuous_update=False, **options)


class ImageBox(w.Image):
    """An image that takes no room while it is empty."""

    def __init__(self, width: int = 640) -> None:
        super().__init__(layout={"width": f"{width}px", "max_width": "100%", "display": "none"})
        self.add_class("nk-picture")

    def show(self, image: bytes | None) -> None:
        self.value = image or b""
        reveal(self, image)


def gallery(*pictures: ImageBox) -> w.Box:
    """Pictures in as many columns as fit."""
    return w.Box(pictures).add_class("nk-pictures")


class Sections(w.VBox):
    """Shows one of several widgets, under a line of their names."""

    def __init__(self, sections: Mapping[str, Any]) -> None:
        self.choice = w.ToggleButtons(options=list(sections)).add_class("nk-sections")
        self._sections = sections
        super().__init__([self.choice, *sections.values()])

    def update(self, without: Sequence[str] = ()) -> None:
        """Show the chosen section, and offer all but those named in `without`."""
        offer(self.choice, [name for name in self._sections if name not in without])
        for name, section in self._sections.items():
            reveal(section, name == self.choice.value)


def within(widget: Any) -> Iterator[Any]:
    """All the widgets that `widget` is made of."""
    for child in getattr(widget, "children", ()):
        yield child
        yield from within(child)
    yield from (getattr(widget, name) for name in ("layout", "style") if hasattr(widget, name))


def close_parts(widget: Any) -> None:
    """Free all that `widget` holds: ipywidgets keeps each widget alive until it is closed."""
    for part in list(within(widget)):
        part.close()
