"""Learners that follow scikit-learn's interface."""
