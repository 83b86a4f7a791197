"""Colours that stay apart on light and dark pages, and for colour-blind readers."""

BLUE = "#3b82c4"
ORANGE = "#e08a2e"
GREEN = "#2f9e77"
RED = "#d1495b"
GREY = "#8a8f98"


def colour_of(amount: float) -> str:
    """Blue for what raises an output, orange for what lowers it, and grey for neither."""
    return BLUE if amount > 0 else ORANGE if amount < 0 else GREY
