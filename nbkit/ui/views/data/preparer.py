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
    subtitle = (
        f"{counted(len(report), 'column')} in, {len(preparer.source_columns_):,} out, "
        f"fitted on {counted(preparer.plan_.rows, 'row')}"
    )
    shown = frame_table(
        report if preparer.outliers else report.drop(columns="outliers"), index=True, limit=60
    )
    return card("Preparer", notes(preparer.notes_), shown, subtitle=subtitle)
