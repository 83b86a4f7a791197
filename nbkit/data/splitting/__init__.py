"""`split`: holding rows out."""
