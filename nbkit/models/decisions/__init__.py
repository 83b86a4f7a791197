"""From a learner's outputs to a decision: calibration, the threshold, and intervals for predictions."""
