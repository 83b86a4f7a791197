"""A lazy table's prepared rows, kept on disk, as a matrix for XGBoost."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import xgboost

from nbkit.data.lazy.passes import results
from nbkit.data.lazy.scanning import with_target
from nbkit.data.sources import explained
from nbkit.errors import InputError
from nbkit.models.boosting import categories_of, feature_array, matrix_options, plain_errors
from nbkit.models.checkpoints import digest
from nbkit.models.fitted import FittedConstant, prepared_quietly
from nbkit.models.inputs import checked_weights, feature_columns
from nbkit.models.predictions import Rows
from nbkit.models.problem import Problem

# XGBoost pays for each page at each level of each tree, and holds several pages at once.
_PAGE_BYTES = 1 << 25

Arrays = dict[str, np.ndarray]


@dataclass
class Pages:
    """Files of features, labels and weights, and what is known of all their rows together."""

    folder: Path
    files: list[Path] = field(default_factory=list)
    fingerprints: list[str] = field(default_factory=list)
    answers: list[Any] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)

    @property
    def baseline(self) -> Any:
        """The classes' shares, or the mean."""
        return np.average(self.answers, axis=0, weights=self.weights).tolist()

    def add(self, parts: list[Arrays], problem: Problem, fingerprinted: bool) -> None:
        page = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
        weights = page.get("weight")
        if weight := float(len(page["label"]) if weights is None else weights.sum()):
            self.answers.append(FittedConstant.of(problem, page["label"], weights).answer)
            self.weights.append(weight)
        if fingerprinted:
            self.fingerprints.append(digest(page))
        self.files.append(self.folder / f"{len(self.files)}.npz")
        with explained(f"the prepared rows to {self.folder} (TMPDIR sets the place)", "write"):
            np.savez(self.files[-1], **page)  # type: ignore[arg-type]

    def matrix(self, estimator: Any, sample: Rows) -> xgboost.DMatrix:
        """Bin the rows into XGBoost's own cache, and delete the files."""
        options = matrix_options(estimator, sample)
        feeder = _Feeder(
            self, feature_types=options["feature_types"], feature_weights=estimator.feature_weights
        )
        shared = {name: options[name] for name in ("missing", "nthread", "enable_categorical")}
        with plain_errors("XGBoost cannot use these rows"):
            matrix = xgboost.ExtMemQuantileDMatrix(feeder, max_bin=estimator.max_bin, **shared)
        for file in self.files:
            file.unlink()
        return matrix


class _Feeder(xgboost.DataIter):
    def __init__(self, pages: Pages, **options: Any) -> None:
        self._files, self._options, self._position = pages.files, options, 0
        super().__init__(cache_prefix=str(pages.folder / "cache"), on_host=False)

    def reset(self) -> None:
        self._position = 0

    def next(self, input_data: Callable[..., None]) -> bool:
        if self._position == len(self._files):
            return False
        with np.load(self._files[self._position]) as page:
            input_data(**page, **self._options)
        self._position += 1
        return True


@contextmanager
def paged(data: Any, problem: Problem, sample: Rows, weight: Any, fingerprinted: bool) -> Iterator[Pages]:
    """Prepare every row as the `sample` was, in one pass, into a temporary folder."""
    assert sample.raw is not None
    prepare = partial(
        _arrays,
        problem=problem,
        preparer=sample.preparer,
        features=list(sample.raw.columns),
        categories=categories_of(sample.prepared) if sample.preparer is None else None,
        weight=weight,
    )
    with tempfile.TemporaryDirectory(prefix="nbkit-", ignore_cleanup_errors=True) as folder:
        pages, waiting = Pages(Path(folder)), []
        for arrays in filter(None, results(data, prepare, "Preparing rows")):
            waiting.append(arrays)
            if sum(part["data"].nbytes for part in waiting) >= _PAGE_BYTES:
                pages.add(waiting, problem, fingerprinted)
                waiting = []
        if waiting:
            pages.add(waiting, problem, fingerprinted)
        if not pages.weights:
            raise InputError("Every sample weight is 0. Give some rows a weight above 0.")
        pa.default_memory_pool().release_unused()  # Boosting has the peak, and cannot reuse Arrow's memory.
        yield pages


def _arrays(
    part: pd.DataFrame,
    number: int,
    problem: Problem,
    preparer: Any,
    features: list[Any],
    categories: Any,
    weight: Any,
) -> Arrays | None:
    rows = with_target(part, problem.target)
    if not len(rows):
        return None
    prepared = prepared_quietly(preparer, feature_columns(rows, features))
    arrays = {
        "data": np.ascontiguousarray(feature_array(prepared, categories)),
        "label": problem.encode(rows[problem.target]),
    }
    return arrays if weight is None else arrays | {"weight": checked_weights(rows[weight])}
