"""One version of a dataset or a model."""

from markupsafe import Markup

from nbkit.store.versions import Version
from nbkit.ui.html import card, cell_text, table


def html(version: Version) -> Markup:
    facts = {
        "tags": ", ".join(version.tags),
        "data" if version.kind == "model" else "parents": ", ".join(item.label for item in version.parents),
        "parameters": ", ".join(f"{name}={value}" for name, value in version.params.items()),
        **{name: cell_text(score) for name, score in version.scores.items()},
    }
    shown = {name: value for name, value in facts.items() if value}
    body = table(list(shown), [list(shown.values())]) if shown else None
    return card(version.label, body, subtitle=f"{version.kind} · {version.summary}")
