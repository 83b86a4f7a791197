"""Views of models and their evaluations."""
