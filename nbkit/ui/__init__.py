"""HTML, plots and widgets."""
