"""The latest searches of a workspace."""

from typing import Any

from markupsafe import Markup

from nbkit.errors import counted
from nbkit.store.searches import Searches
from nbkit.ui.html import card, cell_text, shortened, soft, soft_span, stacked, table, tag, unbroken
from nbkit.ui.views.tuning.run import duration

_SHOWN = 20


def html(searches: Searches) -> Markup:
    frame = searches.list()
    if frame.empty:
        return card("Searches", soft("None yet. Each search is listed here when it ends."))
    rows = [_row(search) for search in frame.tail(_SHOWN).iloc[::-1].itertuples()]
    subtitle = f"the latest {_SHOWN}" if len(frame) > _SHOWN else None
    title = counted(len(frame), "search", "searches")
    return card(title, table(["id", "search", "score", "winner"], rows), subtitle=subtitle)


def _row(search: Any) -> list[object]:
    """What was searched, and when. Its other settings show on hovering."""
    what = f"{search.target} in {search.data or 'a table'}"
    facts = [counted(search.rows, "row"), counted(search.points, "point"), search.status]
    facts += [cell_text(search.started), duration(search.seconds)]
    about = stacked(what, soft_span(Markup(", ").join(map(unbroken, facts))))
    winner = tag("div", shortened(search.winner, 80), title=search.winner, class_="nk-small")
    return [
        search.Index,
        tag("div", about, title=", ".join(f"{name}={value}" for name, value in search.settings.items())),
        stacked(cell_text(search.score), soft_span(search.metric)),
        winner,
    ]
