"""What a preparer did to each column."""

from markupsafe import Markup

from nbkit.errors import counted
from nbkit.preparation.preparer import Preparer
from nbkit.ui.html import card, frame_table, notes, soft


def html(preparer: Preparer) -> Markup:
    settings = ", ".join(f"{k}={v!r}" for k, v in preparer.get_params(deep=False).items() if v is not None)
    if not hasattr(preparer, "plan_"):
        return card("Preparer", soft(settings), subtitle="Not fitted yet")
    report = preparer.to_frame().rename(index=str)
    sizes = f"{counted(len(report), 'column')} in, {len(preparer.source_columns_):,} out"
    subtitle = f"{sizes}, fitted on {counted(preparer.plan_.rows, 'row')}"
    shown = report if preparer.outliers else report.drop(columns="outliers")
    body = frame_table(shown, index=True, limit=60)
    return card("Preparer", notes(preparer.notes_), body, subtitle=subtitle)
