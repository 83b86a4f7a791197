"""Grid search with median stopping."""
