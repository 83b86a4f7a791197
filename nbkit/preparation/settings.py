"""A preparer's settings, checked before any work starts."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import pandas as pd

from nbkit.errors import InputError, listing, require_whole, suggestion

_CHOICES: dict[str, tuple[Any, ...]] = {
    "impute": ("median", "mean", "mode", None),
    "indicators": (True, False),
    "scale": (True, False),
    "outliers": ("clip", "replace", None),
    "discretize": ("width", "quantile", "mdlp", None),
    "encode": ("onehot", "ordinal", "native", None),
    "text": ("auto", None),
}
# scikit-learn's words for the same choices.
_SYNONYMS = {
    ("impute", "most_frequent"): "mode",
    ("impute", "constant"): 0,
    ("scale", "standard"): True,
    ("discretize", "uniform"): "width",
}


@dataclass(frozen=True)
class Settings:
    """The arguments of `Preparer`, each in one spelling."""

    impute: Any
    indicators: bool
    scale: bool
    outliers: str | None
    fence: float
    discretize: str | None
    bins: int
    encode: str | None
    max_categories: int
    text: str | None
    keep: tuple[Hashable, ...]

    @classmethod
    def checked(cls, params: dict[str, Any]) -> "Settings":
        """Raise an error that names the first argument that cannot be used."""
        values = params | {name: checked_choice(name, params[name]) for name in _CHOICES}
        if values["max_categories"] is None:
            values["max_categories"] = 100 if values["encode"] == "onehot" else 5000
        require_whole("bins", values["bins"], 2)
        require_whole("max_categories", values["max_categories"], 1)
        if not _is_number(values["fence"]) or values["fence"] <= 0:
            raise InputError(f"fence must be a number above 0, not {values['fence']!r}.")
        keep = values["keep"]
        values["keep"] = () if keep is None else tuple(keep) if pd.api.types.is_list_like(keep) else (keep,)
        return cls(**values)

    @property
    def imputer(self) -> Any:
        """The user's own imputer, if `impute` is one."""
        return self.impute if is_imputer(self.impute) else None


def checked_choice(name: str, value: Any) -> Any:
    """Return the value of the argument `name` in its one spelling. None and False both switch a step off."""
    choices = _CHOICES[name]
    if value is None or value is False:
        return choices[-1]
    if isinstance(value, str):
        value = _SYNONYMS.get((name, value), value)
    if name == "impute" and (_is_number(value) or is_imputer(value)):
        return value
    if pd.api.types.is_scalar(value) and value in choices:
        return value
    also = " It also takes a number, or a scikit-learn imputer." if name == "impute" else ""
    raise InputError(f"{name} cannot be {listing([value])}. {suggestion(value, choices)}{also}")


def is_imputer(value: Any) -> bool:
    """Say whether `value` is a transformer object."""
    return hasattr(value, "fit_transform") and hasattr(value, "transform") and not isinstance(value, type)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
