"""One search over many data sets."""
