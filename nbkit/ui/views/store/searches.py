"""The latest searches of a workspace."""

from markupsafe import Markup

from nbkit.errors import counted
from nbkit.store.searches import Searches
from nbkit.ui.html import card, settings, shortened, soft, table

_SHOWN = 20


def html(searches: Searches) -> Markup:
    frame = searches.list()
    if frame.empty:
        return card("Searches", soft("None yet. Each search is listed here when it ends."))
    latest = frame.tail(_SHOWN).iloc[::-1].drop(columns=["columns", "fingerprint"])
    latest["winner"] = [shortened(each, 80) for each in latest["winner"]]
    rows = [
        [settings(cell) if isinstance(cell, dict) else cell for cell in row] for row in latest.itertuples()
    ]
    subtitle = f"the latest {_SHOWN}" if len(frame) > _SHOWN else None
    title = counted(len(frame), "search", "searches")
    return card(title, table(["id", *latest.columns], rows), subtitle=subtitle)
