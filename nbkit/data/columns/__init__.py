"""What one column holds: its type, its kind and its summaries."""
