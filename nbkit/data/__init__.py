"""Reading tables, describing them, checking them and splitting them."""
