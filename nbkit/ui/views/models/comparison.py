"""A comparison's table, and whether its differences are more than noise."""

from markupsafe import Markup

from nbkit.models.comparison import Comparison
from nbkit.ui import html as h


def html(comparison: Comparison) -> Markup:
    return h.card(None, h.scores_table(comparison, limit=60), h.notes(comparison.notes))
