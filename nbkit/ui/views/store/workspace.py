"""What a workspace holds, and the room that each part takes."""

from markupsafe import Markup

from nbkit.store.workspace import Workspace
from nbkit.ui.html import bar, card, table, tag


def html(workspace: Workspace) -> Markup:
    frame = workspace.to_frame()
    total = int(frame["bytes"].sum())
    rows = [
        (part, count, tag("div", _size(size), class_="nk-num", style="text-align:right"), bar(size / total))
        for part, count, size in frame.itertuples(name=None)
    ]
    body = table(["part", "count", "size", ""], rows)
    return card(repr(workspace).rpartition(": ")[0], body, subtitle=_size(total))


def _size(size: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"
