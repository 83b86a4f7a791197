"""The files of Stata, SAS and SPSS."""

import io
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from nbkit.compat.pandas import TEXT
from nbkit.data.reading.layout.column_names import final_names
from nbkit.data.reading.notes import NoRowsError, Notes
from nbkit.data.reading.options import ReadOptions
from nbkit.data.reading.types.cells import Cells, Origin
from nbkit.errors import InputError, NbkitError, listing, require_package

# A file's values, and the same with its value labels in their place.
Frames = tuple[pd.DataFrame, pd.DataFrame]


def is_statistical(head: bytes) -> bool:
    return any(re.match(magic, head) for magic in _READERS)


def read_statistical(content: bytes, file: str, options: ReadOptions, notes: Notes) -> Cells:
    """Keep the stored types. A column becomes categorical if each of its values has a label."""
    kind, read = next(reader for magic, reader in _READERS.items() if re.match(magic, content))
    try:
        codes, labelled = read(content, options, notes)
    except (NbkitError, MemoryError):
        raise
    except Exception as error:  # These readers raise errors of many kinds for one fault.
        raise InputError(f"{file} is a damaged or cut-off {kind} file: {error}") from error
    if codes.empty:
        raise NoRowsError(f"{file} has no rows.")
    columns, partly = [], []
    for (name, column), (_, labels) in zip(codes.items(), labelled.items(), strict=True):
        if labels.dtype == "category":
            unlabelled = [value for value in labels.dropna().unique() if not isinstance(value, str)]
            partly += [name] * (0 < len(unlabelled) < labels.nunique())
            column = column if unlabelled else labels
        columns.append(_plain(column))
    if partly:
        notes.doubt(
            f"Kept the numbers in {listing(partly)}, since only some have labels. If those are codes for a "
            "missing answer, pass them in na_values=."
        )
    names = final_names(list(map(str, codes.columns)), options.names, file, notes)
    return Cells(dict(zip(names, columns, strict=True)), [Origin(file, np.arange(1, len(codes) + 1), "row")])


def _plain(column: pd.Series) -> pd.Series:
    """These programs spell a gap in text as no text, and store whole numbers in as few bits as they can."""
    content = pd.api.types.infer_dtype(column)
    if content == "string":
        return column.astype(TEXT).mask(column == "")
    if content in ("date", "datetime", "datetime64"):
        return column.astype("datetime64[us]")
    return column.astype("int64") if content == "integer" and not column.hasnans else column


def _stata(content: bytes, options: ReadOptions, notes: Notes) -> Frames:
    codes = pd.read_stata(io.BytesIO(content), convert_categoricals=False)
    with pd.read_stata(io.BytesIO(content), iterator=True) as reader:
        if not reader.value_labels():
            return codes, codes
    try:
        return codes, pd.read_stata(io.BytesIO(content), order_categoricals=False)
    except ValueError:
        notes.doubt(
            "Kept the numbers in place of the value labels, since some labels stand for several numbers."
        )
        return codes, codes


def _sas(content: bytes, options: ReadOptions, notes: Notes) -> Frames:
    frame = pd.read_sas(io.BytesIO(content), format="sas7bdat", encoding=options.encoding or "infer")
    return frame, frame


def _through_readstat(function: str) -> Callable[[bytes, ReadOptions, Notes], Frames]:
    def read(content: bytes, options: ReadOptions, notes: Notes) -> Frames:
        readstat: Any = require_package("pyreadstat", "Reading SPSS and SAS transport files")
        codes, metadata = getattr(readstat, function)(io.BytesIO(content), encoding=options.encoding)
        return codes, readstat.set_value_labels(codes, metadata)

    return read


_READERS = {
    rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\x00": ("Stata", _stata),
    rb"\x00{12}\xc2\xea\x81\x60\xb3\x14\x11\xcf": ("SAS", _sas),
    # pandas reads only the older kind of transport file, and its zeros as 5.4e-79.
    rb"HEADER RECORD\*{7}LIB": ("SAS transport", _through_readstat("read_xport")),
    rb"\$FL[23]": ("SPSS", _through_readstat("read_sav")),
}
