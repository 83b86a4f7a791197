"""Searching for a learner's best parameters."""
