"""The panels, each of which works alone, and their parts."""
