"""Categorical columns as the text that CatBoost takes. It refuses gaps and floats among categories."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin

_GAP = "(missing)"


def categorical_positions(X: Any, params: dict[str, Any]) -> list[int]:
    """The columns of a frame that hold no numbers, and those that `params` call categorical."""
    if not isinstance(X, pd.DataFrame):
        return []

    def listed(name: str) -> set[int]:
        given = () if params.get(name) is None else params[name]
        return {X.columns.get_loc(each) if isinstance(each, str) else int(each) for each in given}

    labels = {position for position, dtype in enumerate(X.dtypes) if dtype.kind == "O"}
    return sorted((labels | listed("cat_features")) - listed("text_features") - listed("embedding_features"))


def with_text_categories(X: Any, positions: Sequence[int]) -> Any:
    """`X` with these columns as text, in which a gap is a category like any other."""
    if not len(positions) or not isinstance(X, pd.DataFrame):
        return X
    X = X.copy(deep=False)
    for position in positions:
        own = X.iloc[:, position].astype("category").array
        codes, labels = pd.factorize(np.array([*map(_text, own.categories.tolist()), _GAP], dtype=object))
        X.isetitem(position, pd.Categorical.from_codes(codes[own.codes], pd.Index(labels, dtype=object)))
    return X


def _text(value: Any) -> str:
    """A whole number is spelt alike whether or not a gap has made its column floats."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


class TextCategories(TransformerMixin, BaseEstimator):
    """The step that nbkit puts before CatBoost in a pipeline whose rows have categories at `positions`."""

    def __init__(self, positions: Sequence[int] = ()) -> None:
        self.positions = positions

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def fit(self, X: Any, y: Any = None) -> "TextCategories":
        return self

    def transform(self, X: Any) -> Any:
        return with_text_categories(X, self.positions)
