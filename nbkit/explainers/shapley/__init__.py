"""Shapley values: a learner's own exact ones, or sampled ones for any model."""
