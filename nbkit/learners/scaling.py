"""Moves a regression target to where trees can tell its values apart, and moves their predictions back."""

import math
from typing import NamedTuple

import numpy as np

# XGBoost ignores gains under 1e-6, and holds values and their squares in 32-bit floats.
_LEAST_SPREAD, _MOST_SPREAD = 1e-2, 1e14
_MOST_SPREADS_FROM_ZERO = 4096


class TargetScale(NamedTuple):
    """The learner sees ``(y - offset) / unit``."""

    offset: float
    unit: float

    @classmethod
    def of(cls, truth: np.ndarray) -> "TargetScale | None":
        """The scale that these values need; ``None`` for ordinary ones.

        >>> TargetScale.of(np.array([1e9, 1e9 + 2])), TargetScale.of(np.array([1.0, 3.0]))
        (TargetScale(offset=1000000001.0, unit=1.0), None)
        """
        size = float(np.abs(truth).max())
        if truth.min() == truth.max():
            return None
        size = 2.0 ** math.floor(math.log2(size))  # Keeps the squares in range.
        centre, spread = float(np.mean(truth / size)) * size, float(np.std(truth / size)) * size
        if not _LEAST_SPREAD <= spread <= _MOST_SPREAD:
            return cls(centre, 2.0 ** round(math.log2(spread)))
        return cls(centre, 1.0) if abs(centre) > _MOST_SPREADS_FROM_ZERO * spread else None


def scaled(truth: np.ndarray, scale: TargetScale | None) -> np.ndarray:
    """The target as the learner sees it."""
    return truth if scale is None else (truth - scale.offset) / scale.unit


def unscaled(outputs: np.ndarray, scale: TargetScale | None) -> np.ndarray:
    """The learner's outputs in the user's units."""
    return outputs if scale is None else outputs.astype(float) * scale.unit + scale.offset


def scale_state(scale: TargetScale | None) -> dict[str, list[float]]:
    """What a scale adds to a learner's stored state."""
    return {} if scale is None else {"target_scale": list(scale)}


def stored_scale(state: dict[str, list[float]]) -> TargetScale | None:
    """Undo `scale_state`."""
    return TargetScale(*state["target_scale"]) if "target_scale" in state else None
