"""Frames, arrays, models and searches as files, each with a small JSON description that names its file."""

import io
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import pandas as pd

import nbkit
from nbkit.errors import StorageError
from nbkit.models.files.archives import unzipped, zipped
from nbkit.store.database import Content, Files, add_file
from nbkit.store.parquet import frame_from_parquet, frame_to_parquet
from nbkit.typed_json import from_json, refuse, to_json

Description = dict[str, Any]


def is_model(value: object) -> bool:
    """Say whether `value` is a `Model`, without waiting for scikit-learn and XGBoost to import."""
    return isinstance(value, getattr(sys.modules.get("nbkit.models.model"), "Model", ()))


def is_search(value: object) -> bool:
    """Say whether `value` is a `SearchResult`, which this package cannot import."""
    return isinstance(value, getattr(sys.modules.get("nbkit.tuning.result"), "SearchResult", ()))


def is_comparison(value: object) -> bool:
    """Say whether `value` is the frame that `compare` returns."""
    return isinstance(value, getattr(sys.modules.get("nbkit.models.comparison"), "Comparison", ()))


def is_estimator(value: object) -> bool:
    """Say whether `value` is a scikit-learn estimator."""
    return isinstance(value, getattr(sys.modules.get("sklearn.base"), "BaseEstimator", ()))


def is_sparse(value: object) -> bool:
    """Say whether `value` is a SciPy sparse matrix or array."""
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value)


def to_file(value: Any, files: Files, include_rows: bool = False) -> Description:
    """Add the file for `value` to `files`, and describe it."""
    buffer = io.BytesIO()
    if type(value) is pd.DataFrame:
        file = add_file(files, frame_to_parquet(value), "parquet")
        return {"type": "frame", "file": file, "attrs": to_json(value.attrs)}
    if is_comparison(value):
        return {**to_file(pd.DataFrame(value), files), "comparison": to_json(value.to_state())}
    if type(value) is pd.Series:
        return {**to_file(value.to_frame("values"), files), "type": "series", "name": to_json(value.name)}
    if isinstance(value, pd.Index):
        return {**to_file(pd.DataFrame(index=value), files), "type": "index"}
    if isinstance(value, pd.api.extensions.ExtensionArray):  # What Series.unique gives.
        return {**to_file(pd.DataFrame({"values": value}), files), "type": "pandas array"}
    if type(value) is np.ndarray:
        np.save(buffer, value, allow_pickle=False)
        return {"type": "array", "file": add_file(files, buffer.getvalue(), "npy")}
    if is_sparse(value):
        sys.modules["scipy.sparse"].save_npz(buffer, value, compressed=False)
        return {"type": "sparse", "file": add_file(files, buffer.getvalue(), "npz")}
    if is_estimator(value):
        from nbkit.models.files.estimators import estimator_member

        archive = zipped(estimator_member("estimator", value))
        return {"type": "estimator", "file": add_file(files, archive, "zip")}
    if is_model(value):
        return {"type": "model", "file": add_file(files, zipped(value._file_members_(include_rows)), "nbkit")}
    if not is_search(value):
        refuse(value)
    with _temporary_file() as path:
        value.save(path, include_rows=include_rows)
        return {"type": "search", "file": add_file(files, path.read_bytes(), "search")}


@contextmanager
def _temporary_file() -> Iterator[Path]:
    """Where the workspace's disk is full, that of the temporary folder often is too."""
    try:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            yield Path(folder, "search")
    except StorageError:
        raise
    except OSError as error:
        raise StorageError(f"Could not write a temporary file: {error.strerror}.") from error


def holds_code(description: Description, content: bytes) -> bool:
    """Say whether a file opens only with ``trusted=True``."""
    is_archive = description["type"] in ("model", "estimator", "search")
    return is_archive and any(name.endswith(".dill") for name in ZipFile(io.BytesIO(content)).namelist())


def from_file(description: Description, content: Content, trusted: bool = False) -> Any:
    """Undo `to_file`."""
    match description["type"]:
        case "array":
            return np.load(io.BytesIO(content), allow_pickle=False)
        case "sparse":
            from scipy.sparse import load_npz

            return load_npz(io.BytesIO(content))
        case "estimator":
            from nbkit.models.loading import estimator_from

            return estimator_from(unzipped(content), "estimator", trusted)
        case "model":
            from nbkit.models.loading import model_from

            return model_from(unzipped(content), "a stored model", trusted)
        case "search":
            with _temporary_file() as path:
                path.write_bytes(content)
                return nbkit.load_search(path, trusted=trusted)
    frame = frame_from_parquet(content)
    frame.attrs = from_json(description["attrs"])
    if "comparison" in description:
        from nbkit.models.comparison import Comparison

        return Comparison.from_state(frame, from_json(description["comparison"]))
    if description["type"] == "pandas array":
        return frame["values"].array
    if description["type"] == "series":
        series = frame["values"]
        series.name = from_json(description["name"])
        return series
    return frame.index if description["type"] == "index" else frame
