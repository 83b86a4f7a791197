"""One version of a dataset or a model."""

from markupsafe import Markup

from nbkit.store.versions import Version
from nbkit.ui.html import card, cell_text, facts


def html(version: Version) -> Markup:
    about = {
        "tags": ", ".join(version.tags),
        "data" if version.kind == "model" else "parents": ", ".join(item.label for item in version.parents),
        "parameters": ", ".join(f"{name}={value}" for name, value in version.params.items()),
        **{name: cell_text(score) for name, score in version.scores.items()},
    }
    shown = {name: value for name, value in about.items() if value}
    return card(version.label, facts(shown), subtitle=f"{version.kind} · {version.summary}")
