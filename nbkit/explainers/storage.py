"""The explainer file: a ZIP archive of ``explainer.json`` and the model. The manual describes the format."""

import json
import math
import tempfile
from pathlib import Path
from typing import Any

from nbkit.data.distributions import Distributions
from nbkit.errors import FormatError, InputError
from nbkit.explainers.background import Background
from nbkit.explainers.predictors import estimator_in
from nbkit.files import PathLike, check_format_version, existing_file
from nbkit.fingerprints import library_versions
from nbkit.models.archives import read_archive, write_archive
from nbkit.models.estimator_files import UntrustedError, estimator_from, estimator_member, without_indexes
from nbkit.models.estimator_parts import row_holder
from nbkit.models.model import Model
from nbkit.models.persistence import load_model

FORMAT = 1
_MANIFEST = "explainer.json"
_XGBOOST_CLASSES = ("Booster", "XGBClassifier", "XGBRegressor")
_METHODS = (None, "predict", "predict_proba", "decision_function")


def save_explainer(path: PathLike, model: Any, background: Background, include_rows: bool) -> None:
    """See `Explainer.save`."""
    if isinstance(model, Model):
        with tempfile.TemporaryDirectory() as folder:
            members = read_archive(model.save(Path(folder, "model"), include_rows=include_rows), "model")
        described: dict[str, Any] = {"kind": "nbkit"}
    else:
        rows = round(background.encoding.columns[0].counts.sum())
        described, members = _estimator_members(model, rows, include_rows)
    manifest = {
        "format": FORMAT,
        "versions": library_versions(),
        "model": described,
        "takes_array": background.takes_array,
        "distributions": background.encoding.distributions.to_state(),
    }
    write_archive(path, {_MANIFEST: json.dumps(manifest, indent=1).encode(), **members})


def load_explainer(path: PathLike, trusted: bool) -> tuple[Any, Background]:
    """See `Explainer.load`."""
    members = read_archive(existing_file(path), "explainer")
    manifest = _manifest(members, path)
    try:
        background = Background(Distributions.from_state(manifest["distributions"]), manifest["takes_array"])
        if manifest["model"]["kind"] != "nbkit":
            return _estimator(manifest["model"], members, trusted is True), background
    except UntrustedError as error:
        raise UntrustedError(
            f"Opening {path} would run code from it: {error}. If you trust its maker, pass trusted=True."
        ) from None
    except Exception as error:  # Libraries fail in many ways on content that they do not expect.
        raise FormatError(
            f"{path} could not be loaded ({type(error).__name__}: {str(error).partition(chr(10))[0]}). "
            f"It is damaged, or needs the modules and versions that saved it: {manifest.get('versions')}."
        ) from error
    return load_model(path, trusted=trusted), background


def _manifest(members: dict[str, bytes], path: PathLike) -> dict[str, Any]:
    if _MANIFEST not in members:
        fix = " It holds a model: use nk.Explainer(nk.load_model(path))." if "model.json" in members else ""
        raise FormatError(f"{path} is not an nbkit explainer.{fix}")
    try:
        manifest = dict(json.loads(members[_MANIFEST]))
    except (TypeError, ValueError) as error:
        raise FormatError(f"{path} is damaged: its {_MANIFEST} cannot be read.") from error
    check_format_version(manifest.get("format"), FORMAT, str(path))
    return manifest


def _estimator_members(model: Any, rows: int, include_rows: bool) -> tuple[dict[str, Any], dict[str, bytes]]:
    estimator = estimator_in(model)
    estimator = model if estimator is None else estimator
    described = {"kind": "estimator", "method": None if estimator is model else model.__name__}
    kind = type(estimator)
    is_xgboost = kind.__module__.startswith("xgboost.") and kind.__name__ in _XGBOOST_CLASSES
    if is_xgboost and not callable(getattr(estimator, "objective", None)):
        booster = estimator if kind.__name__ == "Booster" else estimator.get_booster()
        missing = getattr(estimator, "missing", math.nan)
        described |= {"kind": kind.__name__, "missing": None if math.isnan(missing) else float(missing)}
        return described, {"estimator.ubj": bytes(booster.save_raw("ubj"))}
    if (holder := row_holder(estimator, rows)) and not include_rows:
        raise InputError(
            f"The {holder} keeps training rows, which anyone with the file could read. "
            "To save it with them, pass include_rows=True."
        )
    return described, estimator_member("estimator", without_indexes(estimator))


def _estimator(described: dict[str, Any], members: dict[str, bytes], trusted: bool) -> Any:
    if described["kind"] not in ("estimator", *_XGBOOST_CLASSES) or described["method"] not in _METHODS:
        raise ValueError("it names an unknown kind of model")
    if described["kind"] == "estimator":
        estimator = estimator_from(members, "estimator", trusted)
    else:
        import xgboost

        estimator = getattr(xgboost, described["kind"])()
        estimator.load_model(bytearray(members["estimator.ubj"]))
        if described["missing"] is not None:
            estimator.missing = described["missing"]
    return getattr(estimator, described["method"]) if described["method"] else estimator
