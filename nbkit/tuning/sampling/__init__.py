"""Which points a search tries, and in what order."""
