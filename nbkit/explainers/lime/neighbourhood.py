"""Samples of the training columns, scored by the model once and then used for any row."""

from dataclasses import replace

import numpy as np

from nbkit.data.levels.encoding import Encoding
from nbkit.data.levels.sampling import draw_samples
from nbkit.explainers.lime import doubts
from nbkit.explainers.lime.fast_engine import SharedFit
from nbkit.explainers.lime.surrogate import Surrogates
from nbkit.explainers.predictors import Predictor, Probes
from nbkit.progress import progress_bar

_SCORED_AT_ONCE, _CELLS_AT_ONCE = 2**14, 2**24


class Neighbourhood:
    """Scored samples. It does not refer to the model, so keeping it never keeps the model alive."""

    def __init__(self, encoding: Encoding, predictor: Predictor, samples: int, seed: int) -> None:
        values, self._levels = draw_samples(encoding.columns, samples, seed)
        parts = np.array_split(
            values, max(1, samples // _SCORED_AT_ONCE, values.size // _CELLS_AT_ONCE), axis=1
        )
        self._outputs = np.concatenate([predictor.outputs(part) for part in parts])
        self._sizes, self._shares = encoding.sizes, encoding.shares
        self._columns, self._is_share = encoding.columns, predictor.subject.is_share
        self._first_values = np.ascontiguousarray(values[:, : doubts.SAMPLES])
        self._opinions: dict[int, doubts.SecondOpinion] = {}
        self._fits: dict[int, SharedFit] = {}
        self.probes = Probes(values, self._outputs, np.ptp(self._outputs))
        total = self._outputs.sum(axis=1)
        self._mirrored = self._outputs.shape[1] == 2 and np.ptp(total) <= self.probes.tolerance
        self._total = float(total.mean().round(6))

    def fit(self, levels: np.ndarray, outputs: np.ndarray, features: int) -> Surrogates:
        """Fit each row's surrogate, to the output that `outputs` names for it."""
        fitted = np.ones_like(outputs) if self._mirrored else outputs
        if len(outputs) == 1:
            surrogates = next(self._shared(int(fitted[0])).fit(levels.T, features))
        else:
            surrogates = self._fit_many(levels, fitted, features)
        return self._mirror(surrogates, outputs == 0) if self._mirrored else surrogates

    def opinion(self, output: int) -> doubts.SecondOpinion:
        """Return what judges the surrogates of one output."""
        if self._mirrored and output == 0:
            return replace(self.opinion(1), total=self._total)
        if output not in self._opinions:
            scored = self._first_values, self._outputs[: doubts.SAMPLES, output]
            strengths = self._shared(output).strengths
            self._opinions[output] = doubts.SecondOpinion.of(
                self._columns, *scored, strengths, self._is_share
            )
        return self._opinions[output]

    def _fit_many(self, levels: np.ndarray, outputs: np.ndarray, features: int) -> Surrogates:
        parts = []
        with progress_bar("Explaining", len(outputs), "row") as bar:
            for output in np.unique(outputs).tolist():
                for part in self._shared(output).fit(levels.T[outputs == output], features):
                    parts.append(part)
                    bar.update(len(part.r2))
        return Surrogates.joined(parts).take(np.argsort(np.argsort(outputs, kind="stable")))

    def _shared(self, output: int) -> SharedFit:
        if output not in self._fits:
            self._fits[output] = SharedFit(self._levels, self._sizes, self._shares, self._outputs[:, output])
        return self._fits[output]

    def _mirror(self, surrogates: Surrogates, rows: np.ndarray) -> Surrogates:
        """Turn the surrogates of the second of two classes into those of the first."""
        return replace(
            surrogates,
            weights=np.where(rows[:, None], 0 - surrogates.weights, surrogates.weights),
            intercepts=np.where(rows, self._total - surrogates.intercepts, surrogates.intercepts),
            predictions=np.where(rows, self._total - surrogates.predictions, surrogates.predictions),
            typical=np.where(rows, self._total - surrogates.typical, surrogates.typical),
        )
