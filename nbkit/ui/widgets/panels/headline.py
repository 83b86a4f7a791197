"""The card that a model opens with: which model it is, and its few scores that matter most."""

from math import isnan, nan

from markupsafe import Markup

from nbkit.errors import counted
from nbkit.models.ensemble import shares_in_words
from nbkit.models.evaluation.evaluation import Evaluation
from nbkit.models.model import Model
from nbkit.ui.html import card, cell_text, notes, soft, tag

_LEADING = {
    "binary": ["cost", "auc", "accuracy", "recall", "precision"],
    "multiclass": ["accuracy", "f1_macro", "auc", "logloss"],
    "regression": ["mae", "rmse", "r2"],
}
_MOST_TILES, _LONGEST_SETTINGS = 4, 60
# It is shown in saved notebooks too, so it brings its own style.
_STYLE = Markup(
    "<style>"
    ".nk .nk-tiles{display:flex;flex-wrap:wrap;gap:8px;margin:8px 0}"
    ".nk .nk-tiles>div{flex:1 1 105px;max-width:190px;padding:6px 10px;border-radius:4px;background:#8881;"
    "border:1px solid #8883}"
    ".nk .nk-tiles b{display:block;font-size:24px;line-height:1.25;font-weight:600}"
    ".nk .nk-tiles .nk-soft{font-size:12px}"
    "</style>"
)


def leading_metrics(evaluation: Evaluation) -> list[str]:
    names = _LEADING.get(evaluation.problem.kind, list(evaluation.scores))
    return [name for name in names if name in evaluation.scores][:_MOST_TILES]


def model_name(model: Model) -> str:
    """What a model is made of, in a few words."""
    if model.blend:
        return "A blend of " + shares_in_words((each.learner, each.weight) for each in model.blend.members)
    settings = ", ".join(f"{name}={cell_text(value)}" for name, value in model.params.items())
    return (
        f"{model.learner} with {settings}"
        if 0 < len(settings) <= _LONGEST_SETTINGS
        else f"One {model.learner} model"
    )


def headline(model: Model, evaluation: Evaluation | None, origin: str) -> Markup:
    """`origin` is a sentence on where the model came from."""
    subtitle = f"{origin} {model.problem.description[0].upper()}{model.problem.description[1:]}.".strip()
    if evaluation is None:
        return card(model_name(model), notes(model.notes), subtitle=subtitle)
    tiles = tag("div", *(_tile(evaluation, name) for name in leading_metrics(evaluation)), class_="nk-tiles")
    basis = f"Scored on {counted(len(evaluation.truth), 'row')}"
    basis += ", with 95% intervals." if evaluation.intervals else "."
    how = soft(f"{basis} {evaluation.holdout.partition(' That is because')[0]}")
    return card(
        model_name(model), _STYLE, tiles, how, notes([*model.notes, *evaluation.notes]), subtitle=subtitle
    )


def _tile(evaluation: Evaluation, metric: str) -> Markup:
    (low, high), baseline = evaluation.intervals.get(metric, (nan, nan)), evaluation.baseline.get(metric)
    return tag(
        "div",
        f"{metric} {'↑' if evaluation.maximize[metric] else '↓'}",
        tag("b", _score(evaluation.scores[metric])),
        soft(None if isnan(low) else f"{_score(low)} to {_score(high)}"),
        soft(None if baseline is None else f"baseline {_score(baseline)}"),
        title=f"{'Higher' if evaluation.maximize[metric] else 'Lower'} is better",
    )


def _score(value: float) -> str:
    return f"{value:.3f}" if 0.01 <= abs(value) < 10 or value == 0 else cell_text(value) or "–"
