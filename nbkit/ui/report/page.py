"""`report`: the page, and what shows it in a notebook."""

from collections.abc import Hashable
from typing import Self

import numpy as np
import pandas as pd
from markupsafe import Markup

from nbkit import __version__
from nbkit.annotations import PerRow
from nbkit.data.columns.targets import without_unlabelled
from nbkit.data.frames import require_frame
from nbkit.errors import InputError
from nbkit.files import PathLike, write_text
from nbkit.models.evaluation.segments import columns_for
from nbkit.models.inputs import weights_of
from nbkit.models.model import Model
from nbkit.ui import html as h
from nbkit.ui.colours import BLUE
from nbkit.ui.report import sections, wording
from nbkit.ui.report.findings import Findings

_STYLE = Markup(
    "<style>"
    ".nk .nk-report{max-width:720px;margin:0 auto;padding:8px 12px 24px;font-size:15px;line-height:1.5;"
    "overflow-wrap:break-word;print-color-adjust:exact}"
    ".nk .nk-report h1{font-size:26px;margin:12px 0}"
    ".nk .nk-report h2{font-size:18px;margin:26px 0 6px;break-after:avoid}"
    ".nk .nk-report p,.nk .nk-report li{margin:6px 0}"
    ".nk .nk-report .nk-soft{font-size:13px}"
    "div.nk .nk-report table.nk-table{width:100%;margin:10px 0}"
    "div.nk .nk-report table.nk-table :is(td,th){padding:3px 6px;min-width:0}"
    ".nk .nk-report th .nk-num,.nk .nk-report .nk-whole{white-space:normal!important}"
    ".nk .nk-report svg{max-width:100%;height:auto;margin:18px auto 4px}"
    f".nk .nk-summary{{border-left:4px solid {BLUE};background:{BLUE}18;padding:6px 14px}}"
    ".nk .nk-grid{display:grid;grid-template-columns:repeat(auto-fit,minmax(290px,1fr));"
    "gap:0 24px;align-items:start}"
    ".nk .nk-block,.nk .nk-report tr,.nk .nk-report li{break-inside:avoid}"
    "@media print{div.nk{overflow:visible}div.nk .nk-report{font-size:13px;padding:0}}"
    "</style>"
)


class Report(str):
    """What `report` returns: the page's HTML, which a notebook shows as the page."""

    _card: str
    _summary: str

    @classmethod
    def of(cls, title: str, summary: list[str], card: Markup) -> Self:
        page = cls(h.page(title, card))
        page._card, page._summary = str(card), "\n".join([f"Report: {title}", *summary])
        return page

    def _repr_html_(self) -> str:
        return self._card

    def __repr__(self) -> str:
        return self._summary


def report(
    model: Model,
    data: pd.DataFrame,
    path: PathLike | None = None,
    *,
    by: PerRow = None,
    title: str | None = None,
    sample_weight: PerRow = None,
    include_rows: bool = False,
) -> Report:
    """Make one standalone, script-free page about a model, for a reader who does not code.

    It says what is predicted, how well and how that was tested, where it does worse, what drives it, what
    typical cases look like, and what its limits are.

    Parameters
    ----------
    model : Model
        From `train`, `search` or `load_model`.
    data : DataFrame
        Rows with the target that the model was not trained on.
    path : path, default None
        The HTML file to write, whole or not at all. ``None`` writes none.
    by : column name, list of names, or array, default None
        The segments to compare, one table for each column. ``None`` takes three columns that matter most.
    title : str, default None
        The page's heading. ``None`` names the target.
    sample_weight : column name or array, default None
        A weight for each row. ``None`` weighs all alike.
    include_rows : bool, default False
        Also show a few real rows, with their reasons. Otherwise the page describes only groups of rows.

    Returns
    -------
    Report
        The page as a string, which a notebook shows.

    Examples
    --------
    >>> import nbkit as nk
    >>> rows, test = nk.split(nk.example("diabetes"), "target")
    >>> nk.report(nk.train(rows, "target", learner="linear"), test, "diabetes.html")
    Report: Predicting target
    On 89 rows, the model misses “target” by ...
    """
    if not isinstance(model, Model):
        fix = (
            "Pass its .best_model."
            if hasattr(type(model), "best_model")
            else "Get one from nk.train or nk.search."
        )
        raise InputError(f"A report is about an nbkit Model, not a {type(model).__name__}. {fix}")
    found = _findings(model, require_frame(data), by, sample_weight)
    were_trained_on = model._held_out.are_training_rows(found.rows)
    title, summary = str(title or wording.title(found)), wording.summary(found)
    method = wording.method(found, were_trained_on)
    summary += method[:were_trained_on]
    parts = {
        "What is predicted": [sections.paragraphs(wording.purpose(found))],
        "How well it does": sections.quality(found),
        "How it was tested": [sections.paragraphs(method)],
        "Segments": [] if model.task == "clustering" else sections.segments(found),
        "What drives it": sections.drivers(found),
        "Examples": [*sections.examples(found), sections.real_rows(found) if include_rows else Markup()],
        "Limits": [h.tag("ul", *(h.tag("li", line) for line in wording.limits(found)))],
    }
    body = h.tag(
        "article",
        h.tag("h1", title),
        h.tag("div", sections.paragraphs(summary), class_="nk-summary"),
        *(h.tag("section", h.tag("h2", name), *own) for name, own in parts.items() if own),
        h.soft(f"Made with nbkit {__version__}. Kind of model: {model.learner}."),
        class_="nk-report",
    )
    page = Report.of(title, summary, h.card(None, _STYLE, body))
    if path is not None:
        write_text(path, page)
    return page


def _findings(model: Model, data: pd.DataFrame, by: PerRow, weights: PerRow) -> Findings:
    target: Hashable = model.target
    columns = None if by is None else columns_for(by, data)
    if target is not None and target in data.columns and data[target].notna().any():
        kept = np.flatnonzero(data[target].notna())
        columns, weights = (
            columns and [each.iloc[kept] for each in columns],
            weights_of(data, target, weights),
        )
        data = without_unlabelled(data, target)
    return Findings(model, data, model.evaluate(data, sample_weight=weights), columns)
