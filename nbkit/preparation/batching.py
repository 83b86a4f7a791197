"""`batches`: prepared rows, a few at a time, for any training loop."""

from collections.abc import Hashable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from nbkit.annotations import Table
from nbkit.data.columns.summaries import ColumnSummary, summarize
from nbkit.data.columns.targets import labelled_rows, task_of
from nbkit.data.frames import as_pandas, is_lazy, require_column, require_columns, without_attrs
from nbkit.data.lazy.passes import header, results
from nbkit.data.lazy.scanning import scan, with_target
from nbkit.errors import counted, require_whole, warn
from nbkit.preparation.preparer import PrepareLike, Preparer, keys_by_content, may_have_text, preparer_from
from nbkit.preparation.supervision import Supervision

_MIXED_PARTITIONS = 8
_PREPARED_CELLS = 1 << 21  # Preparing has a fixed cost, so small batches are prepared many at a time.

Batch = tuple[pd.DataFrame, pd.Series]


def batches(
    data: Table,
    target: Hashable,
    *,
    size: int,
    shuffle: bool = True,
    epochs: int = 1,
    seed: int = 0,
    prepare: PrepareLike | None = None,
) -> "Batches":
    """Yield ``(X, y)``: a frame of prepared features, and a Series of the target as it is in the table.

    Each row that has a target comes once in each epoch. Only an epoch's last batch may be short.

    Parameters
    ----------
    data : DataFrame, or a dask frame
        Raw rows.
    target : column name
        The column to give as `y`.
    size : int
        The rows in a batch.
    shuffle : bool, default True
        Give each epoch a new order. A lazy table's rows are mixed among eight random partitions at a time.
    epochs : int, default 1
        How many times to go through the rows.
    seed : int, default 0
        The same seed gives the same order.
    prepare : Preparer, dict or False, default None
        By default a `Preparer` is fitted on all of `data`. Pass its settings or an unfitted one, a fitted one
        to use as it is (for test rows), or ``False`` for raw columns.

    Returns
    -------
    iterator
        It also has the fitted ``preparer``, the sorted ``labels`` of a target of classes, and a ``len``.

    Examples
    --------
    >>> import nbkit as nk
    >>> stream = nk.batches(nk.example("iris"), "target", size=64)
    >>> [X.shape for X, y in stream], stream.labels
    ([(64, 4), (64, 4), (22, 4)], ['setosa', 'versicolor', 'virginica'])
    """
    for name, value, least in (("size", size, 1), ("epochs", epochs, 1), ("seed", seed, 0)):
        require_whole(name, value, least)
    is_fitted = isinstance(prepare, Preparer) and hasattr(prepare, "plan_")
    preparer: Any = prepare if is_fitted else preparer_from(prepare, {})
    if preparer is not None:
        preparer.check_settings()
    unfitted = preparer is not None and not is_fitted
    if is_lazy(data):
        require_column(header(data), target, "target")
        found = scan(data if unfitted else data[[target]], "Looking through the rows", target)
        summary, sample, features = found.summaries[target], found.sample.rows, found.features(target)
    else:
        data = sample = without_attrs(labelled_rows(as_pandas(data), target))
        summary, features = summarize(data[target]), None
    if unfitted:
        X = sample.drop(columns=[target])
        keys = keys_by_content(X) if may_have_text(X) else None
        y = Supervision(sample[target], task_of(summary), keys=keys)
        preparer = preparer.fit_quietly(X, y) if features is None else preparer.fit_summaries(features, X, y)
        if preparer.notes_:
            warn(" ".join(preparer.notes_))
    elif preparer is not None:
        require_columns(header(data) if is_lazy(data) else data, preparer.columns_used_)
    random = np.random.default_rng(seed) if shuffle else None
    return Batches(data, summary, preparer, unfitted, int(size), int(epochs), random)


class Batches(Iterator[Batch]):
    """What `batches` returns. `quiet` says that the preparer was fitted on these very rows."""

    def __init__(
        self,
        data: Any,
        target: ColumnSummary,
        preparer: Preparer | None,
        quiet: bool,
        size: int,
        epochs: int,
        random: np.random.Generator | None,
    ) -> None:
        self.preparer, self.rows, self.size, self.epochs = preparer, target.rows, size, epochs
        classes = target.exact and task_of(target) == "classification"
        self.labels: list[Any] = target.values.sort_values().tolist() if classes else []
        self._data, self._target, self._quiet, self._random = data, target.name, quiet, random
        self._stream = (batch for _ in range(epochs) for batch in self._epoch())

    def __next__(self) -> Batch:
        return next(self._stream)

    def __len__(self) -> int:
        return -(-self.rows // self.size) * self.epochs

    def __repr__(self) -> str:
        return (
            f"{counted(len(self), 'batch', 'batches')} of up to {counted(self.size, 'row')}: "
            f"{counted(self.epochs, 'epoch')} over {counted(self.rows, 'row')}"
        )

    def _epoch(self) -> Iterator[Batch]:
        left: list[pd.DataFrame] = []
        for parts in self._groups():
            rows = pd.concat([*left, *parts])
            del parts[:]
            order = np.arange(len(rows)) if self._random is None else self._random.permutation(len(rows))
            full = len(rows) - len(rows) % self.size
            yield from self._cut(rows, order[:full])
            left = [rows.iloc[order[full:]]] if full < len(rows) else []
        for rows in left:
            yield from self._cut(rows, np.arange(len(rows)))

    def _groups(self) -> Iterator[list[pd.DataFrame]]:
        if not is_lazy(self._data):
            yield [self._data]
            return
        parts = results(self._data, partial(_labelled_part, target=self._target), "Epoch", self._random)
        filled = filter(len, parts)
        while group := list(islice(filled, 1 if self._random is None else _MIXED_PARTITIONS)):
            yield group

    def _cut(self, rows: pd.DataFrame, order: np.ndarray) -> Iterator[Batch]:
        width = rows.shape[1] if self.preparer is None else len(self.preparer.source_columns_)
        step = max(_PREPARED_CELLS // (width * self.size), 1) * self.size
        for start in range(0, len(order), step):
            X = rows.iloc[order[start : start + step]]
            y = X.pop(self._target)
            if self.preparer is not None:
                X = self.preparer.transform_by_content(X) if self._quiet else self.preparer.transform(X)
            for first in range(0, len(X), self.size):
                yield X.iloc[first : first + self.size], y.iloc[first : first + self.size]


def _labelled_part(part: pd.DataFrame, number: int, target: Hashable) -> pd.DataFrame:
    return with_target(part, target)
