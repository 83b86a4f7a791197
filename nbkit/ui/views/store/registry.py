"""The versions of datasets or of models."""

from markupsafe import Markup

from nbkit.errors import counted
from nbkit.store.registries import Registry
from nbkit.ui.html import card, frame_table, soft


def html(registry: Registry) -> Markup:
    frame = registry.list().map(_cell)
    if frame.empty:
        return card(f"{registry.kind.title()}s", soft(f"None yet. Store one with {registry.kind}s.add."))
    # The parameters go last, so that a narrow page keeps the scores in view.
    frame = frame[sorted(frame.columns, key=lambda name: name == "params")]
    return card(counted(len(frame), f"{registry.kind} version"), frame_table(frame, limit=40))


def _cell(value: object) -> object:
    if isinstance(value, dict):
        value = [f"{name}={item}" for name, item in value.items()]
    return ", ".join(value) if isinstance(value, list) else value
