"""Weights for texts, which no sample repeats: the row's own text is put into some samples instead."""

from dataclasses import replace

import numpy as np

from nbkit.data.levels.encoding import EncodedRows, Encoding
from nbkit.data.levels.sampling import draw_samples
from nbkit.explainers.lime.surrogate import Surrogates
from nbkit.explainers.predictors import Predictor

_SAMPLES, _CELLS_AT_ONCE = 64, 2**19


def text_weights(
    encoding: Encoding,
    predictor: Predictor,
    rows: EncodedRows,
    explained: np.ndarray,
    position: int,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return how much each row's text in one column raises the samples' outputs, and the standard error."""
    samples = draw_samples(encoding.columns, _SAMPLES, seed)[0]
    before, changes = predictor.outputs(samples), []
    step = max(_CELLS_AT_ONCE // samples.size, 1)
    for start in range(0, len(explained), step):
        part, outputs = rows.take(slice(start, start + step)), explained[start : start + step]
        values = np.tile(samples, len(outputs))
        values[position] = part.values[position].repeat(_SAMPLES)
        unknown = {at: raw.repeat(_SAMPLES) for at, raw in part.unknown.items() if at == position}
        after = predictor.outputs(values, unknown).reshape(len(outputs), _SAMPLES, -1)
        changes.append((after - before)[np.arange(len(outputs)), :, outputs])
    change = np.concatenate(changes)
    return change.mean(axis=1), change.std(axis=1, ddof=1) / np.sqrt(_SAMPLES)


def with_weights(
    fits: Surrogates, rows: np.ndarray, position: int, weights: np.ndarray, errors: np.ndarray
) -> Surrogates:
    """Give these `rows` a weight for one column: in its own slot, or in that of a lighter condition."""
    sizes = np.where(fits.columns[rows] < 0, 0, np.abs(fits.weights[rows]))
    sizes[fits.columns[rows] == position] = -1
    slots = sizes.argmin(axis=1)
    wins = np.abs(weights) > sizes.min(axis=1)
    at = rows[wins], slots[wins]
    new = {
        "columns": position,
        "weights": weights[wins],
        "errors": errors[wins],
        "support": _SAMPLES,
        "offsets": 1,
    }
    arrays = {name: getattr(fits, name).copy() for name in (*new, "intercepts", "predictions")}
    dropped = np.where(fits.columns[at] < 0, 0, fits.weights[at])
    arrays["intercepts"][at[0]] += dropped * (1 - fits.offsets[at])
    arrays["predictions"][at[0]] += weights[wins] - dropped * fits.offsets[at]
    for name, value in new.items():
        arrays[name][at] = value
    return replace(fits, **arrays)
