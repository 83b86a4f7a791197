"""One call of `explain`, with checked arguments: scores the rows, and runs a method on them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nbkit.data.levels.encoding import EncodedRows
from nbkit.errors import as_input_error
from nbkit.explainers.background import Background
from nbkit.explainers.lime import doubts
from nbkit.explainers.lime.explanation import LimeExplanation
from nbkit.explainers.lime.surrogate import Surrogates
from nbkit.explainers.lime.texts import text_weights, with_weights
from nbkit.explainers.parts import Parts
from nbkit.explainers.predictors import Predictor
from nbkit.explainers.shapley.exact import ExactShapley, scale_of
from nbkit.explainers.shapley.explanation import ShapleyExplanation
from nbkit.explainers.shapley.sampled import SampledShapley, reference_size, walks_for
from nbkit.explainers.words import driving_words

_LIME_FAILED = "lime could not explain these rows with these options"


@dataclass
class Request:
    """Rows to explain, for the output at the position `wanted` or else for each row's predicted one."""

    model: Any
    background: Background
    predictor: Predictor
    rows: EncodedRows
    wanted: int | None
    seed: int

    def lime(self, features: int, samples: int, options: dict[str, Any] | None) -> LimeExplanation:
        """Explain with the fast engine or, given its `options`, with the lime package."""
        background, rows, spell = self.background, self.rows, self.background.encoding.conditions
        if options is not None:
            from nbkit.explainers.lime.lime_engine import LimeEngine

            with as_input_error(_LIME_FAILED):
                options = options | {"num_features": features, "num_samples": samples}
                lime = LimeEngine(background.encoding, self.predictor, self.seed, options)
        # The lime package draws its own samples, but the check of its explanations needs shared ones.
        shared = samples if options is None else min(2 ** (samples.bit_length() - 1), doubts.SAMPLES)
        kept = self._score(background.kept("lime", shared, self.seed))
        neighbourhood = kept or background.score("lime", self.predictor, shared, self.seed)
        if options is None:
            fits = neighbourhood.fit(rows.levels, self._explained, features)
        else:
            with as_input_error(_LIME_FAILED):
                fits, spell = lime.fit(rows, self._explained, self._predictions), lime.conditions
        rarity = background.rarity(self.model)
        fits, texts = self._with_texts(rarity.widen_errors(fits, rows))
        return LimeExplanation(
            **self._shared(self.predictor.quantity, fits.parts()),
            _surrogates=fits,
            _conditions=spell(rows, fits.columns),
            _opinions={output: neighbourhood.opinion(output) for output in set(self._explained.tolist())},
            _text_columns=texts,
            _rare=rarity.notes(rows),
        )

    def shapley(self, features: int | None, samples: int) -> ShapleyExplanation:
        """Explain with the learner's own contributions, or else with sampled ones."""
        background, rows, columns = self.background, self.rows, len(self.rows.values)
        walks = walks_for(samples, columns)
        size = reference_size(walks, columns)
        kept = self._score(background.kept("shapley", size, self.seed))
        own = ExactShapley(self.model, background.encoding, self.predictor, background.table)
        if exact := own.of(rows, self._explained):
            (values, bases), errors = exact, np.zeros(exact[0].shape)
            scores = bases + values.sum(axis=1)
            scale = scale_of(self.predictor, scores, self._predictions)
        else:
            reference = kept or background.score("shapley", self.predictor, size, self.seed)
            sampled = SampledShapley(self.predictor, reference, walks, self.seed)
            values, errors, bases = sampled.of(rows, self._explained, self._predictions)
            scores, scale = self._predictions, self.predictor.quantity
        rarity = background.rarity(self.model)
        unseen, hints = rarity.unseen(rows).T, np.full(len(rows.index), "", dtype=object)
        for row, position in np.argwhere(unseen).tolist():
            hints[row] += rarity.hint(rows, position, row)
        return ShapleyExplanation(
            **self._shared(scale, Parts.largest(values, errors, bases, features)),
            exact=bool(exact),
            _scores=scores,
            _unseen=unseen,
            _hints=hints,
        )

    def _score(self, kept: Any) -> Any:
        """Score and label the rows. Return the `kept` samples if the model still agrees with them."""
        rows, count = self.rows, len(self.rows.index)
        values = rows.values if kept is None else np.hstack([rows.values, kept.probes.values])
        self._outputs, probed = np.split(self.predictor.outputs(values, rows.unknown), [count])
        self._predicted = self.predictor.predicted(rows, self._outputs)
        self._explained = self._predicted if self.wanted is None else np.full(count, self.wanted)
        self._predictions = self._outputs[np.arange(count), self._explained]
        return kept if kept is not None and kept.probes.agree_with(probed) else None

    def _with_texts(self, fits: Surrogates) -> tuple[Surrogates, np.ndarray]:
        """Weigh the texts that no sample holds, and rank by effect. Also give each row's heaviest, or -1."""
        texts, heaviest = np.full(len(fits.r2), -1), np.zeros(len(fits.r2))
        encoding, rarity = self.background.encoding, self.background.rarity(self.model)
        for position in rarity.texts:
            if len(at := rarity.seldom(self.rows, position)):
                found = text_weights(
                    encoding, self.predictor, self.rows.take(at), self._explained[at], position, self.seed
                )
                fits = with_weights(fits, at, position, *found)
                wins = np.abs(found[0]) > heaviest[at]
                texts[at[wins]], heaviest[at[wins]] = position, np.abs(found[0][wins])
        return fits.by_effect(), texts

    def _shared(self, scale: str, parts: Parts) -> dict[str, Any]:
        """The fields that every explanation has."""
        encoding, subject, rows = self.background.encoding, self.predictor.subject, self.rows
        texts = self.background.rarity(self.model).texts
        return {
            "subject": subject,
            "rows": rows.index,
            "scale": scale,
            "_explained": self._explained,
            "_predicted": self._predicted,
            "_label_given": self.wanted is not None,
            "_opposed": len(subject.labels) == 2
            and (subject.is_share or not self._outputs.sum(axis=1).any()),
            "_outputs": self._predictions,
            "_encoding": encoding,
            "_encoded": rows,
            "_parts": parts,
            "_words": driving_words(encoding, self.predictor, rows, self._explained, texts),
        }
