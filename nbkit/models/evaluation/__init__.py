"""Scoring a model on rows that have the target."""
