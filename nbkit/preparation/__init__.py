"""Turning a raw frame into what a learner needs, from the training rows alone."""
