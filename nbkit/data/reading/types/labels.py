"""Labels that were probably meant to be one: ``Paris``, ``paris`` and ``Paris.``."""

import unicodedata

import pyarrow as pa

from nbkit.data.reading.syntax.distinct import Distinct

_MOST_LABELS = 100
_EXAMINED_ROWS = 100_000
_SHORTEST_LABEL = 3  # Among codes of a letter or two, case often matters.


def lookalikes(column: Distinct) -> tuple[str, str] | None:
    """Find two labels that differ only in letter case, a final period, spacing, or the width of letters."""
    if len(column.values[: 4 * _MOST_LABELS].unique()) > _MOST_LABELS:
        return None
    half = _EXAMINED_ROWS // 2
    ends = column.values[:half].chunks + column.values[max(half, len(column.values) - half) :].chunks
    labels = pa.chunked_array(ends, pa.string()).unique().drop_null()
    if len(labels) > _MOST_LABELS:
        return None
    seen: dict[str, str] = {}
    for label in labels.to_pylist():
        label = unicodedata.normalize("NFC", label).replace("\u00a0", " ")
        key = " ".join(unicodedata.normalize("NFKC", label).casefold().rstrip(".").split())
        if len(key) >= _SHORTEST_LABEL and seen.setdefault(key, label) != label:
            return seen[key], label
    return None
