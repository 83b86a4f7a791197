"""`Schema` and `check`: what a table must look like."""
