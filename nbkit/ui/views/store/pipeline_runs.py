"""The latest runs of a workspace."""

from markupsafe import Markup

from nbkit.errors import counted
from nbkit.store.runs import Runs
from nbkit.ui.html import card, soft, table
from nbkit.ui.views.store.pipeline_run import status_badge

_SHOWN = 20


def html(runs: Runs) -> Markup:
    frame = runs.list()
    if frame.empty:
        return card("Runs", soft("None yet. Each call of a pipeline, or of a step on its own, is a run."))
    latest = frame.tail(_SHOWN).dropna(axis="columns", how="all").iloc[::-1, :14]
    rows = [(id, name, status_badge(status), *rest) for id, name, status, *rest in latest.itertuples()]
    subtitle = f"the latest {_SHOWN}" if len(frame) > _SHOWN else None
    return card(counted(len(frame), "run"), table(["run", *latest.columns], rows), subtitle=subtitle)
