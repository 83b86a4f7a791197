"""A model as the members of its file. `models.loading` reads them back."""

import json
from dataclasses import asdict
from typing import Any

from nbkit.data.columns.collector import collector_paused
from nbkit.learners.sklearn.private import without_indexes
from nbkit.models.core.predicting import PredictingModel
from nbkit.models.files.members import Members, answers_of, members_of
from nbkit.models.files.portable import with_plain_lists
from nbkit.models.files.transposed import transposed
from nbkit.models.training_span import TrainingSpan
from nbkit.plain import name_to_json

FORMAT = 2
FLOATS, _MANY_COLUMNS = "columns.f64", 500
PLAIN_FIELDS = ("versions", "params", "seed", "rows", "sampled", "baseline", "metrics", "scores")


@collector_paused()
def identifying_content(model: PredictingModel) -> Any:
    """What a model's version id is a digest of."""
    manifest, parts = _stored_form(model)
    return json.dumps(manifest), {
        name.partition(".")[0]: with_plain_lists(part) for name, part in parts.items()
    }


@collector_paused()
def file_members(model: PredictingModel, include_rows: bool) -> Members:
    """The members of its file, or of a file that holds it."""
    manifest, parts = _stored_form(model)
    members, holds_rows = members_of(parts, model.rows["train"], include_rows)
    answers = answers_of(model.outputs, manifest["distributions"], members)
    manifest |= {"holds_rows": holds_rows, "answers": answers}
    if model.output_summary:  # Like the span, it is no part of a version's id.
        manifest["output_summary"] = asdict(model.output_summary)
    if model.estimator_params:
        manifest["estimator_params"] = model.estimator_params
    if model.span != TrainingSpan():  # It changes no prediction, so it is no part of a version's id.
        manifest["span"] = model.span.to_state()
    if len(model.schema) > _MANY_COLUMNS:
        manifest["format"], floats = 2, bytearray()
        for part in column_lists(manifest):
            part["columns"] = transposed(part["columns"], floats)
        members[FLOATS] = bytes(floats)
    return {"model.json": json.dumps(manifest).encode(), **members}


def column_lists(manifest: dict[str, Any]) -> list[dict[str, Any]]:
    """The parts of a manifest that have a record for each of their ``columns``."""
    preparations = [manifest["preparation"], *manifest["learner"].get("preparations", ())]
    return [manifest["distributions"], *filter(None, preparations)]


def _stored_form(model: PredictingModel) -> tuple[dict[str, Any], dict[str, Any]]:
    """All that makes the model: JSON data, and by name the parts that are not (bytes and estimators)."""
    imputer = model.preparer and model.preparer.imputer_
    parts = {} if imputer is None else {"imputer": without_indexes(imputer)}
    manifest = {
        "format": max(model.fitted.format, model.preparer.format if model.preparer else 1),
        **{name: getattr(model, name) for name in PLAIN_FIELDS},
        "task": model.task,
        "target": name_to_json(model.target),
        "labels": list(model.problem.labels),
        "rest": list(model.problem.rest),
        "schema": [[name_to_json(name), dtype] for name, dtype in model.schema.items()],
        "preparation": model.preparer and model.preparer.to_state(),
        "learner": {"name": model.learner, **model.fitted.to_state(parts)},
        "distributions": model.distributions.to_state(),
        "history": asdict(model.history),
        "importance": model.known_importance and model.known_importance.to_state(),
        "clusters": model.clusters and asdict(model.clusters),
    }
    if model.widths:
        manifest |= {"format": 2, "intervals": model.widths.to_state(parts)}
    return manifest, parts
