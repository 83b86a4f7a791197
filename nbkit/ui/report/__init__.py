"""One page about a model, for a reader who does not code."""
