"""Puts a plan, and what a transform met, into words."""

from collections import Counter

import pandas as pd

from nbkit.data.columns.arrivals import empty_note
from nbkit.data.columns.spellings import likely_meant
from nbkit.data.columns.words import LEAST_ROWS
from nbkit.data.reading.quoting import discreet_listing, is_quotable
from nbkit.errors import counted, listing
from nbkit.preparation.encoders.base import Surprises, Unseen
from nbkit.preparation.encoders.categories import CategoryEncoder
from nbkit.preparation.encoders.numbers import NumberSteps
from nbkit.preparation.encoders.text.encoder import TextEncoder
from nbkit.preparation.fitting import FREE_TEXT, NO_COMMON_WORDS, ROW_ID
from nbkit.preparation.plan import ColumnPlan, Plan

_ENCODINGS = {
    "onehot": "one-hot",
    "ordinal": "numbered",
    "native": "kept as categories",
    None: "kept as text",
}


def plan_table(plan: Plan, scale: bool) -> pd.DataFrame:
    """Return a row for each input column. `scale` is the setting that it was fitted with."""
    outputs = Counter(plan.sources.values())
    rows = [(c.kind, c.gaps, c.outliers, outputs[c.name], _actions(c, plan, scale)) for c in plan.columns]
    index = pd.Index([column.name for column in plan.columns], name="column", tupleize_cols=False)
    return pd.DataFrame(rows, index=index, columns=["kind", "gaps", "outliers", "outputs", "action"])


def fit_notes(plan: Plan) -> list[str]:
    """List the judgements that the user may want to overrule."""
    notes = []
    if left := [column for column in plan.columns if column.dropped in (ROW_ID, FREE_TEXT)]:
        names = ", ".join(f"{listing([column.name])} ({column.dropped})" for column in left[:20])
        more = f" and {len(left) - 20:,} more" if len(left) > 20 else ""
        notes.append(f"Not used as features: {names}{more}. To use one, name it in Preparer(keep=[...]).")
    if rare := [column.name for column in plan.columns if column.dropped == NO_COMMON_WORDS]:
        notes.append(
            f"Not used as features, since no word is in {LEAST_ROWS} rows or more: {listing(rare, 20)}."
        )
    if counters := [column.name for column in plan.columns if column.counter]:
        notes.append(
            f"Used as a feature, but counts up like a row id: {listing(counters)}. "
            "Drop it if it is one; otherwise name it in Preparer(keep=[...])."
        )
    return notes


def transform_note(surprises: Surprises, plan: Plan) -> str:
    """Describe all surprises at once. The text is empty if there were none."""
    sentences = [empty_note(surprises.empty)] if surprises.empty else []
    if surprises.unseen:
        columns = {column.name: column for column in plan.used}
        places = [_unseen_place(columns[name], unseen) for name, unseen in surprises.unseen.items()]
        more = f"; and more in {counted(len(places) - 10, 'column')}" if len(places) > 10 else ""
        sentences.append(
            f"Categories unseen in training, or too rare there, are all treated as unknown: "
            f"{'; '.join(places[:10])}{more}."
        )
    if mostly := [name for name, unseen in surprises.unseen.items() if unseen.is_most]:
        sentences.append(f"That is most of the rows in {listing(mostly, 20)}: check how they are spelt.")
    if surprises.unread:
        sentences.append(f"Words among the numbers in {listing(surprises.unread)} are treated as gaps.")
    if surprises.infinite:
        sentences.append(f"Infinite values in {listing(surprises.infinite)} are treated as gaps.")
    return " ".join(sentences)


def _unseen_place(column: ColumnPlan, unseen: Unseen) -> str:
    labels, known = unseen.labels, tuple(getattr(column.encoder, "vocabulary", ()))
    values = discreet_listing(labels) if column.kind == "category" else counted(len(labels), "value")
    meant = [each for label in labels[:5] if (each := likely_meant(label, known)) and is_quotable(each)]
    hint = f" (did you mean {listing(dict.fromkeys(meant))}?)" if meant else ""
    return f"{values} in {listing([column.name])}{hint}"


def _actions(column: ColumnPlan, plan: Plan, scale: bool) -> str:
    actions = [f"dropped: {column.dropped}"] if column.dropped else []
    if isinstance(column.encoder, CategoryEncoder):
        actions += _category_actions(column.encoder, column.gaps)
    if getattr(column.encoder, "from_text", False):
        actions.append("text read as numbers")
    if isinstance(column.encoder, TextEncoder):
        actions += _text_actions(column.encoder)
    elif column.numbers:
        actions += _number_actions(column, column.numbers[0], imputed=plan.imputer is not None)
    if column.numbers and column.numbers[0].mean is not None:
        actions.append("standardized" if scale else "rescaled to fit 32-bit floats")
    if column.indicator:
        actions.append("gaps marked")
    if column.estimated and actions:
        actions.append("quantiles and modes approximate")
    return "; ".join(actions) or "unchanged"


def _category_actions(steps: CategoryEncoder, gaps: int) -> list[str]:
    actions = [f"gaps filled with {listing([steps.fill])}"] if gaps and steps.fill is not None else []
    if gaps and steps.fill is None and steps.has_spare:
        actions.append(f"gaps made the category {listing([steps.spare])}")
    actions.append(f"{counted(len(steps.vocabulary), 'value')} {_ENCODINGS[steps.encode]}")
    return [*actions, f"{steps.rare:,} rare ones pooled"] if steps.rare and steps.encode else actions


def _text_actions(encoder: TextEncoder) -> list[str]:
    model = encoder.model
    scores = f"{counted(model.weights.shape[1], 'score')} for the target, " * bool(model.weights.size)
    return [
        f"read as {counted(len(model.terms.hashes), 'common term')}",
        f"turned into {scores}{counted(model.topics.shape[1], 'topic')} and a length",
        *["binned"] * (encoder.numbers[0].cuts is not None),
    ]


def _number_actions(column: ColumnPlan, steps: NumberSteps, imputed: bool) -> list[str]:
    actions = []
    if steps.part:
        actions.append(f"split into {', '.join(str(each.part) for each in column.numbers)}")
    if steps.fences:
        low, high = steps.fences
        actions.append(f"{'clipped to' if steps.clip else 'made gaps outside'} [{low:.6g}, {high:.6g}]")
    if column.gaps or (column.outliers and not steps.clip):
        if steps.fill is None:
            actions.append("gaps filled by the imputer" if imputed else "gaps kept")
        else:
            actions.append("gaps filled" if steps.part else f"gaps filled with {steps.fill:.6g}")
    if steps.cuts is not None:
        actions.append("binned" if steps.part else counted(len(steps.cuts) + 1, "bin"))
    return actions
