"""Finding the table within a file: its separator, header and footer."""
