"""CatBoost as a learner. The library is optional."""
