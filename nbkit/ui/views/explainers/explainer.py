"""An explainer as HTML: the conditions that it can use, feature by feature."""

from markupsafe import Markup

from nbkit.data.levels.conditions import title
from nbkit.explainers.explainer import Explainer
from nbkit.ui import html as h

_FEATURES_SHOWN = 20
_CONDITIONS_SHOWN = 5
_CHIP = "display:inline-block;margin:1px 4px 1px 0;padding:0 6px;border-radius:4px;background:#8882"


def html(explainer: Explainer) -> Markup:
    """A line per feature, with its first conditions."""
    features = list(explainer.to_frame().groupby("feature", sort=False)["condition"])
    lines = [[title(name), len(texts), _first(texts.tolist())] for name, texts in features[:_FEATURES_SHOWN]]
    more = h.and_more(len(features) - _FEATURES_SHOWN, ": see to_frame().")
    return h.card(repr(explainer), h.table(["Feature", "Levels", "Conditions"], lines), more)


def _first(texts: list[str]) -> Markup:
    chips = (h.tag("span", text, style=_CHIP) for text in texts[:_CONDITIONS_SHOWN])
    return h.join([*chips, "…" if len(texts) > _CONDITIONS_SHOWN else None])
