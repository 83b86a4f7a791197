"""The sparse rows of libsvm and SVMlight: a label, then ``index:value`` for each feature that is not zero."""

import io
import re

import numpy as np
import pandas as pd

from nbkit.data.reading.layout.column_names import final_names
from nbkit.data.reading.limits import require_columns, require_modest_expansion
from nbkit.data.reading.notes import Notes
from nbkit.data.reading.options import ReadOptions
from nbkit.data.reading.sources.memory import require_room
from nbkit.data.reading.types.cells import Cells, Origin
from nbkit.errors import InputError

_NUMBER = rb"[-+]?[\d.]++(?:[eE][-+]?\d+)?"
_ROW = re.compile(rb"%b(?:\s+qid:\d+)?(?:\s+\d+:%b)*+(?:\s+[\d:.eE+-]*)?" % (_NUMBER, _NUMBER))
_PAIR = re.compile(rb"\s(\d+:\S+)")
_TIME = re.compile(rb"[012]?\d:[0-5]\d")


def is_libsvm(head: bytes) -> bool:
    lines = [line.partition(b"#")[0].strip() for line in head[: 1 << 16].splitlines()[:30]]
    if not all(map(_ROW.fullmatch, filter(None, lines))):
        return False
    return not all(map(_TIME.fullmatch, _PAIR.findall(b"\n".join(lines))))


def read_libsvm(content: bytes, file: str, options: ReadOptions, notes: Notes) -> Cells:
    """Give the columns ``label``, ``qid`` if there is one, and ``feature_1`` and so on, by the file's numbers."""
    from sklearn.datasets import load_svmlight_file

    try:
        lines = io.BytesIO(content.replace(b"\r", b"\n"))
        sparse, labels, queries = load_svmlight_file(lines, zero_based=True, query_id=True)
    except (ValueError, OverflowError) as error:
        raise InputError(f"{file} starts as a libsvm file, but is not one throughout: {error}") from None
    rows, width = sparse.shape
    require_columns(width, file)
    fix = "Read it as a sparse matrix, with sklearn.datasets.load_svmlight_file."
    require_modest_expansion(len(content), 8 * rows * width, file, fix)
    require_room(4 * rows * width, file, fix)
    columns = {"label": labels.astype(np.int64) if (labels == labels.astype(np.int32)).all() else labels}
    if len(queries) == rows:
        columns["qid"] = queries
    dense, first = sparse.toarray(order="F"), int(sparse.indices.min(initial=1) > 0)
    columns |= {f"feature_{index}": dense[:, index] for index in range(first, width)}
    notes.add("Read the file as libsvm: a feature that a row leaves out is 0.")
    names = final_names(list(columns), options.names, file, notes)
    typed = {
        name: pd.Series(column, copy=False) for name, column in zip(names, columns.values(), strict=True)
    }
    return Cells(typed, [Origin(file, np.arange(1, rows + 1), "row")])
