"""The `lime` package itself, given nbkit's encoding and bins. Only the lime engine imports this module."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from lime.discretize import BaseDiscretizer
from lime.lime_base import LimeBase
from lime.lime_tabular import LimeTabularExplainer

from nbkit.data.levels import conditions
from nbkit.data.levels.columns import CategoryColumn, Column, NumberColumn
from nbkit.data.levels.encoding import EncodedRows, Encoding
from nbkit.data.levels.sampling import draw_samples
from nbkit.errors import InputError, listing, unknown
from nbkit.explainers.lime.surrogate import Surrogates, with_least_error
from nbkit.explainers.predictors import Predictor
from nbkit.progress import progress_bar

_SET_UP_OPTIONS = (
    "discretize_continuous",
    "discretizer",
    "feature_selection",
    "kernel",
    "kernel_width",
    "sample_around_instance",
    "verbose",
)
_ROW_OPTIONS = ("distance_metric", "model_regressor", "num_features", "num_samples")
_CHOICES = {
    "discretizer": ["quartile", "decile", "entropy"],
    "feature_selection": ["auto", "forward_selection", "highest_weights", "lasso_path", "none"],
}
_NBKIT_NAMES = {"random_state": "seed", "labels": "label", "top_labels": "label"}
_STAND_IN_ROWS = 2**12


class _Levels(BaseDiscretizer):
    """nbkit's levels and draws, in the form of a lime discretizer."""

    def __init__(self, columns: list[Column], random_state: np.random.RandomState) -> None:
        self._columns = columns
        self.random_state = random_state
        self.lambdas = {position: column.levels for position, column in enumerate(columns)}
        self.names = {position: column.level_names() for position, column in enumerate(columns)}

    def discretize(self, data: np.ndarray) -> np.ndarray:
        levels = [column.levels(data[..., at]) for at, column in enumerate(self._columns)]
        return np.stack(levels, axis=-1).astype(float)

    def undiscretize(self, data: np.ndarray) -> np.ndarray:
        values = data.copy()
        for position, column in enumerate(self._columns):
            if isinstance(column, NumberColumn):
                shares = self.random_state.uniform(size=len(data))
                for level in np.flatnonzero(column.counts).tolist():
                    inside = data[:, position] == level
                    values[inside, position] = column.draw(level, shares[inside])
        return values


class _Recorder(LimeBase):
    """Keeps the samples of lime's latest fit, which the standard errors need and lime does not return."""

    def explain_instance_with_data(
        self, data: Any, outputs: Any, distances: Any, *rest: Any, **options: Any
    ) -> Any:
        self.samples = data, outputs[:, 0], self.kernel_fn(distances)
        return super().explain_instance_with_data(data, outputs, distances, *rest, **options)


def lime_explainer(
    encoding: Encoding, predictor: Predictor, seed: int, options: dict[str, Any], mode: str
) -> LimeTabularExplainer:
    """Configure lime. It learns from samples of the training columns, since the rows are not kept."""
    _check(options, _SET_UP_OPTIONS)
    columns, random_state = encoding.columns, np.random.RandomState(seed)
    table = draw_samples(columns, _STAND_IN_ROWS, 0)[0]
    categories = {at: column for at, column in enumerate(columns) if isinstance(column, CategoryColumn)}
    settings = dict(options)
    by_quartile = options.get("discretizer", "quartile") == "quartile"
    own_bins = by_quartile and options.get("discretize_continuous", True)
    if own_bins:
        settings["discretizer"] = _Levels(columns, random_state)
    else:
        _refuse_gaps(encoding, table)
    if options.get("discretizer") == "entropy":
        outputs = predictor.outputs(table)
        classes = outputs.argmax(axis=1) if predictor.labels else outputs[:, 0] > np.median(outputs)
        settings["training_labels"] = classes
    explainer = LimeTabularExplainer(
        np.nan_to_num(table.T),
        mode=mode,
        feature_names=[conditions.title(name) for name in encoding.names],
        categorical_features=list(categories),
        categorical_names={at: [*map(str, c.values), "missing", "unknown"] for at, c in categories.items()},
        class_names=[str(label) for label in predictor.labels] or None,
        random_state=random_state,
        **settings,
    )
    for position, column in enumerate(columns):
        if own_bins or position in categories:
            explainer.feature_values[position] = np.arange(len(column.counts), dtype=float)
            explainer.feature_frequencies[position] = column.counts / column.counts.sum()
    return explainer


def lime_function(predictor: Predictor) -> Callable[[np.ndarray], np.ndarray]:
    """Return the function that scores lime's encoded rows."""

    def predict(encoded: np.ndarray) -> np.ndarray:
        outputs = predictor.outputs(np.atleast_2d(np.asarray(encoded, dtype=float)).T)
        return outputs if predictor.labels else outputs[:, 0]

    return predict


