"""Work that XGBoost's scikit-learn wrapper can be spared without changing one bit of its results."""

from dataclasses import dataclass
from typing import Any

import xgboost

from nbkit.models.boosting import skip_feature_checks


class SkipFeatureChecks(xgboost.callback.TrainingCallback):
    """Checks the features in the first round only."""

    def after_iteration(self, model: xgboost.Booster, epoch: int, evals_log: Any) -> bool:
        skip_feature_checks(model)
        return False


@dataclass
class Margins:
    """What the first `rounds` rounds say about `rows`."""

    rows: Any
    rounds: int = 0
    values: Any = None


class ContinuingBooster(xgboost.Booster):
    """One of ever longer cuts of a booster. For the rows of `margins`, it adds only the trees that are new."""

    margins: Margins

    @classmethod
    def adopt(cls, cut: xgboost.Booster, margins: Margins) -> None:
        """Turn `cut` into one of these, in place."""
        cut.__class__ = cls
        vars(cut)["margins"] = margins

    def inplace_predict(self, data: Any, **options: Any) -> Any:
        known, last = self.margins, self.num_boosted_rounds() - 1
        is_plain = options.get("base_margin") is None and not any(options.get("iteration_range", ()))
        if data is not known.rows or not is_plain or known.rounds > last:
            return super().inplace_predict(data, **options)

        def predict(first: int, end: int, **changes: Any) -> Any:
            changes |= {"iteration_range": (first, end), "base_margin": known.values}
            return xgboost.Booster.inplace_predict(self, data, **options | changes)

        # The last round is left to the second call, which also turns margins into probabilities.
        if known.rounds < last:
            known.values, known.rounds = predict(known.rounds, last, predict_type="margin"), last
        return predict(last, last + 1)
