"""A support vector classifier whose classes and ranking are the machine's own, with probabilities beside them.

Calibration takes five more fits. Since it changes neither, a search can leave it out and still score truly.
"""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV


class CalibratedSVC(CalibratedClassifierCV):
    """Only its probabilities are calibrated. It needs ``ensemble=False``."""

    def predict(self, X: Any) -> np.ndarray:
        return self.calibrated_classifiers_[0].estimator.predict(X)

    def decision_function(self, X: Any) -> np.ndarray:
        return self.calibrated_classifiers_[0].estimator.decision_function(X)


class CalibratedOnDemand(ClassifierMixin, BaseEstimator):
    """Answers as `calibrated` would, but fits only its machine until it is asked for probabilities."""

    def __init__(self, calibrated: CalibratedSVC) -> None:
        self.calibrated = calibrated

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.machine_ = clone(self.calibrated.estimator).fit(X, y, sample_weight)
        self.classes_, self._rows = self.machine_.classes_, (X, y, sample_weight)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.machine_.predict(X)

    def decision_function(self, X: Any) -> np.ndarray:
        return self.machine_.decision_function(X)

    def predict_proba(self, X: Any) -> np.ndarray:
        if not hasattr(self.calibrated, "classes_"):
            self.calibrated.fit(*self._rows)
        return self.calibrated.predict_proba(X)


def to_plain(estimator: CalibratedSVC) -> CalibratedClassifierCV:
    """The same parts in scikit-learn's class, which a model file can hold without being trusted."""
    return _recast(estimator, CalibratedClassifierCV)


def from_plain(estimator: CalibratedClassifierCV) -> CalibratedSVC:
    """Undo `to_plain`."""
    return _recast(estimator, CalibratedSVC)


def _recast(estimator: Any, kind: type) -> Any:
    other = kind()
    vars(other).update(vars(estimator))
    return other
