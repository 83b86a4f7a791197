"""The XGBoost learner. Its adapter loads the library only when a fit needs it."""
