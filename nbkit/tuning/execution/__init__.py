"""Running a planned search on engines."""
