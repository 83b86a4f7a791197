"""What panels know and do, with no widget in it: jobs, shown code, typed text, unfinished searches."""
