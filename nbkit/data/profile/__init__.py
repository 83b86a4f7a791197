"""`profile`: statistics and flags for a first look at a table."""
