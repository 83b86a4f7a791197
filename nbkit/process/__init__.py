"""This process: its cores and memory, its waits, and interrupting its threads."""
