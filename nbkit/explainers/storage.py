"""The explainer file: a ZIP archive of ``explainer.json`` and the model. The manual describes the format."""

import json
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from nbkit.data.columns.distributions import Distributions
from nbkit.errors import FormatError
from nbkit.explainers.background import Background
from nbkit.explainers.predictors import METHODS, estimator_in
from nbkit.files import PathLike, existing_file
from nbkit.fingerprints import library_versions
from nbkit.models.files.archives import read_archive, write_archive
from nbkit.models.files.members import answers_of, check_answers, members_of, opened
from nbkit.models.loading import estimator_from, model_from
from nbkit.models.model import Model

FORMAT = 1


def save_explainer(path: PathLike, model: Any, background: Background, include_rows: bool) -> None:
    """See `Explainer.save`."""
    manifest: dict[str, Any] = {
        "format": FORMAT,
        "versions": library_versions(),
        "takes_array": background.takes_array,
        "distributions": background.encoding.distributions.to_state(),
    }
    if isinstance(model, Model):
        members = model._file_members_(include_rows)
        manifest["model"] = {"kind": "nbkit"}
    else:
        owner = estimator_in(model)
        estimator = model if owner is None else owner
        rows = round(background.encoding.columns[0].counts.sum())
        members, holds_rows = members_of({"estimator": estimator}, rows, include_rows)
        manifest |= {
            "model": {"kind": "estimator", "method": None if estimator is model else model.__name__},
            "holds_rows": holds_rows,
            "answers": answers_of(partial(_outputs, model, background), manifest["distributions"], members),
        }
    write_archive(path, {"explainer.json": json.dumps(manifest).encode(), **members})


def load_explainer(path: PathLike, trusted: bool) -> tuple[Any, Background]:
    """See `Explainer.load`."""
    members = read_archive(existing_file(path), "explainer")
    if "explainer.json" not in members and "model.json" in members:
        raise FormatError(f"{path} holds a model, not an explainer: use nk.Explainer(nk.load_model(path)).")
    with opened(members, "explainer", FORMAT, path) as manifest:
        background = Background(Distributions.from_state(manifest["distributions"]), manifest["takes_array"])
        if (kind := manifest["model"]["kind"]) != "nbkit":
            if kind != "estimator" or (method := manifest["model"]["method"]) not in (None, *METHODS):
                raise FormatError("it names an unknown kind of model")
            estimator = estimator_from(members, "estimator", trusted is True)
            model = getattr(estimator, method) if method else estimator
            check_answers(partial(_outputs, model, background), background.encoding.distributions, manifest)
            return model, background
    return model_from(members, path, trusted), background


def _outputs(model: Any, background: Background, rows: pd.DataFrame) -> np.ndarray:
    encoded = background.encoding.encode(rows)
    return background.predictor(model).outputs(encoded.values, encoded.unknown)
