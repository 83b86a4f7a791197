"""LIME explanations of predictions on raw rows."""
