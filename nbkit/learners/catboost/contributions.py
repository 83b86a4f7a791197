"""CatBoost's own TreeSHAP."""

from typing import Any

import catboost

from nbkit.learners.catboost.categories import with_text_categories
from nbkit.learners.catboost.growth import plain_errors
from nbkit.learners.contributions import Contributions


def native_contributions(model: Any, rows: Any) -> Contributions | None:
    """The contributions of one of CatBoost's models, unless it reads texts or embeddings by itself."""
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        return None
    categorical = model.get_cat_feature_indices()
    with plain_errors("CatBoost cannot explain these rows"):
        pool = catboost.Pool(with_text_categories(rows, categorical), cat_features=categorical)
        return Contributions.of_table(model.get_feature_importance(pool, "ShapValues"), rows.shape[1])
