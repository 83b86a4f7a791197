"""Free text and untidy categories, as a few numbers."""
