"""Blends of a search's best points, and their out-of-fold predictions."""