class LimeEngine:
    """Runs lime on each row, from the same seed."""

    def __init__(self, encoding: Encoding, predictor: Predictor, seed: int, options: dict[str, Any]) -> None:
        _check(options, _SET_UP_OPTIONS + _ROW_OPTIONS)
        self._encoding, self._predictor, self._seed = encoding, predictor, seed
        self._row_options = {name: value for name, value in options.items() if name in _ROW_OPTIONS}
        set_up = {name: value for name, value in options.items() if name in _SET_UP_OPTIONS}
        # Given one output at a time, lime's regression mode does the arithmetic of its classification mode.
        self._lime = lime_explainer(encoding, predictor, seed, set_up, "regression")
        self._own_bins = isinstance(self._lime.discretizer, _Levels)
        base = self._lime.base
        self._lime.base = _Recorder(base.kernel_fn, base.verbose, base.random_state)

    def fit(self, rows: EncodedRows, outputs: np.ndarray, predictions: np.ndarray) -> Surrogates:
        """Return each row's surrogate, for the output that gave its prediction."""
        if not self._own_bins:
            _refuse_gaps(self._encoding, rows.values)
        parts = []
        with progress_bar("Explaining", len(outputs), "row") as bar:
            for row, output, prediction in zip(rows.values.T, outputs, predictions, strict=True):
                parts.append(self._fit(row, output, prediction))
                bar.update()
        return Surrogates.joined(parts)

    def conditions(self, rows: EncodedRows, chosen: np.ndarray) -> np.ndarray:
        """Spell the condition that each row meets in each of its `chosen` columns."""
        texts = self._encoding.conditions(rows, chosen)
        if not self._own_bins:
            self._respell(texts, rows, chosen)
        return texts

    def _fit(self, row: np.ndarray, output: int, prediction: float) -> Surrogates:
        def predict(encoded: np.ndarray) -> np.ndarray:
            # lime's first sample is the row itself. It is scored already, and may hold an unseen category.
            drawn = self._predictor.outputs(encoded[1:].T)
            return np.r_[prediction, drawn[:, output]]

        self._lime.random_state.seed(self._seed)
        found = self._lime.explain_instance(row, predict, **self._row_options)
        chosen = np.array([position for position, _ in found.local_exp[1]], dtype=np.intp)
        weights = np.array([weight for _, weight in found.local_exp[1]], dtype=float)
        data, outputs, kernel = self._lime.base.samples
        data = data[:, chosen]
        spread = math.sqrt(np.cov(outputs, aweights=kernel, ddof=0))
        ones = data[1:].sum(axis=0)
        is_binary = np.isin(data, (0, 1)).all(axis=0)
        support = np.where(is_binary, np.minimum(ones, len(data) - 1 - ones), len(data))
        errors = _sandwich_errors(data, outputs - data @ weights - found.intercept[1], kernel)
        errors = with_least_error(errors, weights, spread, support)
        offsets = data[0] - data[1:].mean(axis=0)
        if self._own_bins:
            levels = self._lime.discretizer.discretize(row).astype(np.intp) + self._encoding.starts
            offsets = 1 - self._encoding.shares[levels[chosen]]
        room = (0, len(row) - len(chosen))  # A lasso path keeps more features for some rows than for others.
        padded = (
            np.pad(part, room, constant_values=-1) for part in (chosen, weights, errors, support, offsets)
        )
        parts = *padded, found.intercept[1], found.local_pred[0], found.score, spread, outputs[1:].mean()
        return Surrogates(*(np.asarray(part)[None] for part in parts))

    def _respell(self, texts: np.ndarray, rows: EncodedRows, chosen: np.ndarray) -> None:
        """Correct the conditions of number columns, to which the options gave other bins or none."""
        discretizer = self._lime.discretizer
        for (row, slot), position in np.ndenumerate(chosen):
            column, value = self._encoding.columns[position], float(rows.values[position, row])
            if position < 0 or not isinstance(column, NumberColumn):
                continue
            if discretizer is None:
                texts[row, slot] = f"{conditions.title(column.name)} (per standard deviation)"
            else:
                ends = np.array([-math.inf, *discretizer.maxs[position][:-1], math.inf])
                ends = np.floor(ends) if column.bins.whole and value % 1 == 0 else ends
                level = int(discretizer.lambdas[position](value))
                low, high = ends[level : level + 2].tolist()
                texts[row, slot] = conditions.within(column.bins, low, high, value)


def _sandwich_errors(data: np.ndarray, residuals: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """Huber and White's standard errors of a weighted ridge fit to independent samples."""
    centred = data - np.average(data, axis=0, weights=kernel)
    gram = (centred.T * kernel) @ centred + np.eye(data.shape[1])
    return np.asarray(np.linalg.norm(np.linalg.solve(gram, centred.T * (kernel * residuals)), axis=1))


def _check(options: dict[str, Any], valid: tuple[str, ...]) -> None:
    for name, value in options.items():
        if name in _NBKIT_NAMES:
            raise InputError(f"Pass {_NBKIT_NAMES[name]}= in place of lime's {name}=.")
        if name not in valid:
            raise unknown("lime option", name, valid)
        if name in _CHOICES and isinstance(value, str) and value not in _CHOICES[name]:
            raise unknown(name, value, _CHOICES[name])


def _refuse_gaps(encoding: Encoding, values: np.ndarray) -> None:
    if len(names := encoding.names[np.isnan(values).any(axis=1)]):
        raise InputError(
            f"lime's own binning and sampling cannot take the gaps in {listing(names)}. "
            "Leave out discretizer= and discretize_continuous=."
        )
