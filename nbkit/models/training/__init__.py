"""`train`: from a raw table to a `Model`."""
