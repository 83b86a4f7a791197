"""Every private name of CatBoost that nbkit relies on. After an upgrade, look here first."""

import json
from typing import Any

# What a fit records of the clock, the machine and its own course.
_RECORDS = ("model_guid", "train_finish_time", "training", "output_options")
_LOCAL_PARAMS = ("thread_count", "train_dir", "save_snapshot", "snapshot_file", "allow_writing_files")


def model_bytes(model: Any) -> bytes:
    """A fitted model in CatBoost's own format."""
    return bytes(model._serialize_model())


def rebuilt(kind: Any, params: dict[str, Any], content: bytes | None) -> Any:
    """An estimator with these parameters, and the trees of `model_bytes` if there are any."""
    model = kind()
    model.__setstate__(params | ({"__model": content} if content else {}))
    return model


def without_the_run(model: Any, rounds: int | None = None) -> Any:
    """A copy of a fitted model's first `rounds`, without all that two runs of the same fit may differ in."""
    model = model.copy()
    if rounds and rounds < model.tree_count_:
        model.shrink(rounds)
    metadata = model.get_metadata()
    for name in set(_RECORDS).intersection(metadata.keys()):
        del metadata[name]
    params = json.loads(metadata["params"])
    params["system_options"]["thread_count"] = 1
    for name in _LOCAL_PARAMS:
        params["flat_params"].pop(name, None)
        model._init_params.pop(name, None)
    model._init_params["allow_writing_files"] = False
    metadata["params"] = json.dumps(params, sort_keys=True)
    return model


def prediction_type(model: Any) -> str:
    """What a classifier's ``predict_proba`` or a regressor's ``predict`` asks the trees for."""
    return "Probability" if hasattr(model, "predict_proba") else model._get_default_prediction_type()
